// What each event changed in an entity and in its columns.

import { asList, element, isBlank, isUnlinked, link, linkWith, note, request, show, showAttribute, table, time, unbroken } from "./parts.js";

const ROWS = 100;
/** Of one event's links, or of its changed columns. */
const MAX_LISTED = 10;
const WRITES = ["ENTITY_CREATE", "ENTITY_UPDATE", "CUSTOM_ATTRIBUTE_UPDATE"];
const LINEAGE_LINKS = ["inputs", "outputs"];

const isLink = (value) => asList(value).some((item) => item?.guid);
const line = (name, ...content) => element("div", {}, `${name}: `, content);

/** The links as they were then, so without the state that they have now. */
function listLinks(links, names) {
  const listed = links.slice(0, MAX_LISTED).map(({ guid }) => link({ guid }, names[guid] ?? guid));
  const rest = links.length - listed.length;
  return [listed.map((item, index) => [index > 0 && ", ", item]), rest > 0 && ` and ${rest} more`];
}

/** The values that differ from `known`, which is brought up to date. */
function updateValues(known, values) {
  const changes = [];
  for (const [name, value] of Object.entries(values)) {
    const old = known.get(name);
    known.set(name, value);
    // Atlas fills in 0 and false for what was never set.
    const isStillUnset = isBlank(old) && (isBlank(value) || !value);
    if (isStillUnset || JSON.stringify(old) === JSON.stringify(value)) continue;
    const before = !isBlank(old) && [element("del", {}, show(old)), " → "];
    const after = element("ins", {}, isBlank(value) ? "none" : showAttribute(name, value));
    changes.push({ name, content: [before, after] });
  }
  return changes;
}

/** Custom attributes are written all at once, so one that is left out is removed. */
function updateCustomAttributes(known, values) {
  const changes = updateValues(known, values);
  for (const [name, old] of known) {
    if (Object.hasOwn(values, name)) continue;
    known.delete(name);
    changes.push({ name, content: ["removed ", element("del", {}, show(old))] });
  }
  return changes;
}

/** Gives only the removed inputs and outputs. The added ones are known by their times. */
function updateLineageLinks(known, links, names) {
  const changes = [];
  for (const name of LINEAGE_LINKS) {
    if (!links[name]) continue;
    const active = links[name].filter((item) => !isUnlinked(item));
    const guids = new Set(active.map((item) => item.guid));
    const removed = (known.get(name) ?? []).filter((old) => !guids.has(old.guid));
    known.set(name, active);
    if (removed.length) changes.push({ name, content: ["removed ", element("del", {}, listLinks(removed, names))] });
  }
  return changes;
}

/** Replays audits, oldest first. An audit holds the whole entity or only its changes, and either will do. */
class Replay {
  #states = new Map();

  constructor(names) {
    this.names = names;
  }

  /** Each change has a `name` and its `content`. */
  changesOf({ guid, action, details }) {
    if (!this.#states.has(guid)) this.#states.set(guid, { attributes: new Map(), custom: new Map(), links: new Map() });
    const known = this.#states.get(guid);
    const written = JSON.parse(details.slice(details.indexOf("{")));
    const values = Object.entries(written.attributes ?? {}).filter(([name, value]) => !isLink(value) && !LINEAGE_LINKS.includes(name));
    const changes = updateValues(known.attributes, Object.fromEntries(values));
    if (written.customAttributes) changes.push(...updateCustomAttributes(known.custom, written.customAttributes));
    changes.push(...updateLineageLinks(known.links, written.relationshipAttributes ?? {}, this.names));
    return action === "ENTITY_CREATE" ? [] : changes;
  }
}

/** The audits of one event have its time and its user. A second write to an entity is the next event, even in the same millisecond. */
function groupByEvent(audits) {
  const events = [];
  for (const audit of audits) {
    const key = `${audit.guid} ${audit.action}`;
    let event = events.at(-1);
    if (event?.time !== audit.time || event.user !== audit.user || event.writes.has(key)) {
      event = { time: audit.time, user: audit.user, audits: [], writes: new Set() };
      events.push(event);
    }
    event.audits.push(audit);
    if (WRITES.includes(audit.action)) event.writes.add(key);
  }
  return events;
}

function entityLines(audit, replay) {
  if (!WRITES.includes(audit.action)) return [element("div", {}, audit.details)];
  return replay.changesOf(audit).map(({ name, content }) => line(name, content));
}

/** One new or dropped column moves all those after it, so many moves are only counted. */
function columnLines(audits, replay) {
  const deleted = [];
  const moves = [];
  const others = [];
  for (const audit of audits) {
    const columnLine = (...content) => element("div", {}, "column ", link({ guid: audit.guid }, replay.names[audit.guid]), ", ", content);
    if (audit.action === "ENTITY_DELETE") {
      deleted.push({ guid: audit.guid });
    } else if (WRITES.includes(audit.action)) {
      for (const { name, content } of replay.changesOf(audit)) {
        const list = name === "position" ? moves : others;
        list.push(columnLine(`${name}: `, content));
      }
    } else {
      others.push(columnLine(audit.details));
    }
  }
  const lines = others.slice(0, MAX_LISTED);
  const folded = others.slice(MAX_LISTED);
  if (deleted.length) lines.unshift(line("columns", "deleted ", element("del", {}, listLinks(deleted, replay.names))));
  if (folded.length) lines.push(element("details", {}, element("summary", {}, `and ${folded.length} more`), folded));
  if (moves.length > MAX_LISTED) return [...lines, element("div", { class: "faint" }, `${moves.length} columns changed position`)];
  return [...lines, ...moves];
}

export async function auditOf(entity, parameters) {
  const { events: audits, linkTimes } = await request(`admin/history/${entity.guid}`);
  const links = Object.entries(entity.relationshipAttributes ?? {}).flatMap(([name, all]) => asList(all).map((item) => ({ name, ...item })));
  const names = Object.fromEntries(links.map((item) => [item.guid, item.displayText]));
  // An audit does not say which links its event made, but their times do.
  const linksByTime = Map.groupBy(links, (item) => linkTimes[item.relationshipGuid]);
  const replay = new Replay(names);
  const rows = [];
  for (const event of groupByEvent(audits)) {
    const own = event.audits.filter((audit) => audit.guid === entity.guid);
    const ofColumns = event.audits.filter((audit) => audit.guid !== entity.guid);
    const lines = own.flatMap((audit) => entityLines(audit, replay));
    for (const [name, added] of Map.groupBy(linksByTime.get(event.time) ?? [], (item) => item.name)) {
      lines.push(line(name, "added ", element("ins", {}, listLinks(added, names))));
    }
    linksByTime.delete(event.time);
    lines.push(...columnLines(ofColumns, replay));
    if (!lines.length && !own.length) continue;

    const actions = new Set((own.length ? own : ofColumns).map((audit) => audit.action));
    if (!lines.length && actions.has("ENTITY_UPDATE")) lines.push(element("span", { class: "faint" }, "a link or a column changed"));
    rows.push([unbroken(time(event.time)), unbroken(event.user), unbroken([...actions].join(", ")), lines]);
  }
  const count = Number(parameters.get("rows")) || ROWS;
  return [
    table(["When", "Who", "What", "Change"], rows.slice(-count).reverse()),
    rows.length > count && note(`These are the last ${count} of ${rows.length}. `, linkWith("rows", count + ROWS, "Show older")),
  ];
}
