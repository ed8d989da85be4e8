//! The live part of a catalog, in full: entities, attributes, links and tags.

use std::collections::HashMap;

use atlas_hook::client::Client;
use atlas_hook::model::catalog::SearchParameters;
use serde_json::Value;

/// A sorted line for each fact about an active entity that has `marker` in its name. The marker is left out of them, so
/// that two copies of a history can be compared on one server.
pub fn live_catalog(client: &Client, marker: &str) -> Vec<String> {
    let hits = client.search_all(&SearchParameters::of_type("Referenceable")).map(Result::unwrap);
    let names: HashMap<_, _> = hits
        .filter_map(|hit| {
            Some((hit.guid.clone(), hit.qualified_name().filter(|name| name.contains(marker))?.to_owned()))
        })
        .collect();
    let mut lines = Vec::new();
    // Not with `minExtInfo`, with which Atlas cuts short any entity that an earlier one owns.
    for entity in client.entities(names.keys()).wait().unwrap().entities {
        let entity: Value = serde_json::from_str(&entity.to_string()).unwrap();
        if entity["status"] != "ACTIVE" {
            continue;
        }
        let own = format!("{} {}", entity["typeName"], entity["attributes"]["qualifiedName"]);
        lines.push(format!(
            "{own} shell={} by {} custom={}",
            entity["isIncomplete"], entity["createdBy"], entity["customAttributes"]
        ));
        let members = |key: &str| entity[key].as_object().into_iter().flatten();
        let plain = members("attributes").filter(|(name, _)| entity["relationshipAttributes"].get(name).is_none());
        lines.extend(plain.map(|(name, value)| format!("{own} {name} = {value}")));
        for (name, value) in members("relationshipAttributes") {
            let links = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice).iter();
            let far = links
                .filter(|link| link["relationshipStatus"] == "ACTIVE")
                .filter_map(|link| names.get(link["guid"].as_str()?));
            lines.extend(far.map(|far| format!("{own} {name} -> {far}")));
        }
        let items = |key: &str| entity[key].as_array().into_iter().flatten();
        lines.extend(items("classifications").map(|tag| format!("{own} tag {}", tag["typeName"])));
        lines.extend(items("labels").map(|label| format!("{own} label {label}")));
    }
    lines.iter_mut().for_each(|line| *line = line.replace(marker, ""));
    lines.sort();
    lines
}
