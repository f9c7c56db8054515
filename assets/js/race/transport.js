// The transport is the playback controls: play, step, scrub, and the choice of clock and speed.
import { duration } from "../lib/format.js";
import { button, choice, menu, segmented } from "../ui/controls.js";
import { h, setText, svg } from "../ui/dom.js";

const SCRUB_STEPS = 2000;
const SPEEDS = [
  ["auto", "Auto"],
  ["1", "Real time"],
  ["0.25", "4× slower"],
  ["0.05", "20× slower"],
  ["0.01", "100× slower"],
  ["call", "1 call a second"],
];
export const CLOCKS = { time: "Measured", calls: "Model calls", paper: "The paper's A100", custom: "Projected" };
const ICONS = {
  back: "M11 2l1.5 1.5L8 8l4.5 4.5L11 14 5 8z",
  play: "M4 2l10 6-10 6z",
  pause: "M4 3h3v10H4zM9 3h3v10H9z",
  forward: "M5 2L3.5 3.5 8 8l-4.5 4.5L5 14l6-6z",
};

/** @param {keyof ICONS} name */
const icon = (name) => svg("svg", { viewBox: "0 0 16 16", "aria-hidden": "true" }, svg("path", { d: ICONS[name] }));

/** @param {keyof ICONS} name @param {string} label @param {() => void} action */
const iconButton = (name, label, action) =>
  button(icon(name), action, { class: `icon ${name}`, "aria-label": label, title: label });

export class Transport {
  /** @param {Player} player @param {boolean} withOptions If this is true, it offers a choice of clock and speed. */
  constructor(player, withOptions) {
    this.player = player;
    this.toggle = iconButton("play", "Play", () => player.toggle());
    this.scrub = h("input.scrub", { type: "range", max: SCRUB_STEPS, value: 0, "aria-label": "Playback position" });
    this.scrub.addEventListener("input", () => {
      const share = this.scrub.valueAsNumber / SCRUB_STEPS;
      if (share < 1) player.seek(share * player.horizon);
      else player.seekEnd();
    });
    this.readout = h("output.readout", { "aria-live": "off" });
    this.speed = choice("Speed", SPEEDS, player.speed, (speed) => player.setSpeed(speed));
    this.clock = segmented("Clock", CLOCKS, (clock) => player.setClock(clock));
    this.playback = h(
      "div.playback",
      { role: "group", "aria-label": "Playback" },
      iconButton("back", "Step back one call", () => player.step(-1)),
      this.toggle,
      iconButton("forward", "Step forward one call", () => player.step(1)),
      this.scrub,
      this.readout,
    );
    this.options = menu("View", h("h4", "Clock"), this.clock, h("div.tools", this.speed));
    this.options.classList.add("view-menu");
    this.element = h("div.transport", this.playback, withOptions && this.options);
  }

  draw() {
    const { moment, horizon, clockKey: clock, playing, speed, projected } = this.player;
    const label = playing ? "Pause" : "Play";
    if (this.toggle.title !== label) {
      this.toggle.replaceChildren(icon(playing ? "pause" : "play"));
      this.toggle.title = label;
      this.toggle.ariaLabel = label;
    }
    this.scrub.valueAsNumber = horizon ? (moment / horizon) * SCRUB_STEPS : 0;
    const reading = [moment, horizon].map((time) => (clock === "calls" ? Math.floor(time) : duration(time)));
    setText(this.readout, `${clock === "calls" ? "call " : ""}${reading.join(" of ")}`);
    this.scrub.ariaValueText = this.readout.textContent;
    this.speed.input.value = speed;
    this.clock.show(clock);
    const projection = this.clock.buttons.find(({ value }) => value === "custom");
    if (projection) projection.title = `On ${projected.name}. The Lab offers others.`;
  }
}

/**
 * Let Space, Home, End and the arrow keys drive `player` while `root` is shown, unless the focused control needs them.
 * In a lecture Space always plays, wherever Tab has left the focus, and Enter still presses a button.
 * @param {HTMLElement} root
 * @param {Player} player
 * @param {AbortSignal} signal
 */
export function playbackKeys(root, player, signal) {
  /** @param {KeyboardEvent} event */
  function press(event) {
    const { target, key } = event;
    if (!root.offsetParent || !player.focus || event.altKey || event.ctrlKey || event.metaKey) return;
    if (!(target instanceof Element) || target.closest("textarea, select, input:not(.scrub), .table-scroll")) return;
    const lecturing = Boolean(root.dataset.scene);
    // Beside a lesson's text, Home and End scroll as usual unless the focus is in the race.
    const ownsThePage = root.classList.contains("whole") || root.contains(target);
    if (key === " " && (lecturing || !target.closest("button, summary, a"))) player.toggle();
    else if (target.closest("dialog") || (target.closest(".grid-scroll, .staircase") && !lecturing)) return;
    else if (key === "ArrowLeft") player.step(-1);
    else if (key === "ArrowRight") player.step(1);
    else if (key === "Home" && ownsThePage) player.seek(0);
    else if (key === "End" && ownsThePage) player.seekEnd();
    else return;
    event.preventDefault();
  }
  document.addEventListener("keydown", press, { signal });
}
