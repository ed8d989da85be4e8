//! This module serves the other crates of the workspace, and lists only what they use. It is no part of the API, and may
//! change in any release.

/// What the program does with a spool.
pub mod admin {
    pub use crate::admin::{
        Area, Check, Confirmed, Counts, Daemon, EffectiveSetting, EntityEvents, Expired, Expiry, Filter, FoundEvent,
        Imported, Lag, NamedQueue, OpenIntake, Outcome, Progress, QueueStatus, Queues, RejectedInput, Requeued,
        Segment, Verified, Watch, confirm, dead_letters, descriptor_limit, drop_events, find, import, list_segments,
        other_default_spools, redirect, requeue, require_spool, stock_spools, verify, warn_of_stranded,
    };
    pub use crate::settings::Settings;
}

/// Numbers and times, in words for people.
pub mod format {
    pub use crate::admin::format::{age, count, time};
}

/// Reading settings, for the reference server. A test compares `ALL` with the manual.
pub mod config {
    pub use crate::config::keys::{ALL, ENTITIES_TOPIC, HOOK_TOPIC, REST_PASSWORD, REST_USER};
    pub use crate::config::{Key, Setting, Values};
}

/// Events that are checked without a hook or that a binding could not make, and the count of forks.
pub mod emit {
    pub use atlas_spool::fork_generation;

    pub use crate::emit::{EventChecker, Unserializable};
}

/// The library's logs, for the bindings.
pub mod logs {
    pub use crate::logs::{Line, enqueue, forward_to, take};
}

/// The sources of a sync.
pub mod sync {
    pub use crate::sync::source::{Again, Listed, Source};
    #[cfg(feature = "kafka")]
    pub use crate::sync::topics::Topics;
}
