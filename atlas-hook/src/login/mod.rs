//! What Kafka and REST logins share: JAAS settings, key stores, secrets and OAuth. Files are read only by whoever
//! connects, and again after a failure, so a job that only writes needs none of them.

mod jaas;
mod java_store;
mod login_module;
mod oauth;
mod secrets;
mod stores;

use std::io::Read;
use std::path::Path;

pub use login_module::LoginModule;
pub use oauth::TokenSource;
pub use secrets::{is_secret, named_secret, secret};
pub use stores::{ClientCertificate, certificates, client_certificate};

use crate::Error;
use crate::config::{Key, Setting, Values};

const MAX_FILE_BYTES: u64 = 16 << 20;

/// The certificates of the file that `store` names. Its password is the first of `password` that is found.
pub fn trust_store(values: &Values, store: &Setting, password: &[Key]) -> Result<String, Error> {
    let (bytes, password) = (read_store(values, store)?, secret(values, password));
    // JKS and PEM need none, so a credential store that cannot be read matters only if this fails.
    let found = certificates(&bytes, &password.clone().ok().flatten().unwrap_or_default());
    found.map_err(|why| password.err().unwrap_or_else(|| store.error(format!("{} {why}", store.last_text()))))
}

/// The key of the file that `store` names, by the keys of its two passwords.
pub fn key_store(
    values: &Values,
    store: &Setting,
    password: Key,
    key_password: Key,
) -> Result<ClientCertificate, Error> {
    let (bytes, password) = (read_store(values, store)?, secret(values, &[password])?.unwrap_or_default());
    let found = client_certificate(&bytes, &password, secret(values, &[key_password])?.as_deref());
    found.map_err(|why| store.error(format!("{} {why}", store.last_text())))
}

fn read_store(values: &Values, store: &Setting) -> Result<Vec<u8>, Error> {
    read_file(&values.path(&store.last_text())).map_err(|why| store.error(why))
}

pub fn read_file(path: &Path) -> Result<Vec<u8>, String> {
    let mut bytes = Vec::new();
    let read = std::fs::File::open(path).and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes));
    match read.map_err(|error| format!("cannot read {}: {error}", path.display()))? as u64 {
        0..=MAX_FILE_BYTES => Ok(bytes),
        _ => Err(format!("{} is over {MAX_FILE_BYTES} bytes", path.display())),
    }
}
