//! The syntax of `atlas-application.properties`, which is that of Apache Commons Configuration.

use std::io::Read;
use std::path::Path;

use crate::Error;

/// Stands for `\,` until a value is read as text or as a list. Unicode keeps it for internal use.
pub(crate) const LITERAL_COMMA: char = '\u{FDD0}';
const FORM_FEED: char = '\x0C';
/// Of a file with all that it includes.
const MAX_BYTES: usize = 4 << 20;
const MAX_INCLUDE_DEPTH: usize = 8;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Line {
    pub key: String,
    pub value: String,
    /// The file and line.
    pub origin: String,
}

/// The lines of a file, with those of its includes in their place.
pub(crate) fn read(path: &Path) -> Result<Vec<Line>, Error> {
    let mut lines = Vec::new();
    let mut bytes_left = MAX_BYTES;
    read_into(path, 0, &mut bytes_left, &mut lines).map_err(Error::settings)?;
    Ok(lines)
}

fn read_text(path: &Path, bytes_left: &mut usize) -> Result<String, String> {
    let mut bytes = Vec::new();
    let read = std::fs::File::open(path).and_then(|file| file.take(*bytes_left as u64 + 1).read_to_end(&mut bytes));
    read.map_err(|error| format!("cannot read the settings in {}: {error}", path.display()))?;
    if bytes.len() > *bytes_left {
        return Err(format!("{}: settings may have no more than {MAX_BYTES} bytes", path.display()));
    }
    *bytes_left -= bytes.len();
    let text = atlas_model::internal::text::decode(&bytes);
    if text.contains('\0') {
        return Err(format!("{} is not a text file of settings", path.display()));
    }
    Ok(text)
}

fn read_into(path: &Path, depth: usize, bytes_left: &mut usize, lines: &mut Vec<Line>) -> Result<(), String> {
    let text = read_text(path, bytes_left)?;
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

pub(crate) fn parse(text: &str, file: &str) -> Vec<Line> {
    let is_content = |(_, line): &(usize, &str)| !line.is_empty() && !line.starts_with(['#', '!']);
    let mut physical = text.lines().map(str::trim).enumerate().filter(is_content).peekable();
    let mut lines = Vec::new();
    while let Some((index, start)) = physical.next() {
        let mut joined = start.to_owned();
        let mut last = start;
        while is_continued(last) {
            joined.pop();
            // After a stray backslash, a setting would become part of a value, and its secret would show in errors.
            let Some((_, next)) = physical.next_if(|(_, line)| !looks_like_setting(line)) else { break };
            joined.push_str(next);
            last = next;
        }
        let (key, value) = split(&joined);
        lines.push(Line { key: unescape(key), value: unescape(value), origin: format!("{file}:{}", index + 1) });
    }
    lines
}

/// Whether it ends in a backslash that is not itself escaped.
fn is_continued(line: &str) -> bool {
    let backslashes = line.bytes().rev().take_while(|byte| *byte == b'\\').count();
    backslashes % 2 == 1
}

fn looks_like_setting(line: &str) -> bool {
    let Some((key, _)) = line.split_once('=') else { return false };
    let key = key.trim_end();
    ["atlas.", "truststore.", "keystore."].iter().any(|start| key.starts_with(start)) && !key.contains([' ', ','])
}

/// The key and the value, both still escaped.
fn split(line: &str) -> (&str, &str) {
    let mut is_escaped = false;
    let end = line.find(|c: char| {
        let is_separator = !is_escaped && (c == '=' || c == ':' || c.is_whitespace());
        is_escaped = !is_escaped && c == '\\';
        is_separator
    });
    let (key, rest) = line.split_at(end.unwrap_or(line.len()));
    let value = rest.trim_start().strip_prefix(['=', ':']).unwrap_or(rest);
    (key, value.trim())
}

/// It works in UTF-16, since two `\u` escapes may make one character.
fn unescape(text: &str) -> String {
    let mut units = Vec::new();
    let mut rest = text;
    while let Some((plain, escape)) = rest.split_once('\\') {
        units.extend(plain.encode_utf16());
        rest = escape;
        // An unknown escape keeps its backslash, as from Atlas 2.6: `\.` and `\d` were meant for a regex.
        units.push(take_escape(&mut rest).unwrap_or(u16::from(b'\\')));
    }
    units.extend(rest.encode_utf16());
    String::from_utf16_lossy(&units)
}

/// Takes what follows a backslash from the start of `text`, if it is a known escape, and gives its UTF-16 unit.
fn take_escape(text: &mut &str) -> Option<u16> {
    if let Some(after_u) = text.strip_prefix('u') {
        let (hex, rest) = after_u.split_at_checked(4)?;
        if !hex.bytes().all(|digit| digit.is_ascii_hexdigit()) {
            return None;
        }
        let unit = u16::from_str_radix(hex, 16).ok()?;
        *text = rest;
        return Some(unit);
    }
    let mut chars = text.chars();
    let meant = match chars.next()? {
        't' => '\t',
        'n' => '\n',
        'f' => FORM_FEED,
        'r' => '\r',
        ',' => LITERAL_COMMA,
        itself @ ('\\' | '=' | ':' | ' ' | '#' | '!') => itself,
        _ => return None,
    };
    *text = chars.as_str();
    Some(meant as u16)
}
