//! A refusal, with Atlas's code for it.

use std::fmt;

use atlas_model::Value;

use crate::json::object;

pub type Result<T, E = Fault> = std::result::Result<T, E>;

pub const UNKNOWN_ENTITY_TYPE: &str = "400-00-014";
pub const BAD_PARAMETERS: &str = "400-00-01A";
pub const BAD_REQUEST: &str = "400-00-029";
pub const UNKNOWN_TYPE: &str = "404-00-001";
pub const UNKNOWN_GUID: &str = "404-00-005";
pub const INVALID_ENTITY: &str = "404-00-007";
pub const UNKNOWN_NAME: &str = "404-00-009";
pub const UNKNOWN_REFERENCE: &str = "404-00-00A";
pub const INTERNAL: &str = "500-00-001";
/// For what Atlas has and this server lacks.
pub const NOT_IMPLEMENTED: &str = "501-00-000";

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Fault {
    /// After `ATLAS-`. It starts with the HTTP status.
    pub code: &'static str,
    pub message: String,
    pub cause: Cause,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Cause {
    Request,
    /// The body cannot be mapped, for which Atlas has no code.
    Json,
    /// An active entity has that unique attribute already.
    NameClash,
    LockConflict,
    /// SQLite failed, so the same request may well succeed later.
    Storage,
}

impl Fault {
    pub fn new(code: &'static str, message: impl fmt::Display) -> Self {
        Self { code, message: message.to_string(), cause: Cause::Request }
    }

    pub fn internal(cause: Cause, message: impl fmt::Display) -> Self {
        Self { cause, ..Self::new(INTERNAL, message) }
    }

    pub fn status(&self) -> u16 {
        self.code.get(..3).and_then(|status| status.parse().ok()).unwrap_or(500)
    }

    pub fn to_json(&self) -> Value {
        match self.cause {
            Cause::Json => object! { "error": &self.message },
            _ => object! { "errorCode": format!("ATLAS-{}", self.code), "errorMessage": &self.message },
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "ATLAS-{}: {}", self.code, self.message)
    }
}

impl From<rusqlite::Error> for Fault {
    fn from(error: rusqlite::Error) -> Self {
        Self::internal(Cause::Storage, format!("the store failed: {error}"))
    }
}

impl From<atlas_model::Error> for Fault {
    fn from(error: atlas_model::Error) -> Self {
        Self { cause: Cause::Json, ..Self::new(BAD_REQUEST, error) }
    }
}

/// Returns a fault from the function.
macro_rules! refuse {
    ($code:expr, $($message:tt)+) => {
        return Err($crate::fault::Fault::new($code, format!($($message)+)))
    };
}
pub(crate) use refuse;
