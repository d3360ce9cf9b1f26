// The Crawl view's download of the results.

import { oneAtATime } from "./actions.js";
import { byId, countOf, el } from "./dom.js";
import { onSubmit, remember, values } from "./forms.js";
import { showMessage } from "./messages.js";
import { post, send, withProgress } from "./server.js";

const KEEP_MS = 60_000; // for the browser to begin saving the file
const form = byId("download-form");
const memory = remember(form);
let formats = null;
let chosenPages = {};

// `pages` has the phrase, and whether to take the off-topic pages too.
export async function offerDownload(pages, isAny) {
  chosenPages = pages;
  if (!formats) {
    formats = await post("formats");
    form.elements.format.replaceChildren(...formats.map(({ name, title }) => el("option", { value: name }, title)));
    memory.restore();
    allowChunks();
  }
  form.hidden = !isAny;
}

function allowChunks() {
  const { format, chunks } = form.elements;
  chunks.disabled = !formats[format.selectedIndex]?.has_rows;
  chunks.checked &&= !chunks.disabled;
}

// A plain link can't carry the token.
async function download() {
  const request = { ...values(form), ...chosenPages };
  const response = await withProgress(send("download", request));
  const name = decodeURIComponent(response.headers.get("X-Name"));
  const href = URL.createObjectURL(await response.blob());
  el("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), KEEP_MS);
  showMessage(`${name} has ${countOf(Number(response.headers.get("X-Count")), request.chunks ? "passage" : "page")}.`);
}

form.elements.format.onchange = allowChunks;
onSubmit(form, oneAtATime(download));
