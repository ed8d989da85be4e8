//! Calls that are ready to go, and can be awaited or waited for.

use std::fmt;

use atlas_model::Value;
use atlas_model::internal::json::Json;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use reqwest::Method;

use crate::request::{Body, FormPart, Request, pair};
use crate::{Client, Error, Reply, codes};

/// Atlas takes 16 KB for a request's line and headers together, and a token can be long.
const MAX_QUERY_BYTES: usize = 6000;

/// A call to one route. Nothing is sent until it is awaited, or run with [`wait`](Self::wait).
#[derive(Debug, Clone)]
#[must_use = "a call does nothing until it is awaited, or run with `wait`"]
pub struct Call<T> {
    pub(crate) client: Client,
    pub(crate) request: Result<Request, Error>,
    read: fn(Reply) -> Result<T, Error>,
    /// A lookup that has Atlas check the names of unique attributes, where the route would not.
    check: Option<Box<Request>>,
    chunks: Option<Chunks<T>>,
}

/// Parameters that are too many for one URL, in chunks, and how the replies to those are joined.
#[derive(Debug, Clone)]
struct Chunks<T> {
    queries: Vec<String>,
    join: fn(T, T) -> T,
    empty: fn() -> T,
}

impl<T: Send + 'static> Call<T> {
    pub(crate) fn new(client: &Client, request: Result<Request, Error>, read: fn(Reply) -> Result<T, Error>) -> Self {
        Self { client: client.clone(), request, read, check: None, chunks: None }
    }

    /// Adds a query parameter, such as `limit`. Any route takes `doAs`.
    pub fn param(self, name: &str, value: impl ToString) -> Self {
        self.change(|request| request.add_to_query(&pair(name, &value.to_string())))
    }

    /// Runs it, blocking this thread.
    pub fn wait(self) -> Result<T, Error> {
        self.client.clone().block_on(|client| Self { client, ..self }.run())
    }

    pub(crate) fn body(self, body: &impl Json) -> Self {
        self.change(|request| request.body = Body::Json(body.write().to_string().into()))
    }

    pub(crate) fn list(self, items: &[impl Json]) -> Self {
        self.body(&Value::Array(items.iter().map(Json::write).collect()))
    }

    pub(crate) fn form(self, parts: Vec<FormPart>) -> Self {
        self.change(|request| request.body = Body::Form(parts)).slow()
    }

    pub(crate) fn repeatable(self) -> Self {
        self.repeatable_if(true)
    }

    pub(crate) fn repeatable_if(self, is_repeatable: bool) -> Self {
        self.change(|request| request.is_repeatable = is_repeatable)
    }

    pub(crate) fn slow(self) -> Self {
        self.change(|request| request.is_slow = true)
    }

    pub(crate) fn checked_by(self, check: Option<Request>) -> Self {
        Self { check: check.map(Box::new), ..self }
    }

    pub(crate) fn change(mut self, change: impl FnOnce(&mut Request)) -> Self {
        if let Ok(request) = &mut self.request {
            change(request);
        }
        self
    }

    /// Each of `pairs` is encoded already, and stays whole.
    pub(crate) fn in_chunks(self, pairs: impl IntoIterator<Item = String>, join: fn(T, T) -> T) -> Self
    where
        T: Default,
    {
        let mut queries = Vec::<String>::new();
        for pair in pairs {
            match queries.last_mut() {
                Some(last) if last.len() + pair.len() < MAX_QUERY_BYTES => last.extend(["&", &pair]),
                _ => queries.push(pair),
            }
        }
        Self { chunks: Some(Chunks { queries, join, empty: T::default }), ..self }
    }

    async fn run(self) -> Result<T, Error> {
        let request = self.request?;
        if let Some(check) = &self.check
            && let Err(error) = self.client.send(check).await
            && !error.has_code(codes::NO_SUCH_NAME)
        {
            return Err(error);
        }
        let read =
            |reply| (self.read)(reply).map_err(|error| error.during(format!("{} {}", request.method, request.path)));
        let Some(chunks) = self.chunks else {
            let reply = self.client.send(&request).await?;
            return read(reply);
        };
        let mut all = (chunks.empty)();
        for query in &chunks.queries {
            let mut chunk = request.clone();
            chunk.add_to_query(query);
            let reply = self.client.send(&chunk).await?;
            all = (chunks.join)(all, read(reply)?);
        }
        Ok(all)
    }
}

impl<T: Send + 'static> IntoFuture for Call<T> {
    type Output = Result<T, Error>;
    type IntoFuture = BoxFuture<'static, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        self.run().boxed()
    }
}

/// Work of several calls. Nothing is sent until it is awaited, or run with [`wait`](Self::wait).
#[must_use = "a task does nothing until it is awaited, or run with `wait`"]
pub struct Task<T> {
    client: Client,
    start: Box<dyn FnOnce(Client) -> BoxFuture<'static, Result<T, Error>> + Send>,
}

impl<T: Send + 'static> Task<T> {
    pub(crate) fn new<F>(client: &Client, start: impl FnOnce(Client) -> F + Send + 'static) -> Self
    where
        F: Future<Output = Result<T, Error>> + Send + 'static,
    {
        Self { client: client.clone(), start: Box::new(|client| start(client).boxed()) }
    }

    /// Runs it, blocking this thread.
    pub fn wait(self) -> Result<T, Error> {
        self.client.block_on(self.start)
    }
}

impl<T> IntoFuture for Task<T> {
    type Output = Result<T, Error>;
    type IntoFuture = BoxFuture<'static, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        (self.start)(self.client)
    }
}

impl<T> fmt::Debug for Task<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Task").finish_non_exhaustive()
    }
}

impl Client {
    /// Sends any request, with the login, the failover and the errors of the others. `path` comes
    /// after `/api/atlas/`, and is sent as it is. Only a GET is repeated if its outcome is unknown.
    pub fn request(&self, method: &str, path: &str, body: Option<&Value>) -> Call<Reply> {
        let method =
            method.to_ascii_uppercase().parse().map_err(|_| Error::invalid(format!("{method:?} is no HTTP method")));
        let (path, query) = path.split_once('?').unwrap_or((path, ""));
        let request = method.and_then(|method| Request::new(method, path.trim_start_matches('/'), &[]));
        let call = Call::new(self, request, Ok).change(|request| request.add_to_query(query));
        match body {
            Some(body) => call.body(body),
            None => call,
        }
    }

    /// A route that answers JSON.
    pub(crate) fn json<T: Json + Default + Send + 'static>(
        &self,
        method: Method,
        path: &str,
        values: &[&str],
    ) -> Call<T> {
        Call::new(self, Request::new(method, path, values), Reply::json)
    }

    pub(crate) fn get<T: Json + Default + Send + 'static>(&self, path: &str, values: &[&str]) -> Call<T> {
        self.json(Method::GET, path, values)
    }

    /// A route that answers 204.
    pub(crate) fn act(&self, method: Method, path: &str, values: &[&str]) -> Call<()> {
        Call::new(self, Request::new(method, path, values), Reply::nothing)
    }

    /// A route that answers a file.
    pub(crate) fn download(&self, method: Method, path: &str) -> Call<Vec<u8>> {
        Call::new(self, Request::new(method, path, &[]), |reply| Ok(reply.body))
    }
}
