//! The whole source, read before anything is sent, so that a bad line or a failed listing does no harm.

use std::collections::HashMap;

use atlas_model::build::Description;
use atlas_model::internal::plan::Target;

use super::scope::Scope;
use super::session::{Halt, Session};
use super::source::Listed;
use super::wanted::Packed;
use crate::Error;
use crate::settings::EmitSettings;

#[derive(Default)]
pub struct Listing {
    /// In the source's order.
    pub tables: Vec<Packed>,
    /// Each with the reason.
    pub unreadable: HashMap<Target, String>,
    pub scope: Scope,
    places: HashMap<Target, usize>,
}

impl Listing {
    pub fn read(session: &mut Session<'_>) -> Result<Self, Halt> {
        let mut listing = Self::default();
        for number in 1.. {
            let Some(listed) = session.source.next()? else { break };
            listing.add(listed, session).map_err(|error| error.during(format!("table {number}")))?;
            session.note_progress("listing", number, 0)?;
        }
        Ok(listing)
    }

    fn add(&mut self, listed: Listed, session: &Session<'_>) -> Result<(), Error> {
        match listed {
            Listed::Definition(submission) => {
                if let Some(packed) = session.pack(&submission)? {
                    self.add_table(packed);
                }
            }
            Listed::Pattern(builder) => self.scope.declare(target_of(&builder, &session.emit_settings)?),
            Listed::Unreadable(builder, why) => {
                self.unreadable.insert(target_of(&builder, &session.emit_settings)?, why);
            }
        }
        Ok(())
    }

    /// Of two with one name the last counts, as it would if both were emitted.
    fn add_table(&mut self, packed: Packed) {
        self.scope.add(&packed.target);
        match self.places.get(&packed.target) {
            Some(place) => self.tables[*place] = packed,
            None => {
                self.places.insert(packed.target.clone(), self.tables.len());
                self.tables.push(packed);
            }
        }
    }

    pub fn place_of(&self, target: &Target) -> Option<usize> {
        self.places.get(target).copied()
    }

    /// Whether the source has it, readable or not.
    pub fn has(&self, target: &Target) -> bool {
        self.places.contains_key(target) || self.unreadable.contains_key(target)
    }
}

fn target_of(builder: &Description, settings: &EmitSettings) -> Result<Target, Error> {
    let id = settings.engines.aliases.apply_to_builder(builder)?.id(&settings.engines.namespace)?;
    Target::of_reference(&id.into()).ok_or_else(|| Error::io("a table has no name"))
}
