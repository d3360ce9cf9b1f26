// The Map view: the plot, and beside it the list of topics or one topic in full.
// Its state is a `query`, a `method` and a `count`, and the number of the selected `topic`.

import { address, button, byId, countOf, el, labelOf, percent } from "./dom.js";
import { fill, onSubmit, values } from "./forms.js";
import { expireOnChange, pageButton } from "./pages.js";
import { Plot, colourOf } from "./plot.js";
import { latestOnly } from "./server.js";
import { amend, current, go, openPage, whenChanged } from "./state.js";

const form = byId("map-form");
const panel = byId("topics");
const fetchMap = latestOnly("map");
const fetchAuthorities = latestOnly("authorities");
let map = null;
let mapRequest = null;

const pageAt = (page) => ({ url: map.urls[page], title: map.titles[page] });

export const plot = new Plot(byId("canvas"), {
  topic: (topic) => amend({ topic }),
  page: (page) => openPage(map.urls[page]),
  hover(page, x, y) {
    const tip = byId("tip");
    tip.hidden = page < 0;
    if (page < 0) return;
    tip.textContent = pageAt(page).title || pageAt(page).url;
    tip.style.left = `${Math.max(0, Math.min(x + 12, byId("canvas").clientWidth - tip.offsetWidth - 4))}px`;
    tip.style.top = `${y > 60 ? y - tip.offsetHeight - 8 : y + 16}px`;
  },
});

export async function show({ query, method, count }) {
  drawState();
  await load({ query, method, count });
}

const load = whenChanged(async (state) => {
  fill(form, state);
  const request = values(form);
  map = await fetchMap(request);
  plot.show(map, JSON.stringify(request) === JSON.stringify(mapRequest));
  mapRequest = request;
  byId("map-state").textContent = `${countOf(map.urls.length, "page")} in ${countOf(map.topics.length, "topic")}.${map.flows.length ? " Arrows show where links lead." : ""} Drag, scroll or pinch.`;
  drawTopic.expire();
  drawState();
});

function drawState() {
  const { view, state } = current();
  if (map && view === "map") drawTopic(map.topics[state.topic - 1]?.number ?? null);
}

function topicRow(topic, share) {
  const dot = el("span", { class: "dot" });
  dot.style.background = colourOf(topic);
  const open = button(labelOf(topic), "plain", () => amend({ topic: topic.number }), { "data-topic": topic.number });
  return el("li", { class: "row" }, dot, open, el("span", { class: "score" }, percent(share)));
}

function pageRows(pages, withScores) {
  const title = (page) => (page.title ? pageButton(page) : address(page.url));
  return pages.map((page) => el("li", { class: "row" }, title(page), withScores && el("span", { class: "score" }, percent(page.score))));
}

const drawTopic = whenChanged((number) => {
  const [previous, hadFocus] = [plot.selected, panel.contains(document.activeElement)];
  plot.select(number);
  const list = () => [el("ol", {}, map.topics.map((topic) => topicRow(topic, topic.share)))];
  panel.replaceChildren(...(number ? details(map.topics[number - 1]) : list()));
  panel.scrollTop = 0;
  if (hadFocus) panel.querySelector(number ? "button" : `[data-topic="${previous}"]`)?.focus();
});

function details(topic) {
  const cited = el("ol", {}, pageRows(topic.authorities.slice(0, 6), true));
  const seenFrom = async ({ target }) => {
    const pages = await fetchAuthorities({ ...mapRequest, topic: topic.number, seen_from: Number(target.value) });
    cited.replaceChildren(...(pages.length ? pageRows(pages.slice(0, 6), true) : [el("li", { class: "quiet" }, "It cites none of these pages.")]));
  };
  const others = map.topics.filter((other) => other !== topic).map((other) => el("option", { value: other.number }, `As seen from ${labelOf(other)}`));
  const viewpoint = el("select", { "aria-label": "As seen from", onchange: seenFrom }, el("option", { value: topic.number }, "As seen from this topic"), others);
  const outgoing = Object.entries(topic.leads_to).sort((a, b) => b[1] - a[1]).map(([to, share]) => topicRow(map.topics[to - 1], share));
  const section = (heading, isShown, ...content) => (isShown ? [el("h3", {}, heading), ...content] : []);
  return [
    button("‹ All topics", "plain", () => amend({ topic: null })),
    el("h2", {}, labelOf(topic)),
    el("p", {}, topic.words.join(", ")),
    el("p", { class: "quiet" }, `Topic ${topic.number}, ${percent(topic.share)} of the pages`),
    ...section("Authorities", topic.authorities.length, viewpoint, cited),
    ...section("Its links lead to", outgoing.length, el("ol", {}, outgoing)),
    ...section("Typical pages", topic.typical.length, el("ol", {}, pageRows(topic.typical, false))),
  ];
}

onSubmit(form, () => {
  load.expire();
  go("map", values(form));
});
expireOnChange("map", load);
panel.onkeydown = (event) => {
  if (event.key === "Escape" && plot.selected) amend({ topic: null });
};
