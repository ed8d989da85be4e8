"""Takes the class path, the daemon's URL, the metastore's URI and the folder of the data."""

import sys

from pyspark.sql import SparkSession

class_path, url, metastore, data = sys.argv[1:]
extensions = [
    "org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions",
    "io.delta.sql.DeltaSparkSessionExtension",
]
settings = {
    "spark.driver.extraClassPath": class_path,
    "spark.extraListeners": "io.openlineage.spark.agent.OpenLineageSparkListener",
    "spark.openlineage.transport.type": "http",
    "spark.openlineage.transport.url": url,
    "spark.ui.enabled": "false",
    "spark.sql.shuffle.partitions": "1",
    "spark.databricks.delta.snapshotPartitions": "1",
    "spark.sql.extensions": ",".join(extensions),
    "spark.sql.warehouse.dir": f"file:{data}/warehouse",
    "spark.hadoop.hive.metastore.uris": metastore,
    # This metastore has no tables for locks.
    "spark.hadoop.iceberg.engine.hive.lock-enabled": "false",
    "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
    "spark.sql.catalog.ice": "org.apache.iceberg.spark.SparkCatalog",
    "spark.sql.catalog.ice.type": "hive",
    "spark.sql.catalog.ice.uri": metastore,
    "spark.sql.catalog.trial": "org.apache.iceberg.spark.SparkCatalog",
    "spark.sql.catalog.trial.type": "hadoop",
    "spark.sql.catalog.trial.warehouse": f"file:{data}/trial",
}
statements = """
CREATE DATABASE zoo
CREATE TABLE ice.zoo.visitors (id int, mail string, town string) USING iceberg
INSERT INTO ice.zoo.visitors VALUES (1, 'a@example.org', 'x'), (2, 'b@example.org', 'x')
CREATE TABLE zoo.members USING delta AS SELECT id, mail FROM ice.zoo.visitors
CREATE TABLE ice.zoo.draft USING iceberg AS SELECT mail, town FROM ice.zoo.visitors
INSERT INTO ice.zoo.draft SELECT mail, 'none' FROM zoo.members
DELETE FROM ice.zoo.draft WHERE mail = 'a@example.org'
ALTER TABLE ice.zoo.draft RENAME COLUMN mail TO address
ALTER TABLE ice.zoo.draft DROP COLUMN town
ALTER TABLE ice.zoo.draft RENAME TO zoo.letters
CREATE TABLE ice.zoo.latest USING iceberg AS SELECT town FROM ice.zoo.visitors
CREATE OR REPLACE TABLE ice.zoo.latest USING iceberg AS SELECT id FROM zoo.members
UPDATE zoo.members SET mail = 'c@example.org' WHERE id = 1
CREATE TABLE trial.zoo.visitors (id int) USING iceberg
DROP TABLE trial.zoo.visitors
"""
spark = SparkSession.builder.master("local[1]").appName("zoo").config(map=settings).enableHiveSupport().getOrCreate()
for statement in statements.strip().splitlines():
    spark.sql(statement).collect()
    # The listener looks tables up later, and loses one that the next statement has renamed or dropped.
    spark.sparkContext._jsc.sc().listenerBus().waitUntilEmpty(120_000)
spark.stop()
