//! Loads a folder laid out like Atlas's `models`: files of types, each folder with its `patches`.

use std::io::Read;
use std::path::{Path, PathBuf};

use atlas_model::Value;
use atlas_model::catalog::{TypeDef, TypeDefs};
use atlas_model::internal::json::Json;
use atlas_model::internal::text::Utf8;

use super::{Defs, merge};
use crate::json::{convert, is_true, list, text};

const MAX_FILE_BYTES: u64 = 64 << 20;

/// Folders first, and then the files beside them, each in the order of their names.
pub fn load(dir: &Path) -> Result<Defs, String> {
    let mut defs = Defs::new();
    let folders = entries(dir)?.into_iter().filter(|path| path.is_dir() && !path.ends_with("patches"));
    for folder in folders.chain([dir.into()]) {
        for_each_file(&folder, |json| {
            merge(&mut defs, &TypeDefs::parse(json)?, 0);
            Ok(())
        })?;
        let patches = folder.join("patches");
        if patches.is_dir() {
            for_each_file(&patches, |json| {
                for patch in list(&Value::parse(json)?, "patches") {
                    apply_patch(&mut defs, patch)?;
                }
                Ok(())
            })?;
        }
    }
    if defs.is_empty() { Err(format!("{} holds no types", dir.display())) } else { Ok(defs) }
}

fn entries(dir: &Path) -> Result<Vec<PathBuf>, String> {
    let listed = dir.read_dir().and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<_> = listed.map_err(|error| format!("cannot read {}: {error}", dir.display()))?;
    paths.retain(|path: &PathBuf| !path.file_name().unwrap_or_default().to_string_lossy().starts_with('.'));
    paths.sort();
    Ok(paths)
}

fn for_each_file(dir: &Path, mut take: impl FnMut(&[u8]) -> Result<(), atlas_model::Error>) -> Result<(), String> {
    for path in entries(dir)? {
        let is_json_file = path.is_file() && path.extension().is_some_and(|extension| extension == "json");
        if is_json_file {
            let json = read(&path).map_err(|error| format!("{}: {error}", path.display()))?;
            take(&json).map_err(|error| format!("{}: {error}", path.display()))?;
        }
    }
    Ok(())
}

fn read(path: &Path) -> std::io::Result<Vec<u8>> {
    let mut json = Vec::new();
    Utf8::new(std::fs::File::open(path)?).take(MAX_FILE_BYTES).read_to_end(&mut json)?;
    Ok(json)
}

/// A patch is for one version of its type. One that only tunes search or propagation changes nothing but the version.
fn apply_patch(defs: &mut Defs, patch: &Value) -> Result<(), atlas_model::Error> {
    let Some((_, def)) = defs.get_mut(text(patch, "typeName")) else { return Ok(()) };
    let version = def.extra.get("typeVersion").and_then(Value::as_str).unwrap_or_default();
    let wanted = text(patch, "applyToVersion");
    if !wanted.is_empty() && version != wanted && !version.starts_with(&format!("{wanted}.")) {
        return Ok(());
    }
    def.extra.insert("typeVersion".into(), text(patch, "updateToVersion").into());
    match text(patch, "action") {
        "ADD_ATTRIBUTE" | "UPDATE_ATTRIBUTE" | "ADD_MANDATORY_ATTRIBUTE" => {
            for attribute in list(patch, "attributeDefs") {
                def.attribute_defs.retain(|known| known.name != text(attribute, "name"));
                def.attribute_defs.push(convert(attribute)?);
            }
        }
        "ADD_SUPER_TYPES" => {
            def.super_types.extend(list(patch, "superTypes").iter().filter_map(Value::as_str).map(Into::into));
        }
        "UPDATE_ENUMDEF" => {
            for element in list(patch, "elementDefs") {
                def.element_defs.push(convert(element)?);
            }
        }
        "SET_SERVICE_TYPE" => {
            def.extra.insert("serviceType".into(), text(patch, "serviceType").into());
        }
        "REMOVE_LEGACY_REF_ATTRIBUTES" => {
            if let Some(category) = patch.get("params").and_then(|params| params.get("relationshipCategory")) {
                def.extra.insert("relationshipCategory".into(), category.clone());
            }
            for end in clear_legacy_flags(def) {
                if let Some((_, holder)) = defs.get_mut(text(&end, "type")) {
                    holder.attribute_defs.retain(|attribute| attribute.name != text(&end, "name"));
                }
            }
        }
        _ => {}
    }
    Ok(())
}

/// Returns the ends that had `isLegacyAttribute` set.
fn clear_legacy_flags(relationship: &mut TypeDef) -> Vec<Value> {
    let mut legacy_ends = Vec::new();
    for (_, end) in relationship.extra.iter_mut().filter(|(key, _)| key.starts_with("endDef")) {
        if is_true(end.get("isLegacyAttribute")) {
            legacy_ends.push(end.clone());
        }
        if let Value::Object(end) = end {
            end.insert("isLegacyAttribute".into(), false.into());
        }
    }
    legacy_ends
}
