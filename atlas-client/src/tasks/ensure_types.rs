//! Bringing the server's types up to date.

use std::collections::HashMap;

use atlas_model::catalog::{TypeDef, TypeDefs};
use atlas_model::{Object, Value};

use crate::{Client, Error, Task, codes};

/// What the server sets or works out, and so is never a difference.
const SERVERS_OWN: [&str; 10] = [
    "guid",
    "category",
    "version",
    "createdBy",
    "updatedBy",
    "createTime",
    "updateTime",
    "subTypes",
    "relationshipAttributeDefs",
    "businessAttributeDefs",
];
/// Atlas leaves these out when they are empty. Any other key that it lacks is one that it drops.
const OPTIONAL: [&str; 11] = [
    "description",
    "serviceType",
    "options",
    "defaultValue",
    "displayName",
    "indexType",
    "constraints",
    "params",
    "relationshipLabel",
    "entityTypes",
    "superTypes",
];
/// Another process may be creating the same types.
const ROUNDS: usize = 3;

/// What [`Client::ensure_types`] did, by type name.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct TypeChanges {
    /// They were missing.
    pub created: Vec<String>,
    /// They differed.
    pub updated: Vec<String>,
    /// They were as wanted.
    pub unchanged: Vec<String>,
}

impl Client {
    /// Creates the types that are missing, and updates those that differ in something that `wanted`
    /// states. Attributes, enum values and supertypes that only the server has are kept, since Atlas
    /// cannot remove them. It is safe to repeat, and to run from several processes at once.
    pub fn ensure_types(&self, wanted: &TypeDefs) -> Task<TypeChanges> {
        let wanted = wanted.clone();
        Task::new(self, async move |client| {
            let mut round = 1;
            loop {
                match ensure(&client, &wanted).await {
                    Err(error) if round < ROUNDS && error.has_code(codes::TYPE_EXISTS) => round += 1,
                    done => return done,
                }
            }
        })
    }
}

async fn ensure(client: &Client, wanted: &TypeDefs) -> Result<TypeChanges, Error> {
    let all = client.type_defs().await?;
    let known: HashMap<_, _> = all.iter().map(|(category, def)| (&def.name, (category, def))).collect();
    let mut missing = TypeDefs::default();
    let mut changed = TypeDefs::default();
    let mut changes = TypeChanges::default();
    for (category, def) in wanted.iter() {
        let Some(&(known_category, known)) = known.get(&def.name) else {
            missing.push(category, def.clone());
            changes.created.push(def.name.clone());
            continue;
        };
        if category != known_category {
            return Err(Error::invalid(format!("{:?} is on the server as another kind of type", def.name)));
        }
        let mut merged = Value::from(known.clone());
        let is_changed = merge(&mut merged, &def.clone().into());
        if is_changed {
            let merged: TypeDef = merged.to_string().parse().map_err(Error::invalid)?;
            changed.push(category, merged);
            changes.updated.push(def.name.clone());
        } else {
            changes.unchanged.push(def.name.clone());
        }
    }
    if !changes.created.is_empty() {
        client.create_types(&missing).await?;
    }
    if !changes.updated.is_empty() {
        let context = format!("{} types were created, but none updated", changes.created.len());
        client.update_types(&changed).await.map_err(|error| error.during(context))?;
    }
    Ok(changes)
}

/// Brings what `wanted` states into `known`, and says whether that changed it.
fn merge(known: &mut Value, wanted: &Value) -> bool {
    match (known, wanted) {
        (Value::Object(known), Value::Object(wanted)) => merge_objects(known, wanted),
        (Value::Array(known), Value::Array(wanted)) => merge_lists(known, wanted),
        // Atlas keeps options and default values as text.
        (Value::String(known), Value::Number(_) | Value::Bool(_)) if *known == wanted.to_string() => false,
        (known, wanted) => {
            let is_changed = known != wanted;
            *known = wanted.clone();
            is_changed
        }
    }
}

fn merge_objects(known: &mut Object, wanted: &Object) -> bool {
    let mut stated: Vec<_> = wanted.iter().collect();
    // Any other object is a map, such as `options`, in which every key counts.
    let is_definition = known.contains_key("name") || known.contains_key("type");
    if is_definition {
        stated.retain(|(key, value)| is_stated(key, value, known));
    }
    let mut is_changed = false;
    for (key, value) in stated {
        is_changed |= merge(known.entry(key.clone()).or_default(), value);
    }
    is_changed
}

fn merge_lists(known: &mut Vec<Value>, wanted: &[Value]) -> bool {
    let mut is_changed = false;
    for item in wanted {
        match known.iter_mut().find(|known_item| identity(known_item) == identity(item)) {
            Some(known_item) => is_changed |= merge(known_item, item),
            None => {
                known.push(item.clone());
                is_changed = true;
            }
        }
    }
    is_changed
}

fn is_stated(key: &str, value: &Value, known: &Object) -> bool {
    let is_blank = [Value::Null, "".into(), Value::Array(Vec::new()), Object::new().into()].contains(value);
    // Atlas works the counts out from the cardinality.
    if is_blank || SERVERS_OWN.contains(&key) || matches!(key, "valuesMinCount" | "valuesMaxCount") {
        return false;
    }
    let is_kept = known.contains_key(key) || OPTIONAL.contains(&key);
    if !is_kept && *value != false.into() {
        let name = known.get("name").and_then(Value::as_str).unwrap_or_default();
        tracing::warn!("{key:?} in the definition of {name:?} is left out: this server has no such field");
    }
    is_kept
}

/// What an attribute, an enum's value or a constraint is known by.
fn identity(item: &Value) -> &Value {
    ["name", "value", "type"].iter().find_map(|key| item.get(key)).unwrap_or(item)
}
