//! Apache Falcon.

use super::graph::{Build, Graph, named, non_blank, required, with_sides};
use super::{Description, builder};
use crate::{Error, ObjectId};

builder! {
    /// A feed, with a frequency such as `days(1)`.
    Feed(name, frequency)
    texts {
        /// Falcon's name for the cluster; the namespace by default.
        with_cluster: cluster,
        /// The cluster's data centre; its name by default.
        with_colo: colo,
    }
    lists {
        /// Adds the tables or paths that hold its data.
        with_storage: storage of Description,
    }
}

builder! {
    /// A process, with a frequency such as `days(1)`.
    Process(name, frequency)
    texts {
        /// Falcon's name for the cluster; the namespace by default.
        with_cluster: cluster,
        /// The cluster's data centre; its name by default.
        with_colo: colo,
    }
    lists {
        /// Adds the feeds that it reads.
        with_inputs: inputs of Description,
        /// Adds the feeds that it writes.
        with_outputs: outputs of Description,
    }
}

/// Adds the cluster, and returns it with `name@cluster`.
fn on_cluster(graph: &mut Graph<'_>, cluster: &str, colo: &str, name: &str) -> Result<(ObjectId, String), Error> {
    let cluster = non_blank(cluster).unwrap_or(&graph.context.namespace);
    let colo = non_blank(colo).unwrap_or(cluster);
    let id = graph.add(named("falcon_cluster", cluster, cluster).with_attribute("colo", colo))?;
    let name = required(name, "a feed's or a process's name")?;
    Ok((id, format!("{name}@{cluster}")))
}

impl Build for Feed {
    fn build(&self, graph: &mut Graph<'_>) -> Result<ObjectId, Error> {
        let (cluster, qualified_name) = on_cluster(graph, &self.cluster, &self.colo, &self.name)?;
        let feed = named("falcon_feed", &qualified_name, self.name.trim()).with_attribute("frequency", &self.frequency);
        let id = graph.add(feed.with_link("stored-in", &cluster, "falcon_feed_cluster").with_extras(&self.extras))?;
        if !self.storage.is_empty() {
            let storage = graph.add_data_sets(&self.storage)?;
            let creation = named("falcon_feed_creation", qualified_name, self.name.trim());
            let creation = creation.with_link("stored-in", &cluster, "falcon_cluster_feed_creation");
            let creation = graph.add(with_sides(creation, storage, vec![id.clone()]))?;
            graph.put_on_top(&creation);
        }
        Ok(id)
    }
}

impl Build for Process {
    fn build(&self, graph: &mut Graph<'_>) -> Result<ObjectId, Error> {
        let (cluster, qualified_name) = on_cluster(graph, &self.cluster, &self.colo, &self.name)?;
        let process =
            named("falcon_process", qualified_name, self.name.trim()).with_attribute("frequency", &self.frequency);
        let process = process.with_link("runs-on", &cluster, "falcon_cluster_process").with_extras(&self.extras);
        let process = graph.connect(process, &self.inputs, &self.outputs)?;
        graph.add(process)
    }
}
