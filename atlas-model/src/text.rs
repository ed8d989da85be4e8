//! Text as UTF-8, however it was saved. Every reader of users' files goes through this module.

use std::io::{self, Cursor, Read};

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use encoding_rs_io::DecodeReaderBytesBuilder;

const GZIP_MAGIC: [u8; 2] = [0x1F, 0x8B];
/// The length of the longest byte order mark, which is UTF-8's.
const MAX_BOM_BYTES: u64 = 3;

/// UTF-16 is known by its byte order mark, or by the zero byte in a first character that is ASCII.
fn utf16_encoding(start: &[u8]) -> Option<&'static Encoding> {
    match start {
        [1..=255, 0, ..] => Some(UTF_16LE),
        [0, 1..=255, ..] => Some(UTF_16BE),
        _ => Encoding::for_bom(start).map(|(encoding, _)| encoding).filter(|encoding| *encoding != UTF_8),
    }
}

/// The bytes after a UTF-8 byte order mark, or all of them if there is none.
pub fn without_bom(bytes: &[u8]) -> &[u8] {
    match Encoding::for_bom(bytes) {
        Some((encoding, length)) if encoding == UTF_8 => &bytes[length..],
        _ => bytes,
    }
}

/// The text of a settings file, a token or a PEM file, with `\n` as its line ending. What is neither UTF-16 nor valid
/// UTF-8 is ISO-8859-1, which is how Atlas read its settings up to 2.5.
pub fn decode(bytes: &[u8]) -> String {
    let bytes = without_bom(bytes);
    let text = match utf16_encoding(bytes) {
        Some(encoding) => encoding.decode_with_bom_removal(bytes).0,
        None => str::from_utf8(bytes).map_or_else(|_| encoding_rs::mem::decode_latin1(bytes), Into::into),
    };
    text.replace("\r\n", "\n").replace('\r', "\n")
}

/// Reads a stream as UTF-8 without a byte order mark. UTF-16 is converted. UTF-8 passes through untouched, so that its
/// reader can refuse bad bytes where a decoder would replace them.
pub struct Utf8<'a> {
    input: Box<dyn Read + 'a>,
    is_encoding_known: bool,
}

impl<'a> Utf8<'a> {
    /// Reads nothing until it is read from.
    pub fn new(input: impl Read + 'a) -> Self {
        Self { input: Box::new(input), is_encoding_known: false }
    }

    /// Reads the first bytes, and puts a decoder in front of the input if they show UTF-16.
    fn detect_encoding(&mut self) -> io::Result<()> {
        let mut start = Vec::new();
        (&mut self.input).take(MAX_BOM_BYTES).read_to_end(&mut start)?;
        if start.starts_with(&GZIP_MAGIC) {
            return Err(io::Error::other("it is gzipped; pipe it through zcat"));
        }
        let rest = std::mem::replace(&mut self.input, Box::new(io::empty()));
        let whole = Cursor::new(without_bom(&start).to_vec()).chain(rest);
        self.input = match utf16_encoding(&start) {
            None => Box::new(whole),
            encoding => Box::new(DecodeReaderBytesBuilder::new().encoding(encoding).build(whole)),
        };
        Ok(())
    }
}

impl Read for Utf8<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if !self.is_encoding_known {
            self.is_encoding_known = true;
            self.detect_encoding()?;
        }
        loop {
            match self.input.read(buffer) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                result => return result,
            }
        }
    }
}
