//! Relationships in the store.

use atlas_model::{Object, Value};
use rusqlite::Row;

use super::{Node, Tx, json_column};
use crate::fault::{Fault, Result};
use crate::types::End;

#[derive(Debug, Clone)]
pub struct Link {
    pub id: i64,
    pub guid: String,
    pub type_name: String,
    pub ends: [i64; 2],
    pub is_active: bool,
    pub propagate_tags: String,
    pub created_ms: i64,
    pub attributes: Object,
}

impl Link {
    fn read(row: &Row<'_>) -> rusqlite::Result<Self> {
        Ok(Self {
            id: row.get(0)?,
            guid: row.get(1)?,
            type_name: row.get(2)?,
            ends: [row.get(3)?, row.get(4)?],
            is_active: row.get(5)?,
            propagate_tags: row.get(6)?,
            created_ms: row.get(7)?,
            attributes: json_column(row, 8)?,
        })
    }

    /// The entity at the other end from `end`.
    pub fn far(&self, end: &End) -> i64 {
        let [first, second] = self.ends;
        if end.is_first { second } else { first }
    }
}

impl Tx<'_> {
    /// Those that an entity has at one end, with the deleted ones, oldest first.
    pub fn links(&self, node: i64, relationship: &str, is_first: bool) -> Result<Vec<Link>> {
        let sql = if is_first {
            "SELECT * FROM links WHERE end1 = ? AND type = ? ORDER BY id"
        } else {
            "SELECT * FROM links WHERE end2 = ? AND type = ? ORDER BY id"
        };
        self.rows(sql, (node, relationship), Link::read)
    }

    pub fn active_links(&self, node: i64, end: &End) -> Result<Vec<Link>> {
        Ok(self.links(node, &end.relationship, end.is_first)?.into_iter().filter(|link| link.is_active).collect())
    }

    /// The guids at the far end of its active links.
    pub fn linked_guids(&self, node: i64, end: &End) -> Result<Vec<String>> {
        let (near, far) = if end.is_first { ("end1", "end2") } else { ("end2", "end1") };
        let sql = format!(
            "SELECT e.guid FROM links JOIN entities e ON e.id = {far} WHERE {near} = ? AND links.type = ? AND links.is_active"
        );
        self.column(&sql, (node, &end.relationship))
    }

    pub fn links_between(&self, relationship: &str, [first, second]: [i64; 2]) -> Result<Vec<Link>> {
        self.rows(
            "SELECT * FROM links WHERE end1 = ? AND type = ? AND end2 = ?",
            (first, relationship, second),
            Link::read,
        )
    }

    pub fn link_by_guid(&self, guid: &str) -> Result<Link> {
        let found = self.rows("SELECT * FROM links WHERE guid = ?", [guid], Link::read)?.pop();
        found.ok_or_else(|| Fault::new("404-00-00C", format!("Given relationship guid {guid} is invalid/not found")))
    }

    /// Returns its guid. A link to a deleted entity is deleted from the start.
    pub fn create_link(&self, relationship: &str, [first, second]: [&Node; 2]) -> Result<String> {
        let flow = self.types.defs.get(relationship).and_then(|(_, def)| def.extra.get("propagateTags")?.as_str());
        let guid = uuid::Uuid::new_v4().to_string();
        let is_active = first.is_active() && second.is_active();
        let values = (&guid, relationship, first.id, second.id, is_active, flow.unwrap_or("NONE"), self.now_ms);
        self.execute("INSERT INTO links VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, '{}')", values)?;
        Ok(guid)
    }

    pub fn save_link(&self, link: &Link) -> Result<()> {
        let values = (link.is_active, &link.propagate_tags, Value::from(link.attributes.clone()).to_string(), link.id);
        self.execute("UPDATE links SET is_active = ?, propagate_tags = ?, attributes = ? WHERE id = ?", values)
            .map(drop)
    }
}
