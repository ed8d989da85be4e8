use proptest::prelude::*;

use super::*;

/// Each with `PW` where a secret stands, and what is left of it.
const FORMS: [(&str, &str); 30] = [
    ("s3a://key:PW@bucket/a/b", "s3a://bucket/a/b"),
    ("s3://b/dt=1/a@b?X-Amz-Expires=60&X-Amz-Signature=PW", "s3://b/dt=1/a@b"),
    ("abfss://c@acct.dfs.core.windows.net/db?sv=1&sig=PW", "abfss://c@acct.dfs.core.windows.net/db"),
    ("wasb://c:PW@acct/x", "wasb://acct/x"),
    ("https://h/export.csv?Expires=1&Signature=PW", "https://h/export.csv"),
    ("https://etl:PW@h:8443/@scope/x", "https://h:8443/@scope/x"),
    ("https://login/token?client_secret=PW", "https://login/token"),
    ("https://h/x#access_token=PW", "https://h/x"),
    ("sftp://etl:PW@h/in", "sftp://h/in"),
    ("postgresql://etl:PW@h/shop", "postgresql://h/shop"),
    ("postgresql+psycopg://etl:PW@h:5432/shop?sslmode=require", "postgresql+psycopg://h:5432/shop"),
    ("jdbc:postgresql://h:5432,i/shop?user=a@b&password=PW", "jdbc:postgresql://h:5432,i/shop"),
    ("postgresql://[::1]:5432/shop?password=PW", "postgresql://[::1]:5432/shop"),
    ("jdbc:mysql://h/db?password=PW&ssl=1", "jdbc:mysql://h/db"),
    ("jdbc:mysql://(host=h,port=3307,user=u,password=PW)/d", "jdbc:mysql://h:3307/d"),
    ("jdbc:mysql://address=(host=h)(password=PW)/d", "jdbc:mysql://h/d"),
    ("jdbc:mysql:loadbalance://u:PW@h,i/d", "jdbc:mysql:loadbalance://h,i/d"),
    ("teradata://h/USER=u,PASSWORD=PW", "teradata://h"),
    ("jdbc:teradata://h/DATABASE=shop,USER=u,PASSWORD=PW", "jdbc:teradata://h/DATABASE=shop"),
    ("jdbc:db2://h:50000/shop:user=etl;password=PW;", "jdbc:db2://h:50000/shop"),
    ("jdbc:sqlserver://h\\i:1433;databaseName=d;password={PW}", "jdbc:sqlserver://h\\i:1433;databaseName=d"),
    ("mssql+pyodbc:///?odbc_connect=DRIVER%3Dx%3BPWD%3DPW", "mssql+pyodbc:///"),
    ("jdbc:snowflake://a.b/?db=shop&private_key_base64=PW", "jdbc:snowflake://a.b/?db=shop"),
    ("jdbc:hive2://h:10000/d;principal=hive/_HOST@R;pwd=PW", "jdbc:hive2://h:10000/d"),
    ("jdbc:oracle:thin:scott/PW@h:1521:x", "jdbc:oracle:thin:@h:1521:x"),
    ("jdbc:oracle:thin:scott/PW@//h:1521/svc", "jdbc:oracle:thin:@//h:1521/svc"),
    (
        "jdbc:oracle:thin:scott/PW@(DESCRIPTION=(ADDRESS=(HOST=h)(PORT=1521))(CONNECT_DATA=(SERVICE_NAME=s)))",
        "jdbc:oracle:thin:@h:1521?SERVICE_NAME=s",
    ),
    ("jdbc:h2:mem:x;PASSWORD=PW", "jdbc:h2:mem:x"),
    ("DRIVER={x};DATABASE=d;PWD=PW", ";DATABASE=d"),
    ("etl:PW@h/shop", "h/shop"),
];

#[test]
fn only_the_place_is_left() {
    for (given, left) in FORMS {
        assert_eq!(Location::parse(&given.replace("PW", "hunter2").replace("hunter2D", "PWD")).to_string(), left);
    }
}

#[test]
fn what_has_no_login_stays_as_it_is() {
    for text in [
        "hdfs://nn:8020/user/ann@EXAMPLE.COM/dt=1/what?.csv",
        "file:/tmp/a:b@c",
        "/data/a;b=c",
        "sftp://h/in/bob@x.com/date_key=2024/a.csv",
        "obs://b/wh/env=prod/t",
        "kafka://a:9092,b:9092",
        "arn:aws:glue:eu-west-1:123",
        "bigquery",
        "duckdb:///data/x.db",
        "jdbc:oracle:thin:@h:1521:x",
        "postgres://None:None",
        "",
    ] {
        assert_eq!(Location::parse(text).to_string(), text);
    }
}

#[test]
fn the_name_of_a_secret_is_told_from_others() {
    for name in [
        "hive.sql.dbcp.password",
        "fs.azure.account.key.a",
        "kafka.sasl.jaas.config",
        "sfPassword",
        "es.net.http.auth.pass",
        "dbpwd",
        "key",
    ] {
        assert!(is_secret_name(name), "{name}");
    }
    for name in [
        "kudu.key_columns",
        "tokenizer",
        "primaryKey",
        "hoodie.table.recordkey.fields",
        "key.serializer",
        "bypass",
        "design",
        "comment",
    ] {
        assert!(!is_secret_name(name), "{name}");
    }
}

#[test]
fn a_text_loses_its_secrets() {
    for (given, left) in [
        (r#"PlainLoginModule required username="u" password="x";"#, MASK),
        (r#"{"login":"u","password":"x"}.public.t"#, MASK),
        ("u:pw@h:9200", MASK),
        ("wasbs://c@a/x;sig=1", "wasbs://c@a/x"),
        ("jdbc:postgresql://h:/d?password=p@w", "jdbc:postgresql://h:/d"),
        ("s3a://k:s@a/x,s3a://k:s@b/y", "s3a://a/x,s3a://b/y"),
        ("postgres://u:p@a:5432/x,jdbc:mysql://u:p@b/y", "postgres://a:5432/x,jdbc:mysql://b/y"),
        ("copied from 'https://u:p@h/x?sig=1' by hand", "copied from 'https://h/x' by hand"),
        ("jdbc:mysql://h/d?password=a b", "jdbc:mysql://h/d"),
        ("struct<token:string>, :key,cf:a", "struct<token:string>, :key,cf:a"),
    ] {
        assert_eq!(without_secrets(given), left);
    }
}

#[test]
fn no_part_of_a_password_is_left() {
    let marks = ["", "/", ";", "?", "&", "#", ":", "+", "%", "!", "$", " ", ",", "=", "@"];
    let pairs = marks.iter().flat_map(|first| marks.map(|second| format!("Zq{first}Zq{second}Zq")));
    let secrets = pairs.flat_map(|start| marks.map(|third| format!("{start}{third}Zq")));
    // With its own `@` before a separator, a password cannot be told from a host that has options.
    let secrets = secrets.filter(|secret| !secret.split_once('@').is_some_and(|(_, rest)| rest.contains(['/', '='])));
    let texts = secrets.flat_map(|secret| FORMS.map(|(form, _)| form.replace("PWD", "pwd").replace("PW", &secret)));
    let leaking: Vec<_> = texts.filter(|text| format!("{:?}", Location::parse(text)).contains("Zq")).collect();
    assert!(leaking.is_empty(), "{}, such as {:#?}", leaking.len(), Vec::from_iter(leaking.iter().step_by(7).take(40)));
}

#[test]
fn a_name_is_changed_only_if_it_may_hold_a_secret() {
    for (given, left) in [
        ("https://h/r?id=1#/page", "https://h/r?id=1#/page"),
        ("s3://b/t/date_key=1", "s3://b/t/date_key=1"),
        ("ann@example.org's report", "ann@example.org's report"),
        ("https://h/r?key=x", "https://h/r"),
        ("copy of postgres://u:x@h/d", "copy of postgres://h/d"),
        ("load password=x", "load ***"),
    ] {
        assert_eq!(name_without_secrets(given), left);
    }
}

proptest! {
    #[test]
    fn any_text_parses(text in "(jdbc:|s3://|x://|/)?[a-zé@:/;?=(),\\[\\] ]{0,30}") {
        without_secrets(&Location::parse(&text).to_string());
        without_secrets(&text);
    }
}
