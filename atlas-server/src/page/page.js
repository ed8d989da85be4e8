// The views, and which of them the address asks for.

import { auditOf } from "./audit.js";
import { centreLineage, lineageOf } from "./lineage.js";
import {
  LoginNeeded, OUTCOME, asList, chips, currentAddress, element, entitiesOf, isBlank, isDeleted, isFailedTest, isTest, isUnlinked,
  link, linkWith, nameOf, note, problem, request, section, showAttribute, table, time, typeNames, unbroken,
} from "./parts.js";

const PAGE_SIZE = 50;
const FAILURES = 200;
const MAX_WRITERS = 10;
const LOADING_DELAY_MS = 300;
const NO_LINEAGE = "ATLAS-404-00-011";
/** The attributes that have a place of their own. */
const SHOWN_APART = ["columns", "partitionKeys", "qualifiedName"];

const isTableType = (name) => /(^|_)(table|view)$/i.test(name);
const isColumnType = (name) => /(^|_)column(_lineage)?$/i.test(name);
const tagsOf = (entity) => asList(entity.classifications).map((tag) => tag.typeName);

function paging(offset, size, total) {
  const previous = offset > 0 && linkWith("offset", Math.max(offset - size, 0), "Previous");
  const next = offset + size < total && linkWith("offset", offset + size, "Next");
  return element("p", {}, previous, " ", next);
}

/** One page of the hits of several groups of types, one group after another. */
async function searchInOrder(groups, search, offset) {
  const found = { entities: [], total: 0 };
  for (const types of groups.filter((group) => group.length)) {
    const { entities = [], approximateCount } = await request("v2/search/basic", {}, {
      ...search,
      typeName: types.join(","),
      includeSubTypes: false,
      offset: Math.max(offset - found.total, 0),
      limit: PAGE_SIZE,
    });
    found.entities.push(...entities.slice(0, PAGE_SIZE - found.entities.length));
    found.total += approximateCount;
  }
  return found;
}

async function searchView(parameters) {
  const text = (parameters.get("text") ?? "").trim();
  const offset = Number(parameters.get("offset")) || 0;
  const search = { excludeDeletedEntities: !parameters.has("deleted") };
  if (text) search.query = text.split(/\s+/).map((word) => `*${word}*`).join(" ");

  const types = await typeNames({ type: "entity" });
  const tables = types.filter(isTableType);
  const columns = types.filter(isColumnType);
  const others = types.filter((name) => !isTableType(name) && !isColumnType(name));
  // With no text, the page starts from the tables, or from anything if there are none.
  if (!text) {
    const found = await searchInOrder([tables], search, offset);
    if (found.total) return hitsSection("Tables", found, offset);
  }
  // A table's name is also in the name of each of its columns, which would bury it.
  const found = await searchInOrder([tables, others, columns], search, offset);
  if (found.total) return hitsSection("Entities", found, offset);
  return section("Entities: 0", "", note(text ? "Nothing matches." : "The catalog is empty. Emit an event, and reload."));
}

function hitsSection(title, { entities, total }, offset) {
  const rows = entities.map((entity) => [link(entity), entity.typeName, chips(entity.classificationNames)]);
  return section(`${title}: ${total}`, "", table(["Name", "Type", "Classifications"], rows), paging(offset, PAGE_SIZE, total));
}

/** The processes that hold a data set's SQL and tests: its newest writers, and the one for tests alone if it has no writer. */
function jobsOf({ relationshipAttributes: links }) {
  const active = (list) => asList(list).filter((job) => !isUnlinked(job));
  const writers = active(links?.outputFromProcesses).slice(-MAX_WRITERS).reverse();
  const checks = active(links?.inputToProcesses).filter((job) => nameOf(job).startsWith("checks:"));
  return entitiesOf([...writers, ...checks].map((job) => job.guid), "ignoreRelationships");
}

function describeJob(job) {
  // A plain process has its SQL at the end of its description.
  const sql = job.attributes.queryText || job.attributes.description;
  const results = Object.entries(job.customAttributes ?? {}).filter(([name]) => name === OUTCOME || isTest(name));
  if (!sql && !results.length) return null;
  return element("div", { class: "job" },
    element("h3", {}, link(job, job.attributes.name)),
    Boolean(sql) && element("pre", {}, sql),
    results.length > 0 && table(null, results.map(([name, value]) => [name, showAttribute(name, value)])));
}

function failedTestsChip(job) {
  const count = Object.entries(job.customAttributes ?? {}).filter(([name, value]) => isFailedTest(name, value)).length;
  return count > 0 && element("span", { class: "chip failed" }, `${count} failed ${count === 1 ? "test" : "tests"} in ${job.attributes.name}`);
}

function heading(entity, jobs) {
  const states = [isDeleted(entity) && "deleted", entity.isIncomplete && "a shell: only its name is known"].filter(Boolean);
  return element("div", {},
    element("h1", {}, nameOf(entity)),
    element("p", {},
      element("span", { class: "faint" }, `${entity.typeName} · ${entity.guid} `),
      element("span", { class: "bad" }, `${states.join(", ")} `),
      chips([...tagsOf(entity), ...asList(entity.labels)]),
      [entity, ...jobs].map(failedTestsChip)));
}

function attributeRows(entity) {
  const values = { ...entity.attributes, ...entity.relationshipAttributes, ...entity.customAttributes };
  const isUnset = (name, value) => isBlank(value) || (name.endsWith("Time") && value === 0);
  const shown = Object.entries(values).filter(([name, value]) => !isUnset(name, value) && !SHOWN_APART.includes(name));
  return shown.map(([name, value]) => [unbroken(name), showAttribute(name, value)]);
}

function columnRows({ relationshipAttributes: links }, referredEntities) {
  const positionOf = (column) => column.attributes?.position ?? column.customAttributes?.position;
  const inOrder = (list) => asList(list).map((column) => referredEntities[column.guid] ?? column).sort((a, b) => positionOf(a) - positionOf(b));
  return [...inOrder(links?.columns), ...inOrder(links?.partitionKeys)].map((column) => [
    link(column, column.attributes?.name ?? column.displayText),
    column.attributes?.type ?? column.attributes?.data_type,
    [chips(tagsOf(column)), column.attributes?.comment],
  ]);
}

async function entityView(parameters) {
  const { entity, referredEntities } = await request(`v2/entity/guid/${encodeURIComponent(parameters.get("guid"))}`, { minExtInfo: true });
  const [lineage, audit, jobs] = await Promise.all([
    // Only data sets and processes have any.
    lineageOf(entity, parameters).catch((error) => error.code !== NO_LINEAGE && problem(error)),
    auditOf(entity, parameters).catch(problem),
    jobsOf(entity),
  ]);
  const described = jobs.map(describeJob).filter(Boolean);
  const columns = columnRows(entity, referredEntities);
  return [
    heading(entity, jobs),
    lineage && section("Lineage", "", lineage),
    described.length > 0 && section("SQL and tests", "", described),
    section("Attributes", columns.length ? "half" : "", table(null, attributeRows(entity))),
    columns.length > 0 && section("Columns", "half columns", table(["Name", "Type", "Notes"], columns)),
    section("Audit", "", audit),
  ];
}

async function failuresView(parameters, total) {
  const offset = Number(parameters.get("offset"));
  const only = Number(parameters.get("number"));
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

function viewNamed(name) {
  if (name === "failures") return failuresView;
  return name === "entity" ? entityView : searchView;
}

async function countFailures() {
  // With a limit of 1, the server would send the whole message.
  const [newest] = await request("admin/failures", { limit: 2 });
  return newest?.number ?? 0;
}

let renderCount = 0;

async function render() {
  const { view, parameters } = currentAddress();
  const number = ++renderCount;
  const display = (content) => {
    // A slow answer must not replace a later view.
    if (number === renderCount) document.querySelector("main").replaceChildren(...element("div", {}, content).children);
  };
  const form = document.querySelector("#search");
  form.text.value = parameters.get("text") ?? "";
  form.deleted.checked = parameters.has("deleted");
  const waiting = setTimeout(() => display(note("Loading…")), LOADING_DELAY_MS);
  try {
    const failureCount = await countFailures();
    document.querySelector("#failures").textContent = `Failed messages (${failureCount})`;
    display(await viewNamed(view)(parameters, failureCount));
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
for (const anchor of document.querySelectorAll("header a")) {
  // A link to the address that is open causes no `hashchange`.
  anchor.addEventListener("click", () => {
    if (anchor.href === location.href) render();
  });
}
addEventListener("hashchange", render);
render();
