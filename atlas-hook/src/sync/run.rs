//! The steps of a sync, in their order.

use std::time::Instant;

use super::listing::Listing;
use super::memory::Memory;
use super::report::{Change, Report, Status, is_database};
use super::session::{Halt, Session};
use super::source::Source;
use super::survey::{SEARCH_LAG, Survey};
use super::update::Update;
use super::{Options, stale};
use crate::{Error, ErrorKind, Hook};

pub fn run(hook: &Hook, source: &mut dyn Source, options: &Options) -> Result<Report, Error> {
    let Ok(_turn) = hook.process()?.syncing.try_lock() else {
        return Err(Error::io("another sync is running on this hook"));
    };
    let mut report = Report::default();
    let mut session = Session::new(hook, source, options.timeout)?;
    match run_steps(&mut session, options, &mut report) {
        Err(Halt::Failed(error)) => return Err(error),
        Err(Halt::TimedOut(why)) => report.end(Status::TimedOut, format!("the time ran out: {why}")),
        Ok(()) if report.failed > 0 && report.status == Status::Done => {
            report.end(Status::Failed, format!("{} could not be synced", report.failed));
        }
        Ok(()) => {}
    }
    report.differences.sort_by(|first, second| (first.change, &first.name).cmp(&(second.change, &second.name)));
    Ok(report)
}

fn run_steps(session: &mut Session<'_>, options: &Options, report: &mut Report) -> Result<(), Halt> {
    session.wait_for_earlier_events()?;
    let start = session.read(|catalog| catalog.wait_for_next_second())?;
    let start_ms = start.server_ms;
    let searchable_at = Instant::now() + SEARCH_LAG;
    let listing_age = session.source.listed_at().and_then(|listed_at| start.just_before.duration_since(listed_at).ok());
    let listed_ms = start_ms - listing_age.unwrap_or_default().as_millis() as i64;
    let listing = Listing::read(session)?;
    let is_source_empty = listing.tables.iter().all(|table| is_database(&table.target));
    if listing.scope.types().is_empty() {
        return Err(Error::new(ErrorKind::InvalidEvent, "the source has no table or topic; nothing was sent").into());
    }
    for (target, why) in &listing.unreadable {
        report.add(target, Change::Failed, vec![why.clone()], Vec::new());
    }

    session.pause_until(searchable_at, "it had yet to search the catalog")?;
    let mut memory = Memory::load(session.queue(), &listing, start_ms);
    let survey = Survey::take(session, &listing, &mut memory, start_ms, listed_ms)?;
    let stale = stale::verify(session, &survey.stale, listed_ms, report)?;
    let refusal = if options.delete { stale::refusal(&stale, &survey, is_source_empty, options) } else { None };
    let is_dry_run = options.dry_run || refusal.is_some();

    let mut update = Update::new(session, &listing, &survey, &mut memory, report, options);
    let updated = if refusal.is_none() || options.dry_run { update.run() } else { Ok(()) };
    let creations_ms = update.creations_ms;
    if !is_dry_run {
        memory.save(start_ms, creations_ms);
    }
    updated?;

    if options.delete && !is_dry_run {
        return stale::delete(session, stale, listed_ms, report);
    }
    let change = if options.delete && refusal.is_none() { Change::Deleted } else { Change::Stale };
    for table in stale {
        report.add(&table.target, change, Vec::new(), table.tags);
    }
    if let Some(why) = refusal {
        report.end(Status::Refused, why);
    }
    Ok(())
}
