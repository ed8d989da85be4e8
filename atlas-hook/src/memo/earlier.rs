//! The memos of versions 1 and 2, which are moved into the database when it is opened.

use std::collections::BTreeMap;
use std::io::ErrorKind::NotFound;
use std::path::Path;

use atlas_model::internal::engines::{Section, entry_of_version_2, import_line_of_version_1};
use atlas_spool::{Clock, Error, SystemClock};

use super::database::{Database, Key};
use super::note::Note;

/// All of version 1: a line of counts, and a line with the rest.
const FILE: &str = "memo";
/// Version 2 has a file for each entry, named by the hash of its key.
const FOLDERS: [(Section, &str); 3] =
    [(Section::OpenRuns, "memo.open"), (Section::EndedRuns, "memo.ended"), (Section::Facts, "memo.facts")];
const COUNTS_FOLDER: &str = "memo.head";
/// A line of version 2 starts with a CRC in 8 hex digits, and a space.
const CRC_PREFIX_BYTES: usize = 9;

/// One line of a file of version 2.
struct Line<'a> {
    time_ns: u64,
    json: &'a [u8],
}

pub fn counts(queue_dir: &Path) -> Note {
    let version_1 = std::fs::read(queue_dir.join(FILE)).unwrap_or_default();
    let first_line = version_1.split(|byte| *byte == b'\n').next().unwrap_or_default();
    let mut counts = Note::parse(first_line);
    let version_2 = std::fs::read(queue_dir.join(COUNTS_FOLDER).join("counts")).unwrap_or_default();
    counts.add(last_whole_line(&version_2).map(|line| Note::parse(line.json)).unwrap_or_default());
    counts
}

/// Returns the counts of the earlier memos. Their files are deleted only when all entries are durable in the database.
pub fn migrate(queue_dir: &Path, database: &Database) -> Result<Note, Error> {
    let file = queue_dir.join(FILE);
    let all_folders = FOLDERS.map(|(_, folder)| folder).into_iter().chain([COUNTS_FOLDER]);
    let folders: Vec<_> = all_folders.filter(|folder| queue_dir.join(folder).is_dir()).collect();
    if folders.is_empty() && !file.exists() {
        return Ok(Note::default());
    }
    let counts = counts(queue_dir);
    database.begin()?;
    import_version_1(&file, database)?;
    for (section, folder) in FOLDERS {
        if folders.contains(&folder) {
            import_version_2(section, &queue_dir.join(folder), database)?;
        }
    }
    database.commit()?;
    database.checkpoint()?;
    for folder in folders {
        let path = queue_dir.join(folder);
        std::fs::remove_dir_all(&path).map_err(failure("delete", &path))?;
    }
    if file.exists() {
        std::fs::remove_file(&file).map_err(failure("delete", &file))?;
    }
    Ok(counts)
}

fn import_version_1(file: &Path, database: &Database) -> Result<(), Error> {
    let content = match std::fs::read(file) {
        Err(error) if error.kind() == NotFound => return Ok(()),
        content => content.map_err(failure("read", file))?,
    };
    // Version 2 left the file empty.
    if content.is_empty() {
        return Ok(());
    }
    let line = content.split(|byte| *byte == b'\n').nth(1).unwrap_or_default();
    let mut entries = BTreeMap::new();
    let is_intact = import_line_of_version_1(line, &mut entries);
    if !is_intact {
        tracing::warn!("{} is damaged, so OpenLineage runs that are under way start afresh", file.display());
    }
    for ((section, key), value) in entries {
        database.set(&Key::new(section, &key), value.as_deref(), SystemClock.now_ns())?;
    }
    Ok(())
}

fn import_version_2(section: Section, folder: &Path, database: &Database) -> Result<(), Error> {
    for file in std::fs::read_dir(folder).map_err(failure("list", folder))? {
        let file = file.map_err(failure("list", folder))?;
        let Ok(hash) = u128::from_str_radix(&file.file_name().to_string_lossy(), 16) else { continue };
        let content = std::fs::read(file.path()).map_err(failure("read", &file.path()))?;
        let Some(Line { time_ns, json }) = last_whole_line(&content) else { continue };
        if let Some((section, value)) = entry_of_version_2(section, json) {
            database.set(&Key { section, hash: hash.to_be_bytes() }, Some(&value), time_ns)?;
        }
    }
    Ok(())
}

/// In a file of version 2, the last whole line counts.
fn last_whole_line(content: &[u8]) -> Option<Line<'_>> {
    let end = content.iter().rposition(|byte| *byte == b'\n')?;
    content[..end].rsplit(|byte| *byte == b'\n').find_map(parse_line)
}

/// A line is `CRC TIME VALUE`. `None` if it is torn or damaged.
fn parse_line(line: &[u8]) -> Option<Line<'_>> {
    let (crc, checked) = line.split_at_checked(CRC_PREFIX_BYTES)?;
    if crc != format!("{:08x} ", crc32fast::hash(checked)).as_bytes() {
        return None;
    }
    let space = checked.iter().position(|byte| *byte == b' ')?;
    let time_ns = str::from_utf8(&checked[..space]).ok()?.parse().ok()?;
    Some(Line { time_ns, json: &checked[space + 1..] })
}

fn failure(action: &'static str, path: &Path) -> impl FnOnce(std::io::Error) -> Error + use<> {
    let path = path.to_owned();
    move |cause| Error::Io { action, path, cause }
}
