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
    let bytes = read_store(values, store)?;
    match secret(values, password) {
        Ok(password) => certificates(&bytes, &password.unwrap_or_default()).map_err(|why| store_error(store, &why)),
        // JKS and PEM need no password, so a credential store that cannot be read matters only if this fails.
        Err(password_error) => certificates(&bytes, "").map_err(|_| password_error),
    }
}

/// The key of the file that `store` names, by the keys of its two passwords.
pub fn key_store(
    values: &Values,
    store: &Setting,
    password: Key,
    key_password: Key,
) -> Result<ClientCertificate, Error> {
    let bytes = read_store(values, store)?;
    let password = secret(values, &[password])?.unwrap_or_default();
    let key_password = secret(values, &[key_password])?;
    client_certificate(&bytes, &password, key_password.as_deref()).map_err(|why| store_error(store, &why))
}

/// `why` completes a sentence that starts with the file's name.
fn store_error(store: &Setting, why: &str) -> Error {
    store.error(format!("{} {why}", store.last_text()))
}

fn read_store(values: &Values, store: &Setting) -> Result<Vec<u8>, Error> {
    read_file(&values.path(&store.last_text())).map_err(|why| store.error(why))
}

pub fn read_file(path: &Path) -> Result<Vec<u8>, String> {
    let mut bytes = Vec::new();
    let read = std::fs::File::open(path).and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes));
    let length = read.map_err(|error| format!("cannot read {}: {error}", path.display()))?;
    if length as u64 > MAX_FILE_BYTES {
        return Err(format!("{} is over {MAX_FILE_BYTES} bytes", path.display()));
    }
    Ok(bytes)
}
