import "./forms.js";
import { refresh, start } from "./live.js";
import { drawPlots } from "./plots.js";
import { toggleSound } from "./sound.js";

const root = document.documentElement;
const localZone = Intl.DateTimeFormat().resolvedOptions().timeZone;

// The server renders theme and times, so both choices are cookies.
function remember(name, value) {
  const path = new URL(document.baseURI).pathname;
  document.cookie = `shiftwatch_${name}=${encodeURIComponent(value)}; path=${path}; max-age=31536000; samesite=lax`;
}

const zone = () => document.cookie.match(/shiftwatch_zone=([^;]*)/)?.[1];

const actions = {
  sound: toggleSound,
  theme() {
    const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
    const now = root.dataset.theme === "auto" ? system : root.dataset.theme;
    const next = now === "dark" ? "light" : "dark";
    root.dataset.theme = next === system ? "auto" : next;
    remember("theme", root.dataset.theme);
    drawPlots();
  },
  zone() {
    remember("zone", zone() === "UTC" ? localZone : "UTC");
    refresh({ whole: true });
  },
  copy({ dataset }) {
    // The clipboard API needs HTTPS, which many control-room networks lack.
    getSelection().selectAllChildren(document.getElementById(dataset.target));
    document.execCommand("copy");
  },
  print: () => print(),
  tick(button) {
    for (const box of button.closest("fieldset").querySelectorAll("[type=checkbox]")) {
      box.checked = button.value === "all";
    }
    button.form.dataset.edited = "";
  },
};

document.addEventListener("click", ({ target }) => {
  const button = target.closest("[data-action]");
  if (button) actions[button.dataset.action](button);
});

document.addEventListener("zoom", ({ detail }) => {
  const url = new URL(location);
  for (const [key, value] of Object.entries(detail)) url.searchParams.set(key, value);
  history.pushState(null, "", url);
  refresh({ whole: true });
});

addEventListener("popstate", () => refresh({ whole: true }));

const firstVisit = !zone();
if (firstVisit) remember("zone", localZone);
if (document.getElementById("status")) {
  start();
  if (firstVisit && localZone !== "UTC") refresh({ whole: true });
}
