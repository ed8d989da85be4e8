//! What the catalog's search says of a source's names. It lags behind writes, so it only chooses what to read by name.

use std::collections::{HashMap, HashSet};
use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use atlas_model::catalog::{Filter, SearchParameters};
use atlas_model::internal::plan::Target;

use super::listing::Listing;
use super::memory::{Memory, Window};
use super::scope::database_of;
use super::session::{Halt, Session};
use crate::Error;
use crate::catalog::{CREATED, Catalog, Hit, MODIFIED};

/// Atlas's search lags its writes by a second or so.
pub const SEARCH_LAG: Duration = Duration::from_millis(1500);
/// By the type of their table.
const CHILD_TYPES: [(&str, [&str; 2]); 2] =
    [("hive_table", ["hive_column", "hive_storagedesc"]), ("rdbms_table", ["rdbms_column", "rdbms_foreign_key"])];
/// With more changed children than this for each table, reading the tables is cheaper.
const MAX_HITS_FOR_A_TABLE: usize = 30;

pub struct Survey {
    /// When the sync asked for the listing, on the server's clock.
    pub start_ms: i64,
    /// When that was made, which for a file is earlier.
    pub listed_ms: i64,
    pub taken_at: Instant,
    /// For each of the listing's tables, whether the catalog had it.
    pub is_present: Vec<bool>,
    /// Those that the source lacks.
    pub stale: Vec<Target>,
    /// How many tables the catalog has in each database.
    pub sizes: HashMap<Target, usize>,
}

impl Survey {
    /// It also has `memory` forget each table that the catalog has changed since it was seen.
    pub fn take(
        session: &mut Session<'_>,
        listing: &Listing,
        memory: &mut Memory,
        start_ms: i64,
        listed_ms: i64,
    ) -> Result<Self, Halt> {
        let is_present = vec![false; listing.tables.len()];
        let mut survey = Self {
            start_ms,
            listed_ms,
            taken_at: Instant::now(),
            is_present,
            stale: Vec::new(),
            sizes: HashMap::new(),
        };
        let has_databases = listing.tables.iter().any(|table| table.target.type_name() == "hive_db");
        let mut types = listing.scope.types();
        if has_databases {
            types.insert("hive_db");
        }
        for type_name in types {
            let search = search_for(type_name, listing.scope.common_start(type_name));
            let hits = session.read(|catalog| all_hits(catalog, &search))?;
            for hit in hits {
                survey.add(Target::named(type_name, &hit.name), &hit, listing, memory);
            }
            if let Some(window) = memory.window(type_name) {
                session.read(|catalog| forget_changed_children(catalog, type_name, window, listing, memory))?;
            }
        }
        for (table, is_present) in listing.tables.iter().zip(&survey.is_present) {
            if !is_present {
                memory.set(&table.target, None);
            }
        }
        survey.stale.retain(|target| !session.emit_settings.is_ignored(target.key()));
        survey.stale.sort();
        survey.stale.dedup();
        survey.taken_at = Instant::now();
        Ok(survey)
    }

    fn add(&mut self, target: Target, hit: &Hit, listing: &Listing, memory: &mut Memory) {
        if let Some(place) = listing.place_of(&target) {
            self.is_present[place] = true;
        }
        if memory.get(&target).is_some_and(|seen| seen.guid != hit.guid || seen.modified_ms < hit.modified_ms) {
            memory.set(&target, None);
        }
        if listing.scope.covers(&target) {
            *self.sizes.entry(database_of(&target)).or_default() += 1;
            if !listing.has(&target) {
                self.stale.push(target);
            }
        }
    }
}

/// The names that a delete or a rename has freed since that time.
pub fn names_freed_since(catalog: &mut Catalog, listing: &Listing, since_ms: i64) -> Result<HashSet<Target>, Error> {
    let mut freed = HashSet::new();
    for type_name in listing.scope.types() {
        let mut search = search_for(type_name, "").with_filter(Filter::new(MODIFIED, "gte", since_ms));
        search.exclude_deleted_entities = Some(false);
        for hit in all_hits(catalog, &search)? {
            let audits = catalog.audits_since(&hit.guid, since_ms)?;
            let former_names = audits.names().filter(|name| *name != hit.name);
            freed.extend(former_names.map(|name| Target::named(type_name, name)));
            if hit.is_deleted {
                freed.insert(Target::named(type_name, &hit.name));
            }
        }
    }
    Ok(freed)
}

fn search_for(type_name: &str, start_of_name: &str) -> SearchParameters {
    let search = SearchParameters::of_type(type_name);
    if start_of_name.is_empty() {
        return search;
    }
    search.with_filter(Filter::new("qualifiedName", "startsWith", start_of_name))
}

fn all_hits(catalog: &mut Catalog, search: &SearchParameters) -> Result<Vec<Hit>, Error> {
    let mut hits = Vec::new();
    catalog.list(search, |hit| {
        hits.push(hit);
        ControlFlow::Continue(())
    })?;
    Ok(hits)
}

/// A change of a column leaves its table's time as it was.
fn forget_changed_children(
    catalog: &mut Catalog,
    table_type: &str,
    window: Window,
    listing: &Listing,
    memory: &mut Memory,
) -> Result<(), Error> {
    let child_types = CHILD_TYPES.iter().filter(|(owner, _)| *owner == table_type).flat_map(|(_, children)| children);
    let mut hits_left = listing.tables.len() * MAX_HITS_FOR_A_TABLE;
    for child_type in child_types {
        for filter in filters_for(window) {
            let mut search = search_for(child_type, listing.scope.common_start(table_type)).with_filter(filter);
            search.exclude_deleted_entities = Some(false);
            let is_whole = catalog.list(&search, |hit| {
                for table in possible_tables(table_type, &hit.name) {
                    if memory.get(&table).is_some_and(|seen| seen.modified_ms < hit.modified_ms) {
                        memory.set(&table, None);
                    }
                }
                hits_left = hits_left.saturating_sub(1);
                if hits_left == 0 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
            })?;
            if !is_whole {
                for table in &listing.tables {
                    memory.set(&table.target, None);
                }
                return Ok(());
            }
        }
    }
    Ok(())
}

fn filters_for(Window { since_ms, own_creations_ms }: Window) -> Vec<Filter> {
    let modified_since = |time_ms: i64| Filter::new(MODIFIED, "gte", time_ms);
    let Some((first_ms, last_ms)) = own_creations_ms else { return vec![modified_since(since_ms)] };
    let older = Filter::all([modified_since(since_ms), Filter::new(CREATED, "lte", first_ms - 1)]);
    vec![older, modified_since(since_ms.max(last_ms + 1))]
}

/// A column's own name may have dots.
fn possible_tables<'n>(table_type: &'n str, child: &'n str) -> impl Iterator<Item = Target> + 'n {
    let (path, place) = child.rsplit_once('@').unwrap_or_default();
    let of_storage = place.strip_suffix("_storage").map(|place| format!("{path}@{place}"));
    let of_column = path.match_indices('.').map(move |(end, _)| format!("{}@{place}", &path[..end]));
    of_storage.into_iter().chain(of_column).map(move |name| Target::named(table_type, &name))
}
