//! The one reading of a message that all of `plan` works on: the entities that Atlas writes for it, and where their links lead.

use std::borrow::Cow;
use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::ops::Range;

use foldhash::fast::FixedState;

use super::Target;
use crate::json::{Kind, Node, Parsed};
use crate::notification::Type;
use crate::reference::{QUALIFIED_NAME, Reference, is_temporary};

/// A message's entities and links. It borrows from the message, and copies no text.
pub(crate) struct View<'d, 'a> {
    pub kind: Type,
    pub user: Option<Cow<'a, str>>,
    /// What a delete names, or the entity of a partial update.
    pub ids: Vec<Reference<'d, 'a>>,
    /// The top-level ones, and then all referred ones.
    pub entities: Vec<Member<'d, 'a>>,
    links: Vec<Link<'d, 'a>>,
    ends: Vec<End<'d, 'a>>,
    by_guid: HashMap<Cow<'a, str>, usize, FixedState>,
}

/// An entity of the message.
pub(crate) struct Member<'d, 'a> {
    pub node: Node<'d, 'a>,
    pub type_name: Cow<'a, str>,
    pub name: Option<Cow<'a, str>>,
    /// `None` if its guid is a temporary one.
    pub assigned_guid: Option<Cow<'a, str>>,
    pub is_top_level: bool,
    attributes: Option<Node<'d, 'a>>,
    relationships: Option<Node<'d, 'a>>,
    links: Range<usize>,
}

/// An attribute that holds references. An empty list counts as one, since it may be a list of children.
pub(crate) struct Link<'d, 'a> {
    pub attribute: Cow<'a, str>,
    pub value: Node<'d, 'a>,
    /// Whether it stands under `attributes`, and not under `relationshipAttributes`.
    pub is_among_attributes: bool,
    ends: Range<usize>,
}

/// One reference of a link.
pub(crate) struct End<'d, 'a> {
    pub reference: Reference<'d, 'a>,
    /// The place of the message's own entity that has its guid.
    pub member: Option<usize>,
}

impl<'d, 'a> View<'d, 'a> {
    /// `None` if it is no notification. A V1 message has no entities here.
    pub(crate) fn of(json: &'d Parsed<'a>) -> Option<Self> {
        let root = json.root().ok()?;
        let kind = Type::of(root).ok()?;
        let [user, entities, entity, id] = root.fields(["user", "entities", "entity", "entityId"]);
        // The seed is not foldhash's own, whose first use takes a lock that a fork could leave taken.
        let hasher = FixedState::with_seed(RandomState::new().hash_one(()));
        let mut view = Self {
            kind,
            user: user.and_then(Node::text),
            ids: Vec::new(),
            entities: Vec::new(),
            links: Vec::new(),
            ends: Vec::new(),
            by_guid: HashMap::with_hasher(hasher),
        };
        match kind {
            Type::Create | Type::FullUpdate => {
                let [top_level, referred] = entities?.fields(["entities", "referredEntities"]);
                view.add_entities(top_level?.items(), referred);
            }
            Type::PartialUpdate => {
                let [changes, referred] = entity?.fields(["entity", "referredEntities"]);
                view.ids.push(Reference::new(id?));
                view.add_entities([changes?].into_iter(), referred);
            }
            Type::Delete => view.ids.extend(entities?.items().map(Reference::new)),
            Type::V1Upsert | Type::V1PartialUpdate | Type::V1Delete => {}
        }
        Some(view)
    }

    pub(crate) fn is_upsert(&self) -> bool {
        matches!(self.kind, Type::Create | Type::FullUpdate)
    }

    pub(crate) fn links_of(&self, member: &Member<'d, 'a>) -> &[Link<'d, 'a>] {
        &self.links[member.links.clone()]
    }

    pub(crate) fn ends_of(&self, link: &Link<'d, 'a>) -> &[End<'d, 'a>] {
        &self.ends[link.ends.clone()]
    }

    /// How the entity at a link's end is looked up. As in Atlas, a guid counts before a name.
    pub(crate) fn target_of(&self, end: &End<'d, 'a>) -> Option<Target> {
        if let Some(place) = end.member {
            return self.entities[place].target();
        }
        match end.reference.assigned_guid() {
            Some(guid) => Some(Target::Guid(guid.into())),
            None => Target::by_name(&end.reference),
        }
    }

    /// The places of the entities that Atlas writes: the top-level ones, and the referred ones that those reach by guid.
    pub(crate) fn written(&self) -> Vec<usize> {
        let mut is_written: Vec<_> = self.entities.iter().map(|member| member.is_top_level).collect();
        let mut written: Vec<_> = (0..is_written.len()).filter(|place| is_written[*place]).collect();
        let mut next = 0;
        while next < written.len() && written.len() < self.entities.len() {
            for place in self.reached_by(&self.entities[written[next]]) {
                if !is_written[place] {
                    is_written[place] = true;
                    written.push(place);
                }
            }
            next += 1;
        }
        written
    }

    fn reached_by(&self, member: &Member<'d, 'a>) -> Vec<usize> {
        let ends = self.links_of(member).iter().flat_map(|link| self.ends_of(link));
        let mut places: Vec<_> = ends.filter_map(|end| end.member).collect();
        // A struct or a map may hold references too.
        let is_container = |value: &Node<'_, '_>| matches!(value.kind(), Kind::Array | Kind::Object);
        let mut unread: Vec<_> = member.attributes().map(|(_, value)| value).filter(is_container).collect();
        while let Some(value) = unread.pop() {
            match Reference::among_attributes(value) {
                Some(reference) => places.extend(self.member_at(&reference)),
                None => unread.extend(value.items().chain(value.values()).filter(is_container)),
            }
        }
        places
    }

    fn add_entities(&mut self, top_level: impl Iterator<Item = Node<'d, 'a>>, referred: Option<Node<'d, 'a>>) {
        for node in top_level {
            self.add_member(node, None);
        }
        if let Some(referred) = referred {
            self.make_room_for(referred.values().count());
            for (guid, node) in referred.members() {
                self.add_member(node, Some(guid));
            }
        }
        for place in 0..self.entities.len() {
            let start = self.links.len();
            self.add_links(place);
            self.entities[place].links = start..self.links.len();
        }
    }

    /// Most referred entities are children, with one link to their parent and a place in its list.
    fn make_room_for(&mut self, referred: usize) {
        self.entities.reserve(referred);
        self.by_guid.reserve(referred);
        self.links.reserve(referred);
        self.ends.reserve(2 * referred);
    }

    /// `key` is the guid under which a referred entity stands.
    fn add_member(&mut self, node: Node<'d, 'a>, key: Option<Cow<'a, str>>) {
        let [guid, type_name, attributes, relationships] =
            node.fields(["guid", "typeName", "attributes", "relationshipAttributes"]);
        let is_top_level = key.is_none();
        let guid = key.or_else(|| guid?.text()).filter(|guid| !guid.is_empty());
        if let Some(guid) = &guid {
            self.by_guid.entry(guid.clone()).or_insert(self.entities.len());
        }
        self.entities.push(Member {
            node,
            type_name: type_name.and_then(Node::text).unwrap_or_default(),
            name: attributes.and_then(|attributes| attributes.field(QUALIFIED_NAME)?.text()),
            assigned_guid: guid.filter(|guid| !is_temporary(guid)),
            is_top_level,
            attributes,
            relationships,
            links: 0..0,
        });
    }

    fn add_links(&mut self, place: usize) {
        let Member { attributes, relationships, .. } = self.entities[place];
        if let Some(relationships) = relationships {
            for (attribute, value) in relationships.members() {
                self.add_link(attribute, value, false);
            }
        }
        let Some(attributes) = attributes else { return };
        for (attribute, value) in attributes.members() {
            let first = if value.kind() == Kind::Array { value.items().next() } else { Some(value) };
            let is_link = first.is_none_or(|first| Reference::among_attributes(first).is_some());
            if is_link {
                self.add_link(attribute, value, true);
            }
        }
    }

    fn add_link(&mut self, attribute: Cow<'a, str>, value: Node<'d, 'a>, is_among_attributes: bool) {
        let start = self.ends.len();
        for node in value.items().chain([value]).filter(|node| node.kind() == Kind::Object) {
            let reference = Reference::new(node);
            let member = self.member_at(&reference);
            self.ends.push(End { reference, member });
        }
        self.links.push(Link { attribute, value, is_among_attributes, ends: start..self.ends.len() });
    }

    fn member_at(&self, reference: &Reference<'d, 'a>) -> Option<usize> {
        self.by_guid.get(&reference.guid?.text()?).copied()
    }
}

impl<'d, 'a> Member<'d, 'a> {
    /// All that stands under `attributes`, links included.
    pub(crate) fn attributes(&self) -> impl Iterator<Item = (Cow<'a, str>, Node<'d, 'a>)> + use<'d, 'a> {
        self.attributes.into_iter().flat_map(Node::members)
    }

    /// `None` if it has neither a qualified name nor an assigned guid.
    pub(crate) fn target(&self) -> Option<Target> {
        if let Some(name) = &self.name {
            return Some(Target::named(&self.type_name, name));
        }
        let guid = self.assigned_guid.as_deref()?;
        Some(Target::Guid(guid.into()))
    }
}
