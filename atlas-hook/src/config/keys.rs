//! Every key that a hook or the program reads, with its default.
//!
//! Settings are read through these constants. The same table gives the warnings about near misses, the defaults that
//! `doctor` shows, and the list that a test compares with the manual.

/// A setting's name and default.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Key {
    /// A name that ends in a dot stands for all the keys that start with it.
    pub name: &'static str,
    /// Another name for the same setting, or nothing.
    pub(crate) alias: &'static str,
    /// The value when it is not set, or nothing.
    pub default: &'static str,
    /// Whether `doctor` lists it even when it is not set.
    pub(crate) is_always_shown: bool,
}

impl Key {
    pub const fn new(name: &'static str) -> Self {
        Self { name, alias: "", default: "", is_always_shown: false }
    }

    pub const fn default(self, default: &'static str) -> Self {
        Self { default, ..self }
    }

    const fn alias(self, alias: &'static str) -> Self {
        Self { alias, ..self }
    }

    const fn always_shown(self) -> Self {
        Self { is_always_shown: true, ..self }
    }

    /// Its name, and its alias if it has one.
    pub fn names(self) -> impl Iterator<Item = &'static str> {
        [self.name, self.alias].into_iter().filter(|name| !name.is_empty())
    }
}

impl std::fmt::Display for Key {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.name)
    }
}

macro_rules! keys {
    ($($constant:ident = $key:expr;)+) => {
        $(pub const $constant: Key = $key;)+
        pub const ALL: &[Key] = &[$($constant),+];
    };
}

keys! {
    // Events.
    NAMESPACE = Key::new("atlas.metadata.namespace").default("primary").always_shown();
    CLUSTER_NAME = Key::new("atlas.cluster.name");
    SOURCE = Key::new("atlas.hook.source").alias("atlas.hook.spool.filecache.filespool.app.type");
    MAX_EVENT_BYTES = Key::new("atlas.hook.max.event.bytes").default("134217728");
    SQL = Key::new("atlas.hook.sql").default("masked").always_shown();
    IGNORE_PATTERN = Key::new("atlas.hook.entity.ignore.pattern");

    // Checking and confirming.
    TYPES_FILE = Key::new("atlas.hook.types.file");
    CONFIRM = Key::new("atlas.hook.confirm").default("false");
    ATLAS_GROUP = Key::new("atlas.kafka.hook.group.id").default("atlas");

    // The spool. The aliases are from the first proposal for Atlas's own spool (ATLAS-3427).
    SPOOL_ENABLED = Key::new("atlas.hook.spool.enabled")
        .alias("atlas.hook.spool.filecache.is.enabled")
        .default("true")
        .always_shown();
    SPOOL_DIR = Key::new("atlas.hook.spool.dir").alias("atlas.hook.spool.filecache.filespool.dir").always_shown();
    SPOOL_GROUP = Key::new("atlas.hook.spool.group");
    SPOOL_SYNC = Key::new("atlas.hook.spool.sync").default("interval").always_shown();
    SPOOL_MAX_BYTES = Key::new("atlas.hook.spool.max.bytes").default("10737418240").always_shown();
    ROLLOVER_SECS = Key::new("atlas.hook.spool.file.rollover.sec")
        .alias("atlas.hook.spool.filecache.filespool.file.rollover.sec")
        .default("60");
    FILE_PREFIX = Key::new("atlas.hook.spool.file.prefix")
        .alias("atlas.hook.spool.filecache.filespool.file.prefix")
        .default("spool");
    INDEX_NAME = Key::new("atlas.hook.spool.index.filename")
        .alias("atlas.hook.spool.filecache.filespool.index.filename")
        .default("delivered");
    ARCHIVE_DIR = Key::new("atlas.hook.spool.archive.dir").alias("atlas.hook.spool.filecache.filespool.archive.dir");
    ARCHIVE_MAX_FILES = Key::new("atlas.hook.spool.archive.max.files")
        .alias("atlas.hook.spool.filecache.filespool.archive.max.files")
        .default("10000");
    ARCHIVE_MAX_BYTES = Key::new("atlas.hook.spool.archive.max.bytes").default("1073741824");

    // Delivery.
    SHIP = Key::new("atlas.hook.ship").default("true").always_shown();
    HOOK_TOPIC = Key::new("atlas.notification.hook.topic.name").default("ATLAS_HOOK").always_shown();
    ALLOWED_TOPICS = Key::new("atlas.hook.allowed.topics");
    MAX_MESSAGE_BYTES = Key::new("atlas.notification.message.max.length.bytes").default("1000000");
    COMPRESS_MESSAGES = Key::new("atlas.notification.message.compression.enabled").default("true");
    RETRY_MS = Key::new("atlas.hook.spool.destination.retry.ms")
        .alias("atlas.hook.spool.filecache.filespool.destination.retry.ms")
        .default("2000");
    COMPACT = Key::new("atlas.hook.compact").default("false");
    PAUSE_SECS = Key::new("atlas.hook.spool.pause.before.send.sec").default("0");
    METASTORE_SOURCE = Key::new("atlas.hook.spool.hivemetastore.name").default("HiveMetastoreHookImpl");

    // Kafka.
    BROKERS = Key::new("atlas.kafka.bootstrap.servers");
    LIBRDKAFKA = Key::new("atlas.rdkafka.");
    CLIENT_ID = Key::new("atlas.kafka.client.id");
    CLIENT_DNS_LOOKUP = Key::new("atlas.kafka.client.dns.lookup");
    COMPRESSION_TYPE = Key::new("atlas.kafka.compression.type");
    CONNECTIONS_MAX_IDLE_MS = Key::new("atlas.kafka.connections.max.idle.ms");
    LINGER_MS = Key::new("atlas.kafka.linger.ms");
    MAX_REQUEST_SIZE = Key::new("atlas.kafka.max.request.size");
    METADATA_MAX_AGE_MS = Key::new("atlas.kafka.metadata.max.age.ms");
    RECONNECT_BACKOFF_MS = Key::new("atlas.kafka.reconnect.backoff.ms");
    RECONNECT_BACKOFF_MAX_MS = Key::new("atlas.kafka.reconnect.backoff.max.ms");
    REQUEST_TIMEOUT_MS = Key::new("atlas.kafka.request.timeout.ms");
    RETRY_BACKOFF_MS = Key::new("atlas.kafka.retry.backoff.ms");
    SEND_BUFFER_BYTES = Key::new("atlas.kafka.send.buffer.bytes");
    RECEIVE_BUFFER_BYTES = Key::new("atlas.kafka.receive.buffer.bytes");
    ENTITIES_TOPIC = Key::new("atlas.notification.entities.topic.name").default("ATLAS_ENTITIES");
    AUTO_OFFSET_RESET = Key::new("atlas.kafka.auto.offset.reset").default("earliest");

    // TLS and SASL for Kafka.
    SECURITY_PROTOCOL = Key::new("atlas.kafka.security.protocol");
    SSL_ENDPOINT_IDENTIFICATION_ALGORITHM = Key::new("atlas.kafka.ssl.endpoint.identification.algorithm");
    SSL_TRUSTSTORE_LOCATION = Key::new("atlas.kafka.ssl.truststore.location");
    SSL_TRUSTSTORE_PASSWORD = Key::new("atlas.kafka.ssl.truststore.password");
    SSL_TRUSTSTORE_CERTIFICATES = Key::new("atlas.kafka.ssl.truststore.certificates");
    SSL_KEYSTORE_LOCATION = Key::new("atlas.kafka.ssl.keystore.location");
    SSL_KEYSTORE_PASSWORD = Key::new("atlas.kafka.ssl.keystore.password");
    SSL_KEYSTORE_KEY = Key::new("atlas.kafka.ssl.keystore.key");
    SSL_KEYSTORE_CERTIFICATE_CHAIN = Key::new("atlas.kafka.ssl.keystore.certificate.chain");
    SSL_KEY_PASSWORD = Key::new("atlas.kafka.ssl.key.password");
    SASL_MECHANISM = Key::new("atlas.kafka.sasl.mechanism");
    SASL_JAAS_CONFIG = Key::new("atlas.kafka.sasl.jaas.config");
    SASL_KERBEROS_SERVICE_NAME = Key::new("atlas.kafka.sasl.kerberos.service.name");
    OAUTH_TOKEN_URL = Key::new("atlas.kafka.sasl.oauthbearer.token.endpoint.url");
    OAUTH_CLIENT_ID = Key::new("atlas.kafka.sasl.oauthbearer.client.credentials.client.id");
    OAUTH_CLIENT_SECRET = Key::new("atlas.kafka.sasl.oauthbearer.client.credentials.client.secret");
    OAUTH_SCOPE = Key::new("atlas.kafka.sasl.oauthbearer.scope");
    JAAS_MODULE = Key::new("atlas.jaas.KafkaClient.loginModuleName");
    JAAS_OPTIONS = Key::new("atlas.jaas.KafkaClient.option.");
    TICKET_JAAS_MODULE = Key::new("atlas.jaas.ticketBased-KafkaClient.loginModuleName");
    TICKET_JAAS_OPTIONS = Key::new("atlas.jaas.ticketBased-KafkaClient.option.");

    // REST.
    REST_NOTIFICATIONS = Key::new("atlas.hook.rest.notification.enabled").default("false");
    REST_ENTITY_API = Key::new("atlas.hook.rest.entity.api.enabled").default("false");
    REST_ADDRESS = Key::new("atlas.rest.address");
    REST_NOTIFICATION_ADDRESS = Key::new("atlas.hook.rest.notification.address");
    REST_MAX_BODY_BYTES = Key::new("atlas.notification.rest.body.max.length.bytes").default("1048576");
    REST_CONNECT_TIMEOUT_MS = Key::new("atlas.client.connectTimeoutMSecs").default("10000");
    REST_TIMEOUT_MS = Key::new("atlas.client.readTimeoutMSecs").default("60000");
    REST_TRIES = Key::new("atlas.client.ha.retries").default("4");
    REST_RETRY_MS = Key::new("atlas.client.ha.sleep.interval.ms").default("5000");
    REST_USER = Key::new("atlas.rest.basic.auth.username").default("admin");
    REST_PASSWORD = Key::new("atlas.rest.basic.auth.password").default("admin");
    REST_KERBEROS = Key::new("atlas.authentication.method.kerberos").default("false");
    REST_OAUTH_URL = Key::new("atlas.rest.oauth.token.url");
    REST_OAUTH_ID = Key::new("atlas.rest.oauth.client.id");
    REST_OAUTH_SECRET = Key::new("atlas.rest.oauth.client.secret");
    REST_OAUTH_SCOPE = Key::new("atlas.rest.oauth.scope");
    REST_COLLECTION = Key::new("atlas.rest.purview.collection.id");
    REST_CA_FILE = Key::new("atlas.rest.ca.file");
    REST_TRUSTSTORE = Key::new("truststore.file");
    REST_TRUSTSTORE_PASSWORD = Key::new("truststore.password");
    REST_CLIENT_AUTH = Key::new("client.auth.enabled").default("false");
    REST_KEYSTORE = Key::new("keystore.file");
    REST_KEYSTORE_PASSWORD = Key::new("keystore.password");
    REST_KEY_PASSWORD = Key::new("password");
    JWT_SOURCE = Key::new("atlas.jwt.source");
    JWT_FILE = Key::new("atlas.jwt.file");
    JWT_ENV = Key::new("atlas.jwt.env");
    JWT_CRED_FILE = Key::new("atlas.jwt.cred.file");
    JWT_CRED_ALIAS = Key::new("atlas.jwt.cred.alias");

    // Under Atlas's own hooks.
    DROP_IN = Key::new("atlas.hook.dropin");
    STOCK_EXECUTOR = Key::new("atlas.notification.hook.asynchronous").default("true");

    // Secrets.
    HADOOP_CREDENTIAL_STORES = Key::new("hadoop.security.credential.provider.path");
    CERT_CREDENTIAL_STORES = Key::new("cert.stores.credential.provider.path");

    // Engines.
    OPENLINEAGE_API_KEY = Key::new("atlas.hook.openlineage.api.key");
    OPENLINEAGE_ALIASES = Key::new("atlas.hook.openlineage.namespace.aliases");
    HIVE_IGNORE_PATTERN = Key::new("atlas.hook.hive.hive_table.ignore.pattern");
    HIVE_PRUNE_PATTERN = Key::new("atlas.hook.hive.hive_table.prune.pattern");
    HIVE_SKIP_TEMPORARY = Key::new("atlas.hook.hive.skip.temp.tables").default("true");
    HIVE_SKIP_ALL_TEMPORARY = Key::new("atlas.hook.hive.skip.all.temp.tables").default("false");
    HIVE_IGNORE_DDL = Key::new("atlas.hook.hive.hs2.ignore.ddl.operations").default("false");
    HIVE_SKIP_WIDE_LINEAGE = Key::new("atlas.hook.hive.skip.hive_column_lineage.hive-20633").default("false");
    HIVE_WIDE_LINEAGE_INPUTS = Key::new("atlas.hook.hive.skip.hive_column_lineage.hive-20633.inputs.threshold")
        .default("15");
    HIVE_DEPRECATED_ATTRIBUTES = Key::new("atlas.hook.hive.hive_process.populate.deprecated.attributes")
        .default("false");
    HIVE_S3_MODEL = Key::new("atlas.hook.hive.aws_s3.atlas.model.version").default("v2");
    HIVE_DUMMY_DATABASES = Key::new("atlas.hook.hive.ignore.dummy.database.name").default("_dummy_database");
    HIVE_DUMMY_TABLES = Key::new("atlas.hook.hive.ignore.dummy.table.name").default("_dummy_table");
    HIVE_VALUES_PREFIX = Key::new("atlas.hook.hive.ignore.values.tmp.table.name.prefix").default("Values__Tmp__Table__");
    HIVE_LOWERCASE_PATHS = Key::new("atlas.hook.hive.hdfs_path.convert_to_lowercase").default("false");
}
