//! Type definitions, with their inheritance worked out and all else left behind.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use crate::Error;
use crate::json::{Document, Kind, Node};

/// Every server has it, so a list without it is a part of the types at best.
const ROOT_TYPE: &str = "Referenceable";
const MAX_NESTING: usize = 16;

/// A server's types.
#[derive(Debug, Default)]
pub struct Schema {
    types: HashMap<Arc<str>, Type>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Category {
    Enum,
    Struct,
    Classification,
    Entity,
    Relationship,
    /// It exists, but the login may not read it.
    #[default]
    Hidden,
}

#[derive(Debug, Default)]
pub(crate) struct Type {
    pub name: Arc<str>,
    pub category: Category,
    /// Its own name is among these.
    pub supertypes: Vec<Arc<str>>,
    /// Whether a supertype is hidden, so that it may have more attributes and supertypes than are known.
    pub is_partly_hidden: bool,
    /// With the inherited ones, and those that relationships give it.
    pub attributes: HashMap<Arc<str>, Arc<Attribute>>,
    /// The names of the mandatory ones, sorted.
    pub mandatory: Vec<Arc<str>>,
    /// An enum's values, or the types at a relationship's two ends.
    pub elements: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct Attribute {
    pub name: Arc<str>,
    pub value_type: ValueType,
    pub is_mandatory: bool,
    pub is_unique: bool,
    /// Whether the order of its items means nothing.
    pub is_set: bool,
    /// Whether Atlas stores a value of the type's choosing in place of null.
    pub has_default: bool,
    /// Whether an update may add to its keys or links, in place of replacing them.
    pub accumulates: bool,
    pub min_count: usize,
    pub max_count: usize,
    /// The relationships that it stands for. One name can serve several.
    pub relationships: Vec<Arc<str>>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) enum ValueType {
    /// Atlas takes anything for a string.
    Text,
    Boolean,
    /// With its number of bits.
    Integer(u32),
    Float,
    Double,
    BigNumber,
    Date,
    List(Box<ValueType>),
    Map(Box<ValueType>),
    /// An enum, a struct or an entity type.
    Named(Arc<str>),
    /// One reference or a list of them, depending on which of its relationships Atlas picks.
    References,
}

impl Schema {
    /// Reads Atlas's answer to `GET v2/types/typedefs`.
    ///
    /// # Errors
    /// If it is not that, or lacks the types that every server has.
    pub fn parse(json: &[u8]) -> Result<Self, Error> {
        let document = Document::parse(json)?;
        let root = document.root().require(Kind::Object)?;
        let mut defs = HashMap::new();
        for (key, category) in [
            ("enumDefs", Category::Enum),
            ("structDefs", Category::Struct),
            ("classificationDefs", Category::Classification),
            ("entityDefs", Category::Entity),
            ("relationshipDefs", Category::Relationship),
        ] {
            for def in root.field(key).into_iter().flat_map(Node::items) {
                let name = def.field("name").and_then(Node::text).ok_or_else(|| def.missing("name"))?;
                defs.insert(Arc::<str>::from(name), TypeJson { category, node: def });
            }
        }
        if !defs.contains_key(ROOT_TYPE) {
            return Err(Error::invalid(format!(
                "{ROOT_TYPE} is not among them, so they are not all of a server's types"
            )));
        }
        let mut resolver = TypeResolver { defs: &defs, attributes: HashSet::new() };
        let types = defs.keys().map(|name| (name.clone(), resolver.resolve(name))).collect();
        Ok(Self { types })
    }

    /// Notes a type that exists, but whose definition could not be read. Whatever uses it passes.
    pub fn add_hidden(&mut self, name: &str) {
        self.types.entry(name.into()).or_insert_with(|| Type { name: name.into(), ..Type::default() });
    }

    /// Whether it has a type of this name, hidden or not.
    pub fn has(&self, name: &str) -> bool {
        self.types.contains_key(name)
    }

    /// How many types it has.
    pub fn count(&self) -> usize {
        self.types.len()
    }

    pub(crate) fn get(&self, name: &str) -> Option<&Type> {
        self.types.get(name)
    }

    /// An attribute, and the fields of the structs that it holds, at any depth.
    pub(crate) fn with_fields<'s>(&'s self, attribute: &'s Attribute) -> Vec<&'s Attribute> {
        let mut found = vec![attribute];
        let mut seen = HashSet::new();
        let mut next = 0;
        while let Some(attribute) = found.get(next) {
            if let Some(held) = self.held_by(attribute)
                && held.category == Category::Struct
                && seen.insert(&held.name)
            {
                found.extend(held.attributes.values().map(|field| &**field));
            }
            next += 1;
        }
        found
    }

    /// The type of its value or its items, unless that is a primitive or unknown one.
    pub(crate) fn held_by(&self, attribute: &Attribute) -> Option<&Type> {
        self.get(attribute.value_type.innermost_name()?)
    }

    pub(crate) fn of_category(&self, category: Category) -> impl Iterator<Item = &Type> {
        self.types.values().filter(move |known| known.category == category)
    }
}

impl Type {
    /// The attribute of this name, if it is a link.
    pub(crate) fn link(&self, name: &str) -> Option<&Arc<Attribute>> {
        self.attributes.get(name).filter(|attribute| attribute.is_link())
    }

    /// Whether it is this type or a subtype of it, or that cannot be ruled out.
    pub(crate) fn may_be(&self, supertype: &str) -> bool {
        self.supertypes.iter().any(|name| **name == *supertype)
            || self.is_partly_hidden
            || self.category == Category::Hidden
    }
}

/// One type's definition, as the server gave it.
struct TypeJson<'d, 'a> {
    category: Category,
    node: Node<'d, 'a>,
}

struct TypeResolver<'r, 'd, 'a> {
    defs: &'r HashMap<Arc<str>, TypeJson<'d, 'a>>,
    /// Each is kept once, however many types inherit it.
    attributes: HashSet<Arc<Attribute>>,
}

/// What the definitions of a type and of its supertypes say together.
#[derive(Default)]
struct Inherited {
    supertypes: Vec<Arc<str>>,
    is_partly_hidden: bool,
    attributes: HashMap<Arc<str>, Attribute>,
    /// The attributes that Atlas computes from others.
    computed: HashSet<String>,
    /// The links that an update adds to. It is the text of JSON lists of names.
    appended_links: String,
}

impl TypeResolver<'_, '_, '_> {
    fn resolve(&mut self, name: &Arc<str>) -> Type {
        let Inherited { supertypes, is_partly_hidden, mut attributes, computed, appended_links } = self.inherited(name);
        let mut resolved = Type { name: name.clone(), supertypes, is_partly_hidden, ..Type::default() };
        let Some(def) = self.defs.get(name) else { return resolved };
        resolved.category = def.category;
        resolved.elements = elements_of(def.node);
        for mut link in items(def.node.field("relationshipAttributeDefs")).map(Attribute::read) {
            if let Some(earlier) = attributes.remove(&link.name) {
                link = link.merge(earlier);
            }
            attributes.insert(link.name.clone(), link);
        }
        for mut attribute in attributes.into_values() {
            attribute.is_mandatory &= !computed.contains(&*attribute.name);
            attribute.accumulates |= appended_links.split('"').any(|name| *name == *attribute.name);
            if attribute.is_mandatory {
                resolved.mandatory.push(attribute.name.clone());
            }
            let shared = self.share(attribute);
            resolved.attributes.insert(shared.name.clone(), shared);
        }
        resolved.mandatory.sort();
        resolved
    }

    fn inherited(&self, name: &Arc<str>) -> Inherited {
        let mut inherited = Inherited::default();
        let mut unread = vec![name.clone()];
        while let Some(next) = unread.pop() {
            if inherited.supertypes.contains(&next) {
                continue;
            }
            inherited.supertypes.push(next.clone());
            let Some(def) = self.defs.get(&next) else {
                inherited.is_partly_hidden = true;
                continue;
            };
            let [supertypes, own, options] = def.node.fields(["superTypes", "attributeDefs", "options"]);
            unread.extend(items(supertypes).filter_map(Node::text).map(Arc::from));
            for attribute in items(own).map(Attribute::read) {
                inherited.attributes.entry(attribute.name.clone()).or_insert(attribute);
            }
            if let Some(options) = options {
                inherited.add_options(options);
            }
        }
        inherited
    }

    fn share(&mut self, attribute: Attribute) -> Arc<Attribute> {
        if let Some(known) = self.attributes.get(&attribute) {
            return known.clone();
        }
        let shared = Arc::new(attribute);
        self.attributes.insert(shared.clone());
        shared
    }
}

impl Inherited {
    fn add_options(&mut self, options: Node<'_, '_>) {
        if let Some(names) = options.field("appendRelationshipsOnPartialUpdate").and_then(Node::text) {
            self.appended_links.push_str(&names);
        }
        for (key, _) in options.members() {
            if let Some(attribute) = key.strip_prefix("dynAttribute:") {
                self.computed.insert(attribute.into());
            }
        }
    }
}

/// An enum's values, or the types at a relationship's two ends.
fn elements_of(def: Node<'_, '_>) -> Vec<String> {
    let [elements, first_end, second_end] = def.fields(["elementDefs", "endDef1", "endDef2"]);
    let values = items(elements).filter_map(|element| element.field("value"));
    let end_types = [first_end, second_end].into_iter().flatten().filter_map(|end| end.field("type"));
    values.chain(end_types).filter_map(Node::text).map(Into::into).collect()
}

impl Attribute {
    pub(crate) fn is_link(&self) -> bool {
        !self.relationships.is_empty()
    }

    fn read(def: Node<'_, '_>) -> Self {
        let text = |key| def.field(key).and_then(Node::text).unwrap_or_default();
        let is_true = |key| def.field(key).is_some_and(|flag| flag.raw() == "true");
        let count = |key| def.field(key).and_then(Node::integer).and_then(|count| usize::try_from(count).ok());
        let relationship = text("relationshipTypeName");
        let is_mandatory = !is_true("isOptional");
        let is_counted = relationship.is_empty() && matches!(&*text("cardinality"), "LIST" | "SET");
        let min_count = if is_counted && is_mandatory { count("valuesMinCount").unwrap_or(1).max(1) } else { 0 };
        let max_count = match count("valuesMaxCount") {
            Some(most) if is_counted && most > 1 => most,
            _ => usize::MAX,
        };
        Self {
            name: text("name").into(),
            value_type: ValueType::parse(&text("typeName"), MAX_NESTING),
            is_mandatory,
            is_unique: is_true("isUnique"),
            is_set: text("cardinality") == "SET",
            has_default: !text("defaultValue").is_empty(),
            accumulates: def.field("options").and_then(|options| options.field("isAppendOnPartialUpdate")).is_some(),
            min_count,
            max_count,
            relationships: if relationship.is_empty() { Vec::new() } else { vec![relationship.into()] },
        }
    }

    /// Merges a link with an earlier attribute or link of the same name.
    fn merge(mut self, earlier: Self) -> Self {
        if !earlier.is_link() {
            return Self { is_mandatory: self.is_mandatory || earlier.is_mandatory, ..self };
        }
        let is_list = |value_type: &ValueType| matches!(value_type, ValueType::List(_));
        if earlier.value_type == ValueType::References || is_list(&self.value_type) != is_list(&earlier.value_type) {
            self.value_type = ValueType::References;
        }
        self.relationships.extend(earlier.relationships);
        Self { is_mandatory: self.is_mandatory && earlier.is_mandatory, ..self }
    }
}

impl ValueType {
    /// The name of the type of its items, or else its own, unless that is a primitive one.
    pub(crate) fn innermost_name(&self) -> Option<&str> {
        match self {
            Self::List(inner) | Self::Map(inner) => inner.innermost_name(),
            Self::Named(name) => Some(name),
            _ => None,
        }
    }

    pub(super) fn parse(name: &str, nesting_left: usize) -> Self {
        if nesting_left == 0 {
            return Self::Text;
        }
        let inner = |name: &str| Box::new(Self::parse(name.trim(), nesting_left - 1));
        match name.strip_suffix('>').and_then(|name| name.split_once('<')) {
            Some(("array", item)) => Self::List(inner(item)),
            Some(("map", pair)) => {
                let value = pair.split_once(',').map_or("string", |(_, value)| value);
                Self::Map(inner(value))
            }
            _ => Self::parse_simple(name),
        }
    }

    /// For a type that is neither a list nor a map.
    fn parse_simple(name: &str) -> Self {
        match name {
            "string" => Self::Text,
            "boolean" => Self::Boolean,
            "byte" => Self::Integer(8),
            "short" => Self::Integer(16),
            "int" => Self::Integer(32),
            "long" => Self::Integer(64),
            "float" => Self::Float,
            "double" => Self::Double,
            "biginteger" | "bigdecimal" => Self::BigNumber,
            "date" => Self::Date,
            _ => Self::Named(name.into()),
        }
    }
}

fn items<'d, 'a>(list: Option<Node<'d, 'a>>) -> impl Iterator<Item = Node<'d, 'a>> {
    list.into_iter().flat_map(Node::items)
}
