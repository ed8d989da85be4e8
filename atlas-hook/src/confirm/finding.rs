//! What a pass reports of one delivery.

use super::evidence::Conclusion;
use crate::catalog::ConsumerProgress;
use crate::queue::Verdict;

/// A verdict, with its grounds.
#[derive(Debug, Clone)]
pub struct Finding {
    pub verdict: Verdict,
    /// For a missing event.
    pub mismatch: Option<MismatchText>,
    pub why_unknown: Option<String>,
}

/// What shows that an event is missing, in words.
#[derive(Debug, Clone)]
pub struct MismatchText {
    pub entity: String,
    pub expected: String,
    pub found: String,
}

impl Finding {
    pub(super) fn unknown(why: &str) -> Self {
        Self { why_unknown: Some(why.into()), ..Verdict::Unknown.into() }
    }

    fn missing(entity: String, expected: String, found: String) -> Self {
        Self { mismatch: Some(MismatchText { entity, expected, found }), ..Verdict::Missing.into() }
    }

    /// `earlier` is the verdict that the journal has.
    pub(super) fn of(conclusion: Conclusion<'_>, earlier: Verdict, progress: &ConsumerProgress) -> Self {
        let mismatch = match conclusion {
            Conclusion::Superseded => return Verdict::Superseded.into(),
            Conclusion::Changed => return Verdict::Waiting.into(),
            Conclusion::Unknown(why) => return Self::unknown(&why),
            Conclusion::Missing(mismatch) => mismatch,
        };
        if matches!(earlier, Verdict::Applied | Verdict::Superseded | Verdict::Vanished) {
            let why = "it was applied, and has left no trace; was it purged, or Atlas restored from a backup?";
            return Self { verdict: Verdict::Vanished, ..Self::unknown(why) };
        }
        if progress.loses_track_of_copies() {
            return Self::unknown("Atlas copies messages to other topics, and may not have come to it there");
        }
        Self::missing(mismatch.expectation.target().to_string(), mismatch.expected.clone(), mismatch.found.clone())
    }

    /// If nothing can be found out now, what was found out earlier still stands.
    pub(super) fn or_earlier(self, earlier: Verdict) -> Self {
        if self.verdict != Verdict::Unknown {
            return self;
        }
        match earlier {
            Verdict::Waiting | Verdict::Unknown => self,
            Verdict::Missing => {
                let why = self.why_unknown.unwrap_or_default();
                let found = format!("it was not, and cannot be compared again: {why}");
                Self::missing("an event".into(), "that it is applied".into(), found)
            }
            Verdict::Vanished => Self { verdict: Verdict::Vanished, ..self },
            Verdict::Applied | Verdict::Superseded | Verdict::Requeued => earlier.into(),
        }
    }
}

impl From<Verdict> for Finding {
    fn from(verdict: Verdict) -> Self {
        Self { verdict, mismatch: None, why_unknown: None }
    }
}
