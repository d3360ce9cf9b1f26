// The Feedback view: every remark, each with a way to undo it.

import { button, byId, el } from "./dom.js";
import { giveFeedback } from "./pages.js";
import { postWithProgress } from "./server.js";

const NAMES = { good: "Good", bad: "Bad", together: "Together", apart: "Apart", lift: "Lifted", answers: "Questions and answers" };

export const show = async () => draw(await postWithProgress("feedback"));

function draw({ remarks }) {
  byId("remarks").replaceChildren(...remarks.reverse().map(({ number, kind, url, other, about }, index) => {
    const undo = async () => {
      draw(await giveFeedback({ undo: [number] }));
      const left = byId("remarks").querySelectorAll("button");
      (left[Math.min(index, left.length - 1)] ?? document.querySelector("nav [aria-current]")).focus();
    };
    const actions = el("div", { class: "actions" }, button("Undo", "small", undo, { "aria-label": `Undo ${kind}: ${url}` }));
    const pages = [url, other].filter(Boolean).map((page) => el("p", { class: "address" }, page));
    return el("li", { class: "card" }, el("h3", {}, NAMES[kind], about && ` for “${about}”`), actions, pages);
  }));
}
