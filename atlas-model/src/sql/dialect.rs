//! The kinds of SQL, as far as their quotes, their comments and their names differ.

use serde::{Deserialize, Serialize};
use sqlparser::dialect as library;

/// Whose SQL a text is.
#[allow(missing_docs, reason = "they are products' names")]
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Dialect {
    BigQuery,
    ClickHouse,
    DuckDb,
    /// Also Spark and Databricks.
    Hive,
    MySql,
    Oracle,
    Postgres,
    Redshift,
    Snowflake,
    SqlServer,
    /// Also the others that keep to the standard: Presto, Athena, Db2 and Teradata.
    Trino,
    #[default]
    Unknown,
}

impl Dialect {
    /// By OpenLineage's name for it, or by the scheme of a database's URL.
    pub(crate) fn named(name: &str) -> Self {
        match name.to_lowercase().as_str() {
            "bigquery" => Self::BigQuery,
            "clickhouse" => Self::ClickHouse,
            "duckdb" => Self::DuckDb,
            "hive" | "hive2" | "spark" | "sparksql" | "databricks" => Self::Hive,
            "mysql" | "mariadb" | "oceanbase" => Self::MySql,
            "oracle" => Self::Oracle,
            "postgres" | "postgresql" => Self::Postgres,
            "redshift" => Self::Redshift,
            "snowflake" => Self::Snowflake,
            "mssql" | "sqlserver" | "tsql" => Self::SqlServer,
            "trino" | "presto" | "athena" | "awsathena" | "db2" | "teradata" | "vertica" | "dremio" | "sqlite" => {
                Self::Trino
            }
            _ => Self::Unknown,
        }
    }

    /// The dialect that all have, or else `Unknown`, since SQL on tables of several kinds may be in any of their dialects.
    pub(crate) fn common(mut dialects: impl Iterator<Item = Self>) -> Self {
        let first = dialects.next().unwrap_or_default();
        if dialects.all(|other| other == first) { first } else { Self::Unknown }
    }

    /// A part of a name as the database stores it. Those that store upper case are left to the rules for names.
    pub(super) fn fold(self, word: &str, is_quoted: bool) -> String {
        match self {
            Self::Postgres if !is_quoted => word.to_lowercase(),
            Self::Redshift | Self::Trino | Self::Hive => word.to_lowercase(),
            _ => word.into(),
        }
    }

    /// Whether `"x"` is surely a name, and no string.
    pub(super) fn quotes_names_doubly(self) -> bool {
        !matches!(self, Self::BigQuery | Self::Hive | Self::MySql | Self::Unknown)
    }

    /// Each of the library's dialects by which the text may have to be read.
    pub(super) fn readings(self) -> &'static [&'static dyn library::Dialect] {
        match self {
            Self::BigQuery => &[&library::BigQueryDialect],
            Self::ClickHouse => &[&library::ClickHouseDialect {}],
            Self::DuckDb => &[&library::DuckDbDialect],
            // The library's dialects for Hive and Spark know no backslash in a string.
            Self::Hive => &[&library::DatabricksDialect],
            Self::MySql => &[&library::MySqlDialect {}],
            Self::Oracle => &[&library::OracleDialect],
            Self::Postgres => &[&library::PostgreSqlDialect {}],
            Self::Redshift => &[&library::RedshiftSqlDialect {}],
            Self::Snowflake => &[&library::SnowflakeDialect],
            Self::SqlServer => &[&library::MsSqlDialect {}],
            Self::Trino => &[&library::GenericDialect],
            Self::Unknown => &[&library::GenericDialect, &library::BigQueryDialect, &library::SnowflakeDialect],
        }
    }
}
