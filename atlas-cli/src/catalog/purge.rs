//! `purge`.

use std::collections::HashMap;
use std::path::PathBuf;

use atlas_hook::client::{Client, PurgeReport};
use atlas_model::Object;

use super::{print_headers, print_json};
use crate::exit::{BadInput, Exit};
use crate::input::{ask, read_text};
use crate::output::{self, count, line};

/// A failed request gives each of its thousand guids the same reason.
const MAX_ROWS_OF_REASON: usize = 20;
/// How much of a bad line is quoted.
const MAX_QUOTED_CHARS: usize = 60;

#[derive(clap::Args)]
#[command(after_help = "Guids that are unknown or not deleted are skipped. If any fails, the exit code is 1.")]
pub struct Arguments {
    #[arg(value_name = "GUID", required_unless_present_any = ["file", "run"])]
    guids: Vec<String>,
    /// Read guids from here, one a line with # for comments, or as a JSON list; - is standard input
    #[arg(long)]
    file: Option<PathBuf>,
    /// Do not ask first
    #[arg(long, short)]
    yes: bool,
    /// Purge nothing, but show what the server's audit has on an earlier run
    #[arg(long, value_name = "RUN_ID", conflicts_with_all = ["guids", "file", "yes"])]
    run: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(arguments: &Arguments, client: &Client) -> anyhow::Result<Exit> {
    if let Some(run_id) = &arguments.run {
        show_run(run_id, arguments.json, client)?;
        return Ok(Exit::Done);
    }
    let guids = given_guids(arguments)?;
    if !arguments.yes {
        ask(&format!("Purge {} and the entities that they own?", count(guids.len() as u64, "guid")))?;
    }
    let bar = output::progress("purging", guids.len() as u64);
    let report = client.purge(guids).on_progress(move |done| bar.inc(done as u64)).wait()?;
    let exit = if report.failed.is_empty() { Exit::Done } else { Exit::Failed };
    if arguments.json {
        print_json(Object::from([
            ("purged".into(), report.purged.into()),
            ("skipped".into(), report.skipped.into()),
            ("failed".into(), report.failed.into()),
            ("runs".into(), report.runs.into()),
        ]))?;
    } else {
        describe(&report)?;
    }
    Ok(exit)
}

fn given_guids(arguments: &Arguments) -> Result<Vec<String>, BadInput> {
    let mut guids = arguments.guids.clone();
    if let Some(file) = &arguments.file {
        let in_file = guids_in(&read_text(file)?);
        guids.extend(in_file.map_err(|why| BadInput(format!("{}: {why}; nothing was purged", file.display())))?);
    }
    guids.sort_unstable();
    guids.dedup();
    if guids.is_empty() {
        return Err(BadInput("no guid is given".into()));
    }
    Ok(guids)
}

fn describe(report: &PurgeReport) -> anyhow::Result<()> {
    let mut rows = Vec::new();
    let mut counts_by_reason = HashMap::<_, usize>::new();
    for (result, entities) in [("skipped", &report.skipped), ("failed", &report.failed)] {
        for entity in entities {
            let count = counts_by_reason.entry(&entity.error_message).or_default();
            *count += 1;
            if *count <= MAX_ROWS_OF_REASON {
                rows.push([entity.guid.clone(), result.into(), entity.error_message.clone()]);
            }
        }
    }
    if !rows.is_empty() {
        output::table(["GUID", "RESULT", "WHY"], rows)?;
    }
    if counts_by_reason.values().any(|count| *count > MAX_ROWS_OF_REASON) {
        tracing::info!("only {MAX_ROWS_OF_REASON} are shown for each reason; --json has all");
    }
    for run in &report.runs {
        line(format!("run {}", run.run_id))?;
    }
    line(format!("{} purged, {} skipped, {} failed", report.purged.len(), report.skipped.len(), report.failed.len()))
}

/// A purge cannot be undone, so anything that is not plainly a guid to purge refuses the whole file.
fn guids_in(text: &str) -> Result<Vec<String>, String> {
    if text.trim_start().starts_with('[') { guids_in_json(text) } else { guids_in_lines(text) }
}

fn guids_in_json(text: &str) -> Result<Vec<String>, String> {
    let guids: Vec<String> = serde_json::from_str(text)
        .map_err(|error| format!("line {}: a JSON list must hold only guids", error.line()))?;
    if let Some(bad) = guids.iter().find(|item| !is_guid(item)) {
        let index = text.lines().position(|line| line.contains(&format!("{bad:?}"))).unwrap_or(0);
        return Err(refusal(index + 1, bad));
    }
    Ok(guids)
}

fn guids_in_lines(text: &str) -> Result<Vec<String>, String> {
    let mut guids = Vec::new();
    for (index, line) in text.replace("\r\n", "\n").split(['\n', '\r']).enumerate() {
        let item = line.split('#').next().unwrap_or_default().trim();
        // A spreadsheet may quote it.
        let guid = item.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(item);
        if is_guid(guid) {
            guids.push(guid.to_owned());
        } else if !item.is_empty() {
            return Err(refusal(index + 1, item));
        }
    }
    Ok(guids)
}

fn refusal(line: usize, item: &str) -> String {
    let quoted: String = item.chars().take(MAX_QUOTED_CHARS).collect();
    format!("line {line}: {quoted:?} is no guid")
}

fn is_guid(text: &str) -> bool {
    text.split('-').map(str::len).eq([8, 4, 4, 4, 12])
        && text.bytes().all(|byte| byte == b'-' || byte.is_ascii_hexdigit())
}

fn show_run(run_id: &str, as_json: bool, client: &Client) -> anyhow::Result<()> {
    let run = client.purge_run(run_id).wait()?;
    if as_json {
        return print_json(Object::from([
            ("summary".into(), run.summary.into()),
            ("batches".into(), run.batches.into()),
            ("purged".into(), run.purged.into()),
        ]));
    }
    let requested = run.summary.requested_count.unwrap_or(0);
    let purged = run.summary.purged_count.unwrap_or(0);
    let skipped = run.summary.skipped_count.unwrap_or(0);
    let failed = run.summary.failed_count.unwrap_or(0);
    line(format!("{requested} requested: {purged} purged, {skipped} skipped, {failed} failed"))?;
    for batch in &run.batches {
        line(format!("batch {}: {} purged", batch.guid, batch.result_count.unwrap_or(0)))?;
    }
    print_headers(&run.purged)
}
