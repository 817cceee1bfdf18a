// A form's fields as JSON. A field's name is its path: "policy/persistence/k"; "[]" appends to a
// list. An empty field is left out, unless `data-empty` holds the JSON to send for it.

import { serverNow } from "./ages.js";

const items = (text) => text.split(",").map((item) => item.trim()).filter(Boolean);
const numberOrText = (text) => (Number.isFinite(Number(text)) ? Number(text) : text);

// By `data-type`, or else by the input's own type.
const READERS = {
  number: Number,
  json: JSON.parse,
  words: items,
  values: (text) => items(text).map(numberOrText),
  "days-ahead": (days) => new Date(serverNow() + days * 86400e3).toISOString(),
};

function valueOf(field) {
  if (field.type === "checkbox" && !field.hasAttribute("value")) return field.checked;
  if (field.type === "checkbox" && !field.checked) return undefined;
  if (field.value === "") return "empty" in field.dataset ? JSON.parse(field.dataset.empty) : undefined;
  const read = READERS[field.dataset.type ?? field.type] ?? String;
  try {
    return read(field.value);
  } catch (error) {
    throw new Error(`${field.labels[0].firstChild.textContent}: ${error.message}`);
  }
}

export function bodyOf(form) {
  const body = JSON.parse(form.dataset.base ?? "{}");
  for (const field of form.elements) {
    if (!field.name || field.type === "file") continue;
    const value = valueOf(field);
    if (value === undefined) continue;
    const path = field.name.split("/").map(decodeURIComponent);
    let place = body;
    path.slice(0, -1).forEach((key, index) => {
      // No prototype: a column may be called "constructor".
      const empty = path[index + 1] === "[]" ? [] : Object.create(null);
      place = Object.hasOwn(place, key) && place[key] ? place[key] : (place[key] = empty);
    });
    if (path.at(-1) === "[]") place.push(...[value].flat());
    else place[path.at(-1)] = value;
  }
  return body;
}
