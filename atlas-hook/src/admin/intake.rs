//! How a daemon tells `doctor` that anyone on the network can send it events.

use std::net::SocketAddr;

use atlas_spool::HeldFile;

use super::queues::Queues;
use crate::Error;
use crate::settings::Settings;

const FILE: &str = "open-intake";
const MAX_FILE_BYTES: u64 = 100;

/// While this lives, `doctor` fails.
pub struct OpenIntake {
    _file: HeldFile,
}

impl OpenIntake {
    pub fn announce(settings: &Settings, address: SocketAddr) -> Result<Self, Error> {
        let queue = settings.spool.own_queue();
        // A writer makes the queue whole, so that it is found.
        queue.writer()?;
        Ok(Self { _file: queue.hold_state(FILE, address.to_string().as_bytes())? })
    }

    /// The address of one that is open now.
    pub(super) fn find(queues: &Queues) -> Option<String> {
        let address =
            queues.readable.iter().find_map(|found| found.queue.read_held_state(FILE, MAX_FILE_BYTES).ok()?)?;
        Some(String::from_utf8_lossy(&address).into())
    }
}
