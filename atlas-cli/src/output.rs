//! Writing for people and for scripts.

use std::cell::Cell;
use std::fmt::Display;
use std::io::{self, Write};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::Context;
use atlas_hook::internal::admin::Progress;
pub use atlas_hook::internal::format::{age, count, time};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde::Serialize;

use crate::exit::{Exit, OutputClosed};

pub const MILLISECOND_NS: u64 = 1_000_000;
/// One long value must not push every other row off the screen.
const MAX_COLUMN_WIDTH: usize = 80;
/// The first character after printable ASCII.
const DELETE: char = '\x7F';

static IS_CLOSED: AtomicBool = AtomicBool::new(false);

/// Prints a line for people. Control characters in it are shown as escapes.
pub fn line(text: impl Display) -> anyhow::Result<()> {
    verbatim(&printable(&text.to_string()))
}

pub fn json(value: &impl Serialize) -> anyhow::Result<()> {
    json_text(&serde_json::to_string(value)?)
}

/// Prints one line of JSON. JSON allows some control characters raw, and terminals obey them.
pub fn json_text(json: &str) -> anyhow::Result<()> {
    if json.bytes().all(|byte| char::from(byte) < DELETE) {
        return verbatim(json);
    }
    let mut escaped = String::with_capacity(json.len());
    for c in json.chars() {
        if c >= DELETE && is_unsafe(c) {
            escaped.push_str(&format!("\\u{:04x}", u32::from(c)));
        } else {
            escaped.push(c);
        }
    }
    verbatim(&escaped)
}

pub fn table<const N: usize>(head: [&str; N], body: impl IntoIterator<Item = [String; N]>) -> anyhow::Result<()> {
    rows([head.map(Into::into)].into_iter().chain(body).map(Vec::from))
}

/// Prints rows with their columns lined up.
pub fn rows(rows: impl IntoIterator<Item = Vec<String>>) -> anyhow::Result<()> {
    let rows: Vec<Vec<_>> = rows.into_iter().map(|row| row.iter().map(|cell| printable(cell)).collect()).collect();
    let column_count = rows.iter().map(Vec::len).max().unwrap_or(0);
    let mut widths = vec![0; column_count];
    for row in &rows {
        for (cell, width) in row.iter().zip(&mut widths) {
            let needed = cell.chars().count().min(MAX_COLUMN_WIDTH);
            *width = needed.max(*width);
        }
    }
    for row in &rows {
        let padded: String = row.iter().zip(&widths).map(|(cell, width)| format!("{cell:width$}  ")).collect();
        verbatim(padded.trim_end())?;
    }
    Ok(())
}

/// Prints our own text, and a line break. A reader that has had enough is no error, so the command still ends with its own
/// exit code.
pub fn verbatim(text: &str) -> anyhow::Result<()> {
    match io::stdout().lock().write_all([text, "\n"].concat().as_bytes()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => {
            IS_CLOSED.store(true, Relaxed);
            Ok(())
        }
        written => written.context("cannot write to standard output"),
    }
}

/// Ends a command whose only work is to print, once nobody reads that.
pub fn require_reader() -> anyhow::Result<()> {
    if IS_CLOSED.load(Relaxed) { Err(OutputClosed.into()) } else { Ok(()) }
}

pub fn printable(text: &str) -> String {
    let mut shown = String::new();
    for c in text.chars() {
        if is_unsafe(c) {
            shown.extend(c.escape_default());
        } else {
            shown.push(c);
        }
    }
    shown
}

/// Controls, and the marks that reorder the text around them.
fn is_unsafe(c: char) -> bool {
    c.is_control() || matches!(c, '\u{202A}'..='\u{202E}' | '\u{2066}'..='\u{2069}')
}

/// It shows only on a terminal, and leaves nothing behind.
pub fn progress(doing: &'static str, total: u64) -> ProgressBar {
    let style = ProgressStyle::with_template("{msg} {wide_bar} {percent}%, {eta} left");
    let bar = ProgressBar::new(total).with_message(doing).with_finish(ProgressFinish::AndClear);
    bar.with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
}

pub fn bytes(bytes: u64) -> String {
    indicatif::BinaryBytes(bytes).to_string()
}

/// Shows the progress of a spool tool, and logs its problems.
pub struct Reporter {
    bar: ProgressBar,
    exit: Cell<Exit>,
}

impl Reporter {
    pub fn new(bar: ProgressBar) -> Self {
        Self { bar, exit: Cell::new(Exit::Done) }
    }

    /// Clears the bar. The result is a failure if there was a problem.
    pub fn finish(self) -> Exit {
        self.exit.get()
    }
}

impl Progress for Reporter {
    fn add_total(&self, steps: u64) {
        self.bar.inc_length(steps);
    }

    fn advance(&self, steps: u64) {
        self.bar.inc(steps);
    }

    fn warn(&self, text: &str) {
        self.bar.suspend(|| tracing::warn!("{text}"));
    }

    fn problem(&self, text: &str) {
        self.bar.suspend(|| tracing::error!("{text}"));
        self.exit.set(Exit::Failed);
    }
}
