// Messages and progress, at the foot of the window.

import { byId } from "./dom.js";

const MESSAGE_MS = 5000;
let timer;

// Its message is for the user, and is shown if nothing catches it.
export class UserError extends Error {}

export function showMessage(text, isError = false) {
  const message = byId("message");
  Object.assign(message, { textContent: text, hidden: !text, className: isError ? "error" : "" });
  clearTimeout(timer);
  timer = setTimeout(() => (message.hidden = true), isError ? 3 * MESSAGE_MS : MESSAGE_MS);
}

export function clearError() {
  if (byId("message").className) showMessage("");
}

export function showBusy(text) {
  Object.assign(byId("busy"), { textContent: text, hidden: !text });
}

// A modal dialog covers everything outside it, and hides it from screen readers.
new MutationObserver(() => (document.querySelector("dialog[open]") ?? document.body).append(byId("toasts"))).observe(byId("reader"), { attributeFilter: ["open"] });

addEventListener("unhandledrejection", (event) => {
  if (!(event.reason instanceof UserError)) return;
  event.preventDefault();
  if (event.reason.message) showMessage(event.reason.message, true);
});
