//! Google Cloud Storage on a server without its types, as up to Atlas 2.1. Atlas's own hook of that time reports such a
//! path as an `hdfs_path`.

use super::types::Schema;
use crate::reference::QUALIFIED_NAME;
use crate::{Object, Value};

/// The type whose absence shows that the server has none for Google Cloud Storage.
pub const GCS_BUCKET: &str = "gcp_storage_bucket";
const GCS_DIRECTORY: &str = "gcp_storage_virtual_directory";
const SUBSTITUTE: &str = "hdfs_path";

impl Schema {
    /// What to send in the notification's place, if the server needs that.
    pub(super) fn with_substitutes(&self, json: &[u8]) -> Option<String> {
        if self.has(GCS_BUCKET) || !self.has(SUBSTITUTE) { None } else { without_gcs_types(json) }
    }
}

/// The notification with each `gs://` path as an `hdfs_path`, if it has any.
pub fn without_gcs_types(json: &[u8]) -> Option<String> {
    memchr::memmem::find(json, b"gcp_storage_")?;
    let mut notification: Value = str::from_utf8(json).ok()?.parse().ok()?;
    substitute(&mut notification).then(|| notification.to_string())
}

/// Says whether it changed anything. A parent folder stays among the referred entities, where nothing reaches it.
fn substitute(value: &mut Value) -> bool {
    match value {
        Value::Array(items) => items.iter_mut().fold(false, |changed, item| substitute(item) | changed),
        Value::Object(object) => {
            let type_name = object.get("typeName").and_then(Value::as_str);
            let changed = matches!(type_name, Some(GCS_BUCKET | GCS_DIRECTORY)) && substitute_one(object).is_some();
            object.values_mut().fold(changed, |changed, member| substitute(member) | changed)
        }
        _ => false,
    }
}

/// For an entity or a reference.
fn substitute_one(object: &mut Object) -> Option<()> {
    for key in ["attributes", "uniqueAttributes"] {
        let Some(Value::Object(values)) = object.get_mut(key) else { continue };
        let name = values.get(QUALIFIED_NAME)?.as_str()?.to_owned();
        let (uri, namespace) = name.rsplit_once('@')?;
        let rest = uri.strip_prefix("gs://")?.trim_end_matches('/');
        let (bucket, path) = rest.split_once('/').unwrap_or((rest, ""));
        let uri = format!("gs://{bucket}/{path}");
        values.insert(QUALIFIED_NAME.into(), uri.to_lowercase().into());
        if key == "attributes" {
            values.remove("objectPrefix");
            let own = [("name", format!("/{path}")), ("path", uri), ("clusterName", namespace.into())];
            values.extend(own.map(|(name, value)| (name.into(), value.into())));
        }
    }
    if let Some(Value::Object(links)) = object.get_mut("relationshipAttributes") {
        links.remove("parent");
    }
    object.insert("typeName".into(), SUBSTITUTE.into());
    Some(())
}
