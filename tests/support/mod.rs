pub mod atlas;
pub mod backlogs;
pub mod builders;
pub mod catalog;
pub mod cluster;
pub mod compaction;
pub mod confirm;
pub mod doubtful;
pub mod dropin;
pub mod events;
pub mod histories;
pub mod hive;
pub mod hive3;
pub mod http;
pub mod java;
pub mod jvm;
pub mod kafka;
pub mod kills;
pub mod languages;
pub mod live;
pub mod openlineage;
pub mod proxy;
pub mod reference;
pub mod samples;
pub mod site;

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::Child;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU16, Ordering};
use std::time::{Duration, Instant};

use atlas_hook::client::Client;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

/// Long enough for a loaded machine. No test that passes waits this long.
pub const PATIENCE: Duration = Duration::from_secs(120);

/// The header for `admin:admin`.
pub const ADMIN: &str = "Authorization: Basic YWRtaW46YWRtaW4=\r\n";

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// A path in the reference data, which is beside the repository and no part of it.
pub fn shared(path: &str) -> PathBuf {
    let found = repository().join("../shared").join(path);
    assert!(found.exists(), "{} is missing", found.display());
    found
}

#[track_caller]
pub fn wait_for<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(start.elapsed() < PATIENCE, "gave up waiting for {what}");
        std::thread::sleep((start.elapsed() / 10).clamp(Duration::from_millis(2), Duration::from_millis(200)));
    }
}

#[track_caller]
pub fn wait_until(what: &str, mut is_so: impl FnMut() -> bool) {
    wait_for(what, || is_so().then_some(()));
}

/// Below the system's own range, so that no outgoing connection takes it while its server is down.
pub fn free_port() -> u16 {
    static NEXT: LazyLock<AtomicU16> = LazyLock::new(|| fastrand::u16(12_000..30_000).into());
    let mut ports = std::iter::repeat_with(|| NEXT.fetch_add(1, Ordering::Relaxed));
    ports.find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok()).unwrap()
}

/// The status and the body, or `None` if nothing listens.
pub fn http_get(port: u16, path: &str, headers: &str) -> Option<(u16, String)> {
    http(port, "GET", path, headers, "")
}

pub fn http(port: u16, method: &str, path: &str, headers: &str, body: impl AsRef<[u8]>) -> Option<(u16, String)> {
    let body = body.as_ref();
    let (mut stream, mut reply) = (TcpStream::connect(("127.0.0.1", port)).ok()?, String::new());
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    let headers = format!("Host: 127.0.0.1\r\nContent-Length: {}\r\n{headers}", body.len());
    // A server may refuse a body before it has read it.
    let _ = stream.write_all(&[format!("{method} {path} HTTP/1.0\r\n{headers}\r\n").as_bytes(), body].concat());
    let _ = stream.read_to_string(&mut reply);
    let (head, body) = reply.split_once("\r\n\r\n")?;
    Some((head.split(' ').nth(1)?.parse().ok()?, body.into()))
}

/// The files in `dir` whose names end so, by name.
pub fn files(dir: &Path, ending: &str) -> Vec<PathBuf> {
    let all = std::fs::read_dir(dir).into_iter().flatten().map(|entry| entry.unwrap().path());
    let mut files: Vec<_> = all.filter(|path| !path.is_dir() && path.to_str().unwrap().ends_with(ending)).collect();
    files.sort();
    files
}

/// A process that is killed, with SIGKILL, when this is dropped.
pub struct Running(pub Child);

impl Running {
    pub fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.0.id() as i32), signal).unwrap();
    }

    pub fn exit_code(&mut self) -> Option<i32> {
        wait_for("the process to end", || self.0.try_wait().unwrap()).code()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

#[track_caller]
pub fn assert_contains(text: impl AsRef<str>, parts: &[&str]) {
    for part in parts {
        assert!(text.as_ref().contains(part), "{part:?} is not in:\n{}", text.as_ref());
    }
}
