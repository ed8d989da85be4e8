//! What a job's SQL says of its tables, for the senders whose facets do not.

use std::collections::BTreeSet;
use std::ops::ControlFlow;
use std::sync::mpsc;
use std::time::Duration;

use sqlparser::ast::{
    AlterTableOperation, Cte, Expr, Ident, ObjectName, ObjectType, Query, RenameTableNameKind, Select, SelectItem,
    SetExpr, Statement, TableFactor, TableObject, Use, Visit, Visitor,
};
use sqlparser::dialect::{GenericDialect, dialect_from_str};
use sqlparser::parser::Parser;

/// Longer SQL is not read.
const MAX_BYTES: usize = 64 << 10;
const MAX_STATEMENTS: usize = 200;
/// `1+1+...` is a tree as deep as it is long, and the host's stack may be small. Only the pages that are used take memory.
const STACK_PER_SQL_BYTE: usize = 16 << 10;
const MIN_STACK_BYTES: usize = 32 << 20;
const TIMEOUT: Duration = Duration::from_secs(5);

/// The parts of a table's name, in lower case.
pub type TableName = Vec<String>;

/// What has become of a table when the last statement has run.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Fate {
    /// As a `TABLE`, a `VIEW` or a `MATERIALIZED VIEW`; or, if empty, by putting another in its place.
    Created(&'static str),
    /// A column's type may have changed.
    Altered,
    Dropped,
    RenamedFrom(TableName),
    Temporary,
}

#[derive(Debug, Default)]
pub struct Script {
    pub fates: Vec<(TableName, Fate)>,
    /// All the tables that it names.
    pub tables: Vec<TableName>,
    /// The same in the case that the database sees, without the nested fields that are read like tables.
    pub spelt_tables: Vec<Vec<String>>,
    /// The columns of its result, if it is one query that names them all.
    pub selected: Option<Vec<Ident>>,
    /// Its statements that take values from tables.
    pub flows: Vec<Flow>,
    /// Whether it has changed the schema in which a bare name is looked up.
    has_changed_schema: bool,
}

#[derive(Debug)]
pub struct Flow {
    /// Where the values go, if it is an `INSERT` or a `CREATE`.
    pub table: Option<TableName>,
    /// If it is an `INSERT` that matches values to columns by their place.
    pub insert: Option<Insert>,
}

#[derive(Debug)]
pub struct Insert {
    /// Empty if they are all of the table's.
    pub columns: Vec<String>,
    /// The name of each value, in lower case, as far as that is sure. OpenLineage numbers those without one, from `_0`.
    pub values: Vec<Option<String>>,
}

/// What the statements name, at any depth.
#[derive(Default)]
struct Mentions {
    tables: Vec<ObjectName>,
    aliases: BTreeSet<String>,
    selects: usize,
}

impl Visitor for Mentions {
    type Break = ();

    fn pre_visit_relation(&mut self, name: &ObjectName) -> ControlFlow<()> {
        self.tables.push(name.clone());
        ControlFlow::Continue(())
    }

    fn pre_visit_table_factor(&mut self, factor: &TableFactor) -> ControlFlow<()> {
        if let TableFactor::Table { alias: Some(alias), .. } | TableFactor::Derived { alias: Some(alias), .. } = factor
        {
            self.aliases.insert(alias.name.value.to_lowercase());
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_select(&mut self, _: &Select) -> ControlFlow<()> {
        self.selects += 1;
        ControlFlow::Continue(())
    }
}

/// Whether both may name one table, as `orders` and `shop.orders` do.
pub fn is_same_table(a: &[String], b: &[String]) -> bool {
    a.iter().rev().zip(b.iter().rev()).all(|(a, b)| a == b)
}

impl Script {
    /// `None` unless all of it is understood, since a later statement may undo an earlier one.
    pub fn read(sql: &str, dialect: &str) -> Option<Self> {
        if sql.trim().is_empty() || sql.len() > MAX_BYTES {
            return None;
        }
        let ((sender, receiver), sql, dialect) = (mpsc::channel(), sql.to_owned(), dialect.to_owned());
        let stack_bytes = MIN_STACK_BYTES.max(sql.len() * STACK_PER_SQL_BYTE);
        let thread = std::thread::Builder::new().name("atlas-sql".into()).stack_size(stack_bytes);
        thread.spawn(move || sender.send(Self::parse(&sql, &dialect)).is_ok()).ok()?;
        receiver.recv_timeout(TIMEOUT).ok()?
    }

    fn parse(sql: &str, dialect: &str) -> Option<Self> {
        let own = dialect_from_str(dialect).and_then(|dialect| Parser::parse_sql(&*dialect, sql).ok());
        let statements = own.or_else(|| Parser::parse_sql(&GenericDialect, sql).ok())?;
        if statements.len() > MAX_STATEMENTS {
            return None;
        }
        let mut script = Self::default();
        statements.iter().try_for_each(|statement| script.run(statement))?;
        let mut mentions = Mentions::default();
        let _ = statements.visit(&mut mentions);
        let has_nested_fields = ["bigquery", "redshift"].contains(&dialect);
        let is_table = |name: &&ObjectName| {
            let first = name.0.first().and_then(|part| part.as_ident()).filter(|_| has_nested_fields);
            first.is_none_or(|it| it.quote_style.is_some() || !mentions.aliases.contains(&it.value.to_lowercase()))
        };
        let spelt = |name| parts_of(name, |ident| ident.quote_style.is_some() || dialect == "bigquery");
        script.tables = mentions.tables.iter().map(table_name).collect();
        script.spelt_tables = mentions.tables.iter().filter(is_table).map(spelt).collect();
        // The numbering of values goes on through subqueries.
        script.flows = statements.iter().filter_map(|statement| flow_of(statement, mentions.selects == 1)).collect();
        if let [Statement::Query(query)] = &statements[..] {
            script.selected = columns_of(query, &[]);
        }
        Some(script)
    }

    fn run(&mut self, statement: &Statement) -> Option<()> {
        match statement {
            Statement::CreateTable(table) => self.create(&table.name, "TABLE", table.temporary || table.volatile),
            Statement::CreateView(view) => {
                self.create(&view.name, if view.materialized { "MATERIALIZED VIEW" } else { "VIEW" }, view.temporary);
            }
            Statement::Drop {
                object_type: ObjectType::Table | ObjectType::View | ObjectType::MaterializedView,
                names,
                temporary,
                ..
            } => {
                for name in names.iter().map(table_name) {
                    if self.fate(&name) != Some(&Fate::Temporary) && !self.is_unclear(&name) {
                        self.set(name, if *temporary { Fate::Temporary } else { Fate::Dropped });
                    }
                }
            }
            Statement::AlterTable(table) => match &table.operations[..] {
                [
                    AlterTableOperation::RenameTable {
                        table_name: RenameTableNameKind::To(to) | RenameTableNameKind::As(to),
                    },
                ] => {
                    self.rename(&table.name, to);
                }
                operations
                    if operations.iter().any(changes_column) && self.fate(&table_name(&table.name)).is_none() =>
                {
                    self.set(table_name(&table.name), Fate::Altered);
                }
                _ => {}
            },
            Statement::RenameTable(pairs) => pairs.iter().for_each(|pair| self.rename(&pair.old_name, &pair.new_name)),
            Statement::Insert(insert) if matches!(insert.table, TableObject::TableName(_)) => {}
            Statement::Query(_) | Statement::Commit { .. } | Statement::Grant(_) => {}
            Statement::Rollback { .. } => return None,
            Statement::Use(Use::Warehouse(_) | Use::Role(_) | Use::SecondaryRoles(_)) => {}
            Statement::Use(_) => self.has_changed_schema = true,
            Statement::Set(set) => {
                let text = set.to_string().to_lowercase();
                self.has_changed_schema |= text.contains("search_path") || text.contains("schema");
            }
            // It may make a dropped table again, as a call of a procedure can.
            _ if self.fates.iter().any(|(_, fate)| *fate == Fate::Dropped) && !is_maintenance(statement) => {
                return None;
            }
            _ => {}
        }
        let is_made_by_select = |query: &Query| first_select(&query.body).is_some_and(|select| select.into.is_some());
        (!matches!(statement, Statement::Query(query) if is_made_by_select(query))).then_some(())
    }

    pub fn fate(&self, table: &[String]) -> Option<&Fate> {
        self.fates.iter().find(|(name, _)| is_same_table(name, table)).map(|(_, fate)| fate)
    }

    /// Whether it is a bare name that may be in any schema. One that the script has made is its own.
    fn is_unclear(&self, table: &[String]) -> bool {
        self.has_changed_schema && table.len() == 1 && self.fate(table).is_none()
    }

    /// Returns its earlier fate.
    fn set(&mut self, table: TableName, fate: Fate) -> Option<Fate> {
        let earlier = self.fates.iter().position(|(name, _)| is_same_table(name, &table));
        let earlier = earlier.map(|at| self.fates.swap_remove(at).1);
        self.fates.push((table, fate));
        earlier
    }

    fn create(&mut self, name: &ObjectName, kind: &'static str, is_temporary: bool) {
        self.set(table_name(name), if is_temporary { Fate::Temporary } else { Fate::Created(kind) });
    }

    fn rename(&mut self, from: &ObjectName, to: &ObjectName) {
        let (from, mut to) = (table_name(from), table_name(to));
        if self.is_unclear(&from) {
            // Whichever table it was, it has taken the place of one that was dropped.
            if self.fate(&to).is_some() {
                self.set(to, Fate::Created(""));
            }
            return;
        }
        to.splice(0..0, from.iter().take(from.len().saturating_sub(to.len())).cloned());
        let fate = match self.set(from.clone(), Fate::Dropped) {
            // A table that is swapped for a new one keeps its entity, and so its tags.
            _ if self.fate(&to).is_some() => Fate::Created(""),
            None | Some(Fate::Altered) => Fate::RenamedFrom(from),
            Some(earlier) => earlier,
        };
        self.set(to, fate);
    }
}

fn changes_column(operation: &AlterTableOperation) -> bool {
    use AlterTableOperation::{AlterColumn, ChangeColumn, ModifyColumn};
    matches!(operation, AlterColumn { .. } | ChangeColumn { .. } | ModifyColumn { .. })
}

fn is_maintenance(statement: &Statement) -> bool {
    matches!(
        statement,
        Statement::CreateIndex(_)
            | Statement::Drop { .. }
            | Statement::Comment { .. }
            | Statement::Analyze(_)
            | Statement::Update(_)
            | Statement::Delete(_)
            | Statement::Merge(_)
            | Statement::Truncate(_)
    )
}

fn table_name(name: &ObjectName) -> TableName {
    parts_of(name, |_| false)
}

fn parts_of(name: &ObjectName, keeps_case: impl Fn(&Ident) -> bool) -> Vec<String> {
    let text = |ident: &Ident| if keeps_case(ident) { ident.value.clone() } else { ident.value.to_lowercase() };
    let texts: Vec<_> = name.0.iter().filter_map(|part| part.as_ident()).map(text).collect();
    // BigQuery may quote all parts as one.
    texts.iter().flat_map(|text| text.split('.')).map(String::from).collect()
}

fn name_of(item: &SelectItem) -> Option<&Ident> {
    match item {
        SelectItem::ExprWithAlias { alias: name, .. } | SelectItem::UnnamedExpr(Expr::Identifier(name)) => Some(name),
        SelectItem::UnnamedExpr(Expr::CompoundIdentifier(parts)) => parts.last(),
        _ => None,
    }
}

fn first_select(body: &SetExpr) -> Option<&Select> {
    match body {
        SetExpr::SetOperation { left, .. } => first_select(left),
        SetExpr::Query(inner) => first_select(&inner.body),
        _ => body.as_select(),
    }
}

fn flow_of(statement: &Statement, is_numbering_sure: bool) -> Option<Flow> {
    let (table, insert) = match statement {
        Statement::Insert(insert) => {
            let query = insert.source.as_deref().filter(|query| !matches!(*query.body, SetExpr::Values(_)))?;
            let columns = insert.columns.iter().filter_map(|name| table_name(name).pop()).collect();
            let values = values_of(query, is_numbering_sure).unwrap_or_default();
            let table = if let TableObject::TableName(name) = &insert.table { Some(name) } else { None };
            (table, (!insert.by_name).then_some(Insert { columns, values }))
        }
        Statement::CreateTable(table) if table.query.is_some() => (Some(&table.name), None),
        Statement::CreateView(view) => (Some(&view.name), None),
        Statement::Query(_) | Statement::Merge(_) => (None, None),
        _ => return None,
    };
    Some(Flow { table: table.map(table_name), insert })
}

/// `None` if a `*` hides their places.
fn values_of(query: &Query, is_numbering_sure: bool) -> Option<Vec<Option<String>>> {
    if let Some(names) = columns_of(query, &[]) {
        return Some(names.iter().map(|name| Some(name.value.to_lowercase())).collect());
    }
    let mut numbers = (0..).map(|number| is_numbering_sure.then(|| format!("_{number}")));
    let value = |item: &SelectItem| match (name_of(item), item) {
        (Some(name), _) => Some(Some(name.value.to_lowercase())),
        (None, SelectItem::UnnamedExpr(_)) => numbers.next(),
        _ => None,
    };
    first_select(&query.body)?.projection.iter().map(value).collect()
}

/// `outer` are the common table expressions that the query can see.
fn columns_of(query: &Query, outer: &[&Cte]) -> Option<Vec<Ident>> {
    let ctes: Vec<_> = outer.iter().copied().chain(query.with.iter().flat_map(|with| &with.cte_tables)).collect();
    let select = match &*query.body {
        _ if !query.pipe_operators.is_empty() => return None,
        SetExpr::Select(select) => select,
        SetExpr::Query(inner) => return columns_of(inner, &ctes),
        // A union by name has the columns of both sides.
        body @ SetExpr::SetOperation { .. } => {
            let mut first = body;
            while let SetExpr::SetOperation { left, set_quantifier, .. } = first {
                first = (!set_quantifier.to_string().contains("NAME")).then_some(&**left)?;
            }
            first.as_select()?
        }
        _ => return None,
    };
    match (&select.projection[..], &select.from[..]) {
        _ if select.exclude.is_some() => None,
        // As dbt's style guide ends each model.
        ([star], [from]) if star.to_string() == "*" && from.joins.is_empty() && select.lateral_views.is_empty() => {
            let TableFactor::Table { name, alias, .. } = &from.relation else { return None };
            let at = ctes.iter().rposition(|cte| [cte.alias.name.value.to_lowercase()] == table_name(name)[..])?;
            let is_renaming = alias.iter().chain([&ctes[at].alias]).any(|alias| !alias.columns.is_empty());
            columns_of(&ctes[at].query, &ctes[..at]).filter(|_| !is_renaming)
        }
        (items, _) => items.iter().map(|item| name_of(item).cloned()).collect(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fate(sql: &str) -> Option<Fate> {
        Script::read(sql, "postgres")?.fate(&["db".into(), "s".into(), "t".into()]).cloned()
    }

    #[test]
    fn only_the_last_statement_on_a_table_tells_its_fate() {
        for (sql, expected) in [
            ("/* tidy */ DROP TABLE IF EXISTS x, S.T", Some(Fate::Dropped)),
            ("drop table s.t; create table t as select 1", Some(Fate::Created("TABLE"))),
            ("create table n (a int); drop table s.t; alter table n rename to t", Some(Fate::Created(""))),
            ("alter table s.old rename to t", Some(Fate::RenamedFrom(vec!["s".into(), "old".into()]))),
            ("create temp table t (a int); drop table t", Some(Fate::Temporary)),
            ("drop table other.t", None),
            ("select 'drop table s.t' -- drop table s.t", None),
            ("begin; drop table s.t; rollback", None),
            ("drop table s.t; call rebuild()", None),
            ("drop table s.t; select 1 as a into s.t", None),
            ("drop table s.t; select 1 as a into s.t union all select 2", None),
            ("drop temporary table if exists s.t", Some(Fate::Temporary)),
            ("set search_path to other; drop table t", None),
            ("use other; alter table old rename to t", None),
            ("set search_path to s; drop table s.t; alter table n rename to t", Some(Fate::Created(""))),
            ("use other; create table t (a int); drop table t", Some(Fate::Dropped)),
            ("set search_path to other; drop table s.t", Some(Fate::Dropped)),
            ("drop table s.t; no such statement", None),
        ] {
            assert_eq!(fate(sql), expected, "{sql}");
        }
    }

    #[test]
    fn a_querys_columns_are_known_only_if_it_names_them_all() {
        for (sql, expected) in [
            ("select a, t.b, 1 + c as d from t union all select 1, 2, 3", Some("a b d")),
            ("with x as (select a from t), final as (select * from x) select * from final", Some("a")),
            ("with x as (select a from t) select * from x, y", None),
            ("select a, count(*) from t", None),
            ("select * from t", None),
        ] {
            let selected = Script::read(sql, "").unwrap().selected;
            let names = selected.map(|names| names.iter().map(|it| it.value.clone()).collect::<Vec<_>>().join(" "));
            assert_eq!(names.as_deref(), expected, "{sql}");
        }
    }

    #[test]
    fn the_deepest_sql_overflows_no_stack() {
        let sum = format!("select 1{} as n from t", "+1".repeat(MAX_BYTES / 2 - 20));
        assert_eq!(Script::read(&sum, "").unwrap().tables, [["t"]]);
        assert!(Script::read(&format!("select {}", "(".repeat(60_000)), "").is_none());
    }
}
