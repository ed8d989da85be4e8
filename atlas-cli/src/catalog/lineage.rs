//! `lineage`: as a tree, or as a graph for Mermaid or Graphviz.

use std::collections::{BTreeMap, HashSet};

use atlas_hook::client::Client;
use atlas_model::catalog::{Lineage, LineageRelation};
use atlas_model::{Entity, ObjectId, Value};

use super::{EntityArguments, name_of, print_json};
use crate::exit::Exit;
use crate::output::{line, printable};

const STATUS: &str = "relationshipStatus";
/// The tree is indented no further below this depth.
const MAX_INDENTED_DEPTH: usize = 100;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    target: EntityArguments,
    #[arg(long, value_parser = ["input", "output", "both"], default_value = "both", ignore_case = true)]
    direction: String,
    /// How many processes away; 0 for no limit
    #[arg(long, default_value_t = 3)]
    depth: u16,
    #[arg(long, value_enum, default_value_t = Format::Tree, conflicts_with = "json")]
    format: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Tree,
    Mermaid,
    Dot,
}

pub fn run(arguments: &Arguments, client: &Client) -> anyhow::Result<Exit> {
    let base = arguments.target.header(client)?;
    let call = client.lineage(&ObjectId::from_guid(&base.guid)).param("depth", arguments.depth);
    let mut lineage = call.param("direction", arguments.direction.to_uppercase()).wait()?;
    mark_removed_links(&mut lineage, client)?;
    if arguments.target.json {
        print_json(lineage)?;
        return Ok(Exit::Done);
    }
    lineage.base_entity_guid.clone_from(&base.guid);
    lineage.entities.entry(base.guid.clone()).or_insert(base);
    let lines = match arguments.format {
        Format::Tree => tree(&lineage),
        Format::Mermaid => mermaid(&lineage),
        Format::Dot => dot(&lineage),
    };
    for text in lines {
        line(text)?;
    }
    Ok(Exit::Done)
}

/// Atlas's lineage has the links that were removed, and only the entities tell which those are.
fn mark_removed_links(lineage: &mut Lineage, client: &Client) -> anyhow::Result<()> {
    // An entity that this login may not read has no guid of its own.
    let guids = lineage.entities.values().map(|header| &header.guid).filter(|guid| !guid.starts_with('-'));
    let entities = client.entities(guids).param("minExtInfo", true).wait()?.entities;
    let removed = removed_link_guids(&entities);
    for relation in &mut lineage.relations {
        if removed.contains(relation.relationship_id.as_str()) {
            relation.extra.insert(STATUS.into(), "DELETED".into());
        }
    }
    Ok(())
}

fn removed_link_guids(entities: &[Entity]) -> HashSet<&str> {
    let mut removed = HashSet::new();
    for entity in entities {
        for side in ["inputs", "outputs"] {
            let Some(links) = entity.relationship_attributes.get(side).and_then(Value::as_array) else { continue };
            for link in links {
                if link.get(STATUS).and_then(Value::as_str) == Some("DELETED")
                    && let Some(guid) = link.get("relationshipGuid").and_then(Value::as_str)
                {
                    removed.insert(guid);
                }
            }
        }
    }
    removed
}

/// A link between two nodes, which are named by guid or by number.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Link<Node> {
    from: Node,
    to: Node,
    is_removed: bool,
}

/// One link for each pair of ends. A link that was removed and made again is in the lineage twice, and is not removed.
fn links(lineage: &Lineage) -> Vec<Link<&str>> {
    let mut is_removed_by_ends = BTreeMap::new();
    for LineageRelation { from, to, extra, .. } in &lineage.relations {
        let is_removed = is_removed_by_ends.entry((from.as_str(), to.as_str())).or_insert(true);
        *is_removed &= extra.contains_key(STATUS);
    }
    is_removed_by_ends.into_iter().map(|((from, to), is_removed)| Link { from, to, is_removed }).collect()
}

fn label(lineage: &Lineage, guid: &str) -> String {
    let Some(header) = lineage.entities.get(guid) else { return printable(guid) };
    let deleted = if header.status.as_deref() == Some("DELETED") { ", deleted" } else { "" };
    printable(&format!("{} ({}{deleted})", name_of(header), header.type_name))
}

/// Sources hang from the entity by `<-`, and what is made from it by `->`.
pub fn tree(lineage: &Lineage) -> Vec<String> {
    let mut lines = vec![label(lineage, &lineage.base_entity_guid)];
    let upstream = links(lineage).into_iter().map(|link| Link { from: link.to, to: link.from, ..link });
    lines.extend(branches(lineage, upstream.collect(), "<-"));
    lines.extend(branches(lineage, links(lineage), "->"));
    lines
}

/// A line for each link that can be reached from the base entity, depth first and in the order of the labels.
fn branches(lineage: &Lineage, mut links: Vec<Link<&str>>, arrow: &str) -> Vec<String> {
    links.sort_by_cached_key(|link| (label(lineage, link.to), link.to));
    let mut links_from = BTreeMap::<&str, Vec<_>>::new();
    for link in &links {
        links_from.entry(link.from).or_default().push(link);
    }
    // Reversed, so that the first comes off the stack first.
    let children =
        |guid, depth: usize| links_from.get(guid).into_iter().flatten().rev().map(move |link| (*link, depth));

    let base = lineage.base_entity_guid.as_str();
    let mut lines = Vec::new();
    let mut shown = HashSet::from([base]);
    let mut stack: Vec<_> = children(base, 1).collect();
    while let Some((link, depth)) = stack.pop() {
        let is_new = shown.insert(link.to);
        let indent = "   ".repeat(depth.min(MAX_INDENTED_DEPTH) - 1);
        let removed = if link.is_removed { " (link removed)" } else { "" };
        let again = if !is_new && links_from.contains_key(link.to) { " (see above)" } else { "" };
        lines.push(format!("{indent}{arrow} {}{removed}{again}", label(lineage, link.to)));
        if is_new {
            stack.extend(children(link.to, depth + 1));
        }
    }
    lines
}

/// A node is known by the index of its label, so that no text of the catalog becomes an id.
struct Graph {
    labels: Vec<String>,
    edges: Vec<Link<usize>>,
}

fn graph(lineage: &Lineage) -> Graph {
    let ends = lineage.relations.iter().flat_map(|relation| [&relation.from, &relation.to]);
    let mut nodes: Vec<_> = lineage.entities.keys().chain(ends).map(|guid| (label(lineage, guid), guid)).collect();
    nodes.sort();
    nodes.dedup();
    let numbers: BTreeMap<_, _> = nodes.iter().map(|(_, guid)| guid.as_str()).zip(0..).collect();
    let mut edges = Vec::new();
    for Link { from, to, is_removed } in links(lineage) {
        edges.push(Link { from: numbers[from], to: numbers[to], is_removed });
    }
    edges.sort_unstable();
    Graph { labels: nodes.into_iter().map(|(label, _)| label).collect(), edges }
}

fn mermaid(lineage: &Lineage) -> Vec<String> {
    let Graph { labels, edges } = graph(lineage);
    let mut lines = vec!["flowchart LR".into()];
    for (number, label) in labels.iter().enumerate() {
        let escaped: String = label.chars().map(escape_for_mermaid).collect();
        lines.push(format!("  n{number}[\"{escaped}\"]"));
    }
    for Link { from, to, is_removed } in edges {
        let arrow = if is_removed { "-. removed .->" } else { "-->" };
        lines.push(format!("  n{from} {arrow} n{to}"));
    }
    lines
}

fn escape_for_mermaid(c: char) -> String {
    if c.is_alphanumeric() || " ._@(),-".contains(c) { c.to_string() } else { format!("#{};", u32::from(c)) }
}

fn dot(lineage: &Lineage) -> Vec<String> {
    let Graph { labels, edges } = graph(lineage);
    let mut lines = vec!["digraph lineage {".into(), "  rankdir=LR;".into()];
    for (number, label) in labels.iter().enumerate() {
        let escaped = label.replace('\\', r"\\").replace('"', "\\\"").replace('&', "&amp;");
        lines.push(format!("  n{number} [label=\"{escaped}\"];"));
    }
    for Link { from, to, is_removed } in edges {
        let style = if is_removed { " [style=dashed, label=removed]" } else { "" };
        lines.push(format!("  n{from} -> n{to}{style};"));
    }
    lines.push("}".into());
    lines
}
