//! The catalog from a terminal, through the REST client and the subscriber.

mod audit;
mod entity;
pub mod lineage;
mod purge;
mod search;
mod types;
mod watch;

use atlas_hook::Config;
use atlas_hook::client::Client;
use atlas_model::catalog::Header;
use atlas_model::{ObjectId, Value};

use crate::exit::Exit;
use crate::output;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show or delete an entity
    #[command(subcommand)]
    Entity(entity::Command),
    /// Find entities
    Search(search::Arguments),
    /// Show where an entity's data comes from and goes to
    Lineage(lineage::Arguments),
    /// Show what has changed in an entity, newest first
    Audit(audit::Arguments),
    /// Show or export types, or create and update them from files
    #[command(subcommand)]
    Types(types::Command),
    /// Remove deleted entities for good
    Purge(purge::Arguments),
    /// Print the changes that Atlas publishes, as they come
    Watch(watch::Arguments),
}

pub fn run(command: &Command, config: &Config) -> anyhow::Result<Exit> {
    match command {
        Command::Entity(command) => entity::run(command, &config.client()?),
        Command::Search(arguments) => search::run(arguments, &config.client()?),
        Command::Lineage(arguments) => lineage::run(arguments, &config.client()?),
        Command::Audit(arguments) => audit::run(arguments, &config.client()?),
        Command::Types(command) => types::run(command, &config.client()?),
        Command::Purge(arguments) => purge::run(arguments, &config.client()?),
        Command::Watch(arguments) => watch::run(arguments, config),
    }
}

/// One entity.
#[derive(clap::Args)]
pub struct EntityArguments {
    /// A guid, or a type such as hive_table
    #[arg(value_name = "GUID|TYPE")]
    first: String,
    /// After a type, the qualified name, such as sales.orders@primary
    name: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl EntityArguments {
    fn id(&self) -> ObjectId {
        match &self.name {
            Some(name) => ObjectId::new(&self.first, name),
            None => ObjectId::from_guid(&self.first),
        }
    }

    /// With its guid, for the routes that take no name.
    fn header(&self, client: &Client) -> anyhow::Result<Header> {
        let entity = client.entity(&self.id()).param("minExtInfo", true).param("ignoreRelationships", true).wait()?;
        Ok(entity.entity.to_string().parse()?)
    }
}

fn print_json(value: impl Into<Value>) -> anyhow::Result<()> {
    output::json_text(&value.into().to_string())
}

fn name_of(header: &Header) -> String {
    header.qualified_name().or(header.display_text.as_deref()).unwrap_or(&header.guid).into()
}

fn print_headers<'a>(headers: impl IntoIterator<Item = &'a Header>) -> anyhow::Result<()> {
    let row = |header: &Header| {
        let status = header.status.clone().unwrap_or_default();
        let tags = header.classification_names.join(", ");
        [header.guid.clone(), header.type_name.clone(), status, name_of(header), tags]
    };
    output::table(["GUID", "TYPE", "STATUS", "NAME", "CLASSIFICATIONS"], headers.into_iter().map(row))
}

/// A value for people: text without quotes, and a reference by its name.
fn brief(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(brief).collect::<Vec<_>>().join(", "),
        _ => match name_of_reference(value) {
            Some(name) if is_deleted(value) => format!("{name} (deleted)"),
            Some(name) => name.into(),
            None => value.to_string(),
        },
    }
}

fn name_of_reference(value: &Value) -> Option<&str> {
    // Without a type it is a map, and no reference.
    value.get("typeName")?;
    let qualified_name = value.get("uniqueAttributes").unwrap_or(value).get("qualifiedName");
    qualified_name.or(value.get("displayText")).or(value.get("guid"))?.as_str()
}

fn is_deleted(reference: &Value) -> bool {
    ["entityStatus", "relationshipStatus"].iter().any(|key| reference.get(key) == Some(&"DELETED".into()))
}

fn is_blank(value: &Value) -> bool {
    matches!(brief(value).as_str(), "" | "null" | "{}")
}

fn time(time_ms: Option<i64>) -> String {
    let time_ns = time_ms.and_then(|time_ms| u64::try_from(time_ms).ok()?.checked_mul(output::MILLISECOND_NS));
    time_ns.map(output::time).unwrap_or_default()
}
