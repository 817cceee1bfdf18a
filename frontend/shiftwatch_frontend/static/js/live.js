// Keeps a page current. The server says that something changed; the page fetches itself again.
// So an update missed during an outage needs no replay: the next fetch has it all.

import { setClock, showAges } from "./ages.js";
import { morph } from "./morph.js";
import { drawPlots } from "./plots.js";
import { sound } from "./sound.js";
import { fitWall } from "./wall.js";

// Together these bound the time from a lost connection to the banner.
const POLL_MS = 2500;
const TIMEOUT_MS = 8000;
const SHORTEST_REST_MS = 300;
const REST_PER_WORK = 4;

const byId = (id) => document.getElementById(id);
const title = document.title;
let stream = null;
let queue = Promise.resolve();
let queued = 0;
let changed = false;
let lastAsked = performance.now();
let lastAnswered = new Date();

function announce() {
  const { waiting, judging } = byId("status").dataset;
  const alarms = waiting.split(" ").filter(Boolean);
  const lost = !byId("lost").hidden;
  const blind = lost || judging !== "true";
  document.title = `${lost ? "OFFLINE " : ""}${alarms.length ? `(${alarms.length}) ` : ""}${title}`;
  document.body.classList.toggle("offline", blind);
  sound(blind ? [...alarms, "blind:alarm"] : alarms);
}

function showLost(cause) {
  const at = lastAnswered.toLocaleTimeString("en-GB", {
    timeZone: byId("zone").textContent === "UTC" ? "UTC" : undefined,
    timeZoneName: "short",
  });
  byId("lost").textContent = `${cause} What you see is from ${at} and may be wrong now.`;
  byId("lost").hidden = false;
  fitWall();
}

export async function show(html, whole) {
  const fresh = new DOMParser().parseFromString(html, "text/html");
  const status = fresh.getElementById("status").dataset;
  if (status.version !== byId("status").dataset.version) return location.reload();
  for (const part of fresh.querySelectorAll(whole ? "[data-frame], main" : "[data-frame]")) {
    morph(byId(part.id), part);
  }
  lastAnswered = new Date();
  byId("lost").hidden = true;
  setClock(status.now);
  showAges();
  fitWall();
  // A download of Plotly that hangs must not hold up the updates.
  const drawn = drawPlots();
  if (window.Plotly) await drawn;
}

async function fetchAndShow(whole) {
  lastAsked = performance.now();
  try {
    const signal = AbortSignal.timeout(TIMEOUT_MS);
    const response = await fetch(whole ? location.href : "frame", { signal });
    if (response.redirected) showLost("You are signed out. Reload the page to sign in.");
    else if (response.status >= 500) showLost("Shiftwatch cannot answer. Trying again.");
    else await show(await response.text(), whole);
  } catch {
    showLost("No connection to Shiftwatch. Trying again.");
  }
  announce();
}

const isLive = () => "live" in byId("main").dataset && !document.hidden;

export function refresh({ whole = isLive() } = {}) {
  queued++;
  const shown = queue.then(() => fetchAndShow(whole));
  // Resting longer after a slower update keeps many open screens from saturating the server.
  queue = shown.then(async () => {
    const earned = REST_PER_WORK * (performance.now() - lastAsked);
    const rest = Math.max(SHORTEST_REST_MS, Math.min(earned, POLL_MS));
    if (!document.hidden) await new Promise((rested) => setTimeout(rested, rest));
    if (--queued === 0 && changed) refreshSoon();
  });
  return shown;
}

function refreshSoon() {
  changed = queued > 0;
  if (!changed) refresh();
}

function onChange({ data }) {
  const { monitor } = JSON.parse(data);
  const { live } = byId("main").dataset;
  if (live === "*" || (live && (!monitor || monitor === live))) refreshSoon();
}

// A browser allows six connections to a host, so only a visible, live page holds a stream.
function listen() {
  if (!isLive()) {
    stream?.close();
  } else if (!stream || stream.readyState === EventSource.CLOSED) {
    stream = new EventSource("api/events");
    stream.onmessage = onChange;
  }
}

function tick() {
  showAges();
  if (queued || performance.now() - lastAsked < POLL_MS) return;
  refresh();
  listen();
}

export function start() {
  setClock(byId("status").dataset.now);
  showAges();
  announce();
  // Opening the stream brings an update at once, which should not compete with the first drawing.
  drawPlots().then(() => setTimeout(listen, SHORTEST_REST_MS));
  new Worker(new URL("ticker.js", import.meta.url)).onmessage = tick;
  document.addEventListener("visibilitychange", () => {
    listen();
    if (!document.hidden) refreshSoon();
  });
}
