//! `types show`, `types export` and `types apply`.

use std::collections::HashSet;
use std::path::PathBuf;

use atlas_hook::client::Client;
use atlas_model::Value;
use atlas_model::catalog::{AttributeDef, TypeDefs};
use serde_json::json;

use super::print_json;
use crate::exit::{BadInput, Exit};
use crate::input::read_text;
use crate::output::{self, line};

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the types, or show one with its attributes
    Show {
        name: Option<String>,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Print all types, as a file for atlas.hook.types.file
    Export,
    /// Create the types that are missing and update those that differ; safe to repeat
    Apply {
        /// Definitions as in Atlas's model files: {"entityDefs": [...], ...}
        #[arg(required = true, value_name = "FILE")]
        files: Vec<PathBuf>,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
}

pub fn run(command: &Command, client: &Client) -> anyhow::Result<Exit> {
    match command {
        Command::Show { name: None, json: true } => print_json(Value::from(client.type_headers().wait()?)),
        Command::Show { name: None, .. } => {
            let headers = client.type_headers().wait()?.into_iter();
            let mut rows: Vec<_> = headers.map(|def| [def.category.unwrap_or_default(), def.name]).collect();
            rows.sort();
            output::table(["KIND", "NAME"], rows)
        }
        Command::Show { name: Some(name), json: true } => print_json(client.type_def(name, None).wait()?),
        Command::Show { name: Some(name), .. } => show(name, client),
        Command::Export => print_json(client.type_defs().wait()?),
        Command::Apply { files, json } => apply(files, *json, client),
    }?;
    Ok(Exit::Done)
}

fn show(name: &str, client: &Client) -> anyhow::Result<()> {
    let def = client.type_def(name, None).wait()?;
    let supertypes =
        if def.super_types.is_empty() { String::new() } else { format!(", a {}", def.super_types.join(" and a ")) };
    line(format!("{} ({}{supertypes})", def.name, def.category.as_deref().unwrap_or_default()))?;
    for end in ["endDef1", "endDef2"].iter().filter_map(|key| def.extra.get(*key)) {
        let text = |key| end.get(key).and_then(Value::as_str).unwrap_or_default();
        line(format!("  {}.{} ({})", text("type"), text("name"), text("cardinality")))?;
    }
    def.element_defs.iter().try_for_each(|element| line(format!("  {}", element.value)))?;
    let row = |attribute: &AttributeDef, from: &str| {
        let marks = [(attribute.is_optional != Some(true), "mandatory"), (attribute.is_unique == Some(true), "unique")];
        let marks: Vec<_> = marks.into_iter().filter(|(applies, _)| *applies).map(|(_, mark)| mark).collect();
        [attribute.name.clone(), attribute.type_name.clone(), marks.join(", "), from.into()]
    };
    let links = def
        .relationship_attribute_defs
        .iter()
        .map(|it| row(it, it.relationship_type_name.as_deref().unwrap_or_default()));
    let (links, mut rows, mut seen, mut unread) = (links.collect::<Vec<_>>(), Vec::new(), HashSet::new(), vec![def]);
    while let Some(def) = unread.pop() {
        rows.extend(def.attribute_defs.iter().map(|attribute| row(attribute, &def.name)));
        for name in def.super_types.into_iter().filter(|name| seen.insert(name.clone())) {
            unread.push(client.type_def(&name, None).wait()?);
        }
    }
    rows.extend(links);
    if rows.is_empty() { Ok(()) } else { output::table(["ATTRIBUTE", "TYPE", "", "FROM"], rows) }
}

fn apply(files: &[PathBuf], as_json: bool, client: &Client) -> anyhow::Result<()> {
    let mut wanted = TypeDefs::default();
    for path in files {
        let fault = |why: String| BadInput(format!("{}: {why}", path.display()));
        let text = read_text(path)?;
        let defs: TypeDefs = text.parse().map_err(|error: atlas_model::Error| {
            fault(format!("line {}: {error}", error.line_in(text.as_bytes()).unwrap_or(1)))
        })?;
        // Atlas ignores a key that it does not know, and the types under it with it.
        if let Some(key) = defs.extra.iter().find(|(_, value)| value.as_array().is_some_and(|list| !list.is_empty())) {
            return Err(fault(format!("{:?} is no list of types, such as entityDefs", key.0)).into());
        }
        if defs.iter().next().is_none() || defs.iter().any(|(_, def)| def.name.is_empty()) {
            return Err(
                fault("expected types with names, under entityDefs, classificationDefs and so on".into()).into()
            );
        }
        defs.iter().for_each(|(category, def)| wanted.push(category, def.clone()));
    }
    let changes = client.ensure_types(&wanted).wait()?;
    if as_json {
        return output::json(
            &json!({ "created": changes.created, "updated": changes.updated, "unchanged": changes.unchanged }),
        );
    }
    let lists = [("created", changes.created), ("updated", changes.updated), ("unchanged", changes.unchanged)];
    output::table(
        ["TYPE", "RESULT"],
        lists.into_iter().flat_map(|(result, names)| names.into_iter().map(move |name| [name, result.into()])),
    )
}
