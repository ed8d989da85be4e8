//! Checked notifications, ready to store.

mod check;
mod ignore;
mod reader;
mod splitter;
mod subject;
#[cfg(test)]
mod tests;

use std::borrow::Cow;

pub(crate) use check::reached_guids;
pub use reader::{EventReader, Input, Rejected};
pub use subject::Subject;

use crate::envelope::{Decoder, Envelope, Reassembled, Stamp};
use crate::json::{Document, Kind, Node};
use crate::notification::{CREATE, Type};
use crate::{Error, MAX_DEPTH, Notification};

/// A notification that Atlas will not discard unread, as one line of JSON.
///
/// Atlas never tells a sender that a message was bad, so the only way to make an `Event` is through
/// the checks. Input that is already a notification keeps its bytes.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Event<'a> {
    json: Cow<'a, str>,
    stamp: Stamp,
}

impl<'a> Event<'a> {
    /// Reads one event: a bare notification, an envelope, a REST body or a single entity.
    ///
    /// # Errors
    /// If it is over `max_bytes`, or Atlas would discard or misapply it. The error names the field.
    pub fn parse(json: &'a [u8], max_bytes: usize) -> Result<Self, Error> {
        let document = parse_record(json, max_bytes)?;
        Self::decode(document.root(), &mut Decoder::new(max_bytes), max_bytes)?.ok_or_else(Error::only_a_part)
    }

    /// Checks a bare notification as a server would read it, so that it is never brought into another form.
    ///
    /// # Errors
    /// If Atlas would discard it, whatever its types are.
    #[doc(hidden)]
    pub fn require_readable(json: &[u8]) -> Result<(), Error> {
        check::require_readable(Document::parse(json)?.root())
    }

    /// The bare notification.
    pub fn json(&self) -> &str {
        &self.json
    }

    /// The time, source and flag from the envelope that it came in, if any.
    pub fn stamp(&self) -> &Stamp {
        &self.stamp
    }

    /// Copies what is borrowed.
    pub fn into_owned(self) -> Event<'static> {
        Event { json: self.json.into_owned().into(), stamp: self.stamp }
    }

    /// The same event, without a copy of its text.
    ///
    /// # Errors
    /// If it is over `max_bytes`.
    #[doc(hidden)]
    pub fn borrowed(&self, max_bytes: usize) -> Result<Event<'_>, Error> {
        if self.json.len() > max_bytes {
            return Err(Error::too_large(max_bytes));
        }
        Ok(Event { json: Cow::Borrowed(&self.json), stamp: self.stamp.clone() })
    }

    /// Reads one JSON value. `None` means that it was a part of a split message, but not the last.
    pub(crate) fn decode(root: Node<'_, 'a>, decoder: &mut Decoder, max_bytes: usize) -> Result<Option<Self>, Error> {
        let event = match Envelope::read(root)? {
            None => Self::checked(root, Stamp::default())?,
            Some(outer) if outer.is_plain() => Self::checked(outer.message, outer.stamp)?,
            Some(outer) => match decoder.reassemble(&outer)? {
                Some(inner) => Self::from_inner(&inner, outer.stamp)?,
                None => return Ok(None),
            },
        };
        if event.json.len() > max_bytes {
            return Err(Error::too_large(max_bytes));
        }
        Ok(Some(event))
    }

    /// Atlas's Java hook leaves time and source off outer envelopes, so the inner ones fill in.
    fn from_inner(inner: &Reassembled, outer: Stamp) -> Result<Event<'static>, Error> {
        inner.open(|inner| {
            let stamp = Stamp {
                created_ms: if outer.created_ms == 0 { inner.stamp.created_ms } else { outer.created_ms },
                spooled: outer.spooled || inner.stamp.spooled,
                source: outer.source.or(inner.stamp.source),
            };
            Ok(Event::checked(inner.message, stamp)?.into_owned())
        })
    }

    /// Checks `node` where it stands, so that errors name the user's own fields, and then brings it
    /// into the form that Atlas reads.
    fn checked(node: Node<'_, 'a>, stamp: Stamp) -> Result<Self, Error> {
        if node.kind() != Kind::Object {
            return Err(node.error("not an event: expected a JSON object"));
        }
        let [kind, entities, entity, type_name, attributes] =
            node.fields(["type", "entities", "entity", "typeName", "attributes"]);
        if kind.is_some() {
            Self::from_notification(node, entities, stamp)
        } else if entities.or(entity).or(type_name).or(attributes).is_some() {
            Self::from_rest_body(node, stamp)
        } else {
            let known = "a notification (`type`), an envelope (`message`), a REST body (`entity` or \
                         `entities`) or an entity (`typeName`)";
            Err(node.error(format!("not an event: expected {known}")))
        }
    }

    fn from_notification(node: Node<'_, 'a>, entities: Option<Node<'_, 'a>>, stamp: Stamp) -> Result<Self, Error> {
        let kind = Type::of(node)?;
        check::notification(node, kind)?;
        if !matches!(kind, Type::Create | Type::FullUpdate) {
            return Self::unchanged(node, stamp);
        }
        let entities = entities.ok_or_else(|| node.missing("entities"))?;
        let body = check::Body::read(entities)?;
        if body.is_as_atlas_reads_it() {
            return Self::unchanged(node, stamp);
        }
        Self::rebuilt(&check::other_members(node, &["entities"]), &body, stamp)
    }

    /// A REST body, or a single entity, becomes a create.
    fn from_rest_body(node: Node<'_, 'a>, stamp: Stamp) -> Result<Self, Error> {
        // A delete with a typo in this key would otherwise be taken for a REST body, and create its entities.
        if let Some((_, value)) = node.members().find(|(key, _)| key.trim().eq_ignore_ascii_case("type")) {
            return Err(value.error("must be spelled `type`, and name the kind of notification"));
        }
        let body = check::Body::read(node)?;
        Self::rebuilt(&format!(r#""type":"{CREATE}","#), &body, stamp)
    }

    /// `head` has the notification's other members, each followed by a comma.
    fn rebuilt(head: &str, body: &check::Body<'_, '_>, stamp: Stamp) -> Result<Self, Error> {
        let json = format!(r#"{{{head}"entities":{}}}"#, body.to_json());
        let document = Document::parse(json.as_bytes()).map_err(|error| error.at(None))?;
        Ok(Event::unchanged(document.root(), stamp)?.into_owned())
    }

    fn unchanged(node: Node<'_, 'a>, stamp: Stamp) -> Result<Self, Error> {
        if node.is_deeper_than(MAX_DEPTH) {
            return Err(Error::too_deep());
        }
        Ok(Self { json: node.one_line(), stamp })
    }
}

/// Parses the JSON of one event or envelope, unless it is too long to hold an event of `max_bytes`.
pub(crate) fn parse_record(json: &[u8], max_bytes: usize) -> Result<Document<'_>, Error> {
    if json.len() > Decoder::max_record_bytes(max_bytes) {
        return Err(Error::too_large(max_bytes));
    }
    Document::parse(crate::text::without_bom(json))
}

impl TryFrom<&Notification> for Event<'static> {
    type Error = Error;

    fn try_from(notification: &Notification) -> Result<Self, Error> {
        Ok(Event::parse(notification.to_string().as_bytes(), usize::MAX)?.into_owned())
    }
}
