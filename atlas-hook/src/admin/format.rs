//! Numbers and times, in words for people.

use std::time::Duration;

const MINUTE_SECS: u64 = 60;
const HOUR_SECS: u64 = 60 * MINUTE_SECS;
const DAY_SECS: u64 = 24 * HOUR_SECS;

/// As in "1 event" and "2 events".
pub fn count(number: u64, thing: &str) -> String {
    format!("{number} {thing}{}", if number == 1 { "" } else { "s" })
}

/// In the largest unit of which there are at least two.
pub fn age(age: Duration) -> String {
    match age.as_secs() {
        secs if secs < 2 * MINUTE_SECS => format!("{secs} s"),
        secs if secs < 2 * HOUR_SECS => format!("{} min", secs / MINUTE_SECS),
        secs if secs < 2 * DAY_SECS => format!("{} h", secs / HOUR_SECS),
        secs => format!("{} days", secs / DAY_SECS),
    }
}

/// Nanoseconds since 1970, in UTC to the millisecond.
pub fn time(time_ns: u64) -> String {
    jiff::Timestamp::from_nanosecond(time_ns.into()).map_or_else(|_| time_ns.to_string(), |time| format!("{time:.3}"))
}
