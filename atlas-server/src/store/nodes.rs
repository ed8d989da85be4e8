//! Entities in the store.

use atlas_model::{Entity, Object, Value};
use rusqlite::Row;

use super::{Tx, json_column};
use crate::fault::{Cause, Fault, Result, UNKNOWN_GUID};
use crate::json::{fields, is_true, plain};
use crate::types::Type;

/// Of one value. The rest of a long query is not searched.
const MAX_INDEXED_CHARS: usize = 10_000;

/// An entity without its links.
#[derive(Debug, Clone)]
pub struct Node {
    pub id: i64,
    pub entity: Entity,
}

impl Node {
    pub fn read(row: &Row<'_>) -> rusqlite::Result<Self> {
        Ok(Self { id: row.get(0)?, entity: json_column(row, 1)? })
    }

    pub fn guid(&self) -> &str {
        self.entity.guid.as_deref().unwrap_or_default()
    }

    pub fn is_active(&self) -> bool {
        self.entity.status.as_deref() == Some("ACTIVE")
    }

    pub fn is_shell(&self) -> bool {
        is_true(self.entity.extra.get("isIncomplete"))
    }

    pub fn display_text(&self) -> Option<&str> {
        ["displayName", "name", "qualifiedName"].iter().find_map(|key| self.entity.attributes.get(*key)?.as_str())
    }
}

impl Tx<'_> {
    pub fn node(&self, id: i64) -> Result<Node> {
        let found = self.rows("SELECT id, json FROM entities WHERE id = ?", [id], Node::read)?.pop();
        found.ok_or_else(|| Fault::new(UNKNOWN_GUID, "the entity was purged meanwhile"))
    }

    pub fn find_by_guid(&self, guid: &str) -> Result<Option<Node>> {
        Ok(self.rows("SELECT id, json FROM entities WHERE guid = ?", [guid], Node::read)?.pop())
    }

    pub fn node_by_guid(&self, guid: &str) -> Result<Node> {
        self.find_by_guid(guid)?
            .ok_or_else(|| Fault::new(UNKNOWN_GUID, format!("Given instance guid {guid} is invalid/not found")))
    }

    /// The active entity of the type, or else of a subtype, that has one of these unique attributes.
    /// With none among them there is no match, where Atlas would pick any.
    pub fn find_by_attributes(&self, of_type: &Type, attributes: &Object) -> Result<Option<Node>> {
        for name in of_type.unique_attributes() {
            let Some(value) = attributes.get(name).filter(|value| **value != Value::Null) else { continue };
            let sql = "SELECT entity, type FROM unique_keys WHERE attribute = ? AND value = ? ORDER BY type != ?";
            let holders: Vec<(i64, String)> =
                self.rows(sql, (name, plain(value), &of_type.name), |row| Ok((row.get(0)?, row.get(1)?)))?;
            for (id, type_name) in holders {
                if self.types.entity(&type_name).is_ok_and(|own_type| own_type.is_a(&of_type.name)) {
                    return self.node(id).map(Some);
                }
            }
        }
        Ok(None)
    }

    /// A new, active entity with these attributes alone. It is a shell until it is written.
    pub fn create_node(&self, type_name: &str, attributes: Object) -> Result<Node> {
        let mut entity = Entity::new(type_name);
        entity.guid = Some(uuid::Uuid::new_v4().to_string());
        entity.status = Some("ACTIVE".into());
        entity.attributes = attributes;
        entity.extra =
            fields! { "isIncomplete": true, "createdBy": self.user, "createTime": self.now_ms, "version": 0 };
        self.execute("INSERT INTO entities VALUES (NULL, ?, ?, NULL, 1, 0, NULL, '{}')", (&entity.guid, type_name))?;
        let mut node = Node { id: self.sql.last_insert_rowid(), entity };
        self.save_and_index(&mut node)?;
        Ok(node)
    }

    /// For a change that is not to its attributes or its state.
    pub fn save(&self, node: &mut Node) -> Result<()> {
        node.entity.extra.extend(fields! { "updatedBy": self.user, "updateTime": self.now_ms });
        let sql = "UPDATE entities SET name = ?, is_active = ?, updated_ms = ?, json = ? WHERE id = ?";
        self.execute(
            sql,
            (node.entity.qualified_name(), node.is_active(), self.now_ms, node.entity.to_string(), node.id),
        )?;
        Ok(())
    }

    pub fn save_and_index(&self, node: &mut Node) -> Result<()> {
        self.save(node)?;
        self.execute("DELETE FROM unique_keys WHERE entity = ?", [node.id])?;
        let own_type = self.types.entity(&node.entity.type_name)?;
        if node.is_active() {
            self.add_unique_keys(node, own_type)?;
        }
        let mut text = node.entity.type_name.clone();
        for value in node.entity.attributes.values() {
            add_text(value, &mut text);
        }
        self.execute("REPLACE INTO entity_text (rowid, text) VALUES (?, ?)", (node.id, text)).map(drop)
    }

    fn add_unique_keys(&self, node: &Node, own_type: &Type) -> Result<()> {
        let Entity { type_name, attributes, .. } = &node.entity;
        for name in own_type.unique_attributes() {
            let Some(value) = attributes.get(name).filter(|value| **value != Value::Null).map(plain) else { continue };
            let sql = "INSERT OR IGNORE INTO unique_keys VALUES (?, ?, ?, ?)";
            let inserted = self.execute(sql, (name, &value, type_name, node.id))?;
            if inserted == 0 {
                let message = format!("an active {type_name} has the {name} {value} already");
                return Err(Fault::internal(Cause::NameClash, message));
            }
        }
        Ok(())
    }

    /// With its links.
    pub fn remove_node(&self, id: i64) -> Result<()> {
        self.execute("DELETE FROM entity_text WHERE rowid = ?", [id])?;
        self.execute("DELETE FROM entities WHERE id = ?", [id]).map(drop)
    }
}

fn add_text(value: &Value, text: &mut String) {
    match value {
        Value::String(more) => {
            text.push(' ');
            text.extend(more.chars().take(MAX_INDEXED_CHARS));
        }
        Value::Array(items) => {
            for item in items {
                add_text(item, text);
            }
        }
        Value::Object(fields) => {
            for field in fields.values() {
                add_text(field, text);
            }
        }
        _ => {}
    }
}
