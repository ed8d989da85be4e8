//! Between JSON and the typed model.

use std::collections::BTreeMap;

use super::{Document, Kind, Node, Value};
use crate::Error;

/// A type with a JSON form.
pub trait Json: Sized {
    /// Whether null is one of its values. If not, a list or a map of it leaves nulls out.
    const HAS_NULL: bool = false;
    /// The keys that it has fields for, if it is a struct.
    const KEYS: &[&str] = &[];

    /// From a value in a parsed text.
    fn read(node: Node<'_, '_>) -> Result<Self, Error>;

    /// To JSON.
    fn write(&self) -> Value;

    /// From text.
    fn parse(json: &[u8]) -> Result<Self, Error> {
        Self::read(Document::parse(json)?.root())
    }

    /// Whether it is an object that has keys, but none of those that this type knows.
    fn is_foreign(json: &[u8]) -> bool {
        let Ok(document) = Document::parse(json) else { return false };
        let mut keys = document.root().members().map(|(key, _)| key).peekable();
        !Self::KEYS.is_empty() && keys.peek().is_some() && keys.all(|key| !Self::KEYS.contains(&&*key))
    }

    /// Whether a field with this value is left out.
    fn is_unset(&self) -> bool {
        false
    }
}

impl Json for Value {
    const HAS_NULL: bool = true;

    fn read(node: Node<'_, '_>) -> Result<Self, Error> {
        Ok(node.into())
    }

    fn write(&self) -> Value {
        self.clone()
    }
}

impl Json for String {
    fn read(node: Node<'_, '_>) -> Result<Self, Error> {
        node.text().map(Into::into).ok_or_else(|| node.error("must be text"))
    }

    fn write(&self) -> Value {
        self.into()
    }

    fn is_unset(&self) -> bool {
        self.is_empty()
    }
}

impl Json for bool {
    fn read(node: Node<'_, '_>) -> Result<Self, Error> {
        Ok(node.require(Kind::Bool)?.raw() == "true")
    }

    fn write(&self) -> Value {
        Value::Bool(*self)
    }
}

impl Json for i64 {
    fn read(node: Node<'_, '_>) -> Result<Self, Error> {
        node.integer().ok_or_else(|| node.error("must be a whole number"))
    }

    fn write(&self) -> Value {
        (*self).into()
    }
}

impl<T: Json> Json for Option<T> {
    fn read(node: Node<'_, '_>) -> Result<Self, Error> {
        T::read(node).map(Some)
    }

    fn write(&self) -> Value {
        self.as_ref().map_or(Value::Null, T::write)
    }

    fn is_unset(&self) -> bool {
        self.is_none()
    }
}

impl<T: Json> Json for Vec<T> {
    fn read(node: Node<'_, '_>) -> Result<Self, Error> {
        let items = node.require(Kind::Array)?.items();
        items.filter(|item| T::HAS_NULL || item.kind() != Kind::Null).map(T::read).collect()
    }

    fn write(&self) -> Value {
        Value::Array(self.iter().map(T::write).collect())
    }

    fn is_unset(&self) -> bool {
        self.is_empty()
    }
}

impl<T: Json> Json for BTreeMap<String, T> {
    fn read(node: Node<'_, '_>) -> Result<Self, Error> {
        let members =
            node.require(Kind::Object)?.members().filter(|(_, value)| T::HAS_NULL || value.kind() != Kind::Null);
        members.map(|(key, value)| Ok((key.into(), T::read(value)?))).collect()
    }

    fn write(&self) -> Value {
        Value::Object(self.iter().map(|(key, value)| (key.clone(), value.write())).collect())
    }

    fn is_unset(&self) -> bool {
        self.is_empty()
    }
}

/// Declares a struct with a JSON form that loses nothing: whatever its fields do not hold (unknown
/// keys, and known ones that are null or empty) is kept in `extra` and written back.
macro_rules! json_object {
    (
        $(#[$doc:meta])* $name:ident $(or text for $text_field:ident)?
        { $($(#[$field_doc:meta])* $field:ident: $kind:ty = $key:literal,)+ }
    ) => {
        $(#[$doc])*
        #[derive(Debug, Clone, PartialEq, Eq, Default)]
        #[non_exhaustive]
        pub struct $name {
            $($(#[$field_doc])* pub $field: $kind,)+
            /// Every other field, as it was read.
            pub extra: $crate::Object,
        }

        impl $crate::json::Json for $name {
            const KEYS: &[&str] = &[$($key),+];

            fn read(node: $crate::json::Node<'_, '_>) -> Result<Self, $crate::Error> {
                use $crate::json::Kind;
                let mut object = Self::default();
                $(if node.kind() == Kind::String {
                    object.$text_field = String::read(node)?;
                    return Ok(object);
                })?
                for (key, value) in node.require(Kind::Object)?.members() {
                    match &*key {
                        $($key if value.kind() != Kind::Null => {
                            object.$field = <$kind>::read(value)?;
                            if !object.$field.is_unset() {
                                continue;
                            }
                        })+
                        _ => {}
                    }
                    object.extra.insert(key.into(), value.into());
                }
                Ok(object)
            }

            fn write(&self) -> $crate::Value {
                let mut object = self.extra.clone();
                $(if !self.$field.is_unset() {
                    object.insert($key.into(), self.$field.write());
                })+
                object.into()
            }
        }

        impl From<$name> for $crate::Value {
            fn from(object: $name) -> Self {
                $crate::json::Json::write(&object)
            }
        }

        impl std::str::FromStr for $name {
            type Err = $crate::Error;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                $crate::json::Json::parse(text.as_bytes())
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                $crate::json::Json::write(self).fmt(f)
            }
        }
    };
}
pub(crate) use json_object;
