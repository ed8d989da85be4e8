//! The first steps of a connection, tried by themselves, to say which one fails.

use std::io::ErrorKind;
use std::net::{SocketAddr, TcpStream, ToSocketAddrs};
use std::time::{Duration, Instant};

const TIMEOUT: Duration = Duration::from_secs(5);

/// Of `host:port`.
pub fn resolve(address: &str) -> Result<Vec<SocketAddr>, String> {
    address.to_socket_addrs().map(Iterator::collect).map_err(|error| format!("{address}: {error}"))
}

pub fn connect(address: &str) -> Result<TcpStream, String> {
    let mut failure = String::new();
    let try_one =
        |it: SocketAddr| TcpStream::connect_timeout(&it, TIMEOUT).map_err(|error| failure = error.to_string()).ok();
    let stream = resolve(address)?.into_iter().find_map(try_one).ok_or_else(|| format!("{address}: {failure}"))?;
    stream
        .set_read_timeout(Some(TIMEOUT))
        .and(stream.set_write_timeout(Some(TIMEOUT)))
        .map_err(|error| error.to_string())?;
    Ok(stream)
}

/// Whether every address of the host says at once that nothing listens there.
pub fn is_refused(address: &str, deadline: Instant) -> bool {
    let is_refused = |it: &SocketAddr| {
        let timeout = deadline.saturating_duration_since(Instant::now()).min(Duration::from_millis(200));
        TcpStream::connect_timeout(it, timeout).is_err_and(|error| error.kind() == ErrorKind::ConnectionRefused)
    };
    resolve(address).is_ok_and(|addresses| addresses.iter().all(is_refused))
}
