// Reading, filling, remembering and submitting forms.

import { UserError } from "./messages.js";
import { session } from "./server.js";
import { tabStorage } from "./storage.js";

const fieldsOf = (form) => [...form.elements].filter((field) => field.name);

// An empty number or selection is null.
export function values(form) {
  const value = (field) => {
    if (field.type === "checkbox") return field.checked;
    if (field.type === "number") return field.value === "" ? null : field.valueAsNumber;
    return field.tagName === "SELECT" ? field.value || null : field.value;
  };
  return Object.fromEntries(fieldsOf(form).map((field) => [field.name, value(field)]));
}

// A field that isn't given goes back to its default. A list becomes lines.
export function fill(form, given) {
  form.reset();
  for (const field of fieldsOf(form).filter(({ name }) => Object.hasOwn(given, name))) {
    const value = given[field.name];
    if (field.type === "checkbox") field.checked = Boolean(value);
    else field.value = Array.isArray(value) ? value.join("\n") : value ?? "";
  }
}

// What is typed into the form outlives a reload of this tab. `restore` lays it over `defaults`, and needs the login.
export function remember(form) {
  const key = () => `${session.database} ${form.id}`;
  const save = () => (tabStorage[key()] = JSON.stringify(values(form)));
  form.addEventListener("input", save);
  return { save, restore: (defaults = {}) => fill(form, { ...defaults, ...JSON.parse(tabStorage[key()] ?? "{}") }) };
}

// What the user knows a field as.
const labelText = (field) => (field.labels[0]?.innerText ?? field.ariaLabel).split(",")[0].trim();

// The browser's own check says nothing about a field that is out of sight.
function check(form) {
  const field = form.querySelector(":invalid");
  if (!field) return;
  field.closest("details")?.setAttribute("open", "");
  field.focus();
  throw new UserError(`“${labelText(field)}”: ${field.validationMessage}`);
}

export function onSubmit(form, handler) {
  form.noValidate = true;
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    check(form);
    await handler();
  });
}
