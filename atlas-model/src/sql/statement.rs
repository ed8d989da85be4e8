//! One statement: what it does to which table. One of a kind that is not listed here is not understood.

use super::Dialect;
use super::alter::read_alter;
use super::items::{Cursor, Item, TableName};
use super::query::{Query, skip_common_tables};

/// These change no table's name or columns, and move no data from one table to another.
const UPKEEP: [&str; 32] = [
    "analyze",
    "vacuum",
    "optimize",
    "truncate",
    "delete",
    "msck",
    "grant",
    "revoke",
    "commit",
    "start transaction",
    "begin transaction",
    "lock",
    "show",
    "describe",
    "create index",
    "create unique index",
    "create schema",
    "create database",
    "create namespace",
    "create sequence",
    "drop index",
    "drop sequence",
    "drop schema",
    "drop database",
    "drop namespace",
    "alter session",
    "alter index",
    "use warehouse",
    "use role",
    "use secondary",
    "checkpoint",
    "uncache",
];
const CREATE_OPTIONS: [&str; 10] = [
    "external",
    "transient",
    "unlogged",
    "secure",
    "global",
    "local",
    "recursive",
    "multiset",
    "iceberg",
    "transactional",
];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum TableKind {
    Table,
    View,
    MaterializedView,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Creation {
    /// With `OR REPLACE`, or where the name was free.
    Anew,
    /// The table may have been there, with other columns.
    IfAbsent,
    Temporary,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum ColumnChange {
    /// Or given another type.
    Added {
        name: String,
        data_type: String,
    },
    Renamed {
        from: String,
        to: String,
    },
    Dropped(String),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Insert {
    pub table: TableName,
    /// Empty if they are all of the table's.
    pub columns: Vec<String>,
    /// Its values go to columns by their names, and not by their places.
    pub is_by_name: bool,
    /// `None` for `VALUES`.
    pub query: Option<Query>,
    /// It is an `INSERT OVERWRITE` that names no partition.
    pub replaces_all: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Statement {
    Create {
        table: TableName,
        kind: TableKind,
        creation: Creation,
        columns: Vec<String>,
        query: Option<Query>,
    },
    Drop {
        table: TableName,
        kind: TableKind,
        is_temporary: bool,
    },
    Rename {
        from: TableName,
        to: TableName,
    },
    ChangeColumn {
        table: TableName,
        change: ColumnChange,
    },
    /// Of a table, or of one of its columns.
    Comment {
        table: TableName,
        column: Option<String>,
        text: String,
    },
    Insert(Insert),
    Select(Query),
    /// `MERGE`, `COPY`, `LOAD` or `REFRESH`.
    Load(Query),
    Update(Query),
    /// From here on, a short name may be in any schema; or with a name, in any database or catalog.
    Use(Option<TableName>),
    Upkeep,
}

/// One statement may stand for several, as a `DROP` of two tables does.
pub(crate) fn read(items: &[Item], dialect: Dialect) -> Option<Vec<Statement>> {
    let (first, rest) = items.split_first()?;
    // SQL Server needs no `;`, so a later `CREATE` would be the start of another statement.
    if rest.iter().any(|item| item.is("create")) && !first.is_any(&["grant", "revoke", "show"]) {
        return None;
    }
    let mut cursor = Cursor(items);
    skip_common_tables(&mut cursor)?;
    let statement = if cursor.take_any(&UPKEEP) || matches!(items, [only] if only.is_any(&["begin", "end"])) {
        Statement::Upkeep
    } else if cursor.take_any(&["create", "replace"]) {
        return read_create(cursor, dialect);
    } else if cursor.take("drop") {
        return read_drop(cursor);
    } else if cursor.take("alter") {
        return read_alter(cursor, dialect);
    } else if cursor.take("rename table") {
        return cursor.0.split(|item| item.is(",")).map(|pair| read_pair(Cursor(pair))).collect();
    } else if cursor.take("comment on") {
        read_comment(cursor).unwrap_or(Statement::Upkeep)
    } else if cursor.take("insert") {
        read_insert(cursor, items, dialect)?
    } else if cursor.take_any(&["merge", "copy", "load data", "unload", "refresh"]) {
        Statement::Load(Query::read(items, dialect))
    } else if cursor.take("update") {
        Statement::Update(Query::read(items, dialect))
    } else if cursor.take_any(&["use schema", "use namespace"]) {
        Statement::Use(cursor.name().filter(|name| name.0.len() > 1))
    } else if cursor.take_any(&["use database", "use catalog", "set catalog", "use"]) {
        read_use_database(cursor, dialect)
    } else if cursor.take("set") {
        let names_schema = cursor.0.iter().any(|item| item.is_any(&["search_path", "schema"]));
        if names_schema { Statement::Use(None) } else { Statement::Upkeep }
    } else if cursor.take("select") || cursor.group().is_some() {
        let query = Query::read(items, dialect);
        if cursor.has("into") { read_select_into(cursor, query, dialect)? } else { Statement::Select(query) }
    } else {
        return None;
    };
    // These are not read to their end, so another statement could hide in them.
    let is_read_in_part = matches!(statement, Statement::Upkeep | Statement::Use(_));
    if is_read_in_part && may_hold_another_statement(first, rest) {
        return None;
    }
    Some(vec![statement])
}

fn may_hold_another_statement(first: &Item, rest: &[Item]) -> bool {
    let starts_another =
        |item: &Item| item.is_any(&["insert", "merge", "update", "exec", "execute", "drop", "alter", "select"]);
    rest.iter().any(starts_another) && !first.is_any(&["grant", "revoke", "show", "lock"])
}

fn read_use_database(mut cursor: Cursor<'_>, dialect: Dialect) -> Statement {
    // MySQL's database is the first of a name's two parts, as a schema is elsewhere.
    if dialect == Dialect::MySql {
        return Statement::Use(None);
    }
    let database = cursor.name().unwrap_or(TableName(Vec::new()));
    Statement::Use(Some(database))
}

/// `SELECT INTO` makes a table in only some dialects. In the others it fills a variable or a file.
fn read_select_into(mut cursor: Cursor<'_>, query: Query, dialect: Dialect) -> Option<Statement> {
    if !matches!(dialect, Dialect::Postgres | Dialect::Redshift | Dialect::SqlServer) {
        return None;
    }
    cursor.until(&["into"]);
    cursor.take("into");
    let is_temporary = cursor.take_any(&["temporary", "temp"]);
    cursor.take("unlogged");
    cursor.take("table");
    let table = cursor.name()?;
    let creation = if is_temporary || table.0[0].starts_with('#') { Creation::Temporary } else { Creation::Anew };
    Some(Statement::Create { table, kind: TableKind::Table, creation, columns: Vec::new(), query: Some(query) })
}

pub(super) fn read_kind(cursor: &mut Cursor<'_>) -> Option<TableKind> {
    if cursor.take("table") {
        Some(TableKind::Table)
    } else if cursor.take("view") {
        Some(TableKind::View)
    } else if cursor.take("materialized view") {
        Some(TableKind::MaterializedView)
    } else {
        None
    }
}

fn read_create(mut cursor: Cursor<'_>, dialect: Dialect) -> Option<Vec<Statement>> {
    let mut creation = Creation::Anew;
    cursor.take_any(&["or replace", "or alter"]);
    loop {
        if cursor.take_any(&["temporary", "temp", "volatile"]) {
            creation = Creation::Temporary;
        } else if !cursor.take_any(&CREATE_OPTIONS) {
            break;
        }
    }
    let kind = read_kind(&mut cursor)?;
    let is_conditional = cursor.take("if not exists");
    if is_conditional && creation == Creation::Anew {
        creation = Creation::IfAbsent;
    }
    let table = cursor.name()?;
    let columns = cursor.group().map(first_words).unwrap_or_default();
    let mut comment = None;
    let mut query = None;
    while let Some(item) = cursor.next() {
        let Some(next) = cursor.0.first() else { break };
        if item.is("comment")
            && let Item::Text(text) = next
        {
            comment = Some(text.clone());
        } else if item.is("as") && (next.is_any(&["select", "with"]) || matches!(next, Item::Group(_))) {
            query = Some(Query::read(cursor.0, dialect));
            break;
        }
    }
    let mut statements = vec![Statement::Create { table: table.clone(), kind, creation, columns, query }];
    if creation == Creation::Anew
        && let Some(text) = comment
    {
        statements.push(Statement::Comment { table, column: None, text });
    }
    Some(statements)
}

fn first_words(list: &[Item]) -> Vec<String> {
    definitions(list).filter_map(|definition| Some(Cursor(definition).word()?.text.clone())).collect()
}

/// Splits at the commas that are not inside a type such as `map<int,int>`.
pub(super) fn definitions(list: &[Item]) -> impl Iterator<Item = &[Item]> {
    let mut depth = 0_usize;
    list.split(move |item| {
        if let Item::Mark(mark) = item {
            depth = (depth + mark.matches('<').count()).saturating_sub(mark.matches('>').count());
        }
        depth == 0 && item.is(",")
    })
}

fn read_drop(mut cursor: Cursor<'_>) -> Option<Vec<Statement>> {
    let is_temporary = cursor.take_any(&["temporary", "temp"]);
    cursor.take("external");
    let kind = read_kind(&mut cursor)?;
    cursor.take("if exists");
    let mut drops = vec![Statement::Drop { table: cursor.name()?, kind, is_temporary }];
    while cursor.take(",") {
        drops.push(Statement::Drop { table: cursor.name()?, kind, is_temporary });
    }
    while cursor.take_any(&["cascade", "constraints", "restrict", "purge", "sync"]) {}
    cursor.is_at_end().then_some(drops)
}

fn read_pair(mut cursor: Cursor<'_>) -> Option<Statement> {
    let from = cursor.name()?;
    if !cursor.take("to") {
        return None;
    }
    let to = cursor.name()?;
    cursor.is_at_end().then_some(Statement::Rename { from, to })
}

fn read_comment(mut cursor: Cursor<'_>) -> Option<Statement> {
    let is_on_column = cursor.take("column");
    if !is_on_column {
        read_kind(&mut cursor)?;
    }
    let mut table = cursor.name()?;
    let column = if is_on_column { Some(table.0.pop()?) } else { None };
    // An empty name would fit every table.
    if table.0.is_empty() {
        return None;
    }
    match cursor.0 {
        [keyword, Item::Text(text)] if keyword.is("is") => {
            Some(Statement::Comment { table, column, text: text.clone() })
        }
        _ => None,
    }
}

/// `whole` has any `WITH` clause before the `INSERT` too.
fn read_insert(mut cursor: Cursor<'_>, whole: &[Item], dialect: Dialect) -> Option<Statement> {
    let is_overwrite = cursor.take("overwrite");
    cursor.take_any(&["ignore", "or replace", "or ignore"]);
    if cursor.take_any(&["directory", "local directory"]) {
        return Some(Statement::Load(Query::read(whole, dialect)));
    }
    cursor.take("into");
    cursor.take("table");
    let table = cursor.name()?;
    let names_partition = cursor.take("partition") && cursor.group().is_some();
    if cursor.take("as") {
        cursor.word()?;
    }
    let columns = read_column_list(&mut cursor);
    let is_by_name = cursor.take("by name");
    let query = if cursor.take_any(&["values", "default values"]) {
        None
    } else {
        let tables = Query::read(whole, dialect).tables;
        Some(Query { tables, ..Query::read(cursor.0, dialect) })
    };
    let replaces_all = is_overwrite && !names_partition;
    Some(Statement::Insert(Insert { table, columns, is_by_name, query, replaces_all }))
}

/// Moves past the brackets that come next, unless they hold a query.
fn read_column_list(cursor: &mut Cursor<'_>) -> Vec<String> {
    let mut ahead = *cursor;
    let Some(list) = ahead.group() else { return Vec::new() };
    if list.first().is_some_and(|first| first.is_any(&["select", "with"])) {
        return Vec::new();
    }
    *cursor = ahead;
    first_words(list)
}
