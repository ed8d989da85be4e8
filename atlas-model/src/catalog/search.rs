use std::collections::BTreeMap;

use super::Header;
use crate::json::json_object;
use crate::{Object, Value};

json_object! {
    /// A basic or a quick search. It needs a type, a classification, a term or a query.
    SearchParameters {
        /// Free text.
        query: Option<String> = "query",
        /// An entity type; its subtypes count too.
        type_name: Option<String> = "typeName",
        /// A tag that the entities have.
        classification: Option<String> = "classification",
        /// A glossary term that they have, as `term@glossary`.
        term_name: Option<String> = "termName",
        /// By default deleted entities are found too.
        exclude_deleted_entities: Option<bool> = "excludeDeletedEntities",
        /// Conditions on their attributes.
        entity_filters: Option<Filter> = "entityFilters",
        /// Conditions on the tag's attributes.
        tag_filters: Option<Filter> = "tagFilters",
        /// More attributes for each header.
        attributes: Vec<String> = "attributes",
        /// An attribute.
        sort_by: Option<String> = "sortBy",
        /// `ASCENDING` or `DESCENDING`.
        sort_order: Option<String> = "sortOrder",
        /// The size of a page. Atlas takes 0, and anything over 10,000, for 100.
        limit: Option<i64> = "limit",
        /// How many to pass over.
        offset: Option<i64> = "offset",
        /// `*` for the first page, and then each `next_marker`.
        marker: Option<String> = "marker",
    }
}

impl SearchParameters {
    /// The active entities of a type.
    pub fn of_type(type_name: impl Into<String>) -> Self {
        Self { type_name: Some(type_name.into()), exclude_deleted_entities: Some(true), ..Self::default() }
    }

    /// Adds a condition on the entities' attributes.
    pub fn with_filter(mut self, filter: Filter) -> Self {
        self.entity_filters = Some(Filter::all(self.entity_filters.into_iter().chain([filter])));
        self
    }
}

json_object! {
    /// A condition on one attribute, or a group of conditions.
    Filter {
        /// The attribute.
        attribute_name: Option<String> = "attributeName",
        /// Such as `eq`, `lt`, `startsWith`, `contains` or `isNull`.
        operator: Option<String> = "operator",
        /// What it is compared with, always as text.
        attribute_value: Option<String> = "attributeValue",
        /// `AND` or `OR`, for a group.
        condition: Option<String> = "condition",
        /// A group's members.
        criterion: Vec<Filter> = "criterion",
    }
}

impl Filter {
    /// A condition on one attribute.
    pub fn new(attribute: &str, operator: &str, value: impl ToString) -> Self {
        Self {
            attribute_name: Some(attribute.into()),
            operator: Some(operator.into()),
            attribute_value: Some(value.to_string()),
            ..Self::default()
        }
    }

    /// Every one must hold.
    pub fn all(filters: impl IntoIterator<Item = Self>) -> Self {
        Self { condition: Some("AND".into()), criterion: filters.into_iter().collect(), ..Self::default() }
    }

    /// One must hold.
    pub fn any(filters: impl IntoIterator<Item = Self>) -> Self {
        Self { condition: Some("OR".into()), ..Self::all(filters) }
    }
}

json_object! {
    /// One page of a search.
    SearchResult {
        /// Such as `BASIC` or `DSL`.
        query_type: Option<String> = "queryType",
        /// The hits.
        entities: Vec<Header> = "entities",
        /// The hits of a full-text search.
        full_text_result: Vec<ScoredHeader> = "fullTextResult",
        /// The rows of a DSL `select`.
        selection: Option<Selection> = "attributes",
        /// By guid.
        referred_entities: BTreeMap<String, Header> = "referredEntities",
        /// An estimate of all hits, or -1.
        approximate_count: Option<i64> = "approximateCount",
        /// For the next page; `-1` after the last.
        next_marker: Option<String> = "nextMarker",
    }
}

json_object! {
    /// A hit of a full-text search.
    ScoredHeader {
        /// The entity. Its `score` is in `extra`.
        entity: Header = "entity",
    }
}

json_object! {
    /// The rows of a DSL `select`.
    Selection {
        /// Of the columns.
        names: Vec<String> = "name",
        /// The rows.
        values: Vec<Vec<Value>> = "values",
    }
}

json_object! {
    /// One page of a quick search.
    QuickSearchResult {
        /// The hits.
        search_results: SearchResult = "searchResults",
        /// Counts by type, state and owner.
        aggregation_metrics: Object = "aggregationMetrics",
    }
}

json_object! {
    /// Completions of a prefix.
    Suggestions {
        /// What they complete.
        prefix: Option<String> = "prefixString",
        /// The best first.
        suggestions: Vec<String> = "suggestions",
    }
}

json_object! {
    /// A search that a user has saved.
    SavedSearch {
        /// Assigned by Atlas.
        guid: Option<String> = "guid",
        /// Unique for its owner.
        name: String = "name",
        /// The user.
        owner_name: Option<String> = "ownerName",
        /// `BASIC` or `ADVANCED`.
        search_type: Option<String> = "searchType",
        /// The search.
        search_parameters: Option<SearchParameters> = "searchParameters",
    }
}
