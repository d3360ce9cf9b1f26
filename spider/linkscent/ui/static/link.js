// The Link view: a pasted text, its segments, and links to accept or reject.

import { byId, countOf, el, labelOf, percent } from "./dom.js";
import { onSubmit, values } from "./forms.js";
import { showMessage } from "./messages.js";
import { latestOnly } from "./server.js";

const form = byId("link-form");
const fetchLinks = latestOnly("link");
const rejected = new Set();
let draft = null;

export function show() {}

async function update() {
  byId("copy").disabled = true;
  const response = await fetchLinks({ ...draft, rejected: [...rejected] });
  byId("linked").value = response.result;
  byId("copy").disabled = false;
  return response.segments;
}

function segment({ pieces, ...labels }) {
  const choices = el("ul");
  const prose = pieces.map((piece) => {
    if (!piece.url) return piece.text;
    const anchor = el("mark", { title: piece.url }, piece.text);
    const onchange = ({ target }) => {
      if (target.checked) rejected.delete(piece.start);
      else rejected.add(piece.start);
      anchor.className = target.checked ? "" : "rejected";
      return update();
    };
    const choice = el("label", { class: "check", title: piece.url }, el("input", { type: "checkbox", checked: "", onchange }), `${piece.text} → ${piece.title || piece.url}`);
    choices.append(el("li", { class: "row" }, choice, el("span", { class: "score" }, percent(piece.score))));
    return anchor;
  });
  prose.push(prose.pop().trimEnd());
  return el("div", { class: "card segment" }, el("h3", {}, labelOf(labels)), el("p", { class: "prose" }, prose), choices);
}

onSubmit(form, async () => {
  draft = values(form);
  rejected.clear();
  byId("segments").replaceChildren();
  byId("linked").value = byId("link-state").textContent = "";
  const segments = await update();
  const links = segments.flatMap(({ pieces }) => pieces).filter((piece) => piece.url).length;
  const advice = links ? "Untick a link to leave it out." : "A lower probability may find some.";
  byId("segments").replaceChildren(...segments.map(segment));
  byId("link-state").textContent = `${countOf(segments.length, "segment")} and ${countOf(links, "link")}. ${advice}`;
});
byId("copy").onclick = async () => {
  await navigator.clipboard.writeText(byId("linked").value);
  showMessage("Copied.");
};
