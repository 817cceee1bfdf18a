// Sends forms to the REST API. A form's attributes:
//   data-api      method and path: "POST api/pause"
//   data-base     JSON that the fields are added to
//   data-part     send only this key of the body
//   data-confirm  a question to ask first
//   data-then     where to go afterwards; "{id}" is filled from the answer. Default: refresh
//   data-done     what to say afterwards, filled likewise
//   data-reveal   the same, for a secret that is shown only once
// A form with a file input sends the files, and its other fields as the query.

import { bodyOf } from "./fields.js";
import { refresh } from "./live.js";

function say(form, text, kind = "") {
  Object.assign(form.querySelector("output"), { textContent: text, className: kind });
}

const readable = (value) => (typeof value === "number" ? Number(value.toPrecision(3)) : value);

function fill(template, answer, spell = readable) {
  const values = { ...answer, base: document.baseURI };
  const at = (path) => path.split(".").reduce((value, key) => value?.[key], values) ?? "";
  return template.replace(/\{([\w.]+)\}/g, (_, path) => spell(at(path)));
}

// XMLHttpRequest, because fetch cannot tell how far an upload has come.
function send(form, api, part) {
  const [method, path] = api.split(" ");
  const fields = part ? bodyOf(form)[part] : bodyOf(form);
  const files = form.querySelector("[type=file]")?.files;
  const request = new XMLHttpRequest();
  request.responseType = "json";
  request.open(method, files ? `${path}?${new URLSearchParams(fields)}` : path);
  if (files) {
    const body = new FormData();
    for (const file of files) body.append("file", file);
    request.upload.onprogress = ({ loaded, total }) =>
      say(form, loaded < total ? `Sending… ${Math.floor((100 * loaded) / total)} %` : "Reading…");
    request.send(body);
  } else {
    request.setRequestHeader("Content-Type", "application/json");
    request.send(method === "DELETE" ? null : JSON.stringify(fields));
  }
  return new Promise((resolve, reject) => {
    request.onerror = () => reject(new Error("No connection to Shiftwatch. Try again."));
    request.onload = () => {
      if (request.status < 400) resolve(request.response);
      else reject(new Error(request.response?.detail ?? `The server answered ${request.status}.`));
    };
  });
}

async function submit(form, button) {
  // A second button can have attributes of its own.
  const { dataset } = button?.dataset.api ? button : form;
  const { api, part, confirm: question, then, done, reveal } = dataset;
  if (form.ariaBusy || (question && !confirm(question))) return;
  form.ariaBusy = "true";
  say(form, "");
  try {
    const answer = await send(form, api, part);
    if (then) return location.assign(new URL(fill(then, answer, encodeURIComponent), document.baseURI));
    say(form, fill(reveal ?? done ?? "", answer), reveal ? "reveal" : "");
    if (button?.dataset.api) return;
    delete form.dataset.edited;
  } catch (error) {
    form.querySelector("details.options")?.setAttribute("open", "");
    return say(form, error.message, "failed");
  } finally {
    form.ariaBusy = null;
  }
  await refresh({ whole: true });
  form.reset();
}

document.addEventListener("submit", (event) => {
  if (!event.target.dataset.api) return;
  event.preventDefault();
  submit(event.target, event.submitter);
});

document.addEventListener("input", ({ target }) => {
  if (target.form) target.form.dataset.edited = "";
});

// A dropped file gives the reference its name, unless one was typed, and is sent at once.
document.addEventListener("change", ({ target }) => {
  if (target.type !== "file" || !target.files.length) return;
  const name = target.form.elements.namedItem("name");
  if (name && !name.value) {
    name.value = target.files[0].name.replace(/\..*$/, "").replace(/[^\w-]+/g, "-");
  }
  target.form.requestSubmit();
});
