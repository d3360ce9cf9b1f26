// The Map view: the plot, and beside it the list of topics or one topic in full.

import { address, button, byId, countOf, el, labelOf, percent } from "./dom.js";
import { onSubmit, values } from "./forms.js";
import { changes, pageButton } from "./pages.js";
import { Plot, colourOf } from "./plot.js";
import { postWithProgress, latestOnly } from "./server.js";

const form = byId("map-form");
const panel = byId("topics");
const fetchMap = latestOnly("map");
let map = null;
let lastRequest = null;
let stale = true;

const pageAt = (page) => ({ url: map.urls[page], title: map.titles[page] });

export const plot = new Plot(byId("canvas"), {
  topic: (number) => selectTopic(number, false),
  page: (page) => pageButton(pageAt(page)).click(),
  hover(page, x, y) {
    const tip = byId("tip");
    tip.hidden = page < 0;
    if (page < 0) return;
    tip.textContent = pageAt(page).title || pageAt(page).url;
    tip.style.left = `${Math.max(0, Math.min(x + 12, byId("canvas").clientWidth - tip.offsetWidth - 4))}px`;
    tip.style.top = `${y > 60 ? y - tip.offsetHeight - 8 : y + 16}px`;
  },
});

export const show = () => stale && load(lastRequest ?? values(form));

async function load(request) {
  const selected = map?.topics[plot.selected - 1];
  const before = map;
  stale = false;
  map = await fetchMap(request).catch((error) => {
    stale = true;
    throw error;
  });
  plot.show(map, request === lastRequest && before.urls.length === map.urls.length);
  lastRequest = request;
  byId("map-state").textContent = `${countOf(map.urls.length, "page")} in ${countOf(map.topics.length, "topic")}.${map.flows.length ? " Arrows show where links lead." : ""} Drag, scroll and click.`;
  selectTopic(map.topics.find((topic) => selected && labelOf(topic) === labelOf(selected))?.number ?? null, false);
}

function topicRow(topic, share) {
  const dot = el("span", { class: "dot" });
  dot.style.background = colourOf(topic);
  const open = button(labelOf(topic), "plain", () => selectTopic(topic.number, true), { "data-topic": topic.number });
  return el("li", { class: "row" }, dot, open, el("span", { class: "score" }, percent(share)));
}

function pageRows(pages, withScores) {
  const title = (page) => (page.title ? pageButton(page) : address(page.url));
  return pages.map((page) => el("li", { class: "row" }, title(page), withScores && el("span", { class: "score" }, percent(page.score))));
}

function selectTopic(number, moveFocus) {
  const previous = plot.selected;
  plot.select(number);
  const list = () => [el("ol", {}, map.topics.map((topic) => topicRow(topic, topic.share)))];
  panel.replaceChildren(...(number ? details(map.topics[number - 1]) : list()));
  panel.scrollTop = 0;
  if (moveFocus) panel.querySelector(number ? "button" : `[data-topic="${previous}"]`)?.focus();
}

function details(topic) {
  const cited = el("ol", {}, pageRows(topic.authorities.slice(0, 6), true));
  const seenFrom = async ({ target }) => {
    const pages = await postWithProgress("authorities", { ...lastRequest, topic: topic.number, seen_from: Number(target.value) });
    cited.replaceChildren(...(pages.length ? pageRows(pages.slice(0, 6), true) : [el("li", { class: "quiet" }, "It cites none of these pages.")]));
  };
  const others = map.topics.filter((other) => other !== topic).map((other) => el("option", { value: other.number }, `As seen from ${labelOf(other)}`));
  const viewpoint = el("select", { "aria-label": "As seen from", onchange: seenFrom }, el("option", { value: topic.number }, "As seen from this topic"), others);
  const outgoing = Object.entries(topic.leads_to).sort((a, b) => b[1] - a[1]).map(([to, share]) => topicRow(map.topics[to - 1], share));
  const section = (heading, isShown, ...content) => (isShown ? [el("h3", {}, heading), ...content] : []);
  return [
    button("‹ All topics", "plain", () => selectTopic(null, true)),
    el("h2", {}, labelOf(topic)),
    el("p", {}, topic.words.join(", ")),
    el("p", { class: "quiet" }, `Topic ${topic.number}, ${percent(topic.share)} of the pages`),
    ...section("Authorities", topic.authorities.length, viewpoint, cited),
    ...section("Its links lead to", outgoing.length, el("ol", {}, outgoing)),
    ...section("Typical pages", topic.typical.length, el("ol", {}, pageRows(topic.typical, false))),
  ];
}

onSubmit(form, () => load(values(form)));
changes.addEventListener("change", () => (stale = true));
panel.onkeydown = (event) => {
  if (event.key === "Escape" && plot.selected) selectTopic(null, true);
};
