//! `types show`, `types export` and `types apply`.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use atlas_hook::client::Client;
use atlas_model::Value;
use atlas_model::catalog::{AttributeDef, TypeDef, TypeDefs};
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
    for element in &def.element_defs {
        line(format!("  {}", element.value))?;
    }
    let rows = attribute_rows(def, client)?;
    if rows.is_empty() { Ok(()) } else { output::table(["ATTRIBUTE", "TYPE", "", "FROM"], rows) }
}

/// The attributes of the type and of its supertypes, and then its links.
fn attribute_rows(mut def: TypeDef, client: &Client) -> anyhow::Result<Vec<[String; 4]>> {
    let links = std::mem::take(&mut def.relationship_attribute_defs);
    let mut rows = Vec::new();
    let mut seen = HashSet::new();
    let mut unread = vec![def];
    while let Some(def) = unread.pop() {
        rows.extend(def.attribute_defs.iter().map(|attribute| row(attribute, &def.name)));
        for name in def.super_types {
            if seen.insert(name.clone()) {
                unread.push(client.type_def(&name, None).wait()?);
            }
        }
    }
    for link in &links {
        rows.push(row(link, link.relationship_type_name.as_deref().unwrap_or_default()));
    }
    Ok(rows)
}

fn row(attribute: &AttributeDef, from: &str) -> [String; 4] {
    let mut marks = Vec::new();
    if attribute.is_optional != Some(true) {
        marks.push("mandatory");
    }
    if attribute.is_unique == Some(true) {
        marks.push("unique");
    }
    [attribute.name.clone(), attribute.type_name.clone(), marks.join(", "), from.into()]
}

fn apply(files: &[PathBuf], as_json: bool, client: &Client) -> anyhow::Result<()> {
    let mut wanted = TypeDefs::default();
    for path in files {
        for (category, def) in read_defs(path)?.iter() {
            wanted.push(category, def.clone());
        }
    }
    let changes = client.ensure_types(&wanted).wait()?;
    if as_json {
        return output::json(
            &json!({ "created": changes.created, "updated": changes.updated, "unchanged": changes.unchanged }),
        );
    }
    let lists = [("created", changes.created), ("updated", changes.updated), ("unchanged", changes.unchanged)];
    let mut rows = Vec::new();
    for (result, names) in lists {
        rows.extend(names.into_iter().map(|name| [name, result.into()]));
    }
    output::table(["TYPE", "RESULT"], rows)
}

fn read_defs(path: &Path) -> Result<TypeDefs, BadInput> {
    let fault = |why: String| BadInput(format!("{}: {why}", path.display()));
    let text = read_text(path)?;
    let defs: TypeDefs = text.parse().map_err(|error: atlas_model::Error| {
        fault(format!("line {}: {error}", error.line_in(text.as_bytes()).unwrap_or(1)))
    })?;
    // Atlas ignores a key that it does not know, and the types under it with it.
    for (key, value) in &defs.extra {
        if value.as_array().is_some_and(|list| !list.is_empty()) {
            return Err(fault(format!("{key:?} is no list of types, such as entityDefs")));
        }
    }
    if defs.iter().next().is_none() || defs.iter().any(|(_, def)| def.name.is_empty()) {
        return Err(fault("expected types with names, under entityDefs, classificationDefs and so on".into()));
    }
    Ok(defs)
}
