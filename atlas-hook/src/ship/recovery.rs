//! What to do about a failure of the transport.

use super::sender::Sender;
use crate::transport::{Failure, OutageCause};

/// A client that fails more often than this in a row is an outage.
const MAX_CLIENT_RESTARTS: u32 = 2;

/// What was unacknowledged when the transport failed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum InFlight {
    OneEvent,
    MergedRun,
    /// Several events, or none.
    Other,
}

/// All but `DeadLetter` start again from the first unconfirmed event.
pub enum Recovery {
    SendAgain,
    /// Send one part at a time, to learn which event was refused.
    SendSingly,
    /// Send a run's events unmerged, to learn which of them was refused.
    SendUnmerged,
    /// With the reason.
    DeadLetter(String),
    Outage(OutageCause),
}

#[derive(Default)]
pub struct Failures {
    client_restarts: u32,
}

impl Failures {
    pub fn on_acknowledgement(&mut self) {
        self.client_restarts = 0;
    }

    pub fn decide(&mut self, failure: Failure, in_flight: InFlight, sender: &mut Sender, topic: &str) -> Recovery {
        match failure {
            Failure::TooLarge(why) if sender.part_size.can_halve(topic) => {
                sender.part_size.halve(topic, &why);
                Recovery::SendAgain
            }
            Failure::TooLarge(why) | Failure::Refused(why) => match in_flight {
                InFlight::OneEvent => Recovery::DeadLetter(why),
                InFlight::MergedRun => Recovery::SendUnmerged,
                InFlight::Other => Recovery::SendSingly,
            },
            Failure::Denied(cause) => match in_flight {
                InFlight::OneEvent => after_denial_of_one_event(cause, sender),
                InFlight::MergedRun => Recovery::SendUnmerged,
                InFlight::Other => Recovery::Outage(cause),
            },
            Failure::Client(detail) => self.after_client_failure(detail),
            Failure::Outage(cause) => Recovery::Outage(cause),
        }
    }

    fn after_client_failure(&mut self, detail: String) -> Recovery {
        if self.client_restarts >= MAX_CLIENT_RESTARTS {
            return Recovery::Outage(OutageCause { summary: "the client keeps failing", detail });
        }
        self.client_restarts += 1;
        tracing::debug!("starting a new client: {detail}");
        Recovery::SendAgain
    }
}

fn after_denial_of_one_event(cause: OutageCause, sender: &mut Sender) -> Recovery {
    let is_skipped = sender.denials.try_to_skip(&cause, sender.outage.age());
    if is_skipped {
        Recovery::DeadLetter(format!("this login may write other events, but not this one: {}", cause.detail))
    } else {
        Recovery::Outage(cause)
    }
}
