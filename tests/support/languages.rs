//! Running programs on the packages that `scripts/build --dev` made.

use std::path::{Path, PathBuf};
use std::process::Command;

use super::java::stdout_of;
use super::repository;
use super::site::Site;

pub const HOSTS: [&str; 3] = ["tests/hosts/host.c", "tests/hosts/Host.java", "tests/hosts/host.py"];

pub fn built(path: &str) -> PathBuf {
    let found = repository().join("target").join(path);
    assert!(found.exists(), "{} is missing; scripts/test makes it", found.display());
    found
}

/// The folder with the jars and the C libraries. `scripts/check-release` names a copy of the release's.
pub fn packages() -> PathBuf {
    std::env::var_os("PACKAGES").map_or_else(|| built("dev"), PathBuf::from)
}

pub fn jar(name: &str) -> PathBuf {
    let jar = packages().join(format!("{name}-{}.jar", env!("CARGO_PKG_VERSION")));
    assert!(jar.exists(), "{} is missing; scripts/test makes it", jar.display());
    jar
}

/// Compiles a source file of the repository, if need be, and gives the command that runs it in the site.
pub fn program(site: &Site, source: &str) -> Command {
    let source = repository().join(source);
    let mut command = match source.extension().unwrap().to_str().unwrap() {
        "py" => site.command_of(built("testbed/venv/bin/python"), ""),
        "java" => {
            let mut java = site.command_of("env", "--default-signal java -Xcheck:jni -XX:TieredStopAtLevel=1 -cp");
            java.arg(jar("atlas-hook")).env("PATH", std::env::var_os("PATH").unwrap());
            java
        }
        _ => return site.command_of(compile_c(site, &source, false), ""),
    };
    command.arg(source);
    command
}

pub fn compile_c(site: &Site, source: &Path, is_static: bool) -> PathBuf {
    let (binary, lib) = (site.path(&format!("host-{is_static}")), packages().join("lib"));
    let mut pkg_config = Command::new("pkg-config");
    pkg_config.args(["--cflags", "--libs", "atlas_hook"]).args(is_static.then_some("--static"));
    let flags = stdout_of(pkg_config.env("PKG_CONFIG_PATH", lib.join("pkgconfig")));
    let flags = if is_static { flags.replace("-latlas_hook", "-l:libatlas_hook.a") } else { flags };
    let mut cc = Command::new("cc");
    cc.args(["-std=c99", "-Wall", "-Wextra", "-Werror", "-o"]).args([&binary, source]).args(flags.split_whitespace());
    stdout_of(cc.arg(format!("-Wl,-rpath,{}", lib.display())));
    binary
}
