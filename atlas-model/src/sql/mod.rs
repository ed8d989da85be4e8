//! SQL on its way to the catalog, and what it says of tables and columns.

mod alter;
mod dialect;
mod items;
mod mask;
mod query;
mod script;
mod statement;

pub use dialect::Dialect;
pub(crate) use items::TableName;
pub use mask::mask;
pub(crate) use query::{Query, ValueName};
pub(crate) use script::{Script, TableOutcome};
pub(crate) use statement::{ColumnChange, Creation, Insert, Statement, TableKind};

/// Tokens take some fifty times the memory of their text, so longer SQL is not read.
const MAX_BYTES: usize = 1 << 20;

/// How much of the SQL goes to the catalog. It is the setting `atlas.hook.sql`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum SqlMode {
    /// Without its literals and comments.
    #[default]
    Masked,
    /// As it was typed.
    Full,
    /// None of it.
    None,
}

impl SqlMode {
    /// The text that the catalog may have. It is empty if there is none.
    pub(crate) fn apply(self, sql: &str, dialect: Dialect) -> String {
        match self {
            Self::Masked => mask(sql, dialect).unwrap_or_default(),
            Self::Full => sql.into(),
            Self::None => String::new(),
        }
    }
}
