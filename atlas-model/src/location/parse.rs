//! Finding where a login ends and the options begin. People do not percent-encode passwords, and JDBC strings follow no
//! one grammar, so a strict URL parser would take half a password for a host.

use super::options::Options;
use super::secrets::secret_start;
use super::{Location, scheme_of};

/// Their paths are files' names, which may hold `=`, `@`, `;` or `?`.
const FILE_SYSTEMS: [&str; 19] = [
    "", "file", "hdfs", "viewfs", "webhdfs", "swebhdfs", "dbfs", "s3", "s3a", "s3n", "gs", "oss", "abfs", "abfss",
    "wasb", "wasbs", "adl", "ofs", "o3fs",
];
/// Their options may follow any punctuation. So may those of any JDBC string.
const DATABASES: [&str; 22] = [
    "postgres",
    "postgresql",
    "mysql",
    "mariadb",
    "sqlserver",
    "mssql",
    "oracle",
    "db2",
    "ibm_db_sa",
    "teradata",
    "teradatasql",
    "redshift",
    "snowflake",
    "trino",
    "presto",
    "clickhouse",
    "vertica",
    "databricks",
    "hive",
    "hive2",
    "spark",
    "mongodb",
];
/// A bucket has no port, so a colon there always starts a secret.
const BUCKETS: [&str; 5] = ["s3", "s3a", "s3n", "gs", "oss"];
/// Their authority is `container@account`.
const CONTAINERS: [&str; 4] = ["abfs", "abfss", "wasb", "wasbs"];
/// A password with more of `@` than this is cut at the text's last one, which keeps the time linear.
const MAX_TRIES: usize = 16;

/// How a scheme's URLs are laid out after the host.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Style {
    /// Only `?key=` starts options.
    Files,
    /// Any `?`, `#` or `;` does.
    Web,
    /// So does `key=` after any punctuation, and a path has no `@`.
    Database,
}

struct Parts<'t> {
    host: &'t str,
    path: &'t str,
    /// With the character that opens them.
    options: &'t str,
}

pub(crate) fn parse(text: &str) -> Location {
    let (prefix, rest) = text.split_at(prefix_length(text));
    let mut location = parse_as(prefix, rest, style_of(prefix, rest));
    // No known grammar has a secret in the path, so the path is cut off before one.
    if let Some(start) = secret_start(&location.path) {
        let kept = location.path[..start].trim_end_matches(|c: char| c.is_ascii_punctuation());
        location.path.truncate(kept.len());
    }
    location
}

fn style_of(prefix: &str, rest: &str) -> Style {
    let scheme = scheme_of(prefix);
    let may_start_with_host = prefix.is_empty() && !rest.starts_with('/');
    if may_start_with_host || prefix.starts_with("jdbc:") || DATABASES.contains(&scheme.as_str()) {
        Style::Database
    } else if FILE_SYSTEMS.contains(&scheme.as_str()) {
        Style::Files
    } else {
        Style::Web
    }
}

fn parse_as(prefix: &str, rest: &str, style: Style) -> Location {
    let scheme = scheme_of(prefix);
    let mut prefix = prefix.to_owned();
    if style == Style::Files && !prefix.ends_with("//") {
        let (path, options) = rest.split_at(options_start(rest, style));
        return assemble(prefix, &Parts { host: "", path, options });
    }
    // As in `jdbc:h2:mem:name;PASSWORD=x`, where no host stands.
    if prefix.starts_with("jdbc:") && !prefix.ends_with("//") && scheme != "oracle" {
        let parts = split(rest, style);
        if !parts.host.contains('@') && parts.options.contains('=') {
            return assemble(prefix, &parts);
        }
    }
    let mut place = after_login(rest, &scheme, style);
    if scheme == "oracle" && !prefix.ends_with("//") {
        prefix.push('@');
        if let Some(after_slashes) = place.strip_prefix("//") {
            prefix.push_str("//");
            place = after_slashes;
        }
    }
    match descriptor_length(place) {
        Some(length) => {
            let (descriptor, rest) = place.split_at(length);
            with_descriptor(prefix, descriptor, rest)
        }
        None => assemble(prefix, &split(place, style)),
    }
}

/// The length of `scheme://`, `jdbc:mysql:loadbalance://`, `jdbc:oracle:thin:`, `jdbc:h2:` or `file:`.
fn prefix_length(text: &str) -> usize {
    let is_in_scheme = |c: char| c.is_ascii_alphanumeric() || "+-._".contains(c);
    let is_jdbc = text.starts_with("jdbc:");
    let words = text.find(|c| !(is_in_scheme(c) || (is_jdbc && c == ':'))).unwrap_or(text.len());
    let (start, rest) = text.split_at(words);
    if is_jdbc && start.ends_with(':') && rest.starts_with("//") {
        return words + "//".len();
    }
    if is_jdbc {
        let colons = if start.starts_with("jdbc:oracle:") { 3 } else { 2 };
        return start.match_indices(':').take(colons).last().map_or(0, |(at, _)| at + 1);
    }
    if words > 0 && rest.starts_with("://") {
        words + "://".len()
    } else if words > 0 && rest.starts_with(":/") {
        words + ":".len()
    } else {
        0
    }
}

/// The first start, at the beginning or behind an `@`, from which the text is a place and nothing else.
fn after_login<'t>(text: &'t str, scheme: &str, style: Style) -> &'t str {
    let behind_at_signs = text.match_indices('@').map(|(at, _)| &text[at + 1..]);
    let mut starts = std::iter::once(text).chain(behind_at_signs).take(MAX_TRIES);
    let last = text.rsplit('@').next().unwrap_or(text);
    // Behind a login, `x@account` would be the end of a password, and no container.
    let scheme_for = |start: &str| if start.len() < text.len() && CONTAINERS.contains(&scheme) { "" } else { scheme };
    starts.find(|start| is_place(start, scheme_for(start), style)).unwrap_or(last)
}

fn is_place(text: &str, scheme: &str, style: Style) -> bool {
    if descriptor_length(text).is_some() {
        return true;
    }
    let Parts { host, path, options } = split(text, style);
    if style == Style::Database && path.contains('@') {
        return false;
    }
    // Oracle's `user/password@host`, with a password such as `a=b`, would pass for a host and its options.
    if scheme == "oracle" && options.contains('@') && !host.contains([':', '.']) && !text.starts_with("//") {
        return false;
    }
    // An `@` in an option that has no `=` before it ends a login, as in `user:123;x@host`.
    if options.split_once('@').is_some_and(|(before, _)| !before.contains('=')) {
        return false;
    }
    let host = match host.split_once('@') {
        Some((container, account)) if CONTAINERS.contains(&scheme) && !container.contains(':') => account,
        _ => host,
    };
    let has_wrong_port = BUCKETS.contains(&scheme) && host.contains(':');
    // A template may leave the port empty, or leave its variable in.
    let lacks_port = style == Style::Database && (host.ends_with(':') || host.contains(":${")) && !host.contains('@');
    !has_wrong_port && (lacks_port || host.split(',').all(is_host))
}

/// `name`, `name:port`, `[::1]:port`, or Oracle's `name:port:sid`.
fn is_host(text: &str) -> bool {
    let after_address = text.rsplit_once(']').map_or(text, |(_, rest)| rest);
    let port = after_address.split(':').nth(1);
    !text.contains('@') && port.is_none_or(|port| port.parse::<u16>().is_ok())
}

fn split(text: &str, style: Style) -> Parts<'_> {
    let (place, options) = text.split_at(options_start(text, style));
    let (host, path) = place.split_at(place.find('/').unwrap_or(place.len()));
    Parts { host, path, options }
}

fn options_start(text: &str, style: Style) -> usize {
    let start = match style {
        // Only the first `?` is looked at, so that the time stays linear.
        Style::Files => text.find('?').filter(|at| text[*at..].contains('=')),
        Style::Web => text.find(['?', ';', '#']),
        // As in an ODBC string.
        Style::Database if starts_with_key(text) => Some(0),
        Style::Database => text.char_indices().find_map(|(at, mark)| {
            let opens_options = match mark {
                '?' | ';' | '#' => true,
                '/' | ':' | ',' | '&' | ' ' => starts_with_key(&text[at + 1..]),
                _ => false,
            };
            opens_options.then_some(at)
        }),
    };
    start.unwrap_or(text.len())
}

fn starts_with_key(text: &str) -> bool {
    let rest = text.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || "_.-".contains(c));
    rest.len() < text.len() && rest.starts_with('=')
}

/// The length of a descriptor in a host's place: MySQL's `(host=h,port=1)` or `address=(host=h)(port=1)`, or Oracle's
/// `(DESCRIPTION=...)`.
fn descriptor_length(text: &str) -> Option<usize> {
    let inside = text.trim_start_matches('[').trim_start_matches("address=").strip_prefix('(')?;
    if !inside.contains('=') {
        return None;
    }
    let ends = [")/", ")]", ")?"].into_iter().filter_map(|end| text.rfind(end));
    Some(ends.max().map_or(text.len(), |at| at + 1))
}

fn with_descriptor(prefix: String, descriptor: &str, rest: &str) -> Location {
    let mut options = Options::parse('?', descriptor.trim_start_matches('['));
    let mut host = options.take("host").unwrap_or_default();
    if let Some(port) = options.take("port") {
        host = format!("{host}:{port}");
    }
    let path = split(rest.trim_start_matches(']'), Style::Database).path.to_owned();
    Location { prefix, host, path, options }
}

fn assemble(prefix: String, parts: &Parts<'_>) -> Location {
    let options = match parts.options.chars().next() {
        Some(opener) if !opener.is_ascii_alphanumeric() => Options::parse(opener, &parts.options[opener.len_utf8()..]),
        _ => Options::parse(';', parts.options),
    };
    Location { prefix, host: parts.host.into(), path: parts.path.into(), options }
}
