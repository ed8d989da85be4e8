//! Reading the fields of an event. Null is the same as absent.

use crate::Error;
use crate::json::{Json, Kind, Node};

const MAX_NAME_BYTES: usize = 4096;

pub(crate) fn at<'d, 'a>(mut node: Node<'d, 'a>, path: &[&str]) -> Result<Option<Node<'d, 'a>>, Error> {
    for key in path {
        match node.require(Kind::Object)?.field(key) {
            Some(field) if field.kind() != Kind::Null => node = field,
            _ => return Ok(None),
        }
    }
    Ok(Some(node))
}

pub(crate) fn text(node: Node<'_, '_>, path: &[&str]) -> Result<String, Error> {
    match at(node, path)? {
        Some(value) => String::read(value),
        None => Ok(String::new()),
    }
}

pub(crate) fn required(node: Node<'_, '_>, key: &str) -> Result<String, Error> {
    let value = at(node, &[key])?.ok_or_else(|| node.missing(key))?;
    let text = String::read(value)?;
    if text.trim().is_empty() || text.len() > MAX_NAME_BYTES {
        return Err(value.error(format!("must have 1 to {MAX_NAME_BYTES} bytes")));
    }
    Ok(text)
}

pub(crate) fn list<'d, 'a, T>(
    node: Node<'d, 'a>,
    path: &[&str],
    read: impl FnMut(Node<'d, 'a>) -> Result<T, Error>,
) -> Result<Vec<T>, Error> {
    let Some(list) = at(node, path)? else { return Ok(Vec::new()) };
    list.require(Kind::Array)?.items().map(read).collect()
}

/// A text, number or boolean that only describes. If it is malformed it is empty, which is better than losing the
/// event's lineage.
pub(crate) fn detail(node: Node<'_, '_>, path: &[&str]) -> String {
    let Ok(Some(value)) = at(node, path) else { return String::new() };
    if matches!(value.kind(), Kind::Array | Kind::Object) {
        return String::new();
    }
    let text = value.text().unwrap_or(value.raw().into());
    text.trim().into()
}

/// The items of a list that only describes.
pub(crate) fn details<'d, 'a>(node: Node<'d, 'a>, path: &[&str]) -> Vec<Node<'d, 'a>> {
    list(node, path, Ok).unwrap_or_default()
}

/// The `name` of each item of such a list.
pub(crate) fn names(node: Node<'_, '_>, path: &[&str]) -> String {
    let names = details(node, path).into_iter().map(|item| detail(item, &["name"]));
    names.filter(|name| !name.is_empty()).collect::<Vec<_>>().join(", ")
}

pub(crate) struct Tag {
    /// `key` or `key=value`.
    pub text: String,
    /// Empty unless the tag is on a column.
    pub column: String,
}

/// The tags of a run, a job or a dataset.
pub(crate) fn tags(node: Node<'_, '_>) -> impl Iterator<Item = Tag> {
    details(node, &["facets", "tags", "tags"]).into_iter().filter_map(read_tag)
}

fn read_tag(node: Node<'_, '_>) -> Option<Tag> {
    // The client tags each run with its own version.
    if detail(node, &["source"]) == "OPENLINEAGE_CLIENT" {
        return None;
    }
    let key = detail(node, &["key"]);
    if key.is_empty() {
        return None;
    }
    let value = detail(node, &["value"]);
    let is_plain = value.is_empty() || value == "true" || value == key;
    let text = if is_plain { key } else { format!("{key}={value}") };
    Some(Tag { text, column: detail(node, &["field"]) })
}
