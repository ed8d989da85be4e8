//! The error codes of Atlas that the client acts on.

pub const INVALID_GUID: &str = "ATLAS-400-00-108";
pub const TOO_MANY_TO_PURGE: &str = "ATLAS-400-00-109";
pub const NOT_DELETED: &str = "ATLAS-400-00-10A";
pub const NOT_AUTHORIZED: &str = "ATLAS-403-00-001";
pub const NO_SUCH_TYPE: &str = "ATLAS-404-00-001";
pub const NO_SUCH_GUID: &str = "ATLAS-404-00-005";
/// No entity has these unique attributes.
pub const NO_SUCH_NAME: &str = "ATLAS-404-00-009";
pub const MISSING_REFERENCE: &str = "ATLAS-404-00-00A";
pub const TYPE_EXISTS: &str = "ATLAS-409-00-001";

/// These say that the call did not run, or was rolled back.
pub const NOT_CARRIED_OUT: [&str; 2] = ["ATLAS-406-00-001", "ATLAS-500-00-005"];
