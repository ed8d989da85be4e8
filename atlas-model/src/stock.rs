//! What is known of the links of Atlas's stock types without asking a server.

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Arity {
    One,
    List,
}

/// A type whose entities are deleted with their owner.
pub struct Child {
    pub type_name: &'static str,
    /// Its link to its owner, without which Atlas discards it.
    pub to_owner: &'static str,
    /// The owner's type, if Atlas's consumer knows of its lists of such children.
    pub owner_type: Option<&'static str>,
    /// The owner's attributes that are those lists.
    pub listed_in: &'static [&'static str],
}

/// An attribute in which an owner lists its children.
pub struct ChildList {
    pub attribute: &'static str,
    /// The children's link back to the owner.
    pub to_owner: &'static str,
}

const fn child(type_name: &'static str, to_owner: &'static str) -> Child {
    Child { type_name, to_owner, owner_type: None, listed_in: &[] }
}

impl Child {
    const fn listed_by(self, owner: &'static str, attributes: &'static [&'static str]) -> Self {
        Self { owner_type: Some(owner), listed_in: attributes, ..self }
    }
}

const CHILDREN: [Child; 38] = [
    child("hive_column", "table").listed_by("hive_table", &["columns", "partitionKeys"]),
    child("hive_storagedesc", "table").listed_by("hive_table", &["sd"]),
    child("rdbms_column", "table").listed_by("rdbms_table", &["columns"]),
    child("rdbms_index", "table").listed_by("rdbms_table", &["indexes"]),
    child("rdbms_foreign_key", "table").listed_by("rdbms_table", &["foreign_keys"]),
    child("rdbms_table", "db").listed_by("rdbms_db", &["tables"]),
    child("rdbms_db", "instance").listed_by("rdbms_instance", &["databases"]),
    child("hive_column_lineage", "query"),
    child("hive_process_execution", "process"),
    child("hive_table_ddl", "table"),
    child("hive_db_ddl", "db"),
    child("hbase_table", "namespace"),
    child("hbase_column_family", "table"),
    child("hbase_column", "column_family"),
    child("spark_column", "table"),
    child("trino_catalog", "instance"),
    child("trino_column", "table"),
    child("trino_column_lineage", "query"),
    child("trino_table_ddl", "table"),
    child("trino_schema_ddl", "db"),
    child("impala_column_lineage", "query"),
    child("impala_process_execution", "process"),
    child("falcon_feed", "stored-in"),
    child("falcon_feed_creation", "stored-in"),
    child("falcon_process", "runs-on"),
    child("aws_s3_pseudo_dir", "bucket"),
    child("aws_s3_object", "pseudoDirectory"),
    child("aws_s3_v2_object", "container"),
    child("aws_s3_v2_directory", "container"),
    child("adls_gen2_container", "account"),
    child("adls_gen2_directory", "parent"),
    child("adls_gen2_blob", "parent"),
    child("ozone_bucket", "volume"),
    child("ozone_key", "parent"),
    child("gcp_storage_object", "parent"),
    child("gcp_storage_virtual_directory", "parent"),
    child("ml_model_build", "project"),
    child("ml_model_deployment", "build"),
];

/// Types whose entities nothing owns, so that only a delete removes one.
const NEVER_OWNED: [&str; 10] = [
    "hive_db",
    "hive_table",
    "hive_process",
    "hdfs_path",
    "fs_path",
    "kafka_topic",
    "hbase_namespace",
    "rdbms_instance",
    "spark_process",
    "Process",
];

/// A child's link to its owner.
pub fn link_to_owner(type_name: &str) -> Option<&'static str> {
    CHILDREN.iter().find(|child| child.type_name == type_name).map(|child| child.to_owner)
}

/// The attributes in which Atlas's consumer finds this type's children.
pub fn lists_of_children(type_name: &str) -> impl Iterator<Item = ChildList> {
    let children = CHILDREN.iter().filter(move |child| child.owner_type == Some(type_name));
    children.flat_map(|child| child.listed_in.iter().map(|attribute| ChildList { attribute, to_owner: child.to_owner }))
}

/// Whether Atlas deletes the targets that this attribute loses. Other types of tables have the attributes of Hive's.
pub fn owns_through(type_name: &str, attribute: &str) -> bool {
    lists_of_children(type_name).chain(lists_of_children("hive_table")).any(|list| list.attribute == attribute)
}

pub fn is_never_owned(type_name: &str) -> bool {
    NEVER_OWNED.contains(&type_name)
}

/// Whether it is sure that a link of this name owns nothing: it is lineage, or leads from a child to its parent.
pub fn never_owns(attribute: &str) -> bool {
    ["inputs", "outputs", "db", "table", "instance", "process", "query"].contains(&attribute)
}

/// For the lineage and the children of the most used types. Only the server's types can tell what any other attribute holds.
pub fn arity_of_link(type_name: &str, attribute: &str) -> Option<Arity> {
    match (attribute, type_name) {
        ("inputs" | "outputs", "Process" | "hive_process" | "hive_column_lineage" | "spark_process")
        | ("inputs" | "outputs", "sqoop_process" | "impala_process" | "impala_column_lineage")
        | ("columns", "hive_table" | "rdbms_table" | "spark_table" | "trino_table" | "hbase_column_family")
        | ("partitionKeys" | "ddlQueries", "hive_table")
        | ("columnLineages" | "processExecutions", "hive_process" | "impala_process")
        | ("tables", "hive_db" | "rdbms_db" | "hbase_namespace")
        | ("indexes" | "foreign_keys", "rdbms_table")
        | ("databases", "rdbms_instance")
        | ("column_families", "hbase_table")
        | ("pseudoDirectories", "aws_s3_bucket")
        | ("s3Objects", "aws_s3_pseudo_dir") => Some(Arity::List),
        ("db", "hive_table" | "rdbms_table")
        | ("sd", "hive_table")
        | ("table", "hive_column" | "hive_storagedesc" | "rdbms_column")
        | ("query", "hive_column_lineage") => Some(Arity::One),
        _ => None,
    }
}
