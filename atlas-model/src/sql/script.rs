//! A whole script, and what has become of each table when its last statement has run.

use std::collections::BTreeSet;

use super::Dialect;
use super::items::{self, Item, TableName};
use super::query::Query;
use super::statement::{self, Creation, Statement, TableKind};

/// There is a limit because finding a table's outcome takes longer with each statement.
const MAX_STATEMENTS: usize = 1000;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum TableOutcome {
    Created(TableKind, Creation),
    Dropped(TableKind),
    RenamedFrom(TableName),
    /// Another table was renamed to take its place.
    ReplacedBy(TableName),
    /// It was renamed, and is the subject of another table's outcome.
    Moved,
}

#[derive(Debug, Default)]
pub(crate) struct Script {
    pub statements: Vec<Statement>,
    /// In the order in which they came about.
    pub outcomes: Vec<(TableName, TableOutcome)>,
    /// The words that it has in quotes, and whose case therefore counts.
    pub quoted: BTreeSet<String>,
    dialect: Dialect,
    /// A name of so many parts or fewer may mean any table, after a `USE`.
    unclear_parts: usize,
}

impl Script {
    /// `None` unless all of it is understood, since a later statement may undo an earlier one.
    pub(crate) fn read(sql: &str, dialect: Dialect) -> Option<Self> {
        let items = items::read(sql, dialect)?;
        let mut script = Self { dialect, ..Self::default() };
        script.note_quoted(&items);
        for items in items.split(|item| item.is(";")).filter(|items| !items.is_empty()) {
            for statement in statement::read(items, dialect)? {
                if script.statements.len() == MAX_STATEMENTS {
                    return None;
                }
                script.run(statement);
            }
        }
        (!script.statements.is_empty()).then_some(script)
    }

    /// What has become of the table whose name has these parts.
    pub(crate) fn outcome(&self, parts: &[String]) -> Option<&TableOutcome> {
        self.outcomes.iter().find(|(name, _)| name.fits(parts)).map(|(_, outcome)| outcome)
    }

    pub(crate) fn queries(&self) -> impl Iterator<Item = &Query> {
        self.statements.iter().filter_map(|statement| match statement {
            Statement::Create { query, .. } => query.as_ref(),
            Statement::Insert(insert) => insert.query.as_ref(),
            Statement::Select(query) | Statement::Load(query) | Statement::Update(query) => Some(query),
            _ => None,
        })
    }

    /// The tables that it reads.
    pub(crate) fn tables(&self) -> impl Iterator<Item = &TableName> {
        self.queries().flat_map(|query| &query.tables)
    }

    fn note_quoted(&mut self, items: &[Item]) {
        for item in items {
            match item {
                Item::Word(word) if word.is_quoted => {
                    self.quoted.insert(word.text.clone());
                }
                Item::Group(inner) => self.note_quoted(inner),
                _ => {}
            }
        }
    }

    fn run(&mut self, statement: Statement) {
        match &statement {
            Statement::Create { table, kind, creation, .. } => self.create(table, *kind, *creation),
            Statement::Drop { table, is_temporary: true, kind } => {
                self.set(table, TableOutcome::Created(*kind, Creation::Temporary))
            }
            Statement::Drop { table, kind, .. } => self.drop_table(table, *kind),
            Statement::Rename { from, to } => self.rename(from, to),
            Statement::ChangeColumn { table, .. } | Statement::Comment { table, .. } if self.is_unclear(table) => {
                return;
            }
            Statement::Use(database) => {
                // After a change of database, even `schema.table` is unclear.
                let parts = if database.is_some() { 2 } else { 1 };
                self.unclear_parts = self.unclear_parts.max(parts);
            }
            _ => {}
        }
        self.statements.push(statement);
    }

    /// Whether it is a short name that may be in any schema. One that the script has made is its own.
    fn is_unclear(&self, table: &TableName) -> bool {
        table.0.len() <= self.unclear_parts && self.outcome(&table.0).is_none()
    }

    fn is_temporary(&self, table: &TableName) -> bool {
        matches!(self.outcome(&table.0), Some(TableOutcome::Created(_, Creation::Temporary)))
    }

    fn set(&mut self, table: &TableName, outcome: TableOutcome) {
        self.outcomes.retain(|(name, _)| !name.fits(&table.0));
        self.outcomes.push((table.clone(), outcome));
    }

    fn create(&mut self, table: &TableName, kind: TableKind, creation: Creation) {
        match (creation, self.outcome(&table.0)) {
            (Creation::IfAbsent, Some(TableOutcome::Dropped(_) | TableOutcome::Moved)) => {
                self.set(table, TableOutcome::Created(kind, Creation::Anew))
            }
            (Creation::IfAbsent, Some(_)) => {}
            _ => self.set(table, TableOutcome::Created(kind, creation)),
        }
    }

    fn drop_table(&mut self, table: &TableName, kind: TableKind) {
        if self.is_temporary(table) || self.is_unclear(table) {
            return;
        }
        let earlier = self.outcome(&table.0).cloned();
        self.set(table, TableOutcome::Dropped(kind));
        // What is dropped is the table that had another name at first, unless that name is in use again.
        if let Some(TableOutcome::RenamedFrom(first) | TableOutcome::ReplacedBy(first)) = earlier
            && self.outcome(&first.0) == Some(&TableOutcome::Moved)
        {
            self.set(&first, TableOutcome::Dropped(kind));
        }
    }

    fn rename(&mut self, from: &TableName, to: &TableName) {
        // MySQL and Snowflake put a table with a short new name in the session's schema.
        let stays_in_schema = !matches!(self.dialect, Dialect::MySql | Dialect::Snowflake);
        let missing = if stays_in_schema { from.0.len().saturating_sub(to.0.len()) } else { 0 };
        let to = TableName([&from.0[..missing], &to.0].concat());
        // A table that is swapped for another keeps its entity, and so its tags.
        let is_swap = self.outcome(&to.0).is_some();
        if self.is_unclear(from) {
            if is_swap {
                self.set(&to, TableOutcome::Created(TableKind::Table, Creation::Anew));
            }
            return;
        }
        let earlier = self.outcome(&from.0).cloned();
        let outcome_of_old_name = match earlier {
            Some(TableOutcome::Created(kind, Creation::Temporary)) => TableOutcome::Created(kind, Creation::Temporary),
            Some(TableOutcome::Created(kind, _)) => TableOutcome::Dropped(kind),
            Some(TableOutcome::ReplacedBy(_)) => TableOutcome::Dropped(TableKind::Table),
            _ => TableOutcome::Moved,
        };
        let moved_from = |first_name| {
            if is_swap { TableOutcome::ReplacedBy(first_name) } else { TableOutcome::RenamedFrom(first_name) }
        };
        let outcome_of_new_name = match earlier {
            Some(created @ TableOutcome::Created(..)) => created,
            Some(TableOutcome::RenamedFrom(first_name) | TableOutcome::ReplacedBy(first_name)) => {
                moved_from(first_name)
            }
            _ => moved_from(from.clone()),
        };
        self.set(from, outcome_of_old_name);
        self.set(&to, outcome_of_new_name);
    }
}

#[cfg(test)]
mod tests {
    use super::super::ColumnChange;
    use super::*;

    fn name(text: &str) -> TableName {
        TableName(text.split('.').map(String::from).collect())
    }

    #[test]
    fn only_the_last_statement_on_a_table_tells_its_outcome() {
        let [dropped, created, temporary] = [
            TableOutcome::Dropped(TableKind::Table),
            TableOutcome::Created(TableKind::Table, Creation::Anew),
            TableOutcome::Created(TableKind::Table, Creation::Temporary),
        ];
        for (sql, expected) in [
            ("/* tidy */ DROP TABLE IF EXISTS x, S.T", Some(&dropped)),
            ("drop table s.t; create table if not exists t as select 1", Some(&created)),
            ("create table n (a int); drop table s.t; alter table n rename to t", Some(&created)),
            ("alter table s.old rename to t", Some(&TableOutcome::RenamedFrom(name("s.old")))),
            (
                "alter table s.t rename to b; alter table s.n rename to t; drop table s.b",
                Some(&TableOutcome::ReplacedBy(name("s.n"))),
            ),
            ("alter table s.t rename to b; drop table s.b", Some(&dropped)),
            ("create temp table t (a int); drop table t", Some(&temporary)),
            ("drop temporary table if exists s.t", Some(&temporary)),
            ("create table if not exists x (a int); create table t (a int)", Some(&created)),
            ("drop table other.t", None),
            ("select 'drop table s.t' -- drop table s.t", None),
            ("begin; drop table s.t; rollback", None),
            ("drop table s.t; call rebuild()", None),
            ("drop table s.t; select 1 as a into s.t", Some(&created)),
            ("use database dev; drop table s.t", None),
            ("drop table s.t; truncate table x insert into s.t select 1", None),
            ("drop table s.t; alter table x append from s.u", None),
            ("drop table s.t create table s.t (a int)", None),
            ("create procedure p() begin select 1; drop table s.t; end", None),
            ("set search_path to other; drop table t", None),
            ("use other; alter table old rename to t", None),
            ("set search_path to s; drop table s.t; alter table n rename to t", Some(&created)),
            ("use other; create table t (a int); drop table t", Some(&dropped)),
            ("set search_path to other; drop table s.t", Some(&dropped)),
            ("drop table s.t; no such statement", None),
        ] {
            let script = Script::read(sql, Dialect::Postgres);
            assert_eq!(script.as_ref().and_then(|it| it.outcome(&name("db.s.t").0)), expected, "{sql}");
        }
    }

    #[test]
    fn a_query_has_columns_only_if_it_names_them_all() {
        for (sql, expected) in [
            ("select a, t.b, 1 + c as d, max(e) f from t union all select 1, 2, 3", Some("a b d f")),
            ("with x as (select a from t), final as (select * from x) select * from final", Some("a")),
            ("select distinct a is distinct from b as c, \"D\", from t", Some("c D")),
            ("with x as (select a from t) select * from x, y", None),
            ("with x as (select a, b from t) select * except (b) from x", None),
            ("select a, count(*) from t", None),
            ("select a + interval '1' day from t", None),
            ("select a::double precision from t", None),
            ("select t.* from t", None),
        ] {
            let script = Script::read(sql, Dialect::Postgres).unwrap();
            let names = script.queries().next().unwrap().names().map(|names| names.join(" "));
            assert_eq!(names.as_deref(), expected, "{sql}");
        }
    }

    #[test]
    fn only_tables_count_as_read() {
        let sql = "with c as (select extract(day from d) from s.a) select 1 from c, (s.b join s.c on f(x, y)), unnest(z) \
                   where x in (select 1 from s.d) order by p, q";
        let script = Script::read(sql, Dialect::Postgres).unwrap();
        assert_eq!(script.tables().cloned().collect::<Vec<_>>(), ["s.a", "s.b", "s.c", "s.d"].map(name));
    }

    #[test]
    fn changes_of_columns_are_told_from_other_alterations() {
        for (actions, expected) in [
            ("add column a decimal(10, 2) not null, drop column b", "+a:decimal(10,2) -b"),
            ("add columns (a map<int,string> comment 'x', s.f int)", "+a:map<int,string>"),
            ("drop columns (a, b)", "-a -b"),
            ("rename column a to b", "a>b"),
            ("change a b bigint", "a>b +b:bigint"),
            ("alter column a set data type bigint", "+a:bigint"),
            ("alter column a drop not null", ""),
            ("drop column s.f", ""),
            ("drop if exists partition (a = 1), partition (a = 2)", ""),
            ("drop constraint c", ""),
            ("modify column a set masking policy p", ""),
            ("add search optimization", ""),
            ("execute optimize", ""),
        ] {
            let script = Script::read(&format!("alter table t {actions}"), Dialect::Hive).unwrap();
            let brief = |statement: &Statement| match statement {
                Statement::ChangeColumn { change: ColumnChange::Added { name, data_type }, .. } => {
                    format!("+{name}:{data_type}")
                }
                Statement::ChangeColumn { change: ColumnChange::Renamed { from, to }, .. } => format!("{from}>{to}"),
                Statement::ChangeColumn { change: ColumnChange::Dropped(name), .. } => format!("-{name}"),
                _ => String::new(),
            };
            assert_eq!(script.statements.iter().map(brief).collect::<Vec<_>>().join(" "), expected, "{actions}");
        }
    }

    #[test]
    fn the_longest_and_the_deepest_sql_need_only_a_small_stack() {
        let read = || {
            let sum = format!("select 1{} as n from t", "+1".repeat(200_000));
            assert_eq!(Script::read(&sum, Dialect::Postgres).unwrap().tables().count(), 1);
            assert!(
                Script::read(&format!("select {}1{}", "(".repeat(60), ")".repeat(60)), Dialect::Postgres).is_some()
            );
            assert!(Script::read(&format!("select {}", "(".repeat(60_000)), Dialect::Postgres).is_none());
        };
        std::thread::Builder::new().stack_size(128 << 10).spawn(read).unwrap().join().unwrap();
    }
}
