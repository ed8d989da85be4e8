//! An entity's own fields, as against the attributes that its type gives it.

use super::ids::required_text;
use crate::Error;
use crate::error::quoted;
use crate::json::{Kind, Node};

/// Atlas's default. It counts UTF-16 units.
const MAX_NAME_CHARS: usize = 50;
/// How much of a text is looked at to tell whether it is a time.
const MAX_TIME_CHARS: usize = 60;

/// Refuses a value that Atlas cannot map to the Java type of its field. It would then also skip the messages behind it.
pub fn require_readable(key: &str, value: Node<'_, '_>) -> Result<(), Error> {
    match key {
        _ if value.kind() == Kind::Null => Ok(()),
        "attributes" | "relationshipAttributes" => value.require(Kind::Object).map(drop),
        "typeName" | "guid" | "homeId" | "createdBy" | "updatedBy" => scalar(value),
        "createTime" | "updateTime" => time(value),
        "version" => whole_number(value, i64::MAX),
        "provenanceType" => whole_number(value, i32::MAX.into()),
        "isIncomplete" | "isProxy" | "proxy" => flag(value),
        "status" => status(value),
        "labels" => value.require(Kind::Array)?.items().try_for_each(scalar),
        "customAttributes" => value.require(Kind::Object)?.values().try_for_each(scalar),
        "businessAttributes" => objects(value.require(Kind::Object)?.values()),
        "meanings" => objects(value.require(Kind::Array)?.items()),
        "classifications" => value.require(Kind::Array)?.items().try_for_each(classification),
        _ => Ok(()),
    }
}

/// Refuses a readable value that Atlas rejects in an entity that it writes.
pub fn require_valid(key: &str, value: Node<'_, '_>) -> Result<(), Error> {
    match key {
        "labels" => value.items().try_for_each(valid_label),
        "customAttributes" => value.members().try_for_each(|(key, value)| valid_custom_attribute(&key, value)),
        "classifications" => value.items().try_for_each(valid_classification),
        _ => Ok(()),
    }
}

fn valid_label(label: Node<'_, '_>) -> Result<(), Error> {
    require(label.kind() != Kind::Null, label, "must be text, not null")?;
    let name = label.text().unwrap_or(label.raw().into());
    plain_name(&name, label)
}

/// A value's length is limited only on a server that sets `atlas.custom.attribute.special.prefix`.
fn valid_custom_attribute(key: &str, value: Node<'_, '_>) -> Result<(), Error> {
    plain_name(key, value)?;
    require(value.kind() != Kind::Null, value, "must be text, not null")
}

fn valid_classification(tag: Node<'_, '_>) -> Result<(), Error> {
    let name = if tag.kind() == Kind::String { Some(tag) } else { tag.require(Kind::Object)?.field("typeName") };
    required_text(tag, name, "typeName")?;
    Ok(())
}

pub fn check_user(notification: Node<'_, '_>) -> Result<(), Error> {
    for (key, value) in notification.members() {
        if key == "user" {
            scalar(value)?;
        }
    }
    Ok(())
}

/// The id in a delete or a partial update. Atlas maps each field, even one that it then does not use, or that comes again.
pub fn readable_id<'d, 'a>(id: Node<'d, 'a>) -> Result<Node<'d, 'a>, Error> {
    for (key, value) in id.require(Kind::Object)?.members().filter(|(_, value)| value.kind() != Kind::Null) {
        match &*key {
            "typeName" | "guid" => scalar(value)?,
            "uniqueAttributes" => value.require(Kind::Object).map(drop)?,
            _ => {}
        }
    }
    Ok(id)
}

/// A label, or the key of a custom attribute. Atlas allows CJK from 2.4.
fn plain_name(name: &str, at: Node<'_, '_>) -> Result<(), Error> {
    let is_cjk = |c| {
        matches!(c, '\u{2E80}'..='\u{2FD5}' | '\u{3190}'..='\u{319F}' | '\u{3400}'..='\u{4DBF}')
            || matches!(c, '\u{4E00}'..='\u{9FCC}' | '\u{F900}'..='\u{FAAD}')
    };
    if !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-' || is_cjk(c)) {
        return Err(at.error(format!("{} may have only the letters a to z, digits, `_` and `-`", quoted(name))));
    }
    if name.chars().count() > MAX_NAME_CHARS {
        return Err(at.error(format!("{} is over {MAX_NAME_CHARS} characters long", quoted(name))));
    }
    Ok(())
}

fn classification(tag: Node<'_, '_>) -> Result<(), Error> {
    if matches!(tag.kind(), Kind::String | Kind::Null) {
        return Ok(());
    }
    for (key, value) in tag.require(Kind::Object)?.members().filter(|(_, value)| value.kind() != Kind::Null) {
        match &*key {
            "typeName" | "entityGuid" => scalar(value)?,
            "attributes" => value.require(Kind::Object).map(drop)?,
            "entityStatus" => status(value)?,
            "propagate" | "removePropagationsOnEntityDelete" => flag(value)?,
            "validityPeriods" => objects(value.require(Kind::Array)?.items())?,
            _ => {}
        }
    }
    Ok(())
}

fn objects<'d, 'a: 'd>(values: impl Iterator<Item = Node<'d, 'a>>) -> Result<(), Error> {
    for value in values.filter(|value| value.kind() != Kind::Null) {
        value.require(Kind::Object)?;
    }
    Ok(())
}

fn scalar(value: Node<'_, '_>) -> Result<(), Error> {
    match value.kind() {
        Kind::Array | Kind::Object => value.require(Kind::String).map(drop),
        _ => Ok(()),
    }
}

fn status(value: Node<'_, '_>) -> Result<(), Error> {
    let is_known = matches!(value.text().as_deref(), Some("ACTIVE" | "DELETED" | "PURGED"));
    require(is_known, value, "must be ACTIVE, DELETED or PURGED")
}

fn flag(value: Node<'_, '_>) -> Result<(), Error> {
    let is_flag = match (value.kind(), value.text()) {
        (Kind::Number, Some(number)) => number.parse::<i64>().is_ok(),
        (_, Some(text)) => matches!(text.trim(), "true" | "True" | "TRUE" | "false" | "False" | "FALSE" | ""),
        (kind, None) => kind == Kind::Bool,
    };
    require(is_flag, value, "must be true or false")
}

/// Java cuts the fraction off a number, but not off text.
fn whole_number(value: Node<'_, '_>, most: i64) -> Result<(), Error> {
    let is_whole = value.text().is_some_and(|text| match text.trim().parse::<i64>() {
        Ok(number) => (-most - 1..=most).contains(&number),
        Err(_) if value.kind() == Kind::Number => text.parse::<f64>().is_ok_and(|number| number.abs() <= most as f64),
        Err(_) => text.trim().is_empty(),
    });
    require(is_whole, value, "must be a whole number")
}

fn time(value: Node<'_, '_>) -> Result<(), Error> {
    let is_time = value.text().is_some_and(|text| {
        let text = text.trim();
        text.is_empty() || text.parse::<i64>().is_ok() || is_iso_8601(text) || is_http_date(text)
    });
    require(is_time, value, "must be whole milliseconds since 1970, or a time such as 2026-01-01T00:00:00.000Z")
}

/// A date alone, or with `T`, a time of day, and perhaps a zone.
fn is_iso_8601(text: &str) -> bool {
    let shape: String = text.chars().take(MAX_TIME_CHARS).map(|c| if c.is_ascii_digit() { '0' } else { c }).collect();
    let Some(rest) = shape.strip_prefix("0000-00-00T00:00") else { return shape == "0000-00-00" };
    let rest = rest.strip_prefix(":00").unwrap_or(rest);
    let zone = rest.strip_prefix(".0").map_or(rest, |fraction| fraction.trim_start_matches('0'));
    matches!(zone, "" | "Z" | "+00" | "-00" | "+0000" | "-0000" | "+00:00" | "-00:00")
}

/// As in `Fri, 01 Mar 2024 10:00:00 GMT`.
fn is_http_date(text: &str) -> bool {
    matches!(text.split_once(", "), Some((day, rest)) if day.len() == 3 && rest.split(' ').count() == 5)
}

fn require(is_met: bool, value: Node<'_, '_>, why: &str) -> Result<(), Error> {
    if is_met { Ok(()) } else { Err(value.error(why)) }
}
