//! Importing a spool that Atlas's Java hook wrote.

use crate::support::shared;
use crate::support::site::Site;

#[test]
#[ignore = "needs ../shared"]
fn what_a_real_java_hook_left_undelivered_is_imported() {
    let site = Site::new();
    let import = |path: &str| site.run(&format!("spool import --json {}", shared(path).display())).exits(0).json();
    assert_eq!([&import("atlas/java-spool")["imported"], &import("atlas/java-spool")["imported"]], [9, 0]);
    let printed = site.run("spool cat").stdout;
    let line_of = |name: &str| printed.split('\n').position(|line| line.contains(name));
    assert_eq!(["done_4", "half_3", "half_4", "open_2"].map(line_of), [None, None, Some(0), Some(8)]);
    assert!(!printed.is_ascii());
    assert_eq!(import("atlas/java-spool/failed.log")["imported"], 3);
}
