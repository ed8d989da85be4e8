//! Making the catalog match a source, and expiring what piles up. `real_atlas` runs the main checks on a real Atlas.

mod command;
mod expire;
mod metastore;
mod real_atlas;
mod repairs;
mod seeded;
mod topics;

use atlas_hook::client::Client;
use atlas_model::catalog::{Filter, SearchParameters};
use atlas_model::{Classification, Entity, ObjectId};
use serde_json::{Value, json};

use crate::support::site::Site;

const TAG: &str = "Kept";

fn table(name: &str) -> Value {
    let columns = json!([{ "name": "a", "data_type": "int" }, { "name": "b", "data_type": "string" }]);
    json!({ "builder": "hive_table", "name": name, "columns": columns })
}

fn with(mut builder: Value, field: &str, value: Value) -> Value {
    builder[field] = value;
    builder
}

fn drop_of(builder: Value) -> Value {
    json!({ "builder": "drop", "of": builder })
}

fn lines(builders: impl IntoIterator<Item = Value>) -> String {
    builders.into_iter().map(|builder| format!("{builder}\n")).collect()
}

/// Until the catalog shows them.
#[track_caller]
fn emit(site: &Site, builders: impl IntoIterator<Item = Value>) {
    site.pipe("emit --wait 120 --applied", lines(builders)).exits(0);
}

/// Created, changed, unchanged, stale and deleted.
fn counts(report: &Value) -> [u64; 5] {
    ["created", "changed", "unchanged", "stale", "deleted"].map(|count| report[count].as_u64().unwrap())
}

fn id(type_name: &str, name: &str) -> ObjectId {
    ObjectId::new(type_name, &format!("{name}@primary"))
}

fn tag(client: &Client, type_name: &str, name: &str) {
    let types = json!({ "classificationDefs": [{ "name": TAG }] });
    client.ensure_types(&types.to_string().parse().unwrap()).wait().unwrap();
    client.add_classifications(&id(type_name, name), &[Classification::new(TAG)]).wait().unwrap();
}

/// As a person does in Atlas's own page.
fn set(client: &Client, type_name: &str, name: &str, attribute: &str, value: &str) {
    let mut stored: Entity = client.entity(&id(type_name, name)).wait().unwrap().entity;
    stored.relationship_attributes.clear();
    client.upsert_entities([stored.with_attribute(attribute, value)]).wait().unwrap();
}

/// The names, without their namespace, of the deleted entities that start so.
fn deleted_names(client: &Client, type_name: &str, start: &str) -> Vec<String> {
    let mut search =
        SearchParameters::of_type(type_name).with_filter(Filter::new("qualifiedName", "startsWith", start));
    search.exclude_deleted_entities = Some(false);
    let deleted = client.search_all(&search).map(Result::unwrap).filter(|hit| hit.status.as_deref() == Some("DELETED"));
    let mut names: Vec<_> = deleted.map(|hit| hit.qualified_name().unwrap().replace("@primary", "")).collect();
    names.sort();
    names
}
