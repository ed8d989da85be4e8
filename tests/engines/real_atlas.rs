//! Recorded jobs, and real Hives, into a real Atlas.

use std::panic::{AssertUnwindSafe, catch_unwind};

use super::samples::spark::{WAREHOUSE, assert_recorded_job, recording};
use super::samples::{lake, recordings};
use super::{hive, hive3};
use crate::catalog::{look_ups, tags};
use crate::support::atlas::Atlas;
use crate::support::catalog::Catalog;
use crate::support::java::stdout_of;
use crate::support::languages::program;
use crate::support::openlineage::ALIASES;
use crate::support::site::Site;
use crate::support::wait_until;

#[test]
#[ignore = "needs ../shared"]
fn a_stock_atlas_applies_what_engines_did_to_a_hive_warehouse() {
    let mut atlas = Atlas::stopped();
    let site = hive::site(&atlas.brokers);
    hive::run_shop(&site, "");
    atlas.start();
    let catalog = Catalog(atlas.client());
    // Its search lags behind its writes.
    let settle = |name: &str| {
        site.pipe("emit --wait 120", format!(r#"{{"builder":"kafka_topic","name":"{name}"}}"#)).exits(0);
        wait_until("the last event", || catalog.names("kafka_topic").contains(&name.into()));
        assert_eq!(atlas.failures(), [""; 0]);
    };
    settle("hive");
    hive::assert_shop(&catalog, &site);

    // Atlas commits every 50 entities by themselves.
    let fields: Vec<_> =
        (0..120).map(|number| serde_json::json!({ "name": format!("c{number}"), "type": "int" })).collect();
    let wide = serde_json::json!({ "eventTime": "1", "dataset": { "namespace": "hive://", "name": "db.wide", "facets": { "schema": { "fields": fields } } } });
    site.pipe(
        &format!("emit -D {ALIASES}={WAREHOUSE}"),
        recording().replace("shop.", "mart.") + "\n" + &wide.to_string(),
    )
    .exits(0);
    settle("spark");
    assert_recorded_job(&catalog, "mart.");
    assert_eq!(catalog.linked(&catalog.entity("hive_table", "db.wide"), "columns").len(), 120);
}

#[test]
#[ignore = "needs ../shared"]
fn a_stock_atlas_applies_what_engines_did_to_a_lakehouse_beside_peoples_work() {
    let atlas = Atlas::running();
    let (catalog, site) = (Catalog(atlas.client()), atlas.site());
    lake::emit_lake(&site);
    site.pipe("emit --wait 600 --applied", r#"{"builder":"hive_database","name":"last"}"#).exits(0);
    wait_until("the index", || catalog.names("hive_db").contains(&"last".into()));
    assert_eq!(atlas.failures(), [""; 0]);
    lake::assert_lake(&catalog);
    assert_eq!(site.run("confirm --timeout 120 --json").exits(0).json()["unknown"], 0);
    assert_peoples_work_and_tags(&atlas);
}

#[test]
#[ignore = "needs ../shared"]
fn a_stock_atlas_applies_what_the_stock_hook_in_hive_3_did_beside_python_jobs() {
    let mut atlas = Atlas::stopped();
    let site = hive3::run_both_hooks(Site::sending_to(&atlas.brokers));
    // What is left is the stock hook's shop, through the drop-in, and the race that our own hook saw.
    site.run("spool drop --source hive_server2 --name .*shop.*").exits(0);
    site.run("spool drop --name .*shop[.]wide.*").exits(0);
    atlas.start();
    site.drain();
    let (catalog, own) = (Catalog(atlas.client()), atlas.site());
    recordings::emit_dbt_and_airflow(&own);
    own.pipe("emit --wait 600 --applied", r#"{"builder":"kafka_topic","name":"last"}"#).exits(0);
    wait_until("the index", || catalog.names("kafka_topic") == ["last"]);
    assert_eq!(atlas.failures(), [""; 0]);
    assert!(catalog.flows("hive_column_lineage").contains(&"shop.orders.total > shop.revenue.total".into()));
    hive::assert_race_did_no_harm(&catalog);
    recordings::assert_dbt_and_airflow(&catalog);
    assert_eq!(own.run("confirm --json").exits(0).json()["unknown"], 0);

    (0..2).for_each(|_| drop(stdout_of(&mut program(&own, "examples/govern.py"))));
    let email = catalog.entity("rdbms_column", "club.public.members.email@db1:5432");
    let governed = [
        &email["classifications"][0]["typeName"],
        &email["relationshipAttributes"]["meanings"][0]["displayText"],
        &email["businessAttributes"]["Retention"]["period"],
    ];
    assert_eq!(governed, ["Personal", "Contact", "2 years"]);
}

fn assert_peoples_work_and_tags(atlas: &Atlas) {
    let catalog = Catalog(atlas.client());
    with_timely_answers("people", |db| look_ups::assert_peoples_work_stays(|| atlas.site(), &catalog, db));
    with_timely_answers("clash", |db| {
        look_ups::assert_rename_to_a_name_in_use_is_set_aside(&atlas.site(), &catalog, db)
    });
    tags::assert_tags_arrive(&atlas.site(), &catalog, "tagged");
    tags::assert_tags_arrive(&atlas.site().with("atlas.hook.rest.entity.api.enabled", true), &catalog, "direct");
}

/// An event goes unseen if Atlas takes over 3 s to answer, as it may while another starts beside it. So `check` gets up to three
/// tries, each in a database of its own.
fn with_timely_answers(name: &str, check: impl Fn(&str)) {
    let passes = |number| catch_unwind(AssertUnwindSafe(|| check(&format!("{name}{number}")))).is_ok();
    assert!((0..3).any(passes), "the check of {name} failed each time");
}
