//! The types, with their inheritance and relationships worked out.

pub mod builtin;
pub mod models;
mod values;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::OnceLock;

use atlas_model::Value;
use atlas_model::catalog::{AttributeDef, TypeCategory, TypeDef, TypeDefs};
use atlas_model::internal::schema::Schema;
use uuid::Uuid;
pub use values::{is_primitive, is_reference};

use crate::fault::{BAD_REQUEST, Fault, INVALID_ENTITY, Result, UNKNOWN_ENTITY_TYPE, UNKNOWN_TYPE, refuse};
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

pub struct CategoryNames {
    pub category: TypeCategory,
    /// The value of a definition's `category`.
    pub name: &'static str,
    /// The key of the list that holds such definitions.
    list_key: &'static str,
}

pub const CATEGORIES: [CategoryNames; 6] = [
    CategoryNames { category: TypeCategory::Enum, name: "ENUM", list_key: "enumDefs" },
    CategoryNames { category: TypeCategory::Struct, name: "STRUCT", list_key: "structDefs" },
    CategoryNames { category: TypeCategory::Classification, name: "CLASSIFICATION", list_key: "classificationDefs" },
    CategoryNames { category: TypeCategory::Entity, name: "ENTITY", list_key: "entityDefs" },
    CategoryNames { category: TypeCategory::Relationship, name: "RELATIONSHIP", list_key: "relationshipDefs" },
    CategoryNames {
        category: TypeCategory::BusinessMetadata,
        name: "BUSINESS_METADATA",
        list_key: "businessMetadataDefs",
    },
];

/// Adds or replaces definitions, with what Atlas fills in.
pub fn merge(defs: &mut Defs, more: &TypeDefs, now_ms: i64) {
    for (category, def) in more.iter() {
        let old_field = |key: &str| defs.get(&def.name).and_then(|(_, old)| old.extra.get(key));
        let old_version = old_field("version").and_then(|version| version.to_string().parse::<i64>().ok());
        let version = old_version.unwrap_or(0) + 1;
        let create_time = old_field("createTime").cloned().unwrap_or(now_ms.into());

        let mut def = def.clone();
        def.guid = Some(Uuid::new_v5(&Uuid::NAMESPACE_OID, def.name.as_bytes()).to_string());
        def.category = CATEGORIES.iter().find(|names| names.category == category).map(|names| names.name.into());
        def.description.get_or_insert_with(|| def.name.clone());
        def.relationship_attribute_defs.clear();
        def.extra.extend(fields! { "createTime": create_time, "updateTime": now_ms, "version": version });
        fill(&mut def.extra, fields! { "typeVersion": "1.0", "createdBy": "admin", "updatedBy": "admin" });
        for attribute in &mut def.attribute_defs {
            fill_in_attribute(attribute);
        }
        for (_, end) in def.extra.iter_mut().filter(|(key, _)| key.starts_with("endDef")) {
            let Value::Object(end) = end else { continue };
            fill(end, fields! { "isContainer": false, "isLegacyAttribute": false, "cardinality": "SINGLE" });
            fill(end, fields! { "propagateDelete": false, "propagateRename": false });
        }
        defs.insert(def.name.clone(), (category, def));
    }
}

fn fill_in_attribute(attribute: &mut AttributeDef) {
    attribute.cardinality.get_or_insert("SINGLE".into());
    attribute.is_optional.get_or_insert(false);
    attribute.is_unique.get_or_insert(false);
    let min_count = if attribute.is_optional == Some(true) { 0 } else { 1 };
    let max_count = if attribute.cardinality.as_deref() == Some("SINGLE") { 1 } else { i32::MAX };
    let defaults = fields! {
        "valuesMinCount": min_count, "valuesMaxCount": max_count,
        "isIndexable": false, "includeInNotification": false, "searchWeight": -1,
    };
    fill(&mut attribute.extra, defaults);
}

impl Registry {
    /// Fails if a definition names a type that is not there.
    pub fn new(defs: Defs) -> Result<Self> {
        let mut registry = Self { defs, types: BTreeMap::new(), schema: OnceLock::new() };
        for (name, (_, def)) in &registry.defs {
            for attribute in &def.attribute_defs {
                registry.require_value_type(&attribute.type_name)?;
            }
            registry.types.insert(name.clone(), registry.inherit(name)?);
        }
        registry.add_relationship_ends()?;
        Ok(registry)
    }

    /// Gives each end of each relationship to the type that it names, and to that type's subtypes.
    fn add_relationship_ends(&mut self) -> Result<()> {
        for (name, (category, def)) in &self.defs {
            if *category != TypeCategory::Relationship {
                continue;
            }
            let [first, second] = ["endDef1", "endDef2"].map(|key| def.extra.get(key).unwrap_or(&Value::Null));
            let is_composition = def.extra.get("relationshipCategory") == Some(&"COMPOSITION".into());
            for (own, other, is_first) in [(first, second, true), (second, first, false)] {
                let type_name = text(own, "type");
                let attribute = text(own, "name");
                if self.category(type_name) != Some(TypeCategory::Entity) || attribute.is_empty() {
                    refuse!(UNKNOWN_TYPE, "Given typename {type_name} was invalid, or its end of {name} has no name");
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
                for holder in self.types.values_mut().filter(|holder| holder.is_a(type_name)) {
                    holder.attributes.remove(attribute);
                    holder.ends.entry(attribute.into()).or_default().push(end.clone());
                }
            }
        }
        Ok(())
    }

    fn inherit(&self, name: &str) -> Result<Type> {
        let own_category = self.category(name);
        let mut resolved = Type { name: name.into(), ..Type::default() };
        let mut unread = vec![name];
        while let Some(next) = unread.pop() {
            let Some((_, def)) = self.defs.get(next).filter(|(category, _)| Some(*category) == own_category) else {
                refuse!(UNKNOWN_TYPE, "Given typename {next} was invalid");
            };
            if def.super_types.iter().any(|supertype| supertype == name) {
                refuse!(BAD_REQUEST, "{name} inherits from itself");
            }
            if resolved.supertypes.insert(next.into()) {
                for attribute in &def.attribute_defs {
                    resolved.attributes.entry(attribute.name.clone()).or_insert_with(|| attribute.clone());
                }
                unread.extend(def.super_types.iter().map(String::as_str));
            }
        }
        Ok(resolved)
    }

    /// Fails if Atlas's hook consumer would discard the message for what these types say.
    pub fn check_message(&self, json: &str) -> Result<()> {
        self.schema()?.check_received(json.as_bytes()).map_err(|fault| {
            let code = if fault.unknown_type.is_some() { UNKNOWN_ENTITY_TYPE } else { INVALID_ENTITY };
            Fault::new(code, fault)
        })
    }

    fn schema(&self) -> Result<&Schema> {
        if let Some(schema) = self.schema.get() {
            return Ok(schema);
        }
        let defs = self.views(self.defs.keys())?.to_string();
        let schema = Schema::parse(defs.as_bytes()).map_err(|error| Fault::new(INVALID_ENTITY, error))?;
        Ok(self.schema.get_or_init(|| schema))
    }

    pub fn category(&self, name: &str) -> Option<TypeCategory> {
        self.defs.get(name).map(|(category, _)| *category)
    }

    pub fn get(&self, name: &str, category: TypeCategory) -> Option<&Type> {
        if self.category(name) == Some(category) { self.types.get(name) } else { None }
    }

    pub fn entity(&self, name: &str) -> Result<&Type> {
        self.get(name, TypeCategory::Entity)
            .ok_or_else(|| Fault::new(UNKNOWN_ENTITY_TYPE, format!("Type ENTITY with name {name} does not exist")))
    }

    /// With the type itself, which comes first.
    pub fn subtypes<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Type> {
        let others = self.types.values().filter(move |other| other.is_a(name) && other.name != name);
        self.types.get(name).into_iter().chain(others)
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
            fill(&mut def.extra, fields! { "superTypes": NO_LIST });
            let defaults = if *category == TypeCategory::Entity {
                fields! { "relationshipAttributeDefs": NO_LIST, "businessAttributeDefs": fields! {} }
            } else {
                fields! { "entityTypes": NO_LIST }
            };
            fill(&mut def.extra, defaults);
        }
        for (name, ends) in &resolved.ends {
            for end in ends {
                def.relationship_attribute_defs.push(convert(&end.attribute_def(name))?);
            }
        }
        Ok(def)
    }

    /// With every list, even if it is empty.
    pub fn views<'a>(&self, names: impl IntoIterator<Item = &'a String>) -> Result<TypeDefs> {
        let mut views = TypeDefs::default();
        views.extra = CATEGORIES.iter().map(|names| (names.list_key.to_string(), NO_LIST)).collect();
        for name in names {
            if let Some(category) = self.category(name) {
                views.push(category, self.view(name)?);
            }
        }
        Ok(views)
    }
}

impl End {
    fn attribute_def(&self, name: &str) -> Value {
        object! {
            "name": name, "relationshipTypeName": &self.relationship, "isLegacyAttribute": self.is_legacy,
            "typeName": if self.is_many { format!("array<{}>", self.other_type) } else { self.other_type.clone() },
            "cardinality": if self.is_many { "SET" } else { "SINGLE" }, "isOptional": !self.is_owned,
            "valuesMinCount": -1, "valuesMaxCount": -1, "searchWeight": -1,
            "isUnique": false, "isIndexable": false, "includeInNotification": false,
        }
    }
}

impl Type {
    pub fn is_a(&self, name: &str) -> bool {
        self.supertypes.contains(name)
    }

    pub fn unique_attributes(&self) -> impl Iterator<Item = &String> {
        self.attributes.values().filter(|attribute| attribute.is_unique == Some(true)).map(|attribute| &attribute.name)
    }

    pub fn ends_named(&self, attribute: &str) -> &[End] {
        self.ends.get(attribute).map_or(&[], Vec::as_slice)
    }

    pub fn end(&self, relationship: &str, is_first: bool) -> Option<&End> {
        self.ends.values().flatten().find(|end| end.relationship == relationship && end.is_first == is_first)
    }
}
