//! Reading the catalog. These calls block.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use atlas_client::{Call, Client, ErrorKind as ClientErrorKind};
use atlas_model::internal::plan::Target;
use atlas_model::internal::schema::Schema;
use atlas_model::{Entity, Object, ObjectId, Value};

use crate::config::Values;
use crate::signal::Signal;
use crate::transport::rest;
use crate::{Error, ErrorKind};

/// The client would split a longer list over several requests, with no pause between them.
const MAX_QUERY_BYTES: usize = 5000;
/// After so many refusals in a row, no single entity is at fault, and a list is split no further.
const MAX_REFUSALS: usize = 12;
/// Before each further try of a request that got a 500 or a 429.
const RETRY_PAUSES_MS: [u64; 3] = [30, 120, 500];
/// What a request may take when the deadline is near or past.
const LEAST_TIMEOUT: Duration = Duration::from_secs(3);
/// Between two readings of the server's clock.
const CLOCK_GAP: Duration = Duration::from_millis(50);
const TYPES_KEPT_FOR: Duration = Duration::from_secs(600);
const UNKNOWN_TYPE: [&str; 3] = ["ATLAS-400-00-014", "ATLAS-400-00-00A", "ATLAS-404-00-001"];
const UNKNOWN_GUID: &str = "ATLAS-404-00-005";

pub struct Catalog {
    values: Arc<Values>,
    /// Made again after a failure, from the settings as they are by then.
    client: Option<Client>,
    signal: Arc<Signal>,
    request_gap: Duration,
    last_request: Option<Instant>,
    /// How many requests in a row were refused.
    refusals: usize,
    /// Whether the last request got only 500s.
    is_failing: bool,
    /// No request waits long past it, and after it the first failure is the last request.
    pub deadline: Option<Instant>,
    /// The first failure after the deadline. Every later call gives it again.
    final_error: Option<Error>,
    types: Option<CachedTypes>,
}

struct CachedTypes {
    read_at: Instant,
    /// `None` if the login may not read them.
    schema: Option<Arc<Schema>>,
}

/// The start of a second on the server's clock.
pub struct ClockTick {
    pub server_ms: i64,
    /// Our last moment that was surely before it.
    pub just_before: SystemTime,
}

/// How much of an entity is read. Each step costs Atlas several times the one before.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Depth {
    Bare,
    Links,
    /// With its links, and with the entities that it owns.
    Whole,
}

/// What the catalog has for a target.
#[derive(Debug, Clone)]
pub enum Stored {
    Entity(Box<Entity>),
    Absent,
    /// With the reason.
    Unreadable(String),
}

impl Stored {
    pub fn entity(&self) -> Option<&Entity> {
        if let Self::Entity(entity) = self { Some(entity) } else { None }
    }
}

/// Atlas's refusal of one request, from a server that is otherwise in working order.
pub type Answer<T> = Result<T, atlas_client::Error>;

impl Catalog {
    /// Every call fails once `signal` is stopped.
    pub fn new(values: &Arc<Values>, signal: Arc<Signal>, request_gap: Duration) -> Result<Self, Error> {
        rest::client_without_retries(values).map_err(|error| error.during("cannot read the catalog"))?;
        Ok(Self {
            values: values.clone(),
            client: None,
            signal,
            request_gap,
            last_request: None,
            refusals: 0,
            is_failing: false,
            deadline: None,
            final_error: None,
            types: None,
        })
    }

    pub fn pause(&self, time: Duration) -> Result<(), Error> {
        self.signal.sleep(time);
        if self.signal.is_stopped() { Err(Error::new(ErrorKind::Closed, "it was stopped")) } else { Ok(()) }
    }

    /// A refused login gives `Settings`, and an outage `Io`.
    pub fn call<T: Send + 'static>(&mut self, call: impl Fn(&Client) -> Call<T>) -> Result<Answer<T>, Error> {
        if let Some(error) = &self.final_error {
            return Err(error.clone());
        }
        let client = match self.client.take() {
            Some(client) => client,
            None => self.connect()?,
        };
        let answer = self.try_with_retries(&client, call)?;
        if let Err(error) = &answer
            && !is_refusal(error)
        {
            let kind = if error.kind() == ClientErrorKind::Login { ErrorKind::Settings } else { ErrorKind::Io };
            let error = Error::new(kind, format!("cannot read the catalog: {error}"));
            if self.deadline.is_some_and(|deadline| Instant::now() > deadline) {
                self.final_error = Some(error.clone());
            }
            return Err(error);
        }
        self.client = Some(client);
        self.refusals = if answer.is_ok() { 0 } else { self.refusals + 1 };
        self.is_failing = answer.as_ref().is_err_and(|error| error.status() == Some(500));
        Ok(answer)
    }

    pub fn connect(&self) -> Result<Client, Error> {
        let left = self.deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()).max(LEAST_TIMEOUT));
        let reread = if self.last_request.is_some() { self.values.reread() } else { None };
        rest::client_for_reading(reread.as_ref().unwrap_or(&self.values), left.unwrap_or(Duration::MAX))
    }

    fn try_with_retries<T: Send + 'static>(
        &mut self,
        client: &Client,
        call: impl Fn(&Client) -> Call<T>,
    ) -> Result<Answer<T>, Error> {
        let mut answer = self.try_once(client, &call)?;
        // After a request that has kept failing, the next is only sent to learn which entity is at fault.
        if self.is_failing {
            return Ok(answer);
        }
        for pause_ms in RETRY_PAUSES_MS {
            let is_worth_a_retry = answer.as_ref().is_err_and(|error| matches!(error.status(), Some(429 | 500)));
            if !is_worth_a_retry {
                break;
            }
            self.pause(Duration::from_millis(pause_ms))?;
            answer = self.try_once(client, &call)?;
        }
        Ok(answer)
    }

    fn try_once<T: Send + 'static>(
        &mut self,
        client: &Client,
        call: impl Fn(&Client) -> Call<T>,
    ) -> Result<Answer<T>, Error> {
        let gap_left = self.last_request.map_or(Duration::ZERO, |last| self.request_gap.saturating_sub(last.elapsed()));
        self.pause(gap_left)?;
        self.last_request = Some(Instant::now());
        Ok(call(client).wait())
    }

    /// Waits for the server's clock to begin a second, since it tells only whole ones.
    pub fn wait_for_next_second(&mut self) -> Result<ClockTick, Error> {
        let mut last = None;
        loop {
            let asked_at = SystemTime::now();
            let reply = self.call(|client| client.request("GET", "admin/version", None))?;
            let now = reply.ok().and_then(|reply| reply.date).unwrap_or(asked_at);
            let second = now.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_secs() as i64;
            if let Some((last_second, last_asked_at)) = last
                && last_second != second
            {
                return Ok(ClockTick { server_ms: second * 1000, just_before: last_asked_at });
            }
            last = Some((second, asked_at));
            self.pause(CLOCK_GAP)?;
        }
    }

    /// The server's types, or `None` if the login may not read them.
    pub fn schema(&mut self) -> Result<Option<Arc<Schema>>, Error> {
        if self.types.as_ref().is_none_or(|types| types.read_at.elapsed() > TYPES_KEPT_FOR) {
            let reply = self.call(|client| client.request("GET", "v2/types/typedefs", None))?;
            let schema = reply.ok().and_then(|reply| Schema::parse(&reply.body).ok());
            self.types = Some(CachedTypes { read_at: Instant::now(), schema: schema.map(Arc::new) });
        }
        Ok(self.types.as_ref().and_then(|types| types.schema.clone()))
    }

    /// Adds those that `found` lacks.
    pub fn read<'t>(
        &mut self,
        targets: impl Iterator<Item = &'t Target>,
        depth: Depth,
        found: &mut HashMap<Target, Stored>,
    ) -> Result<(), Error> {
        let mut by_type = BTreeMap::<&str, Vec<&str>>::new();
        for target in targets {
            if found.contains_key(target) {
                continue;
            }
            let stored = match target {
                Target::Guid(guid) => self.read_by_guid(guid, depth)?,
                Target::Name { type_name, name } => {
                    by_type.entry(type_name).or_default().push(name);
                    Stored::Absent
                }
            };
            found.insert(target.clone(), stored);
        }
        for (type_name, names) in by_type {
            let mut rest = &names[..];
            while !rest.is_empty() {
                let (chunk, later) = rest.split_at(count_for_one_query(rest));
                self.read_by_names(type_name, chunk, depth, found)?;
                rest = later;
            }
        }
        Ok(())
    }

    /// It may be a deleted one.
    pub fn read_by_guid(&mut self, guid: &str, depth: Depth) -> Result<Stored, Error> {
        let id = ObjectId::from_guid(guid);
        let is_bare = depth == Depth::Bare;
        let read = |client: &Client| client.entity(&id).param("minExtInfo", true).param("ignoreRelationships", is_bare);
        Ok(match self.call(read)? {
            Ok(found) => Stored::Entity(found.entity.into()),
            Err(error) if error.code() == Some(UNKNOWN_GUID) => Stored::Absent,
            Err(error) => Stored::Unreadable(self.why_unreadable(&error)?),
        })
    }

    fn read_by_names(
        &mut self,
        type_name: &str,
        names: &[&str],
        depth: Depth,
        found: &mut HashMap<Target, Stored>,
    ) -> Result<(), Error> {
        let ids: Vec<Object> = names.iter().map(|name| ObjectId::new(type_name, name).unique_attributes).collect();
        let read = |client: &Client| {
            let call = client.entities_by_attributes(type_name, &ids).param("minExtInfo", depth == Depth::Links);
            call.param("ignoreRelationships", depth == Depth::Bare)
        };
        match self.call(read)? {
            Ok(list) => {
                let mut add = |type_name: &str, entity: Entity| {
                    if !is_deleted(&entity)
                        && let Some(name) = entity.qualified_name()
                    {
                        found.insert(Target::named(type_name, name), Stored::Entity(entity.into()));
                    }
                };
                if depth == Depth::Whole {
                    for owned in list.referred_entities.into_values() {
                        let owned_type = owned.type_name.clone();
                        add(&owned_type, owned);
                    }
                }
                // The one that was asked for may be of a subtype.
                for entity in list.entities {
                    add(type_name, entity);
                }
            }
            Err(error) if is_unknown_type(&error) => {}
            // One entity fails the whole request.
            Err(_) if names.len() > 1 && self.refusals < MAX_REFUSALS => {
                let (first, second) = names.split_at(names.len() / 2);
                self.read_by_names(type_name, first, depth, found)?;
                self.read_by_names(type_name, second, depth, found)?;
            }
            Err(error) => {
                let why = self.why_unreadable(&error)?;
                let unreadable = |name: &&str| (Target::named(type_name, name), Stored::Unreadable(why.clone()));
                found.extend(names.iter().map(unreadable));
            }
        }
        Ok(())
    }

    /// A 501 comes from a wrong address. A 500 is an outage, unless the server can look another name up.
    fn why_unreadable(&mut self, error: &atlas_client::Error) -> Result<String, Error> {
        let probe = |client: &Client| client.entity(&ObjectId::new("hive_db", "atlas-hook probe"));
        let is_outage = match error.status() {
            Some(501) => true,
            Some(500) => self.call(probe)?.is_err_and(|error| error.status() == Some(500)),
            _ => false,
        };
        if is_outage {
            return Err(Error::io(format!("cannot read the catalog: {error}")));
        }
        Ok(format!("Atlas answers: {}", error.message()))
    }
}

/// Whether Atlas has refused only this request, and is otherwise in working order.
fn is_refusal(error: &atlas_client::Error) -> bool {
    match error.kind() {
        ClientErrorKind::InvalidCall => true,
        // Without a code of Atlas's, a 404 is from a wrong address.
        ClientErrorKind::Status if error.status() == Some(404) => error.code().is_some(),
        ClientErrorKind::Status => matches!(error.status(), Some(400 | 403 | 414 | 500 | 501)),
        _ => false,
    }
}

/// How many of the first names fit in one query. A name that is too long by itself goes alone.
fn count_for_one_query(names: &[&str]) -> usize {
    let mut bytes = 0;
    for (count, name) in names.iter().enumerate() {
        bytes += query_bytes(name);
        if bytes > MAX_QUERY_BYTES {
            return count.max(1);
        }
    }
    names.len()
}

/// The most that a name adds to a query, once it is encoded.
fn query_bytes(name: &str) -> usize {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"._-".contains(&byte);
    let name_bytes: usize = name.bytes().map(|byte| if is_plain(byte) { 1 } else { "%XX".len() }).sum();
    "&attr_1000%3AqualifiedName=".len() + name_bytes
}

pub fn is_unknown_type(error: &atlas_client::Error) -> bool {
    error.code().is_some_and(|code| UNKNOWN_TYPE.contains(&code))
}

pub fn is_deleted(entity: &Entity) -> bool {
    entity.status.as_deref() == Some("DELETED")
}

/// Whether only a reference made it.
pub fn is_shell(entity: &Entity) -> bool {
    entity.extra.get("isIncomplete") == Some(&Value::Bool(true))
}

pub fn integer(value: Option<&Value>) -> Option<i64> {
    if let Some(Value::Number(number)) = value { number.as_str().parse().ok() } else { None }
}

/// A time of the server's, such as `createTime`.
pub fn time_ms(entity: &Entity, field: &str) -> Option<i64> {
    integer(entity.extra.get(field))
}
