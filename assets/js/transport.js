// The playback controls.
import { button, choice, h, setText, svg } from "./dom.js";
import { duration } from "./words.js";

const SCRUB_STEPS = 2000;
const SPEEDS = [
  ["auto", "Auto"], ["1", "Real time"], ["0.25", "4× slower"], ["0.05", "20× slower"], ["0.01", "100× slower"],
  ["call", "1 call a second"],
];
const CLOCKS = { time: "Measured time", calls: "Model calls", projected: "Projected time" };
const ICONS = {
  start: "M3 3h2v10H3zM13 3v10L6 8z", back: "M11 2l1.5 1.5L8 8l4.5 4.5L11 14 5 8z", play: "M4 2l10 6-10 6z",
  pause: "M4 3h3v10H4zM9 3h3v10H9z", forward: "M5 2L3.5 3.5 8 8l-4.5 4.5L5 14l6-6z", end: "M11 3h2v10h-2zM3 3v10l7-5z",
};

const icon = (name) => svg("svg", { viewBox: "0 0 16 16", "aria-hidden": true }, svg("path", { d: ICONS[name] }));
const iconButton = (name, label, action) => button(icon(name), action, { class: "icon", "aria-label": label, title: label });

export function transport(player, onClock) {
  const toggle = iconButton("play", "Play", () => player.toggle());
  toggle.classList.add("play");
  const scrub = h("input.scrub", {
    type: "range", min: 0, max: SCRUB_STEPS, value: 0, "aria-label": "Playback position",
    oninput: () => player.seek((scrub.value / SCRUB_STEPS) * player.horizon),
  });
  const readout = h("output.readout", { "aria-live": "off" });
  const speed = choice("Speed", SPEEDS, player.speed, (value) => (player.speed = value));
  const clock = choice("Race by", CLOCKS, player.clock, onClock);
  const element = h("div.transport", { role: "group", "aria-label": "Playback" },
    iconButton("start", "Go to the start", () => player.seek(0)),
    iconButton("back", "Step back one call", () => player.step(-1)),
    toggle,
    iconButton("forward", "Step forward one call", () => player.step(1)),
    iconButton("end", "Go to the end", () => (player.live ? (player.seek(Infinity), player.play()) : player.seek(Infinity))),
    scrub, readout, speed, clock);

  function draw() {
    const label = player.playing ? "Pause" : "Play";
    if (toggle.title !== label) {
      toggle.replaceChildren(icon(label.toLowerCase()));
      toggle.title = toggle.ariaLabel = label;
    }
    const { moment, horizon } = player;
    scrub.value = horizon ? (moment / horizon) * SCRUB_STEPS : 0;
    setText(readout, player.clock === "calls" ? `call ${Math.floor(moment)} of ${horizon}` : `${duration(moment)} of ${duration(horizon)}`);
    scrub.setAttribute("aria-valuetext", readout.textContent);
    [clock.input.value, speed.input.value] = [player.clock, player.speed];
  }
  return { element, draw };
}

/** Space and the arrow keys drive `player` while `root` is shown, unless the focused control needs them. */
export function playbackKeys(root, player, signal) {
  document.addEventListener("keydown", (event) => {
    const { target, key } = event;
    if (!root.offsetParent || !player.focus || event.altKey || event.ctrlKey || event.metaKey) return;
    if (target.closest("textarea, select, input:not(.scrub), .grid-scroll, .table-scroll")) return;
    if (key === " " && !target.closest("button, summary, a")) player.toggle();
    else if (key === "ArrowLeft" || key === "ArrowRight") player.step(key === "ArrowLeft" ? -1 : 1);
    else return;
    event.preventDefault();
  }, { signal });
}
