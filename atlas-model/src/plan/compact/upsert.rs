//! An upsert as the entities that Atlas would write for it, with every link by name.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use crate::reference::{QUALIFIED_NAME, is_temporary};
use crate::schema::{Attribute, Category, Schema, Type, ValueType};
use crate::{Entity, Notification, Object, Value};

#[derive(Debug, Clone)]
pub struct Write {
    pub name: String,
    /// With no guid. All its links are relationship attributes.
    pub entity: Entity,
    pub is_top_level: bool,
    pub links: Vec<Link>,
    /// The attributes that hold structs.
    structs: Vec<String>,
}

#[derive(Debug, Clone)]
pub struct Link {
    pub attribute: Arc<Attribute>,
    pub far_end: FarEnd,
    pub targets: Vec<Target>,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct FarEnd {
    /// Whether a target can have only one such link.
    pub is_single: bool,
    /// Whether a target is deleted with its link.
    pub is_owned: bool,
}

#[derive(Debug, Clone)]
pub struct Target {
    pub type_name: String,
    pub name: String,
    /// Those that the link may be of.
    pub relationships: Vec<Arc<str>>,
    /// Whether the event only names it, and it may be some entity's child.
    pub is_named_child: bool,
}

/// Keeps what it has worked out from the types.
#[derive(Default)]
pub struct Reader {
    far_ends: HashMap<Arc<Attribute>, FarEnd>,
    may_be_child: HashMap<String, bool>,
}

/// One event, while it is read.
struct Event<'e> {
    schema: &'e Schema,
    by_guid: HashMap<&'e str, &'e Entity>,
    reached: HashSet<&'e str>,
    entities: Vec<&'e Entity>,
    named: HashSet<&'e str>,
}

impl Reader {
    /// Its user and its entities; `None` unless it is a plain upsert.
    pub fn read(&mut self, json: &[u8], schema: &Schema) -> Option<(Option<String>, Vec<Write>)> {
        let (Notification::Create(upsert) | Notification::FullUpdate(upsert)) =
            str::from_utf8(json).ok()?.parse().ok()?
        else {
            return None;
        };
        let list = &upsert.entities;
        let top_level = list.entities.iter().filter_map(|entity| Some((entity.guid.as_deref()?, entity)));
        let mut event = Event {
            schema,
            by_guid: top_level
                .clone()
                .chain(list.referred_entities.iter().map(|(guid, entity)| (guid.as_str(), entity)))
                .collect(),
            reached: top_level.map(|(guid, _)| guid).collect(),
            entities: list.entities.iter().collect(),
            named: HashSet::new(),
        };
        let mut writes = Vec::new();
        while let Some(entity) = event.entities.get(writes.len()).copied() {
            writes.push(self.read_entity(entity, writes.len() < list.entities.len(), &mut event)?);
        }
        // Atlas has rules of its own for a name that stands twice, or that an event both writes and refers to.
        let mut names = HashSet::new();
        let is_plain =
            writes.iter().all(|write| names.insert(&write.name) && !event.named.contains(write.name.as_str()));
        (is_plain && !writes.is_empty()).then(|| (upsert.user.clone(), writes))
    }

    fn read_entity<'e>(&mut self, given: &'e Entity, is_top_level: bool, event: &mut Event<'e>) -> Option<Write> {
        let own_type = event.schema.get(&given.type_name).filter(|it| is_known_by_name_alone(it))?;
        if given.guid.as_deref().is_some_and(|guid| !is_temporary(guid))
            || is_ignored_by_default(given)
            || given.extra.get("isIncomplete") == Some(&Value::Bool(true))
        {
            return None;
        }
        let entity =
            Entity { guid: None, attributes: Object::new(), relationship_attributes: Object::new(), ..given.clone() };
        let mut write = Write {
            name: given.qualified_name()?.into(),
            entity,
            is_top_level,
            links: Vec::new(),
            structs: Vec::new(),
        };
        for (values, is_for_links) in [(&given.relationship_attributes, true), (&given.attributes, false)] {
            // Atlas ignores the others.
            for (attribute, value) in
                values.iter().filter_map(|(name, value)| Some((own_type.attributes.get(name.as_str())?, value)))
            {
                let name = attribute.name.to_string();
                match (attribute.relationships.is_empty(), is_for_links) {
                    (true, true) => {}
                    (true, false) => {
                        write.structs.extend(holds_structs(attribute, event.schema)?.then(|| name.clone()));
                        write.entity.attributes.insert(name, value.clone());
                    }
                    (false, false) if *value == Value::Null => {}
                    (false, _) => {
                        let (link, by_name) = self.read_link(attribute, value, event)?;
                        // Under `attributes`, the consumer treats children and a Hive process's sides in ways of its own.
                        let is_hive_process = ["hive_process", "hive_column_lineage"].contains(&&*given.type_name);
                        let is_odd = (link.far_end.is_owned || is_hive_process) && !is_for_links;
                        if write.entity.relationship_attributes.insert(name, by_name).is_some() || is_odd {
                            return None;
                        }
                        write.links.push(link);
                    }
                }
            }
        }
        // Or the consumer fills it in, with a link that we would not know of.
        let is_given =
            |name: &Arc<str>| write.entity.relationship_attributes.get(&**name).is_some_and(|it| *it != Value::Null);
        mandatory_links(own_type).all(is_given).then_some(write)
    }

    fn read_link<'e>(
        &mut self,
        attribute: &Arc<Attribute>,
        value: &'e Value,
        event: &mut Event<'e>,
    ) -> Option<(Link, Value)> {
        let given = match value {
            Value::Null => &[],
            value => value.as_array().unwrap_or(std::slice::from_ref(value)),
        };
        let read = given.iter().map(|reference| self.read_reference(attribute, reference, event));
        let (targets, mut references): (Vec<_>, Vec<_>) = read.collect::<Option<Vec<_>>>()?.into_iter().unzip();
        let far_end = *self.far_ends.entry(attribute.clone()).or_insert_with(|| far_end(attribute, event.schema));
        let by_name =
            if value.as_array().is_some() { Value::Array(references) } else { references.pop().unwrap_or_default() };
        Some((Link { attribute: attribute.clone(), far_end, targets }, by_name))
    }

    fn read_reference<'e>(
        &mut self,
        attribute: &Attribute,
        reference: &'e Value,
        event: &mut Event<'e>,
    ) -> Option<(Target, Value)> {
        let text = |key| reference.get(key).and_then(Value::as_str).filter(|text| !text.is_empty());
        let guid = match reference.get("guid") {
            Some(Value::Number(guid)) => Some(guid.as_str()),
            _ => text("guid"),
        };
        let (type_name, name, is_named_child) = if let Some(guid) = guid {
            let target = *event.by_guid.get(guid).filter(|_| is_temporary(guid))?;
            event.entities.extend(event.reached.insert(guid).then_some(target));
            (target.type_name.as_str(), target.qualified_name()?, false)
        } else {
            let Value::Object(ids) = reference.get("uniqueAttributes")? else { return None };
            let (type_name, name) = (text("typeName")?, ids.get(QUALIFIED_NAME).filter(|_| ids.len() == 1)?.as_str()?);
            event.named.insert(name);
            let subtypes = || event.schema.of_category(Category::Entity).filter(|it| it.may_be(type_name));
            let may_be_child = self.may_be_child.entry(type_name.into());
            (
                type_name,
                name,
                *may_be_child.or_insert_with(|| subtypes().any(|it| mandatory_links(it).next().is_some())),
            )
        };
        let named = attribute.relationships.iter().find(|known| Some(&***known) == text("relationshipType"));
        let relationships = named.map_or_else(|| attribute.relationships.clone(), |named| vec![named.clone()]);
        let kept = ["relationshipType", "relationshipAttributes"]
            .into_iter()
            .filter_map(|key| Some((key.into(), reference.get(key)?.clone())));
        let ids = Object::from([(QUALIFIED_NAME.into(), name.into())]);
        let by_name: Object =
            kept.chain([("typeName".into(), type_name.into()), ("uniqueAttributes".into(), ids.into())]).collect();
        Some((Target { type_name: type_name.into(), name: name.into(), relationships, is_named_child }, by_name.into()))
    }
}

impl Write {
    /// Whether `earlier` sets all that it does. Only then does sending `earlier` again undo it.
    pub fn sets_no_more_than(&self, earlier: &Entity) -> bool {
        self.entity.attributes.keys().all(|name| earlier.attributes.contains_key(name))
            && (self.entity.custom_attributes.is_none() || earlier.custom_attributes.is_some())
    }

    /// Whether writing it alone leaves each struct as writing it after `earlier` does.
    pub fn replaces_structs_of(&self, earlier: &Entity) -> bool {
        let pairs =
            self.structs.iter().filter_map(|name| self.entity.attributes.get(name).zip(earlier.attributes.get(name)));
        pairs.into_iter().all(|(later, earlier)| covers(later, earlier))
    }
}

fn covers(later: &Value, earlier: &Value) -> bool {
    match (later, earlier) {
        (Value::Object(later), Value::Object(earlier)) => {
            earlier.iter().all(|(key, old)| later.get(key).is_some_and(|new| covers(new, old)))
        }
        (Value::Array(later), Value::Array(earlier)) => {
            later.len() == earlier.len() && later.iter().zip(earlier).all(|(new, old)| covers(new, old))
        }
        (_, Value::Object(_) | Value::Array(_)) => false,
        _ => true,
    }
}

/// The consumer takes such a table out of its message, and a guid that stood for it would then fail all the rest.
fn is_ignored_by_default(entity: &Entity) -> bool {
    let name = entity.qualified_name().filter(|_| entity.type_name.starts_with("hive_")).unwrap_or_default();
    ["_dummy_database", "_dummy_table", "values__tmp__table__"].iter().any(|part| name.to_lowercase().contains(part))
}

fn is_known_by_name_alone(own_type: &Type) -> bool {
    let mut unique = own_type.attributes.values().filter(|it| it.is_unique).map(|it| &*it.name);
    own_type.category == Category::Entity
        && !own_type.is_partly_hidden
        && unique.next() == Some(QUALIFIED_NAME)
        && unique.next().is_none()
}

/// A child's link to its owner is one.
fn mandatory_links(own_type: &Type) -> impl Iterator<Item = &Arc<str>> {
    own_type
        .mandatory
        .iter()
        .filter(|name| own_type.attributes.get(*name).is_some_and(|it| !it.relationships.is_empty()))
}

/// `None` if it may hold references, which have no relationship to tell their effect.
fn holds_structs(attribute: &Attribute, schema: &Schema) -> Option<bool> {
    let (mut unread, mut seen, mut has_struct) =
        (Vec::from_iter(attribute.value_type.innermost_name()), HashSet::new(), false);
    while let Some(name) = unread.pop() {
        match schema.get(name).filter(|it| matches!(it.category, Category::Enum | Category::Struct))? {
            named if named.category == Category::Struct && seen.insert(name) => {
                has_struct = true;
                unread.extend(named.attributes.values().filter_map(|field| field.value_type.innermost_name()));
            }
            _ => {}
        }
    }
    Some(has_struct)
}

/// The worst case, for a relationship that cannot be read.
fn far_end(near: &Attribute, schema: &Schema) -> FarEnd {
    let mut found = FarEnd::default();
    for relationship in &near.relationships {
        let ends = schema.get(relationship).into_iter().flat_map(|it| &it.elements).filter_map(|name| schema.get(name));
        let attributes = ends.flat_map(|end| end.attributes.values());
        let far: Vec<_> =
            attributes.filter(|it| it.name != near.name && it.relationships.contains(relationship)).collect();
        found.is_single |= far.is_empty() || far.iter().any(|it| !matches!(it.value_type, ValueType::List(_)));
        found.is_owned |= far.is_empty() || far.iter().any(|it| it.is_mandatory);
    }
    found
}
