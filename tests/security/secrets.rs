//! No credential is in anything that we compose: a secret is planted in each place, and all that is written is searched.

use std::path::Path;

use serde_json::{Value, json};

use crate::support::assert_contains;
use crate::support::site::Site;

/// Every part of a planted secret has this, so that half of one is found too.
const MARK: &str = "zq7";

const STORES: [&str; 5] = [
    "s3a://key:PW@bucket/a",
    "s3://bucket/a?X-Amz-Expires=60&X-Amz-Signature=PW",
    "abfss://c@acct.dfs.core.windows.net/a?sv=1&sig=PW",
    "https://files.example/a.csv?Expires=1&Signature=PW",
    "sftp://etl:PW@files.example/a",
];
const DATABASES: [&str; 9] = [
    "postgresql://etl:PW@h/d",
    "jdbc:mysql://h/d?password=PW",
    "jdbc:mysql://(host=h,password=PW)/d",
    "teradata://h/USER=u,PASSWORD=PW",
    "jdbc:db2://h:50000/d:password=PW;",
    "jdbc:sqlserver://h;databaseName=d;password={PW}",
    "jdbc:snowflake://a/?db=d&private_key_base64=PW",
    "jdbc:oracle:thin:scott/PW@//h:1521/d",
    "mssql+pyodbc:///?odbc_connect=PWD%3DPW",
];
const STATEMENTS: [&str; 6] = [
    "COPY t FROM 's3://b/a' CREDENTIALS 'aws_secret_access_key=PW'",
    "CREATE TABLE t USING jdbc OPTIONS (password \"PW\")",
    "SELECT aes_encrypt(a, 'PW') FROM u",
    "INSERT INTO t VALUES ('PW') -- the password is PW",
    "SELECT a /* PW */ FROM u WHERE b = 'it''s PW'",
    "SELECT 'PW",
];
const PROPERTIES: [(&str, &str); 9] = [
    ("hive.sql.dbcp.password", "PW"),
    ("fs.s3a.secret.key", "PW"),
    ("fs.azure.account.key.acct.dfs.core.windows.net", "PW"),
    ("kafka.consumer.sasl.jaas.config", "PlainLoginModule required username=\"u\" password=\"PW\";"),
    ("hive.sql.jdbc.url", "jdbc:mysql://h/d?password=PW"),
    ("hive.sql.query", "SELECT aes_decrypt(a, 'PW') FROM u"),
    ("mongo.uri", "mongodb://etl:PW@h:27017/d.c"),
    ("es.net.http.auth.pass", "PW"),
    ("options", "{\"user\": \"u\", \"password\": \"PW\"}"),
];

struct Planter(fastrand::Rng);

impl Planter {
    fn secret(&mut self) -> String {
        let mut mark = || self.0.choice(["", "/", ";", "?", "&", "#", ":", "+", "%2F", "!", "="]).unwrap();
        format!("{MARK}{}{MARK}{}{MARK}", mark(), mark())
    }

    fn plant(&mut self, form: &str) -> String {
        form.replace("PWD", "pwd").replace("PW", &self.secret())
    }

    fn one_of<const N: usize>(&mut self, forms: [&str; N]) -> String {
        let form = self.0.choice(forms).unwrap();
        self.plant(form)
    }

    fn properties(&mut self) -> Value {
        PROPERTIES.iter().map(|(name, form)| (name.to_string(), Value::from(self.plant(form)))).collect()
    }

    fn builders(&mut self) -> Vec<Value> {
        let table = |name: &str| json!({ "builder": "hive_table", "name": name });
        let rdbms = json!({ "builder": "rdbms_table", "url": self.one_of(DATABASES), "name": "d.s.t" });
        let lineage = json!({ "output": "d.t.a", "inputs": ["d.u.a"], "expression": self.one_of(STATEMENTS) });
        vec![
            json!({ "builder": "hive_table", "name": "d.t", "location": self.one_of(STORES), "view_text": self.one_of(STATEMENTS) }),
            json!({ "builder": "hive_database", "name": "d", "location": self.one_of(STORES) }),
            json!({ "builder": "path", "uri": self.one_of(STORES) }),
            json!({ "builder": "item", "type_name": "DataSet", "name": self.one_of(STORES) }),
            json!({ "builder": "job", "name": "j", "query": self.one_of(STATEMENTS), "inputs": [rdbms] }),
            json!({ "builder": "job", "name": "k", "query": self.one_of(STATEMENTS), "outputs": [table("d.t")] }),
            json!({ "builder": "job", "name": "l", "inputs": [self.one_of(DATABASES)] }),
            json!({ "builder": "hive_query", "text": self.one_of(STATEMENTS), "inputs": [table("d.u")],
                "outputs": [table("d.t")], "columns": [lineage] }),
            json!({ "builder": "sqoop_transfer", "operation": "import", "url": self.one_of(DATABASES), "hive_table": "d.t",
                "query": self.plant(STATEMENTS[2]) }),
            table(&self.one_of(DATABASES)),
        ]
    }

    fn openlineage(&mut self, run: u64) -> Vec<Value> {
        let dataset = |namespace: String, name: &str| json!({ "namespace": namespace, "name": name });
        let store = self.one_of(STORES);
        let (bucket, path) = store.rsplit_once("/a").unwrap();
        let sources = json!({ "a": { "transformationDescription": self.one_of(STATEMENTS),
            "inputFields": [{ "namespace": "postgres://h:5432", "name": "d.s.u", "field": "a" }] } });
        let mut output = dataset(self.one_of(DATABASES), "d.s.t");
        output["facets"] = json!({ "columnLineage": { "fields": sources } });
        let inputs = [
            dataset(bucket.into(), &format!("a{path}")),
            dataset("postgres://h:5432".into(), "d.s.u"),
            dataset("postgres://h:5432".into(), &self.plant(r#"{"login":"u","password":"PW"}.s.t"#)),
            dataset("custom".into(), &self.one_of(DATABASES)),
        ];
        let job = json!({ "namespace": "etl", "name": "j", "facets": { "sql": { "query": self.one_of(STATEMENTS) } } });
        let event = |state| {
            json!({ "eventType": state, "eventTime": "2026-03-01T00:00:00Z", "run": { "runId": format!("{run}") },
                "job": job, "inputs": inputs, "outputs": [output] })
        };
        vec![event("START"), event("COMPLETE")]
    }

    fn hive_reports(&mut self) -> Vec<Value> {
        let attributes = json!({ "tableType": "EXTERNAL_TABLE", "parameters": self.properties(),
            "viewOriginalText": self.one_of(STATEMENTS), "viewExpandedText": self.one_of(STATEMENTS) });
        let table = json!({ "name": "d.t", "location": self.one_of(STORES), "attributes": attributes,
            "columns": [{ "name": "a", "data_type": "int" }] });
        let serde = json!({ "typeName": "hive_serde", "attributes": { "parameters": self.properties() } });
        let table = json!({ "table": table, "storage": { "parameters": self.properties(), "serdeInfo": serde } });
        let database =
            json!({ "name": "d", "location": self.one_of(STORES), "attributes": { "parameters": self.properties() } });
        let column = json!({ "output": ["d.t", "a"], "inputs": [["d.t", "a"]], "kind": "EXPRESSION", "expression": self.one_of(STATEMENTS) });
        let path = json!({ "path": self.one_of(STORES) });
        let mut report = |operation: &str, input: &Value, output: &Value| {
            json!({ "hive": "hive_server2", "operation": operation, "text": self.one_of(STATEMENTS), "inputs": [input],
                "outputs": [output], "columns": [column] })
        };
        vec![
            report("CREATEDATABASE", &path, &json!({ "database": database })),
            report("CREATETABLE", &path, &table),
            report("QUERY", &path, &table),
        ]
    }
}

#[track_caller]
fn assert_no_secret(place: &str, bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes).to_lowercase();
    if let Some(at) = text.find(MARK) {
        panic!(
            "{place} has a secret: {}",
            String::from_utf8_lossy(&text.as_bytes()[at.saturating_sub(200)..at + MARK.len()])
        );
    }
}

fn assert_no_secret_in_files(dir: &Path) {
    for path in std::fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            assert_no_secret_in_files(&path);
        } else {
            assert_no_secret(&path.to_string_lossy(), &std::fs::read(&path).unwrap());
        }
    }
}

#[test]
fn a_planted_secret_is_in_no_event_error_or_file() {
    let site = Site::new().with("atlas.hook.source", "hive_server2");
    let site = site.with("atlas.hook.hive.hive_process.populate.deprecated.attributes", true);
    let hook = site.hook();
    for seed in 0..200 {
        let mut planter = Planter(fastrand::Rng::with_seed(seed));
        for event in [planter.builders(), planter.openlineage(seed), planter.hive_reports()].concat() {
            if let Err(error) = hook.emit(&event) {
                assert_no_secret(&format!("the error for {event}"), error.to_string().as_bytes());
            }
        }
    }
    assert!(hook.stats().accepted > 2000, "{:?}", hook.stats());
    hook.close(std::time::Duration::ZERO).unwrap();
    assert_no_secret("the spool", site.run("spool cat").exits(0).stdout.as_bytes());
    assert_no_secret("the status", site.run("spool status").exits(0).stdout.as_bytes());
    assert_no_secret_in_files(&site.path("spool"));
}

#[test]
fn doctor_shows_a_token_url_without_its_secret() {
    let site = Site::new()
        .with("atlas.rest.address", "http://127.0.0.1:1")
        .with("atlas.rest.oauth.token.url", format!("http://127.0.0.1:1/token?client_secret={MARK}"))
        .with("atlas.rest.oauth.client.id", "etl")
        .with("atlas.rest.oauth.client.secret", MARK);
    let shown = site.run("doctor --offline");
    assert_contains(&shown.stdout, &["http://127.0.0.1:1/token"]);
    assert_no_secret("doctor", (shown.stdout + &shown.stderr).as_bytes());
}

#[test]
fn a_setting_says_how_much_sql_goes_to_the_catalog() {
    let job = json!({ "builder": "job", "name": "j", "query": "select 'a'\nfrom t" }).to_string();
    for (mode, description) in
        [("masked", json!("select ?\nfrom t")), ("full", json!("select 'a'\nfrom t")), ("none", Value::Null)]
    {
        let site = Site::new().with("atlas.hook.sql", mode);
        site.pipe("emit", &job).exits(0);
        let sent = site.run("spool cat").json();
        assert_eq!(sent["message"]["entities"]["entities"][0]["attributes"]["description"], description);
    }
    assert_contains(Site::new().pipe("emit -D atlas.hook.sql=some", &job).exits(2).stderr, &["masked, full or none"]);
}
