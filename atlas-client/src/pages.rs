//! Going through all pages of a search or of an audit.

use std::collections::{HashSet, VecDeque};
use std::fmt;

use atlas_model::catalog::{AuditEvent, Header, SearchParameters, SearchResult};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;

use crate::{Call, Client, Error};

const PAGE: i64 = 1000;
/// Atlas treats any greater limit as 100.
const MAX_PAGE: i64 = 10_000;
/// Atlas gives this guid to every hit that the login may not read.
const HIDDEN: &str = "-1";
const MAX_HIDDEN_PAGES: usize = 1000;
/// The marker that asks for the first page.
const START_MARKER: &str = "*";
/// The marker that comes with the last page.
const END_MARKER: &str = "-1";
const AUDIT_PAGE: usize = 100;
const MAX_AUDIT_PAGE: usize = i16::MAX as usize;
const AUDIT_PAGE_GROWTH: usize = 4;

/// Items that are fetched a page at a time. As an [`Iterator`] it blocks; in async code, use
/// [`try_next`](Self::try_next). After an error the iterator ends, while `try_next` tries again.
///
/// No item comes twice, and hits that the login may not read are left out. Atlas has no snapshots, so one may be missed if others before it are
/// deleted meanwhile.
#[must_use]
pub struct Pages<T> {
    client: Client,
    ready: VecDeque<T>,
    /// `None` after the last page.
    source: Option<Box<dyn Source<T>>>,
}

struct Page<T> {
    /// Only those that no earlier page had.
    items: Vec<T>,
    is_last: bool,
}

trait Source<T>: Send {
    fn fetch(&mut self, client: Client) -> BoxFuture<'_, Result<Page<T>, Error>>;
}

impl<T: Send> Pages<T> {
    fn new(client: &Client, source: impl Source<T> + 'static) -> Self {
        Self { client: client.clone(), ready: VecDeque::new(), source: Some(Box::new(source)) }
    }

    /// The next item, or `None` after the last.
    pub async fn try_next(&mut self) -> Result<Option<T>, Error> {
        self.next_with(self.client.clone()).await
    }

    async fn next_with(&mut self, client: Client) -> Result<Option<T>, Error> {
        while self.ready.is_empty()
            && let Some(source) = &mut self.source
        {
            let page = source.fetch(client.clone()).await?;
            self.ready = page.items.into();
            if page.is_last {
                self.source = None;
            }
        }
        Ok(self.ready.pop_front())
    }
}

impl<T: Send> Iterator for Pages<T> {
    type Item = Result<T, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        if !self.ready.is_empty() || self.source.is_none() {
            return self.ready.pop_front().map(Ok);
        }
        let next = self.client.clone().block_on(|client| self.next_with(client));
        if next.is_err() {
            self.source = None;
        }
        next.transpose()
    }
}

impl<T> fmt::Debug for Pages<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pages").finish_non_exhaustive()
    }
}

enum Query {
    Basic(Box<SearchParameters>),
    /// A route with `limit` and `offset` in its URL.
    Route(Call<SearchResult>),
}

struct Hits {
    query: Query,
    limit: i64,
    offset: i64,
    /// None on a server that has no markers.
    marker: Option<String>,
    seen: HashSet<String>,
    /// The guids of the last page, with the hidden ones.
    last_page: Vec<String>,
    /// How many pages in a row have had only hidden hits.
    hidden_pages: usize,
}

impl Hits {
    fn new(query: Query, limit: i64, offset: i64, marker: Option<String>) -> Self {
        Self { query, limit, offset, marker, seen: HashSet::new(), last_page: Vec::new(), hidden_pages: 0 }
    }

    fn next_call(&mut self, client: Client) -> Call<SearchResult> {
        let mut call = match &mut self.query {
            Query::Basic(parameters) => {
                parameters.limit = Some(self.limit);
                parameters.marker = self.marker.clone();
                parameters.offset = if self.marker.is_none() { Some(self.offset) } else { None };
                client.search(parameters)
            }
            Query::Route(call) => call.clone().param("limit", self.limit).param("offset", self.offset),
        };
        call.client = client;
        call
    }

    async fn next_page(&mut self, client: Client) -> Result<Page<Header>, Error> {
        let result = self.next_call(client).await?;
        if result.selection.is_some_and(|rows| !rows.values.is_empty()) {
            return Err(Error::invalid("a `select` gives rows, not entities, so it cannot be paged this way"));
        }
        let mut hits = result.entities;
        hits.extend(result.full_text_result.into_iter().map(|hit| hit.entity));
        let page: Vec<_> = hits.iter().map(|hit| hit.guid.clone()).collect();
        hits.retain(|hit| hit.guid != HIDDEN);
        self.hidden_pages = if hits.is_empty() { self.hidden_pages + 1 } else { 0 };
        if self.hidden_pages > MAX_HIDDEN_PAGES {
            return Err(Error::unexpected(format!("this login may read no hit of {MAX_HIDDEN_PAGES} pages in a row")));
        }
        let asked_with = self.marker.take();
        if asked_with.is_some() {
            self.marker = result.next_marker.filter(|marker| !marker.is_empty());
        }
        let is_last = match &self.marker {
            Some(marker) => marker == END_MARKER || Some(marker) == asked_with.as_ref(),
            // A short page is not the end, since the server may have a lower limit. A repeated page is the end:
            // the query has a limit of its own.
            None => page.is_empty() || (page == self.last_page && !hits.is_empty()),
        };
        self.offset += page.len() as i64;
        self.last_page = page;
        hits.retain(|hit| self.seen.insert(hit.guid.clone()));
        Ok(Page { items: hits, is_last })
    }
}

impl Source<Header> for Hits {
    fn fetch(&mut self, client: Client) -> BoxFuture<'_, Result<Page<Header>, Error>> {
        self.next_page(client).boxed()
    }
}

struct Audits {
    guid: String,
    start_key: Option<String>,
    count: usize,
    /// The events of the last page, with which the next one begins.
    last_page: Vec<AuditEvent>,
}

impl Audits {
    async fn next_page(&mut self, client: Client) -> Result<Page<AuditEvent>, Error> {
        let mut call = client.audits(&self.guid).param("count", self.count);
        if let Some(key) = &self.start_key {
            call = call.param("startKey", key);
        }
        let page = call.await?;
        let is_short = page.len() < self.count;
        let mut is_last = AuditEvent::is_last_page(page.len(), self.count);
        let last_key = page.last().and_then(|last| last.event_key.clone());
        let previous_page = std::mem::replace(&mut self.last_page, page.clone());
        let new = without_repeats(page, previous_page);

        let has_advanced = !new.is_empty() && last_key.is_some() && last_key != self.start_key;
        if has_advanced {
            self.start_key = last_key;
        } else if is_short {
            is_last = true;
        } else if self.count < MAX_AUDIT_PAGE {
            // Some stores give no keys, or one key to many events. Only a longer page gets further.
            self.count = (self.count * AUDIT_PAGE_GROWTH).min(MAX_AUDIT_PAGE);
        } else {
            return Err(Error::unexpected("the server cannot page this entity's audit any further"));
        }
        Ok(Page { items: new, is_last })
    }
}

/// Two events can be equal, so each of the previous page cancels only one of this page.
fn without_repeats(page: Vec<AuditEvent>, mut previous_page: Vec<AuditEvent>) -> Vec<AuditEvent> {
    let mut new = Vec::new();
    for event in page {
        if let Some(index) = previous_page.iter().position(|old| *old == event) {
            previous_page.remove(index);
        } else {
            new.push(event);
        }
    }
    new
}

impl Source<AuditEvent> for Audits {
    fn fetch(&mut self, client: Client) -> BoxFuture<'_, Result<Page<AuditEvent>, Error>> {
        self.next_page(client).boxed()
    }
}

impl Client {
    /// Every hit of a basic search: by marker where the server has that, and else by offset. The
    /// parameters' `limit` is the size of a page, 1,000 by default.
    pub fn search_all(&self, parameters: &SearchParameters) -> Pages<Header> {
        let limit = parameters.limit.filter(|limit| *limit > 0).unwrap_or(PAGE).min(MAX_PAGE);
        let offset = parameters.offset.unwrap_or(0);
        let mut marker = parameters.marker.clone();
        if marker.is_none() && offset == 0 && parameters.sort_by.is_none() {
            marker = Some(START_MARKER.into());
        }
        Pages::new(self, Hits::new(Query::Basic(Box::new(parameters.clone())), limit, offset, marker))
    }

    /// An entity's whole history, newest first.
    pub fn audits_all(&self, guid: &str) -> Pages<AuditEvent> {
        Pages::new(self, Audits { guid: guid.into(), start_key: None, count: AUDIT_PAGE, last_page: Vec::new() })
    }
}

impl Call<SearchResult> {
    /// Every hit of a DSL, full-text, attribute or relationship search, by offset.
    pub fn all(mut self) -> Pages<Header> {
        let is_paged = |path: &str| {
            ["dsl", "fulltext", "attribute", "relationship"].iter().any(|end| path == format!("v2/search/{end}"))
        };
        if let Ok(request) = &self.request
            && (!is_paged(&request.path) || request.query.contains("&limit="))
        {
            self.request = Err(Error::invalid(
                "`all` sets its own limit, and is not for saved or basic searches; see `search_all`",
            ));
        }
        Pages::new(&self.client.clone(), Hits::new(Query::Route(self), PAGE, 0, None))
    }
}
