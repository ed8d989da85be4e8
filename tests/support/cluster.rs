//! Stores made by `keytool`, and a broker that lets the user `writer` write to the topic and do nothing else.

use std::process::Command;

use super::java::{java, stdout_of};
use super::kafka::{Kafka, TOPIC};
use super::site::Site;
use super::{events, free_port, repository};

pub const PASSWORD: &str = r#"hunter2"a,b;c=d'#"#;
/// As it is written in a JAAS text in a properties file.
pub const QUOTED_PASSWORD: &str = r#""hunter2\\"a,b;c=d'#""#;

pub struct Cluster {
    pub kafka: Kafka,
    /// Only its folder is used.
    pub files: Site,
    /// It wants a client certificate.
    pub tls: u16,
    pub sasl_tls: u16,
    pub sasl: u16,
    pub expired: u16,
}

pub fn keytool(files: &Site, arguments: &str) {
    let mut keytool = Command::new("keytool");
    stdout_of(
        keytool
            .args(["-J-XX:TieredStopAtLevel=1", "-noprompt"])
            .args(arguments.split_whitespace())
            .current_dir(files.dir()),
    );
}

/// `ca.pem` and `trust.jks`, and a PKCS#12 store for each of `broker`, `writer` and `expired`.
pub fn make_stores(files: &Site) {
    let new_key = "-genkeypair -keyalg EC -storepass hunter2 -keystore all.p12";
    keytool(files, &format!("{new_key} -alias ca -dname CN=ca -ext bc:c"));
    keytool(files, "-exportcert -rfc -alias ca -storepass hunter2 -keystore all.p12 -file ca.pem");
    keytool(files, "-importcert -alias ca -file ca.pem -storetype JKS -storepass hunter2 -keystore trust.jks");
    for (name, more) in [("broker", ""), ("writer", ""), ("expired", "-startdate -9d -validity 1")] {
        keytool(files, &format!("{new_key} -alias {name} -signer ca -dname CN={name} -ext san=dns:localhost {more}"));
        keytool(
            files,
            &format!(
                "-importkeystore -srckeystore all.p12 -srcalias {name} -srcstorepass hunter2 -deststorepass hunter2 -destkeystore {name}.p12"
            ),
        );
    }
}

impl Cluster {
    /// With Kerberos if the files have a `krb5.conf` and a `kafka.keytab`.
    pub fn start(files: Site) -> Self {
        make_stores(&files);
        let ([tls, sasl_tls, sasl, expired], dir) = ([(); 4].map(|()| free_port()), files.dir().display().to_string());
        let has_kerberos = files.path("krb5.conf").exists();
        let mut settings = format!(
            "ssl.keystore.location={dir}/broker.p12
            listener.name.expired.ssl.keystore.location={dir}/expired.p12
            ssl.keystore.password=hunter2
            ssl.truststore.location={dir}/trust.jks
            listener.name.ssl.ssl.client.auth=required
            ssl.principal.mapping.rules=RULE:^CN=(.*)$/$1/
            sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER{}
            sasl.kerberos.service.name=kafka
            allow.everyone.if.no.acl.found=false
            super.users=User:ANONYMOUS\n",
            if has_kerberos { ",GSSAPI" } else { "" }
        );
        let kafka = "org.apache.kafka.common.security";
        let modules = [
            (
                "plain",
                format!("{kafka}.plain.PlainLoginModule required user_writer={QUOTED_PASSWORD} user_other=\"hunter2\""),
            ),
            ("scram-sha-256", format!("{kafka}.scram.ScramLoginModule required")),
            ("scram-sha-512", format!("{kafka}.scram.ScramLoginModule required")),
            (
                "oauthbearer",
                format!("{kafka}.oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub=\"broker\""),
            ),
            (
                "gssapi",
                format!(
                    "com.sun.security.auth.module.Krb5LoginModule required useKeyTab=true storeKey=true isInitiator=false keyTab=\"{dir}/kafka.keytab\" principal=\"kafka/localhost@TEST\""
                ),
            ),
        ];
        for (listener, (mechanism, module)) in
            ["sasl_ssl", "sasl"].iter().flat_map(|it| modules.iter().map(move |module| (it, module)))
        {
            settings += &format!("listener.name.{listener}.{mechanism}.sasl.jaas.config={module};\n");
        }
        let listeners = [
            ("SSL", "SSL", tls),
            ("SASL_SSL", "SASL_SSL", sasl_tls),
            ("SASL", "SASL_PLAINTEXT", sasl),
            ("EXPIRED", "SSL", expired),
        ];
        let mut kafka = Kafka::stopped_with(&listeners, &settings);
        kafka.java_options.push(format!("-Djava.security.krb5.conf={dir}/krb5.conf"));
        kafka.start();
        kafka.create_topic(TOPIC, 1, &[]);
        stdout_of(java("kafka").arg(repository().join("tests/java/kafka/AddWriter.java")).args([
            &kafka.address,
            TOPIC,
            PASSWORD,
        ]));
        Self { kafka, files, tls, sasl_tls, sasl, expired }
    }

    /// `$` in the lines stands for the folder of the stores, and `K.` for `atlas.kafka.`.
    pub fn site(&self, port: u16, protocol: &str, lines: &str) -> Site {
        let site = Site::new();
        self.configure(&site, port, protocol, lines);
        site
    }

    pub fn configure(&self, site: &Site, port: u16, protocol: &str, lines: &str) {
        let file = format!(
            "atlas.hook.spool.dir=spool\nK.bootstrap.servers=localhost:{port}\nK.security.protocol={protocol}\n{lines}"
        );
        site.write(
            "new",
            file.replace("$/", &format!("{}/", self.files.dir().display())).replace("K.", "atlas.kafka."),
        );
        std::fs::rename(site.path("new"), site.path("atlas-application.properties")).unwrap();
    }

    /// From the command's standard input.
    #[track_caller]
    pub fn assert_delivers(&self, series: &str, command: &mut Command) {
        let output = crate::support::site::Output::of(command, events::lines(series, 0..3).as_bytes()).exits(0);
        assert!(!(output.stderr + &output.stdout).contains("hunter2"));
        self.kafka.read(TOPIC).assert_arrived(series, 0..3);
    }
}
