//! Tags that wait to be added, each with the name that its entity has after the renames and deletes since its event.

use std::collections::HashMap;

use atlas_model::internal::plan::{Tags, Target};

/// An event may name an entity by one of these in place of its own type.
const SUPERTYPES: [&str; 3] = ["Referenceable", "Asset", "DataSet"];

/// The tags and labels that one event gives to one entity.
pub struct Addition {
    /// The index of its note in the round.
    pub note_index: usize,
    pub tags: Tags,
    /// The entity's name in the event, if a rename has changed that. Atlas may have refused the rename.
    pub original_name: Option<String>,
    /// Whether Atlas has handled the event and those renames, so that the entity has to be there.
    pub is_due: bool,
}

#[derive(Default)]
pub struct Additions {
    /// An addition that is taken leaves `None`, so that the indexes stay valid.
    all: Vec<Option<Addition>>,
    /// Indexes into `all`, by the name of the entity and by those of its owners.
    by_name: HashMap<String, Vec<usize>>,
}

impl Addition {
    /// The names of the entity's owners, and its own.
    pub fn names(&self) -> impl Iterator<Item = &String> {
        self.tags.owners.iter().chain([&self.tags.name])
    }

    /// The entity under its name in the event, if a rename has changed that.
    pub fn original_target(&self) -> Option<Target> {
        let name = self.original_name.as_ref()?;
        Some(Target::named(&self.tags.type_name, name))
    }
}

impl Additions {
    pub fn push(&mut self, addition: Addition) {
        let index = self.all.len();
        for name in addition.names() {
            self.by_name.entry(name.clone()).or_default().push(index);
        }
        self.all.push(Some(addition));
    }

    /// Removes the additions to this entity and to its children.
    pub fn take(&mut self, type_name: &str, name: &str) -> Vec<Addition> {
        let is_affected = |addition: &mut Addition| {
            let is_for_child = addition.tags.name != name;
            let is_of_type = addition.tags.type_name == type_name || SUPERTYPES.contains(&type_name);
            is_for_child || is_of_type
        };
        let Some(indexes) = self.by_name.get_mut(name) else { return Vec::new() };
        let mut taken = Vec::new();
        for &index in indexes.iter() {
            if let Some(addition) = self.all[index].take_if(is_affected) {
                taken.push(addition);
            }
        }
        indexes.retain(|&index| self.all[index].is_some());
        taken
    }

    pub fn rename(&mut self, type_name: &str, from: &str, to: &str, is_handled: bool) {
        for mut addition in self.take(type_name, from) {
            if addition.tags.name == from {
                addition.original_name.get_or_insert(from.into());
                addition.tags.name = to.into();
            }
            for owner in addition.tags.owners.iter_mut().filter(|owner| *owner == from) {
                *owner = to.into();
            }
            addition.is_due &= is_handled;
            self.push(addition);
        }
    }

    pub fn into_list(self) -> Vec<Addition> {
        self.all.into_iter().flatten().collect()
    }
}
