// The Crawl view: how a crawl stands, and its best pages. Its state is a `phrase`, `all` and a `limit`.

import { drawForm, fillForm, onChange } from "./crawl-form.js";
import { drawCurve } from "./curve.js";
import { byId, countOf, el, percent, redraw } from "./dom.js";
import { offerDownload } from "./download.js";
import { changes, resultCard } from "./pages.js";
import { shortPath } from "./path.js";
import { LostServerError, describeStage, post, postWithProgress } from "./server.js";
import { amend, go } from "./state.js";

const PAGE_SIZE = 20;
const MAX_LIMIT = 1000;
const MIN_POLL_MS = 500;
const RETRY_MS = 1500;
let state = {};
let status = null;
let shownPages = "";
let isOtherPhrase = false;
let turn = 0;
let timer;

export function show(given) {
  isOtherPhrase ||= given.phrase !== state.phrase;
  state = given;
  return refresh();
}

// After a mark the list is kept, so that a page doesn't vanish from under the pointer.
export async function refresh({ keepList } = {}) {
  clearTimeout(timer);
  const [ownTurn, started] = [++turn, performance.now()];
  const limit = Number(state.limit) || PAGE_SIZE;
  const latest = await post("status", { phrase: state.phrase, limit, all_pages: Boolean(state.all) }).catch((error) => error);
  if (ownTurn !== turn) return;
  if (latest instanceof Error) return showFailure(latest);
  if (!status || isOtherPhrase) fillForm(latest, { isFirst: !status });
  if (status && status.pages !== latest.pages) changes.dispatchEvent(new Event("change"));
  [status, isOtherPhrase] = [latest, false];
  drawForm(status);
  drawState(status.stage ? describeStage(status.stage) : status.state, status.problems, status.notes);
  drawFigures();
  drawPages(limit, keepList);
  // A large crawl is slow to summarise, so it is polled less often.
  if (status.running || status.runs_elsewhere) timer = setTimeout(refresh, Math.max(MIN_POLL_MS, 4 * (performance.now() - started)));
  await offerDownload({ phrase: status.phrase || null, all_pages: Boolean(state.all) || !status.phrase }, status.pages > 0);
}

// The page goes on asking, and so recovers by itself when the server or its database is back.
function showFailure(error) {
  drawForm(null);
  drawState("", [error.message], []);
  if (error instanceof LostServerError || status?.running) timer = setTimeout(refresh, RETRY_MS);
}

function drawState(text, problems, notes) {
  if (byId("crawl-state").textContent !== text) byId("crawl-state").textContent = text;
  byId("crawl-problems").replaceChildren(...problems.map((problem) => el("li", {}, problem)));
  byId("crawl-notes").replaceChildren(...notes.map((note) => el("li", {}, note)));
}

function drawFigures() {
  const [requests, found] = status.curve.at(-1) ?? [0, 0];
  byId("database").textContent = `${status.db} · ${countOf(status.pages, "page")}`;
  byId("requests").textContent = requests.toLocaleString("en");
  byId("on-topic").textContent = found.toLocaleString("en");
  byId("harvest").textContent = requests ? percent((found - status.curve[0][1]) / requests) : "–";
  byId("stored").textContent = status.pages.toLocaleString("en");
  drawCurve(status.curve, Math.max(requests, status.max_pages) || 100, found);
  const choice = byId("phrases");
  if (String([...choice.options].map(({ value }) => value)) !== String(status.phrases)) {
    choice.replaceChildren(...status.phrases.map((phrase) => el("option", { value: phrase }, phrase)));
  }
  choice.value = status.phrase;
  choice.parentNode.hidden = status.phrases.length < 2;
}

function drawPages(limit, keepList) {
  const markedFor = status.phrase === status.phrases[0] ? "" : status.phrase; // a mark is otherwise for the latest crawl
  const listed = JSON.stringify([markedFor, status.best]);
  if (!keepList && listed !== shownPages) {
    redraw(byId("found"), status.best.map((page) => resultCard(page, markedFor, el("p", {}, page.passage), shortPath(page.path), explanation(page))));
  }
  shownPages = keepList ? "" : listed;
  byId("all-pages").checked = Boolean(state.all);
  byId("more-found").hidden = status.best.length < limit || limit >= MAX_LIMIT;
}

function explanation({ url, path }) {
  const text = el("pre", { class: "prose" });
  const details = el("details", {}, el("summary", {}, "Why this page"), text);
  details.ontoggle = async () => {
    if (details.open) text.textContent = (await postWithProgress("why", { url, phrase: status.phrase })).lines.join("\n").trim();
  };
  return path.length > 0 && details;
}

// A crawl that starts becomes the latest, and its form is already as the user wants it.
onChange(() => {
  if (!state.phrase) return refresh();
  state = { all: state.all };
  go("crawl", state);
});
byId("phrases").onchange = ({ target }) => amend({ phrase: target.selectedIndex ? target.value : "", limit: "" });
byId("all-pages").onchange = ({ target }) => amend({ all: target.checked && 1 }, { replace: true });
byId("more-found").onclick = () => amend({ limit: Math.min(MAX_LIMIT, 2 * status.best.length) }, { replace: true });
changes.addEventListener("remark", () => refresh({ keepList: true }));
new ResizeObserver(() => status && drawFigures()).observe(byId("curve").parentNode);
