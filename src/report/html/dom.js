// Makes elements. Strings become text nodes, so nothing from a source file is ever parsed as markup.

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  for (const child of children.flat(Infinity)) if (child) node.append(child);
  return node;
}

const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const byId = (id) => document.getElementById(id);

function replace(id, ...children) {
  byId(id).replaceChildren();
  fill(byId(id), {}, children);
}

const figure = (number) => number.toLocaleString("en");
const plural = (number, noun) => `${figure(number)} ${noun}${number === 1 ? "" : "s"}`;
const prose = (text) => text.split("`").map((part, index) => (index % 2 ? html("code", {}, part) : part));
const place = (at) => html("span", { class: "place" }, `${at.path}:${at.line}`);

/** A map from each key to its items, in the order in which they come. `keysOf` gives a list. */
function grouped(items, keysOf) {
  const groups = new Map();
  for (const item of items) {
    for (const key of keysOf(item)) {
      if (!groups.has(key)) groups.set(key, []);
      groups.get(key).push(item);
    }
  }
  return groups;
}
