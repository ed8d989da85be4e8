//! Relational databases and warehouses. Atlas has no hook for them, and so no rule: an instance is `host:port`, a
//! database `db@host:port`, and a table `db.table@host:port`, on every cluster alike.

mod names;

pub(crate) use names::{Names, canonical_host};

use super::graph::{Build, Graph, malformed, named, required};
use super::{Column, builder};
use crate::error::quoted;
use crate::location::Location;
use crate::sql::Dialect;
use crate::{Entity, Error, ObjectId};

const COLUMNS: &str = "rdbms_table_columns";
const FOREIGN_KEYS: &str = "rdbms_table_foreign_key";

builder! {
    /// A table, by its database's URL, such as `postgresql://db1:5432/shop`, and a name such as
    /// `public.orders`. The URL may start with `jdbc:`. A login or options in it are left out.
    ///
    /// OpenLineage's namespace and name do as well, such as `snowflake://org-account` or `bigquery`, with
    /// `shop.public.orders`.
    Table(url as Location, name)
    texts {
        /// What it holds.
        with_comment: comment,
        /// Makes it a view of this SQL. The type has no attribute for that, so it goes after its description.
        with_view_text: view_text,
    }
    lists {
        /// Adds columns. Give all or none: Atlas deletes those that are left out.
        with_columns: columns of Column,
        /// Adds foreign keys. Give all or none; an empty list says that it has none.
        with_foreign_keys: foreign_keys of ForeignKey,
    }
}

builder! {
    /// A foreign key, with the table that it refers to. That is named as its own table is, by the same URL.
    ForeignKey(name, referenced_table)
    lists {
        /// Adds its own table's columns.
        with_columns: columns of String,
        /// Adds the columns that those refer to.
        with_referenced_columns: referenced_columns of String,
    }
}

impl Table {
    pub(crate) fn names(&self) -> Result<Names, Error> {
        let wanted = "a database's URL, such as postgresql://host:5432/db";
        let name = required(&self.name, "a table's name")?;
        Names::of(&self.url, name).ok_or_else(|| malformed(&self.url.to_string(), wanted))
    }

    /// The same table, and the same referenced ones, under other names.
    pub(crate) fn renamed(&self, rename: impl Fn(Names) -> Result<Names, Error>) -> Result<Self, Error> {
        let names = self.names()?;
        let new_names = rename(names.clone())?;
        if new_names == names {
            return Ok(self.clone());
        }
        let mut table = Self { url: Location::parse(&new_names.namespace()), name: new_names.path(), ..self.clone() };
        if !self.foreign_keys.is_empty() {
            for key in table.foreign_keys.to_mut() {
                key.referenced_table = rename(self.referenced_names(key)?)?.path();
            }
        }
        Ok(table)
    }

    fn referenced_names(&self, key: &ForeignKey) -> Result<Names, Error> {
        Self { url: self.url.clone(), name: key.referenced_table.clone(), ..Self::default() }.names()
    }

    fn add_foreign_key(&self, key: &ForeignKey, table: &ObjectId, graph: &mut Graph<'_>) -> Result<ObjectId, Error> {
        let names = self.names()?;
        let name = required(&key.name, "a foreign key's name")?;
        let mut own_columns = Vec::new();
        for column in key.columns.iter() {
            let id = graph.find("rdbms_column", &names.qualified_column(&names.column_name(column)));
            if id.guid.is_none() {
                return Err(Error::invalid(format!("{} has no column {}", quoted(&self.name), quoted(column))));
            }
            own_columns.push(id);
        }
        let referenced_names = self.referenced_names(key)?;
        let referenced_table = referenced_names.add_table(graph)?;
        let mut referenced_columns = Vec::new();
        for column in key.referenced_columns.iter() {
            referenced_columns.push(graph.add(column_entity(&referenced_names, column, &referenced_table)?)?);
        }
        let entity = named("rdbms_foreign_key", names.qualified_column(name), name)
            .with_link("table", table, FOREIGN_KEYS)
            .with_links("key_columns", own_columns, "rdbms_foreign_key_key_columns")
            .with_link("references_table", &referenced_table, "rdbms_foreign_key_table_references")
            .with_links("references_columns", referenced_columns, "rdbms_foreign_key_column_references");
        graph.add(entity.with_extras(&key.extras))
    }
}

fn column_entity(names: &Names, given: &str, table: &ObjectId) -> Result<Entity, Error> {
    let name = names.column_name(required(given, "a column's name")?);
    Ok(named("rdbms_column", names.qualified_column(&name), &name).with_link("table", table, COLUMNS))
}

impl Build for Table {
    fn build(&self, graph: &mut Graph<'_>) -> Result<ObjectId, Error> {
        let names = self.names()?;
        let id = names.add_table(graph)?;
        let mut table = named("rdbms_table", names.qualified_table(), "").with_stated("comment", &self.comment);
        let mut columns = Vec::new();
        for column in self.columns.iter() {
            let entity = column_entity(&names, &column.name, &id)?
                .with_text("data_type", &column.data_type)
                .with_stated("comment", &column.comment);
            columns.push(graph.add(entity.with_extras(&column.extras))?);
        }
        if !columns.is_empty() {
            table = table.with_links("columns", columns, COLUMNS);
        }
        if let Some(keys) = self.foreign_keys.given() {
            let keys = keys.iter().map(|key| self.add_foreign_key(key, &id, graph)).collect::<Result<_, _>>()?;
            table = table.with_links("foreign_keys", keys, FOREIGN_KEYS);
        }
        if !self.view_text.is_empty() {
            table = table.with_attribute("type", "VIEW");
        }
        let view_text = graph.context.sql(&self.view_text, Dialect::named(names.kind()));
        graph.add(table.with_extras(&self.extras).with_more_description(view_text.trim()))
    }
}
