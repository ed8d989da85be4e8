//! Choosing events, and walking through those that are chosen.

use std::collections::HashSet;

use atlas_model::envelope::Encoder;
use atlas_model::{Event, Subject, Value};
use atlas_spool::{Entry, Queue, Record};
use regex::Regex;

use super::format;
use super::progress::Progress;
use super::queues::NamedQueue;
use crate::Error;
use crate::queue::{DeadLetter, Deliveries, Route, StoredEvent, Verdict, for_each_record};

/// An event must match all that is given. Times are of acceptance, in nanoseconds since 1970.
#[derive(Default)]
pub struct Filter {
    pub since_ns: Option<i128>,
    pub until_ns: Option<i128>,
    pub source: Option<String>,
    pub topic: Option<String>,
    pub notification_type: Option<String>,
    /// For the qualified name of any entity that the event is about.
    pub name: Option<Regex>,
}

/// A part of a queue.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Area {
    Pending,
    DeadLetters,
    /// The events that were delivered, and are still on disk.
    Archive,
    /// Those of them that were found missing from the catalog.
    Missing,
}

/// An event that a filter chose.
pub struct Selected<'a> {
    pub(super) record: &'a Record,
    pub(super) event: StoredEvent<'a>,
    /// Why it is a dead letter.
    reason: Option<&'a str>,
}

impl Selected<'_> {
    /// One line of JSON. It is an envelope, so that `emit` keeps the time and the source.
    pub fn to_json(&self) -> String {
        let Self { event, reason, .. } = self;
        let members = |json| {
            let envelope = Encoder::wrap(json, &event.stamp());
            format!(r#""topic":{},{}"#, Value::from(event.topic), String::from_utf8_lossy(&envelope[1..]))
        };
        let Some(reason) = reason.map(Value::from) else { return format!("{{{}", members(event.json)) };
        match Event::parse(event.json, usize::MAX) {
            Ok(good) => format!(r#"{{"reason":{reason},{}"#, members(good.json().as_bytes())),
            Err(_) => format!(r#"{{"reason":{reason},"text":{}}}"#, Value::from(&*String::from_utf8_lossy(event.json))),
        }
    }
}

impl Filter {
    /// Whether it chooses every event.
    pub fn is_empty(&self) -> bool {
        self.since_ns.or(self.until_ns).is_none()
            && [&self.source, &self.topic, &self.notification_type] == [&None; 3]
            && self.name.is_none()
    }

    /// Calls `visit` for each chosen event, oldest first. What is damaged, unreadable or evicted is reported as a
    /// problem, and the walk goes on.
    pub fn for_each<E: From<Error>>(
        &self,
        NamedQueue { queue, .. }: &NamedQueue,
        area: Area,
        progress: &dyn Progress,
        mut visit: impl FnMut(Selected<'_>) -> Result<(), E>,
    ) -> Result<(), E> {
        let status = queue.status().map_err(Error::from)?;
        let totals = status.totals;
        let (entries, total): (Box<dyn Iterator<Item = _>>, _) = match area {
            Area::Missing => return self.for_each_missing(queue, progress, visit),
            Area::Pending => (Box::new(queue.pending().map_err(Error::from)?), status.pending),
            Area::DeadLetters => (Box::new(queue.dead_letters().pending().map_err(Error::from)?), status.dead_letters),
            Area::Archive => {
                let total = totals.delivered + totals.dead + totals.dropped + totals.damaged;
                (Box::new(queue.confirmed().map_err(Error::from)?), total)
            }
        };
        progress.add_total(total);
        let undelivered = if area == Area::Archive { set_aside(queue).map_err(Error::from)? } else { HashSet::new() };
        let (mut damage, mut seen, mut oldest_ns) = (Vec::<String>::new(), 0, None);
        for entry in entries {
            seen += entry.as_ref().map_or(0, |entry| entry.span().end - entry.span().start);
            match entry {
                Ok(Entry::Record(record)) => {
                    progress.advance(1);
                    oldest_ns.get_or_insert(record.time_ns);
                    // Damage that lies before the chosen time is of no interest.
                    damage.drain(..).filter(|_| self.is_since(record.time_ns)).for_each(|it| progress.problem(&it));
                    if !undelivered.contains(&(record.writer.into(), record.sequence)) {
                        self.select(&record, area).map_or(Ok(()), &mut visit)?;
                    }
                }
                Ok(Entry::Damaged(found)) => {
                    damage.push(format!(
                        "{} damaged or missing in {}",
                        format::count(found.records(), "event"),
                        found.file
                    ));
                }
                Ok(Entry::Dropped(_)) => {}
                Err(error) => progress.problem(&error.to_string()),
            }
        }
        damage.iter().for_each(|it| progress.problem(it));
        let starts_too_late = self.since_ns.is_some() && oldest_ns.is_none_or(|oldest_ns| self.is_since(oldest_ns));
        if area == Area::Archive && seen < total && starts_too_late {
            let start =
                oldest_ns.map_or("is empty".into(), |oldest_ns| format!("starts at {}", format::time(oldest_ns)));
            progress
                .problem(&format!("the archive of {} {start}, and what was before is evicted", queue.dir().display()));
        }
        Ok(())
    }

    fn for_each_missing<E: From<Error>>(
        &self,
        queue: &Queue,
        progress: &dyn Progress,
        mut visit: impl FnMut(Selected<'_>) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut missing = Vec::new();
        let listed = Deliveries::of(queue).and_then(|deliveries| {
            deliveries.for_each_from(0, |it| {
                missing.extend((it.verdict == Verdict::Missing && self.is_since(it.accepted_ns)).then_some(*it))
            })
        });
        listed.map_err(Error::from)?;
        progress.add_total(missing.len() as u64);
        let (mut evicted, mut visited) = (missing.len() as u64, Ok(()));
        for_each_record(queue, &missing, |_, record| {
            evicted -= 1;
            progress.advance(1);
            if let Some(selected) = self.select(record, Area::Missing).filter(|_| visited.is_ok()) {
                visited = visit(selected);
            }
            Ok::<_, Error>(())
        })?;
        if evicted > 0 {
            progress.problem(&format!(
                "the archive of {} no longer has {}",
                queue.dir().display(),
                format::count(evicted, "missing event")
            ));
        }
        visited
    }

    fn select<'a>(&self, record: &'a Record, area: Area) -> Option<Selected<'a>> {
        let letter = DeadLetter::read(record).filter(|_| area == Area::DeadLetters);
        let reason = letter.as_ref().map(|letter| letter.reason);
        let event = letter.map(|letter| letter.event).or_else(|| StoredEvent::read(record))?;
        // The archive has a copy's original too, and sending both would repeat a whole run.
        let is_repeat = area == Area::Archive && event.is_copy;
        (!is_repeat && self.matches(record, &event)).then_some(Selected { record, event, reason })
    }

    fn is_since(&self, time_ns: u64) -> bool {
        self.since_ns.is_none_or(|since| i128::from(time_ns) >= since)
    }

    fn matches(&self, record: &Record, event: &StoredEvent<'_>) -> bool {
        let is_about_it = |subject: Subject| {
            self.notification_type.as_ref().is_none_or(|kind| kind.eq_ignore_ascii_case(&subject.notification_type))
                && self.name.as_ref().is_none_or(|name| subject.qualified_names.iter().any(|it| name.is_match(it)))
        };
        self.is_since(record.time_ns)
            && self.until_ns.is_none_or(|until| i128::from(record.time_ns) < until)
            && self.source.as_ref().is_none_or(|source| source == event.source)
            && self.topic.as_ref().is_none_or(|topic| topic == event.topic)
            && ((self.notification_type.is_none() && self.name.is_none()) || is_about_it(Subject::of(event.json)))
    }
}

/// The events that became dead letters. Their records go to the archive with the delivered ones around them.
fn set_aside(queue: &Queue) -> Result<HashSet<(u64, u64)>, atlas_spool::Error> {
    let mut events = HashSet::new();
    // After a crash an event is tried again, and then its last entry counts.
    Deliveries::of(queue)?.for_each_from(0, |it| match it.route {
        Route::DeadLetter => drop(events.insert(it.event_id())),
        _ => drop(events.remove(&it.event_id())),
    })?;
    Ok(events)
}
