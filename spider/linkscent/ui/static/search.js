// The Search view.

import { byId, countOf, el, onSubmit, redraw, values } from "./dom.js";
import { changes, resultCard } from "./pages.js";
import { latestOnly } from "./server.js";

const PAGE_SIZE = 20;
const form = byId("search-form");
const fetchHits = latestOnly("search");
let like = null;
let stale = false;
let limit = PAGE_SIZE;

export const show = () => stale && search();

export function focusQuery() {
  form.elements.query.focus();
  form.elements.query.select();
}

async function search() {
  const { query, method } = values(form);
  stale = false;
  if (!query.trim() && !like) return;
  const { hits, left_out } = await fetchHits({ query, method, limit, like: like ? [like.url] : [] });
  const snippet = (hit) => el("p", {}, hit.pieces.map((piece, index) => (index % 2 ? el("mark", {}, piece) : piece)));
  const verdict = (hit) => hit.verdict !== null && el("p", { class: "quiet" }, `Marked ${hit.verdict ? "good" : "bad"} for the whole collection.`);
  redraw(byId("hits"), hits.map((hit) => resultCard(hit, query, snippet(hit), !like && verdict(hit))));
  byId("more-hits").hidden = hits.length < limit || limit >= 1000;
  const which = like ? `like “${like.title || like.url}”` : `for “${query}”`;
  byId("search-state").textContent = [
    hits.length ? `The best ${countOf(hits.length, "page")} ${which}.` : `There is no page ${which}.`,
    hits.length ? (like ? "Marks here are for the whole collection." : "Mark some for this query, and search again.") : "",
    left_out ? `The running crawl's latest ${countOf(left_out, "page")} will be covered later.` : "",
  ].join(" ");
}

onSubmit(form, () => {
  if (form.elements.query.value.trim()) like = null;
  limit = PAGE_SIZE;
  return search();
});
form.elements.method.onchange = search;
changes.addEventListener("undo", () => (stale = true));
byId("more-hits").onclick = () => {
  limit = Math.min(1000, 2 * limit);
  return search();
};
changes.addEventListener("like", ({ detail }) => {
  like = detail;
  limit = PAGE_SIZE;
  form.elements.query.value = "";
  location.hash = "search";
  search().then(() => byId("hits").querySelector("button")?.focus());
});
