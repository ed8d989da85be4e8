//! One table as the source has it, in the entities that emitting it would write.

use atlas_model::internal::event::Submission;
use atlas_model::internal::json::Json;
use atlas_model::internal::plan::{Target, link_to_owner};
use atlas_model::{Entity, Notification, Value};
use serde::{Deserialize, Serialize};

use crate::emit::Intake;
use crate::memo::Memo;
use crate::settings::EmitSettings;
use crate::{Error, ErrorKind};

const ZSTD_LEVEL: i32 = 1;

/// Its entities have no guids, and refer to each other by name.
pub struct Wanted {
    /// The table, topic or database, and then its columns, storage and keys.
    pub own: Vec<Entity>,
    /// What those need to exist, such as their database. These are only ever created.
    pub needed: Vec<Entity>,
}

/// The same in about a kilobyte.
pub struct Packed {
    pub target: Target,
    pub digests: Digests,
    compressed: Box<[u8]>,
}

/// Its JSON is a stored format.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Digests {
    /// Of the names and the links of its own entities.
    pub shape: u32,
    /// Of each of them.
    pub values: Vec<u32>,
}

impl Wanted {
    /// `None` if the settings leave it out.
    pub fn of(submission: &Submission<'_>, settings: &EmitSettings, scratch: &Memo) -> Result<Option<Self>, Error> {
        let aliased = match submission {
            Submission::Description(builder) if builder.is_definition() => {
                Some(Submission::Description(settings.engines.aliases.apply_to_builder(builder)?))
            }
            Submission::Hive(_) => None,
            _ => {
                let why = "a sync takes only the builders hive_table, hive_database, rdbms_table and kafka_topic";
                return Err(Error::new(ErrorKind::InvalidEvent, why));
            }
        };
        let submission = aliased.as_ref().unwrap_or(submission);
        let mut lists = Vec::new();
        for event in Intake::collect(settings, scratch, |intake| intake.add(submission))?.iter().rev() {
            if let Notification::Create(upsert) | Notification::FullUpdate(upsert) = event.json().parse()? {
                lists.push(upsert.entities);
            }
        }
        // The last event has the whole table, and an earlier one says only that it has no partition keys.
        let mut newest_first = lists.into_iter();
        let Some(whole) = newest_first.next() else { return Ok(None) };
        let mut all: Vec<_> = whole.entities.into_iter().chain(whole.referred_entities.into_values()).collect();
        let Some(root) = all.first_mut() else { return Ok(None) };
        for earlier in newest_first.flat_map(|list| list.entities) {
            for (name, links) in earlier.relationship_attributes {
                root.relationship_attributes.entry(name).or_insert(links);
            }
        }
        let is_ignored = match submission {
            Submission::Description(builder) => builder.id(&settings.engines.namespace)?.type_name != root.type_name,
            _ => false,
        };
        Ok((!is_ignored).then(|| Self::from_entities(all)))
    }

    /// The first is the table.
    fn from_entities(mut all: Vec<Entity>) -> Self {
        for entity in &mut all {
            remove_guids(entity);
        }
        let root_name = all.first().and_then(Entity::qualified_name).map(String::from);
        let is_child = |entity: &Entity| {
            let owner = link_to_owner(&entity.type_name).and_then(|link| entity.relationship_attributes.get(link));
            owner.and_then(Value::qualified_name) == root_name.as_deref()
        };
        let rest = all.split_off(1);
        let (children, needed): (Vec<_>, _) = rest.into_iter().partition(is_child);
        all.extend(children);
        Self { own: all, needed }
    }

    pub fn root(&self) -> Option<&Entity> {
        self.own.first()
    }

    pub fn pack(&self) -> Result<Packed, Error> {
        let target = self.root().and_then(Target::of_entity).ok_or_else(|| Error::io("a table has no name"))?;
        let lines: Vec<_> = self.own.iter().chain(&self.needed).map(Entity::to_string).collect();
        let mut shape = crc32fast::Hasher::new();
        for entity in &self.own {
            shape.update(entity.qualified_name().unwrap_or_default().as_bytes());
            shape.update(entity.relationship_attributes.write().to_string().as_bytes());
        }
        let values = lines[..self.own.len()].iter().map(|line| crc32fast::hash(line.as_bytes())).collect();
        let compressed = zstd::bulk::compress(lines.join("\n").as_bytes(), ZSTD_LEVEL)
            .map_err(|error| Error::io(error.to_string()))?;
        Ok(Packed { target, digests: Digests { shape: shape.finalize(), values }, compressed: compressed[..].into() })
    }
}

impl Packed {
    pub fn unpack(&self) -> Result<Wanted, Error> {
        let text = zstd::decode_all(&self.compressed[..]).map_err(|error| Error::io(error.to_string()))?;
        let mut own = text.split(|byte| *byte == b'\n').map(Entity::parse).collect::<Result<Vec<_>, _>>()?;
        let needed = own.split_off(self.digests.values.len());
        Ok(Wanted { own, needed })
    }
}

/// A builder's references have names too.
fn remove_guids(entity: &mut Entity) {
    entity.guid = None;
    for reference in references_mut(entity) {
        if let Value::Object(fields) = reference {
            fields.remove("guid");
        }
    }
}

pub fn references_mut(entity: &mut Entity) -> impl Iterator<Item = &mut Value> {
    entity.relationship_attributes.values_mut().flat_map(|value| match value {
        Value::Array(items) => items.iter_mut(),
        one => std::slice::from_mut(one).iter_mut(),
    })
}
