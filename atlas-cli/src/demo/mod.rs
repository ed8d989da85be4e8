//! `demo`: emit through an outage of the reference server's broker, read the topic back, and count.

mod arrival;
mod tally;
mod warehouse;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::ensure;
use atlas_hook::internal::admin::{NamedQueue, QueueStatus, Settings};
use atlas_hook::{Config, Hook};
use atlas_model::Event;
use atlas_model::internal::event::Submission;
use atlas_server::Server;
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use tally::Tally;

use crate::exit::{BadInput, Exit};
use crate::input::CheckedFile;
use crate::output::{self, count, line};

const TOPIC: &str = "ATLAS_HOOK";
/// The embedded broker keeps only its last 5 MiB, so no more than this is ever left unread.
const MAX_UNREAD_BYTES: usize = 4 << 20;
/// About what the envelope and the headers add to an event.
const RECORD_OVERHEAD_BYTES: usize = 300;
const TIMEOUT: Duration = Duration::from_secs(30);
const APPLY_TIMEOUT: Duration = Duration::from_secs(600);
const POLL: Duration = Duration::from_millis(20);

#[derive(clap::Args)]
pub struct Arguments {
    /// Your own events, in any form that `emit` reads [default: 30 nights of a Hive warehouse]
    file: Option<PathBuf>,
    /// Leave the reference server and its page up, until Ctrl-C
    #[arg(long)]
    keep: bool,
}

type Events = Box<dyn Iterator<Item = anyhow::Result<Event<'static>>>>;

struct Demo {
    settings: Arc<Settings>,
    hook: Hook,
    events: Events,
    tally: Tally,
}

pub fn run(arguments: &Arguments) -> anyhow::Result<Exit> {
    let for_server =
        Config::empty().with("atlas.notification.hook.maxretries", 1).with("atlas.entity.audit.differential", true);
    let server = Server::builder().config(for_server).start()?;
    let dir = tempfile::tempdir()?;
    // Never the user's own settings, which would send these events to a real Atlas.
    let config = server.config().with("atlas.hook.spool.dir", dir.path().display());
    let settings = Arc::new(Settings::load(&config)?);
    let (total, events) = events(arguments, &settings)?;
    let hook = Hook::with_settings(settings.clone())?;
    let tally = Tally::new(server.brokers(), TOPIC)?;
    let mut demo = Demo { settings, hook, events, tally };

    line(format!(
        "1. The reference server and its Kafka broker are up. Emitting the first half of {}.",
        count(total, "event")
    ))?;
    demo.emit_and_read(total / 2)?;
    demo.show_spool()?;

    line("2. The broker stops. Emitting goes on, and the spool fills.")?;
    server.set_broker_running(false);
    demo.emit_during_outage(total)?;
    demo.wait_until_outage_is_seen();

    line("3. The broker starts again, and the backlog is replayed by itself.")?;
    server.set_broker_running(true);
    demo.read_back()?;
    demo.emit_and_read(total)?;
    demo.show_spool()?;
    demo.hook.close(TIMEOUT)?;

    line("4. The server has applied the events. Lineage that arrived:")?;
    ensure!(server.wait_until_applied(APPLY_TIMEOUT), "the server did not apply the events in time");
    arrival::show(&server)?;

    line("5. The topic, read back and compared with what was emitted:")?;
    let exit = demo.show_counts()?;
    if arguments.keep {
        let mut signals = Signals::new([SIGINT, SIGTERM])?;
        line(format!("The page is at {}/ until Ctrl-C.", server.url()))?;
        if output::require_reader().is_ok() {
            signals.forever().next();
        }
    }
    Ok(exit)
}

/// How many events there are, and the events.
fn events(arguments: &Arguments, settings: &Settings) -> anyhow::Result<(u64, Events)> {
    let Some(path) = &arguments.file else {
        let history = warehouse::history()?;
        let total = history.len() as u64;
        let events = history.into_iter().map(|notification| Ok(Event::try_from(&notification)?));
        return Ok((total, Box::new(events)));
    };
    let file = CheckedFile::check(path, settings.emit.max_event_bytes)?;
    if file.events == 0 {
        return Err(BadInput(format!("{} has no event", file.name)).into());
    }
    let events = file.read()?.map(|read| match read.map_err(|bad| BadInput(bad.to_string()))? {
        (_, Submission::Event(event)) => Ok(event),
        (line, _) => Err(BadInput(format!("the demo takes only Atlas's own events: line {line} is not one")).into()),
    });
    Ok((file.events, Box::new(events)))
}

impl Demo {
    /// Emits up to `wanted` events, or until `room` bytes are used up, and says how many.
    fn emit(&mut self, wanted: u64, room: &mut usize) -> anyhow::Result<u64> {
        let mut emitted = 0;
        while emitted < wanted && *room > 0 {
            let Some(event) = self.events.next().transpose()? else { break };
            self.hook.emit(&event)?;
            self.tally.expect(event.json());
            emitted += 1;
            *room = room.saturating_sub(event.json().len() + RECORD_OVERHEAD_BYTES);
        }
        Ok(emitted)
    }

    fn emit_and_read(&mut self, mut wanted: u64) -> anyhow::Result<()> {
        loop {
            let mut room = MAX_UNREAD_BYTES;
            let emitted = self.emit(wanted, &mut room)?;
            if emitted == 0 {
                return Ok(());
            }
            wanted -= emitted;
            self.read_back()?;
        }
    }

    /// Emits as much of the second half as the broker can take at once, in four steps.
    fn emit_during_outage(&mut self, total: u64) -> anyhow::Result<()> {
        let step = total.div_ceil(8);
        let mut room = MAX_UNREAD_BYTES;
        while self.emit(step, &mut room)? > 0 {
            self.show_spool()?;
        }
        Ok(())
    }

    fn wait_until_outage_is_seen(&self) {
        let start = Instant::now();
        while self.hook.stats().outage.is_none() && start.elapsed() < TIMEOUT {
            std::thread::sleep(POLL);
        }
    }

    fn read_back(&mut self) -> anyhow::Result<()> {
        let start = Instant::now();
        while !self.hook.flush(POLL) {
            ensure!(start.elapsed() < TIMEOUT, "events were not delivered in {} s", TIMEOUT.as_secs());
        }
        self.tally.read_to_end(TIMEOUT)
    }

    fn show_spool(&self) -> anyhow::Result<()> {
        let stats = self.hook.stats();
        let spool = QueueStatus::of(&NamedQueue::own(&self.settings), &self.settings).counts;
        let size = output::bytes(spool.pending_bytes);
        line(format!(
            "   {} accepted, {} delivered, {} in the spool ({size})",
            stats.accepted, stats.delivered, spool.pending
        ))
    }

    /// The result is a failure if an event was lost or came out of order.
    fn show_counts(&self) -> anyhow::Result<Exit> {
        let accepted = self.hook.stats().accepted;
        let Tally { delivered, out_of_order, .. } = self.tally;
        let lost = accepted - delivered;
        let rows =
            [("accepted:", accepted), ("delivered:", delivered), ("lost:", lost), ("out of order:", out_of_order)];
        for (label, number) in rows {
            line(format!("   {label:<14}{number}"))?;
        }
        Ok(if lost + out_of_order == 0 { Exit::Done } else { Exit::Failed })
    }
}
