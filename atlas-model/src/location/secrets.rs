//! Secrets in text that need not be a URL, such as a table's properties or a dataset's name.

use std::borrow::Cow;

use super::Location;

/// What stands in a secret's place.
pub const MASK: &str = "***";

/// Any name that holds one of these, once its punctuation is gone, is a secret's.
const PARTS: [&str; 17] = [
    "password",
    "passwd",
    "passphrase",
    "secret",
    "encryptionkey",
    "masterkey",
    "credential",
    "jaas",
    "signature",
    "authorization",
    "userinfo",
    "connectionstring",
    "privatekey",
    "accesskey",
    "accountkey",
    "apikey",
    "keypem",
];
/// These are too short to look for inside other words.
const WORDS: [&str; 5] = ["pw", "sas", "sig", "auth", "creds"];
/// And these count at a word's end, as in `dbpwd`.
const ENDINGS: [&str; 3] = ["pwd", "pass", "token"];
/// Before one of these words, `key` means the key of a record.
const AFTER_OTHER_KEYS: [&str; 5] = ["columns", "column", "fields", "serializer", "deserializer"];
/// A key is a secret, unless it is one of a table's keys.
const KEYS_OF_TABLES: [&str; 16] = [
    "primary",
    "foreign",
    "partition",
    "sort",
    "record",
    "row",
    "unique",
    "bucket",
    "dist",
    "distribution",
    "business",
    "natural",
    "surrogate",
    "merge",
    "join",
    "cluster",
];

/// Whether a setting or a property of this name holds a secret, as `hive.sql.dbcp.password` and `fs.s3a.secret.key` do.
pub fn is_secret_name(name: &str) -> bool {
    let words = words(name);
    let is_secret_key = |at: usize| {
        let is_of_table = at > 0 && KEYS_OF_TABLES.contains(&words[at - 1].as_str());
        let is_of_record = words.get(at + 1).is_some_and(|next| at == 0 || AFTER_OTHER_KEYS.contains(&next.as_str()));
        words[at] == "key" && !is_of_table && !is_of_record
    };
    is_surely_secret_name(name) || (0..words.len()).any(is_secret_key)
}

/// Unlike [`is_secret_name`], it does not take a column or a partition such as `date_key` for one.
pub(crate) fn is_surely_secret_name(name: &str) -> bool {
    let words = words(name);
    let joined = words.concat();
    let has_ending =
        |word: &str| ENDINGS.iter().any(|end| word.ends_with(end)) && !["bypass", "compass"].contains(&word);
    PARTS.iter().any(|part| joined.contains(part))
        || words.iter().any(|word| WORDS.contains(&word.as_str()) || has_ending(word))
}

/// In lower case, split at punctuation and where camel case starts a word.
fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut was_lowercase = false;
    for character in name.chars() {
        if was_lowercase && character.is_uppercase() {
            spaced.push(' ');
        }
        was_lowercase = character.is_lowercase();
        spaced.extend(character.to_lowercase());
    }
    spaced.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).map(String::from).collect()
}

/// Whether the text gives a value to a secret's name, as `PWD=x`, `"password": "x"` and a JAAS text do, or has one in another
/// usual form.
pub(crate) fn mentions_secret(text: &str) -> bool {
    let has_mark = ["PRIVATE KEY", "Bearer ", "--password ", "<password>"].iter().any(|mark| text.contains(mark));
    has_mark || secret_start(text).is_some() || text.split_whitespace().any(is_login)
}

/// As `user:password@host:port` and Oracle's `user/password@host:port` are.
fn is_login(word: &str) -> bool {
    let Some((login, host)) = word.rsplit_once('@') else { return false };
    let is_url = word.contains("//") || word.starts_with("jdbc:") || login.contains(":/");
    let is_path_or_json = login.starts_with(['/', '{']);
    !is_url && !is_path_or_json && login.contains([':', '/']) && host.contains([':', '/'])
}

/// Where the first secret's name starts that is given a value.
pub(super) fn secret_start(text: &str) -> Option<usize> {
    let is_in_name = |c: char| c.is_alphanumeric() || "_.-".contains(c);
    text.match_indices(['=', ':']).find_map(|(at, mark)| {
        let before = &text[..at];
        let unquoted = before.trim_end_matches([' ', '"', '\'', '\\']);
        // A bare colon also follows a host, and a part of a type or of a name.
        let is_assignment = mark == "=" || unquoted.len() < before.len() || text[at + 1..].starts_with(' ');
        let start = unquoted.trim_end_matches(is_in_name).len();
        (is_assignment && is_surely_secret_name(&unquoted[start..])).then_some(start)
    })
}

/// For the name of a job or an item, which has to stay apart from others. It is changed only if it may hold a secret.
pub(crate) fn name_without_secrets(name: &str) -> Cow<'_, str> {
    let mut options = name.split(['?', '&', ';', '#']).skip(1).filter_map(|option| option.split_once('='));
    let has_secret_option = options.any(|(key, value)| is_secret_name(key) || value.contains('%'));
    if !has_secret_option && !name.contains('@') && secret_start(name).is_none() {
        return name.into();
    }
    let mut clean = with_clean_urls(name).into_owned();
    if let Some(start) = secret_start(&clean) {
        clean.replace_range(start.., MASK);
    }
    clean.into()
}

/// The text with each URL in it as its [`Location`]; or only the mask, if it has a secret in any other form.
pub fn without_secrets(text: &str) -> Cow<'_, str> {
    let text = with_clean_urls(text);
    if mentions_secret(&text) { Cow::Borrowed(MASK) } else { text }
}

fn with_clean_urls(text: &str) -> Cow<'_, str> {
    let has_url = |text: &str| text.contains("://") || text.contains("jdbc:");
    if !has_url(text) {
        return Cow::Borrowed(text);
    }
    let first_word = text.split_whitespace().next().unwrap_or_default();
    // One URL is parsed whole, since its password may hold a space.
    if has_url(first_word) && text.matches("://").count() <= 1 {
        let location = Location::parse(text);
        if !location.scheme().is_empty() {
            return Cow::Owned(location.to_string());
        }
    }
    Cow::Owned(text.split_inclusive(char::is_whitespace).map(with_locations).collect())
}

/// `word` may be a list of URLs, with text before the first.
fn with_locations(word: &str) -> String {
    let is_in_scheme = |c: char| c.is_ascii_alphanumeric() || "+-.".contains(c);
    // A JDBC string takes the rest of the word, since its options may hold URLs.
    let jdbc_start = word.find("jdbc:");
    let before_jdbc = &word[..jdbc_start.unwrap_or(word.len())];
    let scheme_starts = before_jdbc.match_indices("://").map(|(at, _)| word[..at].trim_end_matches(is_in_scheme).len());
    let starts: Vec<usize> = scheme_starts.chain(jdbc_start).collect();
    let Some(first) = starts.first() else { return word.into() };
    let mut clean = word[..*first].to_owned();
    let ends = starts.iter().skip(1).copied().chain([word.len()]);
    for (start, end) in starts.iter().zip(ends) {
        let piece = &word[*start..end];
        let url = piece.trim_end_matches(|c: char| c.is_whitespace() || ",;\"'`)]}".contains(c));
        clean.push_str(&Location::parse(url).to_string());
        clean.push_str(&piece[url.len()..]);
    }
    clean
}
