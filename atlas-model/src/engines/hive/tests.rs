use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::*;
use crate::engines::openlineage::Section;

/// A queue's memory, and the column lineage that its messages have left.
#[derive(Default)]
struct Site {
    store: BTreeMap<(Section, String), Option<Vec<u8>>>,
    links: BTreeMap<String, Vec<String>>,
    processes: Vec<String>,
    warnings: Vec<String>,
}

/// A name that starts with `tmp` is a temporary table's, and one with `v` a view's.
fn table(name: &str) -> Value {
    let kind = if name.starts_with('v') { "VIRTUAL_VIEW" } else { "MANAGED_TABLE" };
    let columns = ["a", "b"].map(|name| json!({ "name": name, "data_type": "int" }));
    let attributes = json!({ "temporary": name.starts_with("tmp"), "tableType": kind });
    let fields =
        json!({ "name": format!("d.{name}"), "created_ms": 1000, "columns": columns, "attributes": attributes });
    json!({ "key": format!("d@{name}"), "table": fields })
}

fn with(mut subject: Value, key: &str, value: impl Into<Value>) -> Value {
    subject[key] = value.into();
    subject
}

impl Site {
    /// `flows` is such as `src.a>dst.a >dst.b`, where the second is a constant.
    fn run(&mut self, operation: &str, inputs: &[Value], output: Value, flows: &str) -> &mut Self {
        self.run_with_outputs(operation, inputs, &[output], flows)
    }

    fn run_with_outputs(&mut self, operation: &str, inputs: &[Value], outputs: &[Value], flows: &str) -> &mut Self {
        let column = |name: &str| name.split_once('.').map(|(table, column)| json!([format!("d.{table}"), column]));
        let dependency = |flow: &str| {
            let (input, output) = flow.split_once('>').unwrap();
            json!({ "output": column(output), "inputs": Vec::from_iter(column(input)), "kind": "SIMPLE" })
        };
        let columns: Vec<_> = flows.split_whitespace().map(dependency).collect();
        let report = json!({ "hive": "hive_server2", "operation": operation, "text": "x", "started_ms": 9000,
            "inputs": inputs, "outputs": outputs, "columns": columns });
        let json = report.to_string();
        let crate::submission::Submission::Hive(report) =
            crate::submission::Submission::parse(json.as_bytes(), usize::MAX).unwrap()
        else {
            panic!()
        };
        let mapped = report.map(&mut self.store, &Context::new("n", "u", "h", 9000), &rules(), &|_| false, &|_| false);
        let Mapped { notifications, warnings } = mapped.unwrap();
        notifications.into_iter().for_each(|notification| self.apply(notification));
        self.warnings.extend(warnings);
        self
    }

    fn write(&mut self, write_type: &str, inputs: &[&str], output: &str, flows: &str) -> &mut Self {
        let inputs: Vec<_> = inputs.iter().map(|name| table(name)).collect();
        self.run("QUERY", &inputs, with(table(output), "write_type", write_type), flows)
    }

    fn rename(&mut self, from: &str, to: &str) -> &mut Self {
        self.run("ALTERTABLE_RENAME", &[table(from)], table(to), "")
    }

    fn apply(&mut self, notification: Notification) {
        match notification {
            Notification::Delete(delete) => delete.entities.iter().for_each(|id| drop(self.links.remove(name_of(id)))),
            Notification::Create(upsert) | Notification::FullUpdate(upsert) => {
                upsert.entities.entities.iter().for_each(|entity| self.upsert(entity));
            }
            _ => {}
        }
    }

    fn upsert(&mut self, entity: &Entity) {
        let name = entity.qualified_name().unwrap().to_owned();
        let side = |side: &'static str| {
            entity
                .links(move |it| it == side)
                .map(|it| it.qualified_name().unwrap().replace("d.", "").replace("@n", ""))
        };
        if entity.type_name == "hive_process" && !self.processes.contains(&name) {
            self.processes.push(name);
        } else if entity.type_name == "hive_column_lineage" {
            let output = side("outputs").next().unwrap();
            self.links.insert(name, side("inputs").map(|input| format!("{input}>{output}")).collect());
        }
    }

    fn links(&self) -> String {
        let mut all = self.links.values().flatten().cloned().collect::<Vec<_>>();
        all.sort();
        all.join(" ")
    }
}

fn rules() -> Rules {
    Rules {
        skips_temporary: true,
        skips_external_temporary: false,
        leaves_ddl_to_metastore: false,
        max_mean_lineage_inputs: None,
        fills_deprecated_attributes: false,
        lowers_hdfs_paths: false,
        uses_s3_v1_types: false,
        dummy_databases: Vec::new(),
        dummy_tables: Vec::new(),
        values_table_prefix: String::new(),
    }
}

#[test]
fn an_append_adds_to_a_columns_sources_under_the_stock_name() {
    let mut site = Site::default();
    site.write("INSERT", &["s"], "t", "s.a>t.a").write("INSERT", &["s"], "t", "s.b>t.a");
    assert_eq!(site.links(), "s.a>t.a s.b>t.a");
    assert_eq!(site.links.keys().collect::<Vec<_>>(), ["QUERY:d.s@n:1000->:INSERT:d.t@n:1000:a"]);
}

#[test]
fn an_append_does_not_name_a_source_column_that_is_gone() {
    let mut site = Site::default();
    site.write("INSERT", &["s"], "t", "s.a>t.a");
    let mut renamed = table("s");
    renamed["table"]["columns"][0]["name"] = "c".into();
    site.run("QUERY", &[renamed], with(table("t"), "write_type", "INSERT"), "s.b>t.a");
    assert_eq!((site.links().as_str(), site.links.len()), ("s.a>t.a s.b>t.a", 2));
}

#[test]
fn an_overwrite_replaces_what_any_process_has_linked() {
    let mut site = Site::default();
    site.write("INSERT", &["s"], "t", "s.a>t.a s.b>t.b").write("INSERT_OVERWRITE", &["r"], "t", "r.a>t.a >t.b");
    assert_eq!(site.links(), "r.a>t.a");
    assert_eq!(site.write("INSERT_OVERWRITE", &[], "t", ">t.a >t.b").links(), "");
}

#[test]
fn an_overwrite_on_a_new_spool_removes_its_own_stale_lineage() {
    let mut site = Site::default();
    site.write("INSERT_OVERWRITE", &["s"], "t", "s.a>t.a s.b>t.b").store.clear();
    assert_eq!(site.write("INSERT_OVERWRITE", &["s"], "t", "s.a>t.a >t.b").links(), "s.a>t.a");
}

#[test]
fn an_overwrite_from_the_table_itself_or_of_a_partition_removes_nothing() {
    let mut site = Site::default();
    site.write("INSERT", &["s"], "t", "s.a>t.a").write("INSERT_OVERWRITE", &["t"], "t", "t.a>t.a t.b>t.b");
    let mut partitioned = with(table("t"), "write_type", "INSERT_OVERWRITE");
    partitioned["table"]["partition_keys"] = json!([{ "name": "day", "data_type": "int" }]);
    site.run("QUERY", &[table("r")], partitioned, "r.a>t.a");
    assert_eq!(site.links(), "r.a>t.a s.a>t.a");
}

#[test]
fn with_no_lineage_from_hive_only_what_is_surely_stale_goes() {
    let mut site = Site::default();
    site.run("CREATEVIEW", &[table("s")], table("v"), "s.a>v.a s.b>v.b");
    let mut view = table("v");
    view["table"]["attributes"]["viewExpandedText"] = "select `s`.`a`, 1 as `c` from `d`.`s`".into();
    assert_eq!(site.run("ALTERVIEW_AS", &[table("s")], view.clone(), "").links(), "s.a>v.a");
    assert_eq!(site.run("ALTERVIEW_AS", &[table("r")], view, "").links(), "");
}

#[test]
fn lineage_passes_through_temporary_tables() {
    let mut site = Site::default();
    site.run("CREATETABLE_AS_SELECT", &[table("s")], table("tmp1"), "s.b>tmp1.a");
    site.write("INSERT", &["tmp1"], "tmp2", "tmp1.a>tmp2.b").rename("s", "r");
    assert_eq!(site.write("INSERT", &["tmp2"], "t", "tmp2.b>t.a").links(), "r.b>t.a");
    assert_eq!(site.processes, ["QUERY:d.r@n:1000->:INSERT:d.t@n:1000"]);
}

#[test]
fn a_process_keeps_its_name_when_its_tables_are_renamed() {
    let mut site = Site::default();
    site.write("INSERT", &["s"], "t", "s.a>t.a").rename("s", "r").rename("t", "u");
    site.write("INSERT", &["r"], "u", "r.b>u.a");
    assert_eq!((site.links().as_str(), site.processes.len()), ("r.a>u.a r.b>u.a", 1));
}

#[test]
fn a_source_that_is_renamed_meanwhile_is_followed_or_else_logged() {
    let mut site = Site::default();
    let insert = |site: &mut Site| {
        site.run("QUERY", &[with(table("s"), "is_gone", true)], with(table("t"), "write_type", "INSERT"), "s.a>t.a")
            .links()
    };
    assert_eq!(insert(&mut site), "");
    assert!(site.warnings[0].starts_with("d.s was renamed or dropped"), "{:?}", site.warnings);
    assert_eq!(insert(site.rename("s", "r")), "r.a>t.a");
}

#[test]
fn each_output_of_a_multi_insert_keeps_its_own_lineage() {
    for (write_type, second) in [("INSERT", "s.a>t.a s.b>u.a"), ("INSERT_OVERWRITE", "s.b>u.a")] {
        let mut site = Site::default();
        let outputs = ["t", "u"].map(|name| with(table(name), "write_type", write_type));
        let mut insert = |flows| site.run_with_outputs("QUERY", &[table("s")], &outputs, flows).links();
        assert_eq!(insert("s.a>t.a s.b>u.a"), "s.a>t.a s.b>u.a");
        assert_eq!(insert(">t.a s.b>u.a"), second);
    }
}

#[test]
fn masking_a_column_by_an_overwrite_removes_its_sources_unless_another_has_its_values() {
    let mut site = Site::default();
    site.write("INSERT", &["s"], "t", "s.a>t.a s.b>t.b");
    assert_eq!(site.write("INSERT_OVERWRITE", &["t"], "t", ">t.a t.b>t.b").links(), "s.b>t.b");
    site.write("INSERT_OVERWRITE", &["t", "r"], "t", "t.b>t.a t.b>t.b");
    assert_eq!(site.write("INSERT_OVERWRITE", &["t"], "t", "t.a>t.a >t.b").links(), "s.b>t.b t.b>t.a");
}

#[test]
fn a_renamed_column_keeps_its_lineage_when_its_old_name_is_used_again() {
    let with_columns = |name: &str, columns: &[&str]| {
        let mut changed = with(table(name), "write_type", "INSERT");
        changed["table"]["columns"] = columns.iter().map(|name| json!({ "name": name, "data_type": "int" })).collect();
        changed
    };
    let mut site = Site::default();
    site.write("INSERT", &["s"], "t", "s.a>t.a").write("INSERT", &["s"], "tmp", "s.a>tmp.a");
    for name in ["t", "tmp"] {
        site.run("ALTERTABLE_RENAMECOL", &[table(name)], with_columns(name, &["old", "b"]), "");
    }
    site.run("QUERY", &[table("s")], with_columns("t", &["old", "b", "a"]), "s.b>t.a");
    site.run("QUERY", &[with_columns("tmp", &["old", "b"])], with(table("u"), "write_type", "INSERT"), "tmp.old>u.a");
    // The first is shown as it was sent, and leads to `t.old` now.
    assert_eq!((site.links().as_str(), site.links.len()), ("s.a>t.a s.a>u.a s.b>t.a", 3));
}

#[test]
fn a_new_table_does_not_inherit_the_links_of_one_that_had_its_name() {
    let mut site = Site::default();
    site.rename("s", "z").run("CREATETABLE", &[], table("s"), "");
    site.write("INSERT", &["s", "z"], "t", "z.a>t.a").write("INSERT", &["s", "z"], "t", "z.a>t.a");
    assert!(!site.links().contains("s.a"), "{}", site.links());
}
