//! The first steps of a connection, tried by themselves, to say which one fails.

use std::io::ErrorKind;
use std::net::{SocketAddr, TcpStream, ToSocketAddrs};
use std::time::{Duration, Instant};

const TIMEOUT: Duration = Duration::from_secs(5);
/// A refusal that takes longer than this does not count as coming at once.
const REFUSAL_TIMEOUT: Duration = Duration::from_millis(200);

/// `address` is `host:port`.
pub fn resolve(address: &str) -> Result<Vec<SocketAddr>, String> {
    address.to_socket_addrs().map(Iterator::collect).map_err(|error| format!("{address}: {error}"))
}

/// Connects to the first of the host's addresses that accepts.
pub fn connect(address: &str) -> Result<TcpStream, String> {
    let mut last_failure = String::new();
    for socket_address in resolve(address)? {
        match TcpStream::connect_timeout(&socket_address, TIMEOUT) {
            Ok(stream) => {
                stream.set_read_timeout(Some(TIMEOUT)).map_err(|error| error.to_string())?;
                stream.set_write_timeout(Some(TIMEOUT)).map_err(|error| error.to_string())?;
                return Ok(stream);
            }
            Err(error) => last_failure = error.to_string(),
        }
    }
    Err(format!("{address}: {last_failure}"))
}

/// Whether every address of the host says at once that nothing listens there.
pub fn is_refused(address: &str, deadline: Instant) -> bool {
    let is_refused = |socket_address: &SocketAddr| {
        let timeout = deadline.saturating_duration_since(Instant::now()).min(REFUSAL_TIMEOUT);
        TcpStream::connect_timeout(socket_address, timeout)
            .is_err_and(|error| error.kind() == ErrorKind::ConnectionRefused)
    };
    resolve(address).is_ok_and(|addresses| addresses.iter().all(is_refused))
}
