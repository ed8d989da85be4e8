//! What arrives when a shipper is killed again and again.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use atlas_hook::Emittable;

use super::histories::catalog;
use super::http::{Answer, Server};
use super::kafka::TOPIC;
use super::site::Site;
use super::{PATIENCE, wait_until};

/// The records that arrive when the daemon is killed, whenever `kills` says so, between a request's arrival and its answer.
pub fn records_through_kills(
    events: impl IntoIterator<Item = impl Emittable>,
    kills: impl FnMut() -> bool + Send + 'static,
) -> Vec<String> {
    records_through_kills_at(Site::new(), events, kills)
}

pub fn records_through_kills_at(
    site: Site,
    events: impl IntoIterator<Item = impl Emittable>,
    kills: impl FnMut() -> bool + Send + 'static,
) -> Vec<String> {
    let (records, must_kill) = (Arc::<Mutex<Vec<String>>>::default(), Arc::new(AtomicBool::new(false)));
    let (arrived, is_doomed, kills) = (records.clone(), must_kill.clone(), Mutex::new(kills));
    let server = Server::new(move |request| {
        let sent: Vec<String> = serde_json::from_value(request.json()).unwrap_or_default();
        let is_killed = !sent.is_empty() && kills.lock().unwrap()();
        arrived.lock().unwrap().extend(sent);
        is_doomed.fetch_or(is_killed, SeqCst);
        if is_killed { Answer::Silence } else { Answer::status(204) }
    });
    let site = site
        .with("atlas.hook.rest.notification.enabled", true)
        .with("atlas.rest.address", &server.url)
        .with("atlas.hook.ship", false);
    let hook = site.hook();
    events.into_iter().for_each(|event| hook.emit(event).unwrap());
    hook.close(Duration::ZERO).unwrap();
    while site.status()["pending"] != 0 {
        let mut daemon = site.spawn("daemon --drain");
        wait_until("the daemon's end", || must_kill.swap(false, SeqCst) || daemon.0.try_wait().unwrap().is_some());
    }
    records.lock().unwrap().clone()
}

pub fn at_random(chance: f64) -> impl FnMut() -> bool + Send {
    let mut random = fastrand::Rng::with_seed(1);
    move || random.f64() < chance
}

/// The catalog that these records make in the reference server.
pub fn catalog_of(records: &[String]) -> Vec<String> {
    let server = atlas_server::Server::start().unwrap();
    let client = server.config().client().unwrap();
    client.post_notifications(TOPIC, records).wait().unwrap();
    assert!(server.wait_until_applied(PATIENCE));
    catalog(&client)
}
