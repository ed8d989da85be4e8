//! Where a sync's tables come from.
#![allow(missing_docs, reason = "only the bindings and the program implement it")]

use std::time::SystemTime;

use atlas_model::build::Description;
use atlas_model::internal::event::Submission;

use crate::Error;

pub trait Source {
    /// `None` after the last. An error ends the sync before it has sent anything.
    fn next(&mut self) -> Result<Option<Listed>, Error>;

    /// When its listing was made, if that was before the sync asked for it. Nothing that is newer in the catalog is deleted.
    fn listed_at(&self) -> Option<SystemTime> {
        None
    }

    /// The table, topic or database of this qualified name as it is now. It is asked just before anything is sent for it.
    fn read_again(&mut self, _type_name: &str, _name: &str) -> Result<Again, Error> {
        Ok(Again::Unsupported)
    }

    /// Says whether it has shown that. If not, a line is logged now and then.
    fn show_progress(&mut self, _step: &'static str, _done: u64, _total: u64) -> bool {
        false
    }

    fn is_interrupted(&mut self) -> bool {
        false
    }
}

pub enum Listed {
    /// A builder, or a Hive report, of a table, a topic or a database.
    Definition(Submission<'static>),
    /// A builder with `*` in its name, for the names that the source speaks for. With none, it speaks for the databases
    /// of its tables.
    Pattern(Description),
    /// One that exists, with why its definition cannot be read.
    Unreadable(Description, String),
}

pub enum Again {
    /// The source cannot be asked for one table.
    Unsupported,
    Present(Submission<'static>),
    Absent,
    /// With the reason.
    Unreadable(String),
}

pub(crate) struct Builders<I>(pub I);

impl<I: Iterator<Item = Description>> Source for Builders<I> {
    fn next(&mut self) -> Result<Option<Listed>, Error> {
        Ok(self.0.next().map(|builder| Listed::Definition(Submission::Description(builder))))
    }
}
