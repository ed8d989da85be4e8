//! The import of a metastore: to the spool, and into a real Atlas beside Atlas's own importer.

use crate::applied::{start, wait_for_consumer};
use crate::micros;
use crate::support::hive3::metastore_with;
use crate::support::java::stdout_of;
use crate::support::languages::built;
use crate::support::site::{Output, Site};

const MANY: usize = 5000;
const FEW: usize = 200;

pub fn run() {
    let secs = |work: &mut dyn FnMut()| micros(work) / 1e6;
    let jar = built(&format!("dist/atlas-hook-hive-{}.jar", env!("CARGO_PKG_VERSION")));
    let site = Site::new();
    let jvm = metastore_with(&site, jar);
    for (database, count) in [("many", MANY), ("ours", FEW), ("stock", FEW)] {
        stdout_of(&mut jvm.command(&format!("FillMetastore {database} {count}")));
    }
    println!("| Tables of 10 columns | atlas-hook | Atlas's importer | Sooner |\n|---|---|---|---|");
    let import = |settings: &str, database| jvm.command(&format!("{settings} io.atlashook.HiveImport {database}"));
    let (mut command, mut last_line) = (import("-Xmx256m", "many"), String::new());
    let mut process = crate::support::Running(
        command.stdout(std::process::Stdio::piped()).stderr(std::process::Stdio::null()).spawn().unwrap(),
    );
    let mut output = std::io::BufReader::new(process.0.stdout.take().unwrap());
    let spooled = secs(&mut || _ = std::io::BufRead::read_line(&mut output, &mut last_line).unwrap());
    assert!(last_line.contains(&format!("{MANY} tables")), "{last_line}");
    println!("| {MANY}, to the spool, with a heap of 256 MB | {spooled:.0} s | | |");
    drop(process);

    let Some(atlas) = start() else { return };
    let settings = format!(
        "-Datlas.hook.spool.dir=other -Datlas.hook.compact=true -Datlas.kafka.bootstrap.servers={} -Datlas.rest.address={} \
         -Datlas.rest.basic.auth.password=admin",
        atlas.brokers,
        atlas.url()
    );
    let ours = secs(&mut || {
        Output::of(&mut import(&settings, "ours"), b"").exits(0);
        wait_for_consumer(&atlas);
    });
    let stock = secs(&mut || drop(stdout_of(&mut jvm.command(&format!("StockImport {} stock", atlas.url())))));
    for database in ["ours", "stock"] {
        assert!(atlas.entity("hive_column", &format!("{database}.t{}.c9@primary", FEW - 1)).is_some());
    }
    println!("| {FEW}, into Atlas | {ours:.0} s | {stock:.0} s | {:.1} |", stock / ours);
}
