//! What Atlas does by default to the entities of a hook's create, before it checks them.

use atlas_model::{Entity, EntityList, Value};

pub fn preprocess(list: &mut EntityList, now_ms: i64) {
    atlas_model::schema::fill_in(list, now_ms);
    list.entities.iter_mut().chain(list.referred_entities.values_mut()).for_each(rewrite);
}

fn rewrite(entity: &mut Entity) {
    let qualified_name = entity.qualified_name().map(String::from);
    let name = entity.attributes.get("name").and_then(Value::as_str).map(|name| format!("/{name}/"));
    match (entity.type_name.as_str(), qualified_name) {
        ("hive_process" | "hive_column_lineage", Some(qualified_name)) => {
            entity.attributes.insert("name".into(), qualified_name.into());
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
