//! Parsers for the values that several commands take.

use std::net::{SocketAddr, ToSocketAddrs};
use std::time::Duration;

use jiff::{SignedDuration, Timestamp, tz::TimeZone};

const MAX_SECS: f64 = 1e9;

pub fn address(text: &str) -> Result<SocketAddr, String> {
    let found = match text.trim_start_matches(':').parse::<u16>() {
        Ok(port) => ("127.0.0.1", port).to_socket_addrs(),
        Err(_) => text.to_socket_addrs(),
    };
    let addresses = found.map_err(|error| format!("expected HOST:PORT or PORT: {error}"))?;
    let ipv4_if_any = addresses.min_by_key(SocketAddr::is_ipv6);
    ipv4_if_any.ok_or_else(|| "the host has no address".into())
}

pub fn seconds(text: &str) -> Result<Duration, &'static str> {
    if let Ok(secs) = text.parse()
        && secs <= MAX_SECS
        && let Ok(duration) = Duration::try_from_secs_f64(secs)
    {
        return Ok(duration);
    }
    Err("expected seconds, from 0 to 1000000000")
}

pub fn key_and_value(text: &str) -> Result<(String, String), &'static str> {
    match text.split_once('=') {
        Some((key, value)) if !key.trim().is_empty() => Ok((key.into(), value.into())),
        _ => Err("expected a name, then =, then a value"),
    }
}

pub fn age(text: &str) -> Result<Duration, &'static str> {
    let span = text.parse::<jiff::Span>().and_then(|span| span.to_duration(jiff::SpanRelativeTo::days_are_24_hours()));
    span.map(SignedDuration::unsigned_abs).map_err(|_| "expected an age in weeks or less, such as 90d or 36h")
}

pub fn time_ns(text: &str) -> Result<i128, &'static str> {
    let time = text.parse::<Timestamp>().ok().or_else(|| local_time(text)).or_else(|| time_ago(text));
    time.map(Timestamp::as_nanosecond).ok_or("expected a time such as 2026-03-01T09:30:00Z, or an age such as 90m")
}

fn local_time(text: &str) -> Option<Timestamp> {
    let civil: jiff::civil::DateTime = text.parse().ok()?;
    let zoned = civil.to_zoned(TimeZone::system()).ok()?;
    Some(zoned.timestamp())
}

fn time_ago(text: &str) -> Option<Timestamp> {
    Timestamp::now().checked_sub(age(text).ok()?).ok()
}
