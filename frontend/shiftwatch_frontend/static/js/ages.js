// Ages count on between updates, by the server's clock: a wall display's own is often wrong.

const UNITS = [["years", 365.25 * 86400], ["days", 86400], ["h", 3600], ["min", 60]];
// The share of the allowed silence after which a verdict starts to fade.
const FADE_FROM = 0.4;
let offset = 0;

export const serverNow = () => Date.now() + offset;

export function setClock(now) {
  offset = Date.parse(now) - Date.now();
}

function duration(seconds) {
  const [unit, length] = UNITS.find(([, length]) => seconds >= 2 * length) ?? ["s", 1];
  return `${Math.max(0, Math.floor(seconds / length))} ${unit}`;
}

export function showAges() {
  const now = serverNow();
  for (const time of document.querySelectorAll("time[data-ago]")) {
    const text = `${duration((now - Date.parse(time.dateTime)) / 1000)} ago`;
    if (time.firstChild.nodeValue !== text) time.firstChild.nodeValue = text;
  }
  for (const verdict of document.querySelectorAll(".good[data-stale-at]")) {
    const fresh = Date.parse(verdict.dataset.freshAt);
    const share = (now - fresh) / (Date.parse(verdict.dataset.staleAt) - fresh);
    const faded = Math.min(1, (share - FADE_FROM) / (1 - FADE_FROM));
    if (faded > 0) verdict.style.setProperty("--aged", `${Math.round(faded * 100)}%`);
    verdict.classList.toggle("stale", share >= 1);
  }
}
