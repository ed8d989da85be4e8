//! What the reference server made of the demo's events.

use atlas_hook::client::Client;
use atlas_model::ObjectId;
use atlas_model::catalog::SearchParameters;
use atlas_server::Server;

use crate::catalog::lineage::tree;
use crate::output::{count, line, printable};

const SHOWN_LINES: usize = 20;
/// The widest lineage of this many processes is shown.
const CANDIDATES: usize = 50;

pub fn show(server: &Server) -> anyhow::Result<()> {
    let failures = server.failures()?;
    if let Some(first) = failures.first() {
        let failed = count(failures.len() as u64, "message");
        line(format!("   It could not apply {failed}. The first: {}", printable(&first.reason)))?;
    }
    let lines = widest_lineage(&server.config().client()?)?;
    if lines.is_empty() {
        return line("   The events have no lineage.");
    }
    for text in lines.iter().take(SHOWN_LINES) {
        line(format!("   {text}"))?;
    }
    Ok(())
}

/// The lineage of the process output that has the most of it, as the lines of a tree.
fn widest_lineage(client: &Client) -> anyhow::Result<Vec<String>> {
    let mut processes = SearchParameters::default();
    processes.type_name = Some("Process".into());
    let mut widest = Vec::new();
    for process in client.search_all(&processes).take(CANDIDATES) {
        let of_process = client.lineage(&ObjectId::from_guid(process?.guid)).wait()?;
        let Some(output) = of_process.relations.iter().find(|link| link.from == of_process.base_entity_guid) else {
            continue;
        };
        let of_output = client.lineage(&ObjectId::from_guid(&output.to)).wait()?;
        let lines = tree(&of_output);
        if lines.len() > widest.len() {
            widest = lines;
        }
    }
    Ok(widest)
}
