//! Atlas's own hook, with the drop-in under it.

use std::path::PathBuf;
use std::process::Command;

use super::jvm::{Jvm, jars, jars_named};
use super::site::Site;

const LOGGING: [&str; 3] = ["slf4j-api", "slf4j-log4j12", "log4j-1.2"];

/// Of `atlas-notification`, with what it needs.
fn atlas_jars(version: &str) -> Vec<PathBuf> {
    match version {
        "2.1.0" => {
            [jars("bridges"), jars_named("hive3", &["hadoop-", "commons-", "guava", "woodstox", "stax2", "htrace"])]
                .concat()
        }
        _ => jars("atlas").into_iter().filter(|jar| !jar.to_str().unwrap().contains("slf4j")).collect(),
    }
}

/// Runs `StockHook`, which sends the events `a.0` and `a.1`, and a bad one between them.
pub fn stock_hook(site: &Site, version: &str, is_java_8: bool, is_plugin: bool) -> Command {
    let mut jvm = Jvm::new(site, jars_named("hive3", &LOGGING), is_java_8);
    jvm.add_drop_in();
    jvm.compile_into("hook", &["atlas/StockHook.java"], &atlas_jars(version));
    let own = [site.path("hook")].into_iter().chain(atlas_jars(version));
    if !is_plugin {
        jvm.class_path.extend(own);
        return jvm.command("StockHook");
    }
    jvm.add_plugin("test", own);
    jvm.compile(&["atlas/StockShim.java"]);
    jvm.command("StockShim")
}
