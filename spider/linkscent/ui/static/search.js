// The Search view. Its state is a `query` or the URL of a page to be `like`, a `method` and a `limit`.

import { byId, countOf, el, redraw } from "./dom.js";
import { fill, onSubmit, values } from "./forms.js";
import { changes, resultCard } from "./pages.js";
import { latestOnly } from "./server.js";
import { amend, current, go, whenChanged } from "./state.js";

const PAGE_SIZE = 20;
const MAX_LIMIT = 1000;
const form = byId("search-form");
const hint = byId("search-state").textContent;
const fetchHits = latestOnly("search");

export const show = whenChanged(async (state) => {
  const { query = "", method = null } = state;
  const like = !query && state.like;
  const limit = Number(state.limit) || PAGE_SIZE;
  fill(form, state);
  fetchHits.cancel();
  if (!query && !like) return draw([], hint, limit);
  const { hits, left_out, like_titles, phrase } = await fetchHits({ query, method, limit, like: like ? [like] : [] }).catch((error) => {
    if (error.message) draw([], "", limit);
    throw error;
  });
  const which = like ? `like “${like_titles[0] || like}”` : `for “${query}”`;
  const scope = phrase ? `the crawl “${phrase}”` : "the whole collection";
  const summary = [
    hits.length ? `The best ${countOf(hits.length, "page")} ${which}.` : `There is no page ${which}.`,
    hits.length ? (like ? `Marks here are for ${scope}.` : "Mark some for this query, and search again.") : "",
    left_out ? `The running crawl's latest ${countOf(left_out, "page")} will be covered later.` : "",
  ];
  draw(hits.map((hit) => card(hit, query, scope)), summary.join(" "), limit);
  if (like && document.activeElement === document.body) byId("hits").querySelector("button")?.focus();
});

export function focusQuery() {
  form.elements.query.focus();
  form.elements.query.select();
}

function card(hit, query, scope) {
  const snippet = el("p", {}, hit.pieces.map((piece, index) => (index % 2 ? el("mark", {}, piece) : piece)));
  const verdict = query && hit.verdict !== null && el("p", { class: "quiet" }, `Marked ${hit.verdict ? "good" : "bad"} for ${scope}.`);
  return resultCard(hit, query, snippet, verdict);
}

function draw(cards, summary, limit) {
  redraw(byId("hits"), cards);
  byId("search-state").textContent = summary;
  byId("more-hits").hidden = cards.length < limit || limit >= MAX_LIMIT;
}

function search() {
  const { query, method } = values(form);
  show.expire(); // the same search again takes in new marks
  go("search", query.trim() ? { query: query.trim(), method } : { like: current().state.like, method });
}

onSubmit(form, search);
form.elements.method.onchange = search;
byId("more-hits").onclick = () => amend({ limit: Math.min(MAX_LIMIT, 2 * byId("hits").children.length) }, { replace: true });
changes.addEventListener("undo", show.expire);
