//! What a newer Atlas answered, which is how the routes that 2.1.0 lacks are checked.

use atlas_hook::client::{Client, Error};
use atlas_model::catalog::*;
use atlas_model::envelope::Decoder;
use atlas_model::internal::json::Json;
use atlas_model::{Classification, EntityList, EntityWithReferred, ObjectId};
use serde_json::Value;

use crate::support::http::{Answer, Server};
use crate::support::samples::rest_recording;
use crate::support::shared;

fn answer(exchange: &Value) -> Answer {
    let body = exchange.get("reply").map(Value::to_string).or(exchange["reply_text"].as_str().map(Into::into));
    Answer::Http(exchange["status"].as_u64().unwrap() as u16, String::new(), body.unwrap_or_default())
}

fn through<T: Json>(reply: &Value) -> Value {
    serde_json::from_str(&T::parse(reply.to_string().as_bytes()).unwrap().write().to_string()).unwrap()
}

#[test]
#[ignore = "needs ../shared"]
fn every_recorded_reply_parses_without_losing_a_field() {
    let exchanges = rest_recording("exchanges");
    assert_eq!(exchanges.len(), 104);
    for exchange in &exchanges {
        let [method, path] = ["method", "path"].map(|key| exchange[key].as_str().unwrap());
        if exchange["status"].as_u64().unwrap() >= 400 {
            let error = Server::answering([answer(exchange)]).client().request(method, path, None).wait().unwrap_err();
            assert_eq!(
                (error.status().unwrap(), error.code()),
                (exchange["status"].as_u64().unwrap() as u16, exchange["reply"]["errorCode"].as_str())
            );
            assert!(
                !error.message().is_empty()
                    && exchange["reply"]["errorMessage"].as_str().is_none_or(|it| it == error.message())
            );
            continue;
        }
        let Some(reply) = exchange.get("reply") else { continue };
        let (route, is_get) = (path.split('?').next().unwrap(), method == "GET");
        let (starts, ends) = (|start| route.starts_with(start), |end| route.ends_with(end));
        let read = match () {
            () if ends("status") => through::<ServerStatus>,
            () if ends("version") => through::<Version>,
            () if ends("typedefs") => through::<TypeDefs>,
            () if ends("typedefs/headers") => through::<Vec<TypeDef>>,
            () if starts("v2/types") => through::<TypeDef>,
            () if ends("/classifications") => through::<ClassificationPage>,
            () if route.contains("/classification/") => through::<Classification>,
            () if ends("/header") => through::<Header>,
            () if ends("/audit") => through::<Vec<AuditEvent>>,
            () if starts("v2/entity/bulk") && is_get => through::<EntityList>,
            () if starts("v2/entity") && is_get => through::<EntityWithReferred>,
            () if starts("v2/entity") || ends("purge") => through::<Mutation>,
            () if starts("v2/relationship") && is_get => through::<RelationshipWithReferred>,
            () if starts("v2/relationship") => through::<Relationship>,
            () if starts("v2/lineage") => through::<Lineage>,
            () if ends("quick") => through::<QuickSearchResult>,
            () if starts("v2/search") => through::<SearchResult>,
            () if ends("assignedEntities") => through::<Vec<ObjectId>>,
            () if ends("terms/headers") => through::<Vec<TermLink>>,
            () if starts("v2/glossary/term") => through::<Term>,
            () if starts("v2/glossary/category") => through::<Category>,
            () if ends("glossary") && is_get => through::<Vec<Glossary>>,
            () if starts("v2/glossary") => through::<Glossary>,
            () if ends("audits") => through::<Vec<AdminAudit>>,
            () if ends("summary") => through::<PurgeSummary>,
            () if ends("batches") => through::<Vec<String>>,
            () if ends("details") => through::<Vec<Header>>,
            () => panic!("no type for {method} {path}"),
        };
        assert_eq!(&read(reply), reply, "{}", exchange["name"]);
    }
}

/// Answers with the exchanges whose names start so, each to a request with its method and route.
fn replay<T>(names: &[&str], call: impl FnOnce(&Client, &[Value]) -> Result<T, Error>) -> (T, Vec<Value>, Vec<Value>) {
    let all = rest_recording("exchanges");
    let find = |name: &&str| all.iter().find(|it| it["name"].as_str().unwrap().starts_with(name)).unwrap().clone();
    let exchanges: Vec<_> = names.iter().map(find).collect();
    let server = Server::answering(exchanges.iter().map(answer).collect::<Vec<_>>());
    let (result, requests) = (call(&server.client(), &exchanges).unwrap(), server.take_requests());
    let route = |line: String| line.split('?').next().unwrap().to_owned();
    let recorded = exchanges
        .iter()
        .map(|it| route(format!("{} {}", it["method"].as_str().unwrap(), it["path"].as_str().unwrap())));
    assert_eq!(requests.iter().map(|request| route(request.line())).collect::<Vec<_>>(), recorded.collect::<Vec<_>>());
    (result, requests.iter().map(|request| request.json()).collect(), exchanges)
}

fn texts(list: &Value) -> impl Iterator<Item = &str> {
    list.as_array().unwrap().iter().map(|item| item.as_str().unwrap())
}

#[test]
#[ignore = "needs ../shared"]
fn the_recorded_purge_that_lost_a_batch_to_a_deadlock_ends_with_all_of_it_purged() {
    let names = ["purge deleted, active", "purge the failed guid again"];
    let (report, sent, recorded) = replay(&names, |client, recorded| client.purge(texts(&recorded[0]["body"])).wait());
    assert!(sent[0] == recorded[0]["body"] && texts(&sent[1]).any(|guid| guid == recorded[1]["body"][0]));
    assert_eq!([report.purged.len(), report.skipped.len(), report.runs.len()], [4, 2, 2]);
    assert_eq!(report.failed.iter().map(|entity| &entity.guid).collect::<Vec<_>>(), ["nope"]);

    let names = ["audits of one run", "purge run summary", "purge run details"];
    let (run, sent, recorded) = replay(&names, |client, _| client.purge_run(&report.runs[0].run_id).wait());
    assert_eq!(sent[0]["auditFilters"], recorded[0]["body"]["auditFilters"]);
    assert_eq!((&run.summary, run.batches.len(), run.purged.len()), (&report.runs[0], 2, 1));
    let row = |recorded: &[Value]| recorded[0]["path"].as_str().unwrap().split('/').nth(2).unwrap().to_owned();
    let batches = replay(&["purge run batches"], |client, recorded| client.purge_batches(&row(recorded)).wait()).0;
    assert!(run.batches.iter().all(|batch| batches.contains(&batch.guid)));
}

#[test]
#[ignore = "needs ../shared"]
fn a_search_is_paged_by_the_recorded_markers() {
    let names = ["basic search, first marker page", "basic search, next marker page"];
    let search = |client: &Client, recorded: &[Value]| {
        let mut parameters: SearchParameters = recorded[0]["body"].to_string().parse().unwrap();
        parameters.marker = None;
        client.search_all(&parameters).collect::<Result<Vec<_>, _>>()
    };
    let (hits, sent, recorded) = replay(&names, search);
    assert!(hits.len() == 4 && sent.iter().eq(recorded.iter().map(|exchange| &exchange["body"])));
}

#[test]
#[ignore = "needs ../shared"]
fn notifications_are_posted_as_recorded() {
    let post = |client: &Client, recorded: &[Value]| {
        client.post_notifications("ATLAS_HOOK", recorded[0]["body"][0].as_str()).wait()
    };
    let ((), sent, recorded) = replay(&["post notifications"], post);
    assert_eq!(sent[0][0], recorded[0]["body"][0]);
}

#[test]
#[ignore = "needs ../shared"]
fn recorded_change_events_parse_without_losing_a_field() {
    let vectors = std::fs::read_to_string(shared("atlas/wire/entities_v2.records.jsonl")).unwrap();
    for record in rest_recording("entities-topic").iter().map(Value::to_string).chain(vectors.lines().map(Into::into)) {
        let json = Decoder::new(1 << 20).push(record.as_bytes()).unwrap().unwrap().json;
        let change = Change::from_notification(&json).unwrap();
        assert_eq!(change.write(), json.parse().unwrap());
    }
}
