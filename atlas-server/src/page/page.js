// The views, and which of them the address asks for.

import { auditOf } from "./audit.js";
import { centreLineage, lineageOf } from "./lineage.js";
import { LoginNeeded, chips, element, isBlank, isDeleted, link, linkWith, nameOf, note, problem, request, section, show, table, time, unbroken } from "./parts.js";

const PAGE_SIZE = 50;
const FAILURES = 200;
const NO_LINEAGE = "ATLAS-404-00-011";

function paging(offset, size, total) {
  return element("p", {}, offset > 0 && linkWith("offset", Math.max(offset - size, 0), "Previous"), " ", offset + size < total && linkWith("offset", offset + size, "Next"));
}

async function searchView(parameters) {
  const [text, deleted, offset] = [parameters.get("text") ?? "", parameters.has("deleted"), Number(parameters.get("offset"))];
  // With no text, the page starts from the tables, or from anything if there are none.
  const find = (more) => request("v2/search/basic", { excludeDeletedEntities: !deleted, limit: PAGE_SIZE, offset, ...more });
  const tables = text.trim() ? null : await find({ typeName: "hive_table" });
  const found = tables?.approximateCount ? tables : await find({ query: text.trim().split(/\s+/).map((word) => `*${word}*`).join(" ") });
  const rows = (found.entities ?? []).map((it) => [link(it), it.typeName, chips(it.classificationNames)]);
  const title = `${found === tables ? "Hive tables" : "Entities"}: ${found.approximateCount}`;
  const nothing = note(text ? "Nothing matches." : "The catalog is empty. Emit an event, and reload.");
  return section(title, "", rows.length ? table(["Name", "Type", "Classifications"], rows) : nothing, paging(offset, PAGE_SIZE, found.approximateCount));
}

async function entityView(parameters) {
  const { entity, referredEntities } = await request(`v2/entity/guid/${encodeURIComponent(parameters.get("guid"))}`, { minExtInfo: true });
  const [lineage, audit] = await Promise.all([
    // Only data sets and processes have any.
    lineageOf(entity.guid, parameters).catch((error) => error.code !== NO_LINEAGE && problem(error)),
    auditOf(entity, parameters).catch(problem),
  ]);
  const { columns = [], partitionKeys = [], ...links } = entity.relationshipAttributes ?? {};
  const positionOf = (it) => it.attributes?.position ?? it.customAttributes?.position;
  const own = (list) => [list ?? []].flat().map((it) => referredEntities[it.guid] ?? it).sort((a, b) => positionOf(a) - positionOf(b));
  const columnRows = [...own(columns), ...own(partitionKeys)].map((it) => [
    link(it, it.attributes?.name ?? it.displayText),
    it.attributes?.type ?? it.attributes?.data_type,
    [chips(it.classifications?.map((tag) => tag.typeName)), it.attributes?.comment],
  ]);
  const fields = Object.entries({ ...entity.attributes, ...links, ...entity.customAttributes })
    .filter(([name, value]) => !isBlank(value) && !["columns", "partitionKeys", "qualifiedName"].includes(name) && !(/Time$/.test(name) && value === 0))
    .map(([name, value]) => [unbroken(name), /Time$/.test(name) && typeof value === "number" ? time(value) : show(value)]);
  const state = [isDeleted(entity) && "deleted", entity.isIncomplete && "a shell: only its name is known"].filter(Boolean);
  return [
    element("div", {},
      element("h1", {}, nameOf(entity)),
      element("p", {}, element("span", { class: "faint" }, `${entity.typeName} · ${entity.guid} `), element("span", { class: "bad" }, `${state.join(", ")} `),
        chips([...(entity.classifications ?? []).map((tag) => tag.typeName), ...(entity.labels ?? [])]))),
    lineage && section("Lineage", "", lineage),
    section("Attributes", columnRows.length ? "half" : "", table(null, fields)),
    columnRows.length > 0 && section("Columns", "half", table(["Name", "Type", "Notes"], columnRows)),
    section("Audit", "", audit),
  ];
}

async function failuresView(parameters, total) {
  const [offset, only] = [Number(parameters.get("offset")), Number(parameters.get("number"))];
  const failures = await request("admin/failures", only ? { offset: total - only, limit: 1 } : { offset });
  const rows = failures.map(({ time: ms, reason, message, length, number }) => {
    const shown = [...message].length;
    const rest = shown < length && note(`This is the first ${shown} of ${length} characters. `, linkWith("number", number, "Show all"));
    return [unbroken(time(ms)), [element("span", { class: "bad" }, reason), element("pre", {}, message), rest]];
  });
  if (!rows.length) return section("Hook messages that failed", "", note("None."));
  const range = !only && [note(`These are ${offset + 1} to ${offset + rows.length} of ${total}, the newest first.`), paging(offset, FAILURES, total)];
  return section("Hook messages that failed", "", range, table(["When", "Why, and the message"], rows));
}

function loginView() {
  const field = (name, type, label) => element("input", { name, type, placeholder: label, "aria-label": label, required: "" });
  const form = element("form", { id: "login" }, field("user", "text", "User"), field("password", "password", "Password"), element("button", {}, "Log in"));
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    sessionStorage.setItem("login", `${form.user.value}:${form.password.value}`);
    render();
  });
  return section(sessionStorage.getItem("login") ? "That login was refused" : "Log in", "", form);
}

let latest;

async function render() {
  const [view, query] = location.hash.slice(1).split("?");
  const [parameters, form, main] = [new URLSearchParams(query), document.querySelector("#search"), document.querySelector("main")];
  const own = (latest = {});
  // A slow answer must not replace a later view.
  const display = (content) => own === latest && main.replaceChildren(...element("div", {}, content).children);
  [form.text.value, form.deleted.checked] = [parameters.get("text") ?? "", parameters.has("deleted")];
  const waiting = setTimeout(() => display(note("Loading…")), 300);
  try {
    const total = (await request("admin/failures", { limit: 2 }))[0]?.number ?? 0;
    document.querySelector("#failures").textContent = `Failed messages (${total})`;
    display(await (view === "failures" ? failuresView : view === "entity" ? entityView : searchView)(parameters, total));
    centreLineage();
  } catch (error) {
    display(error instanceof LoginNeeded ? loginView() : section("That did not work", "", problem(error)));
  }
  clearTimeout(waiting);
}

document.querySelector("#search").addEventListener("submit", (event) => {
  event.preventDefault();
  const hash = `#search?${new URLSearchParams(new FormData(event.target))}`;
  if (hash === location.hash) render();
  else location.hash = hash;
});
addEventListener("hashchange", render);
render();
