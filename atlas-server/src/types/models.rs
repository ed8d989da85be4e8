//! Loads a folder laid out like Atlas's `models`: files of types, each folder with its `patches`.

use std::io::Read;
use std::path::{Path, PathBuf};

use atlas_model::catalog::TypeDefs;
use atlas_model::text::Utf8;
use atlas_model::{Json, Value};

use super::{Defs, merge};
use crate::json::{convert, is_true, items, text};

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
        if folder.join("patches").is_dir() {
            for_each_file(&folder.join("patches"), |json| {
                Value::parse(json)?
                    .get("patches")
                    .map_or(&[][..], items)
                    .iter()
                    .try_for_each(|one| patch(&mut defs, one))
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
    for path in entries(dir)?.iter().filter(|path| path.is_file() && path.extension().is_some_and(|end| end == "json"))
    {
        let (mut json, fault) = (Vec::new(), |error: &dyn std::fmt::Display| format!("{}: {error}", path.display()));
        let read =
            std::fs::File::open(path).and_then(|file| Utf8::new(file).take(MAX_FILE_BYTES).read_to_end(&mut json));
        read.map_err(|error| fault(&error))?;
        take(&json).map_err(|error| fault(&error))?;
    }
    Ok(())
}

/// A patch is for one version of its type. Those that only tune search or propagation just move that on.
fn patch(defs: &mut Defs, patch: &Value) -> Result<(), atlas_model::Error> {
    let Some((_, def)) = defs.get_mut(text(patch, "typeName")) else { return Ok(()) };
    let (version, wanted) =
        (def.extra.get("typeVersion").and_then(Value::as_str).unwrap_or_default(), text(patch, "applyToVersion"));
    if !wanted.is_empty() && version != wanted && !version.starts_with(&format!("{wanted}.")) {
        return Ok(());
    }
    def.extra.insert("typeVersion".into(), text(patch, "updateToVersion").into());
    let (list, mut legacy) = (|key| patch.get(key).map_or(&[][..], items), Vec::new());
    match text(patch, "action") {
        "ADD_ATTRIBUTE" | "UPDATE_ATTRIBUTE" | "ADD_MANDATORY_ATTRIBUTE" => {
            for attribute in list("attributeDefs") {
                def.attribute_defs.retain(|known| known.name != text(attribute, "name"));
                def.attribute_defs.push(convert(attribute)?);
            }
        }
        "ADD_SUPER_TYPES" => {
            def.super_types.extend(list("superTypes").iter().filter_map(Value::as_str).map(Into::into))
        }
        "UPDATE_ENUMDEF" => {
            def.element_defs.extend(list("elementDefs").iter().map(convert).collect::<Result<Vec<_>, _>>()?)
        }
        "SET_SERVICE_TYPE" => drop(def.extra.insert("serviceType".into(), text(patch, "serviceType").into())),
        "REMOVE_LEGACY_REF_ATTRIBUTES" => {
            for end in def.extra.iter_mut().filter(|(key, _)| key.starts_with("endDef")).map(|(_, end)| end) {
                legacy.extend(is_true(end.get("isLegacyAttribute")).then(|| end.clone()));
                if let Value::Object(end) = end {
                    end.insert("isLegacyAttribute".into(), false.into());
                }
            }
            let category = patch.get("params").and_then(|params| params.get("relationshipCategory"));
            def.extra.extend(category.map(|category| ("relationshipCategory".into(), category.clone())));
        }
        _ => {}
    }
    for end in &legacy {
        defs.get_mut(text(end, "type"))
            .into_iter()
            .for_each(|(_, def)| def.attribute_defs.retain(|it| it.name != text(end, "name")));
    }
    Ok(())
}
