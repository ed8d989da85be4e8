"""The client, the subscriber and the fixture."""

import inspect
import pickle
import re
from pathlib import Path

import pytest
from atlas_hook import Client, Hook, RestError, Subscriber, hive

ORDERS = ("hive_table", "sales.orders@primary")


def test_a_table_from_emit_to_purge(atlas_server):
    client = atlas_server.client
    with Hook(atlas_server.config) as hook:
        hook.emit(hive.Table("sales.orders", columns={"id": "int"}))
        assert hook.flush(120) and atlas_server.wait_until_applied(120) and not atlas_server.failures()
    old = client.entity(ORDERS, ignoreRelationships=True)["entity"]
    client.update(old, {**old, "attributes": {**old["attributes"], "comment": "new"}})
    assert client.entity(old["guid"])["entity"]["attributes"]["comment"] == "new"
    assert client.ensure_types({"classificationDefs": [{"name": "pii"}]})["created"] == ["pii"]
    client.add_classifications(ORDERS, [{"typeName": "pii"}])
    assert [hit["guid"] for hit in client.search_all({"classification": "pii", "limit": 1})] == [old["guid"]]
    assert [it["action"] for it in client.audits_all(old["guid"])][-1] == "ENTITY_CREATE"
    assert b"ACTIVE" in client.request("GET", "admin/status")

    client.delete_entity(ORDERS)
    assert old["guid"] in str(client.purge([old["guid"]])["purged"])
    with pytest.raises(RestError) as raised:
        client.entity(old["guid"])
    error = pickle.loads(pickle.dumps(raised.value))
    assert (error.kind, error.status, error.code, error.retryable) == ("status", 404, "ATLAS-404-00-005", False)

    with Subscriber(atlas_server.config, group="test") as subscriber:
        deletes = (it for it in subscriber if it["operationType"] == "ENTITY_DELETE")
        assert next(deletes)["entity"]["typeName"].startswith("hive_")


def test_a_change_is_made_or_refused_and_never_passed_over(atlas_server):
    client, table = atlas_server.client, hive.Table("sales.orders")
    client.apply(table)
    old, new = client.entity(table), client.entity(table)
    new["entity"]["attributes"]["owner"] = "ann"
    client.update(old, new)
    assert client.entity(table)["entity"]["attributes"]["owner"] == "ann"
    with pytest.raises(RestError, match="form of the REST API"):
        client.update(table, hive.Table("sales.orders", owner="bob"))
    with pytest.raises(RestError, match="form of the REST API"):
        client.partial_update(table, {"owner": "bob"})
    with pytest.raises(RestError, match="no list of types"):
        client.ensure_types({"name": "report", "superTypes": ["DataSet"]})


def test_the_servers_failures_include_what_the_shipper_set_aside(atlas_server):
    with Hook() as hook:
        hook.emit(hive.Table("sales.orders", classifications=["Absent"]))
        assert not hook.flush(120)
    [(reason, text)] = atlas_server.failures()
    assert "Absent" in reason and "sales.orders@primary" in text


def test_every_call_of_the_rust_client_is_here_and_gets_its_arguments_through(atlas_server):
    sources = (Path(__file__).parents[2] / "atlas-client/src").glob("[rt]*s/*.rs")
    in_rust = {name for it in sources for name in re.findall(r"pub fn (\w+)\(\s*&self", it.read_text())}
    methods = {
        name: method
        for name, method in inspect.getmembers(atlas_server.client)
        if hasattr(Client, name) and name[0] != "_"
    }
    assert {name.removesuffix("_zip").rstrip("_") for name in methods} >= in_rust and len(in_rust) > 100

    body = {"typeName": "t", "guid": "g", "name": "n"}
    samples = {"str": "GET", "int": 1, "bytes": b"x", "Json": body, "Id": ORDERS, "Iterable[str]": ["a"], "object": 1}
    special = {"apply": [{"type": "ENTITY_DELETE_V2", "entities": [body]}], "ensure_types": [{}]}
    for name, method in methods.items():
        needed = [
            it for it in inspect.signature(method).parameters.values() if it.default is it.empty and it.name != "params"
        ]
        try:
            method(*special.get(name, [samples.get(it.annotation.split(" |")[0], [body]) for it in needed]))
        except RestError as error:
            assert not re.match(r"argument \d|there is no call", str(error)), name
