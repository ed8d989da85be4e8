//! The manual and the examples agree with the program.

use std::collections::BTreeSet;

use atlas_hook::Config;
use atlas_hook::internal::admin::Settings;
use atlas_hook::internal::config;
use regex::Regex;

use crate::support::site::Site;
use crate::support::{free_port, http_get, repository, wait_for};

fn read(path: &str) -> String {
    std::fs::read_to_string(repository().join(path)).unwrap()
}

fn matches(pattern: &str, text: &str) -> BTreeSet<String> {
    Regex::new(pattern).unwrap().captures_iter(text).map(|found| found[1].to_owned()).collect()
}

#[test]
fn the_documented_defaults_are_the_defaults() {
    // Nothing here makes a connection.
    let site = Site::sending_to("127.0.0.1:1").with("atlas.rest.address", "http://127.0.0.1:1");
    let describe = |config: Config| {
        let over_rest = config.clone().with("atlas.hook.rest.notification.enabled", true);
        format!("{:?} {:?} {:?}", Settings::load(&config), Settings::load(&over_rest), config.client())
    };
    let (page, rows) = (read("docs/settings.md"), Regex::new(r"(?m)^\| `(atlas\.[\w.]+)` \| `([^`]+)` \|").unwrap());
    let page = page.split("| `atlas.hook.spool.filecache.is.enabled` |").next().unwrap().to_owned();
    assert!(rows.captures_iter(&page).count() >= 27);
    // A password is never described, and the tests of the subscriber and of the lag rely on the others.
    let is_described =
        |[key, _]: &[&str; 2]| !["password", "entities", "offset", "group.id"].iter().any(|word| key.contains(word));
    for [key, default] in rows.captures_iter(&page).map(|row| row.extract().1).filter(is_described) {
        let other = match default {
            "false" => "true".into(),
            "true" => "false".into(),
            "interval" => "always".into(),
            _ => default.parse::<u64>().map_or("other".into(), |number| (number + 1).to_string()),
        };
        assert_eq!(describe(site.config().with(key, default)), describe(site.config()), "{key}");
        assert_ne!(describe(site.config().with(key, other)), describe(site.config()), "{key} has no effect");
    }
}

#[test]
fn every_key_in_the_code_is_in_the_manual() {
    let manual = ["settings", "security", "hive", "dropin"].map(|page| read(&format!("docs/{page}.md"))).concat();
    assert!(config::ALL.len() > 45);
    for key in config::ALL {
        for name in key.names() {
            // A name that ends in a dot starts a family of keys.
            let quoted = if name.ends_with('.') { format!("`{name}") } else { format!("`{name}`") };
            assert!(manual.contains(&quoted), "{name} is not in the manual");
        }
        let row = format!("| `{key}` | `{}` |", key.default);
        assert!(key.default.is_empty() || manual.contains(&row), "the manual has no row {row}");
    }
}

#[test]
fn a_daemon_with_the_example_events_serves_the_documented_metrics() {
    let (port, site) = (free_port(), Site::writing_for(&format!("127.0.0.1:{}", free_port())));
    site.write("events.jsonl", read("examples/events.jsonl"));
    site.run("emit events.jsonl").exits(0);
    let _daemon = site.spawn(&format!("daemon --listen {port}"));
    let names = |text: &str| matches(r"\b(atlas_hook_(?:[a-z]+_)*[a-z]+)[` \[{]", text);
    let served = names(&wait_for("the daemon", || http_get(port, "/metrics", "")).1);
    assert_eq!(names(&read("docs/metrics.md")), served);
    let alerted = names(&read("examples/alerts.yaml"));
    assert!(alerted.len() > 4 && alerted.is_subset(&served), "{alerted:?}");
}

#[test]
fn every_link_in_the_manual_leads_somewhere() {
    let pages = crate::support::files(&repository().join("docs"), ".md").into_iter();
    for page in pages.chain(["README.md", "CHANGELOG.md"].map(|name| repository().join(name))) {
        let text = std::fs::read_to_string(&page).unwrap();
        for link in matches(r"\]\(([^):]+)\)", &text) {
            let (path, anchor) = link.split_once('#').unwrap_or((&link, ""));
            let target = if path.is_empty() { page.clone() } else { page.with_file_name(path) };
            let headings = || matches(r"(?m)^#+ (.*)", &std::fs::read_to_string(&target).unwrap());
            let is_it =
                |heading: &String| heading.to_lowercase().replace(['\'', '`', ','], "").replace(' ', "-") == anchor;
            assert!(
                target.exists() && (anchor.is_empty() || headings().iter().any(is_it)),
                "{}: {link}",
                page.display()
            );
        }
    }
}

#[test]
fn the_settings_files_in_the_manual_are_good() {
    let (site, files) = (Site::new(), matches(r"(?s)```properties\n(.*?)```", &read("docs/destinations.md")));
    assert_eq!(files.len(), 3);
    for file in files {
        site.write("example", &file);
        Settings::load(&Config::from_file(site.path("example"))).unwrap();
        let known = |key: &String| {
            config::ALL.iter().any(|it| key == it.name || (it.name.ends_with('.') && key.starts_with(it.name)))
        };
        assert!(matches(r"(?m)^([\w.]+)=", &file).iter().all(known), "{file}");
    }
}
