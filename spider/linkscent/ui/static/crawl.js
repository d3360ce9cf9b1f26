// The Crawl view: the form, the harvest curve and the best pages.

import { byId, countOf, el, percent, redraw, svg } from "./dom.js";
import { onSubmit, values } from "./forms.js";
import { changes, resultCard } from "./pages.js";
import { postWithProgress, post, describeStage } from "./server.js";

const LIST_FIELDS = ["seeds", "sitemaps", "include", "exclude"];
const PAGE_SIZE = 20;
const MIN_POLL_MS = 500;
const form = byId("crawl-form");
let limit = PAGE_SIZE;
let status = null;
let shownPages = "";
let timer;

export const show = () => refresh();

// After a mark the list is kept, so that a page doesn't vanish from under the pointer.
export async function refresh({ keepList } = {}) {
  clearTimeout(timer);
  const started = performance.now();
  const latest = await post("status", { limit, all_pages: byId("all-pages").checked });
  if (!status) fillForm(latest);
  if (status && status.pages !== latest.pages) changes.dispatchEvent(new Event("change"));
  status = latest;
  draw(keepList);
  const stage = status.running && (await post("progress")).stage;
  byId("crawl-state").textContent = stage ? describeStage(stage) : describeState();
  clearTimeout(timer);
  // A large crawl is slow to summarise, so it is polled less often.
  if (status.running) timer = setTimeout(refresh, Math.max(MIN_POLL_MS, 4 * (performance.now() - started)));
}

function fillForm({ options, curve }) {
  for (const [name, value] of Object.entries(options)) {
    const field = form.elements[name];
    if (!field) continue;
    if (field.type === "checkbox") field.checked = Boolean(value);
    else field.value = LIST_FIELDS.includes(name) ? value.join("\n") : value ?? "";
  }
  if (options.like?.length || options.classifier) {
    const target = options.classifier ? "a classifier" : countOf(options.like.length, "example");
    Object.assign(byId("by-example"), { hidden: false, textContent: `It also goes by ${target}, unless you change the phrase.` });
    form.elements.phrase.required = false;
  }
  const spent = curve.at(-1)?.[0] ?? 0;
  if (spent >= options.max_pages) form.elements.max_pages.value = spent + options.max_pages;
}

function describeState() {
  if (status.running) return status.stopping ? "Waiting for the requests in flight…" : "Crawling…";
  const advice = status.stop?.includes("budget") && status.forecast?.pays !== false && "Raise the requests to go on.";
  return status.stop && !status.error ? [`Stopped because ${status.stop}.`, status.forecast?.text, advice].filter(Boolean).join(" ") : "";
}

function draw(keepList) {
  const [requests, found] = status.curve.at(-1) ?? [0, 0];
  byId("database").textContent = `${status.db} · ${countOf(status.pages, "page")}`;
  byId("requests").textContent = requests.toLocaleString("en");
  byId("on-topic").textContent = found.toLocaleString("en");
  byId("harvest").textContent = requests ? percent((found - status.curve[0][1]) / requests) : "–";
  byId("stored").textContent = status.pages.toLocaleString("en");
  byId("crawl-button").textContent = status.running ? "Stop" : requests ? "Resume" : "Start";
  byId("crawl-notes").replaceChildren(...(status.error ? [status.error] : status.notes).map((note) => el("li", {}, note)));
  drawCurve(status.curve, Math.max(requests, status.running ? status.max_pages : 0) || 100, found);
  const listed = JSON.stringify(status.best);
  if (!keepList && listed !== shownPages) {
    redraw(byId("found"), status.best.map((page) => resultCard(page, "", el("p", {}, page.passage), linkPath(page.path), explanation(page))));
  }
  shownPages = keepList ? "" : listed;
  byId("more-found").hidden = status.best.length < limit || limit >= 1000;
}

function linkPath(steps) {
  const label = (step, index) => (index ? (step.redirected ? "redirect" : step.anchor.slice(0, 60) || "link") : new URL(step.url).host);
  const labels = steps.map((step, index) => el("span", { title: step.url }, label(step, index)));
  if (labels.length > 7) labels.splice(2, labels.length - 6, el("span", {}, `${labels.length - 6} more`));
  return labels.length > 0 && el("p", { class: "path" }, "Reached by ", labels);
}

function explanation({ url, path }) {
  const text = el("pre", { class: "prose" });
  const details = el("details", {}, el("summary", {}, "Why this page"), text);
  details.ontoggle = async () => {
    if (details.open) text.textContent = (await postWithProgress("why", { url })).lines.join("\n").trim();
  };
  return path.length > 0 && details;
}

function ticks(most) {
  const power = 10 ** Math.floor(Math.log10(most / 4));
  const step = Math.max(1, [1, 2, 5, 10].map((times) => times * power).find((size) => most / size <= 5));
  return Array.from({ length: Math.ceil(most / step) + 1 }, (_, index) => index * step);
}

function drawCurve(curve, requests, found) {
  const [left, right, top, bottom] = [40, 740, 18, 134];
  const heights = ticks(Math.max(found, 4));
  const x = (count) => left + ((right - left) * count) / requests;
  const y = (count) => bottom - ((bottom - top) * count) / heights.at(-1);
  const label = (text, x, y, anchor) => svg("text", { x, y, "text-anchor": anchor }, text.toLocaleString("en"));
  const points = curve.map(([sent, hits]) => `${x(sent)},${y(hits)}`).join(" ");
  byId("curve").replaceChildren(
    ...heights.flatMap((count) => [svg("line", { x1: left, x2: right, y1: y(count), y2: y(count) }), label(count, left - 6, y(count) + 4, "end")]),
    ...ticks(requests).filter((count) => count <= requests).map((count) => label(count, x(count), bottom + 15, "middle")),
    label("on-topic pages", left, top - 7, "start"),
    label("requests", (left + right) / 2, bottom + 32, "middle"),
    svg("polygon", { points: `${left},${bottom} ${points} ${x(curve.at(-1)?.[0] ?? 0)},${bottom}`.trim() }),
    svg("polyline", { points }),
  );
}

onSubmit(form, async () => {
  const options = values(form);
  for (const name of LIST_FIELDS) options[name] = options[name].split("\n").map((line) => line.trim()).filter(Boolean);
  await (status?.running ? postWithProgress("stop") : postWithProgress("start", options));
  await show();
});
byId("all-pages").onchange = show;
byId("more-found").onclick = () => {
  limit = Math.min(1000, 2 * limit);
  return show();
};
changes.addEventListener("remark", () => refresh({ keepList: true }));
