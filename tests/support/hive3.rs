//! Apache Hive 3, embedded, on Java 8.

use std::path::PathBuf;

use super::jvm::{Jvm, jars};
use super::site::Site;

pub const EMBEDDED: &str = "datanucleus.schema.autoCreateAll=true hive.metastore.schema.verification=false
    mapreduce.framework.name=local hive.execution.engine=mr hive.exec.submitviachild=false hive.exec.submit.local.task.via.child=false
    hive.auto.convert.join=false hive.stats.column.autogather=false hive.exec.counters.pull.interval=100
    hive.metastore.warehouse.dir=$DIR/warehouse hive.exec.scratchdir=$DIR/scratch hive.exec.local.scratchdir=$DIR/local
    hive.downloaded.resources.dir=$DIR/resources hadoop.tmp.dir=$DIR/tmp mapreduce.jobtracker.staging.root.dir=$DIR/staging";

/// `settings` must say where Derby keeps the metastore.
pub fn hive3<'s>(site: &'s Site, our_jar: PathBuf, settings: &str) -> Jvm<'s> {
    let jvm = Jvm::new(site, [our_jar].into_iter().chain(jars("hive3")), true);
    jvm.write_hive_site(&format!("{EMBEDDED} {settings}"));
    jvm
}

/// With a metastore on disk, and the classes `FillMetastore` and `StockImport`.
pub fn metastore_with(site: &Site, our_jar: PathBuf) -> Jvm<'_> {
    let mut jvm = hive3(site, our_jar, "javax.jdo.option.ConnectionURL=jdbc:derby:$DIR/derby;create=true");
    jvm.class_path.splice(2..2, jars("bridges"));
    jvm.compile(&["hive3/FillMetastore.java", "hive3/StockImport.java"]);
    jvm
}
