// The dialog that shows a page's text, over any view.

import { address, button, byId, el } from "./dom.js";
import { showMessage } from "./messages.js";
import { giveFeedback, markButtons, moreLike } from "./pages.js";
import { postWithProgress } from "./server.js";
import { closePage, current } from "./state.js";

const dialog = byId("reader");

export async function showPage(url) {
  if (!url) return dialog.close();
  const { view, state } = current();
  const query = (view === "search" && state.query) || "";
  const page = await postWithProgress("page", { url, query }).catch((error) => {
    if (url === current().page) closePage();
    throw error;
  });
  if (url !== current().page) return;
  const scope = el("span", { class: "quiet" }, query ? `For “${query}”:` : "For the whole collection:");
  const lift = button("Lift as an authority", "small", async () => {
    await giveFeedback({ kind: "lift", pages: [page.url] });
    dialog.close();
    showMessage("Lifted. It now leads the authorities of its topic.");
  });
  const actions = el("div", { class: "actions" }, scope, markButtons(page, query), lift, moreLike(page));
  byId("reader-title").textContent = page.title || page.url;
  byId("reader-actions").replaceChildren(address(page.url), actions);
  byId("reader-text").textContent = page.text;
  dialog.showModal();
  byId("reader-text").scrollTop = 0;
}

dialog.onclose = () => !dialog.open && current().page && closePage();
