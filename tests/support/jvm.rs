//! A JVM inside a site: its folder is on the class path, with classes that are compiled there.

use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{Command, Stdio};

use super::java::stdout_of;
use super::languages::{built, jar};
use super::site::Site;
use super::{Running, files, repository};

const LOG4J: &str =
    "log4j.rootLogger=WARN,a\nlog4j.logger.io.atlashook=INFO\nlog4j.appender.a=org.apache.log4j.ConsoleAppender
log4j.appender.a.target=System.err\nlog4j.appender.a.layout=org.apache.log4j.SimpleLayout";
const LOG4J2: &str = "appender.a.type=Console\nappender.a.name=a\nappender.a.target=SYSTEM_ERR\nrootLogger.level=warn\nrootLogger.appenderRef.a.ref=a";

pub struct Jvm<'s> {
    pub site: &'s Site,
    pub class_path: Vec<PathBuf>,
    pub is_java_8: bool,
}

/// Those of a folder of the test bed.
pub fn jars(name: &str) -> Vec<PathBuf> {
    files(&built(&format!("testbed/{name}")), ".jar")
}

pub fn jars_named(folder: &str, starts: &[&str]) -> Vec<PathBuf> {
    jars(folder)
        .into_iter()
        .filter(|jar| starts.iter().any(|start| jar.file_name().unwrap().to_str().unwrap().starts_with(start)))
        .collect()
}

/// The site's hooks are Atlas's own, with our spool under them.
pub fn with_drop_in(site: Site) -> Site {
    site.with("atlas.hook.dropin", "${const:io.atlashook.DropIn.INSTALLED}")
        .with("atlas.notification.hook.asynchronous", false)
}

impl<'s> Jvm<'s> {
    pub fn new(site: &'s Site, jars: impl IntoIterator<Item = PathBuf>, is_java_8: bool) -> Self {
        site.write("log4j.properties", LOG4J);
        site.write("log4j2.properties", LOG4J2);
        std::fs::create_dir_all(site.path("classes")).unwrap();
        Self {
            site,
            class_path: [site.dir().into(), site.path("classes")].into_iter().chain(jars).collect(),
            is_java_8,
        }
    }

    pub fn add_drop_in(&mut self) {
        self.class_path.extend([jar("atlas-hook"), jar("atlas-hook-dropin")]);
    }

    /// Makes the folder that Atlas's plugin class loader reads, and puts that loader on the class path.
    pub fn add_plugin(&mut self, kind: &str, content: impl IntoIterator<Item = PathBuf>) {
        let dir = self.site.path(&format!("atlas-{kind}-plugin-impl"));
        std::fs::create_dir(&dir).unwrap();
        let is_for_host =
            |path: &PathBuf| ["plugin-classloader", "slf4j"].iter().any(|it| path.to_str().unwrap().contains(it));
        for (path, number) in content.into_iter().filter(|path| !is_for_host(path)).zip(1000..) {
            std::os::unix::fs::symlink(&path, dir.join(format!("{number}-{}", path.file_name().unwrap().display())))
                .unwrap();
        }
        self.class_path.extend(jars_named("bridges", &["atlas-plugin-classloader"]));
    }

    /// Into a folder of the site. The sources are under `tests/java`.
    pub fn compile_into(&self, folder: &str, sources: &[&str], more_jars: &[PathBuf]) {
        let mut javac = Command::new("javac");
        javac.args(["-J-XX:TieredStopAtLevel=1", "--release", "8", "-proc:none", "-d"]).arg(self.site.path(folder));
        javac.arg("-cp").arg(std::env::join_paths(self.class_path.iter().chain(more_jars)).unwrap());
        stdout_of(javac.args(sources.iter().map(|source| repository().join("tests/java").join(source))));
    }

    pub fn compile(&self, sources: &[&str]) {
        self.compile_into("classes", sources, &[]);
    }

    /// The class and its arguments are split at spaces.
    pub fn command(&self, arguments: &str) -> Command {
        let mut java = Command::new(if self.is_java_8 { built("testbed/java8/bin/java") } else { "java".into() });
        let packages = ["net", "util", "util.concurrent.atomic", "util.regex", "lang.reflect", "lang", "nio"];
        java.args(
            packages
                .iter()
                .filter(|_| !self.is_java_8)
                .map(|it| format!("--add-opens=java.base/java.{it}=ALL-UNNAMED")),
        );
        java.args([
            "-Xmx2g",
            "-XX:TieredStopAtLevel=1",
            &format!("-Djava.io.tmpdir={}", self.site.dir().display()),
            "-cp",
        ]);
        java.arg(std::env::join_paths(&self.class_path).unwrap())
            .args(arguments.split_whitespace())
            .current_dir(self.site.dir());
        java
    }

    /// From `name=value` pairs between white space, in which `$DIR` is the site's folder.
    pub fn write_hive_site(&self, pairs: &str) {
        let property = |(name, value)| format!("<property><name>{name}</name><value>{value}</value></property>\n");
        let properties: String =
            pairs.split_whitespace().filter_map(|pair| pair.split_once('=')).map(property).collect();
        let dir = self.site.dir().to_str().unwrap();
        self.site.write("hive-site.xml", format!("<configuration>{}</configuration>", properties.replace("$DIR", dir)));
    }

    /// Gives each line to `RunHive`, which is then killed. A statement after `!` must fail. The log is in `hive.log`.
    pub fn run_statements(&self, statements: &str) {
        let (site, mut java) = (self.site, self.command("RunHive"));
        java.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(File::create(site.path("hive.log")).unwrap());
        let mut hive = Running(java.spawn().unwrap());
        let mut answers = BufReader::new(hive.0.stdout.take().unwrap())
            .lines()
            .map(Result::unwrap)
            .filter(|line| line.starts_with('='));
        for statement in statements.replace("$DIR", site.dir().to_str().unwrap()).lines() {
            let _ = writeln!(hive.0.stdin.as_mut().unwrap(), "{}", statement.trim_start_matches('!'));
            let wanted = if statement.starts_with('!') { "=failed" } else { "=ok" };
            assert_eq!(answers.next().as_deref(), Some(wanted), "{statement}\n{}", site.read("hive.log"));
        }
    }
}
