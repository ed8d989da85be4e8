// An entity's lineage as a graph. The server lays it out.

import { address, asList, element, entitiesOf, isDeleted, isUnlinked, linkWith, nameOf, note, request, typeNames } from "./parts.js";

const DEPTH = 3;
const MOST = { boxes: 300, edges: 1000 };
const TEXT = { font: "13px system-ui, sans-serif", width: 240, line: 17, padding: 18 };
/** How many characters are kept at each end of a very long name. */
const KEPT = { start: 70, end: 49 };
const ARROWHEAD = { length: 8, angle: 0.5 };
const MARGIN = 8;

const pen = Object.assign(document.createElement("canvas").getContext("2d"), { font: TEXT.font });
const widthOf = (text) => pen.measureText(text).width;
const isDrawable = ({ entities, relations }) => Object.keys(entities).length <= MOST.boxes && relations.length <= MOST.edges;

/** Lines that fit a box. Of a very long name, the middle is left out. */
function wrap(text) {
  let characters = [...text];
  if (characters.length > KEPT.start + 1 + KEPT.end) {
    characters = [...characters.slice(0, KEPT.start), "…", ...characters.slice(-KEPT.end)];
  }
  const lines = [""];
  for (const character of characters) {
    if (widthOf(lines.at(-1) + character) > TEXT.width) lines.push("");
    lines[lines.length - 1] += character;
  }
  return lines;
}

async function fetchLineage(guid, depth) {
  const { guidEntityMap, relations } = await request(`v2/lineage/${guid}`, { depth });
  return { entities: guidEntityMap, relations };
}

/** Atlas's lineage leaves out a job that only reads or only writes. This adds those of `base`, from its own links. */
function withOneSidedJobs(lineage, base) {
  const entities = { ...lineage.entities };
  const relations = [...lineage.relations];
  const known = new Set(relations.map((relation) => relation.relationshipId));
  const add = (job, from, to) => {
    if (known.has(job.relationshipGuid)) return;
    entities[base.guid] ??= base;
    entities[job.guid] ??= job;
    relations.push({ relationshipId: job.relationshipGuid, fromEntityId: from.guid, toEntityId: to.guid });
  };
  for (const writer of asList(base.relationshipAttributes?.outputFromProcesses)) add(writer, writer, base);
  for (const reader of asList(base.relationshipAttributes?.inputToProcesses)) add(reader, base, reader);
  return { entities, relations };
}

/** As in Atlas, lineage has the links that were removed, and only the entities tell which those are. */
async function removedLinks(guids) {
  const entities = await entitiesOf(guids, "minExtInfo");
  const links = entities.flatMap(({ relationshipAttributes: all }) => [...asList(all?.inputs), ...asList(all?.outputs)]);
  return new Set(links.filter(isUnlinked).map((removed) => removed.relationshipGuid));
}

/** The guids of the entities that have links in `further` which are not shown. */
function guidsWithMore(shown, further) {
  const shownIds = new Set(shown.relations.map((relation) => relation.relationshipId));
  const hidden = further.relations.filter((relation) => !shownIds.has(relation.relationshipId));
  return new Set(hidden.flatMap((relation) => [relation.fromEntityId, relation.toEntityId]));
}

/** A process's name may be its whole query, so the shorter of its two names is taken. */
function shortNameOf(process) {
  const name = process.displayText;
  const qualifiedName = nameOf(process);
  return name && name.length < qualifiedName.length ? name : qualifiedName;
}

function measureBox(entity, { isBase, isProcess, hasMore }) {
  const lines = wrap(isProcess ? shortNameOf(entity) : nameOf(entity));
  const caption = [entity.typeName, isDeleted(entity) && "deleted", hasMore && "goes on…"].filter(Boolean).join(", ");
  const width = Math.ceil(Math.max(...[...lines, caption].map(widthOf))) + 2 * TEXT.padding;
  const height = (lines.length + 1) * TEXT.line + 12;
  return { entity, isBase, isProcess, lines, caption, width, height };
}

function drawBox({ entity, isBase, isProcess, lines, caption, width, height }, [x, y]) {
  const classes = [isBase && "base", isProcess && "process", isDeleted(entity) && "deleted"].filter(Boolean);
  const baseline = (row) => y - height / 2 + 2 + TEXT.line * (row + 1);
  return element("svg:a", { href: address(entity.guid), class: classes.join(" ") },
    element("title", {}, nameOf(entity)),
    element("rect", { x: x - width / 2, y: y - height / 2, width, height, rx: isProcess ? 18 : 6 }),
    lines.map((line, row) => element("text", { x, y: baseline(row) }, line)),
    element("text", { x, y: baseline(lines.length), class: "faint" }, caption));
}

function drawEdge(points, isRemoved) {
  const [[fromX, fromY], [x, y]] = points.slice(-2);
  const direction = Math.atan2(y - fromY, x - fromX);
  const barb = (turn) => [x - ARROWHEAD.length * Math.cos(direction + turn), y - ARROWHEAD.length * Math.sin(direction + turn)];
  const [middleX, middleY] = points[Math.floor(points.length / 2)];
  return element("g", { class: isRemoved ? "edge removed" : "edge" },
    element("path", { d: `M${points.join(" L")} M${barb(ARROWHEAD.angle)} L${x},${y} L${barb(-ARROWHEAD.angle)}` }),
    isRemoved && element("text", { x: middleX, y: middleY - 4, class: "faint" }, "removed"));
}

async function drawGraph(boxes, relations) {
  const guids = boxes.map((box) => box.entity.guid);
  const removed = await removedLinks(guids);
  // A link that was removed and made again is there twice.
  const edges = [...Map.groupBy(relations, (relation) => `${relation.fromEntityId} ${relation.toEntityId}`).values()];
  const { centres, routes } = await request("admin/layout", {}, {
    sizes: boxes.map((box) => [box.width, box.height]),
    edges: edges.map(([first]) => [guids.indexOf(first.fromEntityId), guids.indexOf(first.toEntityId)]),
  });
  const corners = centres.map(([x, y], index) => [x + boxes[index].width / 2, y + boxes[index].height / 2]);
  const points = [...corners, ...routes.flat()];
  const width = MARGIN + Math.max(...points.map(([x]) => x));
  const height = MARGIN + Math.max(...points.map(([, y]) => y));
  const isRemoved = (edge) => edge.every((relation) => removed.has(relation.relationshipId));
  return element("svg", { width, height, role: "img", "aria-label": "Lineage" },
    edges.map((edge, index) => drawEdge(routes[index], isRemoved(edge))),
    boxes.map((box, index) => drawBox(box, centres[index])));
}

export async function lineageOf(base, parameters) {
  const depth = Number(parameters.get("depth")) || DEPTH;
  const [nearer, further] = await Promise.all([fetchLineage(base.guid, depth), fetchLineage(base.guid, depth + 1)]);
  const whole = withOneSidedJobs(nearer, base);
  if (!whole.relations.length) return note("None.");
  // Hundreds of queries that only read a table must not crowd out the rest.
  const shown = isDrawable(whole) || !nearer.relations.length ? whole : nearer;
  const entities = Object.values(shown.entities);
  if (!isDrawable(shown)) {
    const less = depth > 1 && linkWith("depth", depth - 1, "Show less");
    return note(`${entities.length} entities are within ${depth} steps, which is too many to draw. `, less);
  }
  const processTypes = new Set(["Process", ...(await typeNames({ supertype: "Process" }))]);
  const withMore = guidsWithMore(shown, further);
  const boxes = entities.map((entity) => measureBox(entity, {
    isBase: entity.guid === base.guid,
    isProcess: processTypes.has(entity.typeName),
    hasMore: withMore.has(entity.guid),
  }));
  return [
    element("div", { class: "graph" }, await drawGraph(boxes, shown.relations)),
    shown !== whole && note("The jobs that only read it or only write it are too many to draw. They are among its attributes."),
    withMore.size > 0 && note(`This is ${depth} steps each way, and there is more. `, linkWith("depth", depth + DEPTH, "Show further")),
  ];
}

/** Scrolls the graph, if there is one, to the entity that is open. */
export function centreLineage() {
  const box = document.querySelector(".graph .base rect");
  if (!box) return;
  const frame = box.closest(".graph");
  const { x, y, width, height } = box.getBBox();
  frame.scrollTo(x + (width - frame.clientWidth) / 2, y + (height - frame.clientHeight) / 2);
}
