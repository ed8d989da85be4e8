//! A proxy before a Kafka broker that can hold one request back, or delay every reply, as a slow network does.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex, mpsc};
use std::time::{Duration, Instant};

use super::reference::port_of;
use super::{PATIENCE, free_port, wait_for};

const PRODUCE: [u8; 2] = [0, 0];

pub struct Proxy {
    pub address: String,
    state: Arc<State>,
}

#[derive(Default)]
struct State {
    is_armed: AtomicBool,
    is_stopped: AtomicBool,
    held: Mutex<Option<Vec<u8>>>,
    ports: [u16; 2],
    delay: Duration,
}

impl Proxy {
    pub fn before(broker: &str) -> Self {
        Self::with_delay(broker, Duration::ZERO)
    }

    pub fn with_delay(broker: &str, delay: Duration) -> Self {
        let port = free_port();
        let state = Arc::new(State { ports: [port_of(broker), port], delay, ..State::default() });
        let (listener, shared) = (TcpListener::bind(("127.0.0.1", port)).unwrap(), state.clone());
        std::thread::spawn(move || {
            for client in listener.incoming().flatten().take_while(|_| !shared.is_stopped.load(SeqCst)) {
                let shared = shared.clone();
                std::thread::spawn(move || shared.serve(client));
            }
        });
        Self { address: format!("127.0.0.1:{port}"), state }
    }

    /// The next produce request is kept, and its connection goes silent.
    pub fn hold_next_write(&self) {
        self.state.is_armed.store(true, SeqCst);
    }

    /// Gives the broker the request that was kept, and waits for its answer.
    pub fn let_go(&self) {
        let request = wait_for("a request to hold", || self.state.held.lock().unwrap().take());
        let mut broker = TcpStream::connect(("127.0.0.1", self.state.ports[0])).unwrap();
        broker.set_read_timeout(Some(PATIENCE)).unwrap();
        broker.write_all(&request).unwrap();
        read_frame(&mut broker).unwrap();
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.state.is_stopped.store(true, SeqCst);
        let _ = TcpStream::connect(&self.address);
    }
}

impl State {
    fn serve(&self, mut client: TcpStream) -> Option<()> {
        let mut broker = TcpStream::connect(("127.0.0.1", self.ports[0])).ok()?;
        let (mut replies, mut back, ports) = (broker.try_clone().ok()?, client.try_clone().ok()?, self.ports);
        let ((sender, delayed), delay) = (mpsc::channel(), self.delay);
        [&client, &broker].iter().try_for_each(|stream| stream.set_nodelay(true)).ok()?;
        std::thread::spawn(move || {
            while read_frame(&mut replies).is_some_and(|reply| sender.send((Instant::now() + delay, reply)).is_ok()) {}
        });
        std::thread::spawn(move || {
            delayed.into_iter().try_for_each(|(due, reply): (Instant, Vec<u8>)| {
                std::thread::sleep(due.saturating_duration_since(Instant::now()));
                back.write_all(&readdress(reply, ports))
            })
        });
        while let Some(request) = read_frame(&mut client) {
            if request[4..6] == PRODUCE && self.is_armed.swap(false, SeqCst) {
                *self.held.lock().unwrap() = Some(request);
                let _ = client.read_to_end(&mut Vec::new());
                break;
            }
            broker.write_all(&request).ok()?;
        }
        broker.shutdown(Shutdown::Both).ok()
    }
}

/// With its length.
fn read_frame(stream: &mut TcpStream) -> Option<Vec<u8>> {
    let mut frame = vec![0; 4];
    stream.read_exact(&mut frame).ok()?;
    frame.resize(4 + u32::from_be_bytes(frame[..].try_into().ok()?) as usize, 0);
    stream.read_exact(&mut frame[4..]).ok().map(|()| frame)
}

/// Puts the proxy's port where the broker names its own, so that the client stays with the proxy.
fn readdress(mut reply: Vec<u8>, ports: [u16; 2]) -> Vec<u8> {
    for host in ["127.0.0.1", "localhost"] {
        let [from, to] = ports.map(|port| [host.as_bytes(), &u32::from(port).to_be_bytes()].concat());
        while let Some(at) = reply.windows(from.len()).position(|window| window == from) {
            reply[at..at + to.len()].copy_from_slice(&to);
        }
    }
    reply
}
