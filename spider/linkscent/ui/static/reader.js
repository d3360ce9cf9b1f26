// The dialog that shows a page's text, over any view.

import { address, button, byId, el } from "./dom.js";
import { showMessage } from "./messages.js";
import { giveFeedback, markButtons, moreLike, showMark } from "./pages.js";
import { wholePath } from "./path.js";
import { postWithProgress } from "./server.js";
import { closePage, current } from "./state.js";

const dialog = byId("reader");

export async function showPage(url) {
  if (!url) return dialog.close();
  const { view, state } = current();
  const phrase = (view === "crawl" && state.phrase) || null;
  const query = (view === "search" && state.query) || phrase || "";
  const page = await postWithProgress("page", { url, query, phrase }).catch((error) => {
    if (url === current().page) closePage();
    throw error;
  });
  if (url !== current().page) return;
  const scope = el("span", { class: "quiet" }, page.about ? `For “${page.about}”:` : "For the whole collection:");
  const lift = button("Lift as an authority", "small", async () => {
    await giveFeedback({ kind: "lift", pages: [page.url] });
    showMark(page.url, "", true);
    dialog.close();
    showMessage("Lifted. It now counts as Good, and leads its topic's authorities on the map.");
  }, { "aria-describedby": "about-lift" });
  const actions = el("div", { class: "actions" }, scope, markButtons(page, query), lift, moreLike(page));
  byId("reader-title").textContent = page.title || page.url;
  byId("reader-actions").replaceChildren(address(page.url), actions);
  byId("reader-path").replaceChildren(...wholePath(page.path));
  byId("reader-path").parentNode.hidden = !page.path.length;
  byId("reader-text").textContent = page.text;
  dialog.showModal();
  byId("reader-body").scrollTop = 0;
  dialog.querySelector("button").focus();
}

dialog.onclose = () => !dialog.open && current().page && closePage();
