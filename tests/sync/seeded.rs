//! Seeded histories: events are missed, syncs run beside live ones and are killed, and the catalog still ends right.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use atlas_hook::Hook;
use atlas_server::Server;
use fastrand::Rng;
use nix::sys::stat::Mode;
use serde_json::{Value, json};

use super::{TAG, counts, deleted_names, drop_of, lines, set, tag};
use crate::support::PATIENCE;
use crate::support::catalog::Catalog;
use crate::support::site::Site;

const SYNC: &str = "sync --json --delete --max-delete 1000";

#[derive(Clone)]
struct Definition {
    columns: Vec<String>,
    comment: String,
    /// A steward has tagged it and its first column, and has described it.
    is_governed: bool,
}

/// The source. No name is used twice, so a deleted entity with a live name was deleted wrongly.
struct Warehouse {
    tables: BTreeMap<String, Definition>,
    random: Rng,
    names_used: u32,
}

impl Warehouse {
    fn fresh(&mut self, start: &str) -> String {
        self.names_used += 1;
        format!("{start}{}", self.names_used)
    }

    fn builder(&self, name: &str) -> Value {
        let Definition { columns, comment, .. } = &self.tables[name];
        let columns: Vec<_> = columns.iter().map(|name| json!({ "name": name, "data_type": "int" })).collect();
        json!({ "builder": "hive_table", "name": name, "columns": columns, "comment": comment })
    }

    fn listing(&self) -> String {
        lines(self.tables.keys().map(|name| self.builder(name)))
    }

    fn create(&mut self) -> Value {
        let name = self.fresh("shop.t");
        let columns = vec![self.fresh("c"), self.fresh("c")];
        self.tables.insert(name.clone(), Definition { columns, comment: "first".into(), is_governed: false });
        self.builder(&name)
    }

    /// One statement, and its event. A rename that is missed is a drop and a create to everyone.
    fn change(&mut self, may_rename: bool) -> Value {
        let name = self.random.choice(self.tables.keys()).unwrap().clone();
        let (fresh, before) = (self.fresh("c"), self.builder(&name));
        match self.random.u32(..7) {
            0 | 1 => return self.create(),
            2 if !self.tables[&name].is_governed => {
                self.tables.remove(&name);
                return drop_of(before);
            }
            3 if may_rename && self.tables[&name].is_governed => {
                let (new_name, definition) = (self.fresh("shop.t"), self.tables.remove(&name).unwrap());
                self.tables.insert(new_name.clone(), definition);
                return json!({ "builder": "rename_table", "table": before, "to": new_name });
            }
            4 => self.tables.get_mut(&name).unwrap().columns.push(fresh),
            // A rename must name the columns that the catalog has.
            5 if may_rename || !self.tables[&name].is_governed => {
                let columns = &mut self.tables.get_mut(&name).unwrap().columns;
                columns.truncate((columns.len() - 1).max(1));
            }
            _ => self.tables.get_mut(&name).unwrap().comment = fresh,
        }
        self.builder(&name)
    }
}

/// Through a named pipe, the listing is taken when the sync asks for it.
fn sync_beside_statements(site: &Site, warehouse: &Mutex<Warehouse>, live: &Hook, kill_after: Option<Duration>) {
    let is_over = AtomicBool::new(false);
    std::thread::scope(|scope| {
        let mut sync = site.spawn(&format!("{SYNC} pipe"));
        let mut pipe = std::fs::File::options().write(true).open(site.path("pipe")).unwrap();
        let listing = warehouse.lock().unwrap().listing();
        scope.spawn(|| {
            while !is_over.load(Ordering::Relaxed) {
                let event = warehouse.lock().unwrap().change(true);
                live.emit(event.to_string()).unwrap();
                std::thread::sleep(Duration::from_millis(60));
            }
        });
        std::io::Write::write_all(&mut pipe, listing.as_bytes()).unwrap();
        drop(pipe);
        let code = match kill_after {
            Some(time) => {
                std::thread::sleep(time);
                Some(0)
            }
            None => sync.exit_code(),
        };
        is_over.store(true, Ordering::Relaxed);
        assert_eq!(code, Some(0), "{}", site.read("log"));
    });
}

fn run_history(seed: u64) {
    let server = Server::start().unwrap();
    let (site, live_site) = (Site::of(&server), Site::of(&server));
    let live = live_site.hook();
    let mut warehouse = Warehouse { tables: BTreeMap::new(), random: Rng::with_seed(seed), names_used: 0 };
    live.emit_all((0..60).map(|_| warehouse.create().to_string())).unwrap();
    assert!(live.flush(PATIENCE));
    let catalog = Catalog::of(&server);
    for (name, definition) in warehouse.tables.iter_mut().step_by(4) {
        definition.is_governed = true;
        tag(&catalog.0, "hive_table", name);
        tag(&catalog.0, "hive_column", &format!("{name}.{}", definition.columns[0]));
        set(&catalog.0, "hive_table", name, "description", "a steward's");
    }
    nix::unistd::mkfifo(&site.path("pipe"), Mode::S_IRWXU).unwrap();
    let mut random = Rng::with_seed(seed);
    let warehouse = Mutex::new(warehouse);
    for round in 0..4 {
        (0..25).for_each(|_| drop(warehouse.lock().unwrap().change(false)));
        let kill_after = (round < 3).then(|| Duration::from_millis(random.u64(400..2600)));
        sync_beside_statements(&site, &warehouse, &live, kill_after);
        assert!(live.flush(PATIENCE) && server.wait_until_applied(PATIENCE));
    }

    let warehouse = warehouse.into_inner().unwrap();
    let sync = |site: &Site| site.pipe(&format!("{SYNC} -"), warehouse.listing()).exits(0).json();
    sync(&site);
    for report in [sync(&site), sync(&Site::of(&server))] {
        assert_eq!(counts(&report), [0, 0, warehouse.tables.len() as u64, 0, 0], "{report}");
    }
    assert_eq!(catalog.names("hive_table"), warehouse.tables.keys().cloned().collect::<Vec<_>>());
    let deleted = ["hive_table", "hive_column"].map(|kind| deleted_names(&catalog.0, kind, "shop")).concat();
    for (name, definition) in &warehouse.tables {
        let columns: Vec<_> = definition.columns.iter().map(|column| format!("{name}.{column}")).collect();
        assert_eq!(columns.iter().chain([name]).find(|it| deleted.contains(it)), None);
        let (table, column) = (catalog.entity("hive_table", name), catalog.entity("hive_column", &columns[0]));
        assert_eq!(table["attributes"]["comment"], definition.comment);
        if definition.is_governed {
            assert_eq!([&table, &column].map(|it| &it["classifications"][0]["typeName"]), [TAG; 2], "{name}");
            assert_eq!(table["attributes"]["description"], "a steward's");
        }
    }
}

/// `SYNC_SEEDS` gives a number of histories.
#[test]
fn the_catalog_ends_right_after_syncs_that_were_killed_beside_statements() {
    let count = std::env::var("SYNC_SEEDS").map_or(3, |count| count.parse().unwrap());
    std::thread::scope(|scope| {
        for seed in 0..count {
            let thread = std::thread::Builder::new().name(format!("seed {seed}"));
            thread.spawn_scoped(scope, move || run_history(seed)).unwrap();
        }
    });
}
