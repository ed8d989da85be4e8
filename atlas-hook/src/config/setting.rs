//! One setting, read by type.

use std::fmt::{self, Display};
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::sync::OnceLock;

use atlas_model::internal::secrets::without_secrets;
use regex::RegexSet;

use super::properties::LITERAL_COMMA;
use crate::Error;

pub(crate) const TOPIC_RULE: &str = "a name of up to 249 letters, digits, `.`, `_` and `-`";
const MAX_TOPIC_BYTES: usize = 249;
const MAX_FILE_NAME_BYTES: usize = 128;
/// How much of a bad value an error shows.
const MAX_SHOWN_CHARS: usize = 100;

#[derive(Clone)]
pub struct Setting {
    pub(crate) key: String,
    /// The file and line, or the variable.
    pub(crate) origin: String,
    /// More than one if a file repeats the key.
    pub(super) values: Vec<String>,
    /// The origin of each value after the first.
    pub(super) later_origins: Vec<String>,
    /// The value that was read, if any was. `doctor` shows it.
    pub(super) used: OnceLock<UsedValue>,
    /// Set when the file is read again, so that its warnings are not repeated.
    pub(super) is_quiet: bool,
}

#[derive(Clone)]
pub(super) struct UsedValue {
    pub text: String,
    /// Which of the setting's values it is from.
    index: usize,
}

/// Whether Kafka allows this name for a topic.
pub(crate) fn is_topic(name: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"._-".contains(&byte);
    name.len() <= MAX_TOPIC_BYTES && name.bytes().all(is_allowed) && !matches!(name, "" | "." | "..")
}

/// Splits at commas, except those inside brackets, as in the regex `a{1,3}`.
fn split_list(value: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0_usize;
    let mut is_escaped = false;
    value.split(move |c| {
        match c {
            '(' | '[' | '{' if !is_escaped => depth += 1,
            ')' | ']' | '}' if !is_escaped => depth = depth.saturating_sub(1),
            _ => {}
        }
        is_escaped = !is_escaped && c == '\\';
        c == ',' && depth == 0
    })
}

impl Setting {
    pub(super) fn new(key: String, values: Vec<String>, origin: String) -> Self {
        Self { key, values, origin, later_origins: Vec::new(), used: OnceLock::new(), is_quiet: false }
    }

    fn note_use(&self, text: &str, index: usize) -> String {
        let text = text.replace(LITERAL_COMMA, ",");
        self.used.get_or_init(|| UsedValue { text: text.clone(), index });
        text
    }

    fn read(&self, index: usize) -> String {
        self.note_use(self.values.get(index).map_or("", String::as_str), index)
    }

    /// The origin of the value that was read.
    pub(crate) fn used_origin(&self) -> &str {
        let later = self.used.get().and_then(|used| self.later_origins.get(used.index.checked_sub(1)?));
        later.unwrap_or(&self.origin)
    }

    /// The first of repeated values, as in Atlas. A comma is part of the text.
    pub fn text(&self) -> String {
        self.read(self.values.iter().position(|value| !value.is_empty()).unwrap_or(0))
    }

    pub(crate) fn last_text(&self) -> String {
        self.read(self.values.len().saturating_sub(1))
    }

    pub(crate) fn list(&self) -> Vec<String> {
        self.note_use(&self.values.join(","), 0);
        self.items().map(|(_, item)| item).collect()
    }

    /// For a key that Atlas reads as a list, and of which it uses one item.
    pub(crate) fn first_item(&self) -> Option<String> {
        self.items().next().map(|(index, item)| self.note_use(&item, index))
    }

    pub(crate) fn last_item(&self) -> Option<String> {
        self.items().last().map(|(index, item)| self.note_use(&item, index))
    }

    /// The items of all values, each with the index of its value.
    fn items(&self) -> impl Iterator<Item = (usize, String)> {
        let items = self.values.iter().enumerate().flat_map(|(index, value)| {
            split_list(value).map(move |item| (index, item.trim().replace(LITERAL_COMMA, ",")))
        });
        items.filter(|(_, item)| !item.is_empty())
    }

    pub fn boolean(&self) -> Result<bool, Error> {
        match self.word(self.text()).as_str() {
            "true" | "yes" | "on" | "t" | "y" | "1" => Ok(true),
            "false" | "no" | "off" | "f" | "n" | "0" => Ok(false),
            _ => Err(self.bad_value("true or false")),
        }
    }

    pub fn number(&self, allowed: RangeInclusive<u64>) -> Result<u64, Error> {
        let word = self.word(self.text());
        let parsed = match word.strip_prefix("0x") {
            Some(hex) => u64::from_str_radix(hex, 16),
            None => word.parse(),
        };
        if let Ok(number) = parsed
            && allowed.contains(&number)
        {
            return Ok(number);
        }
        Err(self.bad_value(format!("a whole number from {} to {}, with no unit", allowed.start(), allowed.end())))
    }

    /// For a value that cannot hold a `#`: in lower case, and without a comment after it.
    pub(crate) fn word(&self, text: String) -> String {
        let Some((word, _)) = text.split_once('#') else { return text.trim().to_ascii_lowercase() };
        self.warn("the comment after its value is dropped; Atlas's own hook would fail on it");
        word.trim().to_ascii_lowercase()
    }

    /// An absolute path, since the host may change its working folder.
    pub(crate) fn path(&self) -> Result<PathBuf, Error> {
        if self.text().contains("${") {
            self.warn("has a ${...} that nothing defines, which is taken as written");
        }
        std::path::absolute(self.text()).map_err(|error| self.error(error))
    }

    pub(crate) fn file_name(&self) -> Result<String, Error> {
        let name = self.text();
        if name.len() > MAX_FILE_NAME_BYTES || name.contains(|c: char| c == '/' || c.is_control()) {
            return Err(self.bad_value(format!("a file name of up to {MAX_FILE_NAME_BYTES} bytes")));
        }
        Ok(name)
    }

    pub(crate) fn topic(&self) -> Result<String, Error> {
        let name = self.text().trim().to_owned();
        if !is_topic(&name) {
            return Err(self.bad_value(TOPIC_RULE));
        }
        Ok(name)
    }

    pub(crate) fn topics(&self) -> Result<Vec<String>, Error> {
        let names = self.list();
        if !names.iter().all(|name| is_topic(name)) {
            return Err(self.bad_value("a list of topics"));
        }
        Ok(names)
    }

    /// A list of regular expressions, each of which must match a whole name.
    pub(crate) fn patterns(&self) -> Result<RegexSet, Error> {
        let patterns = self.list();
        // The patterns are first checked as written, so that none can break out of the brackets that are put round it.
        RegexSet::new(&patterns).map_err(|error| self.error(error))?;
        RegexSet::new(patterns.iter().map(|pattern| format!("^(?:{pattern})$"))).map_err(|error| self.error(error))
    }

    pub(crate) fn warn(&self, what: impl Display) {
        if !self.is_quiet {
            tracing::warn!("{self}: {what}");
        }
    }

    pub fn error(&self, what: impl Display) -> Error {
        Error::settings(format!("{self}: {what}"))
    }

    /// Not for secrets: it shows the value, though without the login of a URL.
    pub(crate) fn bad_value(&self, wanted: impl Display) -> Error {
        let shown: String = without_secrets(&self.text()).chars().take(MAX_SHOWN_CHARS).collect();
        self.error(format!("{shown:?} is not {wanted}"))
    }
}

impl Display for Setting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.used_origin(), self.key.escape_debug())
    }
}
