// Nobody scrolls a wall: its type is the largest at which all tiles fit.

const SMALLEST_PX = 9;
let fittedFor = "";

export function fitWall() {
  const tiles = document.querySelector(".wall #subsystems");
  if (!tiles) return;
  const fits = () => tiles.scrollHeight <= tiles.clientHeight;
  const setType = (px) => document.documentElement.style.setProperty("--wall-type", `${px}px`);
  const states = [...tiles.querySelectorAll(".tile")].map((tile) => tile.className);
  const shape = [tiles.clientWidth, tiles.clientHeight, states].join();
  if (shape === fittedFor && fits()) return;
  fittedFor = shape;
  let [low, high] = [SMALLEST_PX, innerWidth / 30];
  while (high - low > 0.5) {
    const middle = (low + high) / 2;
    setType(middle);
    if (fits()) low = middle;
    else high = middle;
  }
  setType(low);
}

addEventListener("resize", fitWall);
fitWall();
