//! Short ways to make and read JSON values.

use atlas_model::internal::json::Json;
use atlas_model::{Object, Value};

/// An object, as a value.
macro_rules! object {
    ($($key:literal: $value:expr),* $(,)?) => {
        atlas_model::Value::Object($crate::json::fields! { $($key: $value),* })
    };
}
pub(crate) use object;

/// The same, as a map.
macro_rules! fields {
    ($($key:literal: $value:expr),* $(,)?) => {
        atlas_model::Object::from([$(($key.into(), $value.into())),*])
    };
}
pub(crate) use fields;

pub const NO_LIST: Value = Value::Array(Vec::new());

pub fn text<'a>(value: &'a Value, key: &str) -> &'a str {
    value.get(key).and_then(Value::as_str).unwrap_or_default()
}

pub fn is_true(value: Option<&Value>) -> bool {
    value.is_some_and(|value| plain(value).eq_ignore_ascii_case("true"))
}

/// Text without its quotes, and anything else as JSON.
pub fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), Into::into)
}

/// A list's items; or the value alone, unless it is null.
pub fn items(value: &Value) -> &[Value] {
    match value {
        Value::Null => &[],
        _ => value.as_array().unwrap_or(std::slice::from_ref(value)),
    }
}

/// The [`items`] under a key, or none if the key is absent.
pub fn list<'a>(value: &'a Value, key: &str) -> &'a [Value] {
    value.get(key).map_or(&[], items)
}

pub fn convert<T: Json>(value: &Value) -> Result<T, atlas_model::Error> {
    T::parse(value.to_string().as_bytes())
}

/// Sets those that are missing or null.
pub fn fill(fields: &mut Object, defaults: Object) {
    for (key, default) in defaults {
        let value = fields.entry(key).or_default();
        if *value == Value::Null {
            *value = default;
        }
    }
}
