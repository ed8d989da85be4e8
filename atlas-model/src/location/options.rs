//! The options of a URL. Only those that are known to name a place are kept, since no list of secret ones is complete.

use std::fmt;

/// The options that name a place, in lower case.
const PLACES: [&str; 22] = [
    "account",
    "catalog",
    "currentschema",
    "database",
    "databasename",
    "dataset",
    "db",
    "dbname",
    "dbs_port",
    "host",
    "informixserver",
    "instance",
    "instancename",
    "port",
    "portnumber",
    "project",
    "projectid",
    "schema",
    "servername",
    "service_name",
    "sid",
    "table",
];
const SEPARATORS: [char; 6] = ['&', ';', ',', '?', '(', ')'];

#[derive(Clone, Default, PartialEq, Eq)]
pub(crate) struct Options {
    /// What came before the first: `?`, `;`, Db2's `:` or Teradata's `/`.
    opener: Option<char>,
    pairs: Vec<(String, String)>,
}

impl Options {
    /// `text` is what follows the opener.
    pub(crate) fn parse(opener: char, text: &str) -> Self {
        let mut pairs = Vec::new();
        for item in items(text) {
            let Some((key, value)) = item.split_once('=') else { continue };
            let key = key.trim();
            let value = value.trim().trim_matches(['{', '}']);
            if PLACES.iter().any(|place| place.eq_ignore_ascii_case(key)) && is_plain(value) {
                pairs.push((key.to_owned(), value.to_owned()));
            }
        }
        Self { opener: (!pairs.is_empty()).then_some(opener), pairs }
    }

    pub(crate) fn get(&self, names: &[&str]) -> Option<&str> {
        let pair = self.pairs.iter().find(|(key, _)| names.contains(&key.to_lowercase().as_str()));
        pair.map(|(_, value)| value.as_str())
    }

    /// Removes all of this name, and returns the first one's value.
    pub(crate) fn take(&mut self, name: &str) -> Option<String> {
        let value = self.get(&[name]).map(String::from);
        self.pairs.retain(|(key, _)| !key.eq_ignore_ascii_case(name));
        if self.pairs.is_empty() {
            self.opener = None;
        }
        value
    }
}

/// A name, and nothing that could be a login or a further option.
fn is_plain(value: &str) -> bool {
    !value.is_empty() && value.chars().all(|c| c.is_alphanumeric() || "_-.$ \\".contains(c))
}

/// Splits at the separators, but not within a value that is in braces or quotes.
fn items(text: &str) -> impl Iterator<Item = &str> {
    let mut closer = None;
    let mut previous = ' ';
    text.split(move |character| {
        let is_separator = closer.is_none() && SEPARATORS.contains(&character);
        if closer == Some(character) {
            closer = None;
        } else if closer.is_none() && previous == '=' {
            closer = match character {
                '{' => Some('}'),
                '\'' | '"' => Some(character),
                _ => None,
            };
        }
        previous = character;
        is_separator
    })
}

impl fmt::Display for Options {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(opener) = self.opener else { return Ok(()) };
        let separator = match opener {
            '?' => '&',
            '/' | ',' => ',',
            _ => ';',
        };
        for (index, (key, value)) in self.pairs.iter().enumerate() {
            let before = if index == 0 { opener } else { separator };
            write!(f, "{before}{key}={value}")?;
        }
        Ok(())
    }
}
