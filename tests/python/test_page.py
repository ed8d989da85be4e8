"""The reference server's page in headless Chromium. With SCREENSHOTS=DIR, each view is saved there."""

import json
import os
import shutil
import signal
import subprocess

import pytest
import requests
from atlas_hook import Hook, Item, Job, hive
from atlas_hook.testing import Server
from conftest import PROGRAM
from selenium import webdriver
from selenium.common.exceptions import StaleElementReferenceException
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

pytestmark = pytest.mark.full

MARKUP = "<img src=x onerror=document.title=1><script>document.title=1</script>"


@pytest.fixture
def browser():
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    flags = ["--headless", "--disable-gpu", "--disable-background-networking", "--window-size=1400,1150"]
    # Chromium's sandbox does not run as root.
    for flag in flags + ["--no-sandbox"] * (os.getuid() == 0):
        options.add_argument(flag)
    driver = shutil.which("chromedriver")
    assert driver, "chromedriver is needed; scripts/test --full installs it"
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as browser:
        yield browser


def see(browser, name, *texts):
    def has_all(_):
        return all(text in browser.find_element(By.TAG_NAME, "main").text for text in texts)

    WebDriverWait(browser, 60, ignored_exceptions=[StaleElementReferenceException]).until(has_all, str(texts))
    if folder := os.environ.get("SCREENSHOTS"):
        browser.save_screenshot(f"{folder}/{name}.png")


def test_the_demo_leaves_a_page_with_search_columns_audits_and_lineage(browser):
    with subprocess.Popen([PROGRAM, "demo", "--keep"], stdout=subprocess.PIPE, text=True) as demo:
        try:
            browser.get(next(line for line in demo.stdout if "The page is at" in line).split()[4])
            see(browser, "tables", "Tables: 3")
            browser.find_element(By.NAME, "text").send_keys("revenu\n")
            see(browser, "search", "Entities:", "sales.revenue.country@primary")
            browser.find_element(By.LINK_TEXT, "sales.revenue@primary").click()
            see(browser, "entity", "decimal(18,2)", "comment: By country, as of week 4 → By country, as of week 5")
            boxes = browser.find_elements(By.CSS_SELECTOR, "svg a")
            assert len(boxes) == 6
            next(box for box in boxes if "sales.orders@primary" in box.text and "hive_table" in box.text).click()
            see(browser, "source", "Commandes, 注文")
            assert browser.get_log("browser") == []
        finally:
            demo.send_signal(signal.SIGINT)
    assert demo.returncode == 0


def test_catalog_text_and_failed_messages_are_shown_as_text(browser, atlas_server):
    def entity(type_name, guid, **more):
        return {"typeName": type_name, "guid": guid, "attributes": {"qualifiedName": MARKUP, "name": MARKUP, **more}}

    good = [entity("hive_table", "-1", comment=MARKUP), entity("Process", "-2", outputs=[{"guid": "-1"}])]
    good[1]["attributes"]["description"] = f"select 1\n{MARKUP}"
    good[1]["customAttributes"] = {"test_a": "failed", "test_b": MARKUP}
    good.append(entity("DataSet", "-3", qualifiedName="source"))
    good[1]["attributes"]["inputs"] = [{"guid": "-3"}]
    bad = {"type": "ENTITY_CREATE_V2", "entities": {"entities": [entity(MARKUP, "-1")]}}
    for route, body in [("entity/bulk", {"entities": good}), ("notification/topic/ATLAS_HOOK", [json.dumps(bad)])]:
        requests.post(f"{atlas_server.url}/api/atlas/v2/{route}", json=body, auth=("admin", "admin")).raise_for_status()

    def see_markup_as_text(name, *texts):
        see(browser, name, MARKUP, *texts)
        assert browser.find_elements(By.CSS_SELECTOR, "main img, main script") == []

    browser.get(atlas_server.url)
    see_markup_as_text("markup-list")
    browser.find_element(By.LINK_TEXT, MARKUP).click()
    see_markup_as_text("markup-entity", "Lineage", "source", f"select 1\n{MARKUP}", f"1 failed test in {MARKUP}")
    browser.get(f"{atlas_server.url}/#failures")
    WebDriverWait(browser, 60).until(
        lambda _: "(1)" in browser.find_element(By.ID, "failures").text or browser.refresh()
    )
    see_markup_as_text("failures", "400-00-014")


def open_entity(browser, server, builder, *texts, more=""):
    browser.get(f"{server.url}/#entity?guid={server.client.entity_header(builder)['guid']}{more}")
    see(browser, "entity", builder.qualified_name(), "Audit", *texts)


def boxes(browser):
    """The edges of each box, and of the text in it, by its name."""
    script = """return Object.fromEntries([...document.querySelectorAll("svg a")].map((box) => [
        box.querySelector("title").textContent,
        [...box.querySelectorAll("rect, text")].map((part) => part.getBoundingClientRect().toJSON())]))"""
    return browser.execute_script(script)


def test_lineage_opens_centred_goes_further_and_shows_order_removals_and_whole_names(browser, atlas_server):
    chain = [Item("DataSet", f"{'顧客の注文' * 5}_step_{number}") for number in range(15)]
    a, b, c, old = (Item("DataSet", name) for name in ["a", "b", "c", "old"])
    jobs = [Job(f"j{at}", inputs=chain[at], outputs=chain[at + 1]) for at in range(14)]
    jobs += [
        Job("ab", inputs=[a, old], outputs=b),
        Job("ab", inputs=a, outputs=b),
        Job("abc", inputs=[a, b], outputs=c),
    ]
    for job in jobs:
        atlas_server.client.apply(job)

    open_entity(browser, atlas_server, chain[7], "there is more", "goes on…")
    drawn = boxes(browser)
    base = drawn[chain[7].qualified_name()][0]
    assert len(drawn) == 13 and abs(base["left"] + base["width"] / 2 - 700) < 60
    assert all(
        box["left"] < it["left"] and it["right"] < box["right"] for box, *texts in drawn.values() for it in texts
    )
    assert "step_7@primary" in browser.find_element(By.CSS_SELECTOR, "svg .base").text.replace("\n", "")
    browser.find_element(By.LINK_TEXT, "Show further").click()
    see(browser, "further", "This is 6 steps")
    assert len(boxes(browser)) == 25

    open_entity(browser, atlas_server, c, "removed")
    left = {name.removesuffix("@primary"): parts[0]["left"] for name, parts in boxes(browser).items()}
    assert left["a"] < left["ab"] < left["b"] < left["abc"] < left["c"]
    assert len(browser.find_elements(By.CSS_SELECTOR, "svg .removed")) == 1
    assert "old@primary (DataSet) (link removed)" in subprocess.getoutput(f"{PROGRAM} lineage DataSet c@primary")


def test_the_audit_has_each_events_own_changes_and_says_when_there_are_more(browser, atlas_server):
    columns = {f"c{number}": "int" for number in range(300)}
    table, client = hive.Table("db.t", columns={**columns, "c7": "bigint"}), atlas_server.client
    for event in [hive.Table("db.t", columns=columns), Job("load", outputs=hive.Table("db.t")), table]:
        client.apply(event)
    client.apply(table.rename_column("c8", "renamed"))
    for number in range(110):
        client.set_attribute(table, "comment", f"v{number}")

    open_entity(browser, atlas_server, table, "These are the last 100 of", "comment: v9 → v10")
    browser.find_element(By.LINK_TEXT, "Show older").click()
    see(browser, "audit", "type: int → bigint", "name: c8 → renamed")
    rows = [row.text for row in browser.find_elements(By.CSS_SELECTOR, "section:last-child tr")]
    assert [row.split("ENTITY_UPDATE")[1].strip() for row in rows if "load" in row] == [
        "outputFromProcesses: added load"
    ]
    assert not any("c299" in row for row in rows)

    guid = client.entity_header(table)["guid"]
    client.apply(table.drop())
    browser.get(f"{atlas_server.url}/#entity?guid={guid}&dropped")
    see(browser, "dropped", "ENTITY_DELETE", "db db")
    assert "db db deleted" not in browser.find_element(By.TAG_NAME, "main").text


def test_search_finds_the_middle_of_a_word_and_no_failure_is_left_out_in_silence(browser, atlas_server):
    atlas_server.client.upsert_entities([Item("DataSet", "東京の注文データ"), Item("DataSet", "preorders")])
    for text, found in [("注文", "東京の注文データ"), ("ORDER", "preorders")]:
        browser.get(f"{atlas_server.url}/#search?text={text}")
        see(browser, "search", "Entities: 1", found)
        assert browser.find_element(By.NAME, "text").get_attribute("value") == text

    messages = ["first " + "x" * 5000 + " end", *["bad"] * 204]
    atlas_server.client.request("POST", "v2/notification/topic/ATLAS_HOOK", messages)
    assert atlas_server.wait_until_applied(120)
    browser.get(f"{atlas_server.url}/#failures")
    see(browser, "failures", "1 to 200 of 205")
    browser.find_element(By.LINK_TEXT, "Next").click()
    see(browser, "failures", "first 4000 of 5010 characters")
    browser.find_element(By.LINK_TEXT, "Show all").click()
    see(browser, "failures", "x end")

    browser.set_network_conditions(latency=2000, throughput=-1)
    browser.find_element(By.CSS_SELECTOR, "a.home").click()
    see(browser, "slow", "Loading…")
    browser.set_network_conditions(offline=True, latency=0, throughput=-1)
    browser.find_element(By.ID, "failures").click()
    see(browser, "offline", "The server cannot be reached")


def texts(browser, selector):
    return [found.text for found in browser.find_elements(By.CSS_SELECTOR, selector)]


def audit_changes(browser):
    """The last cell of each row, newest first."""
    return texts(browser, "section:last-child td:last-child")


WIDE = {f"c{number}": "int" for number in range(300)}


def test_the_audit_of_a_wide_table_has_one_row_for_each_event(browser, atlas_server):
    added = {"first": "date", **WIDE}
    dropped = {name: kind for name, kind in added.items() if name != "c3"}
    retyped = dict.fromkeys(dropped, "string")
    for columns in [WIDE, added, dropped, retyped]:
        table = hive.Table("dw.invoices", columns=columns)
        atlas_server.client.apply(table)

    open_entity(browser, atlas_server, table)
    retype, drop, add, _create = audit_changes(browser)
    assert add == "columns: added first\n300 columns changed position"
    assert drop == "columns: deleted c3\n296 columns changed position"
    assert retype.count("→ string") == 10 and retype.endswith("and 290 more")
    browser.find_element(By.TAG_NAME, "summary").click()
    see(browser, "wide-audit", "column c299, type: int → string")


@pytest.mark.parametrize("is_differential", [False, True])
def test_the_audit_names_a_removed_custom_attribute(browser, is_differential):
    with Server({"atlas.entity.audit.differential": is_differential}) as server:
        entity = {"typeName": "DataSet", "attributes": {"qualifiedName": "d@primary", "name": "d"}}
        for custom in [{"team": "sales", "tier": "gold"}, {"team": "sales"}, {}, {"tier": "gold"}]:
            server.client.upsert_entity({**entity, "customAttributes": custom})
        open_entity(browser, server, Item("DataSet", "d"))
        assert audit_changes(browser) == ["tier: gold", "team: removed sales", "tier: removed gold", ""]


def test_search_puts_a_table_before_its_columns_and_pages_through_every_hit_once(browser, atlas_server):
    # The longer an entity's text is, the lower the server ranks it.
    comment = "One row for each invoice that was sent to a customer, with its amounts and its dates"
    atlas_server.client.apply(hive.Table("dw.invoices", columns=dict(list(WIDE.items())[:60]), comment=comment))
    browser.get(f"{atlas_server.url}/#search?text=dw.invoices")
    see(browser, "table-first", "Entities: 62")
    names = texts(browser, "td a")
    assert names[0] == "dw.invoices@primary" and len(names) == 50
    browser.find_element(By.LINK_TEXT, "Next").click()
    see(browser, "second-page", "Previous")
    names += texts(browser, "td a")
    assert len(names) == len(set(names)) == 62


MODEL_SQL = "select id,\n    email\nfrom shop.raw.customers"


def run_dbt(server):
    """The model `customers`, of whose two tests one fails, and a failed test of its source."""

    def table(name, **tests):
        results = [{"assertion": test, "column": "id", "success": success} for test, success in tests.items()]
        facets = {"dataQualityAssertions": {"assertions": results}}
        return {"namespace": "postgres://db:5432", "name": f"shop.{name}.customers", "facets": facets}

    def event(number, state, kind, facets, **datasets):
        facets = {"jobType": {"integration": "DBT", "processingType": "BATCH", "jobType": kind}, **facets}
        job = {"namespace": "etl", "name": f"shop.mart.customers.{kind.lower()}", "facets": facets}
        time = f"2026-01-01T00:00:0{number}Z"
        return {"eventType": state, "eventTime": time, "run": {"runId": str(number)}, "job": job, **datasets}

    model = {"sql": {"query": MODEL_SQL}, "dbt_node": {"unique_id": "model.shop.customers"}}
    tested = [table("mart", unique=True, not_null=False), table("raw", unique=False)]
    with Hook(server.config) as hook:
        hook.emit(event(1, "COMPLETE", "MODEL", model, inputs=[table("raw")], outputs=[table("mart")]))
        hook.emit(event(2, "FAIL", "TEST", {}, inputs=tested))
        assert hook.flush(120)
    assert server.wait_until_applied(120) and not server.failures()


def open_named(browser, server, type_name, qualified_name):
    guid = server.client.entity_header((type_name, qualified_name))["guid"]
    browser.get(f"{server.url}/#entity?guid={guid}")
    see(browser, "entity", guid, "Audit")


def test_the_home_page_lists_tables_of_every_kind(browser, atlas_server):
    atlas_server.client.apply(hive.Table("dw.invoices", columns={"id": "int"}))
    run_dbt(atlas_server)
    browser.get(atlas_server.url)
    see(browser, "home", "Tables: 3", "dw.invoices@primary", "shop.mart.customers@db:5432")


def test_a_table_shows_its_sql_and_its_failed_tests(browser, atlas_server):
    run_dbt(atlas_server)
    open_named(browser, atlas_server, "rdbms_table", "shop.mart.customers@db:5432")
    see(browser, "model", MODEL_SQL, "test_not_null_id failed", "test_unique_id passed")
    assert texts(browser, ".failed") == ["1 failed test in dbt customers", "failed"]

    open_named(browser, atlas_server, "rdbms_table", "shop.raw.customers@db:5432")
    see(browser, "source", "1 failed test in checks of", "test_unique_id failed")


def test_a_process_has_its_short_name_in_lineage_and_keeps_the_lines_of_its_sql(browser, atlas_server):
    run_dbt(atlas_server)
    (process,) = atlas_server.client.search({"typeName": "Process", "query": "email"})["entities"]
    open_named(browser, atlas_server, "Process", process["attributes"]["qualifiedName"])
    see(browser, "process", MODEL_SQL)
    assert texts(browser, "svg .process text") == ["dbt customers", "Process"]
    assert "failed" in texts(browser, ".failed") and "passed" not in texts(browser, ".failed")


def test_lineage_has_the_jobs_that_only_read_or_only_write(browser, atlas_server):
    orders = Item("DataSet", "orders")
    atlas_server.client.apply(Job("load", outputs=orders))
    atlas_server.client.apply(Job("export", inputs=orders))
    open_entity(browser, atlas_server, orders)
    left = {name.removesuffix("@primary"): parts[0]["left"] for name, parts in boxes(browser).items()}
    assert sorted(left, key=left.get) == ["load", "orders", "export"]


def test_the_link_to_the_failed_messages_refreshes_them(browser, atlas_server):
    browser.get(f"{atlas_server.url}/#failures")
    see(browser, "no-failures", "None.")
    atlas_server.client.request("POST", "v2/notification/topic/ATLAS_HOOK", ["not a message"])
    assert atlas_server.wait_until_applied(120)
    browser.find_element(By.ID, "failures").click()
    see(browser, "one-failure", "1 to 1 of 1", "not a message")


def test_a_long_type_leaves_room_for_the_notes(browser, atlas_server):
    fields = ",".join(f"field_{number}:string" for number in range(40))
    table = hive.Table("dw.events", columns={"id": "int", "body": f"struct<{fields}>"})
    atlas_server.client.apply(table)
    open_entity(browser, atlas_server, table)
    assert browser.find_element(By.XPATH, "//th[.='Notes']").size["width"] > 150
