//! Builders: say what a table or a job is, and get entities with the names that Atlas's own hooks
//! give them, so that both merge.
//!
//! ```
//! use atlas_model::build::{Context, Description, Job, Path, hive};
//!
//! let orders = hive::Table::new("sales.orders").with_columns([("id", "bigint"), ("total", "double")]);
//! let load = Job::new("load_orders").with_inputs([Path::new("s3a://drop/orders")]).with_outputs([orders]);
//! // `hook.emit(load)` does this, with the namespace from its settings.
//! let notifications = Description::from(load).notifications(&Context::new("primary", "etl", "worker-1", 0))?;
//! assert!(notifications[0].to_string().contains("sales.orders.total@primary"));
//! # Ok::<(), atlas_model::Error>(())
//! ```
//!
//! A builder sends only what it was told, and Atlas keeps the rest. An empty text clears its value, and a list of
//! columns is whole: Atlas deletes those that it leaves out.

pub(crate) mod column_lineage;
mod context;
pub(crate) mod description;
pub mod falcon;
mod generic;
pub(crate) mod graph;
pub mod hbase;
pub mod hive;
pub mod kafka;
mod path;
pub mod rdbms;
pub mod sqoop;
mod stated;
pub mod storm;
#[cfg(test)]
mod tests;

pub use context::Context;
pub use description::Description;
pub use generic::{Column, Item, Job, Reference};
pub use path::Path;
pub(crate) use stated::Stated;

/// Declares a builder: what `new` takes, then a setter for each text, list and time. Its JSON form,
/// by which other languages and `emit_json` describe it, has the fields' names as keys. A text is a `String`, unless it
/// is declared `as Location`.
macro_rules! builder {
    (@text) => { String };
    (@text $kind:ty) => { $kind };
    (
        $(#[$doc:meta])* $name:ident($($required:ident $(as $required_type:ty)?),+)
        $(texts { $($(#[$text_doc:meta])* $set_text:ident: $text:ident $(as $text_type:ty)?,)+ })?
        $(lists { $($(#[$list_doc:meta])* $set_list:ident: $list:ident of $item:ty,)+ })?
        $(times { $($(#[$time_doc:meta])* $set_time:ident: $time:ident,)+ })?
    ) => {
        $(#[$doc])*
        #[derive(Debug, Clone, PartialEq, Eq, Default)]
        #[must_use]
        pub struct $name {
            $(pub(crate) $required: builder!(@text $($required_type)?),)+
            $($(pub(crate) $text: $crate::build::Stated<builder!(@text $($text_type)?)>,)+)?
            $($(pub(crate) $list: $crate::build::Stated<Vec<$item>>,)+)?
            $($(pub(crate) $time: Option<i64>,)+)?
            pub(crate) extras: $crate::build::graph::Extras,
        }

        impl $name {
            /// With only what it must have.
            pub fn new($($required: impl Into<String>),+) -> Self {
                Self { $($required: From::<String>::from($required.into()),)+ ..Self::default() }
            }

            $($($(#[$text_doc])*
            pub fn $set_text(self, $text: impl Into<String>) -> Self {
                Self { $text: $crate::build::Stated::new(From::<String>::from($text.into())), ..self }
            })+)?

            $($($(#[$list_doc])*
            pub fn $set_list(mut self, $list: impl IntoIterator<Item = impl Into<$item>>) -> Self {
                self.$list.to_mut().extend($list.into_iter().map(Into::into));
                self
            })+)?

            $($($(#[$time_doc])*
            pub fn $set_time(self, $time: i64) -> Self {
                Self { $time: Some($time), ..self }
            })+)?

            /// What it is, for people.
            pub fn with_description(mut self, description: impl Into<String>) -> Self {
                self.extras.description = $crate::build::Stated::new(description.into());
                self
            }

            /// Who answers for it. A Hive table's columns get the same.
            pub fn with_owner(mut self, owner: impl Into<String>) -> Self {
                self.extras.owner = $crate::build::Stated::new(owner.into());
                self
            }

            /// Sets any attribute of its Atlas type.
            pub fn with_attribute(mut self, name: &str, value: impl Into<$crate::Value>) -> Self {
                self.extras.attributes.insert(name.into(), value.into());
                self
            }

            /// Adds a tag, whose type must exist. To an entity that exists, it is added over REST, which needs a login.
            pub fn with_classification(mut self, name: impl Into<String>) -> Self {
                self.extras.classifications.push(name.into());
                self
            }
        }

        impl $crate::build::description::Read for $name {
            fn read(node: $crate::json::Node<'_, '_>) -> Result<Self, $crate::Error> {
                use $crate::build::description::Read;
                use $crate::json::Kind;
                let mut built = Self::default();
                for (key, value) in node.require(Kind::Object)?.members() {
                    match &*key {
                        _ if key == "builder" || value.kind() == Kind::Null => {}
                        $(stringify!($required) => built.$required = Read::read(value)?,)+
                        $($(stringify!($text) => built.$text = Read::read(value)?,)+)?
                        $($(stringify!($list) => built.$list = Read::read(value)?,)+)?
                        $($(stringify!($time) => built.$time = Some($crate::json::Json::read(value)?),)+)?
                        "description" => built.extras.description = Read::read(value)?,
                        "owner" => built.extras.owner = Read::read(value)?,
                        "attributes" => built.extras.attributes = $crate::json::Json::read(value)?,
                        "classifications" => built.extras.classifications = Read::read(value)?,
                        _ => return Err(value.error("is not a field of this builder")),
                    }
                }
                $(node.field(stringify!($required)).ok_or_else(|| node.missing(stringify!($required)))?;)+
                Ok(built)
            }
        }
    };
}
use builder;
