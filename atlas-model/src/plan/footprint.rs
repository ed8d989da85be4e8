//! What a notification touches, for deciding which ones may be unconfirmed together.

use std::collections::HashSet;
use std::hash::BuildHasher;

// Not its `RandomState`, whose first use takes a lock that a fork could leave taken.
use foldhash::quality::FixedState;

use super::view::{Member, View};
use crate::json::{Kind, Node, Parsed};
use crate::reference::Reference;
use crate::stock::{is_never_owned, never_owns};

/// Atlas does not de-duplicate. One notification repeated alone is harmless, and so is a repeated
/// run of notifications that do not conflict. Entities are known here by a hash of their name: a
/// collision costs a needless wait, never a missed one.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Footprint {
    /// Conflicts with everything: a delete, a partial update, a V1 message, or a write by assigned
    /// guid, which can be a rename.
    Alone,
    /// An upsert.
    Entities(Touched),
}

/// What one upsert, or a run of them, touches.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Touched {
    /// Top-level entities, and referred ones that bring a list of links.
    writes: Vec<u64>,
    /// The other entities that it carries or refers to.
    mentions: Vec<u64>,
    /// Whether it refers by name to an entity that another may own. Its owner cannot be told from the event.
    names_a_child: bool,
    /// Whether it sets a link that may own its target. Atlas then deletes the former targets, which the event does not
    /// name.
    may_delete_children: bool,
}

/// The footprints of a run of notifications, together.
#[derive(Debug, Default)]
pub struct Footprints {
    is_used: bool,
    has_one_alone: bool,
    writes: HashSet<u64, FixedState>,
    mentions: HashSet<u64, FixedState>,
    names_a_child: bool,
}

impl Footprint {
    /// The footprint of a bare notification. One that cannot be read goes alone.
    pub fn of(notification: &Parsed<'_>) -> Self {
        let Some(view) = View::of(notification) else { return Self::Alone };
        Touched::of(&view).map_or(Self::Alone, Self::Entities)
    }
}

impl Footprints {
    /// Whether a repeat of this run, after `next` has been applied, could do harm.
    pub fn conflict_with(&self, next: &Footprint) -> bool {
        let Footprint::Entities(next) = next else { return self.is_used };
        self.has_one_alone
            || (self.names_a_child && next.may_delete_children)
            || next.writes.iter().any(|name| self.writes.contains(name) || self.mentions.contains(name))
            || next.mentions.iter().any(|name| self.writes.contains(name))
    }

    /// Adds one to the run.
    pub fn add(&mut self, footprint: &Footprint) {
        self.is_used = true;
        match footprint {
            Footprint::Alone => self.has_one_alone = true,
            Footprint::Entities(touched) => {
                self.writes.extend(&touched.writes);
                self.mentions.extend(&touched.mentions);
                self.names_a_child |= touched.names_a_child;
            }
        }
    }

    /// How many names it holds.
    pub fn names(&self) -> usize {
        self.writes.len() + self.mentions.len()
    }
}

impl Touched {
    /// `None` if it is no upsert, or uses an assigned guid.
    fn of(view: &View<'_, '_>) -> Option<Self> {
        if !view.is_upsert() {
            return None;
        }
        let mut touched = Self::default();
        for member in &view.entities {
            touched.add_entity(view, member)?;
        }
        Some(touched)
    }

    /// `None` if the entity makes the notification go alone.
    fn add_entity<'d, 'a>(&mut self, view: &View<'d, 'a>, member: &Member<'d, 'a>) -> Option<()> {
        if member.assigned_guid.is_some() {
            return None;
        }
        let mut is_written = member.is_top_level;
        for link in view.links_of(member) {
            is_written |= link.value.kind() == Kind::Array;
            self.may_delete_children |= !never_owns(&link.attribute);
            // An entity of the same notification is counted by itself.
            for end in view.ends_of(link).iter().filter(|end| end.member.is_none()) {
                self.add_reference(&end.reference)?;
            }
        }
        // Without a qualified name, any two entities of one type may be the same.
        let name = hash(member.name.as_ref().unwrap_or(&member.type_name));
        if is_written {
            self.writes.push(name);
        } else {
            self.mentions.push(name);
        }
        Some(())
    }

    /// `None` if the reference has no qualified name.
    fn add_reference(&mut self, reference: &Reference<'_, '_>) -> Option<()> {
        self.mentions.push(hash(&reference.qualified_name()?));
        let type_name = reference.type_name.and_then(Node::text).unwrap_or_default();
        self.names_a_child |= !is_never_owned(&type_name);
        Some(())
    }
}

fn hash(name: &str) -> u64 {
    FixedState::default().hash_one(name)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::reference::QUALIFIED_NAME;
    use crate::{Entity, EntityList, Notification, ObjectId};

    fn named(type_name: &str, name: &str) -> Entity {
        Entity::new(type_name).with_attribute(QUALIFIED_NAME, name)
    }

    fn footprint(notification: Notification) -> Footprint {
        Footprint::of(&Parsed::new(&notification.to_string()))
    }

    #[test]
    fn deletes_renames_old_messages_and_assigned_guids_go_alone() {
        let id = ObjectId::new("hive_table", "a");
        let mut by_guid = named("hive_table", "b");
        by_guid.guid = Some("5f0c3a5e".into());
        for notification in [
            Notification::delete([id.clone()]),
            Notification::partial_update(id, named("hive_table", "b")),
            Notification::create([by_guid]),
            r#"{"type":"ENTITY_CREATE","entities":[]}"#.parse().unwrap(),
        ] {
            assert_eq!(footprint(notification), Footprint::Alone);
        }
    }

    #[test]
    fn a_referred_entity_is_written_only_if_it_lists_children() {
        let (db, column) = (named("hive_db", "db"), named("hive_column", "c"));
        let table =
            named("hive_table", "t").with_attribute("columns", vec![column.id()]).with_relationship("db", db.id());
        let process = named("hive_process", "p").with_relationship("inputs", vec![table.id()]);
        let list = EntityList::from([process]).with_referred([db, table, column]);
        let Footprint::Entities(touched) = footprint(Notification::create(list)) else { panic!("it goes alone") };
        assert_eq!((touched.writes, touched.mentions), (vec![hash("p"), hash("t")], vec![hash("db"), hash("c")]));
    }

    fn conflict(earlier: &Entity, later: &Entity) -> bool {
        let mut run = Footprints::default();
        run.add(&footprint(Notification::create([earlier.clone()])));
        run.conflict_with(&footprint(Notification::create([later.clone()])))
    }

    #[test]
    fn a_column_sent_alone_conflicts_with_its_table() {
        let column = named("hive_column", "c").with_relationship("table", ObjectId::new("hive_table", "t"));
        assert!(conflict(&column, &named("hive_table", "t")) && conflict(&named("hive_table", "t"), &column));
        assert!(!conflict(&column, &named("hive_table", "other")));
    }

    #[test]
    fn a_name_in_a_list_conflicts_with_its_entity_and_with_any_possible_owner() {
        let reading =
            |type_name, name| named("Process", "p").with_relationship("inputs", vec![ObjectId::new(type_name, name)]);
        let without_columns = named("hive_table", "t").with_relationship("columns", Vec::<ObjectId>::new());
        assert!(conflict(&reading("hive_table", "t"), &without_columns));
        assert!(conflict(&reading("hive_column", "t.c"), &without_columns));
        assert!(!conflict(&reading("hive_table", "other"), &without_columns));
        assert!(!conflict(
            &reading("hive_column", "t.c"),
            &reading("hive_column", "t.c").with_attribute(QUALIFIED_NAME, "q")
        ));
    }
}
