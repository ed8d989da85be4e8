//! Every route that Atlas 2.1.0 has, on the real server.

use atlas_hook::client::{Call, Client};
use atlas_model::catalog::*;
use atlas_model::{Classification, Entity, Notification, Object, ObjectId, Value};

use crate::support::atlas::Atlas;
use crate::support::hive::Table;
use crate::support::wait_until;

pub const TYPES: &str = r#"{
  "enumDefs": [{"name": "tier", "elementDefs": [{"value": "GOLD", "ordinal": 1}]}],
  "structDefs": [{"name": "contact", "attributeDefs": [{"name": "mail", "typeName": "string", "isOptional": true}]}],
  "classificationDefs": [
    {"name": "PII", "attributeDefs": [{"name": "level", "typeName": "int", "isOptional": true}]}, {"name": "Seen"}],
  "entityDefs": [{"name": "report", "superTypes": ["DataSet"], "attributeDefs": [
    {"name": "tier", "typeName": "tier", "isOptional": true},
    {"name": "tags", "typeName": "array<string>", "cardinality": "SET", "isOptional": true}]}],
  "relationshipDefs": [{"name": "report_sources", "relationshipCategory": "ASSOCIATION", "propagateTags": "ONE_TO_TWO",
    "endDef1": {"type": "report", "name": "sources", "cardinality": "SET"},
    "endDef2": {"type": "hive_table", "name": "reports", "cardinality": "SET"}}],
  "businessMetadataDefs": [{"name": "finance", "attributeDefs": [{"name": "centre", "typeName": "string", "isOptional": true,
    "options": {"applicableEntityTypes": "[\"hive_table\"]", "maxStrLength": "50"}}]}]
}"#;

#[track_caller]
fn ok<T: Send + 'static>(call: Call<T>) -> T {
    call.wait().unwrap()
}

fn object(json: &str) -> Object {
    let Ok(Value::Object(object)) = json.parse() else { panic!("{json}") };
    object
}

#[test]
#[ignore = "needs ../shared"]
fn every_route_of_a_real_atlas_can_be_called() {
    let atlas = Atlas::running();
    let client = &atlas.client();
    types(client);
    let (orders, top) = (Table::new("orders", 4), Table::new("top", 2));
    for notification in [orders.create(), top.create(), top.select_from(&orders)] {
        let Notification::Create(upsert) = notification else { panic!() };
        ok(client.upsert_entities(upsert.entities));
    }
    let by_name = ObjectId::new("hive_table", "sales.orders@primary");
    let guid = &ok(client.entity_header(&by_name)).guid;
    for id in [&ObjectId::from_guid(guid), &by_name] {
        either_kind_of_id(client, id, guid);
    }
    for group in [entities, classifications, business_metadata, relationships, search, glossary, admin] {
        group(client, guid);
    }
    // Last, since on BerkeleyDB this server keeps the route's read locks, and later writes fail.
    assert!(ok(client.classified_since(0)).headers.contains_key(guid));
}

fn types(client: &Client) {
    let defs: TypeDefs = TYPES.parse().unwrap();
    let created = ok(client.create_types(&defs));
    assert_eq!((created.iter().count(), ok(client.update_types(&created)).iter().count()), (7, 7));
    for (category, def) in created.iter() {
        for category in [Some(category), None] {
            assert_eq!(ok(client.type_def(&def.name, category)).guid, def.guid);
            assert_eq!(ok(client.type_def_by_guid(def.guid.as_ref().unwrap(), category)).name, def.name);
        }
    }
    assert_eq!(ok(client.type_defs().param("name", "report")).entity_defs.len(), 1);
    assert!(ok(client.type_headers().param("type", "enum")).iter().any(|def| def.name == "tier"));
    let spare = |name: &str| format!(r#"{{"classificationDefs":[{{"name":"{name}"}}]}}"#).parse().unwrap();
    ok(client.delete_types(&ok(client.create_types(&spare("a")))));
    ok(client.delete_type(&ok(client.create_types(&spare("b"))).classification_defs[0].name));
    assert_eq!(client.type_def("b", None).wait().unwrap_err().code(), Some("ATLAS-404-00-001"));
}

fn either_kind_of_id(client: &Client, id: &ObjectId, guid: &str) {
    assert_eq!((ok(client.entity_header(id)).guid.as_str(), ok(client.lineage(id)).relations.len()), (guid, 2));
    ok(client.set_labels(id, ["a", "b"]));
    ok(client.add_labels(id, ["c"]));
    ok(client.remove_labels(id, ["a", "b"]));
    let mut tag = Classification::new("PII");
    ok(client.add_classifications(id, std::slice::from_ref(&tag)));
    tag.attributes.insert("level".into(), 3.into());
    ok(client.update_classifications(id, &[tag]));
    assert_eq!(ok(client.classification(guid, "PII")).attributes["level"], 3.into());
    ok(client.remove_classification(id, "PII"));
    let entity = ok(client.entity(id)).entity;
    assert_eq!((entity.labels, entity.classifications), (vec!["c".into()], vec![]));
}

fn report(name: &str) -> Entity {
    Entity::new("report").with_attribute("qualifiedName", name).with_attribute("name", name)
}

fn entities(client: &Client, guid: &str) {
    let names = ["q/a+b&c#d é%", "second", "third"];
    let guids = names.map(|name| ok(client.upsert_entity(report(name))).entities("CREATE")[0].guid.clone());
    let ids = names.map(|name| ObjectId::new("report", name));
    assert_eq!(ok(client.entities(&guids)).entities.len(), 3);
    let attributes = [ids[0].unique_attributes.clone(), object(r#"{"qualifiedName":"none"}"#)];
    assert_eq!(ok(client.entities_by_attributes("report", &attributes)).entities[0].guid.as_ref(), Some(&guids[0]));
    ok(client.partial_update(&ids[0], Entity::new("report").with_attribute("owner", "ann")));
    ok(client.set_attribute(&guids[0], "description", "é"));
    let found = ok(client.entity(&ids[0]).param("minExtInfo", true)).entity.attributes;
    assert_eq!([&found["owner"], &found["description"]], [&"ann".into(), &"é".into()]);
    let deleted = [
        client.delete_entity(&ids[0]),
        client.delete_entity(&ObjectId::from_guid(&guids[1])),
        client.delete_entities(&guids[2..]),
    ];
    assert_eq!(deleted.map(|call| ok(call).entities("DELETE")[0].guid.clone()), guids);
    assert_eq!(ok(client.purge_once(&guids)).entities("PURGE").len(), 3);
    assert!(!ok(client.audits(guid)).is_empty());
}

fn classifications(client: &Client, guid: &str) {
    ok(client.classify(&Classification::new("Seen"), [guid]));
    assert_eq!(ok(client.classifications(guid)).list[0].type_name, "Seen");
    let (mut changed, mut header) = (HeaderMap::default(), ok(client.entity_header(&ObjectId::from_guid(guid))));
    header.classifications.push(Classification::new("PII"));
    changed.headers.insert(guid.into(), header);
    ok(client.set_classifications(&changed));
    assert_eq!(ok(client.classifications(guid)).list.len(), 2);
}

fn business_metadata(client: &Client, guid: &str) {
    let centre = || {
        let groups = ok(client.entity(&ObjectId::from_guid(guid))).entity.business_attributes;
        groups.get("finance").and_then(|group| group.get("centre")?.as_str().map(String::from))
    };
    let (nested, flat) = (object(r#"{"finance":{"centre":"1"}}"#), object(r#"{"centre":"2"}"#));
    for (call, wanted) in [
        (client.set_business_metadata(guid, &nested).param("isOverwrite", true), Some("1")),
        (client.remove_business_metadata(guid, &nested), None),
        (client.set_business_attributes(guid, "finance", &flat), Some("2")),
        (client.remove_business_attributes(guid, "finance", &flat), None),
    ] {
        ok(call);
        assert_eq!(centre().as_deref(), wanted);
    }
    let file = [
        &ok(client.business_metadata_template())[..],
        b"\nhive_table,sales.orders@primary,finance.centre,3,qualifiedName\n",
    ];
    assert_eq!(ok(client.import_business_metadata("rows.csv", file.concat())).succeeded.len(), 1);
    assert_eq!(centre().as_deref(), Some("3"));
}

fn relationships(client: &Client, guid: &str) {
    ok(client.upsert_entity(report("linked")));
    let link = Relationship::new("report_sources", ObjectId::new("report", "linked"), ObjectId::from_guid(guid));
    let mut link = ok(client.create_relationship(&link));
    link.propagate_tags = Some("NONE".into());
    let link_guid = &ok(client.update_relationship(&link)).guid.unwrap();
    assert_eq!(
        ok(client.relationship(link_guid).param("extendedInfo", true)).relationship.propagate_tags,
        link.propagate_tags
    );
    ok(client.delete_relationship(link_guid));
}

fn search(client: &Client, guid: &str) {
    let orders = SearchParameters::of_type("hive_table").with_filter(Filter::new("name", "eq", "orders"));
    let mut quick = SearchParameters::of_type("hive_table");
    (quick.query, quick.limit) = (Some("orders".into()), Some(10));
    wait_until("the index", || !ok(client.quick_search(&quick)).search_results.entities.is_empty());
    let mut saved = SavedSearch::default();
    (saved.name, saved.owner_name, saved.search_type) = ("my own".into(), Some("admin".into()), Some("BASIC".into()));
    saved.search_parameters = Some(SearchParameters::of_type("hive_db"));
    saved = ok(client.create_saved_search(&saved));
    saved.search_parameters = Some(orders.clone());
    let saved_guid = &ok(client.update_saved_search(&saved)).guid.unwrap();
    assert_eq!(ok(client.saved_searches()), [ok(client.saved_search(&saved.name))]);
    for call in [
        client.search(&orders),
        client.search_by_params().param("typeName", "hive_table").param("query", "orders"),
        client.search_dsl(r#"hive_table where name = "orders""#),
        client.search_attribute("hive_table", "qualifiedName", "sales.ord"),
        client.run_saved_search(&saved.name),
        client.run_saved_search_by_guid(saved_guid),
    ] {
        assert!(ok(call.clone()).entities.iter().any(|hit| hit.guid == guid), "{call:?}");
    }
    ok(client.delete_saved_search(saved_guid));
    assert_eq!(ok(client.saved_searches()), []);
    assert_eq!(ok(client.search_dsl("hive_db select name")).selection.unwrap().values, [["sales".into()]]);
    assert_eq!(client.search_related(guid, "columns").all().count(), 4);
    ok(client.search_full_text("orders"));
    let quick =
        client.quick_search_by_params().param("query", "orders").param("typeName", "hive_table").param("limit", 10);
    assert_eq!(ok(quick).search_results.entities[0].guid, guid);
    ok(client.suggestions("ord"));
}

fn glossary(client: &Client, entity_guid: &str) {
    let mut book = ok(client.create_glossary(&Glossary::new("Sales")));
    let (guid, described) = (&book.guid.clone().unwrap(), object(r#"{"shortDescription":"short"}"#));
    book.long_description = Some("long".into());
    let mut category = ok(client.create_category(&Category::new(guid, "Core")));
    let mut term = ok(client.create_term(&Term::new(guid, "Order")));
    let (category_guid, term_guid) = (&category.guid.clone().unwrap(), &term.guid.clone().unwrap());
    let (mut child, mut synonym) = (Category::new(guid, "Child"), Term::new(guid, "Sale"));
    child.parent_category = Some(format!(r#"{{"categoryGuid":"{category_guid}"}}"#).parse().unwrap());
    (category.long_description, term.categories) =
        (book.long_description.clone(), child.parent_category.clone().into_iter().collect());
    synonym.extra = object(&format!(r#"{{"synonyms":[{{"termGuid":"{term_guid}"}}]}}"#));
    assert_eq!(ok(client.update_category(&category)).long_description, book.long_description);
    assert_eq!(ok(client.update_term(&term)).categories.len(), 1);
    assert_eq!((ok(client.create_categories(&[child])).len(), ok(client.create_terms(&[synonym])).len()), (1, 1));
    ok(client.partial_update_glossary(guid, &described));
    ok(client.partial_update_term(term_guid, &described));
    ok(client.partial_update_category(category_guid, &described));
    let short = [
        ok(client.glossary(guid)).short_description,
        ok(client.term(term_guid)).short_description,
        ok(client.category(category_guid)).short_description,
    ];
    assert_eq!(short.map(Option::unwrap), ["short"; 3]);
    let mut book = ok(client.glossaries()).remove(0);
    book.long_description = category.long_description;
    assert_eq!(ok(client.update_glossary(&book)).long_description, book.long_description);
    let counts = [
        ok(client.glossary_detailed(guid)).term_info.len(),
        ok(client.glossary_terms(guid)).len(),
        ok(client.glossary_term_headers(guid)).len(),
        ok(client.glossary_categories(guid)).len(),
        ok(client.glossary_category_headers(guid)).len(),
        ok(client.category_terms(category_guid)).len(),
        ok(client.related_terms(term_guid)).len(),
        ok(client.related_categories(category_guid))["children"].len(),
    ];
    assert_eq!(counts, [2, 2, 2, 2, 2, 1, 1, 1]);
    ok(client.assign_term(term_guid, &[ObjectId::from_guid(entity_guid)]));
    let assigned = ok(client.assigned_entities(term_guid));
    assert_eq!(assigned[0].guid.as_deref(), Some(entity_guid));
    ok(client.unassign_term(term_guid, &assigned));
    let file = [&ok(client.glossary_template())[..], b"\nOther,Imported,,,,,,,,,,,,,,,,,,\n"].concat();
    assert_eq!(ok(client.import_glossary("terms.csv", file)).succeeded.len(), 1);
    ok(client.delete_term(term_guid));
    ok(client.delete_category(category_guid));
    ok(client.delete_glossary(guid));
    assert_eq!(ok(client.glossaries()).len(), 1);
}

fn admin(client: &Client, _: &str) {
    assert_eq!([ok(client.status()).status, ok(client.version()).version], ["ACTIVE", "2.1.0"]);
    assert!(ok(client.metrics()).contains_key("data"));
    let purges = ok(client.admin_audits(&[Filter::new("operation", "eq", "PURGE")], 10, 0));
    assert_eq!(ok(client.purge_details(&purges[0].guid)).len(), 3);
    let export = r#"{"itemsToExport":[{"typeName":"report","uniqueAttributes":{"qualifiedName":"linked"}}],"options":{"replicatedTo":"other"}}"#;
    let zip = ok(client.export(&object(export)));
    assert_eq!(ok(client.import(&Object::new(), zip))["operationStatus"], "SUCCESS".into());
    assert_eq!(ok(client.server("other"))["name"], "other".into());
}
