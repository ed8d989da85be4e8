//! From record values to notifications.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::io::Read;

use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use flate2::read::GzDecoder;

use super::Stamp;
use crate::Error;
use crate::error::quoted;
use crate::json::{Document, Kind, Node};

/// Atlas reads base64 with or without its padding.
const BASE64: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

/// Room for an envelope's own fields beside a notification of the greatest size.
const ENVELOPE_BYTES: usize = 4096;
const MAX_OPEN_MESSAGES: usize = 64;
const MAX_ID_BYTES: usize = 1024;

/// A notification taken out of its envelope, unchecked.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Message {
    /// The notification, on one line.
    pub json: String,
    /// From the outer envelope of the record that completed it, which is where Atlas looks.
    pub stamp: Stamp,
}

/// Reads record values in topic order, and joins split messages by Atlas's rules. It holds at most
/// 64 unfinished messages, which together are no larger than one message can be.
#[derive(Debug)]
pub struct Decoder {
    max_bytes: usize,
    open: VecDeque<Unfinished>,
    last_finished: Option<String>,
    abandoned: usize,
}

#[derive(Debug)]
struct Unfinished {
    id: String,
    parts: i64,
    base64: String,
}

/// The fields of an outer envelope.
pub(crate) struct Envelope<'d, 'a> {
    node: Node<'d, 'a>,
    pub message: Node<'d, 'a>,
    pub stamp: Stamp,
    is_gzip: bool,
    part_count: i64,
}

/// Which part of which split message a record is.
struct Part<'d, 'a> {
    id: Cow<'a, str>,
    index: i64,
    index_field: Node<'d, 'a>,
}

/// The inner envelope of a compressed or split message.
pub(crate) struct Reassembled(Vec<u8>);

impl Decoder {
    /// A decoder that refuses notifications over `max_bytes`, however small they are compressed.
    pub fn new(max_bytes: usize) -> Self {
        Self { max_bytes, open: VecDeque::new(), last_finished: None, abandoned: 0 }
    }

    /// Takes one record value, and returns the notification that it holds or completes.
    ///
    /// # Errors
    /// If Atlas could not read the record, or would lose its message. The decoder stays usable.
    pub fn push(&mut self, record: &[u8]) -> Result<Option<Message>, Error> {
        let document = Document::parse(record)?;
        let message = |node: Node<'_, '_>, stamp| {
            Ok(Some(Message { json: node.require(Kind::Object)?.one_line().into(), stamp }))
        };
        match Envelope::read(document.root())? {
            None => message(document.root(), Stamp::default()),
            Some(outer) if outer.is_plain() => message(outer.message, outer.stamp),
            Some(outer) => match self.reassemble(&outer)? {
                Some(inner) => inner.open(|inner| message(inner.message, outer.stamp)),
                None => Ok(None),
            },
        }
    }

    /// How many split messages lack parts, counting those given up on to bound memory.
    #[doc(hidden)]
    pub fn unfinished(&self) -> usize {
        self.open.len() + self.abandoned
    }

    /// Whether a split message may yet be completed.
    #[doc(hidden)]
    pub fn is_waiting(&self) -> bool {
        !self.open.is_empty()
    }

    /// The most bytes that a record, or the joined parts of a message, can have.
    pub(crate) fn max_record_bytes(max_bytes: usize) -> usize {
        max_bytes.saturating_add(ENVELOPE_BYTES)
    }

    pub(crate) fn reassemble(&mut self, outer: &Envelope<'_, '_>) -> Result<Option<Reassembled>, Error> {
        let text = outer.message.require(Kind::String)?.text().unwrap_or_default();
        let joined = if outer.part_count <= 1 {
            text
        } else {
            let Some(joined) = self.join(outer, &text)? else { return Ok(None) };
            joined.into()
        };
        let bytes = BASE64.decode(&*joined).map_err(|error| outer.message.error(format!("is not base64: {error}")))?;
        drop(joined);
        let limit = Self::max_record_bytes(self.max_bytes);
        let inner = if outer.is_gzip {
            gunzip(&bytes, limit).map_err(|error| outer.message.error(format!("is not valid gzip: {error}")))?
        } else {
            bytes
        };
        if inner.len() > limit {
            return Err(Error::too_large(self.max_bytes));
        }
        Ok(Some(Reassembled(inner)))
    }

    /// Adds one part, and returns the base64 text of its message once that is complete.
    fn join(&mut self, outer: &Envelope<'_, '_>, text: &str) -> Result<Option<String>, Error> {
        let Part { id, index, index_field } = outer.part()?;

        let slot = self.open.iter().position(|message| message.id == id);
        let known = slot.and_then(|slot| self.open.remove(slot));
        let mut message = match known {
            _ if index == 0 => Unfinished { id: id.into(), parts: 0, base64: String::new() },
            Some(message) if index <= message.parts => message,
            None if self.last_finished.as_deref() == Some(&id) => return Ok(None),
            _ => {
                let why = format!("part {index} of message {} lacks the parts before it", quoted(&id));
                return Err(index_field.error(why));
            }
        };
        // A lower index is a repeat of a part that is already there.
        if index == message.parts {
            let room = base64_length(Self::max_record_bytes(self.max_bytes));
            let needed = message.base64.len() + text.len();
            if needed > room {
                return Err(Error::too_large(self.max_bytes));
            }
            self.make_room(room - needed);
            message.base64.push_str(text);
            message.parts += 1;
        }
        if message.parts < outer.part_count {
            self.open.push_back(message);
            return Ok(None);
        }
        self.last_finished = Some(message.id);
        Ok(Some(message.base64))
    }

    /// Gives up on the stalest messages, so that senders who died halfway cannot fill the decoder.
    fn make_room(&mut self, bytes_for_others: usize) {
        while self.open.len() >= MAX_OPEN_MESSAGES
            || self.open.iter().map(|other| other.base64.len()).sum::<usize>() > bytes_for_others
        {
            self.open.pop_front();
            self.abandoned += 1;
        }
    }
}

impl<'d, 'a> Envelope<'d, 'a> {
    /// Reads an envelope, or returns `None` if `node` is something else.
    pub fn read(node: Node<'d, 'a>) -> Result<Option<Self>, Error> {
        let [Some(message), None] = node.fields(["message", "type"]) else { return Ok(None) };
        let [version, kind, count, time, spooled, source] =
            node.fields(["version", "msgCompressionKind", "msgSplitCount", "msgCreationTime", "spooled", "source"]);
        if let Some(version) = version {
            check_version(version.field("version").unwrap_or(version))?;
        }
        let integer = |field: Option<Node<'_, '_>>, default| match field {
            Some(field) => field.integer().ok_or_else(|| field.error("must be a whole number")),
            None => Ok(default),
        };
        let is_gzip = match kind {
            None => false,
            Some(kind) => match kind.raw() {
                r#""NONE""# => false,
                r#""GZIP""# => true,
                _ => return Err(kind.error("must be NONE or GZIP")),
            },
        };
        let stamp = Stamp {
            created_ms: integer(time, 0)?,
            spooled: spooled.is_some_and(|flag| matches!(flag.raw(), "true" | "\"true\"")),
            source: source.and_then(|source| source.field("source")?.text()).map(Into::into),
        };
        let part_count = integer(count, 1)?;
        Ok(Some(Self { node, message, stamp, is_gzip, part_count }))
    }

    fn part(&self) -> Result<Part<'d, 'a>, Error> {
        let [id, index] = self.node.fields(["msgId", "msgSplitIdx"]);
        let id = id.and_then(Node::text).filter(|id| (1..=MAX_ID_BYTES).contains(&id.len()));
        let id = id.ok_or_else(|| self.node.missing("msgId"))?;
        let index_field = index.ok_or_else(|| self.node.missing("msgSplitIdx"))?;
        let index = index_field.integer().filter(|index| (0..self.part_count).contains(index));
        let index = index.ok_or_else(|| index_field.error("must be from 0 and below msgSplitCount"))?;
        Ok(Part { id, index, index_field })
    }

    pub fn is_plain(&self) -> bool {
        !self.is_gzip && self.part_count <= 1
    }
}

impl Reassembled {
    /// Lends the inner envelope to `read`. Offsets in errors would not be the record's, so they go.
    pub fn open<T>(&self, read: impl FnOnce(Envelope<'_, '_>) -> Result<T, Error>) -> Result<T, Error> {
        let opened = Document::parse(&self.0).and_then(|document| {
            let root = document.root();
            let envelope = Envelope::read(root)?.ok_or_else(|| root.missing("message"))?;
            read(envelope)
        });
        opened.map_err(|error| error.at(None))
    }
}

/// Stops one byte past `limit`, which is enough to tell that the message is too large.
fn gunzip(bytes: &[u8], limit: usize) -> std::io::Result<Vec<u8>> {
    let mut plain = Vec::new();
    GzDecoder::new(bytes).take((limit as u64).saturating_add(1)).read_to_end(&mut plain)?;
    Ok(plain)
}

fn base64_length(bytes: usize) -> usize {
    bytes.div_ceil(3).saturating_mul(4)
}

/// Atlas reads versions up to 1.0.0, compared as dotted integers.
fn check_version(version: Node<'_, '_>) -> Result<(), Error> {
    let text = version.text().unwrap_or_default();
    let parts: Result<Vec<u32>, _> = text.split('.').map(str::parse).collect();
    match parts.as_deref() {
        Ok([0, ..]) => Ok(()),
        Ok([1, rest @ ..]) if rest.iter().all(|part| *part == 0) => Ok(()),
        _ => Err(version.error(format!("{} is not a version that Atlas reads; use 1.0.0", quoted(&text)))),
    }
}
