//! All hits of a search, with no offsets: Atlas caps those, and they shift when an entity is deleted. A page that comes
//! back full is asked for again in parts, by the entities' times of creation.

use std::ops::{ControlFlow, RangeInclusive};

use atlas_model::catalog::{Filter, Header, SearchParameters};

use super::{Catalog, integer, is_unknown_type};
use crate::{Error, ErrorKind};

pub const CREATED: &str = "__timestamp";
pub const MODIFIED: &str = "__modificationTimestamp";
const PAGE: i64 = 5000;
/// What Atlas gives if its own limit is lower than the one that is asked for.
const DEFAULT_PAGE: i64 = 100;
/// Atlas gives this guid to a hit that the login may not read.
pub const HIDDEN: &str = "-1";

#[derive(Debug, Clone)]
pub struct Hit {
    pub guid: String,
    pub name: String,
    /// On the server's clock.
    pub modified_ms: i64,
    pub is_deleted: bool,
}

struct Page {
    headers: Vec<Header>,
    /// Whether there may be more.
    is_full: bool,
}

impl Catalog {
    /// Visits those of exactly the search's type that the login may read. Says whether `visit` has let it come to the end.
    pub fn list(
        &mut self,
        search: &SearchParameters,
        mut visit: impl FnMut(Hit) -> ControlFlow<()>,
    ) -> Result<bool, Error> {
        let mut ranges = vec![0..=i64::MAX];
        while let Some(range) = ranges.pop() {
            let Page { headers, is_full } = self.page(search, &range)?;
            if is_full {
                ranges.extend(split(&range, &headers)?.into_iter().rev());
                continue;
            }
            for header in headers {
                if header.guid == HIDDEN || Some(&header.type_name) != search.type_name.as_ref() {
                    continue;
                }
                if visit(Hit::of(header)).is_break() {
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }

    fn page(&mut self, search: &SearchParameters, created: &RangeInclusive<i64>) -> Result<Page, Error> {
        let mut search = search.clone();
        if *created.start() > 0 {
            search = search.with_filter(Filter::new(CREATED, "gte", created.start()));
        }
        if *created.end() < i64::MAX {
            search = search.with_filter(Filter::new(CREATED, "lte", created.end()));
        }
        search.attributes = vec![CREATED.into(), MODIFIED.into()];
        search.limit = Some(PAGE);
        search.extra.insert("includeSubTypes".into(), false.into());
        match self.call(|client| client.search(&search))? {
            Ok(found) => {
                let granted = integer(found.extra.get("searchParameters").and_then(|echo| echo.get("limit")));
                let count = found.entities.len() as i64;
                let is_full = granted.map_or(count == DEFAULT_PAGE || count >= PAGE, |limit| count >= limit);
                Ok(Page { headers: found.entities, is_full })
            }
            Err(error) if is_unknown_type(&error) => Ok(Page { headers: Vec::new(), is_full: false }),
            Err(error) if error.status() == Some(500) => Err(Error::io(format!("cannot search the catalog: {error}"))),
            Err(error) => Err(Error::new(ErrorKind::CannotConfirm, format!("cannot search the catalog: {error}"))),
        }
    }
}

impl Hit {
    fn of(header: Header) -> Self {
        Self {
            name: header.qualified_name().unwrap_or_default().into(),
            // With no time, it may have changed at any.
            modified_ms: integer(header.attributes.get(MODIFIED)).unwrap_or(i64::MAX),
            is_deleted: header.status.as_deref() == Some("DELETED"),
            guid: header.guid,
        }
    }
}

/// Cuts `range` into smaller ones, in order, by the times of creation that its full page shows.
fn split(range: &RangeInclusive<i64>, full_page: &[Header]) -> Result<Vec<RangeInclusive<i64>>, Error> {
    let mut times: Vec<_> = full_page.iter().filter_map(|hit| integer(hit.attributes.get(CREATED))).collect();
    times.sort_unstable();
    let mut ends = match (times.get(times.len() / 2), times.last()) {
        (Some(middle), Some(last)) if middle < last => vec![*middle, *last],
        (Some(middle), _) => vec![middle - 1, *middle],
        _ => Vec::new(),
    };
    ends.retain(|end| range.contains(end) && end < range.end());
    if ends.is_empty() {
        let why = "cannot search the catalog: a whole page of entities is hidden, or was made in one millisecond";
        return Err(Error::new(ErrorKind::CannotConfirm, why));
    }
    let mut parts = Vec::new();
    let mut start = *range.start();
    for end in ends {
        parts.push(start..=end);
        start = end + 1;
    }
    parts.push(start..=*range.end());
    Ok(parts)
}
