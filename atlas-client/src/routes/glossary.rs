use std::collections::BTreeMap;

use atlas_model::catalog::{Category, CategoryLink, Glossary, ImportReport, Term, TermLink};
use atlas_model::{Object, ObjectId};
use reqwest::Method;

use crate::request::{FormPart, Request};
use crate::{Call, Client, Error, Reply};

/// # Glossary
/// The lists take `limit`, `offset` and `sort` (`ASC` or `DESC`), and are whole by default.
impl Client {
    /// All glossaries.
    pub fn glossaries(&self) -> Call<Vec<Glossary>> {
        self.get("v2/glossary", &[])
    }

    /// One glossary.
    pub fn glossary(&self, guid: &str) -> Call<Glossary> {
        self.get("v2/glossary/{}", &[guid])
    }

    /// With its terms and categories in full.
    pub fn glossary_detailed(&self, guid: &str) -> Call<Glossary> {
        self.get("v2/glossary/{}/detailed", &[guid])
    }

    /// Its terms.
    pub fn glossary_terms(&self, guid: &str) -> Call<Vec<Term>> {
        self.get("v2/glossary/{}/terms", &[guid])
    }

    /// Their names and guids alone.
    pub fn glossary_term_headers(&self, guid: &str) -> Call<Vec<TermLink>> {
        self.get("v2/glossary/{}/terms/headers", &[guid])
    }

    /// Its categories.
    pub fn glossary_categories(&self, guid: &str) -> Call<Vec<Category>> {
        self.get("v2/glossary/{}/categories", &[guid])
    }

    /// Their names and guids alone.
    pub fn glossary_category_headers(&self, guid: &str) -> Call<Vec<CategoryLink>> {
        self.get("v2/glossary/{}/categories/headers", &[guid])
    }

    /// One term.
    pub fn term(&self, guid: &str) -> Call<Term> {
        self.get("v2/glossary/term/{}", &[guid])
    }

    /// The terms that it is related to, by the kind of relation.
    pub fn related_terms(&self, guid: &str) -> Call<BTreeMap<String, Vec<TermLink>>> {
        self.get("v2/glossary/terms/{}/related", &[guid])
    }

    /// One category.
    pub fn category(&self, guid: &str) -> Call<Category> {
        self.get("v2/glossary/category/{}", &[guid])
    }

    /// The terms in it.
    pub fn category_terms(&self, guid: &str) -> Call<Vec<TermLink>> {
        self.get("v2/glossary/category/{}/terms", &[guid])
    }

    /// Its `parent` and `children`.
    pub fn related_categories(&self, guid: &str) -> Call<BTreeMap<String, Vec<CategoryLink>>> {
        self.get("v2/glossary/category/{}/related", &[guid])
    }

    /// Fails if there is a glossary of this name.
    pub fn create_glossary(&self, glossary: &Glossary) -> Call<Glossary> {
        self.json(Method::POST, "v2/glossary", &[]).body(glossary)
    }

    /// Replaces the glossary with this guid.
    pub fn update_glossary(&self, glossary: &Glossary) -> Call<Glossary> {
        let guid = glossary.guid.as_deref().unwrap_or_default();
        self.json(Method::PUT, "v2/glossary/{}", &[guid]).body(glossary).repeatable()
    }

    /// Sets some of its text fields, such as `shortDescription`.
    pub fn partial_update_glossary(&self, guid: &str, fields: &Object) -> Call<Glossary> {
        self.json(Method::PUT, "v2/glossary/{}/partial", &[guid]).body(fields).repeatable()
    }

    /// Deletes it, with its terms and categories.
    pub fn delete_glossary(&self, guid: &str) -> Call<()> {
        self.act(Method::DELETE, "v2/glossary/{}", &[guid])
    }

    /// Fails if there is a term of this name.
    pub fn create_term(&self, term: &Term) -> Call<Term> {
        self.json(Method::POST, "v2/glossary/term", &[]).body(term)
    }

    /// The same for several.
    pub fn create_terms(&self, terms: &[Term]) -> Call<Vec<Term>> {
        self.json(Method::POST, "v2/glossary/terms", &[]).list(terms)
    }

    /// Replaces the term with this guid.
    pub fn update_term(&self, term: &Term) -> Call<Term> {
        let guid = term.guid.as_deref().unwrap_or_default();
        self.json(Method::PUT, "v2/glossary/term/{}", &[guid]).body(term).repeatable()
    }

    /// Sets some of its text fields, such as `shortDescription`.
    pub fn partial_update_term(&self, guid: &str, fields: &Object) -> Call<Term> {
        self.json(Method::PUT, "v2/glossary/term/{}/partial", &[guid]).body(fields).repeatable()
    }

    /// Deletes a term that no entity has.
    pub fn delete_term(&self, guid: &str) -> Call<()> {
        self.act(Method::DELETE, "v2/glossary/term/{}", &[guid])
    }

    /// Fails if there is a category of this name.
    pub fn create_category(&self, category: &Category) -> Call<Category> {
        self.json(Method::POST, "v2/glossary/category", &[]).body(category)
    }

    /// The same for several.
    pub fn create_categories(&self, categories: &[Category]) -> Call<Vec<Category>> {
        self.json(Method::POST, "v2/glossary/categories", &[]).list(categories)
    }

    /// Replaces the category with this guid.
    pub fn update_category(&self, category: &Category) -> Call<Category> {
        let guid = category.guid.as_deref().unwrap_or_default();
        self.json(Method::PUT, "v2/glossary/category/{}", &[guid]).body(category).repeatable()
    }

    /// Sets some of its text fields, such as `shortDescription`.
    pub fn partial_update_category(&self, guid: &str, fields: &Object) -> Call<Category> {
        self.json(Method::PUT, "v2/glossary/category/{}/partial", &[guid]).body(fields).repeatable()
    }

    /// Deletes it, and leaves its terms.
    pub fn delete_category(&self, guid: &str) -> Call<()> {
        self.act(Method::DELETE, "v2/glossary/category/{}", &[guid])
    }

    /// The entities that have a term, each with a `relationshipGuid`.
    pub fn assigned_entities(&self, term_guid: &str) -> Call<Vec<ObjectId>> {
        self.get("v2/glossary/terms/{}/assignedEntities", &[term_guid])
    }

    /// Gives entities a term. They are named by guid.
    pub fn assign_term(&self, term_guid: &str, entities: &[ObjectId]) -> Call<()> {
        self.act(Method::POST, "v2/glossary/terms/{}/assignedEntities", &[term_guid]).list(entities)
    }

    /// Takes it away from entities, as [`assigned_entities`](Self::assigned_entities) gives them.
    pub fn unassign_term(&self, term_guid: &str, entities: &[ObjectId]) -> Call<()> {
        self.act(Method::PUT, "v2/glossary/terms/{}/assignedEntities", &[term_guid]).list(entities)
    }

    /// The head of a CSV file for [`import_glossary`](Self::import_glossary).
    pub fn glossary_template(&self) -> Call<Vec<u8>> {
        self.download(Method::GET, "v2/glossary/import/template")
    }

    /// Terms from a CSV or Excel file, which Atlas tells apart by the name.
    pub fn import_glossary(&self, file_name: &str, content: Vec<u8>) -> Call<ImportReport> {
        let request = Request::new(Method::POST, "v2/glossary/import", &[]);
        Call::new(self, request, read_import).form(vec![FormPart::file("file", file_name, content)])
    }
}

/// Atlas 2.1 answers with the list of new terms.
fn read_import(reply: Reply) -> Result<ImportReport, Error> {
    if !reply.body.starts_with(b"[") {
        return reply.json();
    }
    let mut report = ImportReport::default();
    report.succeeded = reply.json()?;
    Ok(report)
}
