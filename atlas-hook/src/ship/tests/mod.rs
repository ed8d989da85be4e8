//! The pipeline, step by step, against a transport that does as it is told.

mod redelivery;

use std::sync::Mutex;

use atlas_model::envelope::Decoder;
use atlas_model::{Entity, Notification, ObjectId};
use atlas_spool::{Batch, Clock, Entry, MemoryDisk, Options, SystemClock, Writer};

use super::pipeline::Pipeline;
use super::step::Next;
use super::*;
use crate::Config;
use crate::queue::{DeadLetter, StoredEvent};
use crate::settings::Settings;
use crate::signal::lock;
use crate::transport::{Answers, Failure, OutageCause, Part, Transport};

#[derive(Default)]
struct Wire {
    /// Every part, by its event's sequence.
    sent: Vec<(u64, Vec<u8>)>,
    in_flight: Vec<u64>,
    answers: Answers,
    is_down: bool,
}

#[derive(Clone, Default)]
struct Scripted(Arc<Mutex<Wire>>);

impl Transport for Scripted {
    fn connect(&mut self, _: &str, _: usize, _: bool) -> Result<bool, Failure> {
        if lock(&self.0).is_down { Err(down()) } else { Ok(true) }
    }

    fn may_pipeline(&self) -> bool {
        true
    }

    fn send(&mut self, part: Part) {
        let mut wire = lock(&self.0);
        wire.sent.push((part.span.start, part.value));
        wire.in_flight.push(part.span.start);
    }

    fn poll(&mut self) -> Answers {
        std::mem::take(&mut lock(&self.0).answers)
    }

    fn reset(&mut self) {
        lock(&self.0).in_flight.clear();
    }
}

fn down() -> Failure {
    Failure::outage("it is down", "")
}

struct Rig {
    wire: Scripted,
    queue: Queue,
    writer: Writer,
    settings: Arc<Settings>,
}

impl Rig {
    fn new(config: Config) -> Self {
        let settings = Arc::new(Settings::load(&config.with("atlas.hook.spool.dir", "/spool")).unwrap());
        let queue = Queue::new("/spool/user", Options::new(MemoryDisk::default()));
        Self { wire: Scripted::default(), writer: queue.writer().unwrap(), queue, settings }
    }

    fn sender(&self) -> Sender {
        Sender::new(Box::new(self.wire.clone()), None, String::new(), self.settings.ship.clone(), SystemClock.now_ns())
    }

    fn pipeline<'a>(&self, sender: &'a mut Sender) -> Pipeline<'a> {
        Pipeline::new(self.queue.try_consume().unwrap().unwrap(), &self.queue, sender)
    }

    fn emit(&self, notifications: impl IntoIterator<Item = Notification>) {
        notifications.into_iter().for_each(|notification| self.emit_from("", &notification));
    }

    fn emit_from(&self, source: &str, notification: &Notification) {
        let (mut batch, json) = (Batch::default(), notification.to_string());
        StoredEvent { source, json: json.as_bytes(), ..self.settings.emit.template() }.push_to(&mut batch);
        self.writer.append(batch).unwrap();
    }

    /// Steps until the pipeline has to wait, and says for what.
    fn settle(&self, pipeline: &mut Pipeline<'_>) -> Result<Next, OutageCause> {
        std::iter::repeat_with(|| pipeline.step()).take(1000).find(|next| *next != Ok(Next::Continue)).unwrap()
    }

    /// Answers the first `parts` in flight, then `failure`.
    fn answer(&self, parts: usize, failure: Option<Failure>) {
        let mut wire = lock(&self.wire.0);
        wire.in_flight.drain(..parts);
        wire.answers =
            Answers { acknowledged: vec![crate::queue::Route::Notifications; parts], failure, ..Answers::default() };
    }

    fn in_flight(&self) -> Vec<u64> {
        lock(&self.wire.0).in_flight.clone()
    }

    /// Acknowledges all, and returns the groups that were in flight together, each with the position
    /// that was saved while they were.
    fn deliver(&self, pipeline: &mut Pipeline<'_>) -> Vec<(u64, Vec<u64>)> {
        let mut groups = Vec::new();
        while self.settle(pipeline) == Ok(Next::AwaitAcknowledgements) {
            groups.push((self.queue.position(self.writer.id()).unwrap().unwrap(), self.in_flight()));
            self.answer(self.in_flight().len(), None);
        }
        groups
    }

    fn spooled_flags(&self) -> Vec<bool> {
        let mut decoder = Decoder::new(usize::MAX);
        lock(&self.wire.0)
            .sent
            .iter()
            .filter_map(|(_, part)| Some(decoder.push(part).unwrap()?.stamp.spooled))
            .collect()
    }
}

fn create(name: &str) -> Notification {
    Notification::create([Entity::new("hive_table").with_attribute("qualifiedName", name)])
}

fn large(name: &str) -> Notification {
    let noise: String = std::iter::repeat_with(fastrand::alphanumeric).take(3000).collect();
    Notification::create([Entity::new("hive_table")
        .with_attribute("qualifiedName", name)
        .with_attribute("comment", noise)])
}

#[test]
fn events_that_could_conflict_are_never_unconfirmed_together() {
    let rig = Rig::new(Config::empty());
    rig.emit(["a", "b", "c", "b", "d"].map(create));
    rig.emit([Notification::delete([ObjectId::new("hive_table", "z")]), create("e"), create("f")]);
    let groups = rig.deliver(&mut rig.pipeline(&mut rig.sender()));
    assert_eq!(groups, [(0, vec![0]), (0, vec![1, 2]), (3, vec![3, 4]), (5, vec![5]), (6, vec![6, 7])]);
}

#[test]
fn the_events_of_many_short_jobs_are_sent_with_clean_ups_between() {
    let mut rig = Rig::new(Config::empty());
    for job in 0..300 {
        rig.writer = rig.queue.writer().unwrap();
        rig.emit([create(&job.to_string())]);
    }
    let mut sender = rig.sender();
    let mut pipeline = rig.pipeline(&mut sender);
    let send_all = |pipeline: &mut Pipeline<'_>| loop {
        match rig.settle(pipeline).unwrap() {
            Next::AwaitAcknowledgements => rig.answer(rig.in_flight().len(), None),
            next => return (next, lock(&rig.wire.0).sent.len()),
        }
    };
    assert_eq!(send_all(&mut pipeline), (Next::CleanUp, 256));
    pipeline.position.clean_up().unwrap();
    assert_eq!(send_all(&mut pipeline), (Next::AwaitEvents, 300));
}

#[test]
fn after_an_outage_it_goes_on_from_the_first_unacknowledged_event_one_at_first() {
    let rig = Rig::new(Config::empty());
    let mut sender = rig.sender();
    let mut pipeline = rig.pipeline(&mut sender);
    rig.emit([create("a")]);
    rig.deliver(&mut pipeline);
    rig.emit(["b", "c", "d", "e"].map(create));
    assert_eq!((rig.settle(&mut pipeline), rig.in_flight()), (Ok(Next::AwaitAcknowledgements), vec![1, 2, 3, 4]));
    rig.answer(1, Some(down()));
    assert_eq!(rig.settle(&mut pipeline).unwrap_err().summary, "it is down");
    assert_eq!(rig.deliver(&mut pipeline), [(2, vec![2]), (2, vec![3, 4])]);
    rig.emit([create("f")]);
    rig.deliver(&mut pipeline);
    assert_eq!(rig.spooled_flags(), [false, false, false, false, false, true, true, true, false]);
}

#[test]
fn a_split_event_starts_again_from_its_first_part() {
    let rig = Rig::new(Config::empty().with("atlas.notification.message.max.length.bytes", 2048));
    rig.emit([large("a")]);
    let mut sender = rig.sender();
    let mut pipeline = rig.pipeline(&mut sender);
    for failure in [None, Some(Failure::Client("the client died".into()))] {
        rig.settle(&mut pipeline).unwrap();
        rig.answer(1, failure);
    }
    rig.deliver(&mut pipeline);
    let index =
        |(_, part): &(u64, Vec<u8>)| serde_json::from_slice::<serde_json::Value>(part).unwrap()["msgSplitIdx"].clone();
    assert_eq!(lock(&rig.wire.0).sent.iter().map(index).collect::<Vec<_>>(), [0, 1, 2, 0, 1, 2]);
}

#[test]
fn only_the_refused_event_becomes_a_dead_letter_with_its_reason() {
    let rig = Rig::new(Config::empty());
    rig.emit(["a", "b", "bad", "c"].map(create));
    let mut sender = rig.sender();
    let (mut pipeline, mut delivered) = (rig.pipeline(&mut sender), Vec::new());
    while rig.settle(&mut pipeline) == Ok(Next::AwaitAcknowledgements) {
        // A broker refuses a whole batch for one record's sake.
        match rig.in_flight() {
            batch if batch.contains(&2) => rig.answer(0, Some(Failure::Refused("it is invalid".into()))),
            batch => {
                rig.answer(batch.len(), None);
                delivered.extend(batch);
            }
        }
    }
    pipeline.position.save().unwrap();
    let dead: Vec<_> = rig.queue.dead_letters().pending().unwrap().map(Result::unwrap).collect();
    let [Entry::Record(record)] = &dead[..] else { panic!("{dead:?}") };
    let letter = DeadLetter::read(record).unwrap();
    assert_eq!((delivered, letter.reason), (vec![0, 1, 3], "it is invalid"));
    assert!(str::from_utf8(letter.event.json).unwrap().contains(r#""bad""#));
}

#[test]
fn a_client_that_keeps_breaking_is_an_outage_and_makes_no_dead_letter() {
    let rig = Rig::new(Config::empty());
    rig.emit([create("a")]);
    let mut sender = rig.sender();
    let (mut pipeline, mut tries) = (rig.pipeline(&mut sender), 0);
    while rig.settle(&mut pipeline).is_ok() {
        rig.answer(0, Some(Failure::Client("fenced".into())));
        tries += 1;
    }
    let status = rig.queue.status().unwrap();
    assert_eq!((tries, status.pending, status.dead_letters), (3, 1, 0));
}

#[test]
fn the_pause_comes_once_after_an_outage_and_spares_the_metastore() {
    let rig = Rig::new(Config::empty().with("atlas.hook.spool.pause.before.send.sec", 2));
    let mut sender = rig.sender();
    let mut pipeline = rig.pipeline(&mut sender);
    rig.emit([create("a")]);
    assert_eq!(rig.deliver(&mut pipeline).len(), 1, "no outage, no pause");

    lock(&rig.wire.0).is_down = true;
    rig.emit_from("HiveMetastoreHookImpl", &create("b"));
    rig.emit(["c", "c", "c"].map(create));
    rig.settle(&mut pipeline).unwrap_err();
    lock(&rig.wire.0).is_down = false;
    assert_eq!(rig.deliver(&mut pipeline), [(1, vec![1])]);
    let Ok(Next::Pause(left)) = rig.settle(&mut pipeline) else { panic!("no pause") };
    assert!(left <= Duration::from_secs(2), "{left:?}");
    // This is what the shipper's thread does with a pause.
    std::thread::sleep(left + Duration::from_millis(1));
    assert_eq!(rig.deliver(&mut pipeline), [(1, vec![2]), (3, vec![3]), (4, vec![4])]);
}

#[test]
fn an_event_that_is_dropped_during_an_outage_is_not_sent_after_it() {
    let rig = Rig::new(Config::empty());
    rig.emit(["a", "b"].map(create));
    let mut sender = rig.sender();
    let mut pipeline = rig.pipeline(&mut sender);
    lock(&rig.wire.0).is_down = true;
    rig.settle(&mut pipeline).unwrap_err();
    let mut dropper = rig.queue.dropper();
    dropper.add(atlas_spool::Span { writer: rig.writer.id(), start: 0, end: 1 }).unwrap();
    dropper.commit().unwrap();
    lock(&rig.wire.0).is_down = false;
    assert_eq!(rig.deliver(&mut pipeline), [(1, vec![1])]);
}
