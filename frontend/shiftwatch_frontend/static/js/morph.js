// Changes a live element to match a freshly rendered one, touching only what differs, so that
// focus, selection, zoom and half-typed text survive an update.

function copyAttributes(live, fresh) {
  const theUsers = (name) => name === "open" && live.tagName === "DETAILS";
  for (const { name } of [...live.attributes]) {
    if (!fresh.hasAttribute(name) && !theUsers(name)) live.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (live.getAttribute(name) !== value && !theUsers(name)) live.setAttribute(name, value);
  }
}

function morphChildren(live, fresh) {
  const wanted = new Set([...fresh.children].map((child) => child.id));
  const byId = new Map();
  for (const child of [...live.children].filter((child) => child.id)) {
    if (wanted.has(child.id)) byId.set(child.id, child);
    else child.remove();
  }
  let place = live.firstChild;
  for (const child of [...fresh.childNodes]) {
    const alike = place && !place.id && place.nodeName === child.nodeName;
    const match = child.id ? byId.get(child.id) : alike && place;
    if (match) morph(match, child);
    if (match && match === place) place = place.nextSibling;
    else live.insertBefore(match || child, place);
  }
  while (place) {
    const spare = place;
    place = place.nextSibling;
    spare.remove();
  }
}

export function morph(live, fresh) {
  if (live.nodeType !== Node.ELEMENT_NODE) {
    if (live.nodeValue !== fresh.nodeValue) live.nodeValue = fresh.nodeValue;
  } else if (live.dataset.figure && fresh.dataset.figure) {
    live.dataset.figure = fresh.dataset.figure;
  } else if (live.matches("form:is([data-edited], [aria-busy]), output")) {
    // These hold what the user typed, or the answer to it.
  } else if (!live.isEqualNode(fresh)) {
    copyAttributes(live, fresh);
    morphChildren(live, fresh);
  }
}
