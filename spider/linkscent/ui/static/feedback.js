// The Feedback view: every remark, each with a way to undo it.

import { address, button, byId, el, redraw } from "./dom.js";
import { giveFeedback, pageButton } from "./pages.js";
import { postWithProgress } from "./server.js";

const NAMES = { good: "Good", bad: "Bad", together: "Together", apart: "Apart", lift: "Lifted", answers: "Questions and answers" };

export const show = async () => draw(await postWithProgress("feedback"));

// `titles` has only the pages that are still stored.
function draw({ remarks, titles }) {
  const entry = (url) => el("div", {}, Object.hasOwn(titles, url) && pageButton({ url, title: titles[url] }), titles[url] !== "" && address(url));
  redraw(byId("remarks"), remarks.reverse().map(({ number, kind, url, other, about }, index) => {
    const undo = async () => {
      draw(await giveFeedback({ undo: [number] }));
      const left = byId("remarks").querySelectorAll(".actions button");
      (left[Math.min(index, left.length - 1)] ?? document.querySelector("nav [aria-current]")).focus();
    };
    const actions = el("div", { class: "actions" }, button("Undo", "small", undo, { "aria-label": `Undo ${kind}: ${titles[url] || url}` }));
    return el("li", { class: "card" }, el("h3", {}, NAMES[kind], about && ` for “${about}”`), actions, [url, other].filter(Boolean).map(entry));
  }));
}
