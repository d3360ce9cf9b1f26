// Requests to the server, with their token, their progress and their errors.

import { byId } from "./dom.js";

const POLL_MS = 400;
const MESSAGE_MS = 5000;
let waiting = 0;
let messageTimer;

// Local storage is for this port alone, unlike a cookie. A browser that blocks site data has none.
const storage = (() => {
  try {
    return localStorage;
  } catch {
    return {};
  }
})();

export class Refusal extends Error {}

export function tell(text, isError = false) {
  const message = byId("message");
  Object.assign(message, { textContent: text, hidden: !text, className: isError ? "error" : "" });
  clearTimeout(messageTimer);
  messageTimer = setTimeout(() => (message.hidden = true), isError ? 3 * MESSAGE_MS : MESSAGE_MS);
}

// A token in the address is stored only once the server has accepted it, so a stale link logs no tab out.
export async function logIn() {
  const address = new URL(location);
  const given = address.searchParams.get("token") ?? "";
  const { token } = await askQuietly("login", {}, encodeURIComponent(given)).catch(() => askQuietly("login"));
  storage.token = token;
  address.search = storage instanceof Storage ? "" : `token=${token}`; // without storage, a reload needs it there
  history.replaceState(null, "", address);
}

export async function askQuietly(action, request = {}, token = storage.token ?? "") {
  const headers = { "Content-Type": "application/json", Authorization: `Bearer ${token}` };
  const options = { method: "POST", headers, body: JSON.stringify(request) };
  const response = await fetch(`api/${action}`, options).catch(() => {
    throw new Refusal("linkscent doesn't answer. Is `linkscent serve` still running?");
  });
  if (response.ok) return response.json();
  throw new Refusal(response.status === 400 ? (await response.json()).error : await response.text());
}

export async function ask(action, request) {
  if (byId("message").className) tell("");
  waiting += 1;
  const timer = setInterval(showProgress, POLL_MS);
  try {
    return await askQuietly(action, request);
  } finally {
    clearInterval(timer);
    waiting -= 1;
    if (!waiting) byId("busy").hidden = true;
  }
}

// For a view that shows one answer: a slow one is dropped if the user has asked again since.
export function latestOnly(action) {
  let latest;
  return async (request) => {
    const own = (latest = ask(action, request));
    const answer = await own;
    return own === latest ? answer : new Promise(() => {});
  };
}

export function describeStage([stage, done, total]) {
  return `${stage}: ${done.toLocaleString("en")}${total ? ` of ${total.toLocaleString("en")}` : ""}`;
}

async function showProgress() {
  const { stage } = await askQuietly("progress").catch(() => ({}));
  Object.assign(byId("busy"), { textContent: stage ? describeStage(stage) : "Working…", hidden: !waiting });
}

addEventListener("unhandledrejection", (event) => {
  if (!(event.reason instanceof Refusal)) return;
  event.preventDefault();
  tell(event.reason.message, true);
});
