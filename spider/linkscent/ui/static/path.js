// The links that led from a start page to a page.

import { button, el } from "./dom.js";
import { openPage } from "./state.js";

const MOST_SHOWN = 7;
const SHOWN_FIRST = 2;
const SHOWN_LAST = 4;
const unfolded = new Set(); // the lists are redrawn while a crawl runs

const wordsOf = (step) => (step.redirected ? "redirect" : step.anchor || "link");

// On one line, for a card.
export function shortPath(steps) {
  if (!steps.length) return null;
  const { url } = steps.at(-1);
  const labels = steps.map((step, index) => el("span", { title: step.url }, index ? wordsOf(step).slice(0, 60) : new URL(step.url).host));
  if (labels.length > MOST_SHOWN && !unfolded.has(url)) {
    const unfold = () => {
      unfolded.add(url);
      more.replaceWith(...folded);
      folded[0].tabIndex = -1;
      folded[0].focus();
    };
    const count = labels.length - SHOWN_FIRST - SHOWN_LAST;
    const more = el("span", {}, button(`${count} more`, "plain", unfold));
    const folded = labels.splice(SHOWN_FIRST, count, more);
  }
  return el("p", { class: "path" }, "Reached by ", labels);
}

// A step a line, for the dialog. A step has a `title` if its page is stored.
export const wholePath = (steps) =>
  steps.map((step, index) => {
    const name = step.title || step.url;
    const how = index ? (step.redirected || !step.anchor ? `by a ${wordsOf(step)}` : `by “${step.anchor}”`) : "start page";
    const opens = step.title !== null && index < steps.length - 1;
    return el("li", { title: step.url }, opens ? button(name, "plain", () => openPage(step.url)) : name, " ", el("span", { class: "quiet" }, how));
  });
