// Building the page. Text only ever becomes text nodes, so users' text cannot become markup.

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value != null && value !== false) node.setAttribute(name, value);
  }
  node.append(...children.flat(2).filter((child) => child != null && child !== false));
  return node;
}

export const h = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

// Leaves the node alone when nothing changed, so that a selection or a click in progress survives.
export function show(node, ...children) {
  const fresh = h("div", {}, ...children);
  if (fresh.innerHTML !== node.innerHTML) node.replaceChildren(...fresh.childNodes);
}

export const card = (title, ...children) => h("section", { class: "card" }, title && h("h2", {}, title), ...children);
export const quiet = (text) => h("p", { class: "quiet" }, text);
export const badge = (state) => h("span", { class: `badge ${state}` }, state.replace("_", " "));
export const figure = (label, value) => h("div", { class: "figure" }, h("span", {}, label), h("strong", {}, value));

// A heading that begins with # is of a column of numbers.
export function table(headings, rows) {
  const kind = (at) => ({ class: headings[at].startsWith("#") ? "number" : null });
  const head = h("tr", {}, headings.map((text, at) => h("th", kind(at), text.replace("#", ""))));
  const body = rows.map((cells) => h("tr", {}, cells.map((cell, at) => h("td", kind(at), cell ?? "–"))));
  return h("div", { class: "scroll" }, h("table", {}, h("thead", {}, head), h("tbody", {}, body)));
}

export const amount = (value) =>
  value == null ? null : value.toLocaleString("en", value && value < 0.1 ? { maximumSignificantDigits: 2 } : { maximumFractionDigits: 2 });
export const moment = (time) =>
  new Date(time).toLocaleString(undefined, { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", second: "2-digit", hour12: false });

export function duration(seconds) {
  const whole = Math.max(0, Math.round(seconds));
  const parts = [[whole / 86400, "d"], [(whole / 3600) % 24, "h"], [(whole / 60) % 60, "m"], [whole % 60, "s"]];
  return parts.filter(([count]) => count >= 1).slice(0, 2).map(([count, unit]) => Math.floor(count) + unit).join(" ") || "0s";
}
