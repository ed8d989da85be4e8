//! An upsert as the entities that Atlas would write for it, with every link by name. Values stay the text that they were.

use std::borrow::Cow;
use std::sync::Arc;

use super::names::{Name, Names};
use super::types::{Contents, FarEnd, TypeFacts};
use crate::json::{Kind, Node};
use crate::plan::view::{End, Link, Member, View};
use crate::schema::{Attribute, Schema, Type};

/// The consumer takes a table with one of these in its name out of its message, and a guid that stood for it would then
/// fail all the rest.
const IGNORED_BY_DEFAULT: [&str; 3] = ["_dummy_database", "_dummy_table", "values__tmp__table__"];

/// Room for this many attributes is reserved for each entity.
const USUAL_ATTRIBUTES: usize = 8;

/// One entity of an upsert.
pub(crate) struct Write<'a> {
    pub name: Name,
    pub type_name: Arc<str>,
    pub is_top_level: bool,
    pub values: Vec<AttributeValue<'a>>,
    pub links: Vec<Arc<ResolvedLink>>,
    pub custom_attributes: Option<&'a str>,
    /// Its tags, its labels and the like.
    pub other_fields: Vec<(Cow<'a, str>, &'a str)>,
}

/// An attribute that is no link.
pub(crate) struct AttributeValue<'a> {
    pub attribute: Arc<str>,
    pub json: &'a str,
    pub holds_structs: bool,
}

pub(crate) struct ResolvedLink {
    pub attribute: Arc<Attribute>,
    pub far_end: FarEnd,
    pub is_list: bool,
    pub targets: Vec<LinkTarget>,
}

pub(crate) struct LinkTarget {
    pub type_name: Arc<str>,
    pub name: Name,
    /// The place among the attribute's relationships of the one that the reference names.
    pub relationship: Option<usize>,
    /// The JSON of the link's own attributes.
    pub attributes: Option<Box<str>>,
    /// Whether the event only names it, and it may be some entity's child.
    pub is_named_child: bool,
}

impl ResolvedLink {
    /// The relationships that the link to this target may be of.
    pub(crate) fn relationships_to(&self, target: &LinkTarget) -> &[Arc<str>] {
        let all = &self.attribute.relationships;
        target.relationship.map_or(all, |place| &all[place..=place])
    }

    pub(crate) fn has_same_targets(&self, other: &Self) -> bool {
        let is_same = |(own, other): (&LinkTarget, &LinkTarget)| {
            own.name == other.name && own.relationship == other.relationship && own.attributes == other.attributes
        };
        self.is_list == other.is_list
            && self.targets.len() == other.targets.len()
            && self.targets.iter().zip(&other.targets).all(is_same)
    }
}

/// Reads one event.
pub(crate) struct UpsertReader<'r, 'd, 'a> {
    view: &'r View<'d, 'a>,
    schema: &'r Schema,
    names: &'r mut Names,
    types: &'r mut TypeFacts,
    /// The name of each of the view's entities.
    own_names: Vec<Option<Name>>,
    /// The names that the event refers to with no guid.
    only_named: Vec<Name>,
}

impl<'r, 'd, 'a> UpsertReader<'r, 'd, 'a> {
    /// `None` unless it is a plain upsert.
    pub(crate) fn read(
        view: &'r View<'d, 'a>,
        schema: &'r Schema,
        names: &'r mut Names,
        types: &'r mut TypeFacts,
    ) -> Option<Vec<Write<'a>>> {
        let own_names = view.entities.iter().map(|member| Some(names.number(member.name.as_ref()?))).collect();
        let mut reader = Self { view, schema, names, types, own_names, only_named: Vec::new() };
        let writes = view.written().into_iter().map(|place| reader.entity(place)).collect::<Option<Vec<_>>>()?;
        // Atlas has rules of its own for a name that stands twice, or that an event both writes and refers to.
        let mut written: Vec<_> = writes.iter().map(|write| write.name).collect();
        written.sort_unstable();
        written.dedup();
        let names_a_written = reader.only_named.iter().any(|name| written.binary_search(name).is_ok());
        let is_plain = !writes.is_empty() && written.len() == writes.len() && !names_a_written;
        is_plain.then_some(writes)
    }

    fn entity(&mut self, place: usize) -> Option<Write<'a>> {
        let member = &self.view.entities[place];
        let own_type = self.schema.get(&member.type_name)?;
        let facts = self.types.entity_type(&member.type_name, self.schema);
        if !facts.is_known_by_name || member.assigned_guid.is_some() || is_ignored_by_default(member) {
            return None;
        }
        let mut write = Write {
            name: self.own_names[place]?,
            type_name: facts.name.clone(),
            is_top_level: member.is_top_level,
            values: Vec::with_capacity(USUAL_ATTRIBUTES),
            links: Vec::new(),
            custom_attributes: None,
            other_fields: Vec::new(),
        };
        add_fields(&mut write, member.node)?;
        self.add_links(&mut write, member, own_type)?;
        self.add_values(&mut write, member, own_type)?;
        // Atlas's consumer fills in a mandatory link that is missing, and the run would not know of that link.
        let is_given = |name: &Arc<str>| {
            write.links.iter().any(|link| link.attribute.name == *name && (link.is_list || !link.targets.is_empty()))
        };
        let mandatory_links = &self.types.entity_type(&member.type_name, self.schema).mandatory_links;
        mandatory_links.iter().all(is_given).then_some(write)
    }

    fn add_values(&mut self, write: &mut Write<'a>, member: &Member<'d, 'a>, own_type: &Type) -> Option<()> {
        for (name, value) in member.attributes() {
            // Atlas ignores an attribute that the type lacks.
            let Some(attribute) = own_type.attributes.get(&*name) else { continue };
            if attribute.is_link() {
                let is_read = write.links.iter().any(|link| link.attribute.name == attribute.name);
                if is_read || value.kind() == Kind::Null {
                    continue;
                }
                return None;
            }
            let contents = self.types.contents(attribute, self.schema);
            if contents == Contents::Unknown {
                return None;
            }
            let holds_structs = contents == Contents::Structs;
            write.values.push(AttributeValue { attribute: attribute.name.clone(), json: value.raw(), holds_structs });
        }
        Some(())
    }

    fn add_links(&mut self, write: &mut Write<'a>, member: &Member<'d, 'a>, own_type: &Type) -> Option<()> {
        let view = self.view;
        for given in view.links_of(member) {
            let Some(attribute) = own_type.link(&given.attribute) else {
                // Atlas follows no guid there, though the view does.
                if view.ends_of(given).iter().any(|end| end.member.is_some()) {
                    return None;
                }
                continue;
            };
            let link = self.link(attribute, given)?;
            // Under `attributes`, the consumer treats children and a Hive process's sides in ways of its own.
            let is_hive_process = ["hive_process", "hive_column_lineage"].contains(&&*member.type_name);
            let is_treated_specially = given.is_among_attributes && (link.far_end.is_owned || is_hive_process);
            let is_given_twice = write.links.iter().any(|earlier| earlier.attribute.name == attribute.name);
            if is_treated_specially || is_given_twice {
                return None;
            }
            write.links.push(link.into());
        }
        Some(())
    }

    fn link(&mut self, attribute: &Arc<Attribute>, given: &Link<'d, 'a>) -> Option<ResolvedLink> {
        let ends = self.view.ends_of(given);
        let mut targets = Vec::with_capacity(ends.len());
        for end in ends {
            targets.push(self.target(attribute, end)?);
        }
        let far_end = self.types.far_end(attribute, self.schema);
        Some(ResolvedLink {
            attribute: attribute.clone(),
            far_end,
            is_list: given.value.kind() == Kind::Array,
            targets,
        })
    }

    fn target(&mut self, attribute: &Attribute, End { reference, member }: &End<'d, 'a>) -> Option<LinkTarget> {
        let (name, type_name) = match *member {
            Some(place) => (self.own_names[place]?, self.view.entities[place].type_name.clone()),
            None => {
                let has_other_ids = reference.unique_attributes?.values().nth(1).is_some();
                if reference.guid.is_some() || has_other_ids {
                    return None;
                }
                let name = self.names.number(&reference.qualified_name()?);
                self.only_named.push(name);
                (name, reference.type_name?.text()?)
            }
        };
        let [relationship, attributes] = reference.node.fields(["relationshipType", "relationshipAttributes"]);
        let relationship = match relationship.and_then(Node::text) {
            // Servers differ on one that the attribute does not have.
            Some(named) => Some(attribute.relationships.iter().position(|known| **known == *named)?),
            None => None,
        };
        let facts = self.types.entity_type(&type_name, self.schema);
        Some(LinkTarget {
            type_name: facts.name.clone(),
            name,
            relationship,
            attributes: attributes.map(|json| json.raw().into()),
            is_named_child: member.is_none() && facts.may_be_child,
        })
    }
}

/// `None` for an entity that says it is incomplete.
fn add_fields<'a>(write: &mut Write<'a>, entity: Node<'_, 'a>) -> Option<()> {
    for (key, value) in entity.members() {
        match &*key {
            "typeName" | "guid" | "attributes" | "relationshipAttributes" => {}
            _ if value.kind() == Kind::Null => {}
            "isIncomplete" if value.raw() == "true" => return None,
            "customAttributes" => write.custom_attributes = Some(value.raw()),
            _ => write.other_fields.push((key, value.raw())),
        }
    }
    Some(())
}

fn is_ignored_by_default(member: &Member<'_, '_>) -> bool {
    let name = member.name.as_deref().unwrap_or_default();
    if !member.type_name.starts_with("hive_") || !name.contains('_') {
        return false;
    }
    let name = name.to_ascii_lowercase();
    IGNORED_BY_DEFAULT.iter().any(|part| name.contains(part))
}
