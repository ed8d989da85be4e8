//! Reading type definitions from Atlas, from a file, or from the queue's copy. These calls block.

use std::fmt;
use std::io::Read;
use std::path::PathBuf;
use std::sync::Arc;

use atlas_client::{Client, ErrorKind as ClientErrorKind};
use atlas_model::schema::{GCS_BUCKET, Schema};
use atlas_model::text::Utf8;
use atlas_spool::{Clock, Queue, SystemClock};
use serde::{Deserialize, Serialize};

use crate::config::{Values, keys};
use crate::transport::rest;

const MAX_BYTES: u64 = 64 << 20;
const COPY_FILE: &str = "types";
const COPY_VERSION: u32 = 1;

#[derive(Debug, Clone)]
pub enum TypeSource {
    File(PathBuf),
    Server { address: String, values: Arc<Values> },
}

pub struct Types {
    pub schema: Schema,
    /// When they were asked for. A type that was made before then is among them, unless it is hidden.
    pub asked_ns: u64,
}

/// Why types could not be read.
#[derive(Debug, Clone)]
pub struct ReadError {
    pub why: String,
    /// Trying again soon could lock the account.
    pub is_login_refused: bool,
}

/// The first line of the queue's copy. Atlas's answer follows it.
#[derive(Serialize, Deserialize)]
struct CopyHead {
    version: u32,
    address: String,
    asked_ns: u64,
    hidden: Vec<String>,
}

impl TypeSource {
    /// What to tell someone whose settings have no source.
    pub const HOW_TO_SET: &str = "set atlas.rest.address with a login, or atlas.hook.types.file";

    /// A server counts only with a login that the settings state, since trying a default password could lock an account.
    /// Finding that out may read a credential store.
    pub fn find(values: &Arc<Values>) -> Option<Self> {
        if let Some(file) = values.get(keys::TYPES_FILE) {
            return Some(Self::File(values.path(&file.text())));
        }
        let address = values.get(keys::REST_ADDRESS)?.list().join(",");
        rest::has_login(values).then(|| Self::Server { address, values: values.clone() })
    }

    /// Reads the types as they are now. What a server gives is also kept in `queue`.
    pub fn read(&self, queue: Option<&Queue>) -> Result<Types, ReadError> {
        let asked_ns = SystemClock.now_ns();
        let (json, client) = match self {
            Self::File(path) => {
                let mut json = Vec::new();
                let read = std::fs::File::open(path)
                    .and_then(|file| Utf8::new(file).take(MAX_BYTES + 1).read_to_end(&mut json));
                match read.map_err(|error| self.error(error))? as u64 {
                    ..=MAX_BYTES => (json, None),
                    _ => return Err(self.error(format!("it is over the limit of {MAX_BYTES} bytes"))),
                }
            }
            Self::Server { values, .. } => {
                let client = self.client(values)?;
                let reply = client.request("GET", "v2/types/typedefs", None).wait();
                (reply.map_err(|error| self.call_error(&error))?.body, Some(client))
            }
        };
        let mut schema = Schema::parse(&json).map_err(|error| match error.line_in(&json) {
            Some(line) if client.is_none() => self.error(format!("line {line}: {error}")),
            _ => self.error(error),
        })?;
        // Paths are only given a substitute type if their own is surely absent.
        let is_hidden =
            client.filter(|_| !schema.has(GCS_BUCKET)).map_or(Ok(false), |client| self.exists(&client, GCS_BUCKET))?;
        let hidden = Vec::from_iter(is_hidden.then(|| GCS_BUCKET.to_owned()));
        hidden.iter().for_each(|name| schema.add_hidden(name));
        if let (Self::Server { address, .. }, Some(queue)) = (self, queue) {
            let head = CopyHead { version: COPY_VERSION, address: address.clone(), asked_ns, hidden };
            // Without a copy, the next shipper asks again.
            let _ = queue.write_state(COPY_FILE, &[serde_json::to_vec(&head).unwrap_or_default(), json].join(&b'\n'));
        }
        Ok(Types { schema, asked_ns })
    }

    /// What an earlier shipper read from the same server.
    pub fn read_copy(&self, queue: &Queue) -> Option<Types> {
        let Self::Server { address, .. } = self else { return None };
        let bytes = queue.read_state(COPY_FILE, MAX_BYTES).ok()??;
        let (head, json) = bytes.split_at(bytes.iter().position(|byte| *byte == b'\n')?);
        let head = serde_json::from_slice::<CopyHead>(head)
            .ok()
            .filter(|it| it.version == COPY_VERSION && it.address == *address)?;
        Some(Types { schema: parse(json, &head.hidden).ok()?, asked_ns: head.asked_ns })
    }

    /// For a type that the list lacks: whether it exists all the same.
    pub fn is_hidden(&self, name: &str) -> Result<bool, ReadError> {
        match self {
            // No type can have any other name, and a URL with one may be refused for its own sake.
            Self::Server { values, .. } if is_type_name(name) => self.exists(&self.client(values)?, name),
            _ => Ok(false),
        }
    }

    /// A file does not follow the server.
    pub fn advice_on_unknown_type(&self) -> Option<String> {
        matches!(self, Self::File(_)).then(|| format!(" (by the types {self}; if it is new, export them again)"))
    }

    fn exists(&self, client: &Client, name: &str) -> Result<bool, ReadError> {
        match client.type_def(name, None).wait() {
            Ok(_) => Ok(true),
            Err(error) if error.status() == Some(403) => Ok(true),
            Err(error) if matches!(error.status(), Some(400 | 404)) && error.code().is_some() => Ok(false),
            Err(error) => Err(self.call_error(&error)),
        }
    }

    fn client(&self, values: &Values) -> Result<Client, ReadError> {
        let newer = values.reread().filter(rest::has_login);
        rest::client_without_retries(newer.as_ref().unwrap_or(values)).map_err(|error| self.error(error))
    }

    pub fn error(&self, cause: impl fmt::Display) -> ReadError {
        ReadError { why: format!("cannot read the types {self}: {cause}"), is_login_refused: false }
    }

    fn call_error(&self, error: &atlas_client::Error) -> ReadError {
        ReadError {
            is_login_refused: error.kind() == ClientErrorKind::Login || error.status() == Some(403),
            ..self.error(error)
        }
    }
}

impl fmt::Display for TypeSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(path) => write!(f, "in {}", path.display()),
            Self::Server { address, .. } => write!(f, "of {address}"),
        }
    }
}

fn parse(json: &[u8], hidden: &[String]) -> Result<Schema, atlas_model::Error> {
    let mut schema = Schema::parse(json)?;
    hidden.iter().for_each(|name| schema.add_hidden(name));
    Ok(schema)
}

fn is_type_name(name: &str) -> bool {
    name.len() <= 1000
        && name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "_ .".contains(c))
}
