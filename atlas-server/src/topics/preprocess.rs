//! What Atlas does by default to the entities of a hook's create, before it checks them.

use atlas_model::{Entity, EntityList, Value};

pub fn preprocess(list: &mut EntityList, now_ms: i64) {
    atlas_model::internal::schema::fill_in(list, now_ms);
    for entity in list.entities.iter_mut().chain(list.referred_entities.values_mut()) {
        rewrite(entity);
    }
}

fn rewrite(entity: &mut Entity) {
    match entity.type_name.as_str() {
        "hive_process" | "hive_column_lineage" => {
            if let Some(qualified_name) = entity.qualified_name().map(Value::from) {
                entity.attributes.insert("name".into(), qualified_name);
            }
        }
        "aws_s3_v2_directory" => {
            if let Some(prefix) = parent_prefix(entity) {
                entity.attributes.insert("objectPrefix".into(), prefix.into());
            }
        }
        _ => {}
    }
}

/// The directory's `objectPrefix` without its own name, if it ends in that.
fn parent_prefix(directory: &Entity) -> Option<String> {
    let name = directory.attributes.get("name")?.as_str()?;
    let prefix = directory.attributes.get("objectPrefix")?.as_str()?;
    let parent = prefix.strip_suffix(&format!("/{name}/"))?;
    Some(format!("{parent}/"))
}
