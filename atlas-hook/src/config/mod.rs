//! Reading settings: where they come from, their syntax, and their values.

pub(crate) mod keys;
mod properties;
mod setting;
#[cfg(test)]
mod tests;
mod trust;
mod values;

use std::fmt;
use std::path::{Path, PathBuf};

pub use keys::Key;
pub use setting::Setting;
pub(crate) use setting::{TOPIC_RULE, is_topic};
use values::Sources;
pub use values::Values;

use crate::Error;

const FILE_NAME: &str = "atlas-application.properties";
const FILE_VARIABLE: &str = "ATLAS_HOOK_CONFIG";
const FOLDER_VARIABLES: [&str; 2] = ["ATLAS_CONF", "HIVE_CONF_DIR"];
const USUAL_FOLDERS: [&str; 2] = ["/etc/atlas/conf", "/etc/hive/conf"];

/// Where a hook's settings come from. Keys are Atlas's property names.
///
/// What is given to [`with`](Self::with) wins over the environment, where `atlas.hook.spool.dir` is
/// spelled `ATLAS_HOOK_SPOOL_DIR`, and that wins over the file. Nothing is read until it is used.
#[derive(Clone, Default)]
pub struct Config {
    file: Option<PathBuf>,
    overrides: Vec<(String, String)>,
    is_isolated: bool,
}

impl Config {
    /// The environment, and the file that `ATLAS_HOOK_CONFIG` names. Without that variable, the
    /// first `atlas-application.properties` in `$ATLAS_CONF`, `$HIVE_CONF_DIR`, the working folder,
    /// `/etc/atlas/conf` or `/etc/hive/conf`, if there is one.
    pub fn new() -> Self {
        Self::default()
    }

    /// The environment, and this file, or the `atlas-application.properties` in this folder.
    pub fn from_file(path: impl Into<PathBuf>) -> Self {
        Self { file: Some(path.into()), ..Self::default() }
    }

    /// No file and no environment: only what [`with`](Self::with) adds.
    pub fn empty() -> Self {
        Self { is_isolated: true, ..Self::default() }
    }

    /// Sets a key. The value is taken as it is, with no escapes.
    #[must_use]
    pub fn with(mut self, key: impl Into<String>, value: impl ToString) -> Self {
        self.overrides.push((key.into(), value.to_string()));
        self
    }

    #[doc(hidden)]
    pub fn load(&self) -> Result<Values, Error> {
        let variables = if self.is_isolated { Vec::new() } else { environment() };
        self.load_with(&variables)
    }

    fn load_with(&self, variables: &[(String, String)]) -> Result<Values, Error> {
        let folder = std::env::current_dir().unwrap_or_default();
        let file = self.find_file(variables);
        let own_folder = file.as_deref().and_then(Path::parent).map(PathBuf::from);
        let is_named = self.file.is_some() || path_in(variables, FILE_VARIABLE).is_some();
        let sources = Sources {
            searched: own_folder.into_iter().chain(self.folders(variables)).collect(),
            is_in_working_folder: !is_named && file == Some(Path::new(".").join(FILE_NAME)),
            file,
            folder,
            variables: variables.into(),
            overrides: self.overrides.clone(),
        };
        let lines = sources.read_lines()?;
        Ok(Values::new(sources, lines))
    }

    fn find_file(&self, variables: &[(String, String)]) -> Option<PathBuf> {
        if let Some(named) = self.file.as_deref().or(path_in(variables, FILE_VARIABLE)) {
            return Some(if named.is_dir() { named.join(FILE_NAME) } else { named.into() });
        }
        self.folders(variables).into_iter().map(|folder| folder.join(FILE_NAME)).find(|file| file.is_file())
    }

    /// Where settings are looked for, in order.
    fn folders(&self, variables: &[(String, String)]) -> Vec<PathBuf> {
        let mut folders: Vec<_> = FOLDER_VARIABLES.into_iter().filter_map(|name| path_in(variables, name)).collect();
        if !self.is_isolated {
            folders.push(Path::new("."));
            folders.extend(USUAL_FOLDERS.map(Path::new));
        }
        folders.into_iter().map(PathBuf::from).collect()
    }
}

/// The variables whose names and values are Unicode.
fn environment() -> Vec<(String, String)> {
    let variables = std::env::vars_os();
    variables.filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?))).collect()
}

fn path_in<'v>(variables: &'v [(String, String)], wanted: &str) -> Option<&'v Path> {
    variables.iter().find(|(name, value)| name == wanted && !value.is_empty()).map(|(_, value)| Path::new(value))
}

/// Values may be secrets, so only keys are shown.
impl fmt::Debug for Config {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let keys: Vec<_> = self.overrides.iter().map(|(key, _)| key).collect();
        f.debug_struct("Config").field("file", &self.file).field("keys", &keys).finish()
    }
}
