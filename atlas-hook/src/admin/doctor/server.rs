//! Atlas's version, and those of its modes that can be seen from outside.

use std::time::{Duration, Instant};

use atlas_client::Client;
use atlas_model::catalog::{Filter, Header, SearchParameters};

use super::checks::Checks;
use crate::Error;
use crate::catalog::{CREATED, Catalog, CatalogAccess, MODIFIED, Metrics};
use crate::settings::Settings;

const TIMEOUT: Duration = Duration::from_secs(20);
/// So many entities that were changed lately show what the audits are like.
const SAMPLE: usize = 5;
const SAMPLE_AGE_MS: i64 = 30 * 86_400_000;
/// The sample is chosen from so many hits.
const SEARCH_LIMIT: i64 = 200;

/// With no login it does nothing. `has_further_topics` is what Kafka has shown.
pub(crate) fn check(checks: &mut Checks, settings: &Settings, has_further_topics: bool) {
    if !CatalogAccess::is_given(&settings.values) {
        return;
    }
    if let Err(error) = describe(checks, settings, has_further_topics) {
        checks.warn("server", error.to_string(), "Check atlas.rest.address and its login, which confirm and sync need");
    }
}

fn describe(checks: &mut Checks, settings: &Settings, has_further_topics: bool) -> Result<(), Error> {
    let mut catalog = Catalog::new(&settings.values, Default::default(), Duration::ZERO)?;
    catalog.deadline = Some(Instant::now() + TIMEOUT);
    let version = catalog.call(Client::version)?.map_or("unknown".into(), |about| about.version);
    checks.pass("server", format!("its version is {version}"));

    let metrics = catalog.call(Client::metrics)?.ok().and_then(|reply| Metrics::read(&reply));
    if has_further_topics || metrics.as_ref().is_some_and(Metrics::routes_messages) {
        checks.warn(
            "mode",
            "parallel topics are on: Atlas drops labels and custom attributes from events, and may apply a job before \
             its tables, which leaves shells"
                .into(),
            "Lag and confirming follow the further topics. To keep the order of events, switch \
             atlas.notification.parallel.processing.enabled off on the server",
        );
    }
    if metrics.as_ref().is_some_and(Metrics::may_finish_out_of_order) {
        let effect = "it may have concurrent workers, which cannot be seen; confirming goes by its group's offsets, and \
                      without those is slower to call an event missing";
        checks.pass("mode", effect.into());
    }
    describe_audits(checks, &mut catalog)
}

fn describe_audits(checks: &mut Checks, catalog: &mut Catalog) -> Result<(), Error> {
    let since_ms = jiff::Timestamp::now().as_millisecond() - SAMPLE_AGE_MS;
    let mut search = SearchParameters::of_type("Referenceable").with_filter(Filter::new(MODIFIED, "gte", since_ms));
    search.attributes = vec![CREATED.into(), MODIFIED.into()];
    search.limit = Some(SEARCH_LIMIT);
    let hits = catalog.call(|client| client.search(&search))?.unwrap_or_default().entities;
    let was_updated = |hit: &&Header| hit.attributes.get(CREATED) != hit.attributes.get(MODIFIED);
    let mut all = Vec::new();
    for hit in hits.iter().filter(|hit| !hit.is_shell()).filter(was_updated).take(SAMPLE) {
        all.push(catalog.audits_since(&hit.guid, i64::MAX)?);
    }
    if all.iter().any(|audits| audits.are_differential()) {
        let effect = "audits are differential; confirming reads more of them, up to 2,000 for an entity";
        checks.pass("mode", effect.into());
    } else if !all.is_empty() && all.iter().all(|audits| audits.events.is_empty()) {
        checks.warn(
            "mode",
            "no audits can be read, so a lost event may be called unknown, and a source's new description stays out"
                .into(),
            "Give the server an audit store, and this login entity-read",
        );
    }
    Ok(())
}
