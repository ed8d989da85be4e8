//! `entity get` and `entity delete`.

use anyhow::bail;
use atlas_hook::client::Client;

use super::{EntityArguments, brief, is_blank, print_headers, print_json};
use crate::exit::Exit;
use crate::output;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show an entity
    Get(EntityArguments),
    /// Mark an entity as deleted, with those that it owns; exit 1 if there is none
    Delete(EntityArguments),
}

pub fn run(command: &Command, client: &Client) -> anyhow::Result<Exit> {
    match command {
        Command::Get(target) if target.json => print_json(client.entity(&target.id()).wait()?),
        Command::Get(target) => show(target, client),
        Command::Delete(target) => delete(target, client),
    }?;
    Ok(Exit::Done)
}

fn show(target: &EntityArguments, client: &Client) -> anyhow::Result<()> {
    let entity = client.entity(&target.id()).param("minExtInfo", true).wait()?.entity;
    let tags: Vec<_> = entity.classifications.iter().map(|tag| tag.type_name.as_str()).collect();
    let own = [
        ("type", entity.type_name.clone()),
        ("guid", entity.guid.unwrap_or_default()),
        ("status", entity.status.unwrap_or_default()),
        ("classifications", tags.join(", ")),
        ("labels", entity.labels.join(", ")),
    ];
    let mut rows = Vec::new();
    for (name, text) in own {
        if !text.is_empty() {
            rows.push([name.into(), text]);
        }
    }
    let mut attributes = entity.attributes;
    // A blank link must not hide an attribute of the same name.
    attributes.extend(entity.relationship_attributes.into_iter().filter(|(_, value)| !is_blank(value)));
    let custom_attributes = entity.custom_attributes.unwrap_or_default();
    for (name, value) in attributes.into_iter().chain(entity.business_attributes).chain(custom_attributes) {
        if !is_blank(&value) {
            rows.push([name, brief(&value)]);
        }
    }
    output::table(["FIELD", "VALUE"], rows)
}

fn delete(target: &EntityArguments, client: &Client) -> anyhow::Result<()> {
    let mutation = client.delete_entity(&target.id()).wait()?;
    let deleted = mutation.entities("DELETE");
    if deleted.is_empty() {
        bail!("there is no such active entity, so nothing was deleted");
    }
    if target.json { print_json(mutation) } else { print_headers(deleted) }
}
