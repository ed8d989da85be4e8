//! The routes under `v2/search`.

use std::hash::{DefaultHasher, Hash, Hasher};

use atlas_model::catalog::{Filter, Header, SearchParameters};
use atlas_model::{Object, Value};

use super::reply::{Answer, some};
use super::request::{GET, POST, Request, Route};
use crate::fault::{BAD_REQUEST, Result, refuse};
use crate::json::{NO_LIST, fields, fill, object, text};
use crate::store::Tx;

pub const ROUTES: &[Route] = &[
    (GET, "/basic", |tx, request| some(basic(tx, from_query(request)?)?)),
    (POST, "/basic", |tx, request| some(basic(tx, request.json()?)?)),
    (GET, "/attribute", by_attribute),
    (GET, "/quick", |tx, request| quick(tx, from_query(request)?)),
    (POST, "/quick", |tx, request| quick(tx, request.json()?)),
    (GET, "/fulltext", full_text),
    (POST, "/advanced", purview),
    (POST, "/query", purview),
];

fn by_attribute(tx: &mut Tx<'_>, request: &Request) -> Answer {
    let mut parameters = from_query(request)?;
    let name = request.text("attrName").unwrap_or("qualifiedName");
    let prefix = request.text("attrValuePrefix").unwrap_or_default();
    parameters.entity_filters = Some(Filter::new(name, "startsWith", prefix));
    some(basic(tx, parameters)?)
}

fn quick(tx: &Tx<'_>, mut parameters: SearchParameters) -> Answer {
    parameters.query = parameters.query.map(|query| query + "*");
    let counts = fields! { "__typeName": NO_LIST, "__state": NO_LIST, "Asset.owner": NO_LIST };
    some(object! { "searchResults": basic(tx, parameters)?, "aggregationMetrics": counts })
}

fn full_text(tx: &mut Tx<'_>, request: &Request) -> Answer {
    let parameters = from_query(request)?;
    let hits = tx.search(&parameters)?;
    let score = |(header, rank): (Header, u32)| object! { "entity": header, "score": 1.0 / f64::from(rank) };
    let scored: Vec<_> = hits.page.into_iter().zip(1..).map(score).collect();
    some(object! {
        "queryType": "FULL_TEXT", "queryText": parameters.query, "fullTextResult": scored, "approximateCount": hits.total,
    })
}

/// Microsoft Purview's search, which is the only one that `pyapacheatlas` has.
fn purview(tx: &mut Tx<'_>, request: &Request) -> Answer {
    let mut parameters: SearchParameters = request.json()?;
    let body: Value = request.json()?;
    let keywords = text(&body, "keywords");
    parameters.query = Some(if keywords.is_empty() { "*" } else { keywords }.into());
    let filter = body.get("filter").unwrap_or(&Value::Null);
    parameters.type_name = ["typeName", "entityType"].iter().find_map(|key| filter.get(key)?.as_str().map(Into::into));
    parameters.exclude_deleted_entities = Some(true);
    let hits = tx.search(&parameters)?;
    let brief = |hit: &Header| {
        object! {
            "id": &hit.guid, "entityType": &hit.type_name,
            "name": hit.display_text.clone(), "qualifiedName": hit.qualified_name(),
        }
    };
    some(object! { "@search.count": hits.total, "value": hits.page.iter().map(brief).collect::<Vec<_>>() })
}

fn from_query(request: &Request) -> Result<SearchParameters> {
    let text = |name| request.text(name).map(String::from);
    let mut parameters = SearchParameters::default();
    parameters.query = text("query");
    parameters.type_name = text("typeName");
    parameters.classification = text("classification");
    parameters.sort_by = text("sortBy");
    parameters.sort_order = text("sortOrder");
    parameters.marker = text("marker");
    parameters.limit = request.number("limit")?.filter(|limit| *limit > 0);
    parameters.offset = request.number("offset")?.filter(|offset| *offset > 0);
    parameters.exclude_deleted_entities = Some(request.flag("excludeDeletedEntities"));
    Ok(parameters)
}

fn basic(tx: &Tx<'_>, mut parameters: SearchParameters) -> Result<Object> {
    let Value::Object(mut echo) = parameters.clone().into() else { return Ok(Object::new()) };
    let marker = parameters.marker.take();
    let marker_prefix = marker_prefix(&parameters);
    if let Some(marker) = &marker
        && !matches!(marker.as_str(), "*" | "")
    {
        let Some(offset) = marker.strip_prefix(&marker_prefix).and_then(|offset| offset.parse().ok()) else {
            refuse!(BAD_REQUEST, "Invalid marker: {marker}");
        };
        parameters.offset = Some(offset);
    }
    let hits = tx.search(&parameters)?;

    let defaults = fields! {
        "limit": 100, "offset": 0, "includeSubTypes": true, "includeSubClassifications": true,
        "excludeDeletedEntities": false, "includeClassificationAttributes": false, "excludeHeaderAttributes": false,
    };
    fill(&mut echo, defaults);
    let mut result = fields! { "queryType": "BASIC", "searchParameters": echo, "approximateCount": hits.total };
    if let Some(query) = parameters.query {
        result.insert("queryText".into(), query.into());
    }
    if marker.is_some() {
        let next_marker = hits.next.map_or("-1".into(), |offset| format!("{marker_prefix}{offset}"));
        result.insert("nextMarker".into(), next_marker.into());
    }
    if !hits.page.is_empty() {
        result.insert("entities".into(), hits.page.into());
    }
    Ok(result)
}

/// A marker is an offset behind a hash of the other parameters, so that it fits no other search.
fn marker_prefix(parameters: &SearchParameters) -> String {
    let mut hasher = DefaultHasher::new();
    parameters.to_string().hash(&mut hasher);
    format!("{:x}-", hasher.finish())
}
