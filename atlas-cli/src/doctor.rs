//! `doctor`.

use std::collections::BTreeMap;

use atlas_hook::internal::admin::{Check, EffectiveSetting, Outcome, Settings};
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

struct Findings {
    kafka_keys: BTreeMap<String, String>,
    checks: Vec<Check>,
    effective: Vec<EffectiveSetting>,
    warnings: Vec<String>,
}

pub fn run(arguments: &Arguments, settings: &Settings) -> anyhow::Result<Exit> {
    let findings = Findings::gather(arguments, settings);
    if arguments.offline {
        for warning in &findings.warnings {
            tracing::warn!("{warning}");
        }
    }
    let exit = if findings.is_ok() { Exit::Done } else { Exit::Failed };
    if arguments.json {
        findings.print_json(settings)?;
    } else {
        findings.describe(settings)?;
    }
    Ok(exit)
}

impl Findings {
    fn gather(arguments: &Arguments, settings: &Settings) -> Self {
        let kafka = settings.kafka_keys();
        let checks = if arguments.offline { Vec::new() } else { settings.run_checks() };
        let effective = settings.effective();
        let errors = [kafka.error, settings.rest_login_error()];
        let mut warnings: Vec<_> = errors.iter().flatten().map(ToString::to_string).collect();
        if settings.destination().is_none() {
            warnings.push("no destination is set, so events only go to the spool".into());
        }
        Self { kafka_keys: kafka.keys, checks, effective, warnings }
    }

    fn is_ok(&self) -> bool {
        self.checks.iter().all(|check| check.outcome != Outcome::Failed)
    }

    fn print_json(&self, settings: &Settings) -> anyhow::Result<()> {
        let mut effective = serde_json::Map::new();
        for setting in &self.effective {
            effective.insert(setting.key.clone(), json!({ "value": setting.value, "from": setting.origin }));
        }
        let mut checks = Vec::new();
        for check in &self.checks {
            let is_ok = check.outcome != Outcome::Failed;
            checks.push(json!({ "step": check.step, "ok": is_ok, "detail": check.detail, "fix": check.fix }));
        }
        output::json(&json!({
            "ok": self.is_ok(),
            "file": settings.file(),
            "destination": settings.destination(),
            "spool_dir": settings.spool.dir.to_string_lossy(),
            "settings": effective,
            "kafka": self.kafka_keys,
            "warnings": self.warnings,
            "checks": checks,
        }))
    }

    fn describe(self, settings: &Settings) -> anyhow::Result<()> {
        output::line(format!("File:        {}", settings.file().unwrap_or("none was found".into())))?;
        output::line(format!("Destination: {}", settings.destination().unwrap_or("none".into())))?;
        output::line("")?;
        let rows = self.effective.into_iter().map(|setting| [setting.key, setting.value, setting.origin]);
        output::table(["SETTING", "VALUE", "FROM"], rows)?;
        output::line("")?;
        for check in &self.checks {
            let outcome = match check.outcome {
                Outcome::Passed => "ok",
                Outcome::Warning => "warn",
                Outcome::Failed => "FAILED",
            };
            output::line(format!("{outcome:<6} {:<12} {}", check.step, check.detail))?;
            if let Some(fix) = &check.fix {
                output::line(format!("{:<19} {fix}.", ""))?;
            }
        }
        Ok(())
    }
}
