//! This module serves the other crates of the workspace, and lists only what they use. It is no part of the API, and may
//! change in any release.

/// Reading and writing JSON.
pub mod json {
    pub use crate::json::{Json, Parsed, write_quoted};
}

/// The forms of an event, and what it is about.
pub mod event {
    pub use crate::event::Subject;
    pub use crate::submission::Submission;
}

/// Text in any encoding.
pub mod text {
    pub use crate::text::{Utf8, decode, without_bom};
}

/// Keeping secrets out of URLs and SQL.
pub mod secrets {
    pub use crate::location::{Location, MASK, is_secret_name, without_secrets};
    pub use crate::sql::{Dialect, SqlMode, mask};
}

/// A server's types, and the checks against them.
pub mod schema {
    pub use crate::schema::{
        Fault, GCS_BUCKET, Passed, Schema, check_against_stock_types, fill_in, stored_primitive, without_gcs_types,
    };
}

/// What a message does to the catalog, and how messages bear on each other.
pub mod plan {
    pub use crate::plan::{
        Aspect, CatalogView, Certainty, Compactor, CompareContext, Difference, DifferenceText, Expectation, Footprint,
        Footprints, Hint, Hinted, HintedEntity, LinkChange, Message, Rule, StoredLink, TagChange, Tags, Target,
        Written, difference, has_own_tag,
    };
    pub use crate::stock::{link_to_owner, owns_through};
}

/// The Hive and OpenLineage mappers.
pub mod engines {
    pub use crate::engines::hive::{Report, Rules};
    pub use crate::engines::openlineage::migrate::{entry_of_version_2, import_line_of_version_1};
    pub use crate::engines::openlineage::{Aliases, Event, Section, Store};
}
