use atlas_model::catalog::{AdminAudit, AuditEvent, Filter, Header, PurgeSummary};
use atlas_model::{Object, Value};
use reqwest::Method;

use crate::{Call, Client};

/// # Audits
impl Client {
    /// A page of an entity's history, newest first. Takes `count` (100), `startKey` (inclusive) and
    /// `auditAction`; or `offset`, `sortBy` and `sortOrder`. See [`audits_all`](Self::audits_all).
    pub fn audits(&self, guid: &str) -> Call<Vec<AuditEvent>> {
        self.get("v2/entity/{}/audit", &[guid])
    }

    /// A page of the purges, imports and other acts of administration that meet every filter, such
    /// as one on `operation` or `runId`.
    pub fn admin_audits(&self, filters: &[Filter], limit: u32, offset: u32) -> Call<Vec<AdminAudit>> {
        let mut body = Object::from([("limit".into(), limit.into()), ("offset".into(), offset.into())]);
        if !filters.is_empty() {
            // Atlas ignores a filter that is not a group.
            body.insert("auditFilters".into(), Filter::all(filters.to_vec()).into());
        }
        self.json(Method::POST, "admin/audits", &[]).body(&body).repeatable()
    }

    /// Starts tasks that remove old audits, from Atlas 2.4. Takes `useAuditConfig`.
    pub fn age_out_audits(&self, criteria: &Object) -> Call<Vec<Value>> {
        self.json(Method::POST, "admin/audits/ageout", &[]).body(criteria)
    }

    /// The counts of a purge, by the guid of its `SUMMARY` row. See [`purge_run`](Self::purge_run).
    pub fn purge_summary(&self, row_guid: &str) -> Call<PurgeSummary> {
        self.get("admin/audit/{}/summary", &[row_guid])
    }

    /// The guids of its `BATCH` rows.
    pub fn purge_batches(&self, row_guid: &str) -> Call<Vec<String>> {
        self.get("admin/audit/{}/batches", &[row_guid])
    }

    /// A page of the entities that any purge row purged. Takes `limit` (10) and `offset`.
    pub fn purge_details(&self, row_guid: &str) -> Call<Vec<Header>> {
        self.get("admin/audit/{}/details", &[row_guid])
    }
}
