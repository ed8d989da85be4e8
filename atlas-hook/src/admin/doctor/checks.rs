//! The results of the steps, and the steps that both destinations share.

use std::time::{Duration, Instant};

use crate::transport::{Failure, OutageCause, Transport, socket};

const TIMEOUT: Duration = Duration::from_secs(20);
/// The transport is asked to get ready for parts of this size.
const MAX_PART_BYTES: usize = 1_000_000;

/// One step on the way to the destination.
pub struct Check {
    pub step: &'static str,
    pub detail: String,
    pub outcome: Outcome,
    /// What to do, unless it passed.
    pub fix: Option<&'static str>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    Passed,
    /// Events are delivered all the same.
    Warning,
    Failed,
}

#[derive(Default)]
pub(crate) struct Checks(pub Vec<Check>);

impl Checks {
    /// `None` means that it failed, so that `?` ends the checks.
    pub(crate) fn add(&mut self, step: &'static str, result: Result<String, String>, fix: &'static str) -> Option<()> {
        match result {
            Ok(detail) => {
                self.pass(step, detail);
                Some(())
            }
            Err(why) => {
                self.fail(step, why, fix);
                None
            }
        }
    }

    pub(crate) fn pass(&mut self, step: &'static str, detail: String) {
        self.0.push(Check { step, detail, outcome: Outcome::Passed, fix: None });
    }

    pub(crate) fn fail(&mut self, step: &'static str, detail: String, fix: &'static str) {
        self.0.push(Check { step, detail, outcome: Outcome::Failed, fix: Some(fix) });
    }

    pub(crate) fn warn(&mut self, step: &'static str, detail: String, fix: &'static str) {
        self.0.push(Check { step, detail, outcome: Outcome::Warning, fix: Some(fix) });
    }

    /// Resolves each `host:port` and connects to it. Gives the first that answers, since one is enough.
    pub(crate) fn reach(&mut self, addresses: Vec<String>) -> Option<String> {
        let dns_fix = "Check the host's name, and this machine's resolver";
        let resolved = self.try_each("dns", addresses, |address| socket::resolve(address).map(drop), dns_fix)?;
        let connect_fix = "Check the port, that the server runs, and any firewall between";
        let reached =
            self.try_each("connection", resolved, |address| socket::connect(address).map(drop), connect_fix)?;
        reached.into_iter().next()
    }

    /// Gives the addresses that pass. The step fails only if none does.
    fn try_each(
        &mut self,
        step: &'static str,
        addresses: Vec<String>,
        check: impl Fn(&str) -> Result<(), String>,
        fix: &'static str,
    ) -> Option<Vec<String>> {
        let mut passed = Vec::new();
        let mut failures = Vec::new();
        for address in addresses {
            match check(&address) {
                Ok(()) => passed.push(address),
                Err(why) => failures.push(why),
            }
        }
        if passed.is_empty() {
            self.fail(step, failures.join("; "), fix);
            return None;
        }
        let mut details = passed.clone();
        details.extend(failures.iter().map(|why| format!("not {why}")));
        self.pass(step, details.join("; "));
        Some(passed)
    }
}

/// Connects as the shipper would, and says why if that fails.
pub(crate) fn try_to_connect(transport: &mut dyn Transport, topic: &str) -> Option<OutageCause> {
    let start = Instant::now();
    loop {
        let answer = transport.connect(topic, MAX_PART_BYTES, true);
        let has_time_left = start.elapsed() < TIMEOUT;
        match answer {
            Ok(true) => return None,
            Ok(false) if has_time_left => {}
            Ok(false) => return Some(OutageCause { summary: "it does not answer", detail: "timed out".into() }),
            // A slow login looks the same at first.
            Err(Failure::Outage(cause)) if cause.detail == "timed out" && has_time_left => {}
            Err(Failure::Outage(cause) | Failure::Denied(cause)) => return Some(cause),
            Err(Failure::Client(detail) | Failure::TooLarge(detail) | Failure::Refused(detail)) => {
                return Some(OutageCause { summary: "it fails", detail });
            }
        }
    }
}
