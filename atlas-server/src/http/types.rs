//! The routes under `v2/types`.

use atlas_model::catalog::{TypeDef, TypeDefs};

use super::reply::{Answer, no_route, some};
use super::request::{DELETE, GET, POST, PUT, Request, Route};
use crate::fault::{UNKNOWN_TYPE, refuse};
use crate::graph::TypeChange;
use crate::json::object;
use crate::store::Tx;
use crate::types::Registry;

pub const ROUTES: &[Route] = &[
    (GET, "/typedefs", |tx, request| some(tx.types.views(chosen(tx.types, request).map(|def| &def.name))?)),
    (GET, "/typedefs/headers", headers),
    (GET, "/{kind}/name/{name}", one),
    (GET, "/{kind}/guid/{guid}", one),
    (POST, "/typedefs", |tx, request| some(tx.change_types(TypeChange::Create, &request.json()?)?)),
    (PUT, "/typedefs", |tx, request| some(tx.change_types(TypeChange::Update, &request.json()?)?)),
    (DELETE, "/typedefs", |tx, request| tx.change_types(TypeChange::Delete, &request.json()?).map(|_| None)),
    (DELETE, "/{kind}/name/{name}", delete_one),
];

fn chosen<'a>(types: &'a Registry, request: &Request) -> impl Iterator<Item = &'a TypeDef> {
    types.defs.values().map(|(_, def)| def).filter(|def| is_chosen(def, request, types))
}

fn headers(tx: &mut Tx<'_>, request: &Request) -> Answer {
    let header =
        |def: &TypeDef| object! { "guid": def.guid.clone(), "name": &def.name, "category": def.category.clone() };
    some(chosen(tx.types, request).map(header).collect::<Vec<_>>())
}

/// By name or by guid.
fn one(tx: &mut Tx<'_>, request: &Request) -> Answer {
    let name = request.path("name");
    let guid = request.path("guid");
    let Some(kind) = request.path("kind").strip_suffix("def") else { return no_route("GET", request.uri.path()) };
    let mut defs = tx.types.defs.values().map(|(_, def)| def);
    let found = defs.find(|def| def.name == name || def.guid.as_deref() == Some(guid));
    match found.filter(|def| kind == "type" || is_kind(def, kind)) {
        Some(def) => some(tx.types.view(&def.name)?),
        None if guid.is_empty() => refuse!(UNKNOWN_TYPE, "Given typename {name} was invalid"),
        None => refuse!("404-00-002", "Given type guid {guid} was invalid"),
    }
}

fn delete_one(tx: &mut Tx<'_>, request: &Request) -> Answer {
    if request.path("kind") != "typedef" {
        return no_route("DELETE", request.uri.path());
    }
    let def = tx.types.view(request.path("name"))?;
    let mut one = TypeDefs::default();
    if let Some(category) = tx.types.category(&def.name) {
        one.push(category, def);
    }
    tx.change_types(TypeChange::Delete, &one).map(|_| None)
}

fn is_kind(def: &TypeDef, kind: &str) -> bool {
    def.category.as_ref().is_some_and(|own| own.replace('_', "").eq_ignore_ascii_case(&kind.replace('_', "")))
}

/// Each parameter is a condition, which `not` in front of its key negates. An unknown key is ignored.
fn is_chosen(def: &TypeDef, request: &Request, types: &Registry) -> bool {
    request.query.iter().all(|(key, value)| {
        let negated_key = key.strip_prefix("not");
        let is_match = match negated_key.unwrap_or(key) {
            "type" => is_kind(def, value),
            "name" => def.name == *value,
            "supertype" => def.name != *value && types.subtypes(value).any(|subtype| subtype.name == def.name),
            "servicetype" => def.extra.get("serviceType") == Some(&value.into()),
            _ => return true,
        };
        if negated_key.is_some() { !is_match } else { is_match }
    })
}
