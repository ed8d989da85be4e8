//! What the names in one event stand for. Its lineage may name a table more briefly than its list of datasets does.

use std::collections::BTreeMap;

use super::{Found, Identity};
use crate::engines::openlineage::event::{Event, Name};
use crate::sql;

pub(crate) struct EventNames<'e> {
    found: BTreeMap<&'e Name, Option<Found>>,
    /// The event's own tables, by their namespace and the last part of their name.
    by_last_part: BTreeMap<(&'e str, String), Vec<&'e Name>>,
    /// For each namespace, the fewest parts that the name of one of those has.
    fewest_parts: BTreeMap<&'e str, usize>,
    are_tables: bool,
}

impl<'e> EventNames<'e> {
    /// With `are_tables`, the sender knows only tables.
    pub(crate) fn new(event: &'e Event, are_tables: bool, identity: &mut Identity<'_, '_>) -> Self {
        let mut names =
            Self { found: BTreeMap::new(), by_last_part: BTreeMap::new(), fewest_parts: BTreeMap::new(), are_tables };
        // A dataset may be listed twice, with its table link in only one of the entries.
        let mut fullest_first: Vec<_> = event.datasets().collect();
        fullest_first.sort_by_key(|dataset| (dataset.table.is_none(), dataset.catalog.nickname.is_empty()));
        for dataset in fullest_first {
            if !names.found.contains_key(&dataset.name) {
                let found = identity.of_dataset(dataset, are_tables || !dataset.about.kind.is_empty());
                names.add(&dataset.name, found);
            }
        }
        names
    }

    fn add(&mut self, name: &'e Name, found: Option<Found>) {
        if found.as_ref().is_some_and(|found| found.target.is_table()) && !name.name.contains('/') {
            let mut parts = parts_of(name);
            let fewest = self.fewest_parts.entry(&name.namespace).or_insert(usize::MAX);
            *fewest = parts.len().min(*fewest);
            let last_part = parts.pop().unwrap_or_default();
            self.by_last_part.entry((&name.namespace, last_part)).or_default().push(name);
        }
        self.found.insert(name, found);
    }

    /// A name that lacks its database is one of the event's own tables, or else is left out.
    pub(crate) fn find(&mut self, name: &'e Name, identity: &mut Identity<'_, '_>) -> Option<Found> {
        if let Some(known) = self.found.get(name) {
            return known.clone();
        }
        let namespace = name.namespace.as_str();
        let short = sql::TableName(parts_of(name));
        let key = (namespace, short.0.last()?.clone());
        let candidates = self.by_last_part.get(&key).into_iter().flatten();
        let fits = |own: &Name| {
            let own_parts = parts_of(own);
            own_parts.len() >= short.0.len() && short.fits(&own_parts)
        };
        let fitting: Vec<_> = candidates.filter(|own| fits(own)).collect();
        let lacks_database = self.fewest_parts.get(namespace).is_some_and(|fewest| short.0.len() < *fewest);
        let found = match fitting[..] {
            [only] => self.found.get(*only).cloned().flatten(),
            _ if lacks_database => None,
            _ => identity.of_name(name, self.are_tables),
        };
        self.found.insert(name, found.clone());
        found
    }
}

fn parts_of(name: &Name) -> Vec<String> {
    name.name.trim().split('.').map(str::to_lowercase).collect()
}
