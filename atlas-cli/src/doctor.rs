//! `doctor`.

use atlas_hook::admin::{Outcome, Settings};
use serde_json::json;

use crate::exit::Exit;
use crate::output;

#[derive(clap::Args)]
pub struct Arguments {
    /// Only explain the settings: touch neither the spool nor the destination
    #[arg(long)]
    offline: bool,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub fn run(arguments: &Arguments, settings: &Settings) -> anyhow::Result<Exit> {
    let (kafka, unreadable) = settings.kafka_keys();
    let checks = if arguments.offline { Vec::new() } else { settings.run_checks() };
    let (effective, is_ok) = (settings.effective(), checks.iter().all(|check| check.outcome != Outcome::Failed));
    let no_destination =
        settings.destination().is_none().then(|| "no destination is set, so events only go to the spool".into());
    let errors = unreadable.into_iter().chain(settings.rest_login_error());
    let warnings: Vec<String> = errors.map(|error| error.to_string()).chain(no_destination).collect();
    warnings.iter().filter(|_| arguments.offline).for_each(|warning| tracing::warn!("{warning}"));
    if arguments.json {
        let rows = effective.iter().map(|it| (it.key.clone(), json!({ "value": it.value, "from": it.origin })));
        let checks = checks.iter().map(
            |it| json!({ "step": it.step, "ok": it.outcome != Outcome::Failed, "detail": it.detail, "fix": it.fix }),
        );
        output::json(&json!({
            "ok": is_ok, "file": settings.file(), "destination": settings.destination(), "spool_dir": settings.spool.dir.to_string_lossy(),
            "settings": rows.collect::<serde_json::Map<_, _>>(), "kafka": kafka, "warnings": warnings, "checks": checks.collect::<Vec<_>>(),
        }))?;
    } else {
        output::line(format!("File:        {}", settings.file().unwrap_or("none was found".into())))?;
        output::line(format!("Destination: {}", settings.destination().unwrap_or("none".into())))?;
        output::line("")?;
        output::table(["SETTING", "VALUE", "FROM"], effective.into_iter().map(|it| [it.key, it.value, it.origin]))?;
        output::line("")?;
        for check in &checks {
            let outcome = match check.outcome {
                Outcome::Passed => "ok",
                Outcome::Warning => "warn",
                Outcome::Failed => "FAILED",
            };
            output::line(format!("{outcome:<6} {:<12} {}", check.step, check.detail))?;
            check.fix.iter().try_for_each(|fix| output::line(format!("{:<19} {fix}.", "")))?;
        }
    }
    Ok(if is_ok { Exit::Done } else { Exit::Failed })
}
