"""Emits each line of its input, says so, and at the end waits for delivery.

With the argument `check` it only checks each line, with `applied` it waits for Atlas after each, and with `builders` it
emits every builder.
"""

import sys
from datetime import datetime, timezone

from atlas_hook import (
    Column,
    ColumnLineage,
    Hook,
    Item,
    Job,
    MissingError,
    Path,
    Reference,
    falcon,
    hbase,
    hive,
    kafka,
    rdbms,
    sqoop,
    storm,
)


def every_builder():
    time = datetime.fromtimestamp(1_600_000_000, timezone.utc)
    orders = hive.Table(
        "sales.orders",
        columns=[Column("id", "bigint", "key")],
        partition_keys={"day": "date"},
        comment="all",
        owner="etl",
        location="hdfs://nn/orders",
        created=time,
    )
    view = hive.Table("sales.v", columns=[("id", "bigint")], view_text="select 1")
    old = hive.Table("sales.old", columns=[("a", "int")])
    topic = kafka.Topic("clicks", attributes={"partitionCount": 3})
    feed = falcon.Feed("f", "days(1)", storage=[orders], cluster="c", colo="east")
    lineage = [ColumnLineage("sales.v.id", ["sales.orders.id"], expression="id + 1")]
    nodes = [storm.Node("in", "In"), storm.Node("out", "Out", inputs="in")]
    return [
        hive.Database("sales", location="s3a://lake/sales"),
        hive.Query(
            "INSERT",
            inputs=[orders],
            outputs=[view],
            columns=lineage,
            operation="QUERY",
            write_type="UPDATE",
            id="q1",
            user="ann",
            started=time,
        ),
        Job("top", inputs=orders, outputs=[view], columns={"sales.v.id": "sales.orders.id"}, query="select"),
        Job(
            "copy",
            type_name="Process",
            inputs=[
                Path("gs://b/d"),
                Path("abfss://c@a.dfs.core.windows.net/d"),
                Reference("hive_table", "sales.orders@primary"),
            ],
            outputs=[Path("ofs://om/v/b/k"), Item("DataSet", "report")],
        ),
        rdbms.Table("postgresql://db1/shop", "public.t", columns=[("id", "int")], comment="rows"),
        hbase.Table("ns:t", families=["cf"]),
        sqoop.Transfer("import", "jdbc:mysql://db1/shop", "sales.orders", table="t"),
        sqoop.Transfer("export", "jdbc:mysql://db1/shop", "sales.orders", query="select 1"),
        storm.Topology("count", id="count-1", inputs=[topic], outputs=[Path("hdfs://nn/counts")], nodes=nodes),
        falcon.Process("p", "days(1)", inputs=[feed], outputs=[falcon.Feed("g", "days(1)")], cluster="c", colo="east"),
        old,
        old.rename_column("a", "b"),
        hive.Table("sales.old", columns=[("b", "int")]).rename("new"),
        hive.Table("sales.gone"),
        hive.Table("sales.gone").drop(),
    ]


with Hook() as hook:
    if sys.argv[1:] == ["check"]:
        for line in sys.stdin:
            try:
                print("checked" if hook.check(line) else "unchecked")
            except ValueError as error:
                print("bad:", error)
    elif sys.argv[1:] == ["applied"]:
        for line in sys.stdin:
            hook.emit(line)
            try:
                print("applied" if hook.wait_until_applied(120) else "waiting")
            except MissingError as error:
                print("missing:", error)
    elif sys.argv[1:]:
        hook.emit_all(every_builder())
    else:
        for line in sys.stdin:
            hook.emit(line)
            print("accepted", flush=True)
        print(hook.flush_status(120))
