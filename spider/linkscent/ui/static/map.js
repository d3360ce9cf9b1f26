// The Map view: the plot, and beside it the list of topics or one topic in full.

import { address, button, byId, counted, el, name, onSubmit, percent, values } from "./dom.js";
import { changes, pageButton } from "./pages.js";
import { Plot, colourOf } from "./plot.js";
import { ask, latestOnly } from "./server.js";

const form = byId("map-form");
const panel = byId("topics");
const askMap = latestOnly("map");
let map = null;
let asked = null;
let stale = true;

const pageAt = (page) => ({ url: map.urls[page], title: map.titles[page] });

export const plot = new Plot(byId("canvas"), {
  topic: (number) => choose(number, false),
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

export const show = () => stale && load(asked ?? values(form));

async function load(request) {
  const [selected, before] = [map?.topics[plot.selected - 1], map];
  stale = false;
  map = await askMap(request).catch((error) => {
    stale = true;
    throw error;
  });
  plot.show(map, request === asked && before.urls.length === map.urls.length);
  asked = request;
  byId("map-state").textContent = `${counted(map.urls.length, "page")} in ${counted(map.topics.length, "topic")}.${map.flows.length ? " Arrows show where links lead." : ""} Drag, scroll and click.`;
  choose(map.topics.find((topic) => selected && name(topic) === name(selected))?.number ?? null, false);
}

function topicRow(topic, share) {
  const dot = el("span", { class: "dot" });
  dot.style.background = colourOf(topic);
  const open = button(name(topic), "plain", () => choose(topic.number, true), { "data-topic": topic.number });
  return el("li", { class: "row" }, dot, open, el("span", { class: "score" }, percent(share)));
}

function pageRows(pages, withScores) {
  const title = (page) => (page.title ? pageButton(page) : address(page.url));
  return pages.map((page) => el("li", { class: "row" }, title(page), withScores && el("span", { class: "score" }, percent(page.score))));
}

function choose(number, moveFocus) {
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
    const pages = await ask("seen-from", { ...asked, topic: topic.number, seen_from: Number(target.value) });
    cited.replaceChildren(...(pages.length ? pageRows(pages.slice(0, 6), true) : [el("li", { class: "quiet" }, "It cites none of these pages.")]));
  };
  const others = map.topics.filter((other) => other !== topic).map((other) => el("option", { value: other.number }, `As seen from ${name(other)}`));
  const viewpoint = el("select", { "aria-label": "As seen from", onchange: seenFrom }, el("option", { value: topic.number }, "As seen from this topic"), others);
  const onward = Object.entries(topic.leads_to).sort((a, b) => b[1] - a[1]).map(([to, share]) => topicRow(map.topics[to - 1], share));
  const section = (heading, isShown, ...content) => (isShown ? [el("h3", {}, heading), ...content] : []);
  return [
    button("‹ All topics", "plain", () => choose(null, true)),
    el("h2", {}, name(topic)),
    el("p", {}, topic.words.join(", ")),
    el("p", { class: "quiet" }, `Topic ${topic.number}, ${percent(topic.share)} of the pages`),
    ...section("Authorities", topic.authorities.length, viewpoint, cited),
    ...section("Its links lead to", onward.length, el("ol", {}, onward)),
    ...section("Typical pages", topic.typical.length, el("ol", {}, pageRows(topic.typical, false))),
  ];
}

onSubmit(form, () => load(values(form)));
changes.addEventListener("change", () => (stale = true));
byId("reader").addEventListener("close", () => location.hash === "#map" && show());
panel.onkeydown = (event) => event.key !== "Escape" || !plot.selected || choose(null, true);
