//! Random schedules of writers, consumers, compressors and drops on the simulated disk, with kills
//! and power cuts at any call, checked against a model of the promises.
//!
//! `SCHEDULES` says how many to run and `SEED` where to start.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;

use super::sim_disk::{SimClock, SimDisk, SyncOf};
use crate::{Batch, Consumer, Entry, Options, Outcome, Queue, Record, SyncMode, Writer, WriterId};

const QUEUE: &str = "/q";

type Verdict = Result<(), String>;

macro_rules! require {
    ($condition:expr, $($message:tt)*) => {
        if !$condition {
            return Err(format!($($message)*));
        }
    };
}

/// What the model knows of one record.
#[derive(Debug, Clone, Default)]
struct Fact {
    payload: Vec<u8>,
    batch: Range<u64>,
    /// Its place among all writers' records.
    order: u64,
    is_synced: bool,
    /// It may be lost: its append failed in the sync, or the power went before one.
    is_excused: bool,
    /// The power went while its batch was partly sent.
    may_be_halved: bool,
    is_dropped: bool,
    /// A drop of it failed halfway, so a power cut may bring it back.
    may_be_dropped: bool,
    has_arrived: bool,
}

#[derive(Debug, Default)]
struct History {
    facts: Vec<Fact>,
    confirmed: u64,
    saved: u64,
}

struct Shipper {
    disk: SimDisk,
    consumer: Consumer,
    unconfirmed: VecDeque<Entry>,
}

struct Simulation {
    rng: Rng,
    disk: SimDisk,
    clock: Arc<SimClock>,
    options: Options,
    writers: Vec<(SimDisk, Writer)>,
    shipper: Option<Shipper>,
    histories: BTreeMap<WriterId, History>,
    appended: u64,
    /// The latest place to arrive, while nothing has happened that may disturb the order.
    last_order: Option<u64>,
    has_lost_power: bool,
}

impl Simulation {
    fn new(seed: u64, ignored_sync: Option<SyncOf>) -> Self {
        let (mut rng, disk, clock) = (Rng::with_seed(seed), SimDisk::new(!seed), Arc::new(SimClock::default()));
        let fault_rate = [0, 0, 5, 40][rng.usize(..4)];
        (disk.world().fault_rate, disk.world().ignored_sync) = (fault_rate, ignored_sync);
        let options = Options {
            clock: clock.clone(),
            sync: [SyncMode::Interval, SyncMode::Always][rng.usize(..2)],
            segment_bytes: [300, 2000, 40_000][rng.usize(..3)],
            max_bytes: [60_000, u64::MAX, u64::MAX][rng.usize(..3)],
            archive_max_files: rng.usize(..4),
            rollover: Duration::from_secs(10),
            ..Options::new(disk.clone())
        };
        let (writers, histories) = Default::default();
        let last_order = (fault_rate == 0).then_some(0);
        Self {
            rng,
            disk,
            clock,
            options,
            writers,
            shipper: None,
            histories,
            appended: 0,
            last_order,
            has_lost_power: false,
        }
    }

    fn new_process(&self) -> (SimDisk, Queue) {
        let disk = self.disk.new_process();
        (disk.clone(), Queue::new(QUEUE, Options { disk: Arc::new(disk), ..self.options.clone() }))
    }

    fn run(mut self) -> Verdict {
        for _ in 0..self.rng.usize(10..80) {
            let is_doomed = self.rng.u8(..8) == 0;
            self.disk.world().fuse = is_doomed.then(|| self.rng.u32(..3).pow(2) * 8 + self.rng.u32(..12));
            match self.rng.u8(..20) {
                0..7 => self.append(),
                7..10 => self.maintain(),
                10..16 => self.ship()?,
                16 => drop(self.new_process().1.compressor().compress_one()),
                17 => self.drop_some(),
                18 => self.clock.skip_secs(6),
                _ => self.disk.world().capacity = self.rng.u8(..4).eq(&0).then(|| self.rng.usize(30_000..60_000)),
            }
            self.disk.world().fuse = None;
            if is_doomed && self.rng.bool() {
                self.cut_power();
            }
            self.writers.retain(|(disk, _)| !disk.is_dead());
            self.shipper.take_if(|shipper| shipper.disk.is_dead());
        }
        self.finish()
    }

    fn append(&mut self) {
        let at = self.rng.usize(..3);
        if at >= self.writers.len() {
            let (disk, queue) = self.new_process();
            self.writers.extend(queue.writer().ok().map(|writer| (disk, writer)));
        }
        let Some((_, writer)) = self.writers.get(at).or(self.writers.last()) else { return };
        let history = self.histories.entry(writer.id()).or_default();
        let start = history.facts.len() as u64;
        let (mut batch, sequences) = (Batch::default(), start..start + [1, 1, 2, 4][self.rng.usize(..4)]);
        let facts: Vec<Fact> = (sequences.clone())
            .map(|_| {
                self.appended += 1;
                let mut payload = self.appended.to_string().into_bytes();
                payload.resize([10, 100, 5000][self.rng.usize(..3)], self.rng.u8(..));
                batch.push(&[&payload]);
                Fact { payload, batch: sequences.clone(), order: self.appended, ..Fact::default() }
            })
            .collect();
        let result = writer.append(batch);
        // A refused batch must never be read, unless it was written and only its sync failed.
        if result.is_ok() || writer.next_sequence() == sequences.end {
            history.facts.extend(facts.into_iter().map(|fact| Fact { is_excused: result.is_err(), ..fact }));
        }
        if result.is_ok() && self.options.sync == SyncMode::Always {
            history.facts.iter_mut().for_each(|fact| fact.is_synced = true);
        }
    }

    fn maintain(&mut self) {
        let at = self.rng.usize(..3);
        let Some((_, writer)) = self.writers.get(at) else { return };
        let is_last = self.rng.u8(..4) == 0;
        if if is_last { writer.close() } else { writer.maintain().map(drop) }.is_ok() {
            self.histories.entry(writer.id()).or_default().facts.iter_mut().for_each(|fact| fact.is_synced = true);
        }
        if is_last {
            self.writers.remove(at);
        }
    }

    fn drop_some(&mut self) {
        let queue = self.new_process().1;
        let Ok(pending) = queue.pending() else { return };
        let records = pending.flatten().filter(|entry| matches!(entry, Entry::Record(_)));
        let spans: Vec<_> = records.map(|entry| entry.span()).filter(|_| self.rng.u8(..4) == 0).collect();
        let mut dropper = queue.dropper();
        let is_done = spans.iter().try_for_each(|span| dropper.add(*span)).and_then(|()| dropper.commit()).is_ok();
        for span in spans {
            let facts = &mut self.histories.get_mut(&span.writer).unwrap().facts;
            let fact = &mut facts[span.start as usize];
            fact.is_dropped = is_done;
            fact.may_be_dropped = true;
            fact.is_excused = true;
            let batch = fact.batch.clone();
            batch.for_each(|sequence| facts[sequence as usize].may_be_halved = true);
        }
        self.rewind();
    }

    fn rewind(&mut self) {
        if let Some(shipper) = &mut self.shipper {
            shipper.unconfirmed.clear();
            shipper.consumer.rewind();
        }
    }

    fn elect(&mut self) {
        if self.shipper.is_none() {
            let (disk, queue) = self.new_process();
            let consumer = queue.try_consume().ok().flatten();
            self.shipper = consumer.map(|consumer| Shipper { disk, consumer, unconfirmed: VecDeque::new() });
            self.histories.values_mut().for_each(|history| history.confirmed = 0);
        }
    }

    fn ship(&mut self) -> Verdict {
        self.elect();
        match self.rng.u8(..10) {
            0..4 => return self.read([1, 3000, 1 << 20][self.rng.clone().usize(..3)]).map(drop),
            4..7 => self.confirm(self.rng.clone().usize(..12)),
            7 => self.save(Consumer::save),
            8 => self.save(Consumer::clean_up),
            _ if self.rng.bool() => self.rewind(),
            _ => self.save(Consumer::clean_up),
        }
        Ok(())
    }

    fn read(&mut self, max_bytes: usize) -> Result<usize, String> {
        let Some(shipper) = &mut self.shipper else { return Ok(0) };
        let entries = shipper.consumer.read(max_bytes).unwrap_or_default();
        if shipper.disk.is_dead() {
            return Ok(0);
        }
        shipper.unconfirmed.extend(entries.clone());
        for entry in &entries {
            match entry {
                Entry::Record(record) => self.arrive(record)?,
                Entry::Dropped(_) => {}
                Entry::Damaged(damage) => {
                    // Without its header, a refused batch at a segment's end looks like a file that was cut.
                    let may_be_cut = damage.span.start == damage.span.end
                        && self.disk.world().has_torn_header(&Path::new(QUEUE).join(&damage.file));
                    require!(self.has_lost_power || may_be_cut, "damage without a power cut: {damage:?}");
                    let facts = &self.histories[&damage.span.writer].facts;
                    let lost = facts.get(damage.span.start as usize..damage.span.end as usize);
                    require!(
                        lost.is_some_and(|lost| lost.iter().all(|fact| fact.is_excused)),
                        "false alarm: {damage:?}"
                    );
                }
            }
        }
        Ok(entries.len())
    }

    fn arrive(&mut self, record: &Record) -> Verdict {
        let span = record.span();
        let history = self.histories.get_mut(&record.writer).ok_or("an unknown writer")?;
        require!(record.sequence >= history.saved, "{span:?} came again after position {} was saved", history.saved);
        let [fact, later @ ..] = history.facts.get_mut(record.sequence as usize..).unwrap_or_default() else {
            return Err(format!("{span:?} was never accepted"));
        };
        require!(record.payload == fact.payload, "{span:?} has the wrong bytes");
        require!(!fact.is_dropped, "{span:?} was dropped");
        if !std::mem::replace(&mut fact.has_arrived, true) && !fact.may_be_dropped {
            require!(later.iter().all(|fact| !fact.has_arrived), "{span:?} first came after a later record");
            require!(self.last_order < Some(fact.order), "{span:?} came after another writer's later record");
            self.last_order = self.last_order.and(Some(fact.order));
        }
        Ok(())
    }

    fn confirm(&mut self, count: usize) {
        let Some(shipper) = &mut self.shipper else { return };
        for entry in shipper.unconfirmed.drain(..count.min(shipper.unconfirmed.len())) {
            shipper.consumer.confirm(entry.span(), Outcome::Delivered);
            self.histories.get_mut(&entry.span().writer).unwrap().confirmed = entry.span().end;
        }
    }

    fn save(&mut self, how: fn(&mut Consumer) -> Result<(), crate::Error>) {
        if self.shipper.as_mut().is_some_and(|shipper| how(&mut shipper.consumer).is_ok()) {
            self.histories.values_mut().for_each(|history| history.saved = history.saved.max(history.confirmed));
        }
    }

    fn cut_power(&mut self) {
        self.writers.drain(..).for_each(|(disk, _writer)| disk.kill());
        self.shipper.take().into_iter().for_each(|shipper| shipper.disk.kill());
        self.disk.world().cut_power();
        self.has_lost_power = true;
        for history in self.histories.values_mut() {
            for at in 0..history.facts.len() {
                let is_begun = history.facts[history.facts[at].batch.start as usize].has_arrived;
                let fact = &mut history.facts[at];
                fact.is_excused |= !fact.is_synced;
                fact.may_be_halved |= !fact.is_synced && is_begun;
            }
        }
    }

    /// Stops all faults, delivers what is left, and takes stock.
    fn finish(mut self) -> Verdict {
        (self.disk.world().fault_rate, self.disk.world().capacity) = (0, None);
        self.writers.clear();
        self.clock.skip_secs(6);
        self.elect();
        self.rewind();
        self.save(Consumer::save);
        let queue = self.new_process().1;
        let waiting = queue.pending().unwrap().filter(|entry| matches!(entry, Ok(Entry::Record(_)))).count() as u64;
        let said = queue.status().unwrap().pending;
        require!(said == waiting || (self.has_lost_power && said > waiting), "status says {said} wait, not {waiting}");
        for round in 0.. {
            require!(round < 100, "reading does not end");
            let count = self.read(1 << 20)?;
            self.confirm(usize::MAX);
            self.save(Consumer::clean_up);
            if count == 0 {
                break;
            }
        }
        for (writer, history) in &self.histories {
            for (sequence, fact) in history.facts.iter().enumerate() {
                require!(fact.has_arrived || fact.is_excused, "{writer} lost record {sequence}");
                let first = &history.facts[fact.batch.start as usize];
                require!(
                    fact.has_arrived == first.has_arrived || fact.may_be_halved,
                    "half of {writer} {:?}",
                    fact.batch
                );
            }
        }
        let mut left = queue.folder.list().unwrap();
        left.retain(|file| !["delivered.pos", "refused.count", "shipper.lock"].contains(&file.as_str()));
        require!(left.is_empty(), "left over: {left:?}");
        require!(queue.status().unwrap().totals.positions_lost_ns == 0, "the positions were lost");
        Ok(())
    }
}

#[test]
fn the_promises_hold_through_kills_power_cuts_and_failing_calls() {
    let setting = |name, default| std::env::var(name).map_or(default, |value| value.parse::<u64>().unwrap());
    let first = setting("SEED", 0);
    for seed in first..first + setting("SCHEDULES", 5000) {
        let verdict = std::panic::catch_unwind(|| Simulation::new(seed, None).run());
        if let Err(why) = verdict.unwrap_or(Err("it panicked".into())) {
            panic!("with SEED={seed} SCHEDULES=1: {why}");
        }
    }
}

#[test]
fn the_simulation_notices_when_any_kind_of_sync_is_left_out() {
    for sync in [SyncOf::Segment, SyncOf::TempFile, SyncOf::Positions, SyncOf::Folder] {
        assert!((0..5000).any(|seed| Simulation::new(seed, Some(sync)).run().is_err()), "{sync:?} went unnoticed");
    }
}
