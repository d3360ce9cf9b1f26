// Requests to the server, with their token, their progress and their errors.

import { UserError, clearError, showBusy } from "./messages.js";
import { browserStorage as storage } from "./storage.js";

const POLL_MS = 400;
const NO_ANSWER = "linkscent doesn't answer. If `linkscent serve` has stopped, start it again. What was stored is safe.";
const RESTARTED = "`linkscent serve` has been restarted. Open the new address that it printed, to go on.";
let pending = 0;

export const session = { database: null };

export class LostServerError extends UserError {}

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

export const post = async (...parameters) => (await send(...parameters)).json();

export async function send(action, request = {}, token = storage.token ?? "") {
  const headers = { "Content-Type": "application/json", Authorization: `Bearer ${token}` };
  const options = { method: "POST", headers, body: JSON.stringify(request) };
  const response = await fetch(`api/${action}`, options).catch(() => {
    throw new LostServerError(NO_ANSWER);
  });
  if (response.ok) return response;
  if (response.status === 403 && session.database) throw new LostServerError(RESTARTED); // each run has a new token
  throw new UserError(response.status === 400 ? (await response.json()).error : await response.text());
}

export const postWithProgress = (action, request) => withProgress(post(action, request));

export async function withProgress(response) {
  clearError();
  pending += 1;
  const timer = setInterval(showProgress, POLL_MS);
  try {
    return await response;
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
  async function fetchLatest(request) {
    const current = postWithProgress(action, request);
    latest = current;
    const response = await current;
    if (current !== latest) throw new UserError();
    return response;
  }
  return Object.assign(fetchLatest, { cancel: () => (latest = null) });
}

export function describeStage([stage, done, total]) {
  return `${stage}: ${done.toLocaleString("en")}${total ? ` of ${total.toLocaleString("en")}` : ""}`;
}

async function showProgress() {
  const { stage } = await post("progress").catch(() => ({}));
  if (pending) showBusy(stage ? describeStage(stage) : "Working…");
}
