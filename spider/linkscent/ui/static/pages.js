// A page wherever it is listed: its title, its marks, and the dialog that shows its text.

import { address, button, byId, el } from "./dom.js";
import { postWithProgress, showMessage } from "./server.js";

export const changes = new EventTarget(); // "change" of pages or feedback; "remark", "undo" and "like" by the user

export async function giveFeedback(request) {
  const response = await postWithProgress("feedback", request);
  changes.dispatchEvent(new Event("change"));
  changes.dispatchEvent(new Event(request.undo ? "undo" : "remark"));
  return response;
}

export const pageButton = (page, query = "") => button(page.title || page.url, "plain", () => openReader(page, query), { "data-key": `read ${page.url}` });

export const moreLike = (page) =>
  button("More like this", "small", () => {
    byId("reader").close();
    changes.dispatchEvent(new CustomEvent("like", { detail: page }));
  }, { "data-key": `like ${page.url}` });

// `query` is the search that a mark is for; without one it is for the crawl. Pressing a mark again takes it back.
export function markButtons(page, query = "") {
  const update = () => {
    goodButton.setAttribute("aria-pressed", page.good === true);
    badButton.setAttribute("aria-pressed", page.good === false);
  };
  const press = async (good) => {
    const mark = page.good === good ? null : good;
    const kind = good ? "good" : "bad";
    await giveFeedback({ kind: mark === null ? "unmarked" : kind, pages: [page.url], query });
    page.good = mark;
    update();
    page.updateListButtons();
  };
  const markButton = (label, good) =>
    button(label, `small ${label.toLowerCase()}`, () => press(good), {
      "aria-label": `${label}: ${page.title || page.url}`,
      "data-key": `${label} ${page.url}`,
    });
  const goodButton = markButton("Good", true);
  const badButton = markButton("Bad", false);
  page.updateListButtons ??= update; // the list's buttons are made first, and follow the dialog's
  update();
  return [goodButton, badButton];
}

export function resultCard(page, query, ...details) {
  const score = page.score !== null && el("span", { class: "score" }, page.score.toFixed(2));
  const actions = el("div", { class: "actions" }, score, markButtons(page, query), moreLike(page));
  return el("li", { class: "card" }, el("h3", {}, pageButton(page, query)), actions, address(page.url), details);
}

async function openReader(page, query) {
  const { url, text, cut, good } = await postWithProgress("page", { url: page.url });
  if (!query) page.good = good;
  const scope = el("span", { class: "quiet" }, query ? `For “${query}”:` : "For the whole collection:");
  const lift = button("Lift as an authority", "small", async () => {
    await giveFeedback({ kind: "lift", pages: [url] });
    byId("reader").close();
    showMessage("Lifted. It now leads the authorities of its topic.");
  });
  const actions = el("div", { class: "actions" }, scope, markButtons(page, query), lift, moreLike(page));
  byId("reader-title").textContent = page.title || url;
  byId("reader-actions").replaceChildren(address(url), actions);
  byId("reader-text").textContent = cut ? `${text}…` : text;
  byId("reader").showModal();
  byId("reader-text").scrollTop = 0;
}
