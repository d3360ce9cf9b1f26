// The Clusters view, where pages are selected and then marked as belonging together or apart.

import { button, byId, countOf, el, labelOf } from "./dom.js";
import { onSubmit, values } from "./forms.js";
import { showMessage } from "./messages.js";
import { changes, giveFeedback, pageButton } from "./pages.js";
import { latestOnly } from "./server.js";

const FIRST_SHOWN = 6;
const MORE_SHOWN = 30;
const form = byId("clusters-form");
const fetchClusters = latestOnly("clusters");
const picked = new Set();
let root = null;
let stale = true;

export const show = () => stale && load();

async function load() {
  root = await fetchClusters(values(form));
  stale = false;
  picked.clear();
  draw();
}

const leaves = (cluster) => (cluster.parts.length ? cluster.parts.flatMap(leaves) : [cluster]);

function draw() {
  if (!root) return;
  const asTree = byId("as-tree").checked;
  const card = (cluster) =>
    el("div", { class: "card" }, el("h3", {}, labelOf(cluster)), el("p", { class: "quiet" }, `${countOf(cluster.size, "page")}: ${cluster.words.slice(0, 5).join(", ")}`), members(cluster));
  byId("cluster-list").className = asTree ? "tree" : "";
  byId("cluster-list").replaceChildren(...(asTree ? [branch(root)] : leaves(root).sort((a, b) => a.number - b.number).map(card)));
  showPicked();
}

function branch(cluster) {
  const summary = el("summary", {}, `${cluster === root ? "All pages" : labelOf(cluster)} (${cluster.size.toLocaleString("en")})`);
  if (!cluster.parts.length) return el("details", { class: "card" }, summary, members(cluster));
  return el("details", { class: "branch", open: "" }, summary, el("div", {}, cluster.parts.map(branch)));
}

function members({ pages, size }) {
  const row = (page) => {
    const onchange = ({ target }) => {
      if (target.checked) picked.add(page.url);
      else picked.delete(page.url);
      showPicked();
    };
    return el("li", { class: "row" }, el("input", { type: "checkbox", checked: picked.has(page.url) && "", "aria-label": `Pick ${page.title || page.url}`, onchange }), pageButton(page));
  };
  const list = el("ol", {}, pages.slice(0, FIRST_SHOWN).map(row));
  const more = button("Show more", "small", () => {
    const shown = list.children.length;
    list.append(...pages.slice(shown, shown + MORE_SHOWN).map(row));
    list.children[shown].firstChild.focus();
    if (list.children.length < pages.length) return;
    more.replaceWith(el("p", { class: "quiet" }, size > pages.length && "`linkscent clusters --format jsonl` lists the rest."));
  });
  return el("div", {}, list, pages.length > FIRST_SHOWN && more);
}

function showPicked() {
  byId("picked").textContent = picked.size ? `${countOf(picked.size, "page")} picked.` : "Pick two pages to correct the clusters.";
  byId("together").disabled = picked.size < 2;
  byId("apart").disabled = picked.size !== 2;
}

for (const kind of ["together", "apart"]) {
  byId(kind).onclick = async () => {
    await giveFeedback({ kind, pages: [...picked] });
    await load();
    byId("cluster-list").querySelector("input, summary").focus({ preventScroll: true });
    showMessage(`Those pages are now ${kind}. You can undo it under Feedback.`);
  };
}
onSubmit(form, load);
byId("as-tree").onchange = draw;
changes.addEventListener("change", () => (stale = true));
