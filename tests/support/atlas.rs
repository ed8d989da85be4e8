//! A stock Apache Atlas server, with its own Kafka. `REAL_ATLAS` names another program that starts one, as
//! `docs/development.md` describes.

use std::fs::File;
use std::process::Command;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use atlas_hook::client::{Client, Login};
use serde_json::Value;
use tempfile::TempDir;

use super::site::Site;
use super::{ADMIN, Running, free_port, http_get, shared};

/// The first start downloads it.
const START: Duration = Duration::from_secs(900);

pub struct Atlas {
    pub port: u16,
    pub brokers: String,
    process: Option<Running>,
    dir: TempDir,
}

impl Atlas {
    pub fn stopped() -> Self {
        let brokers = format!("127.0.0.1:{}", free_port());
        Self { port: free_port(), brokers, process: None, dir: tempfile::tempdir().unwrap() }
    }

    pub fn running() -> Self {
        let mut atlas = Self::stopped();
        atlas.start();
        atlas
    }

    pub fn start(&mut self) {
        // The script unpacks the server on first use, which two must not do at once.
        static STARTING: Mutex<()> = Mutex::new(());
        let _turn = STARTING.lock().unwrap_or_else(PoisonError::into_inner);
        let (output, start) = (self.dir.path().join("output"), Instant::now());
        let program = std::env::var_os("REAL_ATLAS").map_or_else(|| shared("tools/real-atlas"), Into::into);
        let (mut command, log) = (Command::new(program), File::create(&output).unwrap());
        let ports = [self.port.to_string(), self.brokers.rsplit(':').next().unwrap().into(), free_port().to_string()];
        command.arg(self.dir.path()).args(ports).stdout(log.try_clone().unwrap()).stderr(log);
        let mut process = Running(command.spawn().unwrap());
        while self.get("admin/status").is_none_or(|status| status["Status"] != "ACTIVE") {
            let is_starting = process.0.try_wait().unwrap().is_none() && start.elapsed() < START;
            assert!(is_starting, "Atlas did not start:\n{}", std::fs::read_to_string(output).unwrap());
            std::thread::sleep(Duration::from_millis(500));
        }
        self.process = Some(process);
    }

    #[allow(dead_code, reason = "for the benchmark")]
    pub fn pid(&self) -> u32 {
        self.process.as_ref().unwrap().0.id()
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    pub fn client(&self) -> Client {
        Client::builder([self.url()]).login(Login::basic("admin", "admin")).build().unwrap()
    }

    /// It sends to Kafka, and has a login for REST.
    pub fn site(&self) -> Site {
        Site::sending_to(&self.brokers)
            .with("atlas.rest.address", self.url())
            .with("atlas.rest.basic.auth.password", "admin")
    }

    pub fn get(&self, route: &str) -> Option<Value> {
        let (status, body) = http_get(self.port, &format!("/api/atlas/{route}"), ADMIN)?;
        serde_json::from_str(&body).ok().filter(|_| status == 200)
    }

    /// The active entity of this name, with those that it refers to.
    pub fn entity(&self, type_name: &str, name: &str) -> Option<Value> {
        self.get(&format!("v2/entity/uniqueAttribute/type/{type_name}?attr:qualifiedName={name}"))
    }

    /// What its hook consumer has logged as going wrong.
    pub fn failures(&self) -> Vec<String> {
        let log = std::fs::read_to_string(self.dir.path().join("atlas.log")).unwrap();
        let signs = ["DROPPED_NOTIFICATION", "Error handling message", "AtlasSchemaViolationException: "];
        let is_failure = |line: &&str| signs.iter().any(|sign| line.contains(sign));
        log.lines().filter(is_failure).map(Into::into).collect()
    }
}

impl Drop for Atlas {
    /// Its errors say only "it has been logged".
    fn drop(&mut self) {
        if std::thread::panicking() {
            let log = std::fs::read_to_string(self.dir.path().join("atlas.log")).unwrap_or_default();
            let errors: Vec<_> = log.split(" ERROR ").skip(1).collect();
            for error in errors.iter().rev().take(6).rev() {
                println!("Atlas logged: {}", error.lines().take(6).collect::<Vec<_>>().join("\n"));
            }
        }
    }
}
