//! Syncing a writer. It has a thread of its own, so that nothing else can make a sync late.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use atlas_spool::{Queue, Writer};

use crate::Error;
use crate::signal::{Signal, Worker, lock};

/// Half the 100 ms that is promised, which leaves the other half for the sync itself.
const SYNC_DELAY: Duration = Duration::from_millis(50);
/// While a segment is open, the thread wakes this often to close it once it is old.
const OPEN_SEGMENT_WAIT: Duration = Duration::from_secs(1);
const IDLE_WAIT: Duration = Duration::from_secs(3600);

#[derive(Debug)]
pub struct Syncer {
    pub writer: Writer,
    is_dirty: AtomicBool,
    queue: Queue,
    is_memo_dirty: AtomicBool,
    /// Held while the memo is synced, so that a flush waits for a sync that is under way.
    memo_sync: Mutex<()>,
    signal: Arc<Signal>,
}

impl Syncer {
    pub fn start(writer: Writer, queue: Queue) -> Result<Arc<Self>, Error> {
        let syncer = Arc::new(Self {
            writer,
            is_dirty: AtomicBool::new(false),
            queue,
            is_memo_dirty: AtomicBool::new(false),
            memo_sync: Mutex::default(),
            signal: Arc::default(),
        });
        let for_thread = syncer.clone();
        Worker::spawn("atlas-sync", syncer.signal.clone(), move || for_thread.run())?;
        Ok(syncer)
    }

    /// Call after each append.
    pub fn wake(&self) {
        // The flag is read first, since a write on each call would make the threads contend.
        if self.is_dirty.load(SeqCst) {
            return;
        }
        let was_dirty = self.is_dirty.swap(true, SeqCst);
        if !was_dirty {
            self.signal.raise();
        }
    }

    /// Call after each commit to the memo.
    pub fn sync_memo_soon(&self) {
        self.is_memo_dirty.store(true, SeqCst);
        self.wake();
    }

    pub fn sync_memo(&self) -> Result<(), atlas_spool::Error> {
        let _guard = lock(&self.memo_sync);
        let was_dirty = self.is_memo_dirty.swap(false, SeqCst);
        if !was_dirty {
            return Ok(());
        }
        let synced = self.queue.sync_memo();
        if synced.is_err() {
            self.is_memo_dirty.store(true, SeqCst);
        }
        synced
    }

    pub fn stop(&self) {
        self.signal.stop();
    }

    fn run(&self) {
        let mut has_open_segment = true;
        let mut is_failing = false;
        loop {
            let was_woken = self.signal.wait(if has_open_segment { OPEN_SEGMENT_WAIT } else { IDLE_WAIT });
            if was_woken {
                self.signal.sleep(SYNC_DELAY);
            }
            // Whoever stops this thread has closed the writer, and may be deleting the spool by now.
            if self.signal.is_stopped() {
                return;
            }
            self.is_dirty.store(false, SeqCst);
            let synced = self.sync_all();
            match &synced {
                Err(error) if !is_failing => tracing::error!("accepted events cannot be synced: {error}"),
                Ok(_) if is_failing => tracing::info!("events are synced again"),
                _ => {}
            }
            is_failing = synced.is_err();
            has_open_segment = synced.unwrap_or(true);
        }
    }

    /// Says whether the writer still has an open segment.
    fn sync_all(&self) -> Result<bool, atlas_spool::Error> {
        let has_open_segment = self.writer.maintain()?;
        self.sync_memo()?;
        Ok(has_open_segment)
    }
}
