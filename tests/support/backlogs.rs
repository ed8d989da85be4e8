//! Backlogs to compact. Every name in one has its `marker`.

use atlas_model::build::{Context, Description, hive};
use atlas_model::{Entity, Notification, ObjectId};

use super::compaction::tangle;
use super::histories::history;
use super::site::Site;

const MIDNIGHT_MS: i64 = 1_767_225_600_000;

fn messages(marker: &str, minute: i64, description: impl Into<Description>) -> Vec<Notification> {
    description.into().notifications(&Context::new(marker, "etl", "worker", MIDNIGHT_MS + minute * 60_000)).unwrap()
}

fn table(name: &str, columns: usize) -> hive::Table {
    hive::Table::new(format!("sales.{name}")).with_columns((0..columns).map(|column| (format!("c{column}"), "int")))
}

pub fn new_tables(marker: &str, count: usize, columns: usize) -> Vec<Notification> {
    (0..count).flat_map(|number| messages(marker, 0, table(&format!("t{number}"), columns))).collect()
}

/// Of tables that `new_tables` made with three columns.
#[allow(dead_code, reason = "for the benchmark")]
pub fn renames_and_drops(marker: &str, count: usize) -> Vec<Notification> {
    let change = |number| match table(&format!("t{number}"), 3) {
        table if number % 2 == 0 => table.drop(),
        table => table.rename(format!("renamed{number}")),
    };
    (0..count).flat_map(|number| messages(marker, 0, change(number))).collect()
}

/// What `day_of_statements` takes to be there.
pub fn warehouse(marker: &str) -> Vec<Notification> {
    let bare = (0..4).flat_map(|number| messages(marker, 0, table(&format!("old{number}"), 0)));
    new_tables(marker, 9, 12).into_iter().chain(bare).collect()
}

/// Six hourly INSERTs with column lineage, a new table every third hour, three renames, an added column and a drop.
pub fn day_of_statements(marker: &str, carries_tables: bool) -> Vec<Notification> {
    let mut events = Vec::new();
    for hour in 0..24 {
        let width = |number| 12 + usize::from(number == 8 && hour > 10);
        let operand = |number: usize| table(&format!("t{number}"), if carries_tables { width(number) } else { 0 });
        for job in 0..6 {
            let lineage =
                (0..12).map(|column| (format!("sales.t{}.c{column}", job + 3), [format!("sales.t{job}.c{column}")]));
            let query = hive::Query::new(format!("insert into t{} select * from t{job} where hour = {hour}", job + 3));
            events.extend(messages(
                marker,
                hour * 60 + job as i64,
                query.with_inputs([operand(job)]).with_outputs([operand(job + 3)]).with_columns(lineage),
            ));
        }
        let old = |number: i64| ObjectId::new("hive_table", &format!("sales.old{number}@{marker}"));
        events.extend(match hour {
            _ if hour % 3 == 0 => messages(marker, hour * 60, table(&format!("new{hour}"), 12)),
            10 => messages(marker, hour * 60, table("t8", 13)),
            5 | 13 | 20 => {
                let changes =
                    Entity::new("hive_table").with_attribute("qualifiedName", format!("sales.moved{hour}@{marker}"));
                vec![Notification::partial_update(old(hour / 7), changes).with_user("etl")]
            }
            17 => vec![Notification::delete([old(3)]).with_user("etl")],
            _ => Vec::new(),
        });
    }
    events
}

/// Tangled upserts, and Hive's statements with their renames and drops.
pub fn mixed(marker: &str, seeds: std::ops::Range<u64>) -> Vec<String> {
    let hive =
        |seed| history(seed, 10).into_iter().flatten().map(|it| it.to_string().replace("@test", &format!("@{marker}")));
    seeds.flat_map(|seed| tangle(marker, seed, 25).into_iter().map(|it| it.to_string()).chain(hive(seed))).collect()
}

/// Delivers what waited while nobody shipped, and gives the status.
pub fn drain(site: &Site, events: impl IntoIterator<Item = impl ToString>) -> serde_json::Value {
    site.pipe("emit -D atlas.hook.ship=false", events.into_iter().map(|it| it.to_string() + "\n").collect::<String>())
        .exits(0);
    // A drain waits for its tags, and so for a real Atlas to apply the whole backlog.
    site.run("daemon --drain --timeout 600").exits(0);
    site.status()
}
