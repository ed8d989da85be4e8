//! Basic and full-text search.

use std::collections::HashSet;

use atlas_model::catalog::{Filter, Header, SearchParameters, TypeCategory};
use atlas_model::{Object, Value};

use super::filter::{compare, matches};
use crate::fault::{BAD_REQUEST, NOT_IMPLEMENTED, Result, refuse};
use crate::json::{fields, is_true, plain};
use crate::store::{Node, Tx};

const DEFAULT_LIMIT: i64 = 100;
const MAX_LIMIT: i64 = 10_000;

/// SQL for the entities that a search covers. `?1` is whether only active ones count, and `?2` their types as JSON.
const IN_SCOPE: &str = "is_active >= ?1 AND (?2 = '[]' OR type IN (SELECT value FROM json_each(?2)))";

pub struct Hits {
    pub page: Vec<Header>,
    pub total: usize,
    /// Where the next page starts, if there is one.
    pub next: Option<usize>,
}

impl Tx<'_> {
    pub fn search(&self, parameters: &SearchParameters) -> Result<Hits> {
        let given = |text: &Option<String>| text.clone().filter(|text| !text.trim().is_empty());
        let type_name = given(&parameters.type_name);
        let tag = given(&parameters.classification);
        let query = given(&parameters.query);
        if given(&parameters.term_name).is_some() {
            refuse!(NOT_IMPLEMENTED, "the reference server has no glossary");
        }
        if type_name.is_none() && tag.is_none() && query.is_none() {
            refuse!(
                "400-00-047",
                "No search parameter was found. One of typeName, classification or query must be specified"
            );
        }
        if parameters.limit.is_some_and(i64::is_negative) || parameters.offset.is_some_and(i64::is_negative) {
            refuse!(BAD_REQUEST, "Limit/offset should be non-negative");
        }

        let mut ids = self.candidates(type_name.as_deref(), query.as_deref(), parameters)?;
        let needs_entities = tag.is_some() || parameters.entity_filters.is_some() || parameters.sort_by.is_some();
        if needs_entities {
            ids = self.filter_and_sort(ids, tag.as_deref(), parameters)?;
        }
        let start = parameters.offset.unwrap_or(0) as usize;
        let limit = parameters.limit.filter(|limit| (1..=MAX_LIMIT).contains(limit)).unwrap_or(DEFAULT_LIMIT) as usize;
        let page = ids.iter().skip(start).take(limit).map(|id| self.hit(*id, parameters)).collect::<Result<_>>()?;
        let end = start.saturating_add(limit);
        Ok(Hits { page, total: ids.len(), next: (end < ids.len()).then_some(end) })
    }

    fn hit(&self, id: i64, parameters: &SearchParameters) -> Result<Header> {
        let node = self.node(id)?;
        let mut header = self.header(&node, &parameters.attributes)?;
        let asked_for = system_attributes(&node).into_iter().filter(|(name, _)| parameters.attributes.contains(name));
        header.attributes.extend(asked_for);
        if is_true(parameters.extra.get("includeClassificationAttributes")) {
            header.classifications = self.tags_of(&node)?;
        }
        Ok(header)
    }

    /// By type, state and text; the best match first.
    fn candidates(
        &self,
        type_name: Option<&str>,
        query: Option<&str>,
        parameters: &SearchParameters,
    ) -> Result<Vec<i64>> {
        let types = Value::from(self.searched_types(type_name, parameters)?).to_string();
        let only_active = parameters.exclude_deleted_entities == Some(true);
        let query = query.unwrap_or_default();
        let index_query = text_query(query);
        if index_query.is_empty() {
            let times = parameters.entity_filters.as_ref().map(conditions_on_times).unwrap_or_default();
            let sql = format!("SELECT id FROM entities WHERE {IN_SCOPE}{times} ORDER BY id");
            return self.column(&sql, (only_active, types));
        }
        let sql = format!(
            "SELECT id FROM entity_text(?3) JOIN entities ON id = entity_text.rowid WHERE {IN_SCOPE} ORDER BY rank, id"
        );
        let mut ids: Vec<i64> = self.column(&sql, (only_active, &types, index_query))?;

        // `*word*` is found inside words too, which the index cannot do.
        let sql = format!(
            "SELECT id FROM entities e WHERE {IN_SCOPE} AND ?3 != '[]' AND NOT EXISTS (
                SELECT 1 FROM json_each(?3) part WHERE NOT EXISTS (
                    SELECT 1 FROM json_each(e.json, '$.attributes') attribute
                    WHERE attribute.type = 'text' AND instr(lower(attribute.value), lower(part.value))
                )
            ) ORDER BY id"
        );
        let parts = Value::from(substrings(query)).to_string();
        let by_substring: Vec<i64> = self.column(&sql, (only_active, types, parts))?;
        let by_index: HashSet<_> = ids.iter().copied().collect();
        ids.extend(by_substring.into_iter().filter(|id| !by_index.contains(id)));
        Ok(ids)
    }

    /// `names` is a list with commas. An empty result stands for every type.
    fn searched_types<'a>(&'a self, names: Option<&'a str>, parameters: &SearchParameters) -> Result<Vec<&'a String>> {
        let Some(names) = names else { return Ok(Vec::new()) };
        let has_subtypes = parameters.extra.get("includeSubTypes").is_none_or(|flag| *flag != false.into());
        let mut types = Vec::new();
        for name in names.split(',').map(str::trim).filter(|name| *name != "_ALL_ENTITY_TYPES") {
            let Ok(named) = self.types.entity(name) else {
                refuse!("400-00-00A", "{name}: Unknown/invalid typename");
            };
            if has_subtypes {
                types.extend(self.types.subtypes(name).map(|subtype| &subtype.name));
            } else {
                types.push(&named.name);
            }
        }
        Ok(types)
    }

    fn filter_and_sort(&self, ids: Vec<i64>, tag: Option<&str>, parameters: &SearchParameters) -> Result<Vec<i64>> {
        if let Some(tag) = tag
            && !is_wildcard(tag)
            && self.types.category(tag) != Some(TypeCategory::Classification)
        {
            refuse!("400-00-008", "{tag}: Unknown/invalid classification");
        }
        if let Some(filter) = &parameters.entity_filters {
            self.require_known_attributes(filter)?;
        }
        let mut kept = Vec::new();
        for id in ids {
            let mut node = self.node(id)?;
            node.entity.attributes.extend(system_attributes(&node));
            if let Some(filter) = &parameters.entity_filters
                && !matches(filter, &node.entity.attributes)?
            {
                continue;
            }
            if let Some(tag) = tag
                && !self.has_tag(&node, tag, parameters)?
            {
                continue;
            }
            let sort_key = parameters.sort_by.as_ref().and_then(|name| node.entity.attributes.remove(name));
            kept.push((sort_key.unwrap_or_default(), id));
        }
        // Numbers are sorted apart from texts, or the order would not be total.
        let is_number = |value: &Value| matches!(value, Value::Number(_));
        kept.sort_by(|(a, _), (b, _)| is_number(a).cmp(&is_number(b)).then_with(|| compare(a, &plain(b))));
        if parameters.sort_by.is_some() && parameters.sort_order.as_deref() == Some("DESCENDING") {
            kept.reverse();
        }
        Ok(kept.into_iter().map(|(_, id)| id).collect())
    }

    fn require_known_attributes(&self, filter: &Filter) -> Result<()> {
        match filter.attribute_name.as_deref() {
            None | Some("__guid" | "__typeName" | "__state" | "__timestamp" | "__modificationTimestamp") => {}
            Some(name) if name.starts_with("__") => {
                refuse!(NOT_IMPLEMENTED, "the reference server cannot filter by {name}")
            }
            Some(name) if self.types.has_attribute(name) => {}
            Some(name) => refuse!("400-00-023", "Attribute {name} not found"),
        }
        filter.criterion.iter().try_for_each(|inner| self.require_known_attributes(inner))
    }

    fn has_tag(&self, node: &Node, wanted: &str, parameters: &SearchParameters) -> Result<bool> {
        let has_subtypes = parameters.extra.get("includeSubClassifications") != Some(&false.into());
        let is_subtype =
            |name: &str| self.types.get(name, TypeCategory::Classification).is_some_and(|found| found.is_a(wanted));
        let is_wanted = |name: &str| is_wildcard(wanted) || name == wanted || (has_subtypes && is_subtype(name));
        let mut has_match = false;
        for tag in self.tags_of(node)?.iter().filter(|tag| is_wanted(&tag.type_name)) {
            has_match |= match &parameters.tag_filters {
                Some(filter) => matches(filter, &tag.attributes)?,
                None => true,
            };
        }
        Ok(if wanted == "_NOT_CLASSIFIED" { !has_match } else { has_match })
    }
}

/// Such as `*`, `_CLASSIFIED` and `_NOT_CLASSIFIED`.
fn is_wildcard(tag: &str) -> bool {
    tag.starts_with(['_', '*'])
}

/// The query's words without their stars, if every word starts with one.
fn substrings(query: &str) -> Vec<&str> {
    if !query.split_whitespace().all(|word| word.starts_with('*')) {
        return Vec::new();
    }
    query.split_whitespace().map(|word| word.trim_matches('*')).filter(|word| !word.is_empty()).collect()
}

/// As SQL, each with `AND` in front, so that a search by time need not load every entity of its type.
fn conditions_on_times(filter: &Filter) -> String {
    if filter.condition.as_deref() == Some("AND") {
        return filter.criterion.iter().map(conditions_on_times).collect();
    }
    let column = match filter.attribute_name.as_deref() {
        Some("__modificationTimestamp") => "updated_ms",
        Some("__timestamp") => "json_extract(json, '$.createTime')",
        _ => return String::new(),
    };
    let time_ms = filter.attribute_value.as_deref().and_then(|text| text.parse::<i64>().ok());
    match (filter.operator.as_deref(), time_ms) {
        (Some("gte"), Some(time_ms)) => format!(" AND {column} >= {time_ms}"),
        (Some("lte"), Some(time_ms)) => format!(" AND {column} <= {time_ms}"),
        _ => String::new(),
    }
}

fn system_attributes(node: &Node) -> Object {
    let time = |field: &str| node.entity.extra.get(field).cloned();
    fields! {
        "__guid": node.guid(), "__typeName": &node.entity.type_name, "__state": node.entity.status.clone(),
        "__timestamp": time("createTime"), "__modificationTimestamp": time("updateTime"),
    }
}

/// The query for FTS5. `OR` separates alternatives, in which every word must match. A word that ends in `*` is a prefix.
/// Each word is quoted, so that no text is taken for FTS5's own syntax.
fn text_query(query: &str) -> String {
    let quoted =
        |word: &str| format!("\"{}\"{}", word.replace(['"', '\0'], " "), if word.ends_with('*') { "*" } else { "" });
    let all_of = |part: &str| {
        let words = part.split_whitespace().filter(|word| *word != "AND" && !word.trim_matches('*').is_empty());
        words.map(quoted).collect::<Vec<_>>().join(" ")
    };
    query.split(" OR ").map(all_of).filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" OR ")
}
