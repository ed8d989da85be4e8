//! Syncing a writer. It has a thread of its own, so that nothing else can make a sync late.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use atlas_spool::Writer;

use crate::Error;
use crate::signal::{Signal, Worker};

/// Half the 100 ms that is promised, which leaves the other half for the sync itself.
const SYNC_DELAY: Duration = Duration::from_millis(50);

#[derive(Debug)]
pub struct Syncer {
    pub writer: Writer,
    is_dirty: AtomicBool,
    signal: Arc<Signal>,
}

impl Syncer {
    pub fn start(writer: Writer) -> Result<Arc<Self>, Error> {
        let syncer = Arc::new(Self { writer, is_dirty: AtomicBool::new(false), signal: Arc::default() });
        let for_thread = syncer.clone();
        Worker::spawn("atlas-sync", syncer.signal.clone(), move || for_thread.run())?;
        Ok(syncer)
    }

    /// Call after each append.
    pub fn wake(&self) {
        if !self.is_dirty.load(SeqCst) && !self.is_dirty.swap(true, SeqCst) {
            self.signal.raise();
        }
    }

    pub fn stop(&self) {
        self.signal.stop();
    }

    fn run(&self) {
        let (mut has_open_segment, mut is_failing) = (true, false);
        while !self.signal.is_stopped() {
            if self.signal.wait(Duration::from_secs(if has_open_segment { 1 } else { 3600 })) {
                self.signal.sleep(SYNC_DELAY);
            }
            self.is_dirty.store(false, SeqCst);
            let maintained = self.writer.maintain();
            match (&maintained, std::mem::replace(&mut is_failing, maintained.is_err())) {
                (Err(error), false) => tracing::error!("accepted events cannot be synced: {error}"),
                (Ok(_), true) => tracing::info!("events are synced again"),
                _ => {}
            }
            has_open_segment = maintained.unwrap_or(true);
        }
    }
}
