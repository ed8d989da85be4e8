//! A URL, a JDBC string or a path, parsed once into a type that cannot hold a login.

mod options;
mod parse;
mod secrets;
#[cfg(test)]
mod tests;

use std::fmt;

use options::Options;
pub use secrets::{MASK, is_secret_name, without_secrets};
pub(crate) use secrets::{is_surely_secret_name, name_without_secrets};

/// Where something is. A user, a password and every option that does not name a place are gone once it is parsed, so
/// whatever is made from it is safe to store and to show.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Location {
    /// All that comes before the host, as it was written: `s3a://`, `jdbc:mysql://`, `file:`, or nothing.
    prefix: String,
    /// With its port. It may be a list, or Azure's `container@account`.
    host: String,
    /// Empty, or from its first `/`. With no prefix it may be relative.
    path: String,
    options: Options,
}

impl Location {
    /// Takes any text. One that is no URL becomes a path.
    pub fn parse(text: &str) -> Self {
        parse::parse(text.trim())
    }

    /// The kind of system, in lower case: `postgresql` for both `jdbc:postgresql://` and `postgresql+psycopg://`.
    pub fn scheme(&self) -> String {
        scheme_of(&self.prefix)
    }

    /// Whether it is a JDBC string.
    pub(crate) fn is_jdbc(&self) -> bool {
        self.prefix.starts_with("jdbc:")
    }

    /// Whether it was written with `://`, or in Oracle's way with `@`.
    pub(crate) fn has_authority(&self) -> bool {
        self.prefix.ends_with("//") || self.prefix.ends_with('@')
    }

    /// With its port, if it has one.
    pub(crate) fn host(&self) -> &str {
        &self.host
    }

    /// Empty, or from its first `/`.
    pub fn path(&self) -> &str {
        &self.path
    }

    /// The value of the first option that has one of these names, which are in lower case.
    pub(crate) fn option(&self, names: &[&str]) -> Option<&str> {
        self.options.get(names)
    }

    /// Whether it was made from no text.
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// The same place under another name of its host.
    pub(crate) fn with_host(&self, host: &str) -> Self {
        Self { host: host.into(), ..self.clone() }
    }

    /// Another place on the same host.
    pub(crate) fn with_path(&self, path: &str) -> Self {
        Self { path: path.into(), options: Options::default(), ..self.clone() }
    }
}

fn scheme_of(prefix: &str) -> String {
    let scheme = prefix.trim_start_matches("jdbc:").split([':', '+']).next();
    scheme.unwrap_or_default().to_lowercase()
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}{}{}", self.prefix, self.host, self.path, self.options)
    }
}

impl fmt::Debug for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.to_string().fmt(f)
    }
}

impl From<String> for Location {
    fn from(text: String) -> Self {
        Self::parse(&text)
    }
}
