//! Creating, updating and deleting types.

use std::collections::HashSet;

use atlas_model::catalog::{TypeCategory, TypeDef, TypeDefs};

use crate::fault::{BAD_REQUEST, Fault, Result, UNKNOWN_TYPE, refuse};
use crate::store::Tx;
use crate::types::{Defs, Registry, is_primitive, merge};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TypeChange {
    Create,
    Update,
    Delete,
}

impl Tx<'_> {
    /// The new types take effect with the commit.
    pub fn change_types(&mut self, change: TypeChange, given: &TypeDefs) -> Result<TypeDefs> {
        let mut defs = self.types.defs.clone();
        let mut created = HashSet::new();
        for (category, def) in given.iter() {
            let name = &def.name;
            match change {
                TypeChange::Create => {
                    if defs.contains_key(name) || is_primitive(name) || !created.insert(name) {
                        refuse!("409-00-001", "Given type {name} already exists");
                    }
                    if !is_valid_name(name) {
                        refuse!("400-00-019", "{name}: invalid name for a type");
                    }
                }
                TypeChange::Update => check_update(existing(&defs, name, category)?, def)?,
                TypeChange::Delete => {
                    existing(&defs, name, category)?;
                    if self.is_type_used(name)? {
                        refuse!("409-00-002", "Given type {name} has references");
                    }
                    defs.remove(name);
                }
            }
        }
        if change != TypeChange::Delete {
            merge(&mut defs, given, self.now_ms);
        }
        let registry = Registry::new(defs).map_err(|fault| match change {
            TypeChange::Delete => Fault::new("409-00-002", format!("Given type has references: {}", fault.message)),
            _ => fault,
        })?;
        for (_, def) in given.iter() {
            self.save_type(&def.name, registry.defs.get(&def.name))?;
        }
        let views = registry.views(given.iter().map(|(_, def)| &def.name))?;
        self.new_types = Some(registry);
        Ok(views)
    }
}

fn is_valid_name(name: &str) -> bool {
    name.starts_with(char::is_alphabetic) && name.chars().all(|c| c.is_alphanumeric() || "_ .".contains(c))
}

fn existing<'a>(defs: &'a Defs, name: &str, category: TypeCategory) -> Result<&'a TypeDef> {
    match defs.get(name) {
        Some((known_category, known)) if *known_category == category => Ok(known),
        _ => refuse!(UNKNOWN_TYPE, "Given typename {name} was invalid"),
    }
}

fn check_update(old: &TypeDef, new: &TypeDef) -> Result<()> {
    let name = &old.name;
    for attribute in &old.attribute_defs {
        let Some(updated) = new.attribute_defs.iter().find(|updated| updated.name == attribute.name) else {
            refuse!("400-00-00D", "{name}.{} : attribute delete not supported", attribute.name);
        };
        if updated.type_name != attribute.type_name {
            refuse!(BAD_REQUEST, "{name}.{}: its type cannot change", attribute.name);
        }
    }
    let is_new = |name: &str| old.attribute_defs.iter().all(|attribute| attribute.name != name);
    let mut mandatory = new.attribute_defs.iter().filter(|attribute| attribute.is_optional != Some(true));
    if let Some(added) = mandatory.find(|attribute| is_new(&attribute.name)) {
        refuse!("400-00-00C", "{name}.{} : can not add mandatory attribute", added.name);
    }
    if old.super_types.iter().any(|supertype| !new.super_types.contains(supertype)) {
        refuse!("400-00-00E", "superType remove not supported");
    }
    Ok(())
}
