// Shows what the address names: a view in some state, and perhaps a page over it.

import * as clusters from "./clusters.js";
import * as crawl from "./crawl.js";
import { el } from "./dom.js";
import * as feedback from "./feedback.js";
import * as link from "./link.js";
import * as map from "./map.js";
import { showPage } from "./reader.js";
import * as search from "./search.js";
import { logIn } from "./server.js";
import { current, go, hashOf } from "./state.js";

const VIEWS = { crawl, search, map, clusters, link, feedback };
const tabOf = (name) => document.querySelector(`nav a[href^="#${name}"]`);
let shownView = null;

function route() {
  const { view, state, page } = current();
  if (!Object.hasOwn(VIEWS, view)) return go("crawl", {}, { replace: true });
  for (const section of document.querySelectorAll("[data-view]")) section.hidden = section.dataset.view !== view;
  for (const name of Object.keys(VIEWS)) tabOf(name).ariaCurrent = name === view ? "page" : null;
  tabOf(view).href = hashOf(view, state); // so that the view is as it was left
  document.title = [state.query, tabOf(view).textContent, "linkscent"].filter(Boolean).join(" · ");
  showPage(page);
  if (view !== shownView && view !== "crawl") crawl.refresh(); // it also keeps the header's count
  if (view !== shownView || !page) VIEWS[view].show(state);
  shownView = view;
}

function searchOnSlash(event) {
  if (event.key !== "/" || event.ctrlKey || event.metaKey || event.target.closest("input:not([type=checkbox]), textarea, dialog")) return;
  event.preventDefault();
  tabOf("search").click();
  route();
  search.focusQuery();
}

function start() {
  addEventListener("popstate", route);
  addEventListener("keydown", searchOnSlash);
  route();
}

function showLoginError({ message }) {
  document.querySelector("nav").style.visibility = "hidden";
  document.querySelector("main").replaceChildren(el("p", { class: "card narrow" }, message));
}

logIn().then(start, showLoginError);
