//! Messages on standard error, the library's and our own alike.

use std::fmt;

use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::fmt::{FmtContext, FormatEvent, FormatFields};
use tracing_subscriber::prelude::*;
use tracing_subscriber::registry::LookupSpan;

use crate::output::printable;

/// `ATLAS_HOOK_LOG` sets the level; `debug` shows librdkafka's own lines too.
pub fn start(as_json: bool) {
    let level = std::env::var("ATLAS_HOOK_LOG").ok().filter(|level| !level.is_empty());
    let level = level.and_then(|level| level.parse().ok()).unwrap_or(LevelFilter::INFO);
    let logs = tracing_subscriber::registry().with(Targets::new().with_target("atlas", level));
    let lines = tracing_subscriber::fmt::layer().with_writer(std::io::stderr).log_internal_errors(false);
    if as_json {
        let _ = tracing::subscriber::set_global_default(logs.with(lines.json().flatten_event(true)));
    } else {
        let _ = tracing::subscriber::set_global_default(logs.with(lines.event_format(Plain)));
    }
}

/// One line a message, and no time: a terminal needs none, and a service manager adds its own.
struct Plain;

impl<S, N> FormatEvent<S, N> for Plain
where
    S: Subscriber + for<'a> LookupSpan<'a>,
    N: for<'a> FormatFields<'a> + 'static,
{
    fn format_event(&self, context: &FmtContext<'_, S, N>, mut out: Writer<'_>, event: &Event<'_>) -> fmt::Result {
        let mut message = String::new();
        context.format_fields(Writer::new(&mut message), event)?;
        let label = match *event.metadata().level() {
            Level::ERROR => "error: ",
            Level::WARN => "warning: ",
            _ => "",
        };
        writeln!(out, "{label}{}", printable(&message))
    }
}
