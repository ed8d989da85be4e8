//! `search`.

use std::collections::HashSet;

use atlas_hook::client::Client;
use atlas_model::Value;
use atlas_model::catalog::{Filter, SearchParameters, Selection};

use super::{brief, print_headers, print_json};
use crate::exit::Exit;
use crate::output;

const PAGE: usize = 1000;
/// An offset beyond the last hit of any search.
const PAST_THE_END: usize = 1_000_000_000;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("what").required(true).multiple(true).args(["text", "type_name", "classification", "dsl"]))]
pub struct Arguments {
    /// Free text
    text: Option<String>,
    /// Of this type, or a subtype
    #[arg(long = "type", value_name = "TYPE")]
    type_name: Option<String>,
    /// With this classification
    #[arg(long)]
    classification: Option<String>,
    /// With this value of an attribute
    #[arg(long = "where", value_name = "NAME=VALUE", requires = "type_name", value_parser = crate::arguments::key_and_value)]
    conditions: Vec<(String, String)>,
    /// Deleted entities too
    #[arg(long)]
    deleted: bool,
    /// A query in Atlas's own language, such as 'hive_table where owner = "etl"'
    #[arg(long, value_name = "QUERY", conflicts_with_all = ["text", "type_name", "classification", "conditions", "deleted"])]
    dsl: Option<String>,
    /// The most to show; 0 for all
    #[arg(long, default_value_t = 100)]
    limit: u32,
    /// Print a JSON list
    #[arg(long)]
    json: bool,
}

pub fn run(arguments: &Arguments, client: &Client) -> anyhow::Result<Exit> {
    // One more than the limit is fetched, to learn whether there are more.
    let limit = if arguments.limit == 0 { usize::MAX - 1 } else { arguments.limit as usize };
    if let Some(query) = &arguments.dsl
        && let Some(rows) = select(query, limit, client)?
    {
        print_rows(rows, limit, arguments.json)?;
        return Ok(Exit::Done);
    }
    let pages = match &arguments.dsl {
        Some(query) => client.search_dsl(query).all(),
        None => client.search_all(&parameters(arguments, limit)),
    };
    let mut hits = pages.take(limit + 1).collect::<Result<Vec<_>, _>>()?;
    cut(&mut hits, limit);
    if arguments.json {
        print_json(Value::from(hits))?;
    } else {
        print_headers(&hits)?;
    }
    Ok(Exit::Done)
}

fn cut<T>(items: &mut Vec<T>, limit: usize) {
    if items.len() > limit {
        tracing::info!("there are more than these {limit}; --limit 0 shows all");
        items.truncate(limit);
    }
}

/// The distinct rows, up to a page past the limit; or `None` if the query gives entities.
///
/// Atlas pages by entities, and then leaves out a page's repeated rows, so a short page is not the last.
fn select(query: &str, limit: usize, client: &Client) -> anyhow::Result<Option<Selection>> {
    let page = |offset: usize, size: usize| {
        client.search_dsl(query).param("limit", size).param("offset", offset).wait().map(|found| found.selection)
    };
    let rows_at = |offset| page(offset, PAGE).map(|rows| rows.unwrap_or_default().values);
    let first_page_size = (limit + 1).min(PAGE);
    let Some(mut rows) = page(0, first_page_size)? else { return Ok(None) };
    let text = |row: &Vec<Value>| Value::from(row.clone()).to_string();
    let mut seen: HashSet<_> = rows.values.iter().map(text).collect();
    let mut offset = first_page_size;
    let mut is_known_to_page = false;
    while (1..=limit).contains(&rows.values.len()) {
        let next = rows_at(offset)?;
        if next.is_empty() {
            break;
        }
        let count_before = rows.values.len();
        rows.values.extend(next.into_iter().filter(|row| seen.insert(text(row))));
        if rows.values.len() == count_before && !is_known_to_page {
            // A query with a limit of its own, or with a count, gives the same rows at any offset.
            let ignores_offset = !rows_at(PAST_THE_END)?.is_empty();
            if ignores_offset {
                break;
            }
            is_known_to_page = true;
        }
        offset += PAGE;
    }
    Ok(Some(rows))
}

fn print_rows(mut rows: Selection, limit: usize, as_json: bool) -> anyhow::Result<()> {
    cut(&mut rows.values, limit);
    let lines = rows.values.iter().map(|row| row.iter().map(brief).collect());
    if as_json { print_json(rows) } else { output::rows([rows.names.clone()].into_iter().chain(lines)) }
}

fn parameters(arguments: &Arguments, limit: usize) -> SearchParameters {
    let mut parameters = SearchParameters::default();
    parameters.query.clone_from(&arguments.text);
    parameters.type_name.clone_from(&arguments.type_name);
    parameters.classification.clone_from(&arguments.classification);
    parameters.exclude_deleted_entities = Some(!arguments.deleted);
    parameters.limit = Some((limit + 1).min(PAGE) as i64);
    for (name, value) in &arguments.conditions {
        parameters = parameters.with_filter(Filter::new(name, "eq", value));
    }
    parameters
}
