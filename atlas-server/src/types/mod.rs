//! The types, with their inheritance and relationships worked out.

pub mod builtin;
pub mod models;
mod values;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::OnceLock;

use atlas_model::Value;
use atlas_model::catalog::{AttributeDef, TypeCategory, TypeDef, TypeDefs};
use atlas_model::schema::Schema;
use uuid::Uuid;
pub use values::{is_primitive, is_reference};

use crate::fault::{BAD_REQUEST, Fault, INVALID_ENTITY, Result, UNKNOWN_TYPE, refuse};
use crate::json::{NO_LIST, convert, fields, fill, is_true, object, text};

/// By name.
pub type Defs = BTreeMap<String, (TypeCategory, TypeDef)>;

pub struct Registry {
    pub defs: Defs,
    types: BTreeMap<String, Type>,
    /// Made for the first hook message.
    schema: OnceLock<Schema>,
}

#[derive(Default)]
pub struct Type {
    pub name: String,
    /// With itself.
    pub supertypes: BTreeSet<String>,
    /// With the inherited ones, and without those that relationships give it.
    pub attributes: BTreeMap<String, AttributeDef>,
    /// By attribute name. One name can serve several relationships.
    pub ends: BTreeMap<String, Vec<End>>,
}

/// One end of a relationship type.
#[derive(Debug, Clone)]
pub struct End {
    pub relationship: String,
    /// Whether it is `endDef1`.
    pub is_first: bool,
    pub other_type: String,
    pub is_many: bool,
    pub is_other_many: bool,
    pub is_legacy: bool,
    /// It is the container of a composition.
    pub owns: bool,
    /// It is the child of one.
    pub is_owned: bool,
}

pub const CATEGORIES: [(TypeCategory, &str, &str); 6] = [
    (TypeCategory::Enum, "ENUM", "enumDefs"),
    (TypeCategory::Struct, "STRUCT", "structDefs"),
    (TypeCategory::Classification, "CLASSIFICATION", "classificationDefs"),
    (TypeCategory::Entity, "ENTITY", "entityDefs"),
    (TypeCategory::Relationship, "RELATIONSHIP", "relationshipDefs"),
    (TypeCategory::BusinessMetadata, "BUSINESS_METADATA", "businessMetadataDefs"),
];

/// Adds or replaces definitions, with what Atlas fills in.
pub fn merge(defs: &mut Defs, more: &TypeDefs, now_ms: i64) {
    for (category, def) in more.iter() {
        let (mut def, known) = (def.clone(), defs.get(&def.name).map(|(_, known)| known));
        let stamp = |key: &str| known.and_then(|known| known.extra.get(key)).cloned();
        let version = stamp("version").and_then(|version| version.to_string().parse::<i64>().ok()).unwrap_or(0) + 1;
        def.guid = Some(Uuid::new_v5(&Uuid::NAMESPACE_OID, def.name.as_bytes()).to_string());
        def.category = CATEGORIES.iter().find(|known| known.0 == category).map(|known| known.1.into());
        def.description.get_or_insert_with(|| def.name.clone());
        def.relationship_attribute_defs.clear();
        def.extra.extend(fields! { "createTime": stamp("createTime").unwrap_or(now_ms.into()), "updateTime": now_ms, "version": version });
        fill(&mut def.extra, fields! { "typeVersion": "1.0", "createdBy": "admin", "updatedBy": "admin" });
        for attribute in &mut def.attribute_defs {
            let is_single = attribute.cardinality.get_or_insert("SINGLE".into()) == "SINGLE";
            let least = i64::from(!*attribute.is_optional.get_or_insert(false));
            attribute.is_unique.get_or_insert(false);
            let counts = fields! { "valuesMinCount": least, "valuesMaxCount": if is_single { 1 } else { i32::MAX } };
            fill(&mut attribute.extra, counts);
            fill(
                &mut attribute.extra,
                fields! { "isIndexable": false, "includeInNotification": false, "searchWeight": -1 },
            );
        }
        for (_, end) in def.extra.iter_mut().filter(|(key, _)| key.starts_with("endDef")) {
            let Value::Object(end) = end else { continue };
            fill(end, fields! { "isContainer": false, "isLegacyAttribute": false, "cardinality": "SINGLE" });
            fill(end, fields! { "propagateDelete": false, "propagateRename": false });
        }
        defs.insert(def.name.clone(), (category, def));
    }
}

impl Registry {
    /// Fails if a definition names a type that is not there.
    pub fn new(defs: Defs) -> Result<Self> {
        let mut registry = Self { defs, types: BTreeMap::new(), schema: OnceLock::new() };
        for (name, (_, def)) in &registry.defs {
            def.attribute_defs.iter().try_for_each(|attribute| registry.require_value_type(&attribute.type_name))?;
            registry.types.insert(name.clone(), registry.inherit(name)?);
        }
        for (name, (_, def)) in
            registry.defs.iter().filter(|(_, (category, _))| *category == TypeCategory::Relationship)
        {
            let ends = ["endDef1", "endDef2"].map(|key| def.extra.get(key).unwrap_or(&Value::Null));
            let is_composition = def.extra.get("relationshipCategory") == Some(&"COMPOSITION".into());
            for (own, other, is_first) in [(ends[0], ends[1], true), (ends[1], ends[0], false)] {
                if registry.category(text(own, "type")) != Some(TypeCategory::Entity) || text(own, "name").is_empty() {
                    refuse!(
                        UNKNOWN_TYPE,
                        "Given typename {} was invalid, or its end of {name} has no name",
                        text(own, "type")
                    );
                }
                let end = End {
                    relationship: name.clone(),
                    is_first,
                    other_type: text(other, "type").into(),
                    is_many: text(own, "cardinality") != "SINGLE",
                    is_other_many: text(other, "cardinality") != "SINGLE",
                    is_legacy: is_true(own.get("isLegacyAttribute")),
                    owns: is_composition && is_true(own.get("isContainer")),
                    is_owned: is_composition && is_true(other.get("isContainer")),
                };
                for holder in registry.types.values_mut().filter(|it| it.is_a(text(own, "type"))) {
                    holder.attributes.remove(text(own, "name"));
                    holder.ends.entry(text(own, "name").into()).or_default().push(end.clone());
                }
            }
        }
        Ok(registry)
    }

    fn inherit(&self, name: &str) -> Result<Type> {
        let (mut resolved, mut unread) = (Type { name: name.into(), ..Type::default() }, vec![name]);
        while let Some(next) = unread.pop() {
            let Some((_, def)) = self.defs.get(next).filter(|(category, _)| Some(*category) == self.category(name))
            else {
                refuse!(UNKNOWN_TYPE, "Given typename {next} was invalid");
            };
            if def.super_types.iter().any(|supertype| supertype == name) {
                refuse!(BAD_REQUEST, "{name} inherits from itself");
            }
            if resolved.supertypes.insert(next.into()) {
                def.attribute_defs
                    .iter()
                    .for_each(|it| _ = resolved.attributes.entry(it.name.clone()).or_insert_with(|| it.clone()));
                unread.extend(def.super_types.iter().map(String::as_str));
            }
        }
        Ok(resolved)
    }

    /// Fails if Atlas's hook consumer would discard the message for what these types say.
    pub fn check_message(&self, json: &str) -> Result<()> {
        let invalid = |why: String| Fault::new(INVALID_ENTITY, why);
        if self.schema.get().is_none() {
            let defs = self.views(self.defs.keys())?.to_string();
            let _ = self.schema.set(Schema::parse(defs.as_bytes()).map_err(|error| invalid(error.to_string()))?);
        }
        let checked = self.schema.get().map_or(Ok(()), |schema| schema.check_received(json.as_bytes()));
        checked.map_err(|fault| {
            Fault::new(if fault.unknown_type.is_some() { "400-00-014" } else { INVALID_ENTITY }, fault)
        })
    }

    pub fn category(&self, name: &str) -> Option<TypeCategory> {
        self.defs.get(name).map(|(category, _)| *category)
    }

    pub fn get(&self, name: &str, category: TypeCategory) -> Option<&Type> {
        self.types.get(name).filter(|_| self.category(name) == Some(category))
    }

    pub fn entity(&self, name: &str) -> Result<&Type> {
        self.get(name, TypeCategory::Entity)
            .ok_or_else(|| Fault::new("400-00-014", format!("Type ENTITY with name {name} does not exist")))
    }

    /// With the type itself, which comes first.
    pub fn subtypes<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Type> {
        self.types.get(name).into_iter().chain(self.types.values().filter(move |it| it.is_a(name) && it.name != name))
    }

    /// A definition as the REST API gives it.
    pub fn view(&self, name: &str) -> Result<TypeDef> {
        let (Some((category, def)), Some(resolved)) = (self.defs.get(name), self.types.get(name)) else {
            refuse!(UNKNOWN_TYPE, "Given typename {name} was invalid");
        };
        let mut def = def.clone();
        if *category != TypeCategory::Enum {
            fill(&mut def.extra, fields! { "attributeDefs": NO_LIST });
        }
        if matches!(category, TypeCategory::Entity | TypeCategory::Classification) {
            let subtypes = self.defs.iter().filter(|(_, (_, other))| other.super_types.contains(&def.name));
            def.extra.insert("subTypes".into(), subtypes.map(|(name, _)| name).collect::<Vec<_>>().into());
            let own = match category {
                TypeCategory::Entity => {
                    fields! { "relationshipAttributeDefs": NO_LIST, "businessAttributeDefs": fields! {} }
                }
                _ => fields! { "entityTypes": NO_LIST },
            };
            fill(&mut def.extra, own.into_iter().chain(fields! { "superTypes": NO_LIST }).collect());
        }
        for (name, end) in resolved.ends.iter().flat_map(|(name, ends)| ends.iter().map(move |end| (name, end))) {
            def.relationship_attribute_defs.push(convert(&object! {
                "name": name, "relationshipTypeName": &end.relationship, "isLegacyAttribute": end.is_legacy,
                "typeName": if end.is_many { format!("array<{}>", end.other_type) } else { end.other_type.clone() },
                "cardinality": if end.is_many { "SET" } else { "SINGLE" }, "isOptional": !end.is_owned,
                "valuesMinCount": -1, "valuesMaxCount": -1, "searchWeight": -1,
                "isUnique": false, "isIndexable": false, "includeInNotification": false,
            })?);
        }
        Ok(def)
    }

    /// With every list, even if it is empty.
    pub fn views<'a>(&self, names: impl IntoIterator<Item = &'a String>) -> Result<TypeDefs> {
        let mut views = TypeDefs::default();
        views.extra = CATEGORIES.iter().map(|(_, _, key)| (key.to_string(), NO_LIST)).collect();
        for (name, category) in names.into_iter().filter_map(|name| Some((name, self.category(name)?))) {
            views.push(category, self.view(name)?);
        }
        Ok(views)
    }
}

impl Type {
    pub fn is_a(&self, name: &str) -> bool {
        self.supertypes.contains(name)
    }

    pub fn unique_attributes(&self) -> impl Iterator<Item = &String> {
        self.attributes.values().filter(|attribute| attribute.is_unique == Some(true)).map(|attribute| &attribute.name)
    }

    pub fn end(&self, relationship: &str, is_first: bool) -> Option<&End> {
        self.ends.values().flatten().find(|end| end.relationship == relationship && end.is_first == is_first)
    }
}
