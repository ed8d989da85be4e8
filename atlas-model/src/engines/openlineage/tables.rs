//! The datasets of one message, with their columns.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::dataset::Field;
use super::event::Sender;
use super::hive_types::hive_type;
use super::labels::plain_name;
use super::memory::{Column, Memory, Table, if_changed};
use super::run::{Run, Use};
use super::target::Target;
use crate::build::graph::{Context, Graph, name_of, named};
use crate::{Error, Notification, Object, ObjectId};

const MAX_REMOVED_COLUMNS: usize = 1000;

pub struct Tables<'a, 's> {
    pub graph: Graph<'a>,
    pub memory: &'a mut Memory<'s>,
    run: &'a Run,
    open: BTreeMap<Target, Open>,
    /// To send after the graph.
    later: Vec<Notification>,
}

/// A dataset that is in the graph.
struct Open {
    target: Target,
    id: ObjectId,
    table: Table,
    /// Its columns' names, by those in lower case. SQL and YAML may spell them in any case.
    spellings: HashMap<String, String>,
    /// The run has listed its columns, so lineage may name no others.
    is_listed: bool,
}

impl<'a, 's> Tables<'a, 's> {
    pub fn new(run: &'a Run, memory: &'a mut Memory<'s>, context: &'a Context) -> Self {
        Self { graph: Graph::new(context), memory, run, open: BTreeMap::new(), later: Vec::new() }
    }

    /// Adds a dataset by its name alone.
    pub fn add(&mut self, target: &Target) -> Result<ObjectId, Error> {
        Ok(open(&mut self.open, target, &mut self.graph, self.memory)?.id.clone())
    }

    /// Adds a dataset with all that the run has said of it.
    pub fn describe(&mut self, used: &Use, is_output: bool) -> Result<ObjectId, Error> {
        let (run, graph, Use { target, told }) = (self.run, &mut self.graph, used);
        let open = open(&mut self.open, target, graph, self.memory)?;
        graph.put_on_top(&open.id);
        target.add(graph, &told.location)?;
        let (is_late, defines) = (run.time_ms < open.table.defined_ms, is_output && run.defines(used));
        // A reader may see only the columns that it was granted, and a later writer has seen newer ones.
        let is_whole = told.is_whole
            && (defines || (is_output && run.sender == Sender::Airflow))
            && run.is_complete
            && open.table.written_ms <= run.time_ms;
        if is_output {
            open.table.written_ms = open.table.written_ms.max(run.time_ms);
        }
        if is_late {
            return Ok(open.id.clone());
        }
        let mut entity = named(&open.id.type_name, name_of(&open.id), "")
            .with_text("description", if_changed(&mut open.table.sent.description, &told.about.description))
            .with_text("owner", if_changed(&mut open.table.sent.owner, &told.about.owner));
        entity.labels = labels(&told.about.tags);
        entity = match (target, told.about.kind.as_str()) {
            (Target::Rdbms(_), kind) => entity.with_text("type", kind),
            (_, "VIEW") if target.is_hive() => entity.with_attribute("tableType", "VIRTUAL_VIEW"),
            _ => entity,
        };

        if is_whole || (defines && !told.fields.is_empty()) {
            open.table.is_whole = is_whole;
            open.table.defined_ms = if defines { run.time_ms } else { open.table.defined_ms };
        }
        let may_be_stale = run.sender == Sender::Dbt && !told.is_whole;
        open.is_listed |= !told.fields.is_empty() && !may_be_stale;
        let (mut listed, mut columns, mut next_position) = (BTreeSet::new(), Vec::new(), 0);
        for (field, position) in told.fields.iter().zip(0_i64..) {
            let Some(name) = target.column_name(&field.name) else { continue };
            let name = if told.is_whole { name } else { open.known(&name).unwrap_or(name) };
            let is_new = !open.table.columns.contains_key(&name);
            if may_be_stale && is_new && (open.table.is_whole || open.table.removed.contains(&name)) {
                continue;
            }
            // Custom attributes are replaced whole, so a position that still sorts right is not sent again.
            let known = open.table.columns.get(&name).and_then(|it| it.position).filter(|it| *it >= next_position);
            let position = match target.is_hive() {
                true => (defines && told.is_whole).then_some(position),
                false => (told.is_whole && known.is_none()).then_some(next_position),
            };
            next_position = known.unwrap_or(next_position) + 1;
            columns.extend(open.add_column(graph, &name, field, defines, position));
            listed.insert(name);
        }
        if is_whole && !listed.is_empty() {
            let gone: Vec<_> = open.table.columns.keys().filter(|name| !listed.contains(*name)).cloned().collect();
            open.table.columns.retain(|name, _| listed.contains(name));
            open.spellings = spellings(&open.table);
            let removed = gone.iter().chain(&open.table.removed).filter(|name| !listed.contains(*name));
            open.table.removed = removed.take(MAX_REMOVED_COLUMNS).cloned().collect();
            // Atlas deletes the columns that a list leaves out. But Hive's partition keys must not be in that list.
            if !target.is_hive() {
                entity = entity.with_links("columns", columns, "rdbms_table_columns");
            } else if !gone.is_empty() {
                self.later.push(Notification::delete(gone.iter().map(|name| target.column_id(&open.id, name))));
            }
        }
        Ok(graph.add(entity))
    }

    /// A column that lineage names, with its name in Atlas; unless there is reason to doubt that it exists.
    pub fn column(&mut self, target: &Target, given: &str) -> Result<Option<(ObjectId, String)>, Error> {
        let Some(name) = target.column_name(given) else { return Ok(None) };
        let open = open(&mut self.open, target, &mut self.graph, self.memory)?;
        // So OpenLineage's SQL parser calls a value that has no name.
        let is_number = name.strip_prefix('_').is_some_and(|rest| rest.parse::<u32>().is_ok());
        let is_doubtful = open.is_listed || is_number || self.run.time_ms < open.table.defined_ms;
        let known = open.known(&name);
        if known.is_none() && is_doubtful {
            return Ok(None);
        }
        let name = known.unwrap_or(name);
        let id = target.column_id(&open.id, &name);
        open.add_column(&mut self.graph, &name, &Field::default(), false, None);
        Ok(Some((self.graph.find(&id.type_name, name_of(&id)), name)))
    }

    /// Whether a dataset in the graph is known to lack a column.
    pub fn lacks(&self, target: &Target, column: &str) -> bool {
        self.open.get(target).is_some_and(|it| it.table.is_whole && !it.table.columns.contains_key(column))
    }

    pub fn set_process(&mut self, target: &Target, name: &str) {
        self.open.get_mut(target).into_iter().for_each(|open| open.table.process = Some(name.into()));
    }

    pub fn finish(self, messages: &mut Vec<Notification>) {
        self.open.iter().for_each(|(target, open)| self.memory.set_table(target, &open.table));
        let list = self.graph.into_list();
        messages.extend((!list.entities.is_empty()).then(|| Notification::create(list)));
        messages.extend(self.later);
    }
}

fn open<'o>(
    all: &'o mut BTreeMap<Target, Open>,
    target: &Target,
    graph: &mut Graph<'_>,
    memory: &mut Memory<'_>,
) -> Result<&'o mut Open, Error> {
    Ok(match all.entry(target.clone()) {
        Entry::Occupied(known) => known.into_mut(),
        Entry::Vacant(place) => {
            let (id, table) =
                (target.add(graph, "")?, Table { gone_ms: None, renamed_to: None, ..memory.table(target) });
            place.insert(Open { target: target.clone(), id, spellings: spellings(&table), table, is_listed: false })
        }
    })
}

fn spellings(table: &Table) -> HashMap<String, String> {
    table.columns.keys().map(|name| (name.to_lowercase(), name.clone())).collect()
}

pub fn labels(tags: &BTreeSet<String>) -> Vec<String> {
    tags.iter().map(|tag| plain_name(tag)).collect::<BTreeSet<_>>().into_iter().collect()
}

impl Open {
    fn known(&self, name: &str) -> Option<String> {
        let exact = self.table.columns.get_key_value(name).map(|(name, _)| name);
        exact.or_else(|| self.spellings.get(&name.to_lowercase())).cloned()
    }

    /// Each column is an entity of its own. A Hive column must have a type, so it is written only if that may be set.
    fn add_column(
        &mut self,
        graph: &mut Graph<'_>,
        name: &str,
        field: &Field,
        defines: bool,
        position: Option<i64>,
    ) -> Option<ObjectId> {
        self.spellings.entry(name.to_lowercase()).or_insert_with(|| name.into());
        let (known, id): (&mut Column, _) =
            (self.table.columns.entry(name.into()).or_default(), self.target.column_id(&self.id, name));
        let data_type = if defines || !known.has_type { field.data_type.as_str() } else { "" };
        let mut column = named(&id.type_name, name_of(&id), name);
        if self.target.is_hive() {
            // In the site's own metastore, the Hive hook may have given it one.
            let is_new = matches!(self.target, Target::OtherHive(..)) && !known.has_type;
            let data_type = hive_type(data_type).or(is_new.then(String::new))?;
            column = column.with_attribute("type", data_type).with_link("table", &self.id, "hive_table_columns");
            column.attributes.extend(position.map(|position| ("position".into(), position.into())));
        } else {
            column = column.with_text("data_type", data_type).with_link("table", &self.id, "rdbms_table_columns");
            column.custom_attributes = position.map(|it| Object::from([("position".into(), it.to_string().into())]));
            known.position = position.or(known.position);
        }
        known.has_type |= !data_type.is_empty();
        let description = if_changed(&mut known.description, &field.description);
        column.labels = labels(&field.tags);
        let id = graph.add(column.with_text("comment", description).with_text("description", description));
        graph.put_on_top(&id);
        Some(id)
    }
}
