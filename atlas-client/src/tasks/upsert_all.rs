//! Writing more linked entities than one request can hold.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use atlas_model::catalog::Mutation;
use atlas_model::{Entity, EntityList, Value};
use petgraph::graph::{DiGraph, NodeIndex};

use super::references::{guid_of, link_by_guid, visit, visit_all};
use crate::routes::join_mutations;
use crate::{Client, Error, Task};

/// Each batch is one transaction, which has to end within the timeout.
pub(super) const BATCH: usize = 200;

/// The index of each entity, by its guid.
type Indexes = HashMap<Option<String>, usize>;

impl Client {
    /// Creates or updates any number of entities, in batches of about 200, or fewer if a gateway answers 413.
    /// They may refer to each other by temporary guid or by qualified name, in any order and in circles. The
    /// referred ones are written too.
    ///
    /// It is not one transaction. After an error, the batches before it stay; if every entity has a
    /// qualified name, run it again.
    pub fn upsert_all(&self, entities: impl Into<EntityList>) -> Task<Mutation> {
        let list = entities.into();
        Task::new(self, async |client| write_in_batches(&client, list, BATCH).await)
    }
}

/// If a batch is over a gateway's limit, the whole list is planned again in smaller batches.
pub(super) async fn write_in_batches(
    client: &Client,
    mut list: EntityList,
    mut size: usize,
) -> Result<Mutation, Error> {
    // `plan` does this too, but on a clone. Here it fixes the temporary guids, so that what Atlas has assigned for them
    // still holds after planning again.
    link_by_guid(&mut list);
    let mut written_so_far = Mutation::default();
    'plan: loop {
        let batches = plan(list.clone(), size)?;
        let count = batches.len();
        for (mut batch, number) in batches.into_iter().zip(1..) {
            let length = batch.len();
            for entity in &mut batch {
                use_assigned_guids(entity, &written_so_far);
            }
            let has_temporary_guid = batch.iter().any(|entity| entity.guid.as_deref().is_some_and(is_temporary));
            match client.upsert_entities(batch).await {
                // Atlas would have said which guid it assigned for a temporary one. So this empty answer is from
                // something in between, such as a gateway, which did not pass the request on.
                Ok(written) if has_temporary_guid && written == Mutation::default() => {
                    return Err(super::apply::not_passed_on());
                }
                Ok(written) => written_so_far = join_mutations(written_so_far, written),
                Err(error) if error.status() == Some(413) && size > 1 => {
                    size = (size.min(length) / 2).max(1);
                    continue 'plan;
                }
                Err(error) => return Err(error.during(format!("batch {number} of {count}"))),
            }
        }
        return Ok(written_so_far);
    }
}

fn is_temporary(guid: &str) -> bool {
    guid.starts_with('-')
}

fn use_assigned_guids(entity: &mut Entity, written: &Mutation) {
    let assigned_for = |guid: Option<&str>| written.guid_assignments.get(guid?).cloned();
    if let Some(guid) = assigned_for(entity.guid.as_deref()) {
        entity.guid = Some(guid);
    }
    visit_all(entity, &mut |reference| {
        if let Some(guid) = assigned_for(guid_of(reference)) {
            reference.insert("guid".into(), guid.into());
        }
    });
}

/// Batches of about `size` entities, in which each reference points into the same batch or an earlier one.
fn plan(mut list: EntityList, size: usize) -> Result<Vec<Vec<Entity>>, Error> {
    link_by_guid(&mut list);
    let (mut entities, indexes) = flatten(list);
    let mut groups = groups_in_write_order(&mut entities, &indexes)?;
    // A cycle has to go in one request. One that is too large, as when a database lists its tables and they name it,
    // is broken by leaving lists out: first the long ones, and then any. Those entities are written again at the end.
    let mut originals = HashMap::new();
    for max_references in [size / 2, 0] {
        let too_large: Vec<_> = groups.iter().filter(|group| group.len() > size).flatten().copied().collect();
        if too_large.is_empty() {
            break;
        }
        for index in too_large {
            let entity = &mut entities[index];
            let original = entity.clone();
            remove_long_lists(entity, max_references);
            if *entity != original {
                originals.entry(index).or_insert(original);
            }
        }
        groups = groups_in_write_order(&mut entities, &indexes)?;
    }
    let mut batches = fill_batches(entities, groups, size);
    let originals: Vec<_> = originals.into_values().collect();
    batches.extend(originals.chunks(size).map(Vec::from));
    Ok(batches)
}

/// The list's entities, and then those of its referred ones that are not among them.
fn flatten(list: EntityList) -> (Vec<Entity>, Indexes) {
    let mut entities = list.entities;
    let mut indexes: Indexes =
        entities.iter().enumerate().map(|(index, entity)| (entity.guid.clone(), index)).collect();
    for referred in list.referred_entities.into_values() {
        if let Entry::Vacant(vacant) = indexes.entry(referred.guid.clone()) {
            vacant.insert(entities.len());
            entities.push(referred);
        }
    }
    (entities, indexes)
}

/// The groups keep their order, and none is split.
fn fill_batches(mut entities: Vec<Entity>, groups: Vec<Vec<usize>>, size: usize) -> Vec<Vec<Entity>> {
    let mut batches = Vec::<Vec<Entity>>::new();
    for group in groups {
        let members = group.iter().map(|index| std::mem::take(&mut entities[*index]));
        match batches.last_mut() {
            Some(batch) if batch.len() + group.len() <= size => batch.extend(members),
            _ => batches.push(members.collect()),
        }
    }
    batches
}

fn remove_long_lists(entity: &mut Entity, max_references: usize) {
    for values in [&mut entity.attributes, &mut entity.relationship_attributes] {
        values.retain(|_, value| !matches!(value, Value::Array(_)) || count_references(value) <= max_references);
    }
}

fn count_references(value: &mut Value) -> usize {
    let mut count = 0;
    visit(value, &mut |_| count += 1);
    count
}

/// The indexes of entities that reach each other, in groups. Each group comes after all that it refers to.
/// An entity in no cycle is a group of one. Nothing is changed: `mut` is only for `visit_all`.
fn groups_in_write_order(entities: &mut [Entity], indexes: &Indexes) -> Result<Vec<Vec<usize>>, Error> {
    let mut graph = DiGraph::<(), ()>::new();
    for _ in 0..entities.len() {
        graph.add_node(());
    }
    let mut dangling = None;
    for (from, entity) in entities.iter_mut().enumerate() {
        visit_all(entity, &mut |reference| {
            let guid = guid_of(reference).map(String::from);
            if let Some(to) = indexes.get(&guid) {
                graph.add_edge(NodeIndex::new(from), NodeIndex::new(*to), ());
            } else if dangling.is_none() && guid.as_deref().is_some_and(is_temporary) {
                dangling = guid;
            }
        });
    }
    if let Some(guid) = dangling {
        return Err(Error::invalid(format!("no entity has the temporary guid {guid:?}, so none was written")));
    }
    let groups = petgraph::algo::kosaraju_scc(&graph);
    Ok(groups.into_iter().map(|group| group.into_iter().map(NodeIndex::index).collect()).collect())
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use atlas_model::ObjectId;

    use super::*;

    fn named(type_name: &str, name: String) -> Entity {
        Entity::new(type_name).with_attribute("qualifiedName", name)
    }

    /// Checks that Atlas could resolve every reference, and returns the entities as last written.
    fn check(entities: Vec<Entity>) -> HashMap<String, Entity> {
        let (mut written, mut last) = (HashSet::new(), HashMap::new());
        for mut batch in plan(entities.into(), BATCH).unwrap() {
            assert!(batch.len() <= BATCH);
            written.extend(batch.iter().map(|entity| entity.guid.clone().unwrap()));
            for entity in &mut batch {
                visit_all(entity, &mut |reference| assert!(written.contains(guid_of(reference).unwrap())));
                last.insert(entity.qualified_name().unwrap().into(), entity.clone());
            }
        }
        last
    }

    #[test]
    fn twenty_thousand_entities_in_one_circle_go_in_small_batches_with_all_their_links() {
        let (db, mut entities, mut tables) = (named("db", "db".into()), Vec::new(), Vec::new());
        for number in 0..2000 {
            let table = named("table", format!("t{number}")).with_relationship("db", ObjectId::new("db", "db"));
            let columns: Vec<_> = (0..9)
                .map(|at| named("column", format!("t{number}.{at}")).with_relationship("table", table.id()))
                .collect();
            let table = table.with_relationship("columns", columns.iter().map(Entity::id).collect::<Vec<_>>());
            tables.push(table.id());
            entities.extend(columns.into_iter().chain([table]));
        }
        entities.push(db.with_relationship("tables", tables));
        let last = check(entities);
        let length = |name: &str, list: &str| last[name].relationship_attributes[list].as_array().unwrap().len();
        assert_eq!((last.len(), length("db", "tables"), length("t7", "columns")), (20_001, 2000, 9));
    }

    #[test]
    fn a_long_chain_that_is_given_backwards_is_written_from_its_start() {
        let link = |number: usize| match number {
            0 => named("set", "0".into()),
            _ => named("set", number.to_string())
                .with_attribute("from", ObjectId::new("DataSet", &(number - 1).to_string())),
        };
        assert_eq!(check((0..20_000).rev().map(link).collect()).len(), 20_000);
    }

    #[test]
    fn a_temporary_guid_that_points_nowhere_is_refused_before_any_write() {
        let lost = named("set", "a".into()).with_attribute("from", ObjectId::from_guid("-7"));
        assert!(plan([lost].into(), BATCH).unwrap_err().to_string().contains("-7"));
    }
}
