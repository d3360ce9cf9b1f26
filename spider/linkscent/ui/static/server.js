// Requests to the server, with their token, their progress and their errors.

import { UserError, clearError, showBusy } from "./messages.js";
import { browserStorage as storage } from "./storage.js";

const POLL_MS = 400;
let pending = 0;

export const session = { database: null };

// A token in the address is stored only once the server has accepted it, so a stale link logs no tab out.
export async function logIn() {
  const address = new URL(location);
  const given = address.searchParams.get("token") ?? "";
  const { token, database } = await post("login", {}, encodeURIComponent(given)).catch(() => post("login"));
  storage.token = token;
  session.database = database;
  address.search = storage instanceof Storage ? "" : `token=${token}`; // without storage, a reload needs it there
  history.replaceState(history.state, "", address);
}

export async function post(action, request = {}, token = storage.token ?? "") {
  const headers = { "Content-Type": "application/json", Authorization: `Bearer ${token}` };
  const options = { method: "POST", headers, body: JSON.stringify(request) };
  const response = await fetch(`api/${action}`, options).catch(() => {
    throw new UserError("linkscent doesn't answer. Is `linkscent serve` still running?");
  });
  if (response.ok) return response.json();
  throw new UserError(response.status === 400 ? (await response.json()).error : await response.text());
}

export async function postWithProgress(action, request) {
  clearError();
  pending += 1;
  const timer = setInterval(showProgress, POLL_MS);
  try {
    return await post(action, request);
  } finally {
    clearInterval(timer);
    pending -= 1;
    if (!pending) showBusy("");
  }
}

// For a view that shows one response: a slow one fails, with no message, if a newer request has been sent
// since, or after `.cancel()`.
export function latestOnly(action) {
  let latest;
  async function send(request) {
    const current = postWithProgress(action, request);
    latest = current;
    const response = await current;
    if (current !== latest) throw new UserError();
    return response;
  }
  return Object.assign(send, { cancel: () => (latest = null) });
}

export function describeStage([stage, done, total]) {
  return `${stage}: ${done.toLocaleString("en")}${total ? ` of ${total.toLocaleString("en")}` : ""}`;
}

async function showProgress() {
  const { stage } = await post("progress").catch(() => ({}));
  if (pending) showBusy(stage ? describeStage(stage) : "Working…");
}
