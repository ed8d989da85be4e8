//! Every route of the client, with the forms of its arguments and of its reply.

use atlas_hook::client::Client;
use atlas_model::{EntityList, EntityWithReferred, Value};
use pyo3::prelude::*;

use crate::arguments::{Arguments, text};
use crate::errors::bad_argument;

macro_rules! argument {
    ($given:ident json) => {
        &$given.next()?
    };
    ($given:ident text) => {
        &$given.next::<String>()?
    };
    ($given:ident list) => {
        &$given.next::<Vec<_>>()?
    };
    ($given:ident texts) => {
        $given.next::<Vec<String>>()?
    };
    ($given:ident time) => {
        $given.next::<i64>()?
    };
    ($given:ident value) => {
        $given.next::<Value>()?
    };
    ($given:ident entity) => {
        $given.next::<EntityWithReferred>()?
    };
    ($given:ident entities) => {
        $given.next::<EntityList>()?
    };
    ($given:ident $other:ident) => {
        $given.$other()?
    };
}

macro_rules! routes {
    ($($name:ident($($form:ident),*) -> $reply:ident;)+) => {
        pub fn call(client: &Client, name: &str, given: &mut Arguments<'_>) -> PyResult<Py<PyAny>> {
            match name {
                $(stringify!($name) => {
                    let call = client.$name($(argument!(given $form)),*);
                    given.run(call, $reply)
                })+
                _ => Err(bad_argument(format!("there is no call {name}"))),
            }
        }
    };
}

fn nothing((): ()) -> &'static str {
    "null"
}

fn file(content: Vec<u8>) -> Vec<u8> {
    content
}

routes! {
    status() -> text;
    version() -> text;
    metrics() -> text;
    purge_once(texts) -> text;
    export(json) -> file;
    import(json, file) -> text;
    start_import(json, file) -> text;
    abort_import(text) -> nothing;
    imports() -> text;
    import_status(text) -> text;
    server(text) -> text;
    index_recovery() -> text;
    start_index_recovery(text) -> nothing;
    post_notifications(text, texts) -> nothing;

    audits(text) -> text;
    admin_audits(list, count, count) -> text;
    age_out_audits(json) -> text;
    purge_summary(text) -> text;
    purge_batches(text) -> text;
    purge_details(text) -> text;

    set_business_metadata(text, json) -> nothing;
    remove_business_metadata(text, json) -> nothing;
    set_business_attributes(text, text, json) -> nothing;
    remove_business_attributes(text, text, json) -> nothing;
    business_metadata_template() -> file;
    import_business_metadata(text, file) -> text;

    classifications(text) -> text;
    classification(text, text) -> text;
    add_classifications(json, list) -> nothing;
    update_classifications(json, list) -> nothing;
    remove_classification(json, text) -> nothing;
    classify(json, texts) -> nothing;
    classify_by_name(json, text, texts) -> nothing;
    set_classifications(json) -> text;
    classified_since(time) -> text;

    entity(json) -> text;
    entity_header(json) -> text;
    entities(texts) -> text;
    entities_by_attributes(text, list) -> text;
    upsert_entity(entity) -> text;
    upsert_entities(entities) -> text;
    partial_update(json, entity) -> text;
    set_attribute(text, text, value) -> text;
    delete_entity(json) -> text;
    delete_entities(texts) -> text;

    glossaries() -> text;
    glossary(text) -> text;
    glossary_detailed(text) -> text;
    glossary_terms(text) -> text;
    glossary_term_headers(text) -> text;
    glossary_categories(text) -> text;
    glossary_category_headers(text) -> text;
    term(text) -> text;
    related_terms(text) -> text;
    category(text) -> text;
    category_terms(text) -> text;
    related_categories(text) -> text;
    create_glossary(json) -> text;
    update_glossary(json) -> text;
    partial_update_glossary(text, json) -> text;
    delete_glossary(text) -> nothing;
    create_term(json) -> text;
    create_terms(list) -> text;
    update_term(json) -> text;
    partial_update_term(text, json) -> text;
    delete_term(text) -> nothing;
    create_category(json) -> text;
    create_categories(list) -> text;
    update_category(json) -> text;
    partial_update_category(text, json) -> text;
    delete_category(text) -> nothing;
    assigned_entities(text) -> text;
    unassign_term(text, list) -> nothing;
    glossary_template() -> file;
    import_glossary(text, file) -> text;

    add_labels(json, texts) -> nothing;
    set_labels(json, texts) -> nothing;
    remove_labels(json, texts) -> nothing;

    lineage(json) -> text;
    lineage_on_demand(text, json) -> text;

    relationship(text) -> text;
    create_relationship(json) -> text;
    update_relationship(json) -> text;
    delete_relationship(text) -> nothing;

    search(json) -> text;
    search_by_params() -> text;
    search_dsl(text) -> text;
    search_full_text(text) -> text;
    search_attribute(text, text, text) -> text;
    search_related(text, text) -> text;
    quick_search(json) -> text;
    quick_search_by_params() -> text;
    suggestions(text) -> text;
    saved_searches() -> text;
    saved_search(text) -> text;
    create_saved_search(json) -> text;
    update_saved_search(json) -> text;
    delete_saved_search(text) -> nothing;
    run_saved_search(text) -> text;
    run_saved_search_by_guid(text) -> text;

    type_defs() -> text;
    type_headers() -> text;
    type_def(text, category) -> text;
    type_def_by_guid(text, category) -> text;
    create_types(json) -> text;
    update_types(json) -> text;
    delete_types(json) -> nothing;
    delete_type(text) -> nothing;
}
