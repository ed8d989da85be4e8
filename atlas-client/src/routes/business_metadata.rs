use atlas_model::Object;
use atlas_model::catalog::ImportReport;
use reqwest::Method;

use crate::request::FormPart;
use crate::{Call, Client};

const ALL: &str = "v2/entity/guid/{}/businessmetadata";
const ONE: &str = "v2/entity/guid/{}/businessmetadata/{}";

/// # Business metadata
impl Client {
    /// Sets attributes, as `{group: {attribute: value}}`. Takes `isOverwrite`, to clear all others.
    pub fn set_business_metadata(&self, guid: &str, groups: &Object) -> Call<()> {
        self.act(Method::POST, ALL, &[guid]).body(groups).repeatable()
    }

    /// Clears the attributes that are named in the same form.
    pub fn remove_business_metadata(&self, guid: &str, groups: &Object) -> Call<()> {
        self.act(Method::DELETE, ALL, &[guid]).body(groups).repeatable()
    }

    /// Sets attributes of one group, as `{attribute: value}`.
    pub fn set_business_attributes(&self, guid: &str, group: &str, attributes: &Object) -> Call<()> {
        self.act(Method::POST, ONE, &[guid, group]).body(attributes).repeatable()
    }

    /// Clears attributes of one group.
    pub fn remove_business_attributes(&self, guid: &str, group: &str, attributes: &Object) -> Call<()> {
        self.act(Method::DELETE, ONE, &[guid, group]).body(attributes).repeatable()
    }

    /// The head of a CSV file for [`import_business_metadata`](Self::import_business_metadata).
    pub fn business_metadata_template(&self) -> Call<Vec<u8>> {
        self.download(Method::GET, "v2/entity/businessmetadata/import/template")
    }

    /// From a CSV or Excel file, which Atlas tells apart by the name.
    pub fn import_business_metadata(&self, file_name: &str, content: Vec<u8>) -> Call<ImportReport> {
        let file = FormPart::file("file", file_name, content);
        self.json(Method::POST, "v2/entity/businessmetadata/import", &[]).form(vec![file])
    }
}
