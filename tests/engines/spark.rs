//! Apache Spark, with OpenLineage's listener.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use atlas_server::Server;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::support::catalog::Catalog;
use crate::support::java::stdout_of;
use crate::support::languages::{built, jar};
use crate::support::openlineage::{ALIASES, Daemon};
use crate::support::site::Site;
use crate::support::{Running, files, repository, wait_until};

fn site_with_warehouse(server: &Server) -> Site {
    let site = Site::of(server);
    let warehouse = site.path("spark-warehouse");
    site.with(ALIASES, format!("{}=hive://", warehouse.display()))
}

/// The transport's keys are still to be added.
fn job(site: &Site) -> Command {
    let python = built("testbed/spark/bin/python");
    let mut jars = files(&built("testbed/openlineage"), ".jar");
    jars.extend([jar("atlas-hook"), jar("atlas-hook-openlineage")]);
    let mut job = site.command_of(&python, "");
    job.arg(repository().join("tests/engines/spark_job.py"))
        .arg(std::env::join_paths(jars).unwrap())
        .env("PATH", std::env::var_os("PATH").unwrap())
        .env("SPARK_LOCAL_IP", "127.0.0.1")
        .env("SPARK_LOCAL_DIRS", site.dir())
        .env("PYSPARK_PYTHON", python);
    job
}

#[track_caller]
fn assert_shows_the_job(server: &Server) {
    let catalog = Catalog::of(server);
    assert_eq!(catalog.names("hive_table"), ["shop.customers", "shop.joined", "shop.orders"]);
    assert_eq!(catalog.flows("hive_process"), ["shop.customers shop.orders > shop.joined"]);
    assert_eq!(
        catalog.flows("hive_column_lineage"),
        ["shop.customers.name > shop.joined.who", "shop.orders.total > shop.joined.total"]
    );
    assert_eq!([catalog.names("hdfs_path"), catalog.names("Process")], [[""; 0]; 2]);
}

#[test]
#[ignore = "needs Spark"]
fn a_job_that_posts_to_the_daemon_has_lineage_down_to_its_columns() {
    let server = Server::start().unwrap();
    let site = site_with_warehouse(&server);
    let daemon = Daemon::start(&site);
    let url = format!("url=http://127.0.0.1:{}", daemon.port);
    stdout_of(job(&site).args(["type=http", "compression=gzip", &url]));
    site.drain();
    assert_shows_the_job(&server);
}

#[test]
#[ignore = "needs Spark"]
fn a_driver_that_is_killed_in_an_outage_loses_nothing_through_the_spool_transport() {
    let server = Server::start().unwrap();
    let site = site_with_warehouse(&server);
    server.set_broker_running(false);
    server.set_unavailable(true);
    let mut job = job(&site);
    job.args(["type=atlas_hook", "properties.atlas.hook.source=spark-test"])
        .arg(format!("config={}", site.dir().display()))
        .env("WAIT_FOR_KILL", "1");
    let log = std::fs::File::create(site.path("log")).unwrap();
    let mut job = Running(job.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(log).spawn().unwrap());
    let mut line = String::new();
    BufReader::new(job.0.stdout.take().unwrap()).read_line(&mut line).unwrap();
    let driver = line.trim().parse().unwrap_or_else(|_| panic!("{}", site.read("log")));

    kill(Pid::from_raw(driver), Signal::SIGKILL).unwrap();
    drop(job.0.stdin.take());
    wait_until("the job has ended", || job.0.try_wait().unwrap().is_some());
    assert!(site.run("spool cat").exits(0).stdout.contains("spark-test"), "{}", site.read("log"));

    server.set_broker_running(true);
    server.set_unavailable(false);
    site.drain();
    assert_shows_the_job(&server);
}
