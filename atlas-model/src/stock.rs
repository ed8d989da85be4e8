//! What is known of the links of Atlas's stock types without asking a server.

/// The links from a table to what it owns.
pub const TO_OWNED: [&str; 3] = ["columns", "partitionKeys", "sd"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Arity {
    One,
    List,
}

/// A child's link to its owner, without which Atlas discards it.
pub fn link_to_owner(type_name: &str) -> Option<&'static str> {
    Some(match type_name {
        "hive_column" | "hive_storagedesc" | "hive_table_ddl" | "hbase_column_family" | "spark_column" => "table",
        "rdbms_column" | "rdbms_index" | "rdbms_foreign_key" | "trino_column" | "trino_table_ddl" => "table",
        "hive_db_ddl" | "rdbms_table" | "trino_schema_ddl" => "db",
        "hive_column_lineage" | "impala_column_lineage" | "trino_column_lineage" => "query",
        "hive_process_execution" | "impala_process_execution" => "process",
        "rdbms_db" | "trino_catalog" => "instance",
        "hbase_table" => "namespace",
        "hbase_column" => "column_family",
        "falcon_feed" | "falcon_feed_creation" => "stored-in",
        "falcon_process" => "runs-on",
        "aws_s3_pseudo_dir" => "bucket",
        "aws_s3_object" => "pseudoDirectory",
        "aws_s3_v2_object" | "aws_s3_v2_directory" => "container",
        "adls_gen2_container" => "account",
        "ozone_bucket" => "volume",
        "adls_gen2_directory"
        | "adls_gen2_blob"
        | "ozone_key"
        | "gcp_storage_object"
        | "gcp_storage_virtual_directory" => "parent",
        "ml_model_build" => "project",
        "ml_model_deployment" => "build",
        _ => return None,
    })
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
