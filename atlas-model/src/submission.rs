//! Any JSON that `emit` takes, parsed once and told apart by its keys.

use std::io::Read;

use crate::build::description::Read as _;
use crate::build::{Context, Description};
use crate::engines::{hive, openlineage};
use crate::envelope::Decoder;
use crate::event::parse_record;
use crate::json::{Kind, Node};
use crate::{Error, Event, EventReader, Rejected};

/// One thing to emit. All but an event need a hook's settings to become notifications.
#[derive(Debug, Clone)]
pub enum Submission<'a> {
    /// A notification, an envelope, a REST body or one entity.
    Event(Event<'a>),
    /// A builder.
    Description(Description),
    /// What one of the Hive hooks saw.
    Hive(Box<hive::Report>),
    /// An OpenLineage event.
    OpenLineage(Box<openlineage::Event>),
}

impl<'a> Submission<'a> {
    /// Reads one JSON value.
    ///
    /// # Errors
    /// As for [`Event::parse`].
    pub fn parse(json: &'a [u8], max_bytes: usize) -> Result<Self, Error> {
        Self::decode(json, &mut Decoder::new(max_bytes), max_bytes)?.ok_or_else(Error::only_a_part)
    }

    /// Reads an OpenLineage event, and refuses anything else.
    ///
    /// # Errors
    /// If it is not one. The error names the field.
    pub fn parse_openlineage(json: &[u8]) -> Result<Self, Error> {
        let document = parse_record(json, usize::MAX)?;
        Self::read_openlineage(document.root())
    }

    /// Reads a list of OpenLineage events, each of which may be wrong by itself.
    ///
    /// # Errors
    /// If it is no list.
    pub fn parse_openlineage_batch(json: &[u8]) -> Result<Vec<Result<Self, Error>>, Error> {
        let document = parse_record(json, usize::MAX)?;
        let events = document.root().require(Kind::Array)?.items();
        Ok(events.map(Self::read_openlineage).collect())
    }

    /// Reads a stream as an [`EventReader`] does. Each submission comes with its line. A builder is also built, so that
    /// a malformed name shows here. A Hive report is refused, since only the Hive hooks may send one.
    pub fn read_all(
        input: impl Read + 'a,
        max_bytes: usize,
    ) -> impl Iterator<Item = Result<(u64, Submission<'static>), Rejected>> + 'a {
        let mut reader = EventReader::new(input, max_bytes);
        std::iter::from_fn(move || {
            reader.next_with(|json, decoder| {
                Submission::decode(json, decoder, max_bytes)?.map(Submission::into_checked).transpose()
            })
        })
    }

    fn into_checked(self) -> Result<Submission<'static>, Error> {
        Ok(match self {
            Self::Event(event) => Submission::Event(event.into_owned()),
            Self::Description(description) => {
                description.notifications(&Context::new("", "", "", 0))?;
                Submission::Description(description)
            }
            Self::Hive(_) => return Err(Error::invalid("not an event: only a Hive hook may emit a Hive report")),
            Self::OpenLineage(event) => Submission::OpenLineage(event),
        })
    }

    /// `None` means that it was a part of a split message, but not the last.
    fn decode(json: &'a [u8], decoder: &mut Decoder, max_bytes: usize) -> Result<Option<Self>, Error> {
        let document = parse_record(json, max_bytes)?;
        match Self::other_than_event(document.root()) {
            None => Ok(Event::decode(document.root(), decoder, max_bytes)?.map(Self::Event)),
            Some(_) if json.len() > max_bytes => Err(Error::too_large(max_bytes)),
            Some(other) => other.map(Some),
        }
    }

    /// `None` if it is in one of Atlas's own forms, or in no known one.
    fn other_than_event(root: Node<'_, '_>) -> Option<Result<Self, Error>> {
        let [entities, entity, message, type_name, builder, hive_report] =
            root.fields(["entities", "entity", "message", "typeName", "builder", "hive"]);
        // Each of Atlas's own forms has one of these keys.
        let has_atlas_key = entities.or(entity).or(message).or(type_name).is_some();
        if !has_atlas_key {
            if builder.is_some() {
                return Some(Description::read(root).map(Self::Description));
            }
            if hive_report.is_some() {
                return Some(hive::Report::read(root).map(|report| Self::Hive(report.into())));
            }
            if openlineage::Event::is_one(root) {
                return Some(Self::read_openlineage(root));
            }
        }
        // OpenLineage lets an event have keys of its own, and those may be Atlas's.
        let [time, job, dataset] = root.fields(["eventTime", "job", "dataset"]);
        let is_openlineage = time.is_some() && job.or(dataset).is_some();
        is_openlineage.then(|| Self::read_openlineage(root))
    }

    fn read_openlineage(node: Node<'_, '_>) -> Result<Self, Error> {
        let event = openlineage::Event::read(node)?;
        Ok(Self::OpenLineage(event.into()))
    }
}
