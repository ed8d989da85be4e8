//! `audit`: what changed. Most servers store the whole entity each time, so that is worked out here.

use atlas_hook::client::Client;
use atlas_model::catalog::AuditEvent;
use atlas_model::{Entity, Value, diff};

use super::{EntityArguments, brief, is_blank, print_json, time};
use crate::exit::Exit;
use crate::output;

/// How much further back to read, for the values that the oldest events shown have changed.
const CONTEXT: usize = 50;

const CUSTOM_ATTRIBUTES: &str = "customAttributes";

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    target: EntityArguments,
    /// The most events to show; 0 for all
    #[arg(long, default_value_t = 25)]
    limit: u32,
}

pub fn run(arguments: &Arguments, client: &Client) -> anyhow::Result<Exit> {
    let limit = if arguments.limit == 0 { usize::MAX } else { arguments.limit as usize };
    let guid = match arguments.target.id().guid {
        // A guid is not looked up, since a purged entity still has its audit.
        Some(guid) => guid,
        None => arguments.target.header(client)?.guid,
    };
    let pages = client.audits_all(&guid);
    let mut events = pages.take(limit.saturating_add(CONTEXT)).collect::<Result<Vec<_>, _>>()?;
    let has_more = events.len() > limit;
    let changes = changes_of_each(&events);
    events.truncate(limit);
    if arguments.target.json {
        print_json(Value::from(events))?;
    } else {
        print_table(events, changes)?;
    }
    if has_more {
        tracing::info!("there are more; --limit 0 shows all");
    }
    Ok(Exit::Done)
}

/// Each change gets a row. Only the first row of an event has its time, user and action.
fn print_table(events: Vec<AuditEvent>, changes_of_each: Vec<Vec<String>>) -> anyhow::Result<()> {
    let mut rows = Vec::new();
    for (event, changes) in events.into_iter().zip(changes_of_each) {
        let mut changes = changes.into_iter();
        let first = changes.next().unwrap_or_default();
        rows.push([time(event.timestamp), event.user, event.action, first]);
        for change in changes {
            rows.push([String::new(), String::new(), String::new(), change]);
        }
    }
    output::table(["TIME", "USER", "ACTION", "CHANGE"], rows)
}

/// The events come newest first, and so does the result.
fn changes_of_each(events: &[AuditEvent]) -> Vec<Vec<String>> {
    let mut known = Entity::default();
    let mut all = Vec::new();
    for event in events.iter().rev() {
        all.push(changes(event, &mut known));
    }
    all.reverse();
    all
}

/// A line for each change. `known` is what the older events have told of the entity, and gets what this one tells.
fn changes(event: &AuditEvent, known: &mut Entity) -> Vec<String> {
    let written = match event.written_entity() {
        Some(written) if event.action != "ENTITY_DELETE" => written,
        _ => return vec![event.details.clone()],
    };
    let changed = diff(known, &written).unwrap_or_default();
    let mut values = changed.attributes;
    values.extend(changed.relationship_attributes);
    if let Some(custom) = changed.custom_attributes {
        values.insert(CUSTOM_ATTRIBUTES.into(), custom.into());
    }
    let lines = values.iter().filter_map(|(name, new)| describe_change(known, name, new)).collect();

    known.attributes.extend(written.attributes);
    known.relationship_attributes.extend(written.relationship_attributes);
    if written.custom_attributes.is_some() {
        known.custom_attributes = written.custom_attributes;
    }
    lines
}

fn describe_change(known: &Entity, name: &str, new: &Value) -> Option<String> {
    let new_text = brief(new);
    let old = match name {
        CUSTOM_ATTRIBUTES => known.custom_attributes.clone().map(Value::from),
        _ => known.relationship_attributes.get(name).or(known.attributes.get(name)).cloned(),
    };
    if let Some(old) = old
        && !is_blank(&old)
    {
        return Some(format!("{name}: {} -> {new_text}", brief(&old)));
    }
    // Atlas writes 0 and false where nothing was ever set.
    if is_blank(new) || matches!(new_text.as_str(), "0" | "false") {
        return None;
    }
    Some(format!("{name}: {new_text}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn changed_custom_attributes_are_shown_with_the_old_ones() {
        let known: Entity = r#"{"typeName":"t","customAttributes":{"tier":"gold"}}"#.parse().unwrap();
        let new = r#"{"tier":"silver"}"#.parse().unwrap();
        let line = describe_change(&known, CUSTOM_ATTRIBUTES, &new).unwrap();
        let (old, new) = line.split_once(" -> ").unwrap();
        assert!(old.contains("gold") && new.contains("silver"), "{line}");
    }
}
