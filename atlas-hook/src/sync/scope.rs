//! The names that a source speaks for. Only those can be stale.

use std::collections::BTreeSet;

use atlas_model::internal::plan::Target;

const SYSTEM_SCHEMAS: [&str; 5] = ["information_schema", "mysql", "performance_schema", "pg_catalog", "sys"];

#[derive(Debug, Default)]
pub struct Scope {
    /// Those that the source has declared, with `*` for any text without a dot.
    patterns: BTreeSet<Target>,
    /// The databases of its tables, each as [`database_of`] gives it.
    databases: BTreeSet<Target>,
}

impl Scope {
    pub fn declare(&mut self, pattern: Target) {
        self.patterns.insert(pattern);
    }

    pub fn add(&mut self, listed: &Target) {
        self.databases.insert(database_of(listed));
    }

    pub fn covers(&self, target: &Target) -> bool {
        if !is_in_a_source(target) {
            return false;
        }
        if self.patterns.is_empty() {
            return target.type_name() != "hive_db" && self.databases.contains(&database_of(target));
        }
        self.patterns
            .iter()
            .any(|pattern| pattern.type_name() == target.type_name() && fits(pattern.key(), target.key()))
    }

    /// Of all that it covers or has listed.
    pub fn types(&self) -> BTreeSet<&str> {
        self.patterns.iter().chain(&self.databases).map(Target::type_name).collect()
    }

    /// What every name of this type starts with, as far as a search takes it for one word.
    pub fn common_start(&self, type_name: &str) -> &str {
        let of_type = self.patterns.iter().chain(&self.databases).filter(|pattern| pattern.type_name() == type_name);
        of_type.map(|pattern| first_word(pattern.key())).reduce(shared_start).unwrap_or_default()
    }

    /// The same for all syncs that declare the same patterns.
    pub fn label(&self) -> String {
        self.patterns.iter().map(|pattern| format!("{pattern}\n")).collect()
    }
}

fn first_word(name: &str) -> &str {
    name.split(|letter: char| !letter.is_ascii_lowercase()).next().unwrap_or_default()
}

/// Both words are ASCII.
fn shared_start<'w>(first: &'w str, second: &'w str) -> &'w str {
    let length = first.bytes().zip(second.bytes()).take_while(|(a, b)| a == b).count();
    &first[..length]
}

/// The pattern of the tables beside it, such as `sales.*@primary`. All topics of a namespace count as one database.
pub fn database_of(target: &Target) -> Target {
    let (path, place) = target.key().rsplit_once('@').unwrap_or((target.key(), ""));
    match (target.type_name(), path.rsplit_once('.')) {
        ("hive_db", _) => Target::named("hive_table", &format!("{path}.*@{place}")),
        (type_name @ ("hive_table" | "rdbms_table"), Some((database, _))) => {
            Target::named(type_name, &format!("{database}.*@{place}"))
        }
        (type_name, _) => Target::named(type_name, &format!("*@{place}")),
    }
}

/// False for what no listing has: a table that is only a path, a session's temporary one, another catalog's database, and
/// a system's own tables and topics.
fn is_in_a_source(target: &Target) -> bool {
    let path = target.key().rsplit_once('@').map_or("", |(path, _)| path);
    let is_hive_name =
        |parts: usize| path.split('.').count() == parts && !path.contains([':', '/']) && !path.contains("_temp-");
    match target.type_name() {
        "hive_db" => is_hive_name(1),
        "hive_table" => is_hive_name(2),
        "kafka_topic" => !path.is_empty() && !path.starts_with("__"),
        _ => !path.is_empty() && !path.rsplit('.').skip(1).any(is_system_schema),
    }
}

fn is_system_schema(name: &str) -> bool {
    SYSTEM_SCHEMAS.iter().any(|schema| schema.eq_ignore_ascii_case(name))
}

fn fits(pattern: &str, name: &str) -> bool {
    let Some((pattern, own_place)) = pattern.rsplit_once('@') else { return false };
    let Some((name, place)) = name.rsplit_once('@') else { return false };
    own_place == place
        && pattern.split('.').count() == name.split('.').count()
        && pattern.split('.').zip(name.split('.')).all(|(pattern, part)| fits_part(pattern, part))
}

fn fits_part(pattern: &str, text: &str) -> bool {
    let Some((start, later)) = pattern.split_once('*') else { return pattern == text };
    let (middle, end) = later.rsplit_once('*').unwrap_or(("", later));
    let Some(mut rest) = text.strip_prefix(start).and_then(|rest| rest.strip_suffix(end)) else { return false };
    for piece in middle.split('*') {
        let Some((_, after)) = rest.split_once(piece) else { return false };
        rest = after;
    }
    true
}

#[cfg(test)]
mod tests {
    use super::*;

    fn table(name: &str) -> Target {
        Target::named("hive_table", name)
    }

    #[test]
    fn a_pattern_covers_only_what_it_names() {
        for (pattern, name, is_covered) in [
            ("sales.orders_*@p", "sales.orders_1@p", true),
            ("sales.orders_*@p", "sales.customers@p", false),
            ("sales.orders_*@p", "sales.orders_1@other", false),
            ("sales.*@p", "sales2.orders@p", false),
            ("s*.*a*a@p", "sales.data@p", true),
            ("s*.*a*a@p", "sales.a@p", false),
            ("*.*@p", "s3://bucket.eu/t@p", false),
            ("*.*@p", "sales.t_temp-1@p", false),
        ] {
            let mut scope = Scope::default();
            scope.declare(table(pattern));
            scope.add(&table("sales.orders_2@p"));
            assert_eq!(scope.covers(&table(name)), is_covered, "{pattern} and {name}");
        }
    }

    #[test]
    fn with_no_pattern_the_databases_of_the_listed_tables_are_covered() {
        let mut scope = Scope::default();
        scope.add(&table("sales.orders@p"));
        scope.add(&Target::named("rdbms_table", "shop.public.orders@h:1"));
        assert!(scope.covers(&table("sales.customers@p")));
        assert!(!scope.covers(&table("hr.people@p")));
        assert!(!scope.covers(&Target::named("hive_db", "sales@p")));
        assert!(!scope.covers(&Target::named("rdbms_table", "shop.audit.log@h:1")));
        assert_eq!(scope.common_start("hive_table"), "sales");
    }
}
