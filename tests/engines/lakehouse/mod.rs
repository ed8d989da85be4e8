//! Real Spark with Iceberg and Delta, Trino and Flink. `scripts/lakehouse` installs them and runs these.

use std::path::PathBuf;
use std::process::Command;

use atlas_server::Server;
use serde_json::Value;

use crate::support::catalog::Catalog;
use crate::support::java::stdout_of;
use crate::support::kafka::Kafka;
use crate::support::languages::{built, jar};
use crate::support::openlineage::{ALIASES, Daemon};
use crate::support::site::Site;
use crate::support::{Running, files, free_port, http, http_get, repository, wait_until};

fn jars(folder: &str) -> String {
    format!("{}/*", built(&format!("testbed/{folder}")).display())
}

/// Runs a file of `tests/java`.
fn java(site: &Site, class_path: &str, source: &str) -> Command {
    let mut java = Command::new("java");
    java.current_dir(site.dir()).args(["-XX:TieredStopAtLevel=1", "-cp", class_path]);
    java.arg(repository().join("tests/java").join(source));
    java
}

fn start_metastore(site: &Site, port: u16) -> Running {
    let python = built("testbed/spark/bin/python");
    let spark = stdout_of(Command::new(python).args(["-c", "import pyspark; print(pyspark.__path__[0])"]));
    let mut command = java(site, &format!("{}/jars/*", spark.trim()), "lake/Metastore.java");
    let running = Running(command.arg(port.to_string()).arg(site.path("warehouse")).spawn().unwrap());
    wait_until("the metastore", || std::net::TcpStream::connect(("127.0.0.1", port)).is_ok());
    running
}

fn run_spark(site: &Site, daemon_url: &str, metastore: &str) {
    let python = built("testbed/spark/bin/python");
    let class_path = ["openlineage", "lake"].map(|it| files(&built(&format!("testbed/{it}")), ".jar")).concat();
    let mut job = site.command_of(&python, "");
    job.arg(repository().join("tests/engines/lakehouse/spark_job.py")).arg(std::env::join_paths(class_path).unwrap());
    job.args([daemon_url, metastore]).arg(site.dir());
    job.env("PATH", std::env::var_os("PATH").unwrap()).env("PYSPARK_PYTHON", python);
    stdout_of(job.env("SPARK_LOCAL_IP", "127.0.0.1").env("SPARK_LOCAL_DIRS", site.dir()));
}

struct Trino {
    port: u16,
    _process: Running,
}

impl Trino {
    fn start(site: &Site, port: u16, daemon_url: &str, metastore: &str) -> Self {
        let home: PathBuf = built("testbed/trino/trino-server-476");
        ["plugin", "etc/catalog"].iter().for_each(|folder| std::fs::create_dir_all(site.path(folder)).unwrap());
        for plugin in ["iceberg", "delta-lake", "openlineage"] {
            std::os::unix::fs::symlink(home.join("plugin").join(plugin), site.path("plugin").join(plugin)).unwrap();
        }
        let url = format!("http://127.0.0.1:{port}");
        let node = "node.environment=test\nnode.id=one\nnode.bind-ip=127.0.0.1\nnode.internal-address=127.0.0.1";
        site.write("etc/config.properties", format!("{node}\nhttp-server.http.port={port}\ndiscovery.uri={url}"));
        let listener =
            ["transport.type=HTTP".into(), format!("transport.url={daemon_url}"), format!("trino.uri={url}")];
        let listener = listener.map(|line| format!("openlineage-event-listener.{line}\n")).concat();
        site.write("etc/event-listener.properties", listener + "event-listener.name=openlineage");
        let store = format!("hive.metastore.uri={metastore}\nfs.hadoop.enabled=true\n");
        site.write("etc/catalog/delta.properties", format!("{store}connector.name=delta_lake"));
        let iceberg = "connector.name=iceberg\niceberg.hive-catalog.locking-enabled=false";
        site.write("etc/catalog/iceberg.properties", store + iceberg);

        let mut server = Command::new(built("testbed/java25/bin/java"));
        server.args([
            "-Xmx2g",
            "-XX:TieredStopAtLevel=1",
            "-Dconfig=etc/config.properties",
            "-Djdk.attach.allowAttachSelf=true",
        ]);
        server.args(["--add-modules=jdk.incubator.vector", "--enable-native-access=ALL-UNNAMED"]);
        server.arg("-cp").arg(home.join("lib/*")).arg("io.trino.server.TrinoServer").current_dir(site.dir());
        let log = std::fs::File::create(site.path("trino.log")).unwrap();
        let mut process = Running(server.stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap());
        wait_until("Trino", || {
            let has_ended = process.0.try_wait().unwrap().is_some();
            assert!(!has_ended, "{}", std::fs::read_to_string(site.path("trino.log")).unwrap());
            http_get(port, "/v1/info", "").is_some_and(|(_, info)| info.contains(r#""starting":false"#))
        });
        Self { port, _process: process }
    }

    fn run(&self, sql: &str) -> Result<(), String> {
        const USER: &str = "X-Trino-User: etl\r\nX-Trino-Catalog: iceberg\r\nX-Trino-Schema: zoo\r\n";
        let mut reply = http(self.port, "POST", "/v1/statement", USER, sql);
        loop {
            let page: Value = serde_json::from_str(&reply.unwrap().1).unwrap();
            if !page["error"].is_null() {
                return Err(format!("{sql}: {}", page["error"]["message"]));
            }
            let Some(next) = page["nextUri"].as_str() else { return Ok(()) };
            reply = http_get(self.port, &next[next.find("/v1/").unwrap()..], USER);
        }
    }
}

#[test]
#[ignore = "needs scripts/lakehouse"]
fn spark_and_trino_on_one_metastore_leave_a_true_catalog() {
    let (server, [metastore_port, trino_port]) = (Server::start().unwrap(), [(); 2].map(|()| free_port()));
    let (metastore, trino) =
        (format!("thrift://127.0.0.1:{metastore_port}"), format!("trino://127.0.0.1:{trino_port}"));
    let site = Site::of(&server);
    let own = [
        metastore.clone(),
        site.path("warehouse").display().to_string(),
        format!("{trino}/iceberg"),
        format!("{trino}/delta"),
    ];
    let site = site.with(ALIASES, own.map(|place| place + "=hive://").join(","));
    let (daemon, _metastore) = (Daemon::start(&site), start_metastore(&site, metastore_port));
    let url = format!("http://127.0.0.1:{}", daemon.port);

    run_spark(&site, &url, &metastore);
    let trino = Trino::start(&site, trino_port, &url, &metastore);
    wait_until("its worker", || trino.run("SELECT max(id) FROM visitors").is_ok());
    for sql in [
        "CREATE TABLE staged AS SELECT l.address, m.id FROM letters l JOIN delta.zoo.members m ON l.address = m.mail",
        "ALTER TABLE iceberg.zoo.staged RENAME TO iceberg.zoo.mailing",
        "ALTER TABLE iceberg.zoo.mailing ADD COLUMN sent date",
        "ALTER TABLE iceberg.zoo.mailing RENAME COLUMN id TO member",
        "DELETE FROM mailing WHERE member = 7",
        "CREATE TABLE scratch AS SELECT id FROM visitors",
        "DROP TABLE iceberg.zoo.scratch",
        "CREATE VIEW towns AS SELECT town FROM visitors",
    ] {
        trino.run(sql).unwrap();
    }
    // Trino tells its listener after its client, and in any order. So Atlas may refuse the rename of a table that it lacks.
    let catalog = Catalog(server.config().client().unwrap());
    wait_until("the last statement", || catalog.names("hive_table").contains(&"zoo.towns".into()));
    site.drain();
    assert!(server.wait_until_applied(crate::support::PATIENCE));

    let short = |lines: Vec<String>| lines.join(", ").replace("zoo.", "");
    assert_eq!(
        short(catalog.names("hive_column")),
        "latest.id, letters.address, mailing.address, mailing.member, mailing.sent, members.id, members.mail, \
         towns.town, visitors.id, visitors.mail, visitors.town"
    );
    assert_eq!(short(catalog.names("hive_table")), "latest, letters, mailing, members, towns, visitors");
    assert_eq!(
        short(catalog.edges("hive_table")),
        "letters > mailing, members > latest, members > letters, members > mailing, visitors > letters, \
         visitors > members, visitors > towns"
    );
    assert_eq!(
        short(catalog.edges("hive_column")),
        "letters.address > mailing.address, members.id > latest.id, members.id > mailing.member, \
         members.mail > letters.address, visitors.id > members.id, visitors.mail > letters.address, \
         visitors.mail > members.mail, visitors.town > towns.town"
    );
    assert_eq!(catalog.names("hdfs_path"), [""; 0]);
    let formats = ["zoo.visitors", "zoo.members"].map(|table| catalog.entity("hive_table", table)["labels"][0].take());
    assert_eq!(formats, ["iceberg", "delta"]);
}

#[test]
#[ignore = "needs scripts/lakehouse"]
fn flinks_jobs_have_lineage_with_the_listeners_defaults() {
    let (server, kafka) = (Server::start().unwrap(), Kafka::with_topic());
    ["scans", "gates"].iter().for_each(|topic| kafka.create_topic(topic, 1, &[]));
    kafka.produce("scans", [r#"{"card":"a","gate":1}"#]);
    let site = Site::of(&server);
    let daemon = Daemon::start(&site);
    let [sdk, transport] = ["atlas-hook", "atlas-hook-openlineage"].map(jar);
    let class_path = format!("{}:{}:{}", jars("flink"), sdk.display(), transport.display());
    let mut jobs = java(&site, &class_path, "flink/FlinkJobs.java");
    stdout_of(jobs.arg(format!("http://127.0.0.1:{}", daemon.port)).arg(&kafka.address).arg(site.path("cards")));
    site.drain();
    assert_eq!(Catalog::of(&server).flows("Process"), ["scans > gates"]);
    site.run("-D atlas.hook.spool.dir=flink-spool daemon --drain --timeout 120").exits(0);
    assert_eq!(kafka.read("gates").values().count(), 1);
    assert_eq!(
        Catalog::of(&server).flows("Process"),
        ["scans > flink-jobs/keep_cards/default_catalog.default_database.files", "scans > gates"]
    );
}
