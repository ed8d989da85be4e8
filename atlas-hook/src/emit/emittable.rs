//! The things that can be emitted.

use atlas_model::build::{self, Description};
use atlas_model::internal::event::Submission;
use atlas_model::{Event, Notification};
use serde::Serialize;

use super::intake::Intake;
use crate::{Error, ErrorKind};

/// A [builder](atlas_model::build), a [`Notification`], an [`Event`], or JSON: as text, as bytes, as a
/// [`serde_json::Value`], or as any serializable value in a [`Json`]. The JSON may be a [`Description`], an OpenLineage
/// event, or any form that [`Event::parse`] reads. It cannot be implemented outside this crate.
pub trait Emittable: sealed::Sealed {}

/// Any serializable value, to be emitted as its JSON: `hook.emit(Json(&my_event))`.
#[derive(Debug, Clone, Copy)]
pub struct Json<T>(pub T);

pub(crate) mod sealed {
    pub trait Sealed {
        /// Gives the intake each of its events.
        fn add_to(&self, intake: &mut super::Intake<'_>) -> Result<(), super::Error>;
    }
}

impl<T: sealed::Sealed + ?Sized> Emittable for T {}

macro_rules! emittable {
    ($($kind:ty),+ => |$this:ident, $intake:ident| $body:expr) => {$(
        impl sealed::Sealed for $kind {
            fn add_to(&self, $intake: &mut Intake<'_>) -> Result<(), Error> {
                let $this = self;
                $body
            }
        }
    )+};
}

impl<T: sealed::Sealed + ?Sized> sealed::Sealed for &T {
    fn add_to(&self, intake: &mut Intake<'_>) -> Result<(), Error> {
        T::add_to(self, intake)
    }
}

impl<T: Serialize> sealed::Sealed for Json<T> {
    fn add_to(&self, intake: &mut Intake<'_>) -> Result<(), Error> {
        let json = serde_json::to_vec(&self.0).map_err(|error| Unserializable(format!("it has no JSON form: {error}")));
        json.add_to(intake)
    }
}

/// Why a value could not be turned into JSON. Emitting it fails, and counts as a refusal.
#[derive(Debug)]
pub struct Unserializable(pub String);

emittable!(Result<Vec<u8>, Unserializable> => |event, intake| match event {
    Ok(json) => json.add_to(intake),
    Err(Unserializable(why)) => Err(Error::new(ErrorKind::InvalidEvent, why)),
});

emittable!(serde_json::Value => |value, intake| Json(value).add_to(intake));

emittable!(str, String, [u8], Vec<u8> => |json, intake| {
    match Submission::parse(AsRef::<[u8]>::as_ref(json), intake.settings.max_event_bytes)? {
        Submission::Event(event) => intake.add_event(event),
        other => intake.add(&other),
    }
});

emittable!(Submission<'_> => |submission, intake| intake.add(submission));

emittable!(Event<'_> => |event, intake| intake.add_event(event.borrowed(intake.settings.max_event_bytes)?));

emittable!(Notification => |notification, intake| intake.add_notification(notification));

emittable!(Description => |description, intake| intake.add_description(description));

emittable!(
    build::Item, build::Job, build::Path, build::hive::Database, build::hive::Table, build::hive::Query,
    build::kafka::Topic, build::rdbms::Table, build::hbase::Table, build::sqoop::Transfer, build::storm::Topology,
    build::falcon::Feed, build::falcon::Process
    => |builder, intake| Description::from(builder).add_to(intake)
);
