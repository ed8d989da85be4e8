//! The fewest entities that make one stored table the wanted one.

use std::collections::HashSet;

use atlas_model::internal::plan::{
    Aspect, Certainty, CompareContext, Difference, DifferenceText, StoredLink, Target, difference, link_to_owner,
    owns_through,
};
use atlas_model::{Entity, Value};

use super::stale::Stale;
use super::wanted::Wanted;
use crate::Error;
use crate::catalog::{Catalog, Depth, Snapshot, Stored, is_shell, time_ms};
use crate::settings::EmitSettings;

/// People type these in the catalog.
const PEOPLES_TEXTS: [&str; 4] = ["description", "owner", "userDescription", "displayName"];
/// Of one table.
const MAX_DETAILS: usize = 20;

/// One table to compare.
pub struct Question {
    pub wanted: Wanted,
    /// The places among its own entities of those that may differ, if all else is known to be right.
    pub only: Option<Vec<usize>>,
}

#[derive(Default)]
pub struct Plan {
    /// Whether the catalog lacks the table.
    pub is_new: bool,
    /// Whether it is new and lists its children, which then come in its transaction however many they are.
    pub has_lists: bool,
    /// Of the table's own entities.
    pub upserts: Vec<Entity>,
    /// What those need, and the catalog lacks.
    pub needed: Vec<Entity>,
    /// Its children that the source no longer has.
    pub deletes: Vec<Target>,
    /// The same, with their tags, if they are to stay.
    pub stale: Vec<Stale>,
    pub details: Vec<String>,
    /// The table's, unless it is new.
    pub guid: String,
    /// The last change of any entity that was read, on the server's clock.
    pub modified_ms: i64,
    /// The same for the creation of those in `deletes`.
    pub newest_deleted_ms: i64,
    /// Why the table cannot be read, if that is so.
    pub unreadable: Option<String>,
}

pub struct Rules {
    /// Whom Atlas takes for the author of a sync's events.
    pub own_user: String,
    pub deletes: bool,
    pub settings: EmitSettings,
}

/// The catalog's side of some questions.
pub struct Reading<'c> {
    catalog: &'c mut Catalog,
    rules: &'c Rules,
    snapshot: Snapshot,
}

/// What is done with an entity's links.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Links {
    /// They were not read. Only the link to its owner is sent.
    Skipped,
    Compared,
    /// Its list of columns is sent too, even if nothing differs.
    ComparedAndListed,
}

impl Plan {
    fn creating(mut own: Vec<Entity>, needed: Vec<Entity>, has_lists: bool) -> Self {
        if !has_lists {
            for entity in &mut own {
                remove_lists(entity);
            }
        }
        Self { is_new: true, has_lists, upserts: own, needed, ..Self::default() }
    }

    /// It has nothing to send yet.
    fn changing(stored_root: &Entity) -> Self {
        let guid = stored_root.guid.clone().unwrap_or_default();
        let modified_ms = time_ms(stored_root, "updateTime").unwrap_or(0);
        Self { guid, modified_ms, ..Self::default() }
    }

    pub fn deleting(target: &Target) -> Self {
        Self { deletes: vec![target.clone()], ..Self::default() }
    }

    pub fn entities(&self) -> usize {
        self.upserts.len() + self.needed.len() + self.deletes.len()
    }

    fn note(&mut self, detail: String) {
        match self.details.len() {
            ..MAX_DETAILS => self.details.push(detail),
            MAX_DETAILS => self.details.push("and more".into()),
            _ => {}
        }
    }
}

impl<'c> Reading<'c> {
    pub fn new(catalog: &'c mut Catalog, rules: &'c Rules, questions: &[Question]) -> Result<Self, Error> {
        let mut whole = Vec::new();
        let mut bare = Vec::new();
        for Question { wanted, only } in questions {
            let root = wanted.root().and_then(Target::of_entity);
            match only {
                // A database's links lead to all of its tables.
                None if wanted.root().is_some_and(|root| !root.relationship_attributes.is_empty()) => {
                    whole.extend(root)
                }
                None => bare.extend(root),
                Some(places) => {
                    bare.extend(places.iter().filter_map(|place| Target::of_entity(&wanted.own[*place])));
                    bare.extend(root);
                }
            }
            if only.is_none() {
                bare.extend(wanted.needed.iter().filter_map(Target::of_entity));
            }
        }
        let mut snapshot = Snapshot::default();
        snapshot.add(catalog, whole.iter(), Depth::Whole)?;
        snapshot.add(catalog, bare.iter(), Depth::Bare)?;
        Ok(Self { catalog, rules, snapshot })
    }

    /// `None` for a question about only some entities, one of which is gone. The whole table has to be compared then.
    pub fn plan(&mut self, Question { wanted, only }: Question) -> Result<Option<Plan>, Error> {
        let Some(root) = wanted.root() else { return Ok(Some(Plan::default())) };
        if let Some(target) = Target::of_entity(root)
            && let Stored::Unreadable(why) = self.snapshot.get(&target)
        {
            return Ok(Some(Plan { unreadable: Some(why.clone()), ..Plan::default() }));
        }
        if let Some(places) = only {
            return self.plan_some_entities(&wanted, root, &places);
        }
        if let Some(stored_root) = self.stored(root).cloned() {
            return self.plan_whole_table(&wanted, root, &stored_root).map(Some);
        }
        let needed = self.lacking(&wanted.needed);
        let has_lists = self.needs_list_for_order(&wanted);
        Ok(Some(Plan::creating(wanted.own, needed, has_lists)))
    }

    /// `None` if the table or one of those entities is gone.
    fn plan_some_entities(&mut self, wanted: &Wanted, root: &Entity, places: &[usize]) -> Result<Option<Plan>, Error> {
        let Some(stored_root) = self.stored(root) else { return Ok(None) };
        if places.iter().any(|place| self.stored(&wanted.own[*place]).is_none()) {
            return Ok(None);
        }
        let mut plan = Plan::changing(stored_root);
        for place in places {
            self.compare(&wanted.own[*place], root, Links::Skipped, &mut plan)?;
        }
        Ok(Some(plan))
    }

    fn plan_whole_table(&mut self, wanted: &Wanted, root: &Entity, stored_root: &Entity) -> Result<Plan, Error> {
        let mut plan = Plan::changing(stored_root);
        let must_list = self.needs_list_for_order(wanted);
        let root_links = if must_list { Links::ComparedAndListed } else { Links::Compared };
        self.compare(root, root, root_links, &mut plan)?;
        for child in wanted.own.iter().skip(1) {
            self.compare(child, root, Links::Compared, &mut plan)?;
        }
        self.find_surplus(wanted, stored_root, &mut plan);
        if must_list {
            keep_in_list(&mut plan);
        }
        if !plan.upserts.is_empty() {
            plan.needed = self.lacking(&wanted.needed);
        }
        Ok(plan)
    }

    /// Those that the catalog lacks, or has only as shells.
    fn lacking(&self, entities: &[Entity]) -> Vec<Entity> {
        entities.iter().filter(|entity| self.stored(entity).is_none_or(is_shell)).cloned().collect()
    }

    fn stored(&self, wanted: &Entity) -> Option<&Entity> {
        self.snapshot.get(&Target::of_entity(wanted)?).entity()
    }

    /// Columns with no position are in the order of their table's list. It is sent only then, since it would delete a column
    /// that another sender adds meanwhile.
    fn needs_list_for_order(&self, wanted: &Wanted) -> bool {
        wanted.own.iter().any(|entity| entity.type_name == "rdbms_column" && self.stored(entity).is_none())
    }

    /// Adds one entity to the plan, if it differs.
    fn compare(&mut self, wanted: &Entity, root: &Entity, links: Links, plan: &mut Plan) -> Result<(), Error> {
        let mut sent = wanted.clone();
        remove_lists(&mut sent);
        let label = label_of(wanted, root);
        let Some(stored) = self.stored(wanted).cloned() else {
            plan.note(format!("{label}is added"));
            plan.upserts.push(sent);
            return Ok(());
        };
        plan.modified_ms = plan.modified_ms.max(time_ms(&stored, "updateTime").unwrap_or(0));
        let mut differs = is_shell(&stored);
        if differs {
            plan.note(format!("{label}was only a shell"));
        }
        for aspect in self.sure_differences(&sent, &stored, links)? {
            if let Aspect::Attribute(name) = &aspect
                && is_open_to_people(&sent, name)
                && self.was_typed_by_a_person(&stored, name)?
            {
                sent.attributes.remove(name);
                continue;
            }
            if !is_shell(&stored) {
                plan.note(describe(&aspect, &label, &sent, &stored));
            }
            differs = true;
        }
        let keeps_list = links == Links::ComparedAndListed;
        if keeps_list && let Some(list) = wanted.relationship_attributes.get("columns") {
            sent.relationship_attributes.insert("columns".into(), list.clone());
        }
        if links == Links::Skipped {
            sent.relationship_attributes.retain(|name, _| Some(name.as_str()) == link_to_owner(&wanted.type_name));
        }
        if differs || keeps_list {
            plan.upserts.push(sent);
        }
        Ok(())
    }

    /// One that stays doubtful is left alone, or each sync would send it again.
    fn sure_differences(&mut self, wanted: &Entity, stored: &Entity, links: Links) -> Result<Vec<Aspect>, Error> {
        let compare = |snapshot: &Snapshot| {
            let mut found = difference(wanted, stored, snapshot.context());
            if links == Links::Skipped {
                found.retain(|difference| !matches!(difference.aspect, Aspect::Links(_)));
            }
            found
        };
        let mut found = compare(&self.snapshot);
        let lacks_schema = self.snapshot.context().schema.is_none();
        if lacks_schema && found.iter().any(|difference| difference.certainty == Certainty::Doubtful) {
            self.snapshot.add_schema(self.catalog)?;
            found = compare(&self.snapshot);
        }
        let sure = found.into_iter().filter(|difference| difference.certainty == Certainty::Sure);
        Ok(sure.map(|Difference { aspect, .. }| aspect).collect())
    }

    /// If the audits leave a doubt, it was. An owner, a comment or a view's text that the entity was created with came from
    /// its source, whoever ran that statement.
    fn was_typed_by_a_person(&mut self, stored: &Entity, attribute: &str) -> Result<bool, Error> {
        let value =
            stored.attributes.get(attribute).filter(|value| value.as_str().is_some_and(|text| !text.is_empty()));
        if value.is_none() {
            return Ok(false);
        }
        let audits = self.catalog.latest_audits(stored)?;
        let is_from_creation =
            audits.writes().any(|(audit, made)| audit.is_creation() && made.attributes.get(attribute) == value);
        let is_ours = audits.writer_of(stored, attribute) == Some(&self.rules.own_user);
        let is_view_text = attribute == "description" && stored.attributes.get("type") == Some(&"VIEW".into());
        let is_from_a_statement = is_from_creation && (is_view_text || ["owner", "comment"].contains(&attribute));
        Ok(!is_ours && !is_from_a_statement)
    }

    /// Adds the children that the catalog has and the source lacks. Only a list that the source states can show those.
    fn find_surplus(&self, wanted: &Wanted, stored: &Entity, plan: &mut Plan) {
        let Some(root) = wanted.root() else { return };
        let own: HashSet<_> = wanted.own.iter().filter_map(Target::of_entity).collect();
        let context = CompareContext { schema: None, ..self.snapshot.context() };
        for list in root.relationship_attributes.keys().filter(|name| owns_through(&root.type_name, name)) {
            for link in StoredLink::all(stored, list, context).unwrap_or_default().iter().filter(|link| link.is_active)
            {
                let target = link.target();
                if own.contains(&target) {
                    continue;
                }
                let Some(child) = self.snapshot.get(&target).entity() else { continue };
                let tags = tags_of(child);
                if !self.rules.deletes || self.rules.settings.is_ignored(target.key()) {
                    plan.stale.push(Stale { target, tags });
                    continue;
                }
                let with_tags =
                    if tags.is_empty() { String::new() } else { format!(", with its tags {}", tags.join(", ")) };
                plan.note(format!("{}is removed{with_tags}", label_of(child, root)));
                plan.modified_ms = plan.modified_ms.max(time_ms(child, "updateTime").unwrap_or(0));
                plan.newest_deleted_ms = plan.newest_deleted_ms.max(time_ms(child, "createTime").unwrap_or(i64::MAX));
                plan.deletes.push(target);
            }
        }
    }
}

/// Atlas deletes the columns that a table's list lacks.
fn keep_in_list(plan: &mut Plan) {
    let list = plan.upserts.first_mut().and_then(|table| table.relationship_attributes.get_mut("columns"));
    let Some(Value::Array(list)) = list else { return };
    let columns = plan.stale.iter().filter(|child| child.target.type_name() == "rdbms_column");
    list.extend(columns.map(|column| Value::from(column.target.id())));
}

/// Takes out the lists of children. In their place, each child names its table.
fn remove_lists(entity: &mut Entity) {
    let type_name = &entity.type_name;
    entity.relationship_attributes.retain(|name, _| !owns_through(type_name, name));
}

/// A comment belongs to the source, unless that has none.
fn is_open_to_people(wanted: &Entity, attribute: &str) -> bool {
    let has_text = wanted.attributes.get(attribute).and_then(Value::as_str).is_some_and(|text| !text.is_empty());
    PEOPLES_TEXTS.contains(&attribute) || (attribute == "comment" && !has_text)
}

pub fn tags_of(entity: &Entity) -> Vec<String> {
    let mut tags: Vec<_> = entity.classifications.iter().map(|tag| tag.type_name.clone()).collect();
    tags.sort();
    tags.dedup();
    tags
}

/// Such as `column total `, and nothing for the table itself.
fn label_of(entity: &Entity, root: &Entity) -> String {
    let name = entity.attributes.get("name").and_then(Value::as_str).or(entity.qualified_name()).unwrap_or_default();
    match entity.type_name.as_str() {
        own if own == root.type_name => String::new(),
        "hive_storagedesc" => "storage ".into(),
        "rdbms_foreign_key" => format!("foreign key {name} "),
        _ => format!("column {name} "),
    }
}

fn describe(aspect: &Aspect, label: &str, wanted: &Entity, stored: &Entity) -> String {
    let DifferenceText { expected: wanted, found: stored } = aspect.describe(wanted, stored);
    match aspect {
        Aspect::Attribute(name) => {
            let old_value = stored.strip_prefix(&format!("{name} = ")).unwrap_or(&stored);
            format!("{label}{wanted}, was {old_value}")
        }
        Aspect::Links(change) => format!("{label}has its link {} corrected", change.attribute),
        _ => format!("{label}gets {wanted}"),
    }
}
