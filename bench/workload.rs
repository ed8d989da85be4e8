//! Hive table events that differ as real ones do, so that compression is not flattered.

use atlas_model::{Entity, Notification};
use atlas_server::{Builder, Server};
use fastrand::Rng;

use crate::support::hive::Table;
use crate::support::reference::get;
use crate::support::site::Site;

const WORDS: &str = "account address amount balance batch brand campaign carrier category channel city claim click \
    code contract cost country coupon created currency customer date delivery device discount email event fee flag \
    gross hash invoice item key label latitude level limit margin member merchant method net number order origin \
    partner payment period phone plan policy price product quantity rate reason refund region risk score segment \
    session shipment source state status store supplier tax tier total type unit updated user vendor visit weight";
const TYPES: [&str; 7] = ["string", "bigint", "int", "double", "timestamp", "boolean", "decimal(18,4)"];
/// Stands for the table's name, so that one template gives many events.
const NAME: &str = "TABLE_NAME";
/// Many times what the spool compresses together, so that no template comes twice in a block.
const TEMPLATES: usize = 2000;

pub struct Workload(Vec<String>);

impl Workload {
    /// Tables with a database, a storage descriptor, and about this many columns. 20 make 13 KB.
    pub fn tables(columns: usize) -> Self {
        Self::of(TEMPLATES * 20 / columns.max(20), |random| {
            let count = random.usize(columns * 3 / 4..=columns * 5 / 4);
            let columns =
                (0..count).map(|index| (format!("{}{index}", words(random, 2, "_")), TYPES[random.usize(..7)]));
            Table { name: NAME.into(), columns: columns.collect(), comment: words(random, 12, " ") }.create()
        })
    }

    /// A table alone, with its parameters, in 1 KB.
    pub fn small() -> Self {
        Self::of(TEMPLATES, |random| {
            let parameter = |index| (format!("{}{index}", words(random, 2, ".")), random.u32(..).to_string().into());
            let table = Entity::new("hive_table")
                .with_attribute("qualifiedName", format!("sales.{NAME}@primary"))
                .with_attribute("name", NAME)
                .with_attribute("parameters", (0..20).map(parameter).collect::<atlas_model::Object>())
                .with_attribute("comment", words(random, 25, " "));
            Notification::create([table]).with_user("etl")
        })
    }

    fn of(count: usize, mut make: impl FnMut(&mut Rng) -> Notification) -> Self {
        let mut random = Rng::with_seed(1);
        Self((0..count).map(|_| make(&mut random).to_string()).collect())
    }

    /// The table's name ends in `number`.
    pub fn event(&self, number: usize) -> String {
        let name = format!("{}_{number}", words(&mut Rng::with_seed(number as u64), 2, "_"));
        self.0[number % self.0.len()].replace(NAME, &name)
    }
}

/// Those that the reference server has by itself.
pub fn built_in_types() -> String {
    types_of(Server::builder())
}

pub fn types_of(server: Builder) -> String {
    get(&server.start().unwrap(), "v2/types/typedefs").to_string()
}

pub fn with_types(site: Site, types: &str) -> Site {
    site.write("types.json", types);
    let path = site.path("types.json");
    site.with("atlas.hook.types.file", path.display())
}

fn words(random: &mut Rng, count: usize, separator: &str) -> String {
    let all: Vec<_> = WORDS.split(' ').collect();
    (0..count).map(|_| all[random.usize(..all.len())]).collect::<Vec<_>>().join(separator)
}
