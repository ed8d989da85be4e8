//! The results of the steps, and the steps that both destinations share.

use std::time::{Duration, Instant};

use crate::transport::{Failure, OutageCause, Transport, socket};

const TIMEOUT: Duration = Duration::from_secs(20);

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
pub struct Checks(pub Vec<Check>);

impl Checks {
    /// `None` means that it failed, so that `?` ends the checks.
    pub fn add(&mut self, step: &'static str, result: Result<String, String>, fix: &'static str) -> Option<()> {
        let fix = result.is_err().then_some(fix);
        let outcome = if fix.is_none() { Outcome::Passed } else { Outcome::Failed };
        self.0.push(Check { step, detail: result.unwrap_or_else(|why| why), outcome, fix });
        fix.is_none().then_some(())
    }

    pub fn warn(&mut self, step: &'static str, detail: String, fix: &'static str) {
        self.0.push(Check { step, detail, outcome: Outcome::Warning, fix: Some(fix) });
    }

    /// Resolves each `host:port` and connects to it. Gives the first that answers, since one is enough.
    pub fn reach(&mut self, mut addresses: Vec<String>) -> Option<String> {
        let mut keep_if = |step, fix, check: &dyn Fn(&str) -> Result<(), String>| {
            let mut failures = Vec::new();
            addresses.retain(|address| check(address).map_err(|why| failures.push(why)).is_ok());
            let detail = addresses
                .iter()
                .cloned()
                .chain(failures.iter().map(|why| format!("not {why}")))
                .collect::<Vec<_>>()
                .join("; ");
            self.add(step, if addresses.is_empty() { Err(failures.join("; ")) } else { Ok(detail) }, fix)
        };
        keep_if("dns", "Check the host's name, and this machine's resolver", &|it| socket::resolve(it).map(drop))?;
        keep_if("connection", "Check the port, that the server runs, and any firewall between", &|it| {
            socket::connect(it).map(drop)
        })?;
        addresses.into_iter().next()
    }
}

/// Connects as the shipper would.
pub fn try_to_connect(transport: &mut dyn Transport, topic: &str) -> Option<OutageCause> {
    let start = Instant::now();
    loop {
        return match transport.connect(topic, 1_000_000, true) {
            Ok(true) => None,
            Ok(false) if start.elapsed() < TIMEOUT => continue,
            // A slow login looks the same at first.
            Err(Failure::Outage(cause)) if cause.detail == "timed out" && start.elapsed() < TIMEOUT => continue,
            Err(Failure::Outage(cause) | Failure::Denied(cause)) => Some(cause),
            Err(Failure::Client(detail) | Failure::TooLarge(detail) | Failure::Refused(detail)) => {
                Some(OutageCause { summary: "it fails", detail })
            }
            Ok(false) => Some(OutageCause { summary: "it does not answer", detail: "timed out".into() }),
        };
    }
}
