//! Apache Storm.

use super::graph::{Build, Graph, named, non_blank, required};
use super::{Description, builder};
use crate::error::quoted;
use crate::{Entity, Error, ObjectId};

builder! {
    /// A topology. Storm's nodes have no unique name in Atlas, so each emit makes new ones, and
    /// unlinks the old.
    Topology(name)
    texts {
        /// Storm's id for this submission; the name by default.
        with_id: id,
    }
    lists {
        /// Adds what it reads.
        with_inputs: inputs of Description,
        /// Adds what it writes.
        with_outputs: outputs of Description,
        /// Adds spouts and bolts.
        with_nodes: nodes of Node,
    }
}

builder! {
    /// A spout, or with inputs a bolt, by its name and its Java class.
    Node(name, class_name)
    lists {
        /// Adds the names of the nodes that it reads from.
        with_inputs: inputs of String,
    }
}

impl Topology {
    fn node_entity(&self, node: &Node) -> Result<Entity, Error> {
        for input in node.inputs.iter() {
            if !self.nodes.iter().any(|other| other.name == *input) {
                let why = format!("{} reads from {}, which is no node", quoted(&node.name), quoted(input));
                return Err(Error::invalid(why));
            }
        }
        let readers: Vec<_> =
            self.nodes.iter().filter(|other| other.inputs.contains(&node.name)).map(|other| &other.name).collect();
        let entity = if node.inputs.is_empty() {
            Entity::new("storm_spout")
        } else {
            Entity::new("storm_bolt").with_attribute("inputs", node.inputs.to_vec())
        };
        Ok(entity
            .with_attribute("name", required(&node.name, "a node's name")?)
            .with_attribute("driverClass", &node.class_name)
            .with_attribute("outputs", readers)
            .with_extras(&node.extras))
    }
}

impl Build for Topology {
    fn build(&self, graph: &mut Graph<'_>) -> Result<ObjectId, Error> {
        let name = required(&self.name, "a topology's name")?;
        let mut nodes = Vec::new();
        for node in self.nodes.iter() {
            nodes.push(graph.add(self.node_entity(node)?)?);
        }
        let mut topology = named("storm_topology", name, name)
            .with_attribute("id", non_blank(&self.id).unwrap_or(name))
            .with_attribute("startTime", graph.context.now_ms)
            .with_attribute("clusterName", &graph.context.namespace);
        if !nodes.is_empty() {
            topology = topology.with_links("nodes", nodes, "storm_topology_nodes");
        }
        let topology = graph.connect(topology.with_extras(&self.extras), &self.inputs, &self.outputs)?;
        graph.add(topology)
    }
}
