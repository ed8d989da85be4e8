//! Routes that name their entity by guid or by unique attributes.

use atlas_model::internal::json::Json;
use atlas_model::{Object, ObjectId, Value};
use reqwest::Method;

use crate::request::{Request, pair};
use crate::{Call, Client, Error, Reply};

const BY_GUID: &str = "v2/entity/guid/{}";
const BY_NAME: &str = "v2/entity/uniqueAttribute/type/{}";

/// The templates of one route, for each way to name the entity.
pub struct Paths {
    pub by_guid: String,
    pub by_name: String,
}

impl Paths {
    fn under_entity(rest: &str) -> Self {
        Self { by_guid: format!("{BY_GUID}{rest}"), by_name: format!("{BY_NAME}{rest}") }
    }
}

/// The guid, unless it is a temporary one.
pub fn assigned_guid(id: &ObjectId) -> Option<&str> {
    id.guid.as_deref().filter(|guid| !guid.is_empty() && !guid.starts_with('-'))
}

/// As `attr:name=value`, with another `prefix` for one of several entities.
pub fn unique_pairs(prefix: &str, attributes: &Object) -> Result<String, Error> {
    if attributes.is_empty() {
        return Err(Error::invalid("the id has no guid and no unique attribute"));
    }
    let mut pairs = Vec::new();
    for (name, value) in attributes {
        let key = format!("{prefix}:{name}");
        match value {
            Value::String(text) if !text.is_empty() => pairs.push(pair(&key, text)),
            Value::Number(_) | Value::Bool(_) => pairs.push(pair(&key, &value.to_string())),
            _ => return Err(Error::invalid(format!("the unique attribute {name:?} needs text or a number"))),
        }
    }
    Ok(pairs.join("&"))
}

/// The first `{}` in `template` is for the entity's type, and the others are for `values`.
fn request_by_name(method: Method, id: &ObjectId, template: &str, values: &[&str]) -> Result<Request, Error> {
    let pairs = unique_pairs("attr", &id.unique_attributes)?;
    let mut request = Request::new(method, template, &[&[id.type_name.as_str()], values].concat())?;
    request.add_to_query(&pairs);
    Ok(request)
}

impl Client {
    /// A route under an entity that answers JSON.
    pub(crate) fn json_of<T>(&self, method: Method, id: &ObjectId, rest: &str) -> Call<T>
    where
        T: Json + Default + Send + 'static,
    {
        self.call_on(method, id, Paths::under_entity(rest), &[], Reply::json)
    }

    /// A route under an entity that answers 204.
    pub(crate) fn act_on(&self, method: Method, id: &ObjectId, rest: &str, values: &[&str]) -> Call<()> {
        self.call_on(method, id, Paths::under_entity(rest), values, Reply::nothing)
    }

    pub(crate) fn call_on<T: Send + 'static>(
        &self,
        method: Method,
        id: &ObjectId,
        paths: Paths,
        values: &[&str],
        read: fn(Reply) -> Result<T, Error>,
    ) -> Call<T> {
        if let Some(guid) = assigned_guid(id) {
            let request = Request::new(method, &paths.by_guid, &[&[guid], values].concat());
            return Call::new(self, request, read);
        }
        // Given an attribute that is not unique, most routes act on an arbitrary entity. The plain GET refuses it.
        let is_plain_get = method == Method::GET && paths.by_name == BY_NAME;
        let call = Call::new(self, request_by_name(method, id, &paths.by_name, values), read);
        if is_plain_get || id.unique_attributes.contains_key("qualifiedName") {
            return call;
        }
        call.checked_by(request_by_name(Method::GET, id, BY_NAME, &[]).ok())
    }
}
