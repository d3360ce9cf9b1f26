// The Link view: a pasted text, its segments, and links to accept or reject.
// Its state is a `format`, a `threshold` and the URLs of the `rejected` links. The tab remembers the text.

import { oneAtATime } from "./actions.js";
import { byId, countOf, el, labelOf, percent, redraw } from "./dom.js";
import { fill, onSubmit, remember, values } from "./forms.js";
import { UserError, showMessage } from "./messages.js";
import { latestOnly } from "./server.js";
import { amend, current, listOf, toggled, whenChanged } from "./state.js";

const form = byId("link-form");
const result = byId("linked");
const hint = byId("link-state").textContent;
const remembered = remember(form);
const fetchLinks = latestOnly("link");
let loading;

export const show = whenChanged((state) => (loading = load(state)));

async function load(state) {
  if (!form.elements.text.value) remembered.restore(); // a very long text may not have been remembered
  const { text } = values(form);
  fill(form, { ...state, text });
  discardResult();
  if (!text) return draw([], hint);
  const response = await fetchLinks({ ...values(form), rejected: listOf(state.rejected) }).catch((error) => {
    if (error.message) draw([], "");
    throw error;
  });
  result.value = response.result;
  draw(response.segments, summary(response));
}

// So that what is copied is never of an earlier text.
function discardResult() {
  fetchLinks.cancel();
  result.value = "";
}

function findLinks(changed = {}) {
  const { format, threshold } = values(form);
  show.expire();
  amend({ format, threshold, ...changed }, { replace: true });
}

function summary({ segments, format, has_unread_parts }) {
  const name = [...form.elements.format].find((option) => option.value === format)?.text ?? format;
  const links = segments.flatMap(({ pieces }) => pieces).filter((piece) => piece.url).length;
  const unread = "Code and markup aren't linked, and in Markdown nor are indented lines and HTML blocks. If your prose is in those, choose another format.";
  const advice = links ? "Untick a link to leave it out." : segments.length && "A lower probability may find some.";
  return [`Read as ${name}: ${countOf(segments.length, "segment")} and ${countOf(links, "link")}.`, advice, has_unread_parts && unread].filter(Boolean).join(" ");
}

function draw(segments, status) {
  redraw(byId("segments"), segments.map(segment));
  byId("link-state").textContent = status;
}

function segment({ pieces, ...labels }) {
  const rejected = new Set(listOf(current().state.rejected));
  const choice = ({ url, text, title, score }) => {
    const onchange = ({ target }) => findLinks({ rejected: toggled(current().state.rejected, url, !target.checked) });
    const box = el("input", { type: "checkbox", checked: !rejected.has(url) && "", "data-key": url, onchange });
    return el("li", { class: "row" }, el("label", { class: "check", title: url }, box, `${text} → ${title || url}`), el("span", { class: "score" }, percent(score)));
  };
  const prose = pieces.map(({ url, text }) => (url ? el("mark", { title: url, class: rejected.has(url) && "rejected" }, text) : text));
  prose.push(prose.pop().trimEnd());
  const choices = el("ul", {}, pieces.filter((piece) => piece.url).map(choice));
  return el("div", { class: "card segment" }, el("h3", {}, labelOf(labels)), el("p", { class: "prose" }, prose), choices);
}

async function copy() {
  if (!result.value) findLinks();
  await loading;
  if (!result.value) throw new UserError("There is nothing to copy. Paste a text first.");
  await navigator.clipboard.writeText(result.value).catch(() => {
    result.focus();
    result.select();
    throw new UserError("The browser refused the clipboard. The result is selected, so you can copy it yourself.");
  });
  showMessage("Copied.");
}

onSubmit(form, findLinks);
form.addEventListener("input", discardResult);
byId("copy").onclick = oneAtATime(copy);
