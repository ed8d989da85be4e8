//! The routes that only the page needs. Atlas has none of them.

use atlas_model::Value;
use dagre::graph::{Graph, GraphOptions};
use dagre::{EdgeLabel, LayoutOptions, NodeLabel, RankDir};

use super::reply::{Answer, some};
use super::request::Request;
use crate::fault::{BAD_REQUEST, refuse};
use crate::json::{items, object, plain};
use crate::shared::Shared;

/// Of each failed message, unless one is asked for by itself.
const SHOWN_CHARS: usize = 4000;
const FAILURES: u32 = 200;
const MAX_NODES: usize = 300;
const MAX_EDGES: usize = 1000;

/// The newest first. Each has its `number`, from 1, so the newest tells how many there are.
pub fn failures(shared: &Shared, request: &Request) -> Answer {
    let offset = request.number::<u32>("offset")?.unwrap_or(0);
    let limit = request.number("limit")?.unwrap_or(FAILURES);
    let shown_chars = if limit == 1 { usize::MAX } else { SHOWN_CHARS };
    let sql = "SELECT time_ms, reason, message, (SELECT count(*) FROM failures) FROM failures ORDER BY id DESC LIMIT ? OFFSET ?";
    let mut newer_count = i64::from(offset);
    some(shared.store.run("", |tx| {
        tx.rows(sql, (limit.min(FAILURES), offset), |row| {
            let message: String = row.get(2)?;
            let total: i64 = row.get(3)?;
            let number = total - newer_count;
            newer_count += 1;
            Ok(object! {
                "time": row.get::<_, i64>(0)?, "reason": row.get::<_, String>(1)?,
                "number": number,
                "message": message.chars().take(shown_chars).collect::<String>(),
                "length": message.chars().count() as i64,
            })
        })
    })?)
}

/// The audit of an entity and of its columns, oldest first; and when each of its links was made.
pub fn history(shared: &Shared, request: &Request) -> Answer {
    let events = "SELECT guid, time_ms, user, action, details FROM audits WHERE guid = ?1 OR guid IN (
            SELECT guid FROM entities WHERE id IN (SELECT end2 FROM links WHERE end1 = ?2
                AND type IN ('hive_table_columns', 'hive_table_partitionkeys', 'rdbms_table_columns'))
        ) ORDER BY id";
    let links = "SELECT guid, created_ms FROM links WHERE end1 = ?1 OR end2 = ?1";
    some(shared.store.run("", |tx| {
        let node = tx.node_by_guid(request.path("guid"))?;
        let events = tx.rows(events, (node.guid(), node.id), |row| {
            let text = |index| row.get::<_, String>(index);
            Ok(object! {
                "guid": text(0)?, "time": row.get::<_, i64>(1)?, "user": text(2)?, "action": text(3)?, "details": text(4)?,
            })
        })?;
        let links = tx.rows(links, [node.id], |row| Ok((row.get::<_, String>(0)?, Value::from(row.get::<_, i64>(1)?))))?;
        Ok(object! { "events": events, "linkTimes": links.into_iter().collect::<atlas_model::Object>() })
    })?)
}

/// From `sizes`, as `[width, height]`, and `edges` between their indexes, to each box's centre and each edge's points.
pub fn layout(_: &Shared, request: &Request) -> Answer {
    let body: Value = request.json()?;
    let (Some(sizes), Some(edges)) = (pairs(&body, "sizes", MAX_NODES), pairs(&body, "edges", MAX_EDGES)) else {
        refuse!(BAD_REQUEST, "a layout takes up to {MAX_NODES} sizes and {MAX_EDGES} edges, each a pair of numbers");
    };
    if edges.iter().flatten().any(|index| usize::from(*index) >= sizes.len()) {
        refuse!(BAD_REQUEST, "an edge names a box that has no size");
    }
    let mut graph = Graph::with_options(GraphOptions { directed: true, multigraph: true, compound: true });
    for (index, [width, height]) in sizes.iter().enumerate() {
        let label = NodeLabel { width: f64::from(*width), height: f64::from(*height), ..NodeLabel::default() };
        graph.set_node(index.to_string(), Some(label));
    }
    let edges: Vec<_> = edges.iter().map(|ends| ends.map(|index| index.to_string())).collect();
    for [from, to] in &edges {
        graph.set_edge(from.as_str(), to.as_str(), Some(EdgeLabel::default()), None);
    }
    let options = LayoutOptions {
        rankdir: RankDir::LR,
        nodesep: 16.0,
        ranksep: 48.0,
        marginx: 4.0,
        marginy: 4.0,
        ..LayoutOptions::default()
    };
    dagre::layout(&mut graph, Some(options));
    let point = |x: f64, y: f64| Value::from(vec![x as i64, y as i64]);
    let centre = |index: usize| {
        let node = graph.node(&index.to_string())?;
        Some(point(node.x?, node.y?))
    };
    let route = |[from, to]: &[String; 2]| match graph.edge(from, to, None) {
        Some(edge) => edge.points.iter().map(|bend| point(bend.x, bend.y)).collect(),
        None => Vec::new(),
    };
    let centres: Vec<_> = (0..sizes.len()).map(centre).collect();
    let routes: Vec<_> = edges.iter().map(route).collect();
    some(object! { "centres": centres, "routes": routes })
}

/// `None` unless the key holds at most `max_count` pairs of numbers.
fn pairs(body: &Value, key: &str, max_count: usize) -> Option<Vec<[u16; 2]>> {
    let all = items(body.get(key)?);
    if all.len() > max_count {
        return None;
    }
    let pair = |item: &Value| {
        let [first, second] = items(item) else { return None };
        Some([plain(first).parse().ok()?, plain(second).parse().ok()?])
    };
    all.iter().map(pair).collect()
}
