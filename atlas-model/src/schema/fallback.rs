//! Google Cloud Storage on a server without its types, as up to Atlas 2.1. Atlas's own hook of that time reports such a
//! path as an `hdfs_path`.

use std::collections::HashSet;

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
        let needs_substitute = !self.has(GCS_BUCKET) && self.has(SUBSTITUTE);
        if needs_substitute { without_gcs_types(json) } else { None }
    }
}

/// The notification with each `gs://` path as an `hdfs_path`, if it has any.
pub fn without_gcs_types(json: &[u8]) -> Option<String> {
    memchr::memmem::find(json, b"gcp_storage_")?;
    let mut notification: Value = str::from_utf8(json).ok()?.parse().ok()?;
    remove_parents(&mut notification);
    let has_changed = substitute(&mut notification);
    has_changed.then(|| notification.to_string())
}

/// Removes the folders that are at the top level only to link the path to its bucket. An `hdfs_path` has no parent.
fn remove_parents(notification: &mut Value) -> Option<()> {
    let mut guids = ReferredGuids::default();
    guids.collect(notification.get("entities")?, "");
    let is_only_parent = |entity: &Value| {
        let guid = entity.get("guid").and_then(Value::as_str).unwrap_or_default();
        let is_folder = entity.get("typeName").and_then(Value::as_str) == Some(GCS_DIRECTORY);
        is_folder && guids.as_parent.contains(guid) && !guids.otherwise.contains(guid)
    };
    let Value::Object(notification) = notification else { return None };
    let Value::Object(list) = notification.get_mut("entities")? else { return None };
    let Value::Array(entities) = list.get_mut("entities")? else { return None };
    entities.retain(|entity| !is_only_parent(entity));
    Some(())
}

/// The guids that references have, by the link that they stand in.
#[derive(Default)]
struct ReferredGuids {
    as_parent: HashSet<String>,
    otherwise: HashSet<String>,
}

impl ReferredGuids {
    /// `key` is the name of the member that `value` is or is in.
    fn collect(&mut self, value: &Value, key: &str) {
        match value {
            Value::Array(items) => {
                for item in items {
                    self.collect(item, key);
                }
            }
            Value::Object(object) if object.contains_key("guid") && !object.contains_key("attributes") => {
                let guids = if key == "parent" { &mut self.as_parent } else { &mut self.otherwise };
                if let Some(guid) = value.get("guid").and_then(Value::as_str) {
                    guids.insert(guid.into());
                }
            }
            Value::Object(object) => {
                for (key, member) in object {
                    self.collect(member, key);
                }
            }
            _ => {}
        }
    }
}

/// Says whether it changed anything. A bucket stays among the referred entities, where nothing reaches it.
fn substitute(value: &mut Value) -> bool {
    let mut has_changed = false;
    match value {
        Value::Array(items) => {
            for item in items {
                has_changed |= substitute(item);
            }
        }
        Value::Object(object) => {
            let type_name = object.get("typeName").and_then(Value::as_str);
            if matches!(type_name, Some(GCS_BUCKET | GCS_DIRECTORY)) {
                has_changed = substitute_one(object).is_some();
            }
            for member in object.values_mut() {
                has_changed |= substitute(member);
            }
        }
        _ => {}
    }
    has_changed
}

/// Turns an entity or a reference into an `hdfs_path`. `None` if its name is no `gs://` path.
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
            values.insert("name".into(), format!("/{path}").into());
            values.insert("path".into(), uri.into());
            values.insert("clusterName".into(), namespace.into());
        }
    }
    if let Some(Value::Object(links)) = object.get_mut("relationshipAttributes") {
        links.remove("parent");
    }
    object.insert("typeName".into(), SUBSTITUTE.into());
    Some(())
}
