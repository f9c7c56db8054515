// The track: a row for each lane, with its name, its bricks and its score.
import { count, duration, ordinal, shorten, spell } from "../lib/format.js";
import { trackLength } from "../trace/lane-index.js";
import { button } from "../ui/controls.js";
import { h, paletteOf, setText } from "../ui/dom.js";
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
  #length = { tokens: 1, known: false };
  #painted = "";
  /** These are kept, since reading them in mid-frame would make the browser lay the page out once for each lane. */
  #size = { width: 0, height: 0 };
  /** @type {{theme: string, colour: Palette} | null} */
  #palette = null;

  /** @param {LaneIndex} lane @param {Player} player */
  constructor(lane, player) {
    const { label, key, kind, width } = lane.lane;
    this.lane = lane;
    this.player = player;
    this.canvas = h("canvas", { role: "img", "aria-label": `The calls of ${label}` });
    new ResizeObserver(
      ([
        {
          contentRect: { width, height },
        },
      ]) => {
        this.#size = { width, height };
        this.#painted = "";
        Object.assign(this.canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
        this.#paint();
      },
    ).observe(this.canvas);
    const showsWidth = kind !== "plain" && !key.includes(":");
    const name = [h("b", label), showsWidth && h("i", `W = ${width}`)];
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

  /** The number of the call that is drawn at `x`, or 0. @param {number} x */
  #callAt(x) {
    const unit = tokenWidth(this.canvas.clientWidth, this.#length.tokens);
    const made = this.lane.calls.slice(0, this.player.callsOf(this.lane));
    const reach = Math.min(STALL_REACH, unit / 2);
    const stall = made.findIndex(({ tokens, gain }) => !gain && Math.abs(tokens * unit - x) < reach);
    return 1 + (stall >= 0 ? stall : made.findIndex(({ tokens }) => x < tokens * unit));
  }

  /** It is painted again only if something has changed, the theme and the size included. */
  #paint() {
    const { canvas, lane, player } = this;
    const [{ width, height }, theme] = [this.#size, document.body.className];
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
    for (const [index, row] of this.#rows.entries()) row.draw(shown[index]);
  }
}
