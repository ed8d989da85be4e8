//! Secrets that are kept outside the settings.

use atlas_model::internal::text::decode;

use super::java_store::JavaStore;
use super::read_file;
use crate::Error;
use crate::config::{Key, Values, keys};

/// Atlas's way to say that a password is in a credential store.
const MASK: &str = "********";
const PROVIDERS: [Key; 3] = [keys::HADOOP_CREDENTIAL_STORES, keys::CERT_CREDENTIAL_STORES, keys::JWT_CRED_FILE];
const SECRET_WORDS: [&str; 6] = ["password", "secret", "passphrase", "jaas.config", "oauthbearer.config", "key.pem"];

/// Whether a key's value must never be shown.
pub fn is_secret(key: &str) -> bool {
    let key = key.to_ascii_lowercase().replace('_', ".");
    SECRET_WORDS.iter().any(|word| key.contains(word)) || key.ends_with(".key") || key.ends_with("token")
}

impl Values {
    /// The secret that a setting is or points to, if it is set.
    pub fn secret(&self, key: Key) -> Result<Option<String>, Error> {
        if self.get(key).is_none() {
            return Ok(None);
        }
        secret(self, &[key])
    }
}

/// The setting `keys[0]`; or else the first of `keys` that a credential store has as an alias.
pub fn secret(values: &Values, keys: &[Key]) -> Result<Option<String>, Error> {
    named_secret(values, &keys.iter().map(|key| key.name).collect::<Vec<_>>())
}

/// The same, for names that are only known at run time.
pub fn named_secret(values: &Values, names: &[&str]) -> Result<Option<String>, Error> {
    match names.first().and_then(|name| values.named(name)) {
        Some(setting) => reveal(values, &setting.last_text(), names).map(Some).map_err(|why| setting.error(why)),
        None => stored(values, names).map_err(Error::settings),
    }
}

/// The secret that `text` is, or that it points to.
pub fn reveal(values: &Values, text: &str, aliases: &[&str]) -> Result<String, String> {
    if text == MASK {
        let secret = stored(values, aliases)?;
        return secret.ok_or_else(|| format!("is {MASK}, but no store in {} has it", keys::HADOOP_CREDENTIAL_STORES));
    }
    let pointer = text.strip_prefix("${").and_then(|text| text.strip_suffix('}')?.split_once(':'));
    match pointer {
        Some(("env", name)) => {
            values.variable(name).map(Into::into).ok_or_else(|| format!("the variable {name} is not set"))
        }
        Some(("file", path)) => {
            // Commons Configuration has the encoding before the path.
            let path = values.path(path.trim_start_matches("UTF-8:"));
            let content = decode(&read_file(&path)?);
            Ok(content.trim_end_matches('\n').into())
        }
        _ => Ok(text.into()),
    }
}

/// The secret of the first credential store that has one of the aliases.
fn stored(values: &Values, aliases: &[&str]) -> Result<Option<String>, String> {
    let password = values.variable("HADOOP_CREDSTORE_PASSWORD").unwrap_or("none");
    for setting in PROVIDERS.into_iter().filter_map(|key| values.get(key)) {
        for uri in setting.list() {
            let Some(path) = uri.trim_start_matches("local").strip_prefix("jceks://file") else {
                return Err(format!("{setting}: {uri} is not jceks://file/PATH; copy the store to a local disk"));
            };
            let bytes = read_file(path.as_ref()).map_err(|why| format!("{setting}: {why}"))?;
            let found = JavaStore::read(&bytes, password).and_then(|store| store.secret(aliases, password));
            if let Some(secret) = found.map_err(|why| format!("{setting}: {path} {why}"))? {
                return Ok(Some(secret));
            }
        }
    }
    Ok(None)
}
