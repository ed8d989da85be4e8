//! TLS, passwords and tokens.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use openssl::pkcs12::Pkcs12;
use openssl::symm::Cipher;
use serde_json::json;

use crate::support::cluster::{Cluster, PASSWORD, QUOTED_PASSWORD, keytool};
use crate::support::http::{Answer, Server};
use crate::support::java::{java, stdout_of};
use crate::support::kafka::TOPIC;
use crate::support::site::Site;
use crate::support::{assert_contains, files, free_port};

const TRUST: &str = "K.ssl.truststore.location=$/trust.jks\nK.ssl.truststore.password=";
const KEY: &str = "K.ssl.keystore.location=$/writer.p12\nK.ssl.keystore.password=hunter2";
const MODULES: &str = "org.apache.kafka.common.security";

fn plain(user: &str, password: &str) -> String {
    format!(
        "{TRUST}\nK.sasl.mechanism=PLAIN\nK.sasl.jaas.config={MODULES}.plain.PlainLoginModule required \\\n username=\"{user}\" password={password};"
    )
}

fn token(user: &str) -> String {
    let now = jiff::Timestamp::now().as_second();
    let parts = [json!({ "alg": "none" }), json!({ "sub": user, "iat": now, "exp": now + 3600 })];
    parts.map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string()) + ".").concat()
}

#[test]
fn every_kind_of_store_or_login_delivers_with_only_the_right_to_write() {
    let cluster = Cluster::start(Site::new());
    let stores = &cluster.files;
    let convert =
        "-importkeystore -srckeystore writer.p12 -srcalias writer -srcstorepass hunter2 -deststorepass hunter2";
    keytool(stores, &format!("{convert} -destkeystore writer.jks -deststoretype JKS -destkeypass hunter2-key"));
    keytool(stores, &format!("{convert} -destkeystore writer.jceks -deststoretype JCEKS"));
    keytool(stores, &format!("{convert} -destkeystore java8.p12 -J-Dkeystore.pkcs12.legacy"));
    keytool(stores, "-importcert -file ca.pem -storepass hunter2 -keystore pkcs12-named.jks");
    let writer =
        Pkcs12::from_der(&std::fs::read(stores.path("writer.p12")).unwrap()).unwrap().parse2("hunter2").unwrap();
    let key = writer.pkey.unwrap().private_key_to_pem_pkcs8_passphrase(Cipher::aes_128_cbc(), b"hunter2").unwrap();
    let [key, chain] = [key, writer.cert.unwrap().to_pem().unwrap()].map(|pem| String::from_utf8(pem).unwrap());
    stores.write("writer.pem", format!("\u{FEFF}{key}{chain}").replace('\n', "\r\n"));
    let inline = |pem: &str| pem.trim().replace('\r', "").replace('\n', " \\\n  ");
    stores.write("password", format!("{PASSWORD}\n"));
    for (alias, value) in [("atlas.jaas.KafkaClient.option.password", PASSWORD), ("truststore.password", "hunter2")] {
        let provider = format!("localjceks://file{}", stores.path("secrets.jceks").display());
        stdout_of(java("atlas").args([
            "org.apache.hadoop.security.alias.CredentialShell",
            "create",
            alias,
            "-value",
            value,
            "-provider",
            &provider,
        ]));
    }
    let token = token("writer");
    stores.write("token", &token);
    let endpoint = Server::answering([Answer::json(200, json!({ "access_token": token }))]);

    let key_store = |name: &str| format!("{TRUST}\nK.ssl.keystore.location=$/{name}\nK.ssl.keystore.password=hunter2");
    let section = |mechanism: &str, password: &str| {
        format!(
            "K.sasl.mechanism={mechanism}\natlas.jaas.KafkaClient.loginModuleName={MODULES}.scram.ScramLoginModule\natlas.jaas.KafkaClient.option.username=writer\natlas.jaas.KafkaClient.option.password={password}"
        )
    };
    let oauth = format!(
        "{TRUST}\nK.sasl.mechanism=OAUTHBEARER\nK.sasl.jaas.config={MODULES}.oauthbearer.OAuthBearerLoginModule required"
    );
    let pkcs12_trust = "K.ssl.truststore.location=$/pkcs12-named.jks";
    let over_tls = [
        format!("{pkcs12_trust}\nK.ssl.truststore.password=hunter2\n{KEY}"),
        key_store("writer.jks") + "\nK.ssl.key.password=hunter2-key",
        key_store("writer.jceks"),
        key_store("java8.p12"),
        "K.ssl.truststore.location=$/ca.pem\nK.ssl.keystore.location=$/writer.pem\nK.ssl.key.password=hunter2".into(),
        format!(
            "K.ssl.truststore.certificates={}\nK.ssl.keystore.key={}\nK.ssl.keystore.certificate.chain={}\nK.ssl.key.password=hunter2",
            inline(&stores.read("ca.pem")),
            inline(&key),
            inline(&chain)
        ),
    ];
    let over_sasl = [
        plain("writer", QUOTED_PASSWORD),
        plain("writer", "\"${file:$/password}\""),
        format!("{TRUST}\n{}", section("SCRAM-SHA-256", PASSWORD)),
        format!("{TRUST}\n{}", section("SCRAM-SHA-512", "${env:SECRET}")),
        format!(
            "{pkcs12_trust}\n{}\nhadoop.security.credential.provider.path=jceks://file$/secrets.jceks",
            section("SCRAM-SHA-512", "********")
        ),
        format!("{oauth} unsecuredLoginStringClaim_sub=\"writer\";"),
        format!("{oauth};\nK.sasl.oauthbearer.token.endpoint.url=file://$/token"),
        format!(
            "{oauth} clientId=\"id\" clientSecret=\"hunter2\" scope=\"a b\" extension_cluster=\"c\";\nK.sasl.oauthbearer.token.endpoint.url={}",
            endpoint.url
        ),
    ];
    let sites = over_tls.map(|lines| cluster.site(cluster.tls, "SSL", &lines)).into_iter();
    for (number, site) in
        sites.chain(over_sasl.map(|lines| cluster.site(cluster.sasl_tls, "SASL_SSL", &lines))).enumerate()
    {
        println!("{}", site.read("atlas-application.properties"));
        cluster.assert_delivers(
            &format!("s{number}"),
            site.command("emit --wait 60").env("SECRET", PASSWORD).env("ATLAS_HOOK_LOG", "debug"),
        );
        for command in ["doctor", "doctor --offline --json", "spool status --json"] {
            let output = crate::support::site::Output::of(site.command(command).env("SECRET", PASSWORD), b"").exits(0);
            assert!(!["hunter2", "PRIVATE"].iter().any(|secret| format!("{output:?}").contains(secret)), "{output:?}");
        }
        let queue = std::fs::read_dir(site.path("spool")).unwrap().next().unwrap().unwrap().path();
        let stored = files(&queue, "")
            .into_iter()
            .chain(files(&queue.join("archive"), ""))
            .flat_map(|file| std::fs::read(file).unwrap());
        assert!(!String::from_utf8_lossy(&stored.collect::<Vec<_>>()).contains("hunter2"));
    }
    // The doctor has added none.
    assert_eq!(cluster.kafka.read(TOPIC).records.len(), 14 * 3);
    let asked = endpoint.take_requests().remove(0);
    assert_eq!(
        (&*asked.headers["authorization"], &*asked.body),
        ("Basic aWQ6aHVudGVyMg==", &b"grant_type=client_credentials&scope=a+b"[..])
    );
}

#[test]
fn a_bad_login_is_an_outage_with_its_cause_until_the_file_or_the_store_is_fixed() {
    let cluster = Cluster::start(Site::new());
    let site = cluster.site(cluster.sasl_tls, "SASL_SSL", &plain("writer", "\"hunter2-old\""));
    let doctor = |site: &Site, step: &str, cause: &str| {
        let report = site.run("doctor --json").exits(1).json();
        let failed = report["checks"].as_array().unwrap().iter().find(|check| check["ok"] == false).unwrap();
        assert!(failed["step"] == step && failed["fix"].is_string(), "{report:#}");
        assert_contains(failed["detail"].as_str().unwrap(), &[cause]);
    };
    site.fill("a", 0..10);
    let daemon = site.spawn("daemon");
    site.wait_until_stuck_on("refuses the login");
    doctor(&site, "login", "Invalid username or password");
    cluster.configure(&site, cluster.sasl_tls, "SASL_SSL", &plain("other", "hunter2"));
    site.wait_until_stuck_on("ACLs deny");
    doctor(&site, "topic", "ACLs deny");
    cluster.configure(&site, cluster.sasl_tls, "SASL_SSL", &plain("writer", QUOTED_PASSWORD));
    assert_eq!(site.wait_for_status("delivery", |status| status["pending"] == 0)["dead_letters"], 0);
    assert!(!site.read("log").contains("hunter2"));
    drop(daemon);

    let by_token = format!("{TRUST}\nK.sasl.mechanism=OAUTHBEARER\nK.sasl.oauthbearer.token.endpoint.url=file:$/token");
    cluster.files.write("token", token("other"));
    cluster.configure(&site, cluster.sasl_tls, "SASL_SSL", &by_token);
    site.fill("c", 0..1);
    let daemon = site.spawn("daemon");
    site.wait_until_stuck_on("ACLs deny");
    cluster.files.write("token", token("writer"));
    site.wait_for_status("delivery", |status| status["pending"] == 0);
    drop(daemon);

    cluster.configure(&site, cluster.tls, "SSL", &format!("{TRUST}\n{}", KEY.replace("writer", "own")));
    site.fill("a", 10..20);
    let _daemon = site.spawn("daemon");
    site.wait_until_stuck_on("cannot read");
    let install = |name| std::fs::copy(cluster.files.path(name), cluster.files.path("own.p12")).unwrap();
    install("expired.p12");
    site.wait_until_stuck_on("certificate that expired on");
    doctor(&site, "credentials", "own.p12 has a certificate that expired");
    install("writer.p12");
    site.wait_for_status("delivery", |status| status["pending"] == 0);
    cluster.kafka.read(TOPIC).assert_arrived("a", 0..20);

    let wrong_name = format!("K.bootstrap.servers=127.0.0.1:{}\n{TRUST}\n{KEY}", cluster.tls);
    let wrong_name_site = Site::new();
    wrong_name_site.write(
        "atlas-application.properties",
        format!("atlas.hook.spool.dir=spool\nK.security.protocol=SSL\n{wrong_name}")
            .replace("K.", "atlas.kafka.")
            .replace('$', cluster.files.dir().to_str().unwrap()),
    );
    let refused = [
        (wrong_name_site, "IP address mismatch"),
        (cluster.site(cluster.expired, "SSL", TRUST), "certificate has expired"),
        (cluster.site(cluster.tls, "SSL", KEY), "is refused"),
    ];
    for (site, cause) in refused {
        doctor(&site, "tls", cause);
        site.fill("b", 0..1);
        let _daemon = site.spawn("daemon");
        site.wait_until_stuck_on(cause);
    }
    doctor(&cluster.site(cluster.tls, "SSL", TRUST), "login", "");
    doctor(&cluster.site(cluster.tls, "PLAINTEXT", ""), "login", "Kafka");
    doctor(&cluster.site(free_port(), "SSL", TRUST), "connection", "refused");
    doctor(
        &cluster.site(cluster.tls, "SSL", &format!("{TRUST}wrong")),
        "credentials",
        "trust.jks has another password",
    );
    doctor(
        &Site::sending_to(&cluster.kafka.address).with("atlas.notification.hook.topic.name", "NO"),
        "topic",
        "does not exist",
    );
    assert_contains(
        cluster.site(cluster.tls, "TLS", "").run("doctor").exits(2).stderr,
        &["properties:3: atlas.kafka.security.protocol"],
    );
}
