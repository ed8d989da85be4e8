//! What a route is given.

use std::str::FromStr;

use atlas_model::Object;
use atlas_model::internal::json::Json;
use axum::body::Bytes;
use axum::extract::RawPathParams;
use axum::http::Uri;
use axum::routing::MethodFilter;

use super::reply::Answer;
use crate::fault::{BAD_PARAMETERS, Fault, Result};
use crate::store::Tx;

pub const GET: MethodFilter = MethodFilter::GET;
pub const POST: MethodFilter = MethodFilter::POST;
pub const PUT: MethodFilter = MethodFilter::PUT;
pub const DELETE: MethodFilter = MethodFilter::DELETE;

/// A method, a path, and the handler, which runs in one transaction.
pub type Route = (MethodFilter, &'static str, fn(&mut Tx<'_>, &Request) -> Answer);

pub struct Request {
    pub uri: Uri,
    pub query: Vec<(String, String)>,
    pub body: Bytes,
    path_parameters: Vec<(String, String)>,
}

impl Request {
    pub fn new(uri: Uri, path: &RawPathParams, body: Bytes) -> Self {
        Self {
            query: form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes()).into_owned().collect(),
            path_parameters: path.iter().map(|(name, value)| (name.into(), value.into())).collect(),
            uri,
            body,
        }
    }

    /// What stands for `{name}` in the route's path; empty if the route has no such part.
    pub fn path(&self, name: &str) -> &str {
        self.path_parameters.iter().find(|(own, _)| own == name).map_or("", |(_, value)| value)
    }

    pub fn json<T: Json>(&self) -> Result<T> {
        Ok(T::parse(&self.body)?)
    }

    pub fn all(&self, name: &str) -> impl Iterator<Item = &str> {
        self.query.iter().filter(move |(key, value)| key == name && !value.is_empty()).map(|(_, value)| value.as_str())
    }

    pub fn text(&self, name: &str) -> Option<&str> {
        self.all(name).next()
    }

    pub fn flag(&self, name: &str) -> bool {
        self.text(name).is_some_and(|value| value.eq_ignore_ascii_case("true"))
    }

    pub fn number<T: FromStr>(&self, name: &str) -> Result<Option<T>> {
        let fault = |_| Fault::new(BAD_PARAMETERS, format!("invalid parameters: {name} is not a number in range"));
        self.text(name).map(|value| value.parse().map_err(fault)).transpose()
    }

    /// Those given as `<prefix>:name=value`. The first of a repeated name counts.
    pub fn attributes(&self, prefix: &str) -> Object {
        let mut attributes = Object::new();
        for (key, value) in &self.query {
            if let Some(name) = key.strip_prefix(prefix).and_then(|rest| rest.strip_prefix(':')) {
                attributes.entry(name.into()).or_insert_with(|| value.into());
            }
        }
        attributes
    }
}
