//! The embedded broker: librdkafka's mock cluster, behind a forwarder.
//!
//! The mock keeps only its last 5 MiB, and only in memory. So the forwarder passes one write at a
//! time, and holds its acknowledgement back until the server has stored the records. It also gives
//! the broker a port that stays, and a switch.

use std::ffi::CString;
use std::io::{self, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::ops::Range;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use rdkafka::producer::{BaseProducer, Producer};
use rdkafka::{ClientConfig, bindings as native};

use super::Connection;
use super::connection::CLIENT_ID;
use crate::store::Store;

// A request starts with its length, its API key and version, a correlation id, and the client's id behind its length.
const API_KEY_BYTES: Range<usize> = 4..6;
const CLIENT_ID_START: usize = 14;
const PRODUCE: [u8; 2] = [0, 0];
const MAX_FRAME_BYTES: u64 = 256 << 20;

pub struct Broker {
    pub address: SocketAddr,
    mock_address: String,
    /// The open connections, or `None` while it is switched off.
    clients: Mutex<Option<Vec<Weak<TcpStream>>>>,
    writing: Mutex<()>,
    _mock: BaseProducer,
}

impl Broker {
    pub fn new(listener: &TcpListener, topics: [&str; 2]) -> Result<Self, Box<dyn std::error::Error>> {
        let address = listener.local_addr()?;
        // Otherwise librdkafka would have OpenSSL free itself at exit, under threads that still use it.
        openssl::init();
        let owner: BaseProducer =
            ClientConfig::new().set("test.mock.num.brokers", "1").set("log_level", "0").create()?;
        let cluster = owner.client().mock_cluster().ok_or("librdkafka has no mock cluster")?;
        for topic in topics {
            cluster.create_topic(topic, 1, 1)?;
        }
        let mock_address = cluster.bootstrap_servers();
        let host = CString::new(address.ip().to_string())?;
        drop(cluster);
        // SAFETY: the client is alive and has a mock cluster, with a broker 1. The host name is copied.
        unsafe {
            let cluster = native::rd_kafka_handle_mock_cluster(owner.client().native_ptr());
            native::rd_kafka_mock_broker_set_host_port(cluster, 1, host.as_ptr(), address.port().into());
        }
        Ok(Self { address, mock_address, clients: Mutex::new(Some(Vec::new())), writing: Mutex::new(()), _mock: owner })
    }

    pub fn set_running(&self, is_running: bool) {
        let mut clients = self.clients.lock();
        if is_running {
            clients.get_or_insert_default();
        } else if let Some(open) = clients.take() {
            for client in open.iter().filter_map(Weak::upgrade) {
                drop(client.shutdown(Shutdown::Both));
            }
        }
    }

    pub fn is_running(&self) -> bool {
        self.clients.lock().is_some()
    }

    /// Ends at the first connection after the store has stopped.
    pub fn serve(self: Arc<Self>, listener: &TcpListener, store: &Arc<Store>, connection: &Arc<Connection>) {
        for accepted in listener.incoming() {
            if !store.is_running() {
                return;
            }
            let Ok(client) = accepted.map(Arc::new) else { continue };
            let mut clients = self.clients.lock();
            let Some(clients) = clients.as_mut() else { continue };
            clients.retain(|client| client.strong_count() > 0);
            clients.push(Arc::downgrade(&client));
            let broker = self.clone();
            let store = store.clone();
            let connection = connection.clone();
            drop(std::thread::Builder::new().spawn(move || broker.forward(&client, &store, &connection)));
        }
    }

    /// A request, then its answer, as a real broker takes them.
    fn forward(&self, mut client: &TcpStream, store: &Store, connection: &Connection) -> io::Result<()> {
        let mut mock = TcpStream::connect(&self.mock_address)?;
        client.set_nodelay(true)?;
        mock.set_nodelay(true)?;
        loop {
            let request = read_frame(client)?;
            let is_produce = request.get(API_KEY_BYTES) == Some(&PRODUCE);
            let is_ours = request.get(CLIENT_ID_START..).is_some_and(|rest| rest.starts_with(CLIENT_ID.as_bytes()));
            let must_be_stored = is_produce && !is_ours;
            let turn = must_be_stored.then(|| self.writing.lock());
            mock.write_all(&request)?;
            let answer = read_frame(&mock)?;
            while must_be_stored && !connection.has_stored_all(store) {
                if !store.is_running() || !self.is_running() {
                    return Ok(());
                }
            }
            drop(turn);
            client.write_all(&answer)?;
        }
    }
}

fn read_frame(mut stream: &TcpStream) -> io::Result<Vec<u8>> {
    let mut length = [0; 4];
    stream.read_exact(&mut length)?;
    let wanted = u64::from(u32::from_be_bytes(length));
    if wanted > MAX_FRAME_BYTES {
        return Err(io::ErrorKind::InvalidData.into());
    }
    let mut frame = length.to_vec();
    let read = stream.take(wanted).read_to_end(&mut frame)?;
    if read as u64 != wanted {
        return Err(io::ErrorKind::InvalidData.into());
    }
    Ok(frame)
}
