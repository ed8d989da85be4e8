//! The links that a run sets, and whether another event's agree with them.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::Rule;
use super::upsert::{Link, Target, Write};
use crate::Value;
use crate::schema::Attribute;

#[derive(Default)]
pub struct Links {
    /// By name, for what is written or referred to.
    nodes: HashMap<String, Node>,
    /// The scopes in which the run may delete children.
    owners: HashSet<Scope>,
    /// Those that it only names.
    named_children: HashMap<Scope, HashSet<String>>,
}

#[derive(Default)]
struct Node {
    type_name: String,
    is_written: bool,
    outgoing: Vec<Outgoing>,
    /// By relationship and attribute, the entities that link to it.
    incoming: HashMap<(Arc<str>, Arc<str>), HashSet<String>>,
}

struct Outgoing {
    attribute: Arc<Attribute>,
    value: Value,
    targets: HashSet<String>,
}

/// Whose child an entity can be. Only the stock names of tables and columns tell.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
enum Scope {
    /// With the table's name, up to its `@`.
    Table(String),
    /// Of anything but a table.
    AboveTables,
    Any,
}

impl Links {
    /// Of all that the run writes or refers to.
    pub fn names(&self) -> impl Iterator<Item = &String> {
        self.nodes.keys()
    }

    pub fn has_new(&self, write: &Write) -> bool {
        write.links.iter().any(|link| self.outgoing(write, link).is_none())
    }

    fn outgoing(&self, write: &Write, link: &Link) -> Option<&Outgoing> {
        self.nodes.get(&write.name)?.outgoing.iter().find(|it| it.attribute.name == link.attribute.name)
    }

    pub fn rules_broken_by(&self, writes: &[Write]) -> Vec<Rule> {
        let (mut broken, written) = (Vec::new(), writes.iter().map(|it| it.name.as_str()).collect::<HashSet<_>>());
        let mut check = |rule, is_broken: bool| broken.extend(is_broken.then_some(rule));
        let has_other_type =
            |name: &str, type_name: &str| self.nodes.get(name).is_some_and(|it| it.type_name != type_name);
        let is_unwritten =
            |name: &String| !written.contains(name.as_str()) && self.nodes.get(name).is_none_or(|it| !it.is_written);
        for write in writes {
            check(Rule::OtherType, has_other_type(&write.name, &write.entity.type_name));
            for link in &write.links {
                if let Some(known) = self.outgoing(write, link) {
                    check(
                        Rule::ChangesLink,
                        write.entity.relationship_attributes.get(&*link.attribute.name) != Some(&known.value),
                    );
                    continue;
                }
                check(Rule::ContradictsFarEnd, self.leaves_out_a_source(write, link));
                check(
                    Rule::MayDeleteNamedChild,
                    link.far_end.is_owned && self.named_children_in(&Scope::of_owner(write)).any(is_unwritten),
                );
                for target in &link.targets {
                    check(Rule::OtherType, has_other_type(&target.name, &target.type_name));
                    check(Rule::ContradictsFarEnd, self.is_left_out_by(target, write, link));
                    check(Rule::TakesLink, link.far_end.is_single && self.has_other_source(target, write, link));
                    check(
                        Rule::MayDeleteNamedChild,
                        target.is_named_child && is_unwritten(&target.name) && self.may_delete(target),
                    );
                }
            }
        }
        broken
    }

    /// Whether an entity that links to this one from the far end is not among the targets.
    fn leaves_out_a_source(&self, write: &Write, link: &Link) -> bool {
        let Some(node) = self.nodes.get(&write.name) else { return false };
        let targets: HashSet<_> = link.targets.iter().map(|target| &target.name).collect();
        let from_far_end = node.incoming.iter().filter(|((relationship, attribute), _)| {
            link.attribute.relationships.contains(relationship) && *attribute != link.attribute.name
        });
        from_far_end.flat_map(|(_, sources)| sources).any(|source| !targets.contains(source))
    }

    fn is_left_out_by(&self, target: &Target, write: &Write, link: &Link) -> bool {
        self.nodes.get(&target.name).into_iter().flat_map(|node| &node.outgoing).any(|far| {
            far.attribute.name != link.attribute.name
                && target.relationships.iter().any(|it| far.attribute.relationships.contains(it))
                && !far.targets.contains(&write.name)
        })
    }

    fn has_other_source(&self, target: &Target, write: &Write, link: &Link) -> bool {
        let sources = |relationship: &Arc<str>| {
            self.nodes.get(&target.name)?.incoming.get(&(relationship.clone(), link.attribute.name.clone()))
        };
        target.relationships.iter().filter_map(sources).flatten().any(|source| *source != write.name)
    }

    fn named_children_in<'l>(&'l self, owner: &Scope) -> Box<dyn Iterator<Item = &'l String> + 'l> {
        match owner {
            Scope::Table(_) => Box::new(
                [owner, &Scope::Any].map(|scope| self.named_children.get(scope)).into_iter().flatten().flatten(),
            ),
            _ => Box::new(self.named_children.values().flatten()),
        }
    }

    fn may_delete(&self, child: &Target) -> bool {
        match Scope::of_child(&child.type_name, &child.name) {
            Scope::Any => !self.owners.is_empty(),
            scope => self.owners.contains(&scope) || self.owners.contains(&Scope::Any),
        }
    }

    pub fn add(&mut self, writes: &[Write]) {
        for write in writes {
            self.node(&write.name, &write.entity.type_name).is_written = true;
            let scope = Scope::of_child(&write.entity.type_name, &write.name);
            if self.named_children.get_mut(&scope).is_some_and(|names| names.remove(&write.name) && names.is_empty()) {
                self.named_children.remove(&scope);
            }
        }
        for write in writes {
            for link in &write.links {
                if self.outgoing(write, link).is_none() {
                    self.add_link(write, link);
                }
            }
        }
    }

    fn add_link(&mut self, write: &Write, link: &Link) {
        self.owners.extend(link.far_end.is_owned.then(|| Scope::of_owner(write)));
        for target in &link.targets {
            let node = self.node(&target.name, &target.type_name);
            for relationship in &target.relationships {
                node.incoming
                    .entry((relationship.clone(), link.attribute.name.clone()))
                    .or_default()
                    .insert(write.name.clone());
            }
            if target.is_named_child && !node.is_written {
                self.named_children
                    .entry(Scope::of_child(&target.type_name, &target.name))
                    .or_default()
                    .insert(target.name.clone());
            }
        }
        self.node(&write.name, &write.entity.type_name).outgoing.push(Outgoing {
            attribute: link.attribute.clone(),
            value: write.entity.relationship_attributes.get(&*link.attribute.name).cloned().unwrap_or_default(),
            targets: link.targets.iter().map(|target| target.name.clone()).collect(),
        });
    }

    fn node(&mut self, name: &str, type_name: &str) -> &mut Node {
        self.nodes.entry(name.into()).or_insert_with(|| Node { type_name: type_name.into(), ..Node::default() })
    }
}

impl Scope {
    fn of_owner(write: &Write) -> Self {
        match (write.entity.type_name.as_str(), write.name.split_once('@')) {
            ("hive_table" | "rdbms_table", Some((table, _))) => Self::Table(table.into()),
            _ => Self::Any,
        }
    }

    fn of_child(type_name: &str, name: &str) -> Self {
        let path = name.split_once('@').map(|(path, _)| path);
        match (type_name, path, path.and_then(|path| path.rsplit_once('.'))) {
            ("hive_column" | "rdbms_column", _, Some((table, _))) | ("hive_storagedesc", Some(table), _) => {
                Self::Table(table.into())
            }
            ("rdbms_table" | "rdbms_db", ..) => Self::AboveTables,
            _ => Self::Any,
        }
    }
}
