//! What a sync costs a real Atlas, and how it grows with the tables.

use std::time::Duration;

use serde_json::json;

use crate::applied::{start, wait_for_consumer};
use crate::support::atlas::Atlas;
use crate::support::hive3::metastore_with;
use crate::support::java::stdout_of;
use crate::support::languages::jar;
use crate::support::reference::Served;
use crate::support::site::{Output, Site};
use crate::support::wait_until;
use crate::{micros, peak_megabytes};

const TABLES: usize = 200;
const TICKS_IN_A_SECOND: f64 = 100.0;

/// In seconds.
#[derive(Clone, Copy)]
struct Cost {
    /// Atlas's, with its Kafka and Solr.
    processor: f64,
    wall: f64,
}

/// Each has ten columns, and `comment` is that of its first.
fn tables(database: &str, count: usize, comment: &str) -> String {
    let column = |number| {
        let own_comment = if number == 0 { comment } else { "a column" };
        json!({ "name": format!("c{number}"), "data_type": "int", "comment": own_comment })
    };
    let columns: Vec<_> = (0..10).map(column).collect();
    let table =
        |number| json!({ "builder": "hive_table", "name": format!("{database}.t{number}"), "columns": columns });
    (0..count).map(|number| format!("{}\n", table(number))).collect()
}

fn processor_secs(pid: u32) -> f64 {
    let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).unwrap();
    let user_and_system = stat.rsplit(") ").next().unwrap().split(' ').skip(11).take(2);
    user_and_system.map(|ticks| ticks.parse::<f64>().unwrap()).sum::<f64>() / TICKS_IN_A_SECOND
}

/// Until Atlas has applied all.
fn cost(atlas: &Atlas, work: impl FnOnce()) -> Cost {
    // Its index and its compiler go on for a while after the last work.
    std::thread::sleep(Duration::from_secs(3));
    let before = processor_secs(atlas.pid());
    let wall = micros(|| {
        work();
        wait_for_consumer(atlas);
    });
    Cost { processor: processor_secs(atlas.pid()) - before, wall: wall / 1e6 }
}

fn print_row(work: &str, sync: Cost, other: Cost, aim: &str) {
    let [sync_times, other_times] = [sync, other].map(|it| format!("{:.1} s, {:.1} s", it.processor, it.wall));
    let ratios = format!("{:.1}, {:.1}", other.processor / sync.processor, other.wall / sync.wall);
    println!("| {work} | {sync_times} | {other_times} | {ratios} | {aim} |");
}

pub fn run() {
    let Some(atlas) = start() else { return };
    println!("Each cell has Atlas's processor time and the wall time, for {TABLES} tables of 10 columns.\n");
    println!("| Work | Sync | Other | Cheaper | Aim |\n|---|---|---|---|---|");
    compare_with_emitting(&atlas);
    compare_with_importers(&atlas);
    time_another_sender(&atlas);
}

fn compare_with_emitting(atlas: &Atlas) {
    let site = atlas.site();
    let measure = |command: &str, database: &str, comment: &str| {
        let input = tables(database, TABLES, comment);
        cost(atlas, || drop(site.pipe(command, input).exits(0)))
    };
    let sync = |comment| measure("sync -", "synced", comment);
    let emit = |comment| measure("emit --wait 120", "emitted", comment);
    sync("first");
    emit("first");
    print_row("Nothing has changed, against emitting all again", sync("first"), emit("first"), "10");
    print_row("One comment in each table, against emitting them whole", sync("second"), emit("second"), "5");
}

fn compare_with_importers(atlas: &Atlas) {
    let site = Site::sending_to(&atlas.brokers);
    let jvm = metastore_with(&site, jar("atlas-hook-hive"));
    for database in ["compacted", "stock", "ours"] {
        stdout_of(&mut jvm.command(&format!("FillMetastore {database} {TABLES}")));
    }
    let measure = |arguments: String| cost(atlas, || drop(Output::of(&mut jvm.command(&arguments), b"").exits(0)));
    let login = format!("-Datlas.rest.address={} -Datlas.rest.basic.auth.password=admin", atlas.url());
    let sync = || measure(format!("{login} io.atlashook.HiveImport ours"));
    let stock = || measure(format!("StockImport {} stock", atlas.url()));
    // With a login the import would be a sync, and without one there are no types to compact by.
    let compacted = cost(atlas, || {
        Output::of(&mut jvm.command("-Datlas.hook.ship=false io.atlashook.HiveImport compacted"), b"").exits(75);
    });
    let drain = cost(atlas, || {
        let settings = login.replace("-D", "-D ") + " -D atlas.hook.compact=true";
        site.run(&format!("daemon --drain {settings}")).exits(0);
    });
    // It has waited 30 s for a delivery.
    let compacted = Cost { wall: compacted.wall - 30.0 + drain.wall, ..drain };
    print_row("A first sync of a metastore, against the import with compaction", sync(), compacted, "1");
    stock();
    print_row("Nothing has changed there, against Atlas's importer", sync(), stock(), "30");
}

fn time_another_sender(atlas: &Atlas) {
    let (site, other) = (atlas.site(), atlas.site());
    site.write("tables", tables("large", 1000, "first"));
    let mut sync = site.spawn("sync tables");
    let mut slowest: f64 = 0.0;
    for number in 0.. {
        if let Some(status) = sync.0.try_wait().unwrap() {
            assert!(status.success(), "{}", site.read("log"));
            break;
        }
        let applied = micros(|| {
            other.pipe("emit --wait 120", tables(&format!("other{number}"), 1, "first")).exits(0);
            wait_until("the table", || atlas.entity("hive_table", &format!("other{number}.t0@primary")).is_some());
        });
        slowest = slowest.max(applied / 1e6);
        std::thread::sleep(Duration::from_secs(3));
    }
    println!("\nBeside a sync of 1,000 tables, another sender's table was applied within {slowest:.1} s (aim: 10).");
}

/// On the reference server.
pub fn run_growth() {
    println!("| Tables of 10 columns | First sync | Nothing changed | Peak memory |\n|---|---|---|---|");
    for count in [5000, 50_000] {
        let site = Site::new();
        let server = Served::start(&site, "--listen 0");
        let site = site.with("atlas.rest.address", &server.url).with("atlas.rest.basic.auth.password", "admin");
        let site = site.with("atlas.kafka.bootstrap.servers", &server.brokers);
        site.write("tables", tables("many", count, "first"));
        let mut peak: f64 = 0.0;
        let [first, again] = [(); 2].map(|()| {
            micros(|| {
                let mut command = site.command("sync tables");
                let mut sync = command.stdout(std::process::Stdio::null()).spawn().unwrap();
                while sync.try_wait().unwrap().is_none() {
                    peak = peak.max(peak_megabytes(sync.id()));
                    std::thread::sleep(Duration::from_millis(20));
                }
                assert!(sync.wait().unwrap().success());
            }) / 1e6
        });
        println!("| {count} | {first:.1} s | {again:.1} s | {peak:.0} MB |");
    }
}
