// Shows the view that the address names.

import * as clusters from "./clusters.js";
import * as crawl from "./crawl.js";
import { el } from "./dom.js";
import * as feedback from "./feedback.js";
import * as link from "./link.js";
import * as map from "./map.js";
import * as search from "./search.js";
import { logIn } from "./server.js";

const VIEWS = { crawl, search, map, clusters, link, feedback };

function route() {
  const name = Object.hasOwn(VIEWS, location.hash.slice(1)) ? location.hash.slice(1) : "crawl";
  for (const section of document.querySelectorAll("[data-view]")) section.hidden = section.dataset.view !== name;
  for (const tab of document.querySelectorAll("nav a")) tab.ariaCurrent = tab.hash === `#${name}` ? "page" : null;
  document.title = `${document.querySelector("nav [aria-current]").textContent} · linkscent`;
  if (name !== "crawl") crawl.show(); // it also keeps the header's count
  VIEWS[name].show();
}

function searchOnSlash(event) {
  if (event.key !== "/" || event.ctrlKey || event.metaKey || event.target.closest("input:not([type=checkbox]), textarea, dialog")) return;
  event.preventDefault();
  history.pushState(null, "", "#search");
  route();
  search.focusQuery();
}

function start() {
  addEventListener("hashchange", route);
  addEventListener("keydown", searchOnSlash);
  route();
}

function showLoginError({ message }) {
  document.querySelector("nav").style.visibility = "hidden";
  document.querySelector("main").replaceChildren(el("p", { class: "card narrow" }, message));
}

logIn().then(start, showLoginError);
