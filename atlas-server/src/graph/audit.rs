//! Each entity's history.

use atlas_model::{Entity, Value};

use crate::fault::Result;
use crate::json::object;
use crate::store::{Node, Tx};

impl Tx<'_> {
    pub fn audit(&self, guid: &str, action: &str, details: String) -> Result<()> {
        self.execute("INSERT INTO audits VALUES (NULL, ?, ?, ?, ?, ?)", (guid, self.now_ms, self.user, action, details))
            .map(drop)
    }

    /// `changes` is `None` if only a link to it was made or broken.
    pub(super) fn audit_update(&self, node: &Node, changes: Option<Entity>) -> Result<()> {
        let is_only_custom = changes
            .as_ref()
            .is_some_and(|changes| changes.attributes.is_empty() && changes.relationship_attributes.is_empty());
        let entity = match (self.settings.has_differential_audits, changes) {
            (true, Some(changes)) => changes,
            (true, None) => return Ok(()),
            // A database's list of tables would make each new table cost more than the last.
            (false, None) => self.view(node, false)?,
            (false, Some(_)) => self.view(node, true)?,
        };
        if is_only_custom {
            self.audit(node.guid(), "CUSTOM_ATTRIBUTE_UPDATE", format!("Updated custom attribute: {entity}"))
        } else {
            self.audit(node.guid(), "ENTITY_UPDATE", format!("Updated: {entity}"))
        }
    }

    /// Newest first, from `start_key` on.
    pub fn audits(
        &self,
        guid: &str,
        start_key: Option<&str>,
        action: Option<&str>,
        count: usize,
    ) -> Result<Vec<Value>> {
        let start = start_key.and_then(|key| key.rsplit(':').next()?.parse().ok()).unwrap_or(i64::MAX);
        let sql = "SELECT id, time_ms, user, action, details FROM audits
            WHERE guid = ? AND id <= ? AND action = coalesce(?, action) ORDER BY id DESC LIMIT ?";
        self.rows(sql, (guid, start, action, count.min(i32::MAX as usize)), |row| {
            let id: i64 = row.get(0)?;
            let time_ms: i64 = row.get(1)?;
            let text = |index| row.get::<_, String>(index);
            Ok(object! {
                "entityId": guid, "timestamp": time_ms, "user": text(2)?, "action": text(3)?, "details": text(4)?,
                "eventKey": format!("{guid}:{time_ms}:{id}"), "entity": Value::Null, "type": "ENTITY_AUDIT_V2",
            })
        })
    }
}
