// Sounds for each new alarm, and again while any is unacknowledged. A warning sounds once.

const REPEAT_MS = 15000;
const ALARM = [880, 660, 880, 660];
const WARNING = [660];
// Slow to make, so the page is drawn first.
let audio = null;
let heard = [];
let lastSounded = -Infinity;

const muted = () => localStorage.getItem("shiftwatch_muted") === "true";

function showState() {
  audio ??= new AudioContext();
  const allowed = audio.state === "running" ? "on" : "blocked";
  document.documentElement.dataset.sound = muted() ? "off" : allowed;
}

function play(pitches) {
  pitches.forEach((frequency, index) => {
    const at = audio.currentTime + index * 0.22;
    const tone = new OscillatorNode(audio, { frequency, type: "triangle" });
    const volume = new GainNode(audio);
    volume.gain.setValueAtTime(0.4, at).exponentialRampToValueAtTime(0.01, at + 0.2);
    tone.connect(volume).connect(audio.destination);
    tone.start(at);
    tone.stop(at + 0.2);
  });
}

// `alarms` holds "id:severity" for each one that waits for a person.
export async function sound(alarms) {
  if (!audio) await new Promise((idle) => setTimeout(idle, 500));
  showState();
  if (muted() || audio.state !== "running") return;
  const isNew = alarms.some((alarm) => !heard.includes(alarm));
  const severe = alarms.some((alarm) => alarm.endsWith(":alarm"));
  heard = alarms;
  if (isNew || (severe && performance.now() - lastSounded > REPEAT_MS)) {
    lastSounded = performance.now();
    play(severe ? ALARM : WARNING);
  }
}

export async function toggleSound() {
  audio ??= new AudioContext();
  const wasOn = document.documentElement.dataset.sound === "on";
  localStorage.setItem("shiftwatch_muted", wasOn);
  await audio.resume();
  if (!wasOn) play(WARNING);
  showState();
}

// A browser plays nothing until the user has touched the page.
for (const gesture of ["click", "keyup"]) {
  document.addEventListener(gesture, () => audio?.resume().then(showState));
}
