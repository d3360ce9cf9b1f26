// Requests to the server, with their token, their progress and their errors.

import { byId } from "./dom.js";

const POLL_MS = 400;
const MESSAGE_MS = 5000;
let pending = 0;
let messageTimer;

// Local storage is for this port alone, unlike a cookie. A browser that blocks site data has none.
const storage = (() => {
  try {
    return localStorage;
  } catch {
    return {};
  }
})();

class RequestError extends Error {}

export function showMessage(text, isError = false) {
  const message = byId("message");
  Object.assign(message, { textContent: text, hidden: !text, className: isError ? "error" : "" });
  clearTimeout(messageTimer);
  messageTimer = setTimeout(() => (message.hidden = true), isError ? 3 * MESSAGE_MS : MESSAGE_MS);
}

// A token in the address is stored only once the server has accepted it, so a stale link logs no tab out.
export async function logIn() {
  const address = new URL(location);
  const given = address.searchParams.get("token") ?? "";
  const { token } = await post("login", {}, encodeURIComponent(given)).catch(() => post("login"));
  storage.token = token;
  address.search = storage instanceof Storage ? "" : `token=${token}`; // without storage, a reload needs it there
  history.replaceState(null, "", address);
}

export async function post(action, request = {}, token = storage.token ?? "") {
  const headers = { "Content-Type": "application/json", Authorization: `Bearer ${token}` };
  const options = { method: "POST", headers, body: JSON.stringify(request) };
  const response = await fetch(`api/${action}`, options).catch(() => {
    throw new RequestError("linkscent doesn't answer. Is `linkscent serve` still running?");
  });
  if (response.ok) return response.json();
  throw new RequestError(response.status === 400 ? (await response.json()).error : await response.text());
}

export async function postWithProgress(action, request) {
  if (byId("message").className) showMessage("");
  pending += 1;
  const timer = setInterval(showProgress, POLL_MS);
  try {
    return await post(action, request);
  } finally {
    clearInterval(timer);
    pending -= 1;
    if (!pending) byId("busy").hidden = true;
  }
}

// For a view that shows one response: a slow one never resolves if a newer request has been sent since.
export function latestOnly(action) {
  let latest;
  return async (request) => {
    const current = postWithProgress(action, request);
    latest = current;
    const response = await current;
    return current === latest ? response : new Promise(() => {});
  };
}

export function describeStage([stage, done, total]) {
  return `${stage}: ${done.toLocaleString("en")}${total ? ` of ${total.toLocaleString("en")}` : ""}`;
}

async function showProgress() {
  const { stage } = await post("progress").catch(() => ({}));
  Object.assign(byId("busy"), { textContent: stage ? describeStage(stage) : "Working…", hidden: !pending });
}

addEventListener("unhandledrejection", (event) => {
  if (!(event.reason instanceof RequestError)) return;
  event.preventDefault();
  showMessage(event.reason.message, true);
});
