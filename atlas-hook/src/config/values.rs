//! All sources of settings, merged.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use super::keys::{self, Key};
use super::properties::{self, Line};
use super::setting::Setting;
use crate::Error;

/// How many `${...}` one value may expand, which ends circles and bombs.
const MAX_SUBSTITUTIONS: usize = 64;
/// How many bytes all substitutions together may add.
const MAX_SUBSTITUTED_BYTES: usize = 16 << 20;
/// An unknown key gets a warning if it is this close to a known one.
const MAX_TYPING_ERRORS: usize = 2;

/// Keys are matched without regard to case or to `.`, `_` and `-`, since the environment cannot
/// spell them.
pub struct Values {
    sources: Sources,
    settings: BTreeMap<String, Setting>,
}

/// The sources as they were when the hook was opened. The host may change its folder and its environment later.
#[derive(Clone, Default)]
pub(crate) struct Sources {
    pub file: Option<PathBuf>,
    /// Whether nothing named the file, and it was found in the working folder.
    pub is_in_working_folder: bool,
    pub folder: PathBuf,
    /// The folders where settings are looked for, that of `file` first.
    pub searched: Vec<PathBuf>,
    pub variables: Vec<(String, String)>,
    pub overrides: Vec<(String, String)>,
}

impl Sources {
    pub(crate) fn read_lines(&self) -> Result<Vec<Line>, Error> {
        let Some(file) = &self.file else { return Ok(Vec::new()) };
        // Messages name the file as it was given, unless the host has changed its folder since.
        let is_moved = std::env::current_dir().is_ok_and(|now| now != self.folder);
        let file = if is_moved { self.folder.join(file) } else { file.clone() };
        let lines = properties::read(&file)?;
        if self.is_in_working_folder {
            super::trust::refuse_code_unless_own(&file, &lines)?;
        }
        Ok(lines)
    }
}

/// What substitution may still use up.
struct Budget {
    /// For the value at hand.
    substitutions: usize,
    /// For all values.
    bytes: usize,
}

/// The form in which keys are compared.
fn normal(key: &str) -> String {
    key.to_ascii_lowercase().replace(['_', '-'], ".")
}

/// The names in the table of keys, by their normal form.
fn known_keys() -> BTreeMap<String, &'static str> {
    keys::ALL.iter().flat_map(|key| key.names()).map(|name| (normal(name), name)).collect()
}

/// The settings of a file, by their normal keys. A repeated key has several values.
fn settings_in_file(lines: Vec<Line>) -> BTreeMap<String, Setting> {
    let mut settings = BTreeMap::<_, Setting>::new();
    for Line { key, value, origin } in lines {
        let setting = settings.entry(normal(&key)).or_insert(Setting::new(key, Vec::new(), origin.clone()));
        if !setting.values.is_empty() {
            setting.later_origins.push(origin);
        }
        setting.values.push(value);
    }
    settings
}

/// The settings of the environment and the overrides, by their normal keys. An override wins.
fn settings_outside_file(sources: &Sources) -> BTreeMap<String, Setting> {
    let mut settings = BTreeMap::new();
    let mut add = |key: String, value: &str, origin: String| {
        settings.insert(normal(&key), Setting::new(key, vec![value.into()], origin));
    };
    for (name, value) in &sources.variables {
        if name.starts_with("ATLAS_") {
            add(normal(name), value, format!("${name}"));
        }
    }
    for (key, value) in &sources.overrides {
        add(key.trim().into(), value, "-D".into());
    }
    settings
}

/// In a JAAS text, a variable's quotes are part of the password.
fn escape_for_jaas(value: &str) -> String {
    value.replace('\\', r"\\").replace('"', "\\\"").replace('\'', r"\'")
}

impl Values {
    pub(crate) fn new(sources: Sources, lines: Vec<Line>) -> Self {
        let mut in_file = settings_in_file(lines);
        let given = settings_outside_file(&sources);
        let raw =
            Self { sources: Sources::default(), settings: in_file.clone().into_iter().chain(given.clone()).collect() };

        // Only Atlas's own keys are ever read, which bounds the work on a hostile file too.
        let known = known_keys();
        in_file.retain(|key, _| key.starts_with("atlas.") || known.contains_key(key));
        // In a file, this is the switch of Atlas's own spool, which has the same key and is off by default.
        in_file.retain(|key, _| !keys::SPOOL_ENABLED.names().any(|name| normal(name) == *key));

        let variables = &sources.variables;
        let for_jaas: Vec<_> = variables.iter().map(|(name, value)| (name.clone(), escape_for_jaas(value))).collect();
        let mut budget = Budget { substitutions: 0, bytes: MAX_SUBSTITUTED_BYTES };
        for (key, setting) in &mut in_file {
            let variables = if key.ends_with("jaas.config") { &for_jaas } else { variables };
            for value in &mut setting.values {
                budget.substitutions = MAX_SUBSTITUTIONS;
                *value = raw.substitute(value, variables, &mut budget);
            }
        }
        Self { sources, settings: in_file.into_iter().chain(given).collect() }
    }

    /// With the file as it is now, unless it cannot be read.
    pub(crate) fn reread(&self) -> Option<Self> {
        let mut values = Self::new(self.sources.clone(), self.sources.read_lines().ok()?);
        for setting in values.settings.values_mut() {
            setting.is_quiet = true;
        }
        Some(values)
    }

    pub(crate) fn file(&self) -> Option<&Path> {
        self.sources.file.as_deref()
    }

    /// The first of this name in the folders where settings are looked for.
    pub(crate) fn find_file(&self, name: &str) -> Option<PathBuf> {
        let mut files = self.sources.searched.iter().map(|folder| self.sources.folder.join(folder).join(name));
        files.find(|file| file.is_file())
    }

    pub(crate) fn path(&self, text: &str) -> PathBuf {
        self.sources.folder.join(text.trim())
    }

    pub(crate) fn variable(&self, name: &str) -> Option<&str> {
        self.sources.variables.iter().find(|(own, _)| own == name).map(|(_, value)| value.as_str())
    }

    /// The settings that have been read, each with the value that was read.
    pub(crate) fn used(&self) -> impl Iterator<Item = (&Setting, String)> {
        self.settings.values().filter_map(|setting| Some((setting, setting.used.get()?.text.clone())))
    }

    /// Expands each `${name}` and `${name:-default}`. What is unknown stays as it is written, as in Atlas.
    fn substitute(&self, mut text: &str, variables: &[(String, String)], budget: &mut Budget) -> String {
        let mut expanded = String::new();
        while let Some((plain, after_opening)) = text.split_once("${")
            && let Some((inside, rest)) = after_opening.split_once('}')
        {
            expanded.push_str(plain);
            match self.expand(inside, variables, budget) {
                Some(value) => expanded.push_str(&value),
                None => expanded.extend(["${", inside, "}"]),
            }
            text = rest;
        }
        expanded + text
    }

    /// The value of one `${inside}`. `None` if it has none, or the budget is used up.
    fn expand(&self, inside: &str, variables: &[(String, String)], budget: &mut Budget) -> Option<String> {
        let (name, default) = match inside.split_once(":-") {
            Some((name, default)) => (name, Some(default)),
            None => (inside, None),
        };
        let variable_name = name.strip_prefix("env:");
        let found = match variable_name {
            Some(wanted) => variables.iter().find(|(name, _)| name == wanted).map(|(_, value)| value),
            None => {
                let key = normal(name.trim_start_matches("sys:"));
                self.settings.get(&key).and_then(|setting| setting.values.first())
            }
        };
        let value = found.map(String::as_str).or(default)?;
        if budget.substitutions == 0 || value.len() > budget.bytes {
            return None;
        }
        budget.substitutions -= 1;
        budget.bytes -= value.len();
        // A variable's value is never syntax.
        if variable_name.is_some() && found.is_some() {
            return Some(value.into());
        }
        Some(self.substitute(value, variables, budget))
    }

    /// The setting, unless it is missing or empty. If its alias is set too, the stronger source wins.
    pub fn get(&self, key: Key) -> Option<&Setting> {
        // An override is stronger than a variable, and a variable than the file.
        let strength = |setting: &&Setting| (setting.origin == "-D", setting.origin.starts_with('$'));
        [key.alias, key.name].into_iter().filter_map(|name| self.named(name)).max_by_key(strength)
    }

    /// The setting, even if it is empty.
    pub(crate) fn get_even_if_empty(&self, key: Key) -> Option<&Setting> {
        self.settings.get(&normal(key.name))
    }

    /// For a name that is only known at run time.
    pub(crate) fn named(&self, name: &str) -> Option<&Setting> {
        if name.is_empty() {
            return None;
        }
        let has_value = |setting: &&Setting| setting.values.iter().any(|value| !value.is_empty());
        self.settings.get(&normal(name)).filter(has_value)
    }

    /// The setting, or else its default.
    pub(crate) fn or_default(&self, key: Key) -> Cow<'_, Setting> {
        let default = || Cow::Owned(Setting::new(key.name.into(), vec![key.default.into()], "default".into()));
        self.get(key).map_or_else(default, Cow::Borrowed)
    }

    pub fn text(&self, key: Key) -> String {
        self.or_default(key).text()
    }

    pub fn boolean(&self, key: Key) -> Result<bool, Error> {
        self.or_default(key).boolean()
    }

    pub fn number(&self, key: Key, allowed: RangeInclusive<u64>) -> Result<u64, Error> {
        self.or_default(key).number(allowed)
    }

    /// The settings whose keys start with `prefix`, empty ones too, each with the rest of its key.
    pub(crate) fn under<'a>(&'a self, prefix: &str) -> impl Iterator<Item = (&'a str, &'a Setting)> + use<'a> {
        let start = normal(prefix);
        let length = prefix.len();
        let inside = self.settings.range(start.clone()..).take_while(move |(key, _)| key.starts_with(&start));
        inside.filter_map(move |(_, setting)| Some((setting.key.get(length..)?, setting)))
    }

    /// As they were spelled.
    pub(crate) fn keys(&self) -> impl Iterator<Item = &str> {
        self.settings.values().map(|setting| setting.key.as_str())
    }

    /// Warns of each key that is not ours, but is within two typing errors of one that is.
    pub(crate) fn warn_of_near_misses(&self) {
        let known = known_keys();
        // `atlas.hook.config` is how `ATLAS_HOOK_CONFIG`, which names the file, reads as a key.
        let is_ours = |key: &str| {
            known.contains_key(key) || key == normal("atlas.hook.config") || key.starts_with(keys::LIBRDKAFKA.name)
        };
        for (key, setting) in self.settings.iter().filter(|(key, _)| !is_ours(key)) {
            let candidates = known.iter().filter(|(known, _)| known.len().abs_diff(key.len()) <= MAX_TYPING_ERRORS);
            let nearest = candidates.map(|(known, name)| (strsim::osa_distance(key, known), name)).min();
            if let Some((1..=MAX_TYPING_ERRORS, meant)) = nearest {
                setting.warn(format!("is not a setting; did you mean {meant}?"));
            }
        }
    }
}

/// Values may be secrets.
impl fmt::Debug for Values {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Values").field("file", &self.file()).finish_non_exhaustive()
    }
}
