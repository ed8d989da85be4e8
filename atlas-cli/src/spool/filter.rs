//! The options that choose events.

use atlas_hook::internal::admin;
use regex::Regex;

use crate::arguments::time_ns;

const TYPES: [&str; 8] = [
    "ENTITY_CREATE_V2",
    "ENTITY_FULL_UPDATE_V2",
    "ENTITY_PARTIAL_UPDATE_V2",
    "ENTITY_DELETE_V2",
    "ENTITY_CREATE",
    "ENTITY_FULL_UPDATE",
    "ENTITY_PARTIAL_UPDATE",
    "ENTITY_DELETE",
];

/// An event must match all that is given.
#[derive(clap::Args)]
#[command(next_help_heading = "Which events")]
pub struct Filter {
    /// Accepted at this time or later: 2026-03-01T09:30:00Z, a local date or time, or an age such as 90m or 2d
    #[arg(long, value_name = "TIME", value_parser = time_ns)]
    pub since: Option<i128>,
    /// Accepted before this time
    #[arg(long, value_name = "TIME", value_parser = time_ns)]
    until: Option<i128>,
    /// Sent by this atlas.hook.source
    #[arg(long)]
    source: Option<String>,
    /// For this topic
    #[arg(long)]
    topic: Option<String>,
    /// Of this notification type
    #[arg(long = "type", value_name = "TYPE", value_parser = TYPES, ignore_case = true)]
    kind: Option<String>,
    /// With an entity whose whole qualified name matches, as in 'tmp\..*'
    #[arg(long, value_name = "REGEX", value_parser = whole_name)]
    name: Option<Regex>,
}

impl Filter {
    pub fn build(&self) -> admin::Filter {
        admin::Filter {
            since_ns: self.since,
            until_ns: self.until,
            source: self.source.clone(),
            topic: self.topic.clone(),
            notification_type: self.kind.clone(),
            name: self.name.clone(),
        }
    }
}

fn whole_name(pattern: &str) -> Result<Regex, regex::Error> {
    // The pattern must be valid alone, so that it cannot break out of the brackets.
    Regex::new(pattern)?;
    Regex::new(&format!("^(?s:{pattern})$"))
}
