//! Which OpenLineage namespaces mean one place, by the settings and by Hive's own.

use std::collections::BTreeMap;
use std::path::Path;

use atlas_model::internal::engines::Aliases;

use crate::Error;
use crate::config::{Values, keys};

const DEFAULT_WAREHOUSE: &str = "/user/hive/warehouse";

pub fn read(values: &Values) -> Result<Aliases, Error> {
    let mut aliases = Aliases::default();
    if let Some(setting) = values.get(keys::OPENLINEAGE_ALIASES) {
        for item in setting.list() {
            match item.split_once('=').map(|(from, to)| (from.trim(), to.trim())) {
                Some((from, to)) if !from.is_empty() && !to.is_empty() => aliases.add(from, to),
                _ => return Err(setting.bad_value("a list of FROM=TO")),
            }
        }
    }
    let Some(hive_site) = values.find_file("hive-site.xml") else { return Ok(aliases) };
    // A program that sends no OpenLineage must not fail on Hive's file.
    match own_places(&hive_site) {
        Ok(places) => {
            for place in &places {
                aliases.add_own_metastore(place);
            }
        }
        Err(why) => tracing::warn!("only an alias can name the site's own metastore, since {why}"),
    }
    Ok(aliases)
}

/// The metastore's URIs and its warehouse folders.
fn own_places(hive_site: &Path) -> Result<Vec<String>, String> {
    let core_site = hive_site.with_file_name("core-site.xml");
    let mut all = if core_site.is_file() { properties(&core_site)? } else { BTreeMap::new() };
    all.extend(properties(hive_site)?);
    let value = |names: &[&str]| names.iter().find_map(|name| all.get(*name)).map(String::as_str);
    let uris = value(&["hive.metastore.uris", "metastore.thrift.uris"]).unwrap_or_default();
    let mut places: Vec<_> = uris.split(',').map(str::trim).filter(|uri| !uri.is_empty()).map(String::from).collect();

    let file_system = value(&["fs.defaultFS"]).unwrap_or("file:").trim_end_matches('/');
    let to_uri = |folder: &str| if folder.starts_with('/') { format!("{file_system}{folder}") } else { folder.into() };
    let warehouse = value(&["hive.metastore.warehouse.dir", "metastore.warehouse.dir"]).unwrap_or(DEFAULT_WAREHOUSE);
    places.push(to_uri(warehouse));
    if let Some(external_warehouse) = value(&["hive.metastore.warehouse.external.dir"]) {
        places.push(to_uri(external_warehouse));
    }
    Ok(places)
}

/// The properties that have a value in one of Hadoop's XML files.
fn properties(file: &Path) -> Result<BTreeMap<String, String>, String> {
    let unreadable = |why: &dyn std::fmt::Display| format!("{} cannot be read: {why}", file.display());
    let bytes = std::fs::read(file).map_err(|error| unreadable(&error))?;
    let text = atlas_model::internal::text::decode(&bytes);
    let document = roxmltree::Document::parse(text.trim_start()).map_err(|error| unreadable(&error))?;
    let mut properties = BTreeMap::new();
    for property in document.descendants().filter(|node| node.has_tag_name("property")) {
        if let Some(name) = child_text(property, "name")
            && let Some(value) = child_text(property, "value")
            && !value.is_empty()
        {
            properties.insert(name, value);
        }
    }
    Ok(properties)
}

fn child_text(parent: roxmltree::Node<'_, '_>, tag: &str) -> Option<String> {
    let child = parent.children().find(|node| node.has_tag_name(tag))?;
    Some(child.text()?.trim().to_owned())
}
