//! What an `ALTER TABLE` or an `ALTER VIEW` does to a table's name and columns.

use super::Dialect;
use super::items::{Cursor, Item, TableName};
use super::query::Query;
use super::statement::{ColumnChange, Creation, Statement, TableKind, definitions, read_kind};

/// With these, two tables change places or rows, or the columns are all replaced.
const NOT_UNDERSTOOD: [&str; 9] =
    ["swap", "set schema", "replace columns", "append", "attach", "exchange", "switch", "move", "replace partition"];
/// After `ADD` or `DROP`, these are no column's name.
const NOT_COLUMNS: [&str; 21] = [
    "constraint",
    "primary",
    "foreign",
    "unique",
    "check",
    "index",
    "key",
    "partition",
    "partitions",
    "if",
    "branch",
    "tag",
    "fulltext",
    "identifier",
    "feature",
    "row",
    "search",
    "clustering",
    "aggregation",
    "projection",
    "period",
];
/// These end a column's type.
const AFTER_TYPE: [&str; 15] = [
    "comment",
    "default",
    "not",
    "null",
    "first",
    "after",
    "primary",
    "references",
    "unique",
    "check",
    "generated",
    "collate",
    "constraint",
    "using",
    "options",
];

pub(crate) fn read_alter(mut cursor: Cursor<'_>, dialect: Dialect) -> Option<Vec<Statement>> {
    read_kind(&mut cursor)?;
    cursor.take("if exists");
    cursor.take("only");
    let table = cursor.name()?;
    if cursor.take("as") {
        let query = Some(Query::read(cursor.0, dialect));
        let view =
            Statement::Create { table, kind: TableKind::View, creation: Creation::Anew, columns: Vec::new(), query };
        return Some(vec![view]);
    }
    if cursor.take_any(&["rename to", "rename as"]) {
        let to = cursor.name()?;
        return cursor.is_at_end().then(|| vec![Statement::Rename { from: table, to }]);
    }
    if cursor.take_any(&NOT_UNDERSTOOD) {
        return None;
    }
    let mut actions = Actions::default();
    for action in definitions(cursor.0) {
        actions.read(Cursor(action))?;
    }
    if actions.changes.is_empty() {
        return Some(vec![Statement::Upkeep]);
    }
    Some(actions.changes.into_iter().map(|change| Statement::ChangeColumn { table: table.clone(), change }).collect())
}

/// `ADD` and `DROP` go on behind a comma.
#[derive(Clone, Copy)]
enum Verb {
    Add,
    Drop,
}

/// The actions of one statement, which are separated by commas.
#[derive(Default)]
struct Actions {
    changes: Vec<ColumnChange>,
    /// The verb that a next action without one has.
    open_verb: Option<Verb>,
}

impl Actions {
    /// `None` if the action is not understood.
    fn read(&mut self, mut cursor: Cursor<'_>) -> Option<()> {
        let earlier = self.open_verb.take();
        let verb = if cursor.take("add") {
            Verb::Add
        } else if cursor.take("drop") {
            Verb::Drop
        } else if cursor.0.first()?.is_any(&["rename", "change", "alter", "modify", "set", "owner"]) {
            return read_change(cursor, &mut self.changes);
        } else if let Some(verb) = earlier {
            verb
        } else {
            return Some(());
        };
        let names_column = cursor.take_any(&["column", "columns"]);
        if names_column {
            cursor.take_any(&["if not exists", "if exists"]);
        } else if cursor.0.first()?.is_any(&NOT_COLUMNS) {
            return Some(());
        }
        let list = cursor.group().unwrap_or(cursor.0);
        for definition in definitions(list) {
            self.add_or_drop(verb, Cursor(definition))?;
        }
        self.open_verb = Some(verb);
        Some(())
    }

    fn add_or_drop(&mut self, verb: Verb, mut definition: Cursor<'_>) -> Option<()> {
        let TableName(parts) = definition.name()?;
        // A longer name is that of a field inside a column.
        let [name] = &parts[..] else { return Some(()) };
        let change = match verb {
            Verb::Add => ColumnChange::Added { name: name.clone(), data_type: type_of(definition) },
            Verb::Drop => {
                definition.take_any(&["cascade", "restrict"]);
                if !definition.is_at_end() {
                    return None;
                }
                ColumnChange::Dropped(name.clone())
            }
        };
        self.changes.push(change);
        Some(())
    }
}

fn read_change(mut cursor: Cursor<'_>, changes: &mut Vec<ColumnChange>) -> Option<()> {
    let verb = cursor.next()?;
    let names_column = cursor.take("column");
    if verb.is_any(&["set", "owner"]) || (!names_column && cursor.0.first()?.is_any(&NOT_COLUMNS)) {
        return Some(());
    }
    cursor.take("if exists");
    let TableName(parts) = cursor.name()?;
    let [name] = &parts[..] else { return Some(()) };
    if verb.is("rename") {
        if !cursor.take("to") {
            return None;
        }
        let to = cursor.word()?.text.clone();
        changes.push(ColumnChange::Renamed { from: name.clone(), to });
    } else if cursor.take_any(&["set data type", "type"])
        || (verb.is("modify") && !cursor.0.first()?.is_any(&["set", "unset", "drop"]))
    {
        changes.push(ColumnChange::Added { name: name.clone(), data_type: type_of(cursor) });
    } else if verb.is("change") && !cursor.0.first()?.is_any(&["comment", "first", "after", "set", "drop"]) {
        let to = cursor.word()?.text.clone();
        changes.push(ColumnChange::Renamed { from: name.clone(), to: to.clone() });
        changes.push(ColumnChange::Added { name: to, data_type: type_of(cursor) });
    }
    Some(())
}

fn type_of(mut cursor: Cursor<'_>) -> String {
    let items = cursor.until(&AFTER_TYPE);
    // Trino's properties of a column follow `WITH`, and so does a time zone.
    let end = items.windows(2).position(|pair| pair[0].is("with") && matches!(pair[1], Item::Group(_)));
    text_of(&items[..end.unwrap_or(items.len())])
}

fn text_of(items: &[Item]) -> String {
    let mut text = String::new();
    for item in items {
        match item {
            Item::Word(word) if text.ends_with(|c: char| c.is_alphanumeric() || c == ')') => {
                text.extend([" ", &word.text])
            }
            Item::Word(word) => text.push_str(&word.text),
            Item::Mark(mark) => text.push_str(mark),
            Item::Group(inner) if inner.is_empty() => text.push_str("[]"),
            Item::Group(inner) => text.extend(["(", &text_of(inner), ")"]),
            Item::Text(_) => text.push('?'),
        }
    }
    text
}
