// Helpers that build elements. Text reaches the page only as text nodes and attribute values, never as markup.

import { oneAtATime } from "./actions.js";

export const byId = (id) => document.getElementById(id);
export const countOf = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
export const percent = (share) => `${(100 * share).toFixed(share < 0.1 ? 1 : 0)}%`;

// The label of a topic, a cluster or a segment.
export const labelTerms = ({ keyphrases, words }) => (keyphrases.length ? keyphrases : words.slice(0, 4));
export const labelOf = (group) => labelTerms(group).join(", ");

function populate(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node[name] = value;
    else if (value !== false) node.setAttribute(name, value);
  }
  node.append(...children.flat().filter((child) => child || child === 0));
  return node;
}

export const el = (tag, attributes = {}, ...children) => populate(document.createElement(tag), attributes, children);

export const svg = (tag, attributes, ...children) =>
  populate(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const button = (label, style, onclick, attributes = {}) => el("button", { type: "button", class: style, onclick: oneAtATime(onclick), ...attributes }, label);

export function address(url) {
  const isWeb = /^https?:\/\//.test(url);
  return el("p", { class: "address" }, isWeb ? el("a", { href: url, target: "_blank", rel: "noreferrer" }, url) : url);
}

// Replaces a list's items, and gives the focus back to the control with the same data-key.
export function redraw(list, items) {
  const key = list.contains(document.activeElement) && document.activeElement.dataset.key;
  list.replaceChildren(...items);
  if (key) [...list.querySelectorAll("[data-key]")].find((node) => node.dataset.key === key)?.focus({ preventScroll: true });
}
