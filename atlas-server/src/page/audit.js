// What each event changed in an entity and in its columns.

import { element, isBlank, isUnlinked, link, linkWith, note, request, show, table, time, unbroken } from "./parts.js";

const ROWS = 100;
const LISTED_LINKS = 10;
const WRITES = ["ENTITY_CREATE", "ENTITY_UPDATE", "CUSTOM_ATTRIBUTE_UPDATE"];

const isLink = (value) => [value].flat().some((it) => it?.guid);
const change = (name, ...content) => element("div", {}, `${name}: `, content);

function someOf(links, names) {
  return [show(links.slice(0, LISTED_LINKS), names), links.length > LISTED_LINKS && ` and ${links.length - LISTED_LINKS} more`];
}

/** An audit holds the whole entity or only its changes. Either way, this gives what differs from `known`, and updates that. */
function changedValues({ action, details }, known, names) {
  const written = JSON.parse(details.slice(details.indexOf("{")));
  const links = ["inputs", "outputs"].map((name) => {
    const now = written.relationshipAttributes?.[name]?.filter((it) => !isUnlinked(it));
    const gone = now ? (known.get(name) ?? []).filter((old) => !now.some((it) => it.guid === old.guid)) : [];
    if (now) known.set(name, now);
    return gone.length > 0 && change(name, "removed ", element("del", {}, someOf(gone.map(({ guid, typeName }) => ({ guid, typeName })), names)));
  });
  const values = Object.entries({ ...written.attributes, ...written.customAttributes }).map(([name, value]) => {
    const old = known.get(name);
    if (isLink(value) || ["inputs", "outputs"].includes(name)) return false;
    known.set(name, value);
    if (action === "ENTITY_CREATE" || JSON.stringify(old) === JSON.stringify(value) || (isBlank(old) && (isBlank(value) || !value))) return false;
    return change(name, !isBlank(old) && [element("del", {}, show(old)), " → "], element("ins", {}, isBlank(value) ? "none" : show(value)));
  });
  return [...values, ...links].filter(Boolean);
}

export async function auditOf(entity, parameters) {
  const { events, linkTimes } = await request(`admin/history/${entity.guid}`);
  const links = Object.entries(entity.relationshipAttributes ?? {}).flatMap(([name, all]) => [all ?? []].flat().map((it) => ({ name, ...it })));
  const [names, madeAt] = [Object.fromEntries(links.map((it) => [it.guid, it.displayText])), Map.groupBy(links, (it) => linkTimes[it.relationshipGuid])];
  const states = new Map();
  const rows = events.flatMap((event) => {
    const known = states.get(event.guid) ?? states.set(event.guid, new Map()).get(event.guid);
    const changes = WRITES.includes(event.action) ? changedValues(event, known, names) : [event.details];
    const row = (...content) => [[...[time(event.time), event.user, event.action].map(unbroken), content]];
    if (event.guid !== entity.guid) {
      return changes.length ? row(element("div", {}, "column ", link({ guid: event.guid }, names[event.guid])), changes) : [];
    }
    // An audit does not say which links its event made, but their times do.
    const made = [...Map.groupBy(madeAt.get(event.time) ?? [], (it) => it.name)];
    madeAt.delete(event.time);
    changes.push(...made.map(([name, all]) => change(name, "added ", element("ins", {}, someOf(all.map(({ guid, typeName }) => ({ guid, typeName })), names)))));
    return row(changes.length || event.action === "ENTITY_CREATE" ? changes : element("span", { class: "faint" }, "a link or a column changed"));
  });
  const count = Number(parameters.get("rows")) || ROWS;
  return [
    table(["When", "Who", "What", "Change"], rows.slice(-count).reverse()),
    rows.length > count && note(`These are the last ${count} of ${rows.length}. `, linkWith("rows", count + ROWS, "Show older")),
  ];
}
