//! Listing a queue's segments, and verifying its records. Neither changes anything.

use atlas_spool::{Entry, SegmentState};
use serde::Serialize;

use super::format;
use super::progress::Progress;
use super::queues::NamedQueue;
use crate::Error;
use crate::queue::DeadLetter;

#[derive(Serialize)]
pub struct Segment {
    pub queue: String,
    pub state: &'static str,
    pub events: u64,
    pub pending: u64,
    pub first: String,
    pub last: String,
    pub disk_bytes: u64,
    pub is_compressed: bool,
    pub file: String,
}

#[derive(Default, Serialize)]
pub struct Verified {
    /// Events and dead letters that are whole.
    pub whole: u64,
    pub damaged: u64,
    pub problems: Vec<String>,
}

pub fn list_segments(found: &NamedQueue, progress: &dyn Progress) -> Result<Vec<Segment>, Error> {
    let status = found.queue.status()?;
    for problem in &status.problems {
        progress.problem(&problem.to_string());
    }
    let segments = status.segments.into_iter().map(|segment| Segment {
        queue: found.name.clone(),
        state: match segment.state {
            SegmentState::Writing => "writing",
            SegmentState::Reading => "reading",
            SegmentState::Done => "done",
            _ => "pending",
        },
        events: segment.records,
        pending: segment.pending,
        first: format::time(segment.first_ns),
        last: format::time(segment.last_ns),
        disk_bytes: segment.disk_bytes,
        is_compressed: segment.is_compressed,
        file: segment.file,
    });
    Ok(segments.collect())
}

/// Reads every event that waits and every dead letter, and adds what it finds to `findings`.
pub fn verify(found: &NamedQueue, progress: &dyn Progress, findings: &mut Verified) -> Result<(), Error> {
    let status = found.queue.status()?;
    progress.add_total(status.pending + status.dead_letters);
    for queue in [found.queue.clone(), found.queue.dead_letters()] {
        for entry in queue.pending()? {
            match entry {
                Ok(Entry::Record(_)) => {
                    findings.whole += 1;
                    progress.advance(1);
                }
                Ok(Entry::Dropped(_)) => {}
                Ok(Entry::Damaged(damage)) => {
                    findings.damaged = findings.damaged.saturating_add(damage.records());
                    let path = queue.dir().join(&damage.file);
                    let lost = format::count(damage.records(), "event");
                    findings.problems.push(format!("{}: {lost} lost at byte {}", path.display(), damage.bytes.start));
                }
                Err(error) => findings.problems.push(error.to_string()),
            }
        }
    }
    Ok(())
}

/// A dead letter, as text.
pub struct DeadLetterText {
    pub reason: String,
    pub json: String,
}

pub fn dead_letters(found: &NamedQueue) -> Result<Vec<DeadLetterText>, Error> {
    let mut letters = Vec::new();
    for entry in found.queue.dead_letters().pending()? {
        let Entry::Record(record) = entry? else { continue };
        let Some(letter) = DeadLetter::read(&record) else { continue };
        let json = String::from_utf8_lossy(letter.event.json).into();
        letters.push(DeadLetterText { reason: letter.reason.into(), json });
    }
    Ok(letters)
}
