// An entity's lineage as a graph. The server lays it out.

import { address, element, isDeleted, isUnlinked, linkWith, nameOf, note, request } from "./parts.js";

const DEPTH = 3;
const MOST = { boxes: 300, edges: 1000 };
const TEXT = { font: "13px system-ui, sans-serif", width: 240, line: 17, padding: 18 };
const pen = Object.assign(document.createElement("canvas").getContext("2d"), { font: TEXT.font });
const widthOf = (text) => pen.measureText(text).width;

/** Lines that fit a box. Of a very long name, the middle is left out. */
function wrap(text) {
  const [characters, lines] = [[...text], [""]];
  for (const character of characters.length > 120 ? [...characters.slice(0, 70), "…", ...characters.slice(-49)] : characters) {
    if (widthOf(lines.at(-1) + character) > TEXT.width) lines.push("");
    lines[lines.length - 1] += character;
  }
  return lines;
}

/** As in Atlas, lineage has the links that were removed, and only the entities tell which those are. */
async function removedLinks(guids) {
  const removed = new Set();
  for (let start = 0; start < guids.length; start += 50) {
    const { entities } = await request("v2/entity/bulk", [["minExtInfo", true], ...guids.slice(start, start + 50).map((guid) => ["guid", guid])]);
    const links = entities.flatMap(({ relationshipAttributes: all }) => [all?.inputs ?? [], all?.outputs ?? []].flat());
    links.filter(isUnlinked).forEach((it) => removed.add(it.relationshipGuid));
  }
  return removed;
}

function drawBox({ guid, entity, lines, kind, size: [width, height] }, [x, y], isBase) {
  const isProcess = /process|lineage|topology/i.test(entity.typeName);
  const kinds = [isBase && "base", isProcess && "process", isDeleted(entity) && "deleted"].filter(Boolean);
  const baseline = (row) => y - height / 2 + 2 + TEXT.line * (row + 1);
  return element("svg:a", { href: address(guid), class: kinds.join(" ") },
    element("title", {}, nameOf(entity)),
    element("rect", { x: x - width / 2, y: y - height / 2, width, height, rx: isProcess ? 18 : 6 }),
    lines.map((line, row) => element("text", { x, y: baseline(row) }, line)),
    element("text", { x, y: baseline(lines.length), class: "faint" }, kind));
}

function drawEdge(points, isRemoved) {
  const [[fromX, fromY], [x, y]] = points.slice(-2);
  const barb = (turn) => [Math.cos, Math.sin].map((along, axis) => [x, y][axis] - 8 * along(Math.atan2(y - fromY, x - fromX) + turn));
  const [middleX, middleY] = points[Math.floor(points.length / 2)];
  return element("g", { class: isRemoved ? "edge removed" : "edge" },
    element("path", { d: `M${points.join(" L")} M${barb(0.5)} L${x},${y} L${barb(-0.5)}` }),
    isRemoved && element("text", { x: middleX, y: middleY - 4, class: "faint" }, "removed"));
}

export async function lineageOf(base, parameters) {
  const depth = Number(parameters.get("depth")) || DEPTH;
  const [{ guidEntityMap: entities, relations }, further] = await Promise.all([depth, depth + 1].map((depth) => request(`v2/lineage/${base}`, { depth })));
  if (!relations.length) return note("None.");
  const guids = Object.keys(entities);
  if (guids.length > MOST.boxes || relations.length > MOST.edges) {
    return note(`${guids.length} entities are within ${depth} steps, which is too many to draw. `, depth > 1 && linkWith("depth", depth - 1, "Show less"));
  }
  const [removed, shown] = [await removedLinks(guids), new Set(relations.map((it) => it.relationshipId))];
  const goesOn = new Set(further.relations.filter((it) => !shown.has(it.relationshipId)).flatMap((it) => [it.fromEntityId, it.toEntityId]));
  const boxes = guids.map((guid) => {
    const [entity, lines] = [entities[guid], wrap(nameOf(entities[guid]))];
    const kind = [entity.typeName, isDeleted(entity) && "deleted", goesOn.has(guid) && "goes on…"].filter(Boolean).join(", ");
    const width = Math.ceil(Math.max(...[...lines, kind].map(widthOf))) + 2 * TEXT.padding;
    return { guid, entity, lines, kind, size: [width, (lines.length + 1) * TEXT.line + 12] };
  });
  // A link that was removed and made again is there twice.
  const edges = [...Map.groupBy(relations, (it) => `${it.fromEntityId} ${it.toEntityId}`).values()];
  const { centres, routes } = await request("admin/layout", {}, {
    sizes: boxes.map((box) => box.size),
    edges: edges.map(([it]) => [guids.indexOf(it.fromEntityId), guids.indexOf(it.toEntityId)]),
  });
  const [width, height] = [0, 1].map((axis) => 8 + Math.max(...boxes.map((box, at) => centres[at][axis] + box.size[axis] / 2), ...routes.flat().map((it) => it[axis])));
  const graph = element("svg", { width, height, role: "img", "aria-label": "Lineage" },
    edges.map((links, at) => drawEdge(routes[at], links.every((it) => removed.has(it.relationshipId)))),
    boxes.map((box, at) => drawBox(box, centres[at], box.guid === base)));
  const more = goesOn.size > 0 && note(`This is ${depth} steps each way, and there is more. `, linkWith("depth", depth + DEPTH, "Show further"));
  return [element("div", { class: "graph" }, graph), more];
}

/** Scrolls the graph, if there is one, to the entity that is open. */
export function centreLineage() {
  const [frame, box] = [document.querySelector(".graph"), document.querySelector(".graph .base rect")];
  if (!box) return;
  const { x, y, width, height } = box.getBBox();
  frame.scrollTo(x + (width - frame.clientWidth) / 2, y + (height - frame.clientHeight) / 2);
}
