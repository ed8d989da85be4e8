//! The routes under `v2/entity`, `v2/relationship` and `v2/lineage`.

use std::collections::BTreeSet;

use atlas_model::catalog::Relationship;
use atlas_model::{Classification, Entity, EntityList, EntityWithReferred, Object, ObjectId, Value};

use super::reply::{Answer, some};
use super::request::{DELETE, GET, POST, PUT, Request, Route};
use crate::fault::{BAD_PARAMETERS, Result, UNKNOWN_GUID, UNKNOWN_NAME, refuse};
use crate::graph::{LabelChange, Origin};
use crate::json::{convert, fields, items, object, plain, text};
use crate::store::{Node, Tx};

pub const ROUTES: &[Route] = &[
    (POST, "", upsert_one),
    (POST, "/bulk", |tx, request| upsert(tx, request.json()?)),
    (GET, "/bulk", |tx, request| {
        many(tx, request, guids(request)?.map(|guid| tx.node_by_guid(guid)).collect::<Result<_>>()?)
    }),
    (DELETE, "/bulk", delete_many),
    (GET, "/bulk/uniqueAttribute/type/{type}", many_by_name),
    (POST, "/bulk/classification", |tx, request| classify(tx, &request.json()?)),
    (GET, "/{guid}/audit", |tx, request| audits(tx, request, request.path("guid"))),
];

/// These are served both by guid and by unique attributes.
pub const ROUTES_OF_ONE: &[Route] = &[
    (GET, "", one),
    (PUT, "", update_partly),
    (DELETE, "", delete_one),
    (GET, "/header", header),
    (GET, "/classifications", tags),
    (POST, "/classifications", |tx, request| {
        tx.add_tags(&mut target(tx, request)?, request.json()?, Origin::Rest).map(|()| None)
    }),
    (PUT, "/classifications", |tx, request| tx.update_tags(&mut target(tx, request)?, request.json()?).map(|()| None)),
    (GET, "/classification/{name}", tag),
    (DELETE, "/classification/{name}", |tx, request| {
        tx.remove_tag(&mut target(tx, request)?, request.path("name")).map(|()| None)
    }),
    (PUT, "/labels", |tx, request| change_labels(tx, request, LabelChange::Add)),
    (POST, "/labels", |tx, request| change_labels(tx, request, LabelChange::Set)),
    (DELETE, "/labels", |tx, request| change_labels(tx, request, LabelChange::Remove)),
];

pub const RELATIONSHIP_ROUTES: &[Route] = &[
    (POST, "", |tx, request| some(tx.create_relationship(&request.json()?)?)),
    (PUT, "", update_relationship),
    (GET, "/guid/{guid}", relationship),
    (DELETE, "/guid/{guid}", |tx, request| tx.delete_relationship(request.path("guid")).map(|()| None)),
];

pub const LINEAGE_ROUTES: &[Route] = &[(GET, "/{guid}", lineage), (GET, "/uniqueAttribute/type/{type}", lineage)];

/// The entity that the request's path and query name.
fn target(tx: &Tx<'_>, request: &Request) -> Result<Node> {
    match request.path("guid") {
        "" => by_name(tx, request.path("type"), request.attributes("attr")),
        guid => tx.node_by_guid(guid),
    }
}

fn guids(request: &Request) -> Result<impl Iterator<Item = &str>> {
    if request.text("guid").is_none() {
        refuse!(UNKNOWN_GUID, "Given instance guid is missing");
    }
    Ok(request.all("guid"))
}

fn upsert_one(tx: &mut Tx<'_>, request: &Request) -> Answer {
    let one: EntityWithReferred = request.json()?;
    let mut list = EntityList::from([one.entity]);
    list.referred_entities = one.referred_entities;
    upsert(tx, list)
}

fn upsert(tx: &mut Tx<'_>, list: EntityList) -> Answer {
    tx.upsert(list, Origin::Rest)?;
    some(tx.mutation()?)
}

fn delete_one(tx: &mut Tx<'_>, request: &Request) -> Answer {
    if_found(target(tx, request))?.map_or(Ok(()), |node| tx.delete(node, None))?;
    some(tx.mutation()?)
}

fn delete_many(tx: &mut Tx<'_>, request: &Request) -> Answer {
    guids(request)?.try_for_each(|guid| tx.find_by_guid(guid)?.map_or(Ok(()), |node| tx.delete(node, None)))?;
    some(tx.mutation()?)
}

fn many_by_name(tx: &mut Tx<'_>, request: &Request) -> Answer {
    let groups: BTreeSet<_> = request.query.iter().filter_map(|(key, _)| Some(key.split_once(':')?.0)).collect();
    let found = groups.into_iter().map(|group| if_found(by_name(tx, request.path("type"), request.attributes(group))));
    many(tx, request, found.filter_map(Result::transpose).collect::<Result<_>>()?)
}

fn one(tx: &mut Tx<'_>, request: &Request) -> Answer {
    let (entity, referred) = with_referred(tx, request, &target(tx, request)?)?;
    some(object! { "entity": entity, "referredEntities": referred })
}

fn header(tx: &mut Tx<'_>, request: &Request) -> Answer {
    let node = target(tx, request)?;
    let mut header = tx.header(&node, &[])?;
    header.extra.extend(fields! { "classifications": tx.tags_of(&node)? });
    some(header)
}

fn update_partly(tx: &mut Tx<'_>, request: &Request) -> Answer {
    let node = target(tx, request)?;
    let changes = match request.text("name") {
        Some(name) => one_attribute(tx, &node, name, request.json()?)?,
        None => request.json()?,
    };
    tx.update_partly(&node, changes, Origin::Rest)?;
    some(tx.mutation()?)
}

fn tags(tx: &mut Tx<'_>, request: &Request) -> Answer {
    let tags = tx.tags_of(&target(tx, request)?)?;
    some(
        object! { "startIndex": 0, "pageSize": tags.len(), "totalCount": tags.len(), "sortType": "NONE", "list": tags },
    )
}

fn tag(tx: &mut Tx<'_>, request: &Request) -> Answer {
    let name = request.path("name");
    match tx.tags_of(&target(tx, request)?)?.into_iter().find(|tag| tag.type_name == name) {
        Some(tag) => some(tag),
        None => refuse!("404-00-008", "Given classification {name} was invalid"),
    }
}

fn change_labels(tx: &Tx<'_>, request: &Request, change: LabelChange) -> Answer {
    tx.change_labels(&mut target(tx, request)?, change, request.json()?).map(|()| None)
}

fn by_name(tx: &Tx<'_>, type_name: &str, attributes: Object) -> Result<Node> {
    let own_type = tx.types.entity(type_name)?;
    let other = attributes.keys().find(|name| own_type.unique_attributes().all(|unique| unique != *name));
    if attributes.is_empty() || other.is_some() {
        refuse!(
            "400-00-013",
            "Type {type_name} with unique attribute {} does not exist",
            other.map_or("", String::as_str)
        );
    }
    let mut id = ObjectId::new(type_name, "");
    id.unique_attributes = attributes;
    tx.node_by_id(&id)
}

fn if_found(node: Result<Node>) -> Result<Option<Node>> {
    node.map(Some)
        .or_else(|fault| if [UNKNOWN_NAME, UNKNOWN_GUID].contains(&fault.code) { Ok(None) } else { Err(fault) })
}

fn with_referred(tx: &Tx<'_>, request: &Request, node: &Node) -> Result<(Entity, Object)> {
    let has_links = !request.flag("ignoreRelationships");
    let referred = has_links.then(|| tx.referred(node, request.flag("minExtInfo"))).transpose()?.unwrap_or_default();
    Ok((tx.view(node, has_links)?, referred.into_iter().map(|(guid, entity)| (guid, entity.into())).collect()))
}

fn many(tx: &Tx<'_>, request: &Request, nodes: Vec<Node>) -> Answer {
    let (entities, referred): (Vec<_>, Vec<_>) =
        nodes.iter().map(|node| with_referred(tx, request, node)).collect::<Result<_>>()?;
    match entities.is_empty() {
        true => some(object! {}),
        false => some(
            object! { "entities": entities, "referredEntities": referred.into_iter().flatten().collect::<Object>() },
        ),
    }
}

fn one_attribute(tx: &Tx<'_>, node: &Node, name: &str, value: Value) -> Result<EntityWithReferred> {
    let own_type = tx.types.entity(&node.entity.type_name)?;
    if !own_type.attributes.contains_key(name) && !own_type.ends.contains_key(name) {
        refuse!("400-00-023", "Attribute {name} not found for type {}", own_type.name);
    }
    Ok(Entity::new(&own_type.name).with_attribute(name, value).into())
}

fn classify(tx: &Tx<'_>, body: &Value) -> Answer {
    let tag: Classification = convert(body.get("classification").unwrap_or(&Value::Null))?;
    let list = |key| body.get(key).map_or(&[][..], items).iter();
    let named = list("entitiesUniqueAttributes").map(|ids| by_name(tx, text(body, "entityTypeName"), convert(ids)?));
    let nodes =
        list("entityGuids").map(|guid| tx.node_by_guid(&plain(guid))).chain(named).collect::<Result<Vec<_>>>()?;
    if nodes.is_empty() {
        refuse!(BAD_PARAMETERS, "invalid parameters: empty guid list");
    }
    nodes.into_iter().try_for_each(|mut node| tx.add_tags(&mut node, vec![tag.clone()], Origin::Rest)).map(|()| None)
}

fn audits(tx: &Tx<'_>, request: &Request, guid: &str) -> Answer {
    let (count, action) = (request.number::<u16>("count")?.unwrap_or(100).into(), request.text("auditAction"));
    let offset = request.number::<i64>("offset")?.and_then(|offset| usize::try_from(offset).ok());
    if tx.audits(guid, None, None, 1)?.is_empty() {
        tx.node_by_guid(guid)?;
    }
    if offset.is_none() && request.text("sortBy").is_none() {
        return some(tx.audits(guid, request.text("startKey"), action, count)?);
    }
    let mut events = tx.audits(guid, None, action, usize::MAX)?;
    events.reverse();
    events.sort_by_key(|event| text(event, request.text("sortBy").unwrap_or_default()).to_owned());
    if request.text("sortOrder").is_some_and(|order| order.eq_ignore_ascii_case("desc")) {
        events.reverse();
    }
    some(events.into_iter().skip(offset.unwrap_or(0)).take(count).collect::<Vec<_>>())
}

fn update_relationship(tx: &mut Tx<'_>, request: &Request) -> Answer {
    let wanted: Relationship = request.json()?;
    some(tx.update_relationship(wanted.guid.as_deref().unwrap_or_default(), &wanted)?)
}

fn relationship(tx: &mut Tx<'_>, request: &Request) -> Answer {
    some(object! { "relationship": tx.relationship(&tx.link_by_guid(request.path("guid"))?)? })
}

fn lineage(tx: &mut Tx<'_>, request: &Request) -> Answer {
    let base = target(tx, request)?;
    some(tx.lineage(&base, request.text("direction").unwrap_or("BOTH"), request.number("depth")?.unwrap_or(3))?)
}
