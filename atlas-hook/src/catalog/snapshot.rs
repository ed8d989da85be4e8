//! What the catalog has for some targets, with what it takes to compare those entities with wanted ones.

use std::collections::HashMap;
use std::sync::Arc;

use atlas_model::internal::plan::{CompareContext, Target};
use atlas_model::internal::schema::Schema;

use super::{Catalog, Depth, Stored};
use crate::Error;

#[derive(Default)]
pub struct Snapshot {
    found: HashMap<Target, Stored>,
    /// The qualified names of the entities that were found, by guid.
    names: HashMap<String, String>,
    schema: Option<Arc<Schema>>,
}

impl Snapshot {
    /// Reads the targets that it lacks.
    pub fn add<'t>(
        &mut self,
        catalog: &mut Catalog,
        targets: impl Iterator<Item = &'t Target>,
        depth: Depth,
    ) -> Result<(), Error> {
        let count_before = self.found.len();
        catalog.read(targets, depth, &mut self.found)?;
        if self.found.len() > count_before {
            let entities = self.found.values().filter_map(Stored::entity);
            self.names =
                entities.filter_map(|entity| Some((entity.guid.clone()?, entity.qualified_name()?.into()))).collect();
        }
        Ok(())
    }

    /// Reading the server's types is slow, so call this only if a difference is doubtful without them.
    pub fn add_schema(&mut self, catalog: &mut Catalog) -> Result<(), Error> {
        self.schema = catalog.schema()?;
        Ok(())
    }

    /// A target that was not read counts as absent.
    pub fn get(&self, target: &Target) -> &Stored {
        self.found.get(target).unwrap_or(&Stored::Absent)
    }

    pub fn context(&self) -> CompareContext<'_> {
        CompareContext { schema: self.schema.as_deref(), names: Some(&self.names) }
    }
}
