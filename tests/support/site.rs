//! A folder with a settings file and a spool, and the program run in it.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use atlas_hook::internal::admin::{NamedQueue, Settings};
use atlas_hook::{Config, Hook};
use serde_json::Value;
use tempfile::TempDir;

use super::{Running, events, wait_for};

pub const PROGRAM: &str = env!("CARGO_BIN_EXE_atlas-hook");

pub struct Site {
    dir: TempDir,
    settings: Vec<(String, String)>,
}

#[derive(Debug)]
pub struct Output {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    #[track_caller]
    pub fn of(command: &mut Command, stdin: &[u8]) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let mut pipe = child.stdin.take().unwrap();
        let output = std::thread::scope(|scope| {
            scope.spawn(move || pipe.write_all(stdin));
            child.wait_with_output().unwrap()
        });
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Self { code: output.status.code().unwrap_or_else(|| panic!("{}: {stderr}", output.status)), stdout, stderr }
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "{}\n{}", self.stderr, self.stdout.chars().take(2000).collect::<String>());
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }

    #[track_caller]
    pub fn json_lines(&self) -> Vec<Value> {
        self.stdout.split_terminator('\n').map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

impl Site {
    /// With no destination.
    pub fn new() -> Self {
        let site = Self { dir: tempfile::tempdir().unwrap(), settings: Vec::new() };
        let spool = site.path("spool");
        site.with("atlas.hook.spool.dir", spool.display())
    }

    pub fn sending_to(brokers: &str) -> Self {
        Self::new().with("atlas.kafka.bootstrap.servers", brokers)
    }

    pub fn of(server: &atlas_server::Server) -> Self {
        server.settings().into_iter().fold(Self::new(), |site, (key, value)| site.with(key, value))
    }

    /// Its hooks only write, and its daemon ships.
    pub fn writing_for(brokers: &str) -> Self {
        Self::sending_to(brokers).with("atlas.hook.ship", false)
    }

    pub fn with(mut self, key: &str, value: impl ToString) -> Self {
        self.settings.retain(|(known, _)| known != key);
        self.settings.push((key.into(), value.to_string()));
        let lines = self.settings.iter().map(|(key, value)| format!("{key}={value}\n"));
        self.write("atlas-application.properties", lines.collect::<String>());
        self
    }

    pub fn dir(&self) -> &Path {
        self.dir.path()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.dir().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), content).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn config(&self) -> Config {
        self.settings.iter().fold(Config::empty(), |config, (key, value)| config.with(key, value))
    }

    pub fn hook(&self) -> Hook {
        Hook::open(self.config()).unwrap()
    }

    pub fn queue_dir(&self) -> PathBuf {
        NamedQueue::own(&Settings::load(&self.config()).unwrap()).dir().into()
    }

    /// The arguments are split at spaces.
    pub fn command(&self, arguments: &str) -> Command {
        self.command_of(PROGRAM, arguments)
    }

    pub fn command_of(&self, program: impl AsRef<Path>, arguments: &str) -> Command {
        let mut command = Command::new(program.as_ref());
        command.args(arguments.split_whitespace()).current_dir(self.dir()).env_clear().env("HOME", self.dir());
        command
    }

    #[track_caller]
    pub fn run(&self, arguments: &str) -> Output {
        self.pipe(arguments, "")
    }

    #[track_caller]
    pub fn pipe(&self, arguments: &str, stdin: impl AsRef<[u8]>) -> Output {
        Output::of(&mut self.command(arguments), stdin.as_ref())
    }

    /// Its standard error goes to the file `log`.
    pub fn spawn(&self, arguments: &str) -> Running {
        let log = File::options().create(true).append(true).open(self.path("log")).unwrap();
        Running(self.command(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(log).spawn().unwrap())
    }

    /// Puts numbered events in the spool, as one writer that does not ship.
    #[track_caller]
    pub fn fill(&self, series: &str, numbers: std::ops::Range<u64>) {
        self.pipe("emit -D atlas.hook.ship=false", events::lines(series, numbers)).exits(0);
    }

    #[track_caller]
    pub fn drain(&self) -> Output {
        self.run("daemon --drain --timeout 120").exits(0)
    }

    #[track_caller]
    pub fn status(&self) -> Value {
        self.run("spool status --json").exits(0).json()
    }

    #[track_caller]
    pub fn wait_for_status(&self, what: &str, is_so: impl Fn(&Value) -> bool) -> Value {
        wait_for(what, || Some(self.status()).filter(&is_so))
    }

    #[track_caller]
    pub fn wait_until_stuck_on(&self, cause: &str) -> Value {
        let names_it =
            |status: &Value| status["queues"][0]["not_moving"].as_str().is_some_and(|why| why.contains(cause));
        self.wait_for_status(cause, names_it)
    }

    /// The numbers of the events that `spool cat` prints.
    #[track_caller]
    pub fn cat(&self, options: &str) -> Vec<u64> {
        let envelopes = self.run(&format!("spool cat {options}")).exits(0).json_lines();
        envelopes.iter().map(|envelope| events::identify(&envelope["message"]).1).collect()
    }
}
