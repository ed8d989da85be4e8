//! Walking from data sets to processes and on. Deleted entities and links count too.

use std::collections::{BTreeMap, HashSet};

use atlas_model::{Object, Value};

use crate::fault::{BAD_PARAMETERS, Result, refuse};
use crate::json::{fields, object};
use crate::store::{Link, Node, Tx};

const INPUTS: &str = "dataset_process_inputs";
const OUTPUTS: &str = "process_dataset_outputs";

/// The types of the two links that one step follows: from a data set to a process, and from there to the next data set.
#[derive(Clone, Copy)]
struct Way {
    to_process: &'static str,
    from_process: &'static str,
}

const UPSTREAM: Way = Way { to_process: OUTPUTS, from_process: INPUTS };
const DOWNSTREAM: Way = Way { to_process: INPUTS, from_process: OUTPUTS };

impl Tx<'_> {
    /// A depth of 0 or less has no limit.
    pub fn lineage(&self, base: &Node, direction: &str, depth: i64) -> Result<Value> {
        let own_type = self.types.entity(&base.entity.type_name)?;
        if !own_type.is_a("DataSet") && !own_type.is_a("Process") {
            refuse!(
                "404-00-011",
                "Invalid entity type for lineage: {} is neither a DataSet nor a Process",
                own_type.name
            );
        }
        let ways = match direction {
            "INPUT" => &[UPSTREAM][..],
            "OUTPUT" => &[DOWNSTREAM],
            "BOTH" => &[UPSTREAM, DOWNSTREAM],
            _ => refuse!(BAD_PARAMETERS, "invalid parameters: direction {direction}"),
        };
        let mut links = BTreeMap::new();
        for way in ways {
            let walked = self.walk(base.id, own_type.is_a("Process"), *way, depth)?;
            links.extend(walked.into_iter().map(|link| (link.id, link)));
        }
        let (entities, relations) = self.describe(links.into_values())?;
        Ok(object! {
            "baseEntityGuid": base.guid(), "lineageDirection": direction, "lineageDepth": depth,
            "guidEntityMap": entities, "relations": relations, "relationsOnDemand": fields! {},
        })
    }

    /// The links within `depth` steps, breadth first. A process is end 1 of both types of link.
    fn walk(&self, base: i64, is_base_a_process: bool, way: Way, depth: i64) -> Result<Vec<Link>> {
        let max_steps = if depth > 0 { depth } else { i64::MAX };
        let mut walked = Vec::new();
        let mut seen = HashSet::from([base]);
        let mut level = vec![base];
        for step in 0..max_steps {
            let mut onward = Vec::new();
            if step == 0 && is_base_a_process {
                onward = self.links(base, way.from_process, true)?;
            } else {
                for data_set in level {
                    for to_process in self.links(data_set, way.to_process, false)? {
                        let from_process = self.links(to_process.ends[0], way.from_process, true)?;
                        // As in Atlas, a process with nothing on its other side is left out.
                        if !from_process.is_empty() {
                            walked.push(to_process);
                        }
                        onward.extend(from_process);
                    }
                }
            }
            level = onward.iter().map(|link| link.ends[1]).filter(|data_set| seen.insert(*data_set)).collect();
            walked.extend(onward);
            if level.is_empty() {
                break;
            }
        }
        Ok(walked)
    }

    /// The headers of the linked entities by guid, and the relations.
    fn describe(&self, links: impl Iterator<Item = Link>) -> Result<(Object, Vec<Value>)> {
        let mut entities = Object::new();
        let mut relations = Vec::new();
        for link in links {
            let process = self.node(link.ends[0])?;
            let data_set = self.node(link.ends[1])?;
            let (from, to) = if link.type_name == INPUTS { (&data_set, &process) } else { (&process, &data_set) };
            relations
                .push(object! { "fromEntityId": from.guid(), "toEntityId": to.guid(), "relationshipId": link.guid });
            for node in [process, data_set] {
                if !entities.contains_key(node.guid()) {
                    entities.insert(node.guid().into(), self.header(&node, &[])?.into());
                }
            }
        }
        Ok((entities, relations))
    }
}
