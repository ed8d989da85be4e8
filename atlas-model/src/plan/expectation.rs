//! What an event should leave in the catalog.

use std::collections::{HashMap, HashSet};

use super::Target;
use super::view::{End, Member, View};
use crate::json::{Json, Kind, Parsed};
use crate::notification::Type;
use crate::stock::{link_to_owner, owns_through};
use crate::{Entity, Value};

/// How far the chain from a child to its owner, and to that one's owner, is followed.
const MAX_OWNERS: usize = 3;
/// The attributes that Atlas's consumer rewrites, or may be set to strip, by type.
const NOT_KEPT: [(&str, &str); 5] = [
    ("hive_process", "name"),
    ("hive_column_lineage", "name"),
    ("aws_s3_v2_directory", "objectPrefix"),
    ("spark_process", "details"),
    ("spark_process", "sparkPlanDescription"),
];

/// One thing that holds once an event is applied, until something changes it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Expectation {
    /// The entity is active, and has the values.
    Written(Box<Written>),
    /// No active entity has this name.
    Deleted(Target),
    /// The entity that had the old name has the new one. A `Written` follows, for that.
    Renamed {
        /// The old name.
        from: Target,
        /// The new one.
        to: Target,
    },
    /// The event refers to this assigned guid, and Atlas discards it if no entity has that, active or not.
    Exists(Target),
}

/// An entity that an event writes.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Written {
    /// How it is looked up.
    pub target: Target,
    /// Without what Atlas rewrites. Its links are relationship attributes, with no temporary guids.
    pub entity: Entity,
    /// The event's author.
    pub user: String,
    /// The entities whose deletion would delete it too, the nearest first.
    pub owners: Vec<Target>,
    /// The names of the event's entities that link to it, and that it does not link to. Its lists may have those too.
    pub linked_from: Vec<String>,
    /// Whether it may be a shell afterwards.
    pub is_incomplete: bool,
}

impl Expectation {
    /// The expectations of a bare notification, for its top-level entities first. There are none for a V1 message, or for
    /// entities that have no qualified name.
    pub fn of(notification: &[u8]) -> Vec<Self> {
        let parsed = Parsed::new(notification);
        let Some(view) = View::of(&parsed) else { return Vec::new() };
        match view.kind {
            Type::Delete => view.ids.iter().filter_map(Target::by_name).map(Self::Deleted).collect(),
            Type::PartialUpdate => Self::of_partial_update(&view).unwrap_or_default(),
            _ => Self::of_upsert(&view),
        }
    }

    fn of_upsert(view: &View<'_, '_>) -> Vec<Self> {
        let places = view.written();
        let mut expectations = guids_outside(view, &places);
        let mut linked_from = one_way_links(view, &places);
        for place in places {
            let member = &view.entities[place];
            let Some(target) = member.target() else { continue };
            let Some(mut written) = Written::new(view, member, target) else { continue };
            written.linked_from = linked_from.remove(&place).unwrap_or_default();
            expectations.push(Self::Written(written.into()));
        }
        expectations
    }

    fn of_partial_update(view: &View<'_, '_>) -> Option<Vec<Self>> {
        let id = view.ids.first()?;
        let changes = view.entities.first()?;
        let mut expectations = guids_outside(view, &view.written());
        let mut target = match id.assigned_guid() {
            Some(guid) => Target::Guid(guid.into()),
            None => Target::by_name(id)?,
        };
        if let Target::Name { type_name, name } = &target
            && let Some(new_name) = &changes.name
            && name != new_name
        {
            let to = Target::named(type_name, new_name);
            expectations.push(Self::Renamed { from: target, to: to.clone() });
            target = to;
        }
        let mut written = Written::new(view, changes, target)?;
        // A partial update leaves a shell a shell.
        written.is_incomplete = true;
        expectations.push(Self::Written(written.into()));
        Some(expectations)
    }

    /// The entity to look at.
    pub fn target(&self) -> &Target {
        match self {
            Self::Written(written) => &written.target,
            Self::Deleted(target) | Self::Exists(target) | Self::Renamed { from: target, .. } => target,
        }
    }
}

impl Written {
    fn new<'d, 'a>(view: &View<'d, 'a>, member: &Member<'d, 'a>, target: Target) -> Option<Self> {
        let mut entity = Entity::read(member.node).ok()?;
        entity.guid = None;
        entity.relationship_attributes.clear();
        for (type_name, attribute) in NOT_KEPT {
            if type_name == member.type_name {
                entity.attributes.remove(attribute);
            }
        }
        for link in view.links_of(member) {
            let ends = view.ends_of(link);
            // Only the catalog can tell whether an empty list is one of links.
            if link.is_among_attributes && ends.is_empty() {
                continue;
            }
            entity.attributes.remove(&*link.attribute);
            let reference = |end| Some(Value::from(view.target_of(end)?.id()));
            let Some(mut references) = ends.iter().map(reference).collect::<Option<Vec<_>>>() else { continue };
            let value = match link.value.kind() {
                Kind::Array => Value::Array(references),
                _ => references.pop().unwrap_or_default(),
            };
            entity.relationship_attributes.entry(link.attribute.to_string()).or_insert(value);
        }
        Some(Self {
            target,
            user: view.user.as_deref().unwrap_or_default().into(),
            owners: owners(view, member),
            linked_from: Vec::new(),
            is_incomplete: entity.extra.get("isIncomplete") == Some(&Value::Bool(true)),
            entity,
        })
    }

    /// Whether any of its links names that entity.
    pub fn links_to(&self, target: &Target) -> bool {
        let values = self.entity.relationship_attributes.values().chain(self.entity.attributes.values());
        let mut references = values.flat_map(Value::one_or_many);
        references.any(|reference| reference.qualified_name().or(reference.guid()) == Some(target.key()))
    }

    /// Whether it comes with a list of its children, so that Atlas deletes any others.
    pub fn lists_children(&self) -> bool {
        let mut names = self.entity.attributes.keys().chain(self.entity.relationship_attributes.keys());
        names.any(|attribute| owns_through(&self.entity.type_name, attribute))
    }

    /// Whether it has links that its mere existence does not prove. A child cannot exist without its owner, and reading that
    /// link would cost Atlas a list of all that the child owns in turn.
    pub fn has_links_to_read(&self) -> bool {
        let is_named_after = |owner: &Target| {
            let path = owner.key().split('@').next().unwrap_or_default();
            self.target.key().starts_with(path) || self.target.key().ends_with(&format!("@{}", owner.key()))
        };
        let implied = match self.owners.first() {
            Some(owner) if is_named_after(owner) => link_to_owner(&self.entity.type_name),
            _ => None,
        };
        self.lists_children() || self.entity.relationship_attributes.keys().any(|name| Some(name.as_str()) != implied)
    }
}

fn ends_of<'v, 'd, 'a>(view: &'v View<'d, 'a>, place: usize) -> impl Iterator<Item = &'v End<'d, 'a>> {
    view.links_of(&view.entities[place]).iter().flat_map(|link| view.ends_of(link))
}

/// The assigned guids that these entities link to outside the event.
fn guids_outside(view: &View<'_, '_>, places: &[usize]) -> Vec<Expectation> {
    let mut seen = HashSet::new();
    let mut expectations = Vec::new();
    for end in places.iter().flat_map(|place| ends_of(view, *place)) {
        if end.member.is_none()
            && let Some(guid) = end.reference.assigned_guid()
            && seen.insert(guid.clone())
        {
            expectations.push(Expectation::Exists(Target::Guid(guid.into())));
        }
    }
    expectations
}

/// By the place of an entity, the names of those that link to it with no link back.
fn one_way_links(view: &View<'_, '_>, places: &[usize]) -> HashMap<usize, Vec<String>> {
    let pairs_from = |from: usize| ends_of(view, from).filter_map(move |end| Some((from, end.member?)));
    let pairs: HashSet<_> = places.iter().copied().flat_map(pairs_from).collect();
    let mut names = HashMap::<usize, Vec<String>>::new();
    for &(from, to) in &pairs {
        let has_link_back = pairs.contains(&(to, from));
        if !has_link_back && let Some(name) = &view.entities[from].name {
            names.entry(to).or_default().push(name.to_string());
        }
    }
    for list in names.values_mut() {
        list.sort();
    }
    names
}

fn owners<'v, 'd, 'a>(view: &'v View<'d, 'a>, mut member: &'v Member<'d, 'a>) -> Vec<Target> {
    let end_at_owner = |child: &Member<'d, 'a>| {
        let attribute = link_to_owner(&child.type_name)?;
        let link = view.links_of(child).iter().find(|link| link.attribute == attribute)?;
        view.ends_of(link).first()
    };
    let mut owners = Vec::new();
    while owners.len() < MAX_OWNERS {
        let Some(end) = end_at_owner(member) else { break };
        owners.extend(view.target_of(end));
        match end.member {
            Some(place) if view.entities[place].target().is_some() => member = &view.entities[place],
            _ => break,
        }
    }
    owners
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::build::{Context, Description, hive};
    use crate::reference::QUALIFIED_NAME;
    use crate::{Notification, ObjectId};

    fn of(description: impl Into<Description>) -> Vec<Expectation> {
        let last = description.into().notifications(&Context::new("n", "", "", 0)).unwrap().pop().unwrap();
        Expectation::of(last.to_string().as_bytes())
    }

    fn table() -> hive::Table {
        hive::Table::new("d.t").with_columns([("c", "int")])
    }

    #[test]
    fn a_table_expects_the_columns_that_it_owns() {
        let created = of(table());
        let written = |name: &str| match created.iter().find(|it| it.target().key() == name) {
            Some(Expectation::Written(written)) => written.clone(),
            other => panic!("{other:?}"),
        };
        assert!(written("d.t@n").lists_children());
        assert_eq!(
            written("d.t@n").entity.relationship_attributes["columns"],
            vec![ObjectId::new("hive_column", "d.t.c@n")].into()
        );
        assert_eq!(written("d.t.c@n").owners, [Target::named("hive_table", "d.t@n")]);
        assert!(!written("d.t.c@n").has_links_to_read());
        assert_eq!(written("d@n").linked_from, ["d.t@n"]);
    }

    #[test]
    fn a_drop_expects_that_the_name_is_free() {
        assert_eq!(of(table().drop()), [Expectation::Deleted(Target::named("hive_table", "d.t@n"))]);
    }

    #[test]
    fn a_rename_expects_both_names() {
        let changes = Entity::new("t").with_attribute(QUALIFIED_NAME, "b");
        let rename = Notification::partial_update(ObjectId::new("t", "a"), changes).to_string();
        let [Expectation::Renamed { from, .. }, new] = &Expectation::of(rename.as_bytes())[..] else { panic!() };
        assert_eq!([from.key(), new.target().key()], ["a", "b"]);
    }
}
