//! OAuth's client credentials for REST, against a token server of our own.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;

use atlas_hook::client::{Client, ErrorKind, Login};
use serde_json::json;

use crate::support::events::lines;
use crate::support::http::{Answer, Server};
use crate::support::site::Site;
use crate::support::{assert_contains, wait_until};

/// Its tokens are `t1`, `t2` and so on.
fn token_server(lifetime: &'static str) -> Server {
    let issued = AtomicU64::new(0);
    Server::new(move |request| match String::from_utf8_lossy(&request.body) {
        form if form.ends_with("client_id=app&client_secret=hunter2%2B%26") => Answer::json(
            200,
            json!({ "access_token": format!("t{}", issued.fetch_add(1, SeqCst) + 1), "expires_in": lifetime }),
        ),
        form => Answer::json(401, json!({ "error": "invalid_client", "error_description": form })),
    })
}

fn atlas_that_takes_tokens_from(oldest: Arc<AtomicU64>) -> Server {
    Server::new(move |request| match request.headers["authorization"]["Bearer t".len()..].parse() {
        Ok(number) if oldest.load(SeqCst) <= number => Answer::json(200, json!({})),
        _ => Answer::status(401),
    })
}

fn client_of(atlas: &Server, tokens: &Server) -> Client {
    atlas.builder().login(Login::oauth(&tokens.url, "app", "hunter2+&", None)).build().unwrap()
}

#[test]
fn a_token_is_renewed_once_after_a_401() {
    let tokens = token_server("3600");
    let oldest = Arc::new(AtomicU64::new(1));
    let atlas = atlas_that_takes_tokens_from(oldest.clone());
    let lasting = client_of(&atlas, &tokens);
    for (oldest_taken, calls, fetches) in [(1, 1, 1), (1, 1, 0), (2, 2, 1)] {
        oldest.store(oldest_taken, SeqCst);
        lasting.version().wait().unwrap();
        assert_eq!([&atlas, &tokens].map(|it| it.take_requests().len()), [calls, fetches]);
    }
    oldest.store(99, SeqCst);
    assert_eq!((lasting.version().wait().unwrap_err().kind(), atlas.take_requests().len()), (ErrorKind::Login, 2));
}

#[test]
fn a_token_is_renewed_after_half_its_life() {
    let atlas = atlas_that_takes_tokens_from(Arc::new(AtomicU64::new(0)));
    let (tokens, mut fetches) = (token_server("1"), 0);
    let brief = client_of(&atlas, &tokens);
    wait_until("a renewal that no 401 asked for", || {
        brief.version().wait().unwrap();
        fetches += tokens.take_requests().len();
        fetches == 2
    });
}

#[test]
fn the_shipper_follows_its_oauth_settings_without_showing_the_secret() {
    let (tokens, atlas) = (token_server("3600"), Server::new(|_| Answer::written()));
    let site = Site::new()
        .with("atlas.rest.address", format!("{}/datamap", atlas.url))
        .with("atlas.hook.rest.entity.api.enabled", true)
        .with("atlas.rest.oauth.token.url", &tokens.url)
        .with("atlas.rest.oauth.client.id", "app")
        .with("atlas.rest.oauth.client.secret", "${file:secret}")
        .with("atlas.rest.oauth.scope", "https://purview.azure.net/.default")
        .with("atlas.rest.purview.collection.id", "a b");
    let without_secret = site.run("doctor --offline");
    assert_contains(without_secret.stderr, &["atlas.rest.oauth.client.secret", "cannot read"]);
    assert_contains(without_secret.stdout, &["atlas.rest.oauth.token.url", "atlas.rest.oauth.scope"]);
    site.write("secret", "hunter2+&\n");
    site.pipe("emit --wait 120", lines("a", 0..1)).exits(0);
    let requests = atlas.take_requests();
    assert!(requests.iter().all(|it| it.headers["authorization"].starts_with("Bearer t")));
    assert!(requests.iter().any(|it| it.target == "/datamap/api/atlas/v2/entity/bulk?collectionId=a+b"));
    let form = String::from_utf8(tokens.take_requests().remove(0).body).unwrap();
    assert_contains(form, &["grant_type=client_credentials&scope=https%3A%2F%2Fpurview.azure.net%2F.default"]);

    site.write("secret", "hunter2");
    let report = site.run("doctor").exits(1);
    assert_contains(&report.stdout, &["the token endpoint fails", "invalid_client"]);
    assert!(!(report.stdout + &report.stderr).contains("hunter2"));
    assert_contains(site.with("atlas.rest.oauth.client.id", "").pipe("emit", "").exits(2).stderr, &["client.id"]);
}
