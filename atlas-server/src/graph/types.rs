//! Creating, updating and deleting types.

use atlas_model::catalog::{TypeDef, TypeDefs};

use crate::fault::{BAD_REQUEST, Fault, Result, refuse};
use crate::store::Tx;
use crate::types::{Registry, is_primitive, merge};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TypeChange {
    Create,
    Update,
    Delete,
}

impl Tx<'_> {
    /// The new types take effect with the commit.
    pub fn change_types(&mut self, change: TypeChange, given: &TypeDefs) -> Result<TypeDefs> {
        let (mut defs, mut seen) = (self.types.defs.clone(), std::collections::HashSet::new());
        for (category, def) in given.iter() {
            let name = &def.name;
            match (change, defs.get(name)) {
                (TypeChange::Create, known) if known.is_some() || is_primitive(name) || !seen.insert(name) => {
                    refuse!("409-00-001", "Given type {name} already exists");
                }
                (TypeChange::Create, _)
                    if !name.starts_with(char::is_alphabetic)
                        || name.contains(|c: char| !c.is_alphanumeric() && !"_ .".contains(c)) =>
                {
                    refuse!("400-00-019", "{name}: invalid name for a type");
                }
                (TypeChange::Create, _) => {}
                (_, Some((known_category, known))) if *known_category == category => match change {
                    TypeChange::Update => check_update(known, def)?,
                    _ if self.is_type_used(name)? => refuse!("409-00-002", "Given type {name} has references"),
                    _ => drop(defs.remove(name)),
                },
                _ => refuse!(crate::fault::UNKNOWN_TYPE, "Given typename {name} was invalid"),
            }
        }
        if change != TypeChange::Delete {
            merge(&mut defs, given, self.now_ms);
        }
        let registry = Registry::new(defs).map_err(|fault| match change {
            TypeChange::Delete => Fault::new("409-00-002", format!("Given type has references: {}", fault.message)),
            _ => fault,
        })?;
        given.iter().try_for_each(|(_, def)| self.save_type(&def.name, registry.defs.get(&def.name)))?;
        let views = registry.views(given.iter().map(|(_, def)| &def.name))?;
        self.new_types = Some(registry);
        Ok(views)
    }
}

fn check_update(old: &TypeDef, new: &TypeDef) -> Result<()> {
    let (name, find) =
        (&old.name, |def: &TypeDef, name: &str| def.attribute_defs.iter().find(|it| it.name == name).cloned());
    for attribute in &old.attribute_defs {
        match find(new, &attribute.name) {
            None => refuse!("400-00-00D", "{name}.{} : attribute delete not supported", attribute.name),
            Some(new) if new.type_name != attribute.type_name => {
                refuse!(BAD_REQUEST, "{name}.{}: its type cannot change", new.name)
            }
            Some(_) => {}
        }
    }
    if let Some(added) =
        new.attribute_defs.iter().find(|it| it.is_optional != Some(true) && find(old, &it.name).is_none())
    {
        refuse!("400-00-00C", "{name}.{} : can not add mandatory attribute", added.name);
    }
    if old.super_types.iter().any(|supertype| !new.super_types.contains(supertype)) {
        refuse!("400-00-00E", "superType remove not supported");
    }
    Ok(())
}
