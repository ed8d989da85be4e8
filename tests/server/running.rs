//! It as a fixture and as a program: switches, bursts, kills, and a real broker.

use std::time::Duration;

use atlas_hook::client::Client;
use atlas_hook::{Hook, Subscriber};
use atlas_model::catalog::SearchParameters;
use atlas_server::Server;
use serde_json::Value;

use super::table;
use crate::support::events::noise;
use crate::support::kafka::Kafka;
use crate::support::reference::{Served, apply, call, find, port_of};
use crate::support::site::Site;
use crate::support::{ADMIN, PATIENCE, assert_contains, free_port, http_get, wait_for, wait_until};

fn count(client: &Client, type_name: &str) -> i64 {
    let mut search = SearchParameters::default();
    search.type_name = Some(type_name.into());
    client.search(&search).wait().unwrap().approximate_count.unwrap()
}

#[test]
fn its_switches_make_outages_that_a_hook_rides_out() {
    let (server, site) = (Server::start().unwrap(), Site::new());
    let config = server.config().with("atlas.hook.spool.dir", site.dir().display());
    for (name, is_over_rest) in [("a", false), ("b", true)] {
        let set_down = |is_down: bool| match is_over_rest {
            true => server.set_unavailable(is_down),
            false => server.set_broker_running(!is_down),
        };
        set_down(true);
        let hook = Hook::open(config.clone().with("atlas.hook.rest.notification.enabled", is_over_rest)).unwrap();
        hook.emit(table(name, &["x"])).unwrap();
        wait_until("the outage", || hook.stats().outage.is_some());
        assert_eq!(call(&server, "GET admin/version", Value::Null).err(), is_over_rest.then(|| "503".into()));
        assert_eq!(hook.stats().delivered, 0);
        set_down(false);
        assert!(hook.close(PATIENCE).unwrap() && server.wait_until_applied(PATIENCE));
        assert!(find(&server, "hive_table", &format!("db.{name}")).is_some());
    }
}

#[test]
fn a_burst_of_more_than_the_embedded_broker_keeps_arrives_whole() {
    let (server, comment) = (Server::start().unwrap(), noise(100_000));
    let tables = (0..200).map(|number| table(&format!("t{number}"), &[]).with_comment(&comment));
    apply(&server, tables.chain([table("split", &[]).with_comment(noise(9_000_000))]));
    assert_eq!((count(&server.config().client().unwrap(), "hive_table"), server.failures().unwrap()), (201, vec![]));
}

#[test]
fn killed_under_load_it_has_lost_nothing_that_it_acknowledged() {
    let (site, options) = (Site::new(), format!("--data data --listen {} --broker-port {}", free_port(), free_port()));
    let mut served = Served::start(&site, &options);
    let hook = Hook::open(site.config().with("atlas.kafka.bootstrap.servers", &served.brokers)).unwrap();
    let (mut emitted, mut posted) = (0, 0);
    for _ in 0..4 {
        let (client, goal) = (served.client(), hook.stats().delivered + 300);
        posted = std::thread::scope(|scope| {
            let poster = scope.spawn(|| {
                let entity = |number| format!(r#"{{"entity":{{"typeName":"Infrastructure","attributes":{{"qualifiedName":"{number}","name":"n"}}}}}}"#);
                let post = |number: &i64| crate::support::http(port_of(&served.url), "POST", "/api/atlas/v2/entity", ADMIN, entity(*number));
                (posted..).find(|number| post(number).is_none_or(|(status, _)| status != 200)).unwrap()
            });
            wait_until("load", || {
                hook.emit_all((emitted..emitted + 20).map(|number| table(&format!("t{number}"), &["x"]))).unwrap();
                emitted += 20;
                hook.stats().delivered >= goal && count(&client, "Infrastructure") > posted
            });
            served.process.signal(nix::sys::signal::SIGKILL);
            poster.join().unwrap()
        });
        drop(served);
        served = Served::start(&site, &options);
        assert!(count(&served.client(), "Infrastructure") >= posted);
    }
    // The hook sends nothing again that was acknowledged.
    assert!(hook.flush(PATIENCE));
    wait_until("every table", || count(&served.client(), "hive_table") == emitted);
}

#[test]
fn on_a_real_broker_it_goes_on_from_its_saved_offset() {
    let kafka = Kafka::with_topic();
    kafka.create_topic("ATLAS_ENTITIES", 1, &[]);
    let (site, options) =
        (Site::sending_to(&kafka.address), format!("--data data --listen 0 --kafka {}", kafka.address));
    let (hook, served) = (site.hook(), Served::start(&site, &options));
    hook.emit_all([table("a", &["x"]).into(), table("a", &["x"]).rename("b")]).unwrap();
    wait_for("the rename", || {
        served.client().entity(&atlas_model::ObjectId::new("hive_table", "db.b@primary")).wait().ok()
    });
    drop(served);
    hook.emit(atlas_hook::build::kafka::Topic::new("last")).unwrap();
    let client = Served::start(&site, &options);
    wait_until("the last event", || count(&client.client(), "kafka_topic") == 1);
    assert_eq!(count(&client.client(), "hive_table"), 1, "reading from the start again would make a second table");
    let mut subscriber = Subscriber::open(site.config(), "test").unwrap();
    let mut next = || subscriber.poll(Duration::from_secs(1)).unwrap().map(|change| change.to_string());
    wait_until("its change", || next().is_some_and(|change| change.contains("last@primary")));
}

#[test]
fn the_stock_password_is_refused_off_loopback_or_once_another_is_set() {
    let site = Site::new();
    assert_contains(site.run("serve --listen 0.0.0.0:0").exits(2).stderr, &["atlas.rest.basic.auth.password"]);
    let served = Served::start(&site, "--listen 0 --data data -D atlas.rest.basic.auth.password=other");
    assert_eq!(http_get(port_of(&served.url), "/api/atlas/admin/version", ADMIN).unwrap().0, 401);
}

#[test]
fn a_data_folder_that_is_in_use_or_newer_is_refused() {
    let site = Site::new();
    let served = Served::start(&site, "--listen 0 --data data");
    served.client().version().wait().unwrap();
    assert_contains(site.run("serve --listen 0 --data data").exits(1).stderr, &["another server is using data"]);
    served.process.signal(nix::sys::signal::SIGTERM);
    assert_eq!({ served.process }.exit_code(), Some(0));
    // SQLite keeps `user_version` in bytes 60 to 63.
    let path = crate::support::files(&site.path("data"), ".sqlite").remove(0);
    let mut bytes = std::fs::read(&path).unwrap();
    assert_eq!(std::mem::replace(&mut bytes[63], 2), 1);
    std::fs::write(&path, bytes).unwrap();
    assert_contains(site.run("serve --listen 0 --data data").exits(1).stderr, &["version 2"]);
}

#[test]
fn a_request_without_a_login_is_refused_before_its_body_is_read() {
    use std::io::{Read, Write};

    let server = atlas_server::Server::start().unwrap();
    let mut stream = std::net::TcpStream::connect(server.url().trim_start_matches("http://")).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    let head = "POST /api/atlas/v2/entity HTTP/1.1\r\nHost: localhost\r\nContent-Length: 100000000\r\n\r\n";
    stream.write_all(head.as_bytes()).unwrap();
    let mut status = [0; 12];
    stream.read_exact(&mut status).unwrap();
    assert_eq!(&status, b"HTTP/1.1 401");
}
