//! Users' files. A file of events is checked whole before any of its events is used.

use std::fs::File;
use std::io::{self, IsTerminal, Read, Seek, Write};
use std::path::Path;

use anyhow::{Context, bail};
use atlas_model::internal::event::Submission;
use atlas_model::internal::text::Utf8;
use atlas_model::{ErrorKind, Rejected};

use crate::exit::BadInput;

const MAX_TEXT_BYTES: u64 = 64 << 20;
const MAX_ERRORS_SHOWN: u64 = 20;

/// A file in which every event is good.
pub struct CheckedFile {
    pub name: String,
    pub events: u64,
    /// What was read of a pipe, which cannot be read twice.
    copy: Option<File>,
    path: Box<Path>,
    /// Its length at the check. What is appended later is not read.
    bytes: u64,
    max_event_bytes: usize,
}

/// Why a file was refused.
#[derive(Debug)]
pub struct BadEvents {
    pub count: u64,
    /// What is wrong with the last of them.
    pub last: String,
}

impl std::fmt::Display for BadEvents {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} found", crate::output::count(self.count, "bad event"))
    }
}

impl CheckedFile {
    /// Logs what is wrong with each bad event, and then fails.
    pub fn check(path: &Path, max_event_bytes: usize) -> anyhow::Result<Self> {
        let name = path.display().to_string();
        let file = File::open(path).map_err(|error| BadInput(format!("cannot read {name}: {error}")))?;
        let mut copy = None;
        if !file.metadata()?.is_file() {
            copy = Some(tempfile::tempfile().with_context(|| format!("cannot keep a copy of {name}"))?);
        }
        let mut input = Tee { file, copy, bytes: 0 };
        let mut events = 0;
        let mut bad = BadEvents { count: 0, last: String::new() };
        for read in Submission::read_all(&mut input, max_event_bytes) {
            let Err(rejected) = read else {
                events += 1;
                continue;
            };
            bad.count += 1;
            bad.last = format!("{name}: {rejected}");
            tracing::error!("{}", bad.last);
            if bad.count == MAX_ERRORS_SHOWN || may_be_endless(&rejected) {
                break;
            }
        }
        if bad.count > 0 {
            let refusal = BadInput(format!("{name} is refused whole, and no event was accepted"));
            return Err(anyhow::Error::new(refusal).context(bad));
        }
        Ok(Self { name, events, copy: input.copy, path: path.into(), bytes: input.bytes, max_event_bytes })
    }

    /// Its events, which are all good unless it was changed meanwhile.
    pub fn read(&self) -> anyhow::Result<impl Iterator<Item = Result<(u64, Submission<'static>), Rejected>> + use<>> {
        let file = match &self.copy {
            Some(copy) => copy.try_clone(),
            None => File::open(&self.path),
        };
        let mut file = file.with_context(|| format!("cannot read {} again", self.name))?;
        file.rewind()?;
        Ok(Submission::read_all(file.take(self.bytes), self.max_event_bytes))
    }
}

/// What follows a value that is over a limit may be endless.
pub fn may_be_endless(rejected: &Rejected) -> bool {
    matches!(rejected.error.kind(), ErrorKind::TooLarge | ErrorKind::TooDeep)
}

/// A whole file, or with `-` standard input, in UTF-8 or UTF-16.
pub fn read_text(path: &Path) -> Result<String, BadInput> {
    let unreadable = |error: io::Error| BadInput(format!("cannot read {}: {error}", path.display()));
    let input: Box<dyn Read> =
        if path == Path::new("-") { Box::new(io::stdin()) } else { Box::new(File::open(path).map_err(unreadable)?) };
    let mut text = String::new();
    let bytes = Utf8::new(input).take(MAX_TEXT_BYTES + 1).read_to_string(&mut text).map_err(unreadable)?;
    if bytes as u64 > MAX_TEXT_BYTES {
        return Err(BadInput(format!("{} is over the limit of {MAX_TEXT_BYTES} bytes", path.display())));
    }
    Ok(text)
}

/// Fails unless a person at the terminal agrees.
pub fn ask(question: &str) -> anyhow::Result<()> {
    if !io::stdin().is_terminal() {
        return Err(BadInput("this cannot be undone, and there is no terminal to ask on; give --yes".into()).into());
    }
    eprint!("{} This cannot be undone. [y/N] ", crate::output::printable(question));
    let answer = io::stdin().lines().next().transpose()?.unwrap_or_default();
    if !["y", "yes"].contains(&answer.trim().to_lowercase().as_str()) {
        bail!("nothing was changed");
    }
    Ok(())
}

/// Counts what is read from a file, and can keep a copy of it.
struct Tee {
    file: File,
    copy: Option<File>,
    bytes: u64,
}

impl Read for Tee {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.file.read(buffer)?;
        if let Some(copy) = &mut self.copy {
            copy.write_all(&buffer[..count])?;
        }
        self.bytes += count as u64;
        Ok(count)
    }
}
