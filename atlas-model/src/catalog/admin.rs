use crate::json::json_object;
use crate::{Entity, Value};

/// The Cassandra audit store gives pages of this length, whatever is asked.
const CASSANDRA_PAGE_LENGTH: usize = 10;

json_object! {
    /// Whether a server takes requests.
    ServerStatus {
        /// `ACTIVE`, `PASSIVE`, `BECOMING_ACTIVE`, `BECOMING_PASSIVE` or `MIGRATING`.
        status: String = "Status",
    }
}

json_object! {
    /// A server's release.
    Version {
        /// Such as `2.4.0`.
        version: String = "Version",
    }
}

json_object! {
    /// Part of a long list.
    Page {
        /// The items.
        list: Vec<Value> = "list",
        /// Of the whole list.
        total_count: Option<i64> = "totalCount",
    }
}

json_object! {
    /// One change in an entity's history.
    AuditEvent {
        /// The entity's guid.
        entity_id: String = "entityId",
        /// When.
        timestamp: Option<i64> = "timestamp",
        /// Who.
        user: String = "user",
        /// Such as `ENTITY_UPDATE` or `CLASSIFICATION_ADD`.
        action: String = "action",
        /// A few words, and then often JSON.
        details: String = "details",
        /// Where a page of events can start.
        event_key: Option<String> = "eventKey",
        /// Some stores give the entity here, and not in `details`.
        entity: Option<Entity> = "entity",
    }
}

impl AuditEvent {
    /// Whether a page of this length is surely the last.
    #[doc(hidden)]
    pub fn is_last_page(length: usize, asked: usize) -> bool {
        length < asked && length != CASSANDRA_PAGE_LENGTH
    }

    /// The entity as it was created or updated: whole, or only its changes if the server keeps
    /// differential audits.
    pub fn written_entity(&self) -> Option<Entity> {
        let is_write = self.action.starts_with("ENTITY_") || self.action == "CUSTOM_ATTRIBUTE_UPDATE";
        if !is_write {
            return None;
        }
        self.entity_in_details().or_else(|| self.entity.clone())
    }

    fn entity_in_details(&self) -> Option<Entity> {
        let start = self.details.find('{')?;
        self.details[start..].parse().ok()
    }
}

json_object! {
    /// A purge, an import, a change of types or another act of administration.
    AdminAudit {
        /// Of this row.
        guid: String = "guid",
        /// Who.
        user_name: String = "userName",
        /// Such as `PURGE`.
        operation: String = "operation",
        /// When it began.
        start_time: Option<i64> = "startTime",
        /// When it ended.
        end_time: Option<i64> = "endTime",
        /// How many entities it touched.
        result_count: Option<i64> = "resultCount",
        /// The purge run that it belongs to.
        run_id: Option<String> = "runId",
        /// `SUMMARY`, `BATCH` or `SINGLE`.
        audit_row_kind: Option<String> = "auditRowKind",
    }
}
