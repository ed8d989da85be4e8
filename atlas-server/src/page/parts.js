// Requests, and the small parts that every view is made of.
// Catalog text only ever becomes text nodes: nothing here parses a string as HTML.

const SVG_TAGS = new Set(["svg", "g", "rect", "text", "path", "title", "svg:a"]);
const TIMEOUT_SECS = 60;
const GUIDS_PER_REQUEST = 50;

export function element(tag, attributes = {}, ...children) {
  const made = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag.replace("svg:", ""))
    : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  for (const child of children.flat(Infinity)) {
    if (child != null && child !== false) made.append(child);
  }
  return made;
}

export class LoginNeeded extends Error {}

/** With a body, it is a POST. An error has Atlas's `code`, if there is one. */
export async function request(route, parameters = {}, body = null) {
  const login = new TextEncoder().encode(sessionStorage.getItem("login") ?? "admin:admin");
  const reply = await fetch(`api/atlas/${route}?${new URLSearchParams(parameters)}`, {
    headers: { Authorization: `Basic ${btoa(String.fromCharCode(...login))}`, "Content-Type": "application/json", "X-XSRF-HEADER": "page" },
    signal: AbortSignal.timeout(TIMEOUT_SECS * 1000),
    ...(body && { method: "POST", body: JSON.stringify(body) }),
  }).catch((error) => {
    throw new Error(error.name === "TimeoutError" ? `The server gave no answer in ${TIMEOUT_SECS} seconds.` : "The server cannot be reached.");
  });
  if (reply.status === 401) throw new LoginNeeded();
  if (reply.ok) return reply.json();
  const fault = await reply.json().catch(() => ({}));
  throw Object.assign(new Error(fault.errorMessage ?? fault.message ?? `HTTP ${reply.status} ${reply.statusText}`), { code: fault.errorCode });
}

/** `flag` is the parameter of Atlas that says what to leave out. */
export async function entitiesOf(guids, flag) {
  const found = [];
  for (let start = 0; start < guids.length; start += GUIDS_PER_REQUEST) {
    const wanted = guids.slice(start, start + GUIDS_PER_REQUEST).map((guid) => ["guid", guid]);
    const { entities } = await request("v2/entity/bulk", [[flag, true], ...wanted]);
    found.push(...entities);
  }
  return found;
}

export async function typeNames(filter) {
  const headers = await request("v2/types/typedefs/headers", filter);
  return headers.map((header) => header.name);
}

/** The address's fragment is `#view?parameters`. */
export function currentAddress() {
  const [view, query] = location.hash.slice(1).split("?");
  return { view, parameters: new URLSearchParams(query) };
}

export const asList = (value) => [value ?? []].flat();
export const nameOf = (it) => it.attributes?.qualifiedName ?? it.qualifiedName ?? it.displayText ?? it.guid;
export const isDeleted = (it) => [it.status, it.entityStatus].includes("DELETED");
export const isUnlinked = (it) => it.relationshipStatus === "DELETED";
export const isBlank = (value) => value == null || value === "" || (typeof value === "object" && !Object.keys(value).length);
export const address = (guid) => `#entity?${new URLSearchParams({ guid })}`;
export const time = (ms) => new Date(ms).toLocaleString();
export const unbroken = (text) => element("span", { class: "unbroken" }, text);
export const note = (...text) => element("p", { class: "faint" }, text);
export const problem = (error) => element("p", { class: "bad" }, error.message);
export const section = (title, kind, ...content) => element("section", { class: kind }, element("h2", {}, title), content);
export const chips = (names) => (names ?? []).map((name) => element("span", { class: "chip" }, name));

/** A link to this view with one parameter changed. */
export function linkWith(name, value, label) {
  const { view, parameters } = currentAddress();
  parameters.set(name, value);
  return element("a", { href: `#${view}?${parameters}` }, label);
}

export function link(entity, text = nameOf(entity)) {
  const anchor = element("a", { href: address(entity.guid) }, text);
  if (isDeleted(entity)) return [anchor, element("span", { class: "bad" }, " deleted")];
  if (isUnlinked(entity)) return [anchor, element("span", { class: "faint" }, " (link removed)")];
  return anchor;
}

export function table(head, rows) {
  const row = (tag, cells) => element("tr", {}, cells.map((cell) => element(tag, {}, cell)));
  return element("table", {}, head && row("th", head), rows.map((cells) => row("td", cells)));
}

export function show(value) {
  if (Array.isArray(value)) return value.map((item, index) => [index > 0 && ", ", show(item)]);
  if (value?.guid && value.typeName) return link(value, value.displayText ?? value.guid);
  if (typeof value === "object") return JSON.stringify(value);
  const text = String(value);
  return text.includes("\n") ? element("pre", {}, text) : text;
}

// These are the custom attributes in which a process has its tables' tests and its last run.
export const isTest = (name) => name.startsWith("test_");
export const isFailedTest = (name, value) => isTest(name) && value === "failed";
export const OUTCOME = "last_run_outcome";

export function showAttribute(name, value) {
  const isFailedRun = name === OUTCOME && ["FAIL", "ABORT"].includes(value);
  if (isFailedRun || isFailedTest(name, value)) return element("span", { class: "chip failed" }, value);
  return name.endsWith("Time") && typeof value === "number" && value !== 0 ? time(value) : show(value);
}
