use std::io::{self, ErrorKind};
use std::path::PathBuf;

/// Why the spool could not do something.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A call to the disk failed.
    #[error("cannot {action} {}: {cause}", path.display())]
    Io {
        /// What was tried, as a verb.
        action: &'static str,
        /// On what.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// The batch would take the queue over its quota, even with the archive evicted.
    #[error("{} holds {used_bytes} bytes, and {batch_bytes} more would pass its limit of {max_bytes}", dir.display())]
    Quota {
        /// The queue.
        dir: PathBuf,
        /// What it holds.
        used_bytes: u64,
        /// What was refused.
        batch_bytes: u64,
        /// The quota.
        max_bytes: u64,
    },
    /// The batch is over [`Batch::MAX_BYTES`](crate::Batch::MAX_BYTES).
    #[error("a batch of {bytes} bytes is over the limit of {max_bytes}")]
    BatchTooLarge {
        /// Its size.
        bytes: usize,
        /// The limit.
        max_bytes: usize,
    },
    /// A later release wrote the file. It is left as it is.
    #[error("{} has format version {version}, and this release reads up to {supported}; upgrade it", path.display())]
    NewerFormat {
        /// The file.
        path: PathBuf,
        /// Its version.
        version: u32,
        /// The newest version that this release reads.
        supported: u32,
    },
    /// A file that cannot be rebuilt fails its checksum.
    #[error("{} is damaged; {advice}", path.display())]
    Garbled {
        /// The file.
        path: PathBuf,
        /// What follows from it.
        advice: &'static str,
    },
}

impl Error {
    /// Whether the quota or the disk is full, which delivery can put right.
    pub fn is_full(&self) -> bool {
        matches!(self, Self::Quota { .. })
            || matches!(self.io_kind(), Some(ErrorKind::StorageFull | ErrorKind::QuotaExceeded))
    }

    /// The class of the system's error, if it is one.
    pub fn io_kind(&self) -> Option<ErrorKind> {
        match self {
            Self::Io { cause, .. } => Some(cause.kind()),
            _ => None,
        }
    }
}

/// Files come and go beside a running consumer, so for most callers absence is no error.
pub(crate) fn if_found<T>(result: Result<T, Error>) -> Result<Option<T>, Error> {
    match result {
        Err(error) if error.io_kind() == Some(ErrorKind::NotFound) => Ok(None),
        result => result.map(Some),
    }
}
