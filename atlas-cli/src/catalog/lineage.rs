//! `lineage`: as a tree, or as a graph for Mermaid or Graphviz.

use std::collections::{BTreeMap, HashSet};

use atlas_hook::client::Client;
use atlas_model::Value;
use atlas_model::catalog::{Lineage, LineageRelation};

use super::{Target, name_of, print_json};
use crate::exit::Exit;
use crate::output::{line, printable};

const STATUS: &str = "relationshipStatus";

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    target: Target,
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
    let call = client.lineage(&atlas_model::ObjectId::from_guid(&base.guid)).param("depth", arguments.depth);
    let mut lineage = call.param("direction", arguments.direction.to_uppercase()).wait()?;
    mark_removed_links(&mut lineage, client)?;
    if arguments.target.json {
        return print_json(lineage).map(|()| Exit::Done);
    }
    lineage.base_entity_guid.clone_from(&base.guid);
    lineage.entities.entry(base.guid.clone()).or_insert(base);
    let lines = match arguments.format {
        Format::Tree => tree(&lineage),
        Format::Mermaid => mermaid(&lineage),
        Format::Dot => dot(&lineage),
    };
    lines.iter().try_for_each(line).map(|()| Exit::Done)
}

/// Atlas's lineage has the links that were removed, and only the entities tell which those are.
fn mark_removed_links(lineage: &mut Lineage, client: &Client) -> anyhow::Result<()> {
    // An entity that this login may not read has no guid of its own.
    let guids = lineage.entities.values().map(|it| &it.guid).filter(|guid| !guid.starts_with('-'));
    let entities = client.entities(guids).param("minExtInfo", true).wait()?.entities;
    let sides = entities.iter().flat_map(|it| ["inputs", "outputs"].map(|side| it.relationship_attributes.get(side)));
    let links = sides.flatten().filter_map(Value::as_array).flatten();
    let removed = links.filter(|link| link.get(STATUS) == Some(&"DELETED".into()));
    let removed: HashSet<_> = removed.filter_map(|link| link.get("relationshipGuid")?.as_str()).collect();
    for relation in lineage.relations.iter_mut().filter(|it| removed.contains(it.relationship_id.as_str())) {
        relation.extra.insert(STATUS.into(), "DELETED".into());
    }
    Ok(())
}

/// Each pair of ends, with whether their link was removed. One that was made again is there twice.
fn links(lineage: &Lineage) -> BTreeMap<[&String; 2], bool> {
    let mut links = BTreeMap::new();
    for LineageRelation { from, to, extra, .. } in &lineage.relations {
        *links.entry([from, to]).or_insert(true) &= extra.contains_key(STATUS);
    }
    links
}

fn label(lineage: &Lineage, guid: &str) -> String {
    let Some(header) = lineage.entities.get(guid) else { return printable(guid) };
    let deleted = if header.status.as_deref() == Some("DELETED") { ", deleted" } else { "" };
    printable(&format!("{} ({}{deleted})", name_of(header), header.type_name))
}

/// Sources hang from the entity by `<-`, and what is made from it by `->`.
pub fn tree(lineage: &Lineage) -> Vec<String> {
    let base = lineage.base_entity_guid.as_str();
    let mut lines = vec![label(lineage, base)];
    for (arrow, is_upstream) in [("<-", true), ("->", false)] {
        let mut next = BTreeMap::<_, BTreeMap<_, _>>::new();
        for ([from, to], is_removed) in links(lineage) {
            let (near, far) = if is_upstream { (to, from) } else { (from, to) };
            next.entry(near.as_str()).or_default().insert((label(lineage, far), far), (far.as_str(), is_removed));
        }
        let children =
            |guid, depth| next.get(guid).into_iter().flat_map(|it| it.values().rev()).map(move |far| (*far, depth));
        let (mut shown, mut stack): (_, Vec<_>) = (HashSet::from([base]), children(base, 1).collect());
        while let Some(((guid, is_removed), depth)) = stack.pop() {
            let removed = if is_removed { " (link removed)" } else { "" };
            let is_new = shown.insert(guid);
            let again = if is_new || !next.contains_key(guid) { "" } else { " (see above)" };
            lines.push(format!(
                "{}{arrow} {}{removed}{again}",
                "   ".repeat(usize::min(depth, 100) - 1),
                label(lineage, guid)
            ));
            stack.extend(children(guid, depth + 1).filter(|_| is_new));
        }
    }
    lines
}

/// The nodes' labels, and the edges between their numbers, each with whether it was removed. No text
/// of the catalog becomes an id.
fn graph(lineage: &Lineage) -> (Vec<String>, Vec<(usize, usize, bool)>) {
    let ends = lineage.relations.iter().flat_map(|relation| [&relation.from, &relation.to]);
    let mut nodes: Vec<_> = lineage.entities.keys().chain(ends).map(|guid| (label(lineage, guid), guid)).collect();
    nodes.sort();
    nodes.dedup();
    let numbers: BTreeMap<_, _> = nodes.iter().map(|(_, guid)| *guid).zip(0..).collect();
    let mut edges: Vec<_> =
        links(lineage).into_iter().map(|([from, to], is_removed)| (numbers[from], numbers[to], is_removed)).collect();
    edges.sort_unstable();
    (nodes.into_iter().map(|(label, _)| label).collect(), edges)
}

fn mermaid(lineage: &Lineage) -> Vec<String> {
    let escape = |c: char| match c.is_alphanumeric() || " ._@(),-".contains(c) {
        true => c.to_string(),
        false => format!("#{};", u32::from(c)),
    };
    let (labels, edges) = graph(lineage);
    let nodes = labels
        .iter()
        .zip(0..)
        .map(|(label, n)| format!("  n{n}[\"{}\"]", label.chars().map(escape).collect::<String>()));
    let edges = edges.iter().map(|(from, to, is_removed)| {
        format!("  n{from} {} n{to}", if *is_removed { "-. removed .->" } else { "-->" })
    });
    ["flowchart LR".into()].into_iter().chain(nodes).chain(edges).collect()
}

fn dot(lineage: &Lineage) -> Vec<String> {
    let escape = |label: &str| label.replace('\\', r"\\").replace('"', "\\\"").replace('&', "&amp;");
    let (labels, edges) = graph(lineage);
    let nodes = labels.iter().zip(0..).map(|(label, n)| format!("  n{n} [label=\"{}\"];", escape(label)));
    let style = |is_removed: &bool| if *is_removed { " [style=dashed, label=removed]" } else { "" };
    let edges = edges.iter().map(|(from, to, is_removed)| format!("  n{from} -> n{to}{};", style(is_removed)));
    ["digraph lineage {".into(), "  rankdir=LR;".into()]
        .into_iter()
        .chain(nodes)
        .chain(edges)
        .chain(["}".into()])
        .collect()
}
