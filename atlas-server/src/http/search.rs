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
    let (name, prefix) = (request.text("attrName").unwrap_or("qualifiedName"), request.text("attrValuePrefix"));
    parameters.entity_filters = Some(Filter::new(name, "startsWith", prefix.unwrap_or_default()));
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
    let (mut parameters, body): (SearchParameters, Value) = (request.json()?, request.json()?);
    parameters.query = Some(Some(text(&body, "keywords")).filter(|words| !words.is_empty()).unwrap_or("*").into());
    let filter = body.get("filter").unwrap_or(&Value::Null);
    parameters.type_name = ["typeName", "entityType"].iter().find_map(|key| filter.get(key)?.as_str().map(Into::into));
    parameters.exclude_deleted_entities = Some(true);
    let hits = tx.search(&parameters)?;
    let brief = |it: &Header| object! { "id": &it.guid, "entityType": &it.type_name, "name": it.display_text.clone(), "qualifiedName": it.qualified_name() };
    some(object! { "@search.count": hits.total, "value": hits.page.iter().map(brief).collect::<Vec<_>>() })
}

fn from_query(request: &Request) -> Result<SearchParameters> {
    let (mut parameters, text) = (SearchParameters::default(), |name| request.text(name).map(String::from));
    parameters.query = text("query");
    parameters.type_name = text("typeName");
    parameters.classification = text("classification");
    parameters.sort_by = text("sortBy");
    parameters.sort_order = text("sortOrder");
    parameters.marker = text("marker");
    let positive = |name| Ok::<_, crate::fault::Fault>(request.number::<i64>(name)?.filter(|number| *number > 0));
    parameters.limit = positive("limit")?;
    parameters.offset = positive("offset")?;
    parameters.exclude_deleted_entities = Some(request.flag("excludeDeletedEntities"));
    Ok(parameters)
}

fn basic(tx: &Tx<'_>, mut parameters: SearchParameters) -> Result<Object> {
    let (Value::Object(mut echo), marker) = (parameters.clone().into(), parameters.marker.take()) else {
        return Ok(Object::new());
    };
    // A marker is an offset, tied to the other parameters.
    let mut hasher = DefaultHasher::new();
    parameters.to_string().hash(&mut hasher);
    let tie = format!("{:x}-", hasher.finish());
    match marker.as_deref().map(|marker| (marker, marker.strip_prefix(&tie).and_then(|offset| offset.parse().ok()))) {
        None | Some(("*" | "", _)) => {}
        Some((_, Some(offset))) => parameters.offset = Some(offset),
        Some((marker, None)) => refuse!(BAD_REQUEST, "Invalid marker: {marker}"),
    }
    let hits = tx.search(&parameters)?;
    fill(&mut echo, fields! { "limit": 100, "offset": 0, "includeSubTypes": true, "includeSubClassifications": true });
    fill(
        &mut echo,
        fields! { "excludeDeletedEntities": false, "includeClassificationAttributes": false, "excludeHeaderAttributes": false },
    );
    let mut result = fields! { "queryType": "BASIC", "searchParameters": echo, "approximateCount": hits.total };
    result.extend(parameters.query.map(|query| ("queryText".into(), query.into())));
    result.extend(
        marker.map(|_| ("nextMarker".into(), hits.next.map_or("-1".into(), |next| format!("{tie}{next}")).into())),
    );
    result.extend((!hits.page.is_empty()).then(|| ("entities".into(), hits.page.into())));
    Ok(result)
}
