// A page wherever it is listed: its title, which opens it, and its marks.

import { address, button, el } from "./dom.js";
import { postWithProgress } from "./server.js";
import { current, go, openPage } from "./state.js";

export const changes = new EventTarget(); // "change" of pages or feedback; "remark" and "undo" by the user
let lastFeedback = Promise.resolve();

// Requests go one after another, so that the last one pressed is the one that holds.
export async function giveFeedback(request) {
  const send = () => postWithProgress("feedback", request);
  lastFeedback = lastFeedback.then(send, send);
  const response = await lastFeedback;
  changes.dispatchEvent(new Event("change"));
  changes.dispatchEvent(new Event(request.undo ? "undo" : "remark"));
  return response;
}

// For a view that is slow to load: a running crawl doesn't rearrange it while it is being looked at.
export function expireOnChange(view, load) {
  changes.addEventListener("remark", load.expire);
  changes.addEventListener("change", () => current().view === view || load.expire());
}

export const pageButton = (page) => button(page.title || page.url, "plain", () => openPage(page.url), { "data-key": `read ${page.url}` });

export const moreLike = (page) => button("More like this", "small", () => go("search", { like: page.url }), { "data-key": `like ${page.url}` });

// `query` is the search that a mark is for; without one it is for the crawl. Pressing a mark again takes it back.
export function markButtons({ url, title, good }, query = "") {
  const markButton = (label, isGood) => {
    const key = `${label} ${url} ${query}`;
    const press = async ({ target }) => {
      const mark = target.ariaPressed === "true" ? null : isGood;
      await giveFeedback({ kind: mark === null ? "unmarked" : label.toLowerCase(), pages: [url], query });
      showMark(url, query, mark);
    };
    return button(label, `small ${label.toLowerCase()}`, press, { "aria-label": `${label}: ${title || url}`, "aria-pressed": String(good === isGood), "data-key": key });
  };
  return [markButton("Good", true), markButton("Bad", false)];
}

// In every list that has the page, and in the dialog.
export function showMark(url, query, mark) {
  for (const [label, isGood] of [["Good", true], ["Bad", false]]) {
    for (const node of document.querySelectorAll(`[data-key="${CSS.escape(`${label} ${url} ${query}`)}"]`)) node.ariaPressed = mark === isGood;
  }
}

export function resultCard(page, query, ...details) {
  const score = page.score !== null && el("span", { class: "score" }, page.score.toFixed(2));
  const actions = el("div", { class: "actions" }, score, markButtons(page, query), moreLike(page));
  return el("li", { class: "card" }, el("h3", {}, pageButton(page)), actions, address(page.url), details);
}
