//! Hive keeps passwords among the properties of a table, a SerDe or a database, and literals in the text of a view.

use crate::build::Context;
use crate::location::{self, Location, MASK, is_secret_name};
use crate::sql::Dialect;
use crate::{Entity, Object, Value};

/// The ends of the names of properties that hold SQL, in lower case. Spark's `dbtable` may be a subquery.
const SQL_PROPERTIES: [&str; 6] = ["query", "dbtable", "sql", "statement", "preactions", "postactions"];

/// For a database, a table or a storage descriptor.
pub(crate) fn without_secrets(mut entity: Entity, context: &Context) -> Entity {
    clean_attributes(&mut entity.attributes, context);
    entity
}

fn clean_attributes(attributes: &mut Object, context: &Context) {
    for (name, value) in attributes {
        match (name.as_str(), value) {
            ("viewOriginalText" | "viewExpandedText", Value::String(sql)) => *sql = context.sql(sql, Dialect::Hive),
            ("location" | "managedLocation", Value::String(uri)) => *uri = Location::parse(uri).to_string(),
            ("serdeInfo" | "attributes", Value::Object(inner)) => clean_attributes(inner, context),
            ("parameters", Value::Object(properties)) => clean_properties(properties, context),
            _ => {}
        }
    }
}

fn clean_properties(properties: &mut Object, context: &Context) {
    for (name, value) in properties {
        let lowercase = name.to_lowercase();
        // A comment is prose for people, and stays as it is.
        if matches!(value, Value::Null) || lowercase == "comment" {
            continue;
        }
        if is_secret_name(name) {
            *value = MASK.into();
            continue;
        }
        let Value::String(text) = value else { continue };
        let is_sql = SQL_PROPERTIES.iter().any(|end| lowercase.ends_with(end)) && text.contains([' ', '(', '\'', '\n']);
        if is_sql {
            // The SQL is run by another database, whose kind is not known.
            *text = context.sql(text, Dialect::Unknown);
        } else {
            *text = location::without_secrets(text).into_owned();
        }
    }
}
