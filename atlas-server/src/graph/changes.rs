//! What a transaction has changed: for its reply, and for `ATLAS_ENTITIES`.

use atlas_model::Value;
use atlas_model::catalog::Mutation;

use crate::fault::Result;
use crate::json::{fields, is_true, object};
use crate::store::{Node, Tx};

impl Tx<'_> {
    /// An entity keeps the first operation that is noted for it, unless it is then deleted.
    pub fn note(&mut self, id: i64, operation: &'static str) {
        let known = self.changes.operations.entry(id).or_insert(operation);
        if operation == "DELETE" {
            *known = operation;
        }
    }

    /// For an entity that is changed only by being at the far end of a link.
    pub fn touch(&mut self, id: i64) -> Result<()> {
        if self.changes.operations.contains_key(&id) {
            return Ok(());
        }
        let mut node = self.node(id)?;
        if node.is_active() {
            self.note(id, "UPDATE");
            self.save(&mut node)?;
            self.audit_update(&node, None)?;
        }
        Ok(())
    }

    pub fn mutation(&self) -> Result<Mutation> {
        let mut mutation = Mutation::default();
        for (id, operation) in &self.changes.operations {
            let mut header = self.header(&self.node(*id)?, &[])?;
            if matches!(*operation, "CREATE" | "UPDATE" | "PARTIAL_UPDATE") {
                header.extra.extend(fields! { "classifications": self.node(*id)?.entity.classifications });
            }
            mutation.mutated_entities.entry(operation.to_string()).or_default().push(header);
        }
        if let Some(partial) = mutation.mutated_entities.get("PARTIAL_UPDATE") {
            mutation.extra = fields! { "partialUpdatedEntities": partial.clone(), "guidAssignments": fields! {} };
        }
        mutation.guid_assignments.clone_from(&self.changes.guids);
        Ok(mutation)
    }

    pub fn publish_changes(&mut self) -> Result<()> {
        for (id, operation) in std::mem::take(&mut self.changes.operations) {
            self.publish(&self.node(id)?, &format!("ENTITY_{}", operation.trim_start_matches("PARTIAL_")))?;
        }
        Ok(())
    }

    pub fn publish(&self, node: &Node, operation: &str) -> Result<()> {
        let attributes = self.types.entity(&node.entity.type_name)?.attributes.values();
        let marked = attributes.filter(|attribute| is_true(attribute.extra.get("includeInNotification")));
        let marked_names: Vec<_> = marked.map(|attribute| attribute.name.clone()).collect();
        let mut header = self.header(node, &marked_names)?;
        header.attributes.retain(|name, _| node.entity.attributes.get(name).is_some_and(|value| *value != Value::Null));
        header.classifications = self.tags_of(node)?;
        let change = object! {
            "type": "ENTITY_NOTIFICATION_V2", "operationType": operation, "eventTime": self.now_ms, "entity": header,
        };
        self.execute("INSERT INTO outbox VALUES (NULL, ?)", [change.to_string()]).map(drop)
    }
}
