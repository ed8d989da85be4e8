//! Kerberos, with a real KDC.

use std::fs::File;
use std::io::Write;
use std::net::TcpStream;
use std::process::{Command, Stdio};

use crate::support::cluster::{Cluster, make_stores};
use crate::support::dropin::stock_hook;
use crate::support::java::{java, stdout_of};
use crate::support::kafka::TOPIC;
use crate::support::languages::{built, program};
use crate::support::site::{Output, Site};
use crate::support::{Running, assert_contains, events, free_port, repository, wait_until};

const MODULE: &str = "com.sun.security.auth.module.Krb5LoginModule";
/// With what a shell would take for code.
const KEYTAB: &str = "writer;$(touch${IFS}run).keytab";

fn with_realm<'c>(files: &Site, command: &'c mut Command) -> &'c mut Command {
    let config = files.path("krb5.conf");
    command.env("KRB5_CONFIG", &config).env("KRB5_KDC_PROFILE", &config).env("KRB5CCNAME", files.path("tickets"))
}

fn tool(files: &Site, name: &str, arguments: &str) -> Command {
    let mut command = files.command_of(built(&format!("testbed/krb5/{name}")), arguments);
    with_realm(files, &mut command);
    command
}

/// The user's tickets last 20 s, and can be renewed for an hour.
fn start_kdc(files: &Site) -> Running {
    let (port, dir) = (free_port(), files.dir().display());
    let config = format!(
        "[libdefaults]\ndefault_realm = TEST\ndns_canonicalize_hostname = false\nqualify_shortname = \"\"\ndns_lookup_kdc = false\nclockskew = 3
        [realms]\nTEST = {{\nkdc = 127.0.0.1:{port}\nkdc_listen = 127.0.0.1:{port}\nkdc_tcp_listen = 127.0.0.1:{port}
        database_name = {dir}/principals\nkey_stash_file = {dir}/stash\nmax_renewable_life = 1h\n}}\n[logging]\nkdc = FILE:{dir}/kdc.log\n"
    );
    files.write("krb5.conf", config.lines().map(|line| format!("{}\n", line.trim())).collect::<String>());
    stdout_of(&mut tool(files, "sbin/kdb5_util", "create -s -P master"));
    let report = files.run("doctor --offline --json -D atlas.kafka.bootstrap.servers=localhost -D atlas.kafka.security.protocol=SASL_PLAINTEXT -D atlas.jaas.KafkaClient.option.principal=writer/_HOST");
    let own_host = report.json()["kafka"]["sasl.kerberos.principal"].as_str().unwrap().to_owned();
    assert!(own_host.contains(&nix::unistd::gethostname().unwrap().to_str().unwrap().to_lowercase()));
    for (principal, keytab, life) in [
        ("kafka/localhost", "kafka.keytab", "1h"),
        ("HTTP/localhost", "http.keytab", "1h"),
        (&own_host, KEYTAB, "20s"),
        ("writer", "user.keytab", "20s"),
    ] {
        stdout_of(&mut tool(
            files,
            "sbin/kadmin.local",
            &format!("addprinc -randkey -maxlife {life} -maxrenewlife 1h {principal}"),
        ));
        stdout_of(&mut tool(files, "sbin/kadmin.local", &format!("ktadd -k {keytab} {principal}")));
    }
    let kdc = Running(tool(files, "sbin/krb5kdc", "-n").stderr(Stdio::null()).spawn().unwrap());
    wait_until("the KDC", || TcpStream::connect(("127.0.0.1", port)).is_ok());
    kdc
}

fn log_in(files: &Site) -> Vec<u8> {
    stdout_of(&mut tool(files, "bin/kinit", "-r 1h -k -t user.keytab writer"));
    std::fs::read(files.path("tickets")).unwrap()
}

/// As Ambari writes it.
fn sections(keytab: &str) -> String {
    format!(
        "K.sasl.kerberos.service.name=kafka
        atlas.jaas.KafkaClient.loginModuleName={MODULE}
        atlas.jaas.KafkaClient.option.keyTab={keytab}
        atlas.jaas.KafkaClient.option.principal=writer/_HOST@TEST
        atlas.jaas.KafkaClient.option.useKeyTab=True
        atlas.jaas.ticketBased-KafkaClient.loginModuleName={MODULE}
        atlas.jaas.ticketBased-KafkaClient.option.useTicketCache=true\n"
    )
}

#[test]
#[ignore = "needs a KDC"]
fn a_keytab_or_a_ticket_delivers_from_each_package_past_its_lifetime() {
    let files = Site::new();
    let _kdc = start_kdc(&files);
    let mut cluster = Cluster::start(files);
    let by_keytab = cluster.site(
        cluster.sasl_tls,
        "SASL_SSL",
        &(sections(&format!("$/{KEYTAB}")) + "K.ssl.truststore.location=$/trust.jks"),
    );
    for (series, mut command) in [
        ("program", by_keytab.command("emit --wait 60")),
        ("wheel", program(&by_keytab, "tests/hosts/host.py")),
        ("jar", program(&by_keytab, "tests/hosts/Host.java")),
    ] {
        cluster.assert_delivers(series, with_realm(&cluster.files, &mut command));
    }
    let drop_in =
        "atlas.hook.dropin=${const:io.atlashook.DropIn.INSTALLED}\natlas.notification.hook.asynchronous=false";
    let under_stock = cluster.site(cluster.sasl, "SASL_PLAINTEXT", &(sections(&format!("$/{KEYTAB}")) + drop_in));
    let stock_hook = &mut stock_hook(&under_stock, "2.4.0", false, true);
    Output::of(with_realm(&cluster.files, stock_hook), b"").exits(0);
    cluster.kafka.read(TOPIC).assert_arrived("a", 0..2);
    assert!(!cluster.files.path("tickets").exists() && !by_keytab.path("run").exists());

    let by_ticket = cluster.site(cluster.sasl, "SASL_PLAINTEXT", &sections("missing.keytab"));
    let report = Output::of(with_realm(&cluster.files, &mut by_ticket.command("doctor")), b"").exits(1);
    assert_contains(report.stdout, &["FAILED login", "cannot read the keytab", "run kinit"]);
    let tickets = log_in(&cluster.files);
    // The jobs have no credentials at all.
    let daemons = [(&by_keytab, "keytab"), (&by_ticket, "ticket")].map(|(site, series)| {
        let daemon = Running(with_realm(&cluster.files, &mut site.command("daemon")).spawn().unwrap());
        site.fill(series, 0..3);
        site.wait_for_status("delivery", |status| status["pending"] == 0);
        (site, series, daemon)
    });
    wait_until("the ticket to run out", || !tool(&cluster.files, "bin/klist", "-s").status().unwrap().success());
    cluster.kafka.kill();
    cluster.kafka.start();
    for (site, series, _daemon) in daemons {
        site.fill(series, 3..6);
        site.wait_for_status(series, |status| status["pending"] == 0);
        cluster.kafka.read(TOPIC).assert_arrived(series, 0..6);
    }
    assert!(std::fs::read(cluster.files.path("tickets")).unwrap() == tickets);
}

#[test]
#[ignore = "needs a KDC"]
fn rest_logs_in_by_spnego_over_mutual_tls_from_java_stores() {
    let (files, port) = (Site::new(), free_port());
    let _kdc = start_kdc(&files);
    make_stores(&files);
    files.write("jaas", format!("com.sun.security.jgss.krb5.accept {{ {MODULE} required useKeyTab=true storeKey=true isInitiator=false keyTab=\"http.keytab\" principal=\"HTTP/localhost\"; }};"));
    let options = "-Djava.security.krb5.conf=krb5.conf -Djava.security.auth.login.config=jaas -Djavax.security.auth.useSubjectCredsOnly=false \
        -Djavax.net.ssl.keyStore=broker.p12 -Djavax.net.ssl.keyStorePassword=hunter2 -Djavax.net.ssl.trustStore=trust.jks";
    let mut server = java("kafka");
    server
        .args(options.split_whitespace())
        .arg(repository().join("tests/java/kafka/SpnegoServer.java"))
        .arg(port.to_string());
    let _server =
        Running(server.current_dir(files.dir()).stdout(File::create(files.path("requests")).unwrap()).spawn().unwrap());
    wait_until("the server", || TcpStream::connect(("127.0.0.1", port)).is_ok());
    let files = files
        .with("atlas.rest.address", format!("https://localhost:{port}"))
        .with("atlas.hook.rest.notification.enabled", true)
        .with("atlas.authentication.method.kerberos", "True");
    let run = |files: &Site, arguments, series| {
        Output::of(with_realm(files, &mut files.command(arguments)), events::lines(series, 0..1).as_bytes())
    };

    let tickets = log_in(&files);
    assert_contains(run(&files, "doctor", "").exits(1).stdout, &["FAILED tls"]);
    let files = files
        .with("truststore.file", "trust.jks")
        .with("client.auth.enabled", true)
        .with("keystore.file", "writer.p12")
        .with("keystore.password", "hunter2");
    run(&files, "emit --wait 60", "ticket").exits(0);
    assert!(std::fs::read(files.path("tickets")).unwrap() == tickets);
    let mut settings = File::options().append(true).open(files.path("atlas-application.properties")).unwrap();
    settings.write_all(sections(KEYTAB).as_bytes()).unwrap();
    run(&files, "emit --wait 60", "keytab").exits(0);
    run(&files, "doctor", "").exits(0);
    let sender =
        |series: &str| files.read("requests").lines().find(|line| line.contains(series)).unwrap()[..7].to_owned();
    assert_eq!([sender("ticket.0"), sender("keytab.0")], ["writer@", "writer/"]);
}

#[test]
#[ignore = "needs scripts/check-image"]
fn the_container_image_delivers_with_a_keytab_as_its_own_user() {
    let files = Site::new();
    let _kdc = start_kdc(&files);
    let cluster = Cluster::start(files);
    // Not by `_HOST`, since the container has a host name of its own.
    let login = sections("/etc/atlas/conf/writer.keytab").replace("writer/_HOST", "writer");
    let site = cluster.site(cluster.sasl, "SASL_PLAINTEXT", &login);
    std::fs::copy(cluster.files.path("user.keytab"), site.path("writer.keytab")).unwrap();
    std::fs::copy(cluster.files.path("krb5.conf"), site.path("krb5.conf")).unwrap();
    stdout_of(Command::new("chown").args(["-R", "1000"]).arg(site.dir()));

    let mut emit = Command::new("buildah");
    emit.args(["run", "--env", "KRB5_CONFIG=/etc/atlas/conf/krb5.conf", "--volume"])
        .arg(format!("{}:/etc/atlas/conf:ro", site.dir().display()))
        .arg(std::env::var("CONTAINER").unwrap())
        .args(["atlas-hook", "emit", "--wait", "60"]);
    cluster.assert_delivers("image", &mut emit);
}
