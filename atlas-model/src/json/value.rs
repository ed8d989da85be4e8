//! Owned JSON values.

use std::collections::BTreeMap;
use std::fmt::{self, Write};
use std::str::FromStr;

use super::{Document, Kind, Node};
use crate::Error;

/// A JSON object. Key order means nothing to Atlas, so keys are sorted.
pub type Object = BTreeMap<String, Value>;

/// Any JSON value. It is read with [`str::parse`], and written on one line by [`fmt::Display`].
#[derive(Debug, Clone, PartialEq, Eq, Default)]
#[allow(missing_docs)]
pub enum Value {
    #[default]
    Null,
    Bool(bool),
    Number(Number),
    String(String),
    Array(Vec<Value>),
    Object(Object),
}

/// A JSON number, kept as it was spelled so that no digit is lost.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Number(Box<str>);

impl Number {
    /// The spelling, which [`str::parse`] turns into any number type.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl Value {
    /// The text, if this is a string.
    pub fn as_str(&self) -> Option<&str> {
        if let Value::String(text) = self { Some(text) } else { None }
    }

    /// The items, if this is a list.
    pub fn as_array(&self) -> Option<&[Value]> {
        if let Value::Array(items) = self { Some(items) } else { None }
    }

    /// A field's value, if this is an object that has it.
    pub fn get(&self, key: &str) -> Option<&Value> {
        if let Value::Object(object) = self { object.get(key) } else { None }
    }
}

impl From<Node<'_, '_>> for Value {
    fn from(node: Node<'_, '_>) -> Self {
        match node.kind() {
            Kind::Null => Value::Null,
            Kind::Bool => Value::Bool(node.raw() == "true"),
            Kind::Number => Value::Number(Number(node.raw().into())),
            Kind::String => Value::String(node.text().unwrap_or_default().into()),
            Kind::Array => Value::Array(node.items().map(Value::from).collect()),
            Kind::Object => Value::Object(node.members().map(|(key, value)| (key.into(), value.into())).collect()),
        }
    }
}

impl FromStr for Value {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        Ok(Document::parse(text.as_bytes())?.root().into())
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let comma = |position| if position == 0 { "" } else { "," };
        match self {
            Value::Null => f.write_str("null"),
            Value::Bool(flag) => write!(f, "{flag}"),
            Value::Number(number) => f.write_str(number.as_str()),
            Value::String(text) => Quoted(text).fmt(f),
            Value::Array(items) => {
                f.write_char('[')?;
                for (position, item) in items.iter().enumerate() {
                    write!(f, "{}{item}", comma(position))?;
                }
                f.write_char(']')
            }
            Value::Object(members) => {
                f.write_char('{')?;
                for (position, (key, value)) in members.iter().enumerate() {
                    write!(f, "{}{}:{value}", comma(position), Quoted(key))?;
                }
                f.write_char('}')
            }
        }
    }
}

/// Writes text as a JSON string.
pub(crate) struct Quoted<'a>(pub &'a str);

impl fmt::Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_quoted(f, self.0)
    }
}

/// Writes `text` as a JSON string.
#[inline]
pub fn write_quoted(out: &mut impl Write, text: &str) -> fmt::Result {
    let is_special = |byte: u8| byte == b'"' || byte == b'\\' || byte < b' ';
    out.write_char('"')?;
    let mut rest = text;
    // With no early exit this is vectorised, and most text needs no escape.
    if text.bytes().fold(false, |found, byte| found | is_special(byte)) {
        while let Some(at) = rest.bytes().position(is_special) {
            out.write_str(&rest[..at])?;
            match rest.as_bytes()[at] {
                b'\n' => out.write_str("\\n")?,
                b'\t' => out.write_str("\\t")?,
                control @ ..b' ' => write!(out, "\\u{control:04x}")?,
                other => write!(out, "\\{}", other as char)?,
            }
            rest = &rest[at + 1..];
        }
    }
    out.write_str(rest)?;
    out.write_char('"')
}

macro_rules! from {
    ($($source:ty),+ => |$value:ident| $body:expr) => {$(
        impl From<$source> for Value {
            fn from($value: $source) -> Self {
                $body
            }
        }
    )+};
}

from!(bool => |flag| Value::Bool(flag));
from!(&str, &String => |text| Value::String(text.into()));
from!(String => |text| Value::String(text));
from!(i32, i64, u32, u64, usize => |number| Value::Number(Number(number.to_string().into())));
from!(Object => |object| Value::Object(object));

impl From<f64> for Value {
    /// Numbers that JSON cannot hold become the strings that Atlas reads them from.
    fn from(number: f64) -> Self {
        match number {
            f64::INFINITY => "Infinity".into(),
            f64::NEG_INFINITY => "-Infinity".into(),
            _ if number.is_nan() => "NaN".into(),
            _ => Value::Number(Number(format!("{number:?}").into())),
        }
    }
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Value::Null, Into::into)
    }
}

impl<T: Into<Value>> From<Vec<T>> for Value {
    fn from(items: Vec<T>) -> Self {
        Value::Array(items.into_iter().map(Into::into).collect())
    }
}
