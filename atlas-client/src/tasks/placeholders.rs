//! Stand-ins for entities that are referred to and do not exist. Atlas makes such shells for hook
//! messages, but over REST it fails the request.

use std::collections::BTreeSet;

use atlas_model::build::{Context, Description, Path};
use atlas_model::catalog::{AttributeDef, TypeDef};
use atlas_model::{Entity, EntityList, Notification, Object, ObjectId, Value};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;

use super::references::{name_of, visit_all};
use crate::{Client, Error, codes};

/// A column needs its table, which needs its database.
const MAX_PARENTS: usize = 4;

/// Creates a stand-in for each entity that the list refers to by name and that does not exist.
pub async fn create_missing(client: &Client, mut list: EntityList) -> Result<(), Error> {
    let mut names = BTreeSet::new();
    for entity in list.entities.iter_mut().chain(list.referred_entities.values_mut()) {
        visit_all(entity, &mut |reference| {
            if let Some((type_name, name)) = name_of(reference) {
                names.insert((type_name.to_owned(), name.to_owned()));
            }
        });
    }
    for (type_name, name) in &names {
        ensure(client, type_name, name, MAX_PARENTS).await?;
    }
    Ok(())
}

pub async fn find(client: &Client, id: &ObjectId) -> Result<Option<Entity>, Error> {
    match client.entity(id).param("minExtInfo", true).param("ignoreRelationships", true).await {
        Ok(found) => Ok(Some(found.entity)),
        Err(error) if error.has_code(codes::NO_SUCH_NAME) => Ok(None),
        Err(error) => Err(error),
    }
}

/// The stand-in has its name, and blanks for whatever else is mandatory. A later create fills it in.
fn ensure<'a>(
    client: &'a Client,
    type_name: &'a str,
    name: &'a str,
    parents_left: usize,
) -> BoxFuture<'a, Result<(), Error>> {
    let work = async move {
        if find(client, &ObjectId::new(type_name, name)).await?.is_some() {
            return Ok(());
        }
        if let Some(path) = as_path(type_name, name) {
            client.upsert_entities(path).await?;
            return Ok(());
        }
        let def = client.type_def(type_name, None).await?;
        let mut entity = named_stand_in(type_name, name);
        for attribute in mandatory_attributes(client, &def).await? {
            let is_set = |values: &Object| values.contains_key(&attribute.name);
            if is_set(&entity.attributes) || is_set(&entity.relationship_attributes) {
                continue;
            }
            if let Some(blank) = blank(client, &attribute.type_name).await? {
                entity.attributes.insert(attribute.name, blank);
            } else if parents_left > 0 {
                let parent = parent_name(type_name, name);
                ensure(client, &attribute.type_name, &parent, parents_left - 1).await?;
                let mut id = ObjectId::new(&attribute.type_name, &parent);
                id.relationship_type = attribute.relationship_type_name;
                entity = entity.with_relationship(&attribute.name, id);
            }
        }
        client.upsert_entity(entity).await.map_err(|error| error.during(format!("a stand-in for {name:?}")))?;
        Ok(())
    };
    work.boxed()
}

fn named_stand_in(type_name: &str, name: &str) -> Entity {
    let (path, _) = split_cluster(name);
    let short_name = match type_name {
        "rdbms_instance" | "rdbms_db" => path,
        _ => split_last(path).last,
    };
    let mut entity = Entity::new(type_name).with_attribute("qualifiedName", name).with_attribute("name", short_name);
    entity.extra.insert("isIncomplete".into(), true.into());
    entity
}

async fn mandatory_attributes(client: &Client, def: &TypeDef) -> Result<Vec<AttributeDef>, Error> {
    let mut attributes = def.relationship_attribute_defs.clone();
    // A column has two links to its table. This puts first the one that makes it a column and not a partition key.
    attributes.sort_by(|a, b| a.relationship_type_name.cmp(&b.relationship_type_name));
    let mut seen = BTreeSet::new();
    let mut unread = vec![def.clone()];
    while let Some(def) = unread.pop() {
        attributes.extend(def.attribute_defs);
        for name in def.super_types {
            if seen.insert(name.clone()) {
                unread.push(client.type_def(&name, None).await?);
            }
        }
    }
    attributes.retain(|attribute| attribute.is_optional != Some(true));
    Ok(attributes)
}

/// The empty value of a type, or an enum's first value. `None` for an entity or a struct.
async fn blank(client: &Client, type_name: &str) -> Result<Option<Value>, Error> {
    Ok(Some(match type_name {
        "string" => "".into(),
        "boolean" => false.into(),
        "byte" | "short" | "int" | "long" | "float" | "double" | "biginteger" | "bigdecimal" | "date" => 0.into(),
        _ if type_name.starts_with("array<") => Value::Array(Vec::new()),
        _ if type_name.starts_with("map<") => Object::new().into(),
        _ => {
            let def = client.type_def(type_name, None).await?;
            let Some(first) = def.element_defs.first() else { return Ok(None) };
            (&first.value).into()
        }
    }))
}

/// A folder in an object store needs every level above it, which the builder knows how to name.
fn as_path(type_name: &str, name: &str) -> Option<EntityList> {
    let (uri, namespace) = name.rsplit_once('@')?;
    let built = Description::from(Path::new(uri)).notifications(&Context::new(namespace, "", "", 0)).ok()?;
    let Some(Notification::Create(upsert)) = built.into_iter().next() else { return None };
    let is_wanted = |path: &Entity| path.type_name == type_name && path.qualified_name() == Some(name);
    upsert.entities.entities.iter().any(is_wanted).then_some(upsert.entities)
}

/// A qualified name's path, and its cluster if it has one.
fn split_cluster(name: &str) -> (&str, Option<&str>) {
    match name.rsplit_once('@') {
        Some((path, cluster)) => (path, Some(cluster)),
        None => (name, None),
    }
}

struct SplitPath<'p> {
    parent: Option<&'p str>,
    last: &'p str,
}

fn split_last(path: &str) -> SplitPath<'_> {
    let path = path.trim_end_matches('/');
    match path.rsplit_once('/').or(path.rsplit_once('.')).or(path.rsplit_once(':')) {
        Some(("", last)) => SplitPath { parent: None, last },
        Some((parent, last)) => SplitPath { parent: Some(parent), last },
        None => SplitPath { parent: None, last: path },
    }
}

/// By the naming that most types share: `db.table.column@cluster`, with the cluster above it all.
fn parent_name(type_name: &str, name: &str) -> String {
    if type_name == "hive_storagedesc"
        && let Some(table) = name.strip_suffix("_storage")
    {
        return table.into();
    }
    let (path, cluster) = split_cluster(name);
    let parent = match type_name {
        // A schema is part of its table's name, and no entity.
        "rdbms_table" => path.split_once('.').map(|(database, _)| database),
        "rdbms_db" => None,
        _ => split_last(path).parent,
    };
    match (parent, cluster) {
        (Some(parent), Some(cluster)) => format!("{parent}@{cluster}"),
        (Some(only), None) | (None, Some(only)) => only.into(),
        (None, None) => name.into(),
    }
}
