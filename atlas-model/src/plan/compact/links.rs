//! The links that a run sets, and whether another event's agree with them.
//!
//! A *run* is the events merged so far, and a link is an attribute that refers to other entities. A relationship can be
//! set from either end: the *far end* of a table's `columns` is each column's `table`. An *owner* is an entity with a
//! link whose targets, its *children*, Atlas deletes when they are left out.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::Rule;
use super::names::{Name, Names};
use super::upsert::{LinkTarget, ResolvedLink, Write};

#[derive(Default)]
pub(crate) struct Links {
    /// Indexed by `Name`, which is the number of a qualified name.
    entities: Vec<LinkedEntity>,
    /// The scopes in which the run may delete children.
    owners: HashSet<Scope>,
    /// The children that the run refers to by name, and does not write.
    named_children: HashMap<Scope, HashSet<Name>>,
}

#[derive(Default)]
struct LinkedEntity {
    /// `None` if the run neither writes it nor refers to it.
    type_name: Option<Arc<str>>,
    is_written: bool,
    outgoing: Vec<Outgoing>,
    incoming: Vec<Incoming>,
}

struct Outgoing {
    link: Arc<ResolvedLink>,
    /// Empty unless the link has several targets. A single one is read from `link`.
    sorted_targets: Vec<Name>,
}

/// The entities that link to an entity by one attribute and relationship.
struct Incoming {
    relationship: Arc<str>,
    attribute: Arc<str>,
    sources: Vec<Name>,
}

/// Whose child an entity can be. Only the stock names of tables and columns tell.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
enum Scope {
    /// With the table's name, up to its `@`.
    Table(String),
    /// An `rdbms_table` or an `rdbms_db`, whose owner is no table.
    AboveTables,
    /// The name does not tell, so this overlaps every scope.
    Any,
}

impl Links {
    /// Gives each name its place in `entities`. Call after reading an event, which may have added names.
    pub(crate) fn make_room(&mut self, names: &Names) {
        self.entities.resize_with(names.len(), LinkedEntity::default);
    }

    /// The names of all that the run writes or refers to.
    pub(crate) fn names(&self) -> impl Iterator<Item = Name> {
        (0..self.entities.len()).filter(|name| self.entities[*name].type_name.is_some())
    }

    /// Whether the write has a link attribute that the run has not yet set for that entity.
    pub(crate) fn has_new(&self, write: &Write<'_>) -> bool {
        write.links.iter().any(|link| self.known_link(write, link).is_none())
    }

    fn known_link(&self, write: &Write<'_>, link: &ResolvedLink) -> Option<&ResolvedLink> {
        let mut known = self.entities[write.name].outgoing.iter().map(|outgoing| &*outgoing.link);
        known.find(|known| known.attribute.name == link.attribute.name)
    }

    pub(crate) fn rules_broken_by(&self, writes: &[Write<'_>], names: &Names) -> Vec<Rule> {
        let mut broken = Vec::new();
        let mut check = |rule, is_broken: bool| {
            if is_broken {
                broken.push(rule);
            }
        };
        let mut written: Vec<_> = writes.iter().map(|write| write.name).collect();
        written.sort_unstable();
        let is_unwritten = |name: &Name| !self.entities[*name].is_written && written.binary_search(name).is_err();
        for write in writes {
            check(Rule::OtherType, self.has_other_type(write.name, &write.type_name));
            for link in &write.links {
                for target in &link.targets {
                    check(Rule::OtherType, self.has_other_type(target.name, &target.type_name));
                }
                if let Some(known) = self.known_link(write, link) {
                    check(Rule::ChangesLink, !link.has_same_targets(known));
                    continue;
                }
                check(Rule::ContradictsFarEnd, self.leaves_out_a_source(write, link));
                if link.far_end.is_owned && !self.named_children.is_empty() {
                    let children = self.named_children_in(&Scope::of_owner(write, names));
                    check(Rule::MayDeleteNamedChild, children.into_iter().flatten().any(is_unwritten));
                }
                for target in &link.targets {
                    check(Rule::ContradictsFarEnd, self.is_left_out_by(target, write, link));
                    check(Rule::TakesLink, link.far_end.is_single && self.has_other_source(target, write, link));
                    if target.is_named_child && is_unwritten(&target.name) {
                        check(Rule::MayDeleteNamedChild, self.may_delete(target, names));
                    }
                }
            }
        }
        broken
    }

    fn has_other_type(&self, name: Name, type_name: &Arc<str>) -> bool {
        self.entities[name].type_name.as_ref().is_some_and(|known| known != type_name)
    }

    /// Whether an entity that links to this one from the far end is not among the targets.
    fn leaves_out_a_source(&self, write: &Write<'_>, link: &ResolvedLink) -> bool {
        let is_far_end = |incoming: &&Incoming| {
            link.attribute.relationships.contains(&incoming.relationship) && incoming.attribute != link.attribute.name
        };
        let far_ends = self.entities[write.name].incoming.iter().filter(is_far_end);
        let mut sources = far_ends.flat_map(|incoming| &incoming.sources).peekable();
        if sources.peek().is_none() {
            return false;
        }
        let targets = sorted_targets(link);
        sources.any(|source| targets.binary_search(source).is_err())
    }

    /// Whether the target has a link from the far end that does not lead back to this entity.
    fn is_left_out_by(&self, target: &LinkTarget, write: &Write<'_>, link: &ResolvedLink) -> bool {
        self.entities[target.name].outgoing.iter().any(|far| {
            let attribute = &far.link.attribute;
            attribute.name != link.attribute.name
                && link.relationships_to(target).iter().any(|name| attribute.relationships.contains(name))
                && !far.leads_to(write.name)
        })
    }

    fn has_other_source(&self, target: &LinkTarget, write: &Write<'_>, link: &ResolvedLink) -> bool {
        let is_same_link = |incoming: &&Incoming| {
            incoming.attribute == link.attribute.name && link.relationships_to(target).contains(&incoming.relationship)
        };
        let same_links = self.entities[target.name].incoming.iter().filter(is_same_link);
        same_links.flat_map(|incoming| &incoming.sources).any(|source| *source != write.name)
    }

    fn named_children_in(&self, owner: &Scope) -> Vec<&HashSet<Name>> {
        match owner {
            Scope::Table(_) => [owner, &Scope::Any].iter().filter_map(|scope| self.named_children.get(scope)).collect(),
            _ => self.named_children.values().collect(),
        }
    }

    fn may_delete(&self, child: &LinkTarget, names: &Names) -> bool {
        match Scope::of_child(&child.type_name, &names[child.name]) {
            Scope::Any => !self.owners.is_empty(),
            scope => self.owners.contains(&scope) || self.owners.contains(&Scope::Any),
        }
    }

    pub(crate) fn add(&mut self, writes: &[Write<'_>], names: &Names) {
        for write in writes {
            let entity = &mut self.entities[write.name];
            let was_only_named = entity.type_name.is_some() && !entity.is_written;
            entity.type_name.get_or_insert_with(|| write.type_name.clone());
            entity.is_written = true;
            if was_only_named {
                self.forget_named_child(write, names);
            }
        }
        for write in writes {
            for link in &write.links {
                if self.known_link(write, link).is_none() {
                    self.add_link(write, link, names);
                }
            }
        }
    }

    fn forget_named_child(&mut self, write: &Write<'_>, names: &Names) {
        let scope = Scope::of_child(&write.type_name, &names[write.name]);
        let Some(children) = self.named_children.get_mut(&scope) else { return };
        children.remove(&write.name);
        if children.is_empty() {
            self.named_children.remove(&scope);
        }
    }

    fn add_link(&mut self, write: &Write<'_>, link: &Arc<ResolvedLink>, names: &Names) {
        if link.far_end.is_owned {
            self.owners.insert(Scope::of_owner(write, names));
        }
        for target in &link.targets {
            let entity = &mut self.entities[target.name];
            entity.type_name.get_or_insert_with(|| target.type_name.clone());
            for relationship in link.relationships_to(target) {
                entity.add_source(relationship, &link.attribute.name, write.name);
            }
            if target.is_named_child && !entity.is_written {
                let scope = Scope::of_child(&target.type_name, &names[target.name]);
                self.named_children.entry(scope).or_default().insert(target.name);
            }
        }
        let sorted_targets = if link.targets.len() > 1 { sorted_targets(link) } else { Vec::new() };
        self.entities[write.name].outgoing.push(Outgoing { link: link.clone(), sorted_targets });
    }
}

impl LinkedEntity {
    fn add_source(&mut self, relationship: &Arc<str>, attribute: &Arc<str>, source: Name) {
        let is_same_link = |known: &&mut Incoming| known.relationship == *relationship && known.attribute == *attribute;
        match self.incoming.iter_mut().find(is_same_link) {
            Some(known) => known.sources.push(source),
            None => self.incoming.push(Incoming {
                relationship: relationship.clone(),
                attribute: attribute.clone(),
                sources: vec![source],
            }),
        }
    }
}

impl Outgoing {
    fn leads_to(&self, name: Name) -> bool {
        match &self.link.targets[..] {
            [only] => only.name == name,
            _ => self.sorted_targets.binary_search(&name).is_ok(),
        }
    }
}

fn sorted_targets(link: &ResolvedLink) -> Vec<Name> {
    let mut names: Vec<_> = link.targets.iter().map(|target| target.name).collect();
    names.sort_unstable();
    names
}

impl Scope {
    fn of_owner(write: &Write<'_>, names: &Names) -> Self {
        let is_table = matches!(&*write.type_name, "hive_table" | "rdbms_table");
        if is_table && let Some((table, _)) = names[write.name].split_once('@') {
            return Self::Table(table.into());
        }
        Self::Any
    }

    fn of_child(type_name: &str, name: &str) -> Self {
        let path = name.split_once('@').map(|(path, _)| path);
        let table = match type_name {
            "hive_column" | "rdbms_column" => path.and_then(|path| path.rsplit_once('.')).map(|(table, _)| table),
            "hive_storagedesc" => path,
            "rdbms_table" | "rdbms_db" => return Self::AboveTables,
            _ => None,
        };
        table.map_or(Self::Any, |table| Self::Table(table.into()))
    }
}
