//! The last query of each job. Atlas wants a `queryText` in every `hive_process`, so a run without one would blank it.

use atlas_model::internal::engines::{Section, Store};
use atlas_model::internal::plan::Hint;
use atlas_model::{Entity, Notification, Value};

const ATTRIBUTE: &str = "queryText";

pub fn has_hive_process(notifications: &mut [Notification]) -> bool {
    hive_processes(notifications).next().is_some()
}

/// Remembers each query, and gives a process without a query the one that it last had.
pub fn keep_queries(notifications: &mut [Notification], store: &mut dyn Store) {
    for process in hive_processes(notifications) {
        let key = format!("query {}", process.qualified_name().unwrap_or_default());
        match process.attributes.get(ATTRIBUTE).and_then(Value::as_str) {
            Some("") | None => {
                let last = store.get(Section::Facts, &key).unwrap_or_default();
                if last.is_empty() {
                    process.add_hint(ATTRIBUTE, Hint::Guess);
                }
                process.attributes.insert(ATTRIBUTE.into(), String::from_utf8_lossy(&last).as_ref().into());
            }
            Some(query) => store.set(Section::Facts, &key, Some(query.into())),
        }
    }
}

fn hive_processes(notifications: &mut [Notification]) -> impl Iterator<Item = &mut Entity> {
    let lists = notifications.iter_mut().filter_map(|notification| match notification {
        Notification::Create(upsert) => Some(&mut upsert.entities.entities),
        _ => None,
    });
    lists.flatten().filter(|entity| entity.type_name == "hive_process")
}
