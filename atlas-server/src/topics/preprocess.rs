//! What Atlas does by default to the entities of a hook's create, before it checks them.

use std::collections::HashMap;

use atlas_model::schema::LISTED_CHILDREN;
use atlas_model::{Entity, EntityList, ObjectId, Value};

use crate::json::{fields, fill, items, plain};

pub fn preprocess(list: &mut EntityList, now_ms: i64) {
    list.entities.iter_mut().filter(|entity| entity.type_name == "rdbms_table").for_each(|table| _ = derive_db(table));
    let mut parents = HashMap::new();
    for parent in list.entities.iter().chain(list.referred_entities.values()) {
        for (_, attribute, link) in LISTED_CHILDREN.iter().filter(|(type_name, ..)| *type_name == parent.type_name) {
            let children = parent.attributes.get(*attribute).into_iter().flat_map(items);
            parents.extend(children.filter_map(|child| Some((plain(child.get("guid")?), (*link, parent.id())))));
        }
    }
    for entity in list.entities.iter_mut().chain(list.referred_entities.values_mut()) {
        if let Some((link, parent)) = entity.guid.as_ref().and_then(|guid| parents.get(guid)) {
            link_unless_given(entity, link, parent.clone());
        }
        rewrite(entity, now_ms);
    }
}

/// `db.table@instance` belongs to `db@instance`.
fn derive_db(table: &mut Entity) -> Option<()> {
    let (name, (path, instance)) = (table.attributes.get("name")?.as_str()?, table.qualified_name()?.rsplit_once('@')?);
    let db = format!("{}@{instance}", path.strip_suffix(name)?.strip_suffix('.')?);
    link_unless_given(table, "db", ObjectId::new("rdbms_db", &db));
    Some(())
}

fn link_unless_given(entity: &mut Entity, link: &str, target: ObjectId) {
    let given = [&entity.attributes, &entity.relationship_attributes].map(|values| values.get(link));
    if given.into_iter().flatten().all(|value| *value == Value::Null) {
        entity.relationship_attributes.insert(link.into(), target.into());
    }
}

fn rewrite(entity: &mut Entity, now_ms: i64) {
    let qualified_name = entity.qualified_name().map(String::from);
    let name = entity.attributes.get("name").and_then(Value::as_str).map(|name| format!("/{name}/"));
    match (entity.type_name.as_str(), qualified_name) {
        ("hive_process" | "hive_column_lineage", Some(qualified_name)) => {
            entity.attributes.insert("name".into(), qualified_name.into());
            fill(&mut entity.attributes, fields! { "startTime": now_ms, "endTime": now_ms });
        }
        ("aws_s3_v2_directory", _) => {
            let parent = name.and_then(|name| {
                Some(format!("{}/", entity.attributes.get("objectPrefix")?.as_str()?.strip_suffix(&name)?))
            });
            entity.attributes.extend(parent.map(|parent| ("objectPrefix".into(), parent.into())));
        }
        _ => {}
    }
}
