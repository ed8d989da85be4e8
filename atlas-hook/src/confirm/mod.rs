//! Finding out whether delivered events are in the catalog. Only reading back proves that.
//!
//! A *pass* goes through a queue's journal. It compares each event that Atlas's consumer has come to with the catalog. One
//! that differs is a *suspect*. It is cleared if a later event of the queue explains the difference, or if the entity's
//! history shows that it was applied. It is called missing only on sure evidence.
//!
//! | File | Job |
//! |---|---|
//! | `confirmer`, `finding` | What a caller holds, and what it is told |
//! | `pass` | The order of those steps |
//! | `compare`, `mismatch` | Reading what some events are about, and how that differs from them |
//! | `suspects` | The later events that explain a difference |
//! | `evidence`, `links` | What audits and searches tell of the rest |
//! | `holders`, `history` | The entities that have had a name, and what each has gone through |

mod compare;
mod confirmer;
mod evidence;
mod finding;
mod history;
mod holders;
mod links;
mod mismatch;
mod pass;
mod suspects;

pub use confirmer::Confirmer;
pub use finding::{Finding, MismatchText};
