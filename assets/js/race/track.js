// The track: a row for each lane, with its name, its bricks and its score.
import { count, duration, ordinal, shorten, spell } from "../lib/format.js";
import { trackLength } from "../trace/lane-index.js";
import { Canvas } from "../ui/canvas.js";
import { button } from "../ui/controls.js";
import { h, setText } from "../ui/dom.js";
import { hideTip, showTip } from "../ui/tips.js";
import { paintLane, tokenWidth } from "./track-painting.js";

const STALL_REACH = 5; // pixels around a stall's ring that point at it

/** The style that gives an element its lane's colour. @param {LaneDescription} lane */
export const laneColour = (lane) => `--lane: var(--${lane.colour})`;

/** @param {import("../trace/ranking.js").Standing} standing */
export function score({ index, tokens, calls }) {
  const small = index.calls[calls - 1]?.draftCalls;
  return `${count(tokens, "token")} in ${count(calls, "call")}${small ? ` + ${small} small` : ""}`;
}

/** @param {LaneIndex} lane @param {number} number */
function describeCall(lane, number) {
  const { step, gain, made } = lane.calls[number - 1];
  const small = made.draft_calls ? `, after ${count(made.draft_calls.length, "call")} of the draft model` : "";
  const heading = `${lane.lane.label}, call ${number}: ${count(made.rows, "row")}${small}`;
  if (gain <= 0)
    return `${heading}\n${made.kind === "draft" ? "It only drafts" : "It adds no token"}, so the runner stands still.`;
  const tokens = lane.lane.steps[step].emitted.map(({ id }) => spell(lane.trace.vocabulary[id]));
  return `${heading}, ${count(gain, "token")} won\n${shorten(tokens.join(" "), 300)}`;
}

class Row {
  #tokens = 1;
  #painted = "";

  /** @param {LaneIndex} lane @param {Player} player */
  constructor(lane, player) {
    const { label, key, kind, width } = lane.lane;
    this.lane = lane;
    this.player = player;
    this.canvas = new Canvas(`The calls of ${label}`);
    const showsWidth = kind !== "plain" && !key.includes(":");
    const select = () => player.select(lane);
    this.name = button([h("b", {}, label), showsWidth && h("i", {}, `W = ${width}`)], select, {
      class: "name",
    });
    this.place = h("span.place");
    this.score = h("span.score");
    this.time = h("small.time");
    this.element = h(
      "div.track-row",
      { style: laneColour(lane.lane), "data-lane": key },
      this.name,
      this.canvas.element,
      h("span.figures", {}, this.place, h("span", {}, this.score, this.time)),
    );

    const bar = this.canvas.element;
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

  /** The number of the call that is drawn at `x`, or 0. @param {number} x */
  #callAt(x) {
    const unit = tokenWidth(this.canvas.width, this.#tokens);
    const made = this.lane.calls.slice(0, this.player.callsOf(this.lane));
    const reach = Math.min(STALL_REACH, unit / 2);
    const stall = made.findIndex(({ tokens, gain }) => !gain && Math.abs(tokens * unit - x) < reach);
    return 1 + (stall >= 0 ? stall : made.findIndex(({ tokens }) => x < tokens * unit));
  }

  /**
   * @param {import("../trace/ranking.js").Standing} standing
   * @param {{length: ReturnType<typeof trackLength>, place: number}} details `place` is 0 for none.
   */
  draw(standing, { length, place }) {
    const { clock, focus } = this.player;
    const moment = Math.min(this.player.moment, this.lane.timeAfter(clock));
    this.#tokens = length.tokens;
    const state = [this.player.axes, moment, this.lane.finished, length.tokens, length.known].join();
    if (state !== this.#painted) {
      this.canvas.draw((pen, width, height, colour) =>
        paintLane(pen, { width, height, colour }, this.lane, { clock, moment, length }),
      );
    }
    this.#painted = state;
    setText(this.score, score(standing));
    setText(this.time, clock === "calls" ? "" : duration(standing.time));
    setText(this.place, place ? ordinal(place) : "");
    this.place.classList.toggle("first", place === 1);
    this.name.ariaPressed = String(focus === this.lane);
  }
}

export class Track {
  element = h("div.track");
  /** @type {Row[]} */
  #rows = [];

  /** @param {Player} player */
  constructor(player) {
    this.player = player;
  }

  load() {
    this.#rows = this.player.lanes.map((lane) => new Row(lane, this.player));
    this.element.replaceChildren(...this.#rows.map((row) => row.element));
    this.element.style.setProperty("--lanes", String(this.#rows.length));
  }

  /** @param {import("../state/shown.js").ShownLane[]} shown */
  draw(shown) {
    const length = trackLength(this.player.lanes, this.player.live);
    for (const [index, row] of this.#rows.entries())
      row.draw(shown[index].standing, { length, place: shown[index].place });
  }
}
