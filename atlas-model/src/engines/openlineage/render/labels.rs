//! Any text as a label or a custom attribute, within what Atlas takes for those.

use std::collections::BTreeSet;

use crate::engines::openlineage::memory::digest;

const MAX_KEY_CHARS: usize = 50;
/// What is left of a key beside a `_` and eight digits of a hash.
const HASHED_KEY_START_CHARS: usize = MAX_KEY_CHARS - 9;
/// A server may be set to take only 500 UTF-16 units, and a character may have two.
const MAX_VALUE_CHARS: usize = 250;

/// A label, or a custom attribute's key. If more than punctuation is lost, it ends in a hash, and so stays distinct.
pub(crate) fn plain_name(text: &str) -> String {
    let plain: String = text.chars().map(|c| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' }).collect();
    if plain.len() <= MAX_KEY_CHARS && text.is_ascii() {
        return plain;
    }
    format!("{plain:.HASHED_KEY_START_CHARS$}_{:08x}", digest(text))
}

pub(crate) fn short_value(text: &str) -> String {
    match text.char_indices().nth(MAX_VALUE_CHARS - 1) {
        Some((end, _)) if text.encode_utf16().count() > 2 * MAX_VALUE_CHARS => format!("{}…", &text[..end]),
        _ => text.into(),
    }
}

pub(crate) fn labels(tags: &BTreeSet<String>) -> Vec<String> {
    let distinct: BTreeSet<_> = tags.iter().map(|tag| plain_name(tag)).collect();
    distinct.into_iter().collect()
}
