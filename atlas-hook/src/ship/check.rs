//! The stage that checks an event against the server's types, or else against what is sure of the stock ones.

use atlas_model::internal::json::Parsed;
use atlas_model::internal::schema::check_against_stock_types;

use super::step::{Next, Stop};
use crate::types::{TypeChecker, Verdict};

/// An event that may be sent.
pub struct Passed {
    /// What to send in its place, if it needs substitute types.
    pub rewritten: Option<String>,
    /// Whether the server's own types were at hand.
    pub had_types: bool,
}

pub fn check(checker: Option<&mut TypeChecker>, json: &Parsed<'_>, accepted_ns: u64) -> Result<Passed, Stop> {
    let verdict = match checker {
        Some(checker) => checker.check(json, accepted_ns),
        None => Verdict::Unchecked,
    };
    match verdict {
        Verdict::Passed(rewritten) => Ok(Passed { rewritten, had_types: true }),
        Verdict::Failed(reason) => Err(Stop::DeadLetter(reason)),
        Verdict::Wait => Err(Stop::Wait(Next::AwaitCatalog)),
        Verdict::Unchecked => match check_against_stock_types(json) {
            Ok(()) => Ok(Passed { rewritten: None, had_types: false }),
            Err(error) => Err(Stop::DeadLetter(error.to_string())),
        },
    }
}
