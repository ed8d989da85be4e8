use atlas_model::catalog::Lineage;
use atlas_model::{Object, ObjectId};
use reqwest::Method;

use super::target::Paths;
use crate::{Call, Client, Reply};

/// # Lineage
impl Client {
    /// Takes `direction` (`INPUT`, `OUTPUT`, or by default `BOTH`) and `depth` (3; 0 for no limit).
    pub fn lineage(&self, id: &ObjectId) -> Call<Lineage> {
        let paths = Paths { by_guid: "v2/lineage/{}".into(), by_name: "v2/lineage/uniqueAttribute/type/{}".into() };
        self.call_on(Method::GET, id, paths, &[], Reply::json)
    }

    /// With limits for each guid: `{guid: {direction, depth, inputRelationsLimit, outputRelationsLimit}}`.
    /// It needs Atlas 2.3, with `atlas.lineage.on.demand.enabled`.
    pub fn lineage_on_demand(&self, guid: &str, limits: &Object) -> Call<Lineage> {
        self.json(Method::POST, "v2/lineage/{}", &[guid]).body(limits).repeatable()
    }
}
