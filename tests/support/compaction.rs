//! Upserts whose order matters, and the catalog that they leave when they are compacted.
//!
//! The compactor's own tests use this file and `live` too, so neither may need the rest of this folder.

use atlas_hook::client::Client;
use atlas_model::envelope::{Encoder, Stamp};
use atlas_model::internal::json::Parsed;
use atlas_model::internal::plan::Compactor;
use atlas_model::internal::schema::Schema;
use atlas_model::{Classification, Entity, EntityList, Notification, ObjectId, Value};
use atlas_server::Server;
use serde_json::json;

use super::PATIENCE;
use super::live::live_catalog;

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

/// The messages that arrive. With `crashes`, the shipper dies after each message of a run in turn, and its successor
/// starts from the run's first event, with a run of another length or with none.
pub fn arrivals(
    events: &[String],
    schema: &Schema,
    new_compactor: impl Fn() -> Compactor,
    crashes: bool,
) -> Vec<String> {
    let plan = |events: &[String]| {
        let mut compactor = new_compactor();
        let count = events.iter().take_while(|event| compactor.add(&Parsed::new(event), schema).is_ok()).count();
        let merged: Vec<_> = compactor.finish().map(|message| message.json).collect();
        if count < 2 { (1, vec![events[0].clone()]) } else { (count, merged) }
    };
    let (mut arrived, mut rest, mut random) = (Vec::new(), events, fastrand::Rng::with_seed(1));
    while !rest.is_empty() {
        let (mut count, mut messages) = plan(rest);
        if crashes {
            (1..=messages.len()).for_each(|sent| arrived.extend_from_slice(&messages[..sent]));
            (count, messages) = plan(&rest[..random.usize(1..=count)]);
        }
        arrived.extend(messages);
        rest = &rest[count..];
    }
    arrived
}

/// The catalog of a new server, once it has applied the messages.
pub fn catalog_after(messages: impl FnOnce(&Schema) -> Vec<String>) -> Vec<String> {
    let server = Server::start().unwrap();
    let client = server.config().client().unwrap();
    create_tags(&client);
    let types = client.request("GET", "v2/types/typedefs", None).wait().unwrap();
    let messages = messages(&Schema::parse(&types.body).unwrap());
    let records = messages.iter().map(|it| String::from_utf8(Encoder::wrap(it.as_bytes(), &Stamp::default())).unwrap());
    client.post_notifications("ATLAS_HOOK", records).wait().unwrap();
    assert!(server.wait_until_applied(PATIENCE));
    live_catalog(&client, "@m")
}
