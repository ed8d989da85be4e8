//! The syntax of `atlas-application.properties`, which is that of Apache Commons Configuration.

use std::io::Read;
use std::path::Path;

use crate::Error;

/// Stands for `\,` until a value is read as text or as a list. Unicode keeps it for internal use.
pub const LITERAL_COMMA: char = '\u{FDD0}';
/// Of a file with all that it includes.
const MAX_BYTES: usize = 4 << 20;
const MAX_INCLUDE_DEPTH: usize = 8;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Line {
    pub key: String,
    pub value: String,
    /// The file and line.
    pub origin: String,
}

/// The lines of a file, with those of its includes in their place.
pub fn read(path: &Path) -> Result<Vec<Line>, Error> {
    let (mut lines, mut bytes_left) = (Vec::new(), MAX_BYTES);
    read_into(path, 0, &mut bytes_left, &mut lines).map_err(Error::settings)?;
    Ok(lines)
}

fn read_into(path: &Path, depth: usize, bytes_left: &mut usize, lines: &mut Vec<Line>) -> Result<(), String> {
    let mut bytes = Vec::new();
    let read = std::fs::File::open(path).and_then(|file| file.take(*bytes_left as u64 + 1).read_to_end(&mut bytes));
    read.map_err(|error| format!("cannot read the settings in {}: {error}", path.display()))?;
    let too_large = || format!("{}: settings may have no more than {MAX_BYTES} bytes", path.display());
    *bytes_left = bytes_left.checked_sub(bytes.len()).ok_or_else(too_large)?;
    let text = atlas_model::text::decode(&bytes);
    if text.contains('\0') {
        return Err(format!("{} is not a text file of settings", path.display()));
    }
    for line in parse(&text, &path.display().to_string()) {
        if line.key != "include" && line.key != "includeoptional" {
            lines.push(line);
            continue;
        }
        if depth == MAX_INCLUDE_DEPTH {
            return Err(format!("{}: includes are nested over {MAX_INCLUDE_DEPTH} deep, or in a circle", line.origin));
        }
        for name in line.value.split(',').map(str::trim).filter(|name| !name.is_empty()) {
            let included = path.with_file_name("").join(name.replace(LITERAL_COMMA, ","));
            if line.key == "include" || included.exists() {
                let read = read_into(&included, depth + 1, bytes_left, lines);
                read.map_err(|why| if depth == 0 { format!("{}: {why}", line.origin) } else { why })?;
            }
        }
    }
    Ok(())
}

pub fn parse(text: &str, file: &str) -> Vec<Line> {
    let is_content = |(_, line): &(usize, &str)| !line.is_empty() && !line.starts_with(['#', '!']);
    let mut physical = text.lines().map(str::trim).enumerate().filter(is_content).peekable();
    // After a stray backslash it would become part of a value, and a secret in it would show in errors.
    let is_setting = |line: &str| {
        let key = line.split_once('=').map_or("", |(key, _)| key.trim_end());
        ["atlas.", "truststore.", "keystore."].iter().any(|start| key.starts_with(start)) && !key.contains([' ', ','])
    };
    let mut lines = Vec::new();
    while let Some((index, start)) = physical.next() {
        let (mut joined, mut last) = (start.to_owned(), start);
        while last.bytes().rev().take_while(|byte| *byte == b'\\').count() % 2 == 1 {
            joined.pop();
            last = physical.next_if(|(_, line)| !is_setting(line)).map_or("", |(_, line)| line);
            joined.push_str(last);
        }
        let (key, value) = split(&joined);
        lines.push(Line { key: unescape(key), value: unescape(value), origin: format!("{file}:{}", index + 1) });
    }
    lines
}

fn split(line: &str) -> (&str, &str) {
    let mut is_escaped = false;
    let end = line.find(|c: char| {
        let is_separator = !is_escaped && (c == '=' || c == ':' || c.is_whitespace());
        is_escaped = !is_escaped && c == '\\';
        is_separator
    });
    let (key, rest) = line.split_at(end.unwrap_or(line.len()));
    (key, rest.trim_start().strip_prefix(['=', ':']).unwrap_or(rest).trim())
}

/// An unknown escape keeps its backslash, as from Atlas 2.6: `\.` and `\d` were meant for a regex.
fn unescape(text: &str) -> String {
    let (mut units, mut rest) = (Vec::new(), text);
    while let Some((plain, escape)) = rest.split_once('\\') {
        units.extend(plain.encode_utf16());
        let hex = escape.get(1..5).filter(|hex| hex.bytes().all(|digit| digit.is_ascii_hexdigit()));
        let (unit, length) = match (escape.chars().next(), hex.and_then(|hex| u16::from_str_radix(hex, 16).ok())) {
            (Some('u'), Some(unit)) => (unit, 5),
            (Some('t'), _) => (9, 1),
            (Some('n'), _) => (10, 1),
            (Some('f'), _) => (12, 1),
            (Some('r'), _) => (13, 1),
            (Some(','), _) => (LITERAL_COMMA as u16, 1),
            (Some(c @ ('\\' | '=' | ':' | ' ' | '#' | '!')), _) => (c as u16, 1),
            _ => (u16::from(b'\\'), 0),
        };
        units.push(unit);
        rest = &escape[length..];
    }
    units.extend(rest.encode_utf16());
    String::from_utf16_lossy(&units)
}
