"""Takes the driver's class path, and then the transport's keys as KEY=VALUE.

With WAIT_FOR_KILL set, it prints the driver's process id in place of stopping it.
"""

import os
import sys

from pyspark.sql import SparkSession

settings = {
    "spark.driver.extraClassPath": sys.argv[1],
    "spark.extraListeners": "io.openlineage.spark.agent.OpenLineageSparkListener",
    "spark.ui.enabled": "false",
    "spark.sql.shuffle.partitions": "1",
}
for pair in sys.argv[2:]:
    key, _, value = pair.partition("=")
    settings[f"spark.openlineage.transport.{key}"] = value
spark = SparkSession.builder.master("local[1]").appName("shop").config(map=settings).enableHiveSupport().getOrCreate()
spark.sql("CREATE DATABASE shop")
spark.sql("CREATE TABLE shop.customers (id int, name string) USING parquet")
spark.sql("CREATE TABLE shop.orders (customer int, total double) STORED AS ORC")
joined = spark.sql("SELECT upper(name) AS who, total FROM shop.customers JOIN shop.orders ON id = customer")
joined.write.saveAsTable("shop.staged")
spark.sql("ALTER TABLE shop.staged RENAME TO shop.joined")
spark.sql("CREATE TABLE shop.gone (id int) USING parquet")
spark.table("shop.gone").collect()
spark.sql("DROP TABLE shop.gone")
if "WAIT_FOR_KILL" in os.environ:
    # Spark hands events to its listeners from a queue in memory.
    spark.sparkContext._jsc.sc().listenerBus().waitUntilEmpty(120_000)
    print(spark._jvm.ProcessHandle.current().pid(), flush=True)
    sys.stdin.read()
else:
    spark.stop()
