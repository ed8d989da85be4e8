//! Which files of a Java hook's spool folder still hold undelivered records, and in what order.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use serde::Deserialize;

/// An index has 501 bytes for each unfinished file, and a file lasts a minute: this is three months.
const MAX_INDEX_BYTES: u64 = 64 << 20;

#[derive(Debug)]
pub struct SpoolFile {
    pub path: PathBuf,
    pub bytes: u64,
    /// How many of its first lines the Java hook had delivered.
    pub delivered_lines: u64,
}

#[derive(Debug, Deserialize)]
pub struct IndexEntry {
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

/// The file itself, or a folder's files, oldest first.
pub fn undelivered_files(path: &Path) -> Result<Vec<SpoolFile>, String> {
    let found = path.metadata().map_err(unreadable(path))?;
    if !found.is_dir() && !found.is_file() {
        return Err(format!("{} is neither a folder nor a regular file", path.display()));
    } else if found.is_file() {
        return Ok(vec![SpoolFile { path: path.into(), bytes: found.len(), delivered_lines: 0 }]);
    }
    let (mut entries, mut files, mut has_index) = (BTreeMap::new(), Vec::new(), false);
    for file in path.read_dir().map_err(unreadable(path))? {
        let file = file.map_err(unreadable(path))?.path();
        let name = file.file_name().unwrap_or_default().to_string_lossy().into_owned();
        if name.starts_with("spool-") && name.ends_with(".log") && file.is_file() {
            files.push((file.metadata().map_err(unreadable(&file))?, name, file));
        } else if name.starts_with("index-") && name.ends_with(".json") && file.is_file() {
            let mut bytes = Vec::new();
            let read = File::open(&file).and_then(|index| index.take(MAX_INDEX_BYTES + 1).read_to_end(&mut bytes));
            let is_whole = read.map_err(unreadable(&file))? as u64 <= MAX_INDEX_BYTES;
            // The closed one only ever grows, and matters only for a file that missed the archive.
            let is_closed = name.ends_with("_closed.json");
            if !is_whole && !is_closed {
                return Err(format!("{} is over {MAX_INDEX_BYTES} bytes", file.display()));
            }
            for (line, entry) in read_index(&bytes) {
                match entry {
                    Some(entry) => add_entry(&mut entries, entry),
                    None if is_closed => {}
                    None => tracing::warn!("{}: line {line} is garbled, so its file is imported whole", file.display()),
                }
            }
            has_index = true;
        }
    }
    if !has_index && files.is_empty() {
        return Err(format!("{} has no spool-*.log or index-*.json of a Java hook", path.display()));
    }

    let mut sources = Vec::new();
    for (found, name, path) in files {
        let entry = entries.remove(&name);
        if entry.as_ref().is_none_or(|entry| entry.status != Status::Done) {
            let modified = found.modified().map_err(unreadable(&path))?;
            let modified = modified.duration_since(std::time::UNIX_EPOCH).unwrap_or_default().as_millis();
            let (created, delivered_lines) = entry.map_or((modified as i64, 0), |entry| (entry.created, entry.line));
            sources.push((created, SpoolFile { path, bytes: found.len(), delivered_lines }));
        }
    }
    for (name, _) in entries.iter().filter(|(_, entry)| entry.status != Status::Done) {
        tracing::warn!("the index names {name}, which is not in {}", path.display());
    }
    sources.sort_by(|(a_ms, a), (b_ms, b)| (a_ms, &a.path).cmp(&(b_ms, &b.path)));
    Ok(sources.into_iter().map(|(_, source)| source).collect())
}

fn unreadable(path: &Path) -> impl FnOnce(std::io::Error) -> String {
    move |error| format!("cannot read {}: {error}", path.display())
}

/// Each line that is not blank, by its number. `None` is one that is garbled.
pub fn read_index(bytes: &[u8]) -> impl Iterator<Item = (usize, Option<IndexEntry>)> {
    let lines = atlas_model::text::without_bom(bytes).split(|byte| *byte == b'\n').zip(1..);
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
