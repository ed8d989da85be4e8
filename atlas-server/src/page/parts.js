// Requests, and the small parts that every view is made of.
// Catalog text only ever becomes text nodes: nothing here parses a string as HTML.

const SVG_TAGS = new Set(["svg", "g", "rect", "text", "path", "title", "svg:a"]);
const TIMEOUT_SECS = 60;

export function element(tag, attributes = {}, ...children) {
  const made = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag.replace("svg:", ""))
    : document.createElement(tag);
  Object.entries(attributes).forEach(([name, value]) => made.setAttribute(name, value));
  children.flat(Infinity).filter((child) => child != null && child !== false).forEach((child) => made.append(child));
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
  const [view, query] = location.hash.slice(1).split("?");
  const parameters = new URLSearchParams(query);
  parameters.set(name, value);
  return element("a", { href: `#${view}?${parameters}` }, label);
}

export function link(it, text = nameOf(it)) {
  const state = isDeleted(it) ? element("span", { class: "bad" }, " deleted") : isUnlinked(it) && element("span", { class: "faint" }, " (link removed)");
  return [element("a", { href: address(it.guid) }, text), state];
}

export function table(head, rows) {
  const row = (tag, cells) => element("tr", {}, cells.map((cell) => element(tag, {}, cell)));
  return element("table", {}, head && row("th", head), rows.map((cells) => row("td", cells)));
}

export function show(value, names = {}) {
  if (Array.isArray(value)) return value.flatMap((item, at) => [at > 0 && ", ", show(item, names)]);
  if (value?.guid && value.typeName) return link(value, value.displayText ?? names[value.guid] ?? value.guid);
  return typeof value === "object" ? JSON.stringify(value) : String(value);
}
