//! Backlogs to compact. Every name in one has its `marker`.

use atlas_hook::client::Client;
use atlas_model::build::{Context, Description, hive};
use atlas_model::{Classification, Entity, EntityList, Notification, ObjectId, Value};
use serde_json::json;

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

/// Upserts of few entities, in the ways that depend on their order. The tags `red` and `blue` must exist.
pub fn tangle(marker: &str, seed: u64, length: usize) -> Vec<Notification> {
    let mut random = fastrand::Rng::with_seed(seed);
    let event = |step: usize| {
        let [first, second, column] = [(); 3].map(|()| random.u8(..2));
        let name = |path: String| format!("s{seed}.{path}@{marker}");
        let named = |type_name, path: String| {
            Entity::new(type_name).with_attribute("name", &path).with_attribute("qualifiedName", name(path))
        };
        let (own, table_id) =
            (named("hive_table", format!("t{first}")), ObjectId::new("hive_table", &name(format!("t{first}"))));
        let new_column = |column: u8| named("hive_column", format!("t{first}.c{column}")).with_attribute("type", "int");
        let of_columns = |id: ObjectId| id.with_relationship_type("hive_table_columns");
        let reading = |id: ObjectId| named("Process", format!("p{step}")).with_relationship("inputs", vec![id]);
        let mut list = match random.u8(..12) {
            0 | 1 => {
                EntityList::from([own.with_attribute(["owner", "comment"][usize::from(second)], format!("v{step}"))])
            }
            2 | 3 => {
                let columns = (0..=column)
                    .map(|it| new_column(it).with_relationship("table", of_columns(own.id())))
                    .collect::<Vec<_>>();
                EntityList::from([
                    own.with_relationship("columns", columns.iter().map(|it| of_columns(it.id())).collect::<Vec<_>>())
                ])
                .with_referred(columns)
            }
            4 => EntityList::from([new_column(column + second).with_relationship("table", of_columns(table_id))]),
            5 => EntityList::from([reading(ObjectId::new("hive_column", &name(format!("t{first}.c{}", column + 1))))]),
            6 => EntityList::from([reading(table_id)]),
            7 => {
                EntityList::from(
                    [named("Process", format!("job{second}")).with_relationship("outputs", vec![table_id])],
                )
            }
            8 => {
                let db = named("hive_db", format!("d{second}")).with_attribute("clusterName", "c");
                EntityList::from([db.with_relationship("tables", vec![table_id])])
            }
            9 => EntityList::from([named(["DataSet", "hive_table"][usize::from(second)], format!("either{first}"))]),
            10 => {
                let serde: Value = format!(r#"{{"{}": "v{step}"}}"#, ["name", "serializationLib"][usize::from(second)])
                    .parse()
                    .unwrap();
                let storage = Entity::new("hive_storagedesc")
                    .with_attribute("qualifiedName", name(format!("t{first}")) + "_storage");
                EntityList::from([storage
                    .with_attribute("compressed", false)
                    .with_attribute("serdeInfo", serde)
                    .with_relationship("table", table_id)])
            }
            _ if second == 0 => return Notification::delete([table_id]).with_user("ann"),
            _ => EntityList::from([own.with_relationship("db", ObjectId::new("hive_db", &name(format!("d{column}"))))]),
        };
        list.entities[0]
            .classifications
            .extend([Classification::new("red"), Classification::new("blue")].get(random.usize(..3)).cloned());
        Notification::create(list).with_user(if random.u8(..12) == 0 { "bob" } else { "ann" })
    };
    (0..length).map(event).collect()
}

pub fn create_tags(client: &Client) {
    let tags = json!({"classificationDefs": [{"name": "red"}, {"name": "blue"}]}).to_string().parse().unwrap();
    client.request("POST", "v2/types/typedefs", Some(&tags)).wait().unwrap();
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
    site.drain();
    site.status()
}
