"""Builders, by themselves and with a client; and the fixtures for testing a hook."""

import os
import subprocess
import sys

import pytest
from atlas_hook import Hook, InvalidEventError, Item, Job, Path, hive, rdbms

ORDERS = rdbms.Table("postgresql://db1/shop", "public.orders", columns={"id": "int"}, owner="ann", description="All")


def test_a_builder_tells_its_name_and_compares_by_what_it_was_given():
    assert rdbms.Table("postgresql://db1/shop", "shop.public.orders").qualified_name() == "shop.public.orders@db1:5432"
    assert hive.Table("Sales.Orders").column("ID").qualified_name("east") == "sales.orders.id@east"
    paths = [Path(f"s3://lake/day{end}") for end in ("", ".csv", ".csv/")]
    assert [it.type_name() for it in paths] == ["aws_s3_v2_directory", "aws_s3_v2_object", "aws_s3_v2_directory"]
    assert {Job("j", inputs=[ORDERS]), Job("j", inputs=[ORDERS])} == {Job("j", inputs=[ORDERS])} != {Job("j")}
    with pytest.raises(InvalidEventError, match="a table's name"):
        hive.Table("a.b.c").qualified_name()


@pytest.mark.parametrize("fixture", ["atlas_server", "atlas_recorder"])
def test_a_fixture_takes_only_our_own_destinations_out_of_the_environment(fixture, request, monkeypatch):
    ours, kept = ["ATLAS_KAFKA_BOOTSTRAP_SERVERS", "ATLAS_REST_ADDRESS"], ["ATLAS_METADATA_NAMESPACE", "ATLAS_TEAM"]
    for name in ours + kept:
        monkeypatch.setenv(name, "x")
    request.getfixturevalue(fixture)
    assert [name for name in ours + kept if name in os.environ] == kept


def test_the_recorder_catches_a_bare_hook_and_nothing_given_is_dropped(atlas_recorder):
    sums = rdbms.Table("bigquery", "p.d.sums")
    with Hook() as hook:
        lineage = {"sums.n": ["orders.id"]}
        hook.emit(Job("j", inputs=[ORDERS, "s3://lake/a.csv"], outputs=[sums], columns=lineage, query="select 1"))
        with pytest.raises(InvalidEventError, match="has no column"):
            hook.emit(Job("j", inputs=[ORDERS], outputs=[sums], columns={"sums.n": ["orders.di"]}))
        with pytest.raises(InvalidEventError, match="not in one of the job's tables"):
            hook.emit(Job("j", inputs=[ORDERS], outputs=[sums], columns={"sums.n": ["public.ordrs.id"]}))
        with pytest.raises(InvalidEventError, match="inputs.0.: must be a builder"):
            hook.lineage("j", inputs=["orders"])
        assert hook.flush() and hook.stats().accepted == len(atlas_recorder.notifications) == 1
    processes = atlas_recorder.entities("Process")
    assert processes["j@primary"]["attributes"]["description"] == "select ?"
    assert processes["j@primary:n"]["attributes"]["name"] == "sums.n"
    table = atlas_recorder.entities("rdbms_table")[ORDERS.qualified_name()]["attributes"]
    assert (table["owner"], table["description"]) == ("ann", "All")
    assert list(atlas_recorder.entities("aws_s3_v2_object")) == ["s3://lake/a.csv@primary"]


def test_the_server_catches_a_bare_hook_in_a_child_too(atlas_server):
    script = "from atlas_hook import *\nwith Hook() as hook: hook.emit(Item('DataSet', 'a')); assert hook.flush(120)"
    subprocess.run([sys.executable, "-c", script], check=True)
    assert atlas_server.wait_until_applied(120) and atlas_server.client.entity(Item("DataSet", "a"))


def test_a_client_takes_builders_and_tags_a_column_twice(atlas_server):
    client, column = atlas_server.client, ORDERS.column("id")
    client.ensure_types({"classificationDefs": [{"name": "Key"}]})
    own = {"typeName": "DataSet", "guid": "-1", "attributes": {"qualifiedName": "own", "name": "own"}}
    client.upsert_entities([ORDERS, own, Job("j", inputs=[ORDERS], outputs=["hdfs://nn/out"])])
    for _ in range(2):
        client.ensure_classifications(column, ["Key"])
    client.set_attribute(("rdbms_column", column.qualified_name()), "comment", "the key")
    found = client.entities([column])["entities"][0]
    assert [tag["typeName"] for tag in found["classifications"]] == ["Key"] and found["attributes"][
        "comment"
    ] == "the key"
    assert len(client.lineage(ORDERS)["relations"]) == 2
    assert "DELETE" in client.apply(column.drop())["mutatedEntities"]


def test_a_repr_shows_no_secret():
    table = rdbms.Table("postgresql://etl:hunter2@h/d", "s.t", attributes={"parameters": {"password": "hunter2"}})
    job = Job("j", inputs=[table, "s3a://key:hunter2@b/x"], query="select 'hunter2'")
    assert "hunter2" not in repr(job)
    assert "postgresql://h/d" in repr(job)


def test_a_partition_key_can_become_a_column(atlas_recorder):
    with Hook() as hook:
        hook.emit(hive.Table("a.b", columns=[("day", "date")], partition_keys=[]))
    first, second = (str(it) for it in atlas_recorder.notifications)
    assert "'partitionKeys': []" in first
    assert "a.b.day" in second
