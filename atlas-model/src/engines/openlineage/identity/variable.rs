//! What changes with each run, and so is no part of the name of a path or a job: dates, ids, partitions and staging folders.

use std::ops::Range;

/// What is in these belongs to the folder above them.
const STAGING: [&str; 5] = ["_temporary", ".hive-staging", ".spark-staging", "_delta_log", "__magic"];
/// These hold data on its way to somewhere that is a dataset of its own.
const SCRATCH: [&str; 2] = [".spark-bigquery-", ".sparkStaging"];
/// In the paths of Microsoft Fabric and Unity Catalog, an id names a lakehouse or a table, and stays.
const PLACES_WITH_IDS: [&str; 3] = ["onelake", "__unitystorage", "/tables/"];
const WILDCARD: &str = "*";
const YEARS: Range<u16> = 1990..2100;
/// The first two digits of a time since 1970, in seconds or milliseconds, from 2014 to 2033.
const EPOCH_TIME_STARTS: Range<u16> = 14..20;
/// A year, and up to four levels for the month, the day, the hour and the minute.
const MAX_DATE_LEVELS: usize = 5;
const UUID_BYTES: usize = 36;
const UUID_DASHES: [usize; 4] = [8, 13, 18, 23];
const MIN_HASH_BYTES: usize = 32;

pub(crate) fn is_scratch(path: &str) -> bool {
    path.split('/').any(|level| SCRATCH.iter().any(|start| level.starts_with(start)))
}

/// The parent folder, if `path` is only what one run reads or writes in it: `/orders/dt=1` gives `/orders`. It goes up
/// one level, so the caller repeats it. `path` has no host.
pub(crate) fn whole_of(path: &str) -> Option<&str> {
    let (parent, last) = path.rsplit_once('/').filter(|(parent, _)| !parent.is_empty())?;
    let parent_name = parent.rsplit('/').next().unwrap_or_default();
    let is_in_staging = path.split('/').any(|level| STAGING.iter().any(|start| level.starts_with(start)));
    let has_variable_ids = !keeps_ids(path);
    let is_wholly_variable = |level: &str| variable_parts(level, has_variable_ids).first() == Some(&(0..level.len()));
    let is_file_of_partition = is_partition(parent_name) && (last.contains('.') || last.starts_with("part-"));
    let is_parent_variable = is_wholly_variable(parent_name) || ends_in_date_folders(parent);
    let is_numbered_piece = is_small_number(last) || last.starts_with("part-");
    let is_variable = is_wholly_variable(last) || (is_parent_variable && is_numbered_piece);
    let is_share = is_in_staging
        || is_partition(last)
        || is_file_of_partition
        || is_variable
        || ends_in_date_folders(path)
        || last == WILDCARD;
    is_share.then_some(parent)
}

/// `whole`, with the folders below it in `path` that are the same for each run, as `zone=raw` and `table=orders` are.
/// `path` must start with `whole`, which is what is left of it after `whole_of`.
pub(crate) fn with_fixed_partitions<'p>(whole: &str, path: &'p str) -> &'p str {
    let is_fixed = |level: &&str| {
        let value = level.split_once('=').map_or("", |(_, value)| value);
        is_partition(level)
            && value.contains(char::is_alphabetic)
            && !value.contains('*')
            && variable_parts(value, true).is_empty()
    };
    let fixed = path[whole.len()..].split('/').skip(1).take_while(is_fixed);
    let fixed_bytes: usize = fixed.map(|level| level.len() + 1).sum();
    &path[..whole.len() + fixed_bytes]
}

/// The path with a `*` for each date or id that is left in it. `host` only decides whether ids stay.
pub(crate) fn stable_path(host: &str, path: &str) -> String {
    let has_variable_ids = !keeps_ids(host) && !keeps_ids(path);
    let mut stable = String::new();
    let mut start = 0;
    for level in path.split_inclusive('/') {
        let end = start + level.len();
        let name = level.trim_end_matches('/');
        let next_name = path[end..].split('/').next();
        let starts_date_folders = is_year(name) && next_name.is_some_and(is_small_number);
        if starts_date_folders || ends_in_date_folders(&path[..start + name.len()]) {
            stable.push_str(&level.replace(name, WILDCARD));
        } else {
            stable.push_str(&replace_variable_parts(level, has_variable_ids, WILDCARD));
        }
        start = end;
    }
    stable
}

/// The name without its dates and ids, and without the punctuation that set them off.
pub(crate) fn stable_job_name(name: &str) -> String {
    const GAP: char = '\0';
    let marked = replace_variable_parts(name, true, "\0");
    let mut pieces = marked.split(GAP);
    let mut stable = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        stable.truncate(stable.trim_end_matches(['_', '-', ' ', '.', ':', '=']).len());
        stable.push_str(if stable.is_empty() { piece.trim_start_matches(['_', '-', ' ', '.']) } else { piece });
    }
    if stable.is_empty() { WILDCARD.into() } else { stable }
}

fn keeps_ids(text: &str) -> bool {
    PLACES_WITH_IDS.iter().any(|place| text.contains(place))
}

fn is_partition(level: &str) -> bool {
    level
        .split_once('=')
        .is_some_and(|(key, _)| !key.is_empty() && key.chars().all(|c| c.is_alphanumeric() || c == '_'))
}

/// Whether the path ends like `2026/03`, `2026/03/07` or `2026/03/07/09`. A year alone does not count.
fn ends_in_date_folders(path: &str) -> bool {
    let first_other = path.rsplit('/').take(MAX_DATE_LEVELS).enumerate().find(|(_, level)| !is_small_number(level));
    first_other.is_some_and(|(small_numbers, level)| small_numbers > 0 && is_year(level))
}

pub(crate) fn is_year(text: &str) -> bool {
    text.len() == 4 && text.parse().is_ok_and(|year: u16| YEARS.contains(&year))
}

fn is_small_number(text: &str) -> bool {
    (1..=2).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// The text with `replacement` for each date and time, and with `with_ids` for each UUID and long hash too.
fn replace_variable_parts(text: &str, with_ids: bool, replacement: &str) -> String {
    let mut result = String::new();
    let mut copied = 0;
    for part in variable_parts(text, with_ids) {
        result.extend([&text[copied..part.start], replacement]);
        copied = part.end;
    }
    result + &text[copied..]
}

fn variable_parts(text: &str, with_ids: bool) -> Vec<Range<usize>> {
    let bytes = text.as_bytes();
    let mut parts = Vec::new();
    let mut at = 0;
    while at < bytes.len() {
        let previous = at.checked_sub(1).map(|before| bytes[before]);
        let may_start_id = with_ids && !previous.is_some_and(|byte| byte.is_ascii_alphanumeric());
        let may_start_time = !previous.is_some_and(|byte| byte.is_ascii_digit());
        let id = if may_start_id { id_length(&bytes[at..]) } else { None };
        let time = if may_start_time { time_length(&bytes[at..]) } else { None };
        match id.or(time) {
            Some(length) => {
                parts.push(at..at + length);
                at += length;
            }
            None => at += 1,
        }
    }
    parts
}

/// The length of the UUID or the long hash that `bytes` start with.
fn id_length(bytes: &[u8]) -> Option<usize> {
    let fits_uuid =
        |(at, byte): (usize, &u8)| if UUID_DASHES.contains(&at) { *byte == b'-' } else { byte.is_ascii_hexdigit() };
    if bytes.get(..UUID_BYTES).is_some_and(|start| start.iter().enumerate().all(fits_uuid)) {
        return Some(UUID_BYTES);
    }
    let hex_digits = bytes.iter().take_while(|byte| byte.is_ascii_hexdigit()).count();
    (hex_digits >= MIN_HASH_BYTES).then_some(hex_digits)
}

/// The length of the date or the time since 1970 that `bytes` start with, with any time of day or counter after it.
fn time_length(bytes: &[u8]) -> Option<usize> {
    if !starts_with_date(bytes) {
        return None;
    }
    // Spark writes the `T` before a time of day as `_t_`. The first byte is a digit, so `at - 1` is never below 0.
    let is_in_time = |at: &usize| {
        bytes[*at].is_ascii_digit() || b"-_.:+/TZ ".contains(&bytes[*at]) || bytes[at - 1..].starts_with(b"_t_")
    };
    let longest = (0..bytes.len()).take_while(is_in_time).count();
    let digits_end = bytes[..longest].iter().rposition(u8::is_ascii_digit)? + 1;
    let has_zone = bytes.get(digits_end) == Some(&b'Z');
    Some(if has_zone { digits_end + 1 } else { digits_end })
}

fn starts_with_date(bytes: &[u8]) -> bool {
    let number = |range: Range<usize>| str::from_utf8(bytes.get(range)?).ok()?.parse::<u16>().ok();
    let is_month = |range| number(range).is_some_and(|month| (1..=12).contains(&month));
    let is_day = |range| number(range).is_some_and(|day| (1..=31).contains(&day));
    let has_year = |at: usize| number(at..at + 4).is_some_and(|year| YEARS.contains(&year));
    let digits = count_digits(bytes);
    let second = number_after_separator(bytes, digits);
    let third = number_after_separator(bytes, second.end);
    match digits {
        // `7.3.2026` or `03/07/2026`.
        1 | 2 => is_day(0..digits) && second.len() <= 2 && is_day(second) && third.len() == 4 && has_year(third.start),
        // `2026-03` or `2026-3-7`.
        4 => has_year(0) && is_month(second.clone()) && (second.len() == 2 || (second.len() == 1 && is_day(third))),
        // `202603`.
        6 => bytes.starts_with(b"20") && is_month(4..6),
        // Seconds or milliseconds since 1970.
        10 | 13 if number(0..2).is_some_and(|start| EPOCH_TIME_STARTS.contains(&start)) => true,
        // `20260307`, perhaps with hours, minutes, seconds and milliseconds.
        8 | 10 | 12 | 14 | 17 => has_year(0) && is_month(4..6) && is_day(6..8),
        _ => false,
    }
}

/// Where the digits after the separator at `at` are. The range is empty if there is no separator.
fn number_after_separator(bytes: &[u8], at: usize) -> Range<usize> {
    if !bytes.get(at).is_some_and(|byte| b"-_./".contains(byte)) {
        return at..at;
    }
    let start = at + 1;
    start..start + count_digits(&bytes[start..])
}

fn count_digits(bytes: &[u8]) -> usize {
    bytes.iter().take_while(|byte| byte.is_ascii_digit()).count()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_job_is_named_without_its_run() {
        for (given, stable) in [
            ("nightly_20270101", "nightly"),
            ("load-2027-01-01T03:00:00Z.orders", "load.orders"),
            ("2027_01_01_export", "export"),
            ("app_1770000000000_0001", "app"),
            ("job-0195506c-0000-7000-8000-000000000001", "job"),
            ("load_01-03-2027", "load"),
            ("load 2027/3/1", "load"),
            ("load_202703", "load"),
            ("load_2027_03_01_t_02_00_00", "load"),
            ("v2024_1", "v2024_1"),
            ("top_2024", "top_2024"),
            ("model.shop.v10000001", "model.shop.v10000001"),
        ] {
            assert_eq!(stable_job_name(given), stable);
        }
    }
}
