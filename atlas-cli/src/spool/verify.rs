//! `spool verify`.

use atlas_hook::internal::admin::{self, Settings, Verified};

use crate::exit::Exit;
use crate::output::{self, Reporter, count};
use crate::scope::Scope;

pub fn run(scope: &Scope, settings: &Settings) -> anyhow::Result<Exit> {
    let mut findings = Verified::default();
    let reporter = Reporter::new(output::progress("verifying", 0));
    for queue in &scope.queues(settings)? {
        admin::verify(queue, &reporter, &mut findings)?;
    }
    reporter.finish();
    if scope.json {
        output::json(&findings)?;
    } else {
        for problem in &findings.problems {
            output::line(problem)?;
        }
        output::line(format!("{} whole, {} damaged", count(findings.whole, "event"), findings.damaged))?;
    }
    Ok(if findings.problems.is_empty() { Exit::Done } else { Exit::Failed })
}
