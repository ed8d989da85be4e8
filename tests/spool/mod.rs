//! The spool on a real file system.

mod disk;
mod small_disk;
mod stored;
mod writers;
