//! Finding the entities that have had a name: the active one, deleted ones, and those that were renamed since.

use std::collections::{BTreeSet, HashMap};
use std::time::{Duration, Instant};

use atlas_model::Entity;
use atlas_model::catalog::{Filter, Header, SearchParameters};
use atlas_model::internal::plan::Target;

use crate::Error;
use crate::catalog::{CREATED, Catalog, HIDDEN, MODIFIED, is_unknown_type};

const NAME: &str = "qualifiedName";
/// Atlas's search lags its writes by a second or so, and by more on a busy server.
const SEARCH_LAG: Duration = Duration::from_secs(4);
/// Past these limits, the answer is "unknown".
const MAX_HITS: usize = 5000;
const MAX_HISTORIES: usize = 1000;

/// Where to look for an entity that has had a name, the cheapest first.
#[derive(Clone, Copy)]
pub enum Among {
    Active,
    Deleted,
    Renamed,
}

/// Entities that have had one name.
pub struct Holders {
    pub guids: BTreeSet<String>,
    /// False if there may be more.
    pub is_complete: bool,
}

pub struct HolderSearch {
    /// No event in question was accepted before this, on the server's clock.
    start_ms: i64,
    /// From then on, a search finds what was written before the investigation began.
    searchable_at: Instant,
    /// By type.
    former_names: HashMap<String, FormerNames>,
}

/// The names of one type's entities that were modified since the start.
#[derive(Default)]
struct FormerNames {
    /// By each name that they have had.
    guids: HashMap<String, BTreeSet<String>>,
    is_complete: bool,
}

impl HolderSearch {
    pub fn new(start_ms: i64) -> Self {
        Self { start_ms, searchable_at: Instant::now() + SEARCH_LAG, former_names: HashMap::new() }
    }

    /// `current` is the entity that has the name now.
    pub fn find(
        &mut self,
        catalog: &mut Catalog,
        among: Among,
        target: &Target,
        current: Option<&Entity>,
        since_ms: i64,
    ) -> Result<Holders, Error> {
        let mut holders = Holders { guids: BTreeSet::new(), is_complete: true };
        match (among, target) {
            (Among::Active, _) => holders.guids.extend(current.and_then(|entity| entity.guid.clone())),
            (_, Target::Guid(_)) => {}
            (Among::Deleted, Target::Name { type_name, name }) => {
                let hits = self.search(catalog, type_name, since_ms, Some(name))?.unwrap_or_default();
                holders.guids.extend(hits.into_iter().map(|hit| hit.guid));
            }
            (Among::Renamed, Target::Name { type_name, name }) => {
                let former = self.former_names(catalog, type_name)?;
                holders.guids = former.guids.get(name).cloned().unwrap_or_default();
                holders.is_complete = former.is_complete;
            }
        }
        Ok(holders)
    }

    /// The entities that were modified since then, deleted ones too; `None` unless that is all of them.
    fn search(
        &self,
        catalog: &mut Catalog,
        type_name: &str,
        since_ms: i64,
        name: Option<&str>,
    ) -> Result<Option<Vec<Header>>, Error> {
        catalog.pause(self.searchable_at.saturating_duration_since(Instant::now()))?;
        let mut search = SearchParameters::of_type(type_name).with_filter(Filter::new(MODIFIED, "gte", since_ms));
        if let Some(name) = name {
            search = search.with_filter(Filter::new(NAME, "eq", name));
        }
        search.exclude_deleted_entities = Some(false);
        search.attributes = vec![CREATED.into(), MODIFIED.into()];
        search.limit = Some(MAX_HITS as i64);
        let hits = match catalog.call(|client| client.search(&search))? {
            Ok(found) => found.entities,
            Err(error) if is_unknown_type(&error) => Vec::new(),
            Err(_) => return Ok(None),
        };
        let is_complete = hits.len() < MAX_HITS && hits.iter().all(|hit| hit.guid != HIDDEN);
        Ok(is_complete.then_some(hits))
    }

    fn former_names(&mut self, catalog: &mut Catalog, type_name: &str) -> Result<&FormerNames, Error> {
        if !self.former_names.contains_key(type_name) {
            let found = self.find_former_names(catalog, type_name)?;
            self.former_names.insert(type_name.into(), found);
        }
        Ok(self.former_names.entry(type_name.into()).or_default())
    }

    fn find_former_names(&self, catalog: &mut Catalog, type_name: &str) -> Result<FormerNames, Error> {
        let Some(hits) = self.search(catalog, type_name, self.start_ms, None)? else {
            return Ok(FormerNames::default());
        };
        let changed_count = hits.iter().filter(|hit| was_changed_after_creation(hit)).count();
        let mut former = FormerNames { guids: HashMap::new(), is_complete: changed_count <= MAX_HISTORIES };
        for hit in hits {
            let mut names = BTreeSet::from_iter(hit.qualified_name().map(String::from));
            if former.is_complete && was_changed_after_creation(&hit) {
                let audits = catalog.audits_since(&hit.guid, self.start_ms)?;
                // A shell that was only linked to has no audits.
                let is_bare_shell = hit.is_shell() && audits.is_whole;
                former.is_complete = audits.show_every_name() && (is_bare_shell || audits.reach_back_to(self.start_ms));
                names.extend(audits.names().map(String::from));
            }
            for name in names {
                former.guids.entry(name).or_default().insert(hit.guid.clone());
            }
        }
        Ok(former)
    }
}

/// True too if the hit does not say when it was created.
fn was_changed_after_creation(hit: &Header) -> bool {
    hit.attributes.get(CREATED).is_none_or(|created| hit.attributes.get(MODIFIED) != Some(created))
}
