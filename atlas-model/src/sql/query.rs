//! What a query reads, and what its columns are called, as far as that is sure.

use std::collections::BTreeSet;

use super::Dialect;
use super::items::{Cursor, Item, TableName};

const SET_OPERATORS: [&str; 4] = ["union", "intersect", "except", "minus"];
const AFTER_FROM: [&str; 17] = [
    "where",
    "group",
    "order",
    "having",
    "limit",
    "window",
    "qualify",
    "union",
    "intersect",
    "except",
    "minus",
    "select",
    "set",
    "when",
    "view",
    "cluster",
    "distribute",
];
/// How many common table expressions a `*` is followed through.
const MAX_STEPS: usize = 64;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Query {
    pub tables: Vec<TableName>,
    /// Its result's columns. `None` if a `*` hides their places.
    pub values: Option<Vec<Value>>,
    /// It is one `SELECT`, with no other inside it.
    pub is_plain: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Value {
    pub name: ValueName,
    /// The column that it is, if it is no more than a column.
    pub copy_of: Option<String>,
    /// The words in it that may be columns.
    pub words: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum ValueName {
    Given(String),
    /// An expression with no alias.
    None,
    /// Its last word may be an alias, or a part of the expression, as in `a + interval 1 day`.
    Unsure,
}

impl Query {
    pub(crate) fn read(items: &[Item], dialect: Dialect) -> Self {
        let mut finder = TableFinder::default();
        finder.clauses(items, false);
        let is_plain = finder.selects == 1;
        Self { tables: finder.into_tables(dialect), values: values_of(items), is_plain }
    }

    /// The names of its columns, if it names them all.
    pub(crate) fn names(&self) -> Option<Vec<String>> {
        let name = |value: &Value| if let ValueName::Given(name) = &value.name { Some(name.clone()) } else { None };
        self.values.as_ref()?.iter().map(name).collect()
    }
}

/// What a statement names, at any depth.
#[derive(Default)]
struct TableFinder {
    tables: Vec<FoundTable>,
    aliases: BTreeSet<String>,
    common_tables: BTreeSet<String>,
    selects: usize,
}

/// A name in the place of a table.
struct FoundTable {
    name: TableName,
    /// Whether its first part is in quotes.
    is_quoted: bool,
}

impl TableFinder {
    /// With `is_joined`, the items are in the place of a table, as in `FROM (a JOIN b)`.
    fn clauses(&mut self, items: &[Item], is_joined: bool) {
        // Without one of these, a `FROM` belongs to a function such as `extract`.
        let has_clauses = items.iter().any(|item| item.is_any(&["select", "delete", "update", "merge"]));
        let mut is_in_from = is_joined && !has_clauses;
        let mut expects_table = is_in_from;
        let mut cursor = Cursor(items);
        loop {
            if std::mem::take(&mut expects_table) {
                self.table(&mut cursor);
            }
            self.note_common_table(cursor);
            if cursor.take_any(&["is distinct from", "is not distinct from"]) {
                continue;
            }
            let Some(item) = cursor.next() else { return };
            if let Item::Group(inner) = item {
                self.clauses(inner, false);
            }
            if item.is("select") {
                self.selects += 1;
            }
            if has_clauses && item.is("from") {
                is_in_from = true;
            } else if is_in_from && item.is_any(&AFTER_FROM) {
                is_in_from = false;
            }
            expects_table = is_in_from && item.is_any(&["from", "join", ","]);
        }
    }

    fn table(&mut self, cursor: &mut Cursor<'_>) {
        cursor.take_any(&["lateral", "only"]);
        let is_quoted = matches!(cursor.0.first(), Some(Item::Word(word)) if word.is_quoted);
        if let Some(inner) = cursor.group() {
            self.clauses(inner, true);
        } else if let Some(name) = cursor.name() {
            match cursor.group() {
                Some(arguments) => self.clauses(arguments, false),
                None => self.tables.push(FoundTable { name, is_quoted }),
            }
        }
        let mut ahead = *cursor;
        ahead.take("as");
        if let Some(alias) = ahead.word() {
            self.aliases.insert(alias.text.to_lowercase());
        }
    }

    fn note_common_table(&mut self, mut cursor: Cursor<'_>) {
        if cursor.take_any(&["with recursive", "with", ","])
            && let Some(common) = common_table(&mut cursor)
        {
            self.common_tables.insert(common.name.to_lowercase());
        }
    }

    fn into_tables(self, dialect: Dialect) -> Vec<TableName> {
        // These read a nested field like a table, as in `FROM orders o, o.items`.
        let has_nested_fields = matches!(dialect, Dialect::BigQuery | Dialect::Redshift);
        let is_table = |found: &FoundTable| match &found.name.0[..] {
            [only] => !self.common_tables.contains(&only.to_lowercase()),
            [first, ..] => found.is_quoted || !has_nested_fields || !self.aliases.contains(&first.to_lowercase()),
            [] => false,
        };
        self.tables.into_iter().filter(is_table).map(|found| found.name).collect()
    }
}

#[derive(Clone, Copy)]
struct CommonTable<'i> {
    name: &'i str,
    renames_columns: bool,
    body: &'i [Item],
}

fn common_table<'i>(cursor: &mut Cursor<'i>) -> Option<CommonTable<'i>> {
    let name = &cursor.word()?.text;
    let renames_columns = cursor.group().is_some();
    if !cursor.take_any(&["as not materialized", "as materialized", "as"]) {
        return None;
    }
    Some(CommonTable { name, renames_columns, body: cursor.group()? })
}

/// Moves past a `WITH` clause, if one comes next.
pub(crate) fn skip_common_tables(cursor: &mut Cursor<'_>) -> Option<()> {
    read_common_tables(cursor, &mut Vec::new())
}

fn read_common_tables<'i>(cursor: &mut Cursor<'i>, known: &mut Vec<CommonTable<'i>>) -> Option<()> {
    let mut has_more = cursor.take_any(&["with recursive", "with"]);
    while has_more {
        known.push(common_table(cursor)?);
        has_more = cursor.take(",");
    }
    Some(())
}

fn values_of(mut items: &[Item]) -> Option<Vec<Value>> {
    let mut common_tables = Vec::new();
    for _ in 0..MAX_STEPS {
        let mut cursor = Cursor(items);
        read_common_tables(&mut cursor, &mut common_tables)?;
        // A union by name has the columns of both sides, and a pipe may do anything.
        if cursor.has("by name") || cursor.has("|>") {
            return None;
        }
        if let Some(inner) = cursor.group() {
            items = inner;
            continue;
        }
        let list = select_list(&mut cursor)?;
        if !matches!(list, [star] if star.is("*")) {
            return list.split(|item| item.is(",")).map(value_of).collect();
        }
        // dbt's style guide ends each model with `SELECT *` from a common table.
        let source = only_source(cursor)?;
        let at = common_tables.iter().rposition(|common| common.name.eq_ignore_ascii_case(source))?;
        if common_tables[at].renames_columns {
            return None;
        }
        items = common_tables[at].body;
        common_tables.truncate(at);
    }
    None
}

fn select_list<'i>(cursor: &mut Cursor<'i>) -> Option<&'i [Item]> {
    if !cursor.take("select") || cursor.take_any(&["as", "top"]) {
        return None;
    }
    if cursor.take("distinct on") {
        cursor.group()?;
    }
    cursor.take_any(&["distinct", "all"]);
    let start = cursor.0;
    loop {
        let passed =
            cursor.until(&["from", "where", "union", "intersect", "except", "minus", "order", "limit", "into"]);
        // The `FROM` of `IS DISTINCT FROM` does not end the list.
        let follows_distinct = passed.last().is_some_and(|last| last.is("distinct"));
        if !follows_distinct || !cursor.take("from") {
            break;
        }
    }
    let list = &start[..start.len() - cursor.0.len()];
    // `* EXCEPT (a)` is no set operation.
    if cursor.0.first().is_some_and(|next| next.is("except")) && list.last().is_some_and(|last| last.is("*")) {
        return None;
    }
    Some(list.strip_suffix(&[Item::Mark(",".into())]).unwrap_or(list))
}

/// The one name after `FROM`, if nothing is joined to it.
fn only_source(mut cursor: Cursor<'_>) -> Option<&str> {
    if !cursor.take("from") {
        return None;
    }
    let source = &cursor.word()?.text;
    let ends = [&SET_OPERATORS[..], &["where", "order", "limit", "qualify"]].concat();
    let mut alias = Cursor(cursor.until(&ends));
    alias.take("as");
    alias.word();
    alias.is_at_end().then_some(source)
}

/// `None` for a `*`, and for what stands for several columns as that does.
fn value_of(items: &[Item]) -> Option<Value> {
    let is_star = |at: usize| items[at].is("*") && (at == 0 || items[at - 1].is("."));
    if items.first().is_none_or(|first| first.is("columns")) || (0..items.len()).any(is_star) {
        return None;
    }
    let (expression, name) = match items {
        [.., keyword, Item::Group(_)] if keyword.is("as") => return None,
        [expression @ .., keyword, Item::Word(alias)] if keyword.is("as") => {
            (expression, ValueName::Given(alias.text.clone()))
        }
        _ if column_of(items).is_some() => (items, column_of(items).map_or(ValueName::Unsure, ValueName::Given)),
        [expression @ .., Item::Word(alias)] if !alias.is_keyword && ends_expression(expression) => {
            (expression, ValueName::Given(alias.text.clone()))
        }
        // SQL Server's `alias = value`.
        [Item::Word(_), equals, ..] if equals.is("=") => (items, ValueName::Unsure),
        [.., mark @ Item::Mark(_), Item::Word(_)] if !ends_expression(std::slice::from_ref(mark)) => {
            (items, ValueName::None)
        }
        [.., last @ Item::Word(_)] if !last.is_any(&["end", "null"]) => (items, ValueName::Unsure),
        _ => (items, ValueName::None),
    };
    let mut words = Vec::new();
    collect_words(expression, &mut words);
    Some(Value { name, copy_of: column_of(expression), words })
}

/// The last part of `a` or `t.a`, if that is all.
fn column_of(items: &[Item]) -> Option<String> {
    if matches!(items, [only] if only.is_any(&["null", "true", "false"])) {
        return None;
    }
    let mut cursor = Cursor(items);
    let TableName(mut parts) = cursor.name()?;
    if cursor.is_at_end() { parts.pop() } else { None }
}

/// Whether a word that follows these can only be an alias.
fn ends_expression(items: &[Item]) -> bool {
    match items.last() {
        Some(Item::Mark(mark)) => mark == "?" || mark.starts_with(|c: char| c.is_ascii_digit()),
        Some(last @ Item::Word(word)) => {
            !word.is_keyword || last.is("end") || (items.len() > 1 && column_of(items).is_some())
        }
        Some(Item::Group(_) | Item::Text(_)) => true,
        None => false,
    }
}

fn collect_words(items: &[Item], words: &mut Vec<String>) {
    for (at, item) in items.iter().enumerate() {
        let next = items.get(at + 1);
        match item {
            Item::Group(inner) => collect_words(inner, words),
            Item::Word(_) if next.is_some_and(|next| matches!(next, Item::Group(_)) || next.is(".")) => {}
            Item::Word(word) => words.push(word.text.clone()),
            _ => {}
        }
    }
}
