//! The first steps of a connection, tried by themselves, to say which one fails.

use std::net::{SocketAddr, TcpStream, ToSocketAddrs};
use std::time::Duration;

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
