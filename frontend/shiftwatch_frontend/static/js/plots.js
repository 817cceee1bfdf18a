// Draws each element that has a figure in `data-figure`, once it can be seen.

const CONFIG = {
  displaylogo: false,
  showSendToCloud: false,
  showTips: false,
  displayModeBar: false,
};
const NARROW_PX = 500;
const drawn = new Map();
const resizing = new ResizeObserver(() => drawPlots());
let queue = Promise.resolve();

// Figures name colours as CSS variables, so that one figure serves both themes.
function withColours(json) {
  const probe = document.body.appendChild(document.createElement("span"));
  const colours = {};
  const resolved = json.replace(/"(var\(--[a-z-]+\))"/g, (_, variable) => {
    if (!colours[variable]) {
      probe.style.color = variable;
      colours[variable] = getComputedStyle(probe).color;
    }
    return JSON.stringify(colours[variable]);
  });
  probe.remove();
  return resolved;
}

function openPoint({ points: [point] }) {
  const { opens, columns } = point.data.meta ?? {};
  if (!opens) return;
  const id = columns ? columns[point.pointIndex[1]] : point.customdata[0];
  location.assign(new URL(opens + id, document.baseURI));
}

// A figure with a time axis says which span the user has dragged over, so that the page can
// fetch it in full.
function announceZoom(element, change) {
  const offset = element.layout.meta?.offset;
  if (!offset || !change["xaxis.range[0]"]) return;
  const [since, until] = [0, 1].map((end) => change[`xaxis.range[${end}]`] + offset);
  element.dispatchEvent(new CustomEvent("zoom", { bubbles: true, detail: { since, until } }));
}

async function draw(element) {
  if (!element.isConnected || element.closest("details:not([open])")) return;
  // Plotly is large, and the rest of the page works before it has come.
  if (!window.Plotly) {
    const script = document.getElementById("plotly-script");
    await new Promise((loaded, failed) => Object.assign(script, { onload: loaded, onerror: failed }));
  }
  const json = withColours(element.dataset.figure);
  const width = element.clientWidth;
  const before = drawn.get(element);
  if (before?.json === json && before.width === width) return;
  drawn.set(element, { json, width });
  const { data, layout } = JSON.parse(json);
  layout.font.family = getComputedStyle(element).fontFamily;
  // On a touch screen a drag scrolls the page.
  if (matchMedia("(pointer: coarse)").matches) layout.dragmode = false;
  // A narrow figure has no room for a second scale on its right.
  const second = Object.values(layout).find((part) => part?.overlaying);
  if (second && width < NARROW_PX) [second.visible, layout.margin.r] = [false, 8];
  await Plotly.react(element, data, { ...layout, width, height: element.clientHeight }, CONFIG);
  if (!before) {
    element.on("plotly_click", openPoint);
    element.on("plotly_relayout", (change) => announceZoom(element, change));
    resizing.observe(element);
    await new Promise((painted) => setTimeout(painted));
  }
}

async function drawAll() {
  for (const element of drawn.keys()) {
    if (element.isConnected) continue;
    resizing.unobserve(element);
    Plotly.purge(element);
    drawn.delete(element);
  }
  for (const element of document.querySelectorAll("[data-figure]")) await draw(element);
}

export function drawPlots() {
  queue = queue.then(drawAll).catch(reportError);
  return queue;
}

document.addEventListener("toggle", drawPlots, true);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", drawPlots);
drawPlots();
