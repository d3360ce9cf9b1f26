// The Crawl view's form, with its buttons to start, resume and stop.

import { oneAtATime } from "./actions.js";
import { byId, countOf } from "./dom.js";
import { fill, onSubmit, remember, values } from "./forms.js";
import { postWithProgress } from "./server.js";

const LIST_FIELDS = ["seeds", "sitemaps", "include", "exclude"];
const form = byId("crawl-form");
const [startButton, stopButton] = [byId("start"), byId("stop")];
const memory = remember(form);
let status = null;

const normalised = (phrase) => phrase.trim().replace(/\s+/g, " ").toLowerCase();

// On the first call, what was typed before a reload wins over the crawl's settings.
export function fillForm({ options, curve }, { isFirst }) {
  const spent = curve.at(-1)?.[0] ?? 0;
  const settings = { ...options, max_pages: options.max_pages + (spent >= options.max_pages ? spent : 0) };
  if (isFirst) return memory.restore(settings);
  fill(form, settings);
  memory.save();
}

// `latest` is null while the server can't say.
export function drawForm(latest) {
  status = latest;
  const hadFocus = [startButton, stopButton].includes(document.activeElement);
  startButton.hidden = Boolean(status?.running);
  startButton.disabled = !status;
  stopButton.hidden = !startButton.hidden;
  if (hadFocus) (startButton.hidden ? stopButton : startButton).focus();
  if (!status) return;
  const { like, classifier } = status.options;
  const target = classifier ? "a classifier" : like?.length && countOf(like.length, "example");
  Object.assign(byId("by-example"), { hidden: !target, textContent: `It also goes by ${target}, unless you change the phrase.` });
  form.elements.phrase.required = !target;
  const phrase = normalised(form.elements.phrase.value);
  const isKnown = phrase ? status.phrases.map(normalised).includes(phrase) : target;
  startButton.textContent = isKnown ? "Resume" : "Start";
}

// `handler` is called when a crawl has been started or told to stop.
export function onChange(handler) {
  onSubmit(form, oneAtATime(async () => {
    const options = values(form);
    for (const name of LIST_FIELDS) options[name] = options[name].split("\n").map((line) => line.trim()).filter(Boolean);
    await postWithProgress("start", options);
    await handler();
  }));
  stopButton.onclick = oneAtATime(async () => {
    await postWithProgress("stop");
    await handler();
  });
}

form.elements.phrase.addEventListener("input", () => drawForm(status));
