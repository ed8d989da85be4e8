//! Our verdicts on events beside those of a real Atlas.

use std::time::Duration;

use atlas_hook::Checked;
use atlas_model::Event;
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use serde_json::{Value, json};

use crate::support::atlas::Atlas;
use crate::support::builders::every_builder;
use crate::support::doubtful::{Case, case, custom_types, sheet};
use crate::support::kafka::TOPIC;
use crate::support::samples::stock_events;
use crate::support::site::Site;
use crate::support::{PATIENCE, assert_contains, files, shared, wait_until};

const CASES: u64 = 500;

/// Sends messages as they are, past our checks.
struct Sender<'a> {
    atlas: &'a Atlas,
    producer: BaseProducer,
    markers: u64,
}

impl<'a> Sender<'a> {
    fn new(atlas: &'a Atlas) -> Self {
        let producer = rdkafka::ClientConfig::new().set("bootstrap.servers", &atlas.brokers).create().unwrap();
        Self { atlas, producer, markers: fastrand::u32(..).into() }
    }

    fn send(&self, notification: &Value) {
        let record = json!({"version": {"version": "1.0.0"}, "message": notification}).to_string();
        self.producer.send(BaseRecord::to(TOPIC).key("").payload(&record)).unwrap();
        self.producer.flush(PATIENCE).unwrap();
    }

    /// Atlas skips what it has fetched together with a message that it cannot read, so this keeps sending markers.
    fn wait_for_atlas(&mut self) {
        let first = self.markers;
        let name = |marker| format!("d.marker{marker}@test");
        let mut last_sent = None::<std::time::Instant>;
        wait_until("Atlas to apply a marker", || {
            if last_sent.is_none_or(|sent| sent.elapsed() > Duration::from_secs(2)) {
                self.send(&sheet(&name(self.markers)));
                self.markers += 1;
                last_sent = Some(std::time::Instant::now());
            }
            (first..self.markers).any(|marker| self.atlas.entity("gen_sheet", &name(marker)).is_some())
        });
    }
}

fn is_applied(atlas: &Atlas, Case { notification, type_name, name, .. }: &Case) -> bool {
    let found = atlas.entity(type_name, name).filter(|found| found["entity"]["isIncomplete"] != true);
    match notification["type"].as_str().unwrap() {
        "ENTITY_DELETE_V2" => found.is_none(),
        "ENTITY_PARTIAL_UPDATE_V2" => {
            found.is_some_and(|found| found["entity"]["attributes"]["description"] == "changed")
        }
        _ => found.is_some(),
    }
}

fn generated_events_get_the_same_verdicts(atlas: &Atlas, site: &Site) {
    let (mut sender, hook) = (Sender::new(atlas), site.hook());
    let cases: Vec<_> = (0..CASES).map(case).collect();
    for (number, case) in cases.iter().enumerate() {
        if case.notification["type"] != "ENTITY_CREATE_V2" {
            sender.send(&sheet(&case.name));
        }
        let is_readable = Event::require_readable(case.notification.to_string().as_bytes()).is_ok();
        if !is_readable || number % 50 == 0 {
            sender.wait_for_atlas();
        }
        sender.send(&case.notification);
        if !is_readable {
            sender.wait_for_atlas();
        }
    }
    sender.wait_for_atlas();
    let (mut applied, mut differences) = (0, Vec::new());
    for case in &cases {
        let (ours, is_applied) = (hook.check(&case.notification), is_applied(atlas, case));
        applied += u64::from(is_applied);
        if (ours == Ok(Checked::AgainstTypes)) != is_applied {
            differences.push(format!("{}: applied is {is_applied}, and we say {ours:?}", case.change));
        }
    }
    println!("Atlas applied {applied} of {CASES}");
    assert!(differences.is_empty(), "{} differences:\n{}", differences.len(), differences.join("\n"));
    assert!((CASES / 4..CASES * 3 / 4).contains(&applied), "{applied}");
}

/// But for Sqoop's export of a query, whose input is a database. Atlas discards that too.
fn our_own_output_and_that_of_the_stock_hooks_passes(atlas: &Atlas, site: &Site) {
    let hook = site.hook();
    every_builder().into_iter().for_each(|builder| assert_eq!(hook.check(builder), Ok(Checked::AgainstTypes)));
    let files = ["stock-hooks", "openlineage"].iter().flat_map(|dir| files(&shared("samples").join(dir), ".jsonl"));
    let events: String = files.map(|file| stock_events(&file)).collect();
    let withheld: Vec<_> = events.lines().filter(|event| hook.check(*event) != Ok(Checked::AgainstTypes)).collect();
    assert!(withheld.len() == 1 && withheld[0].contains("sqoop export"), "{withheld:#?}");
    let mut sender = Sender::new(atlas);
    sender.send(&serde_json::from_str::<Value>(withheld[0]).unwrap()["message"]);
    sender.wait_for_atlas();
    assert_contains(atlas.failures().concat(), &["DROPPED_NOTIFICATION"]);
}

#[test]
#[ignore = "needs ../shared"]
fn we_withhold_exactly_what_a_stock_atlas_discards() {
    let atlas = Atlas::running();
    let site = atlas.site();
    site.write("model.json", custom_types().to_string());
    site.run("types apply model.json").exits(0);
    our_own_output_and_that_of_the_stock_hooks_passes(&atlas, &site);
    generated_events_get_the_same_verdicts(&atlas, &site);
}
