//! Which files of a Java hook's spool folder still hold undelivered records, and in what order.

use std::collections::BTreeMap;
use std::fs::{File, Metadata};
use std::io::Read;
use std::path::{Path, PathBuf};

use serde::Deserialize;

/// An index has 501 bytes for each unfinished file, and a file lasts a minute: this is three months.
const MAX_INDEX_BYTES: u64 = 64 << 20;

#[derive(Debug)]
pub(crate) struct SpoolFile {
    pub path: PathBuf,
    pub bytes: u64,
    /// How many of its first lines the Java hook had delivered.
    pub delivered_lines: u64,
}

#[derive(Debug, Deserialize)]
pub(crate) struct IndexEntry {
    path: String,
    status: Status,
    #[serde(default)]
    line: u64,
    #[serde(default)]
    created: i64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
enum Status {
    ReadInProgress,
    Pending,
    WriteInProgress,
    Done,
}

/// What a Java hook's spool folder holds.
#[derive(Default)]
struct Folder {
    logs: Vec<Log>,
    /// The entries of all its indexes, by file name.
    entries: BTreeMap<String, IndexEntry>,
    has_index: bool,
}

/// One `spool-*.log`.
struct Log {
    name: String,
    path: PathBuf,
    metadata: Metadata,
}

/// The file itself, or a folder's files, oldest first.
pub(crate) fn undelivered_files(path: &Path) -> Result<Vec<SpoolFile>, String> {
    let metadata = path.metadata().map_err(unreadable(path))?;
    if metadata.is_file() {
        return Ok(vec![SpoolFile { path: path.into(), bytes: metadata.len(), delivered_lines: 0 }]);
    }
    if !metadata.is_dir() {
        return Err(format!("{} is neither a folder nor a regular file", path.display()));
    }
    let Folder { logs, mut entries, has_index } = Folder::read(path)?;
    if !has_index && logs.is_empty() {
        return Err(format!("{} has no spool-*.log or index-*.json of a Java hook", path.display()));
    }

    let mut sources = Vec::new();
    for log in logs {
        let entry = entries.remove(&log.name);
        if entry.as_ref().is_some_and(|entry| entry.status == Status::Done) {
            continue;
        }
        let modified = log.metadata.modified().map_err(unreadable(&log.path))?;
        let modified_ms = modified.duration_since(std::time::UNIX_EPOCH).unwrap_or_default().as_millis() as i64;
        let created_ms = entry.as_ref().map_or(modified_ms, |entry| entry.created);
        let delivered_lines = entry.map_or(0, |entry| entry.line);
        sources.push((created_ms, SpoolFile { path: log.path, bytes: log.metadata.len(), delivered_lines }));
    }
    for (name, entry) in &entries {
        if entry.status != Status::Done {
            tracing::warn!("the index names {name}, which is not in {}", path.display());
        }
    }
    sources.sort_by(|(a_ms, a), (b_ms, b)| (a_ms, &a.path).cmp(&(b_ms, &b.path)));
    Ok(sources.into_iter().map(|(_, source)| source).collect())
}

impl Folder {
    fn read(dir: &Path) -> Result<Self, String> {
        let mut folder = Self::default();
        for file in dir.read_dir().map_err(unreadable(dir))? {
            let path = file.map_err(unreadable(dir))?.path();
            let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
            if name.starts_with("spool-") && name.ends_with(".log") && path.is_file() {
                let metadata = path.metadata().map_err(unreadable(&path))?;
                folder.logs.push(Log { name, path, metadata });
            } else if name.starts_with("index-") && name.ends_with(".json") && path.is_file() {
                folder.add_index(&path, &name)?;
            }
        }
        Ok(folder)
    }

    fn add_index(&mut self, path: &Path, name: &str) -> Result<(), String> {
        let file = File::open(path).map_err(unreadable(path))?;
        let mut bytes = Vec::new();
        file.take(MAX_INDEX_BYTES + 1).read_to_end(&mut bytes).map_err(unreadable(path))?;
        // The closed index only ever grows, and matters only for a file that missed the archive.
        let is_closed = name.ends_with("_closed.json");
        if bytes.len() as u64 > MAX_INDEX_BYTES && !is_closed {
            return Err(format!("{} is over {MAX_INDEX_BYTES} bytes", path.display()));
        }
        for (line, entry) in read_index(&bytes) {
            match entry {
                Some(entry) => add_entry(&mut self.entries, entry),
                None if is_closed => {}
                None => tracing::warn!("{}: line {line} is garbled, so its file is imported whole", path.display()),
            }
        }
        self.has_index = true;
        Ok(())
    }
}

fn unreadable(path: &Path) -> impl FnOnce(std::io::Error) -> String {
    move |error| format!("cannot read {}: {error}", path.display())
}

/// Each line that is not blank, by its number. `None` is one that is garbled.
pub(crate) fn read_index(bytes: &[u8]) -> impl Iterator<Item = (usize, Option<IndexEntry>)> {
    let lines = atlas_model::internal::text::without_bom(bytes).split(|byte| *byte == b'\n').zip(1..);
    let lines = lines.filter(|(line, _)| !line.trim_ascii().is_empty());
    lines.map(|(line, number)| (number, serde_json::from_slice(line).ok()))
}

/// By file name, since the folder may have been moved. A file that is done anywhere is done.
fn add_entry(entries: &mut BTreeMap<String, IndexEntry>, entry: IndexEntry) {
    let name = entry.path.rsplit(['/', '\\']).next().unwrap_or_default().to_owned();
    if entries.get(&name).is_none_or(|known| known.status != Status::Done) {
        entries.insert(name, entry);
    }
}
