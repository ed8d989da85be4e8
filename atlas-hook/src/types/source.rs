//! Reading type definitions from Atlas, from a file, or from the queue's copy. These calls block.

use std::fmt;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use atlas_client::{Client, ErrorKind as ClientErrorKind};
use atlas_model::internal::schema::{GCS_BUCKET, Schema};
use atlas_model::internal::text::Utf8;
use atlas_spool::{Clock, Queue, SystemClock};
use serde::{Deserialize, Serialize};

use crate::config::{Values, keys};
use crate::transport::rest;

const MAX_BYTES: u64 = 64 << 20;
const COPY_FILE: &str = "types";
const COPY_VERSION: u32 = 1;
const MAX_TYPE_NAME_BYTES: usize = 1000;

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
        let (address, values) = match self {
            Self::File(path) => return Ok(Types { schema: self.read_file(path)?, asked_ns }),
            Self::Server { address, values } => (address, values),
        };
        let client = self.client(values)?;
        let reply = client.request("GET", "v2/types/typedefs", None).wait().map_err(|error| self.call_error(&error))?;
        let mut schema = Schema::parse(&reply.body).map_err(|error| self.error(error))?;
        let mut hidden = Vec::new();
        // Paths are only given a substitute type if their own is surely absent.
        if !schema.has(GCS_BUCKET) && self.exists(&client, GCS_BUCKET)? {
            schema.add_hidden(GCS_BUCKET);
            hidden.push(GCS_BUCKET.to_owned());
        }
        if let Some(queue) = queue {
            let head = CopyHead { version: COPY_VERSION, address: address.clone(), asked_ns, hidden };
            let lines = [serde_json::to_vec(&head).unwrap_or_default(), reply.body];
            // Without a copy, the next shipper asks again.
            let _ = queue.write_state(COPY_FILE, &lines.join(&b'\n'));
        }
        Ok(Types { schema, asked_ns })
    }

    fn read_file(&self, path: &Path) -> Result<Schema, ReadError> {
        let file = std::fs::File::open(path).map_err(|error| self.error(error))?;
        let mut json = Vec::new();
        Utf8::new(file).take(MAX_BYTES + 1).read_to_end(&mut json).map_err(|error| self.error(error))?;
        if json.len() as u64 > MAX_BYTES {
            return Err(self.error(format!("it is over the limit of {MAX_BYTES} bytes")));
        }
        Schema::parse(&json).map_err(|error| match error.line_in(&json) {
            Some(line) => self.error(format!("line {line}: {error}")),
            None => self.error(error),
        })
    }

    /// What an earlier shipper read from the same server.
    pub fn read_copy(&self, queue: &Queue) -> Option<Types> {
        let Self::Server { address, .. } = self else { return None };
        let bytes = queue.read_state(COPY_FILE, MAX_BYTES).ok()??;
        let head_end = bytes.iter().position(|byte| *byte == b'\n')?;
        let (head, json) = bytes.split_at(head_end);
        let head: CopyHead = serde_json::from_slice(head).ok()?;
        if head.version != COPY_VERSION || head.address != *address {
            return None;
        }
        let mut schema = Schema::parse(json).ok()?;
        for name in &head.hidden {
            schema.add_hidden(name);
        }
        Some(Types { schema, asked_ns: head.asked_ns })
    }

    /// For a type that the list lacks: whether it exists all the same.
    pub fn is_hidden(&self, name: &str) -> Result<bool, ReadError> {
        match self {
            // A name that no type can have is not asked for, since the server may refuse a URL that holds it.
            Self::Server { values, .. } if is_type_name(name) => self.exists(&self.client(values)?, name),
            _ => Ok(false),
        }
    }

    /// Only a file gets advice, since it may be older than the server's types.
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

fn is_type_name(name: &str) -> bool {
    name.len() <= MAX_TYPE_NAME_BYTES
        && name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "_ .".contains(c))
}
