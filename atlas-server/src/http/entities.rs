//! The routes under `v2/entity`, `v2/relationship` and `v2/lineage`.

use std::collections::BTreeSet;

use atlas_model::catalog::Relationship;
use atlas_model::{Classification, Entity, EntityList, EntityWithReferred, Object, ObjectId, Value};

use super::reply::{Answer, some};
use super::request::{DELETE, GET, POST, PUT, Request, Route};
use crate::fault::{BAD_PARAMETERS, Result, UNKNOWN_GUID, UNKNOWN_NAME, refuse};
use crate::graph::{LabelChange, Origin};
use crate::json::{convert, fields, list, object, plain, text};
use crate::store::{Node, Tx};

const DEFAULT_AUDIT_COUNT: u16 = 100;
const DEFAULT_LINEAGE_DEPTH: i64 = 3;

pub const ROUTES: &[Route] = &[
    (POST, "", upsert_one),
    (POST, "/bulk", |tx, request| upsert(tx, request.json()?)),
    (GET, "/bulk", many_by_guid),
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
    (POST, "/classifications", add_tags),
    (PUT, "/classifications", update_tags),
    (GET, "/classification/{name}", tag),
    (DELETE, "/classification/{name}", remove_tag),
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
    if let Some(node) = if_found(target(tx, request))? {
        tx.delete(node, None)?;
    }
    some(tx.mutation()?)
}

fn delete_many(tx: &mut Tx<'_>, request: &Request) -> Answer {
    for guid in guids(request)? {
        if let Some(node) = tx.find_by_guid(guid)? {
            tx.delete(node, None)?;
        }
    }
    some(tx.mutation()?)
}

fn many_by_guid(tx: &mut Tx<'_>, request: &Request) -> Answer {
    let nodes = guids(request)?.map(|guid| tx.node_by_guid(guid)).collect::<Result<_>>()?;
    many(tx, request, nodes)
}

/// Each entity's attributes have a prefix of their own, as in `attr_0:qualifiedName=…`.
fn many_by_name(tx: &mut Tx<'_>, request: &Request) -> Answer {
    let prefixes: BTreeSet<_> = request.query.iter().filter_map(|(key, _)| Some(key.split_once(':')?.0)).collect();
    let mut nodes = Vec::new();
    for prefix in prefixes {
        nodes.extend(if_found(by_name(tx, request.path("type"), request.attributes(prefix)))?);
    }
    many(tx, request, nodes)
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

fn add_tags(tx: &mut Tx<'_>, request: &Request) -> Answer {
    let mut node = target(tx, request)?;
    tx.add_tags(&mut node, request.json()?, Origin::Rest)?;
    Ok(None)
}

fn update_tags(tx: &mut Tx<'_>, request: &Request) -> Answer {
    let mut node = target(tx, request)?;
    tx.update_tags(&mut node, request.json()?)?;
    Ok(None)
}

fn remove_tag(tx: &mut Tx<'_>, request: &Request) -> Answer {
    let mut node = target(tx, request)?;
    tx.remove_tag(&mut node, request.path("name"))?;
    Ok(None)
}

fn change_labels(tx: &Tx<'_>, request: &Request, change: LabelChange) -> Answer {
    let mut node = target(tx, request)?;
    tx.change_labels(&mut node, change, request.json()?)?;
    Ok(None)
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
    match node {
        Ok(node) => Ok(Some(node)),
        Err(fault) if [UNKNOWN_NAME, UNKNOWN_GUID].contains(&fault.code) => Ok(None),
        Err(fault) => Err(fault),
    }
}

fn with_referred(tx: &Tx<'_>, request: &Request, node: &Node) -> Result<(Entity, Object)> {
    let has_links = !request.flag("ignoreRelationships");
    let mut referred = Object::new();
    if has_links {
        for (guid, entity) in tx.referred(node, request.flag("minExtInfo"))? {
            referred.insert(guid, entity.into());
        }
    }
    Ok((tx.view(node, has_links)?, referred))
}

fn many(tx: &Tx<'_>, request: &Request, nodes: Vec<Node>) -> Answer {
    if nodes.is_empty() {
        return some(object! {});
    }
    let mut entities = Vec::new();
    let mut all_referred = Object::new();
    for node in &nodes {
        let (entity, referred) = with_referred(tx, request, node)?;
        entities.push(entity);
        all_referred.extend(referred);
    }
    some(object! { "entities": entities, "referredEntities": all_referred })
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
    let mut nodes = Vec::new();
    for guid in list(body, "entityGuids") {
        nodes.push(tx.node_by_guid(&plain(guid))?);
    }
    for attributes in list(body, "entitiesUniqueAttributes") {
        nodes.push(by_name(tx, text(body, "entityTypeName"), convert(attributes)?)?);
    }
    if nodes.is_empty() {
        refuse!(BAD_PARAMETERS, "invalid parameters: empty guid list");
    }
    for mut node in nodes {
        tx.add_tags(&mut node, vec![tag.clone()], Origin::Rest)?;
    }
    Ok(None)
}

fn audits(tx: &Tx<'_>, request: &Request, guid: &str) -> Answer {
    let count = usize::from(request.number("count")?.unwrap_or(DEFAULT_AUDIT_COUNT));
    let action = request.text("auditAction");
    let offset = request.number::<i64>("offset")?.and_then(|offset| usize::try_from(offset).ok());
    // A purged entity still has its audits, so a guid is unknown only if it has none.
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
    let direction = request.text("direction").unwrap_or("BOTH");
    let depth = request.number("depth")?.unwrap_or(DEFAULT_LINEAGE_DEPTH);
    some(tx.lineage(&base, direction, depth)?)
}
