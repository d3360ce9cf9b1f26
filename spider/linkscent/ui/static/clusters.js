// The Clusters view, where pages are picked and then marked as belonging together or apart.
// Its state is a `query` and a `count`, whether to draw a `tree`, a name to `find`, and the URLs that are `picked`.

import { oneAtATime } from "./actions.js";
import { button, byId, countOf, el, labelOf, redraw } from "./dom.js";
import { fill, onSubmit, values } from "./forms.js";
import { expireOnChange, giveFeedback, pageButton } from "./pages.js";
import { latestOnly } from "./server.js";
import { amend, current, listOf, toggled, whenChanged } from "./state.js";

const FIRST_SHOWN = 6;
const MORE_SHOWN = 30;
const form = byId("clusters-form");
const fetchClusters = latestOnly("clusters");
const titles = new Map(); // of every page seen, since a picked one may be outside the next query's clusters
let root = null;

const leaves = (cluster) => (cluster.parts.length ? cluster.parts.flatMap(leaves) : [cluster]);
const pageAt = (url) => ({ url, title: titles.get(url) });
const picked = () => listOf(current().state.picked);
const pick = (url, isPicked) => amend({ picked: toggled(current().state.picked, url, isPicked) }, { replace: true });
const simplified = (text) => text.normalize("NFD").replace(/[\u0300-\u036f]/g, "").toLowerCase();

export async function show({ query, count }) {
  drawState();
  await load({ query, count });
}

const load = whenChanged(async ({ query = "", count }) => {
  fill(form, { query, count });
  byId("pair-outcome").replaceChildren();
  root = await fetchClusters(values(form));
  for (const page of leaves(root).flatMap((cluster) => cluster.pages)) titles.set(page.url, page.title);
  drawClusters.expire();
  drawState();
});

function drawState() {
  const { view, state: { tree, find = "" } } = current();
  if (view !== "clusters") return;
  byId("as-tree").checked = Boolean(tree);
  byId("find-page").value = find;
  if (root) drawClusters({ tree, find });
  drawPicked();
}

const drawClusters = whenChanged(({ tree, find }) => {
  const words = simplified(find).split(/\s+/).filter(Boolean);
  const isFound = (page) => words.every((word) => simplified(page.title || page.url).includes(word)) || page.url === find.trim();
  const found = new Map(leaves(root).map((cluster) => [cluster, cluster.pages.filter(isFound)]));
  const hasFound = (cluster) => leaves(cluster).some((leaf) => found.get(leaf).length);
  const card = (cluster) =>
    el("div", { class: "card" }, el("h3", {}, labelOf(cluster)), el("p", { class: "quiet" }, `${countOf(cluster.size, "page")}: ${cluster.words.slice(0, 5).join(", ")}`), members(found.get(cluster)));
  const branch = (cluster) => {
    const summary = el("summary", {}, `${cluster === root ? "All pages" : labelOf(cluster)} (${cluster.size.toLocaleString("en")})`);
    if (!cluster.parts.length) return el("details", { class: "card", open: words.length > 0 && "" }, summary, members(found.get(cluster)));
    return el("details", { class: "branch", open: "" }, summary, el("div", {}, cluster.parts.filter(hasFound).map(branch)));
  };
  const shown = tree ? [root].filter(hasFound).map(branch) : leaves(root).filter(hasFound).sort((a, b) => a.number - b.number).map(card);
  byId("cluster-list").className = tree ? "tree" : "";
  redraw(byId("cluster-list"), shown.length ? shown : [el("p", { class: "quiet" }, `No page in these clusters has “${find.trim()}” in its name.`)]);
});

function members(pages) {
  const row = (page) => {
    const onchange = ({ target }) => pick(page.url, target.checked);
    const box = el("input", { type: "checkbox", value: page.url, checked: picked().includes(page.url) && "", "aria-label": `Pick ${page.title || page.url}`, onchange });
    return el("li", { class: "row" }, box, pageButton(page));
  };
  const list = el("ol", {}, pages.slice(0, FIRST_SHOWN).map(row));
  const more = button("Show more", "small", () => {
    const shown = list.children.length;
    list.append(...pages.slice(shown, shown + MORE_SHOWN).map(row));
    list.children[shown].firstChild.focus();
    more.hidden = list.children.length === pages.length;
  });
  return el("div", {}, list, pages.length > FIRST_SHOWN && more);
}

function drawPicked() {
  const urls = picked();
  const chip = (url) => button(`${titles.get(url) || url} ×`, "small chip", () => pick(url, false), { "aria-label": `Unpick ${titles.get(url) || url}` });
  byId("picked").replaceChildren(...(urls.length ? urls.map(chip) : ["Pick two pages to correct the clusters."]));
  for (const box of byId("cluster-list").querySelectorAll("input")) box.checked = urls.includes(box.value);
  byId("together").disabled = urls.length < 2;
  byId("apart").disabled = urls.length !== 2;
}

async function pair(kind) {
  const urls = picked();
  await giveFeedback({ kind, pages: urls });
  if (current().view !== "clusters") return;
  const { query, count } = current().state;
  await load({ query, count });
  amend({ picked: "", find: "" }, { replace: true });
  const clusters = urls.map((url) => leaves(root).find((cluster) => cluster.pages.some((page) => page.url === url)));
  const row = (url, index) => el("li", {}, pageButton(pageAt(url)), clusters[index] ? ` is in “${labelOf(clusters[index])}”.` : " isn't in these clusters.");
  byId("pair-outcome").replaceChildren(el("p", {}, `${outcome(kind, clusters)} You can undo it under Feedback.`), el("ul", {}, urls.map(row)));
  byId("pair-outcome").focus();
}

// `clusters` has each page's cluster, if it is in one.
function outcome(kind, clusters) {
  if (!clusters.every(Boolean)) return `Saved. They will be ${kind} in clusters that include them.`;
  const areTogether = new Set(clusters).size === 1;
  if (areTogether === (kind === "together")) return `They are now ${kind}.`;
  const reason = leaves(root).length === 1 ? "there is only one cluster" : "your other pairs need more clusters";
  return `Saved, but they are still ${areTogether ? "together" : "apart"}, because ${reason}.`;
}

const pairOnce = oneAtATime(pair);
for (const kind of ["together", "apart"]) byId(kind).onclick = () => pairOnce(kind);
onSubmit(form, () => {
  load.expire();
  amend(values(form));
});
byId("as-tree").onchange = ({ target }) => amend({ tree: target.checked && "yes" }, { replace: true });
byId("find-page").oninput = ({ target }) => amend({ find: target.value }, { replace: true });
expireOnChange("clusters", load);
