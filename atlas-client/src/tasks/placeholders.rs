//! Stand-ins for entities that are referred to and do not exist. Atlas makes such shells for hook
//! messages, but over REST it fails the request.

use std::collections::BTreeSet;

use atlas_model::build::{Context, Description, Path};
use atlas_model::catalog::{AttributeDef, TypeDef};
use atlas_model::{Entity, EntityList, Notification, Object, ObjectId, Value};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;

use super::references::{name_of, visit_all};
use crate::{Client, Error};

/// A column needs its table, which needs its database.
const MAX_PARENTS: usize = 4;

/// Creates those that the entities refer to by name and that are missing.
pub async fn create_missing(client: &Client, mut list: EntityList) -> Result<(), Error> {
    let mut names = BTreeSet::new();
    for entity in list.entities.iter_mut().chain(list.referred_entities.values_mut()) {
        visit_all(entity, &mut |id| {
            names.extend(name_of(id).map(|(type_name, name)| (type_name.to_owned(), name.to_owned())))
        });
    }
    for (type_name, name) in &names {
        ensure(client, type_name, name, MAX_PARENTS).await?;
    }
    Ok(())
}

pub async fn find(client: &Client, id: &ObjectId) -> Result<Option<Entity>, Error> {
    match client.entity(id).param("minExtInfo", true).param("ignoreRelationships", true).await {
        Err(error) if error.has_code("404-00-009") => Ok(None),
        found => found.map(|found| Some(found.entity)),
    }
}

/// The stand-in has its name, and blanks for whatever else is mandatory. A later create fills it in.
fn ensure<'a>(
    client: &'a Client,
    type_name: &'a str,
    name: &'a str,
    parents: usize,
) -> BoxFuture<'a, Result<(), Error>> {
    let work = async move {
        if find(client, &ObjectId::new(type_name, name)).await?.is_some() {
            return Ok(());
        }
        if let Some(path) = as_path(type_name, name) {
            return client.upsert_entities(path).await.map(drop);
        }
        let def = client.type_def(type_name, None).await?;
        let path = name.rsplit_once('@').map_or(name, |(path, _)| path);
        let short_name = if ["rdbms_instance", "rdbms_db"].contains(&type_name) { path } else { split_last(path).1 };
        let mut entity =
            Entity::new(type_name).with_attribute("qualifiedName", name).with_attribute("name", short_name);
        entity.extra.insert("isIncomplete".into(), true.into());
        for attribute in mandatory_attributes(client, &def).await? {
            let is_set = |values: &Object| values.contains_key(&attribute.name);
            if is_set(&entity.attributes) || is_set(&entity.relationship_attributes) {
                continue;
            }
            if let Some(blank) = blank(client, &attribute.type_name).await? {
                entity.attributes.insert(attribute.name, blank);
            } else if let Some(parent) = (parents > 0).then(|| parent_name(type_name, name)) {
                ensure(client, &attribute.type_name, &parent, parents - 1).await?;
                let mut id = ObjectId::new(&attribute.type_name, &parent);
                id.relationship_type = attribute.relationship_type_name;
                entity = entity.with_relationship(&attribute.name, id);
            }
        }
        client.upsert_entity(entity).await.map(drop).map_err(|error| error.during(format!("a stand-in for {name:?}")))
    };
    work.boxed()
}

async fn mandatory_attributes(client: &Client, def: &TypeDef) -> Result<Vec<AttributeDef>, Error> {
    let (mut attributes, mut seen) = (def.relationship_attribute_defs.clone(), BTreeSet::new());
    // Of a column's two links to its table, the one that makes it a column and not a partition key.
    attributes.sort_by(|a, b| a.relationship_type_name.cmp(&b.relationship_type_name));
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

/// `None` for an entity or a struct.
async fn blank(client: &Client, type_name: &str) -> Result<Option<Value>, Error> {
    Ok(Some(match type_name {
        "string" => "".into(),
        "boolean" => false.into(),
        "byte" | "short" | "int" | "long" | "float" | "double" | "biginteger" | "bigdecimal" | "date" => 0.into(),
        _ if type_name.starts_with("array<") => Value::Array(Vec::new()),
        _ if type_name.starts_with("map<") => Object::new().into(),
        _ => {
            return Ok(client.type_def(type_name, None).await?.element_defs.first().map(|first| (&first.value).into()));
        }
    }))
}

/// A folder in an object store needs every level above it, which the builder knows how to name.
fn as_path(type_name: &str, name: &str) -> Option<EntityList> {
    let (uri, namespace) = name.rsplit_once('@')?;
    let built = Description::from(Path::new(uri)).notifications(&Context::new(namespace, "", "", 0)).ok()?;
    let Some(Notification::Create(upsert)) = built.into_iter().next() else { return None };
    let is_it = |path: &Entity| path.type_name == type_name && path.qualified_name() == Some(name);
    upsert.entities.entities.iter().any(is_it).then_some(upsert.entities)
}

/// What is before a path's last part, and that part.
fn split_last(path: &str) -> (Option<&str>, &str) {
    let path = path.trim_end_matches('/');
    let at = path.rfind('/').or(path.rfind('.')).or(path.rfind(':'));
    at.map_or((None, path), |at| (Some(&path[..at]).filter(|before| !before.is_empty()), &path[at + 1..]))
}

/// By the naming that most types share: `db.table.column@cluster`, with the cluster above it all.
fn parent_name(type_name: &str, name: &str) -> String {
    let (path, cluster) = name.rsplit_once('@').map_or((name, None), |(path, cluster)| (path, Some(cluster)));
    // A schema is part of its table's name, and no entity.
    let parent = match type_name {
        "rdbms_table" => path.split_once('.').map(|(database, _)| database),
        "rdbms_db" => None,
        _ => split_last(path).0,
    };
    match (name.strip_suffix("_storage").filter(|_| type_name == "hive_storagedesc"), parent, cluster) {
        (Some(table), ..) => table.into(),
        (_, Some(parent), Some(cluster)) => format!("{parent}@{cluster}"),
        (_, parent, cluster) => parent.or(cluster).unwrap_or(name).into(),
    }
}
