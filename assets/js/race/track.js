// The track has a row for each lane, with its name, a brick for each of its calls, and its score.
import { count, duration, ordinal, shorten, spell } from "../lib/format.js";
import { trackLength } from "../trace/lane-index.js";
import { button } from "../ui/controls.js";
import { h, paletteOf, setText } from "../ui/dom.js";
import { hideTip, showTip } from "../ui/tips.js";
import { paintLane, tokenWidth } from "./track-painting.js";

/** A call that won no token is drawn as a ring, and a pointer within this many pixels points at it. */
const RING_REACH = 5;

/** Return the style that gives an element its lane's colour. @param {LaneDescription} lane */
export const laneColour = (lane) => `--lane: var(--${lane.colour})`;

/**
 * Return whether a lane's W must be shown beside its label. Plain decoding has none, and where one schedule races at
 * several widths, each key and label has its width already.
 * @param {LaneTrace} lane
 */
export const needsWidth = ({ kind, key }) => kind !== "plain" && !key.includes(":");

/**
 * Return a lane's tokens and calls in words. A draft model's calls are the small ones.
 * @param {import("../trace/ranking.js").Standing} standing
 */
export function score({ index, tokens, calls }) {
  const small = index.calls[calls - 1]?.draftCalls;
  return `${count(tokens, "token")} in ${count(calls, "call")}${small ? ` + ${small} small` : ""}`;
}

/**
 * Return the tooltip of one call.
 * @param {LaneIndex} lane
 * @param {number} number
 */
function describeCall(lane, number) {
  const { step, gain, made } = lane.calls[number - 1];
  const small = made.draft_calls ? `, after ${count(made.draft_calls.length, "call")} of the draft model` : "";
  const heading = `${lane.lane.label}, call ${number}: ${count(made.rows, "row")}${small}`;
  if (gain <= 0)
    return `${heading}\n${made.kind === "draft" ? "It only drafts" : "It adds no token"}, so the runner stands still.`;
  const tokens = lane.lane.steps[step].emitted.map(({ id }) => spell(lane.trace.vocabulary[id]));
  return `${heading}, ${count(gain, "token")} won\n${shorten(tokens.join(" "), 300)}`;
}

class TrackRow {
  #length = { tokens: 1, known: false };
  #painted = "";
  /** The size is kept, since reading it in mid-frame would make the browser lay the page out once for each lane. */
  #size = { width: 0, height: 0 };
  /** The colours are kept for the same reason. @type {{theme: string, colour: Palette} | null} */
  #palette = null;

  /** @param {LaneIndex} lane @param {Player} player */
  constructor(lane, player) {
    const { label, key, width } = lane.lane;
    this.lane = lane;
    this.player = player;
    this.canvas = h("canvas", { role: "img", "aria-label": `The calls of ${label}` });
    new ResizeObserver(([{ contentRect }]) => this.#resize(contentRect)).observe(this.canvas);
    const name = [h("b", label), needsWidth(lane.lane) && h("i", `W = ${width}`)];
    this.name = button(name, () => player.select(lane), { class: "name" });
    this.place = h("span.place");
    this.score = h("span.score");
    this.time = h("small.time");
    this.element = h(
      "div.track-row",
      { style: laneColour(lane.lane), "data-lane": key },
      this.name,
      this.canvas,
      h("span.figures", this.place, h("span", this.score, this.time)),
    );

    const bar = this.canvas;
    bar.addEventListener("pointerleave", hideTip);
    bar.addEventListener("pointermove", (event) => {
      const call = this.#callAt(event.offsetX);
      const { top, bottom } = bar.getBoundingClientRect();
      if (call) showTip(describeCall(lane, call), { left: event.clientX - 40, top, bottom });
      else hideTip();
    });
    bar.addEventListener("click", (event) => {
      const call = this.#callAt(event.offsetX);
      if (call) player.seekCall(lane, call);
    });
  }

  /** @param {DOMRectReadOnly} box */
  #resize({ width, height }) {
    this.#size = { width, height };
    this.#painted = "";
    Object.assign(this.canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
    this.#paint();
  }

  /** Return the number of the call that is drawn at `x`, or 0 if there is none. @param {number} x */
  #callAt(x) {
    const unit = tokenWidth(this.canvas.clientWidth, this.#length.tokens);
    const made = this.lane.calls.slice(0, this.player.callsOf(this.lane));
    const reach = Math.min(RING_REACH, unit / 2);
    const ring = made.findIndex(({ tokens, gain }) => !gain && Math.abs(tokens * unit - x) < reach);
    if (ring >= 0) return ring + 1;
    return made.findIndex(({ tokens }) => x < tokens * unit) + 1;
  }

  /** Paint the lane, but only if something has changed, the theme and the size included. */
  #paint() {
    const { canvas, lane, player } = this;
    const { width, height } = this.#size;
    const theme = document.body.className;
    const moment = Math.min(player.moment, lane.timeAfter(player.clock));
    const { axes, word } = player;
    const state = JSON.stringify([axes, moment, word, lane.finished, this.#length, theme]);
    const pen = canvas.getContext("2d");
    if (!pen || !width || state === this.#painted) return;
    this.#painted = state;
    if (this.#palette?.theme !== theme) this.#palette = { theme, colour: paletteOf(canvas) };
    pen.setTransform(canvas.width / width, 0, 0, canvas.height / height, 0, 0);
    pen.clearRect(0, 0, width, height);
    paintLane(pen, { width, height, colour: this.#palette.colour }, lane, {
      clock: player.clock,
      moment,
      length: this.#length,
      word,
    });
  }

  /** @param {import("../state/shown.js").ShownLane} shown */
  draw({ standing, place }) {
    const { clock, focus, lanes, live } = this.player;
    this.#length = trackLength(lanes, live);
    this.#paint();
    setText(this.score, score(standing));
    setText(this.time, clock === "calls" ? "" : duration(standing.time));
    setText(this.place, place ? ordinal(place) : "");
    this.place.classList.toggle("first", place === 1);
    this.name.ariaPressed = String(focus === this.lane);
  }
}

export class Track {
  element = h("div.track");
  /** @type {TrackRow[]} */
  #rows = [];

  /** @param {Player} player */
  constructor(player) {
    this.player = player;
  }

  load() {
    this.#rows = this.player.lanes.map((lane) => new TrackRow(lane, this.player));
    this.element.replaceChildren(...this.#rows.map((row) => row.element));
    this.element.style.setProperty("--lanes", String(this.#rows.length));
  }

  /** @param {import("../state/shown.js").ShownLane[]} shown */
  draw(shown) {
    for (const [index, row] of this.#rows.entries()) row.draw(shown[index]);
  }
}
