//! `search`.

use std::collections::HashSet;

use atlas_hook::client::Client;
use atlas_model::Value;
use atlas_model::catalog::{Filter, SearchParameters, Selection};

use super::{brief, print_headers, print_json};
use crate::exit::Exit;
use crate::output;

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
    let limit = Some(arguments.limit as usize).filter(|limit| *limit > 0).unwrap_or(usize::MAX - 1);
    let pages = match &arguments.dsl {
        Some(query) => match select(query, limit, client)? {
            Some(rows) => return print_rows(rows, limit, arguments.json).map(|()| Exit::Done),
            None => client.search_dsl(query).all(),
        },
        None => client.search_all(&parameters(arguments, limit)),
    };
    let mut hits = pages.take(limit + 1).collect::<Result<Vec<_>, _>>()?;
    cut(&mut hits, limit);
    if arguments.json { print_json(Value::from(hits)) } else { print_headers(&hits) }?;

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
    const PAGE: usize = 1000;
    const PAST_THE_END: usize = 1_000_000_000;
    let page = |offset: usize, size: usize| {
        client.search_dsl(query).param("limit", size).param("offset", offset).wait().map(|found| found.selection)
    };
    let values = |offset| page(offset, PAGE).map(|rows| rows.unwrap_or_default().values);
    let mut offset = (limit + 1).min(PAGE);
    let Some(mut rows) = page(0, offset)? else { return Ok(None) };
    let text = |row: &Vec<Value>| Value::from(row.clone()).to_string();
    let (mut seen, mut is_paged): (HashSet<_>, _) = (rows.values.iter().map(text).collect(), false);
    while (1..=limit).contains(&rows.values.len()) {
        let (next, known) = (values(offset)?, seen.len());
        if next.is_empty() {
            break;
        }
        rows.values.extend(next.into_iter().filter(|row| seen.insert(text(row))));
        // A query with a limit of its own, or with a count, gives the same at any offset.
        if seen.len() == known && !std::mem::replace(&mut is_paged, true) && !values(PAST_THE_END)?.is_empty() {
            break;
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
    parameters.limit = Some(limit.min(999) as i64 + 1);
    arguments.conditions.iter().fold(parameters, |all, (name, value)| all.with_filter(Filter::new(name, "eq", value)))
}
