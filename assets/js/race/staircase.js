// The picture: every lane's calls over one stretch of the answer, under shared columns.
import { count } from "../lib/format.js";
import { leastBy, sum } from "../lib/tools.js";
import { habit } from "../trace/narration.js";
import { describeCell, maskRowOf } from "../trace/provenance.js";
import { tokensWon } from "../trace/stairs.js";
import { at, h, setChildren, svg } from "../ui/dom.js";
import { cutToFit, label, laneName, textWidth } from "../ui/lettering.js";
import { columnsFor, drawRows, LABELS, rightOf, sheet } from "./rows-drawing.js";
import { drawMasks, lightRow, MASKS, unitFor } from "./small-mask.js";
import { laneColour } from "./track.js";

/**
 * @typedef {import("../trace/stairs.js").Picture} Picture
 * @typedef {import("../trace/stairs.js").Band} Band
 * @typedef {{cell: import("../trace/grid-rows.js").GridCell, row: import("../trace/grid-rows.js").GridRow, index?: LaneIndex}} Spot
 */

const HEADER = 19;
const PEEK = 40; // of the column after a check's last
const COLUMNS_BEFORE_DECISION = 5;
/** @type {Record<string, [across: number, down: number]>} */
const MOVES = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

/** @param {Band} band */
function describeBand({ index: { lane }, iterations }, blind = false) {
  const calls = sum(iterations.map(({ callsDone }) => callsDone));
  const width = lane.kind === "plain" || lane.key.includes(":") ? "" : `W = ${lane.width} · `;
  return {
    how: `${width}${habit(lane)}`,
    score: calls && !blind ? `here ${count(tokensWon(iterations), "token")} in ${count(calls, "call")}` : "",
  };
}

/** Where each check of the last lane stops. A picture that is too wide is shown around there. @param {Picture} picture */
function decisionsOf({ bands }) {
  const iterations = bands.findLast((band) => band.iterations.length)?.iterations ?? [];
  return iterations.map(({ step }) => Math.max(0, ...step.emitted.map(({ position }) => position)));
}

/** @param {Picture} picture @param {boolean} blind */
function layOut(picture, blind, room = Infinity) {
  const { head, bands, positions } = picture;
  const rows = [...head, ...bands.flatMap((band) => band.rows)];
  let columns = columnsFor(rows, positions, room);
  if (columns.size < positions.length) {
    const later = positions.filter((position) => position >= decisionsOf(picture)[0] - COLUMNS_BEFORE_DECISION);
    columns = columnsFor(rows, later, room);
  }
  const drawn = bands.map((band) => ({ ...band, ...drawRows(band.rows, columns, blind) }));
  const unit = unitFor(drawn.flatMap(({ boxes }) => boxes));
  return {
    columns,
    top: drawRows(head, columns),
    drawn: drawn.map((band) => ({ ...band, masks: blind ? [] : drawMasks(band.boxes, unit) })),
  };
}

/**
 * The picture as one drawing, for a slide, a clip or a worksheet. Columns beyond `room` are left out.
 * @param {Picture} picture
 * @param {{room: number, blind?: boolean}} how
 */
export function drawPicture(picture, { room, blind = false }) {
  const { top, drawn, columns } = layOut(picture, blind, room);
  const width = Math.max(LABELS + top.width + MASKS, 640);
  let height = top.height;
  const bands = drawn.map((band) => {
    const { lane } = band.index;
    const { how, score } = describeBand(band, blind);
    const y = height;
    const indent = Math.min(200, 1.25 * textWidth(lane.label) + 6);
    height += HEADER + band.height;
    return svg(
      "g",
      { class: "band", style: laneColour(lane), "data-lane": lane.key, transform: `translate(0 ${y})` },
      svg("path", { class: "rule", d: `M0 2H${width}` }),
      laneName(0, 16, lane, 240),
      label(indent, 16, cutToFit(how, 1.3 * (width - indent - MASKS)), "subtitle"),
      label(width, 16, score, "won end"),
      at(0, HEADER, [band.labels, at(LABELS, 0, band.body), at(width - MASKS, 0, band.masks)]),
    );
  });
  const isCut = columns.size < picture.positions.length;
  const note = isCut && label(0, height + 11, "The drafts are longer than the columns that are shown.", "heading");
  return { width, height: height + (isCut ? 14 : 0), content: [top.labels, at(LABELS, 0, top.body), bands, note] };
}

export class Staircase {
  /** @type {Map<Element, Spot>} */
  #spots = new Map();
  /** The greatest height that each lane has had, so that the page does not jump from call to call. @type {Map<LaneIndex, number>} */
  #heights = new Map();
  #widest = 0;
  /** How far the picture must be seen for its last check to be in view, or 0 once it is. */
  #decided = 0;

  /**
   * @param {object} on
   * @param {(spot: Spot) => void} on.choose A token was clicked, or chosen with Enter.
   * @param {(index: LaneIndex, call: number) => void} [on.open]
   * @param {(spot: Spot | undefined) => void} [on.point]
   */
  constructor(on) {
    this.on = on;
    this.element = h("div.staircase", {
      tabindex: 0,
      role: "group",
      "aria-label": "The calls over one stretch of the answer. Arrow keys move between tokens, and Enter chooses one.",
    });
    for (const kind of ["pointerover", "focusin"]) this.element.addEventListener(kind, (event) => this.#point(event));
    new ResizeObserver(() => this.settle()).observe(this.element); // it may be drawn before it is on the page
    this.element.addEventListener("pointerleave", (event) => this.#point(event));
    this.element.addEventListener("click", (event) => this.#choose(event));
    this.element.addEventListener("keydown", (event) => this.#press(event));
  }

  /** Before another race. */
  reset() {
    this.#heights.clear();
    this.#widest = 0;
  }

  /** @param {Picture} picture */
  show(picture, blind = false) {
    const { top, drawn, columns } = layOut(picture, blind);
    const hadFocus = this.element.contains(document.activeElement);
    this.#spots = new Map(top.spots);
    /** @param {ReturnType<typeof drawRows>} rows @param {Child} masks */
    const strip = ({ labels, body, width, height }, masks) =>
      h(
        "div.strip",
        { translate: "no" },
        sheet(LABELS, height, labels, "labels"),
        sheet(width, height, body),
        sheet(MASKS, height, masks, "masks"),
      );
    const bands = drawn.map((band) => {
      const { index, height, spots, masks } = band;
      const { how, score } = describeBand(band, blind);
      const reserved = Math.max(height, this.#heights.get(index) ?? 0);
      this.#heights.set(index, reserved);
      for (const [element, spot] of spots) this.#spots.set(element, { ...spot, index });
      const style = `${laneColour(index.lane)}; --rows: ${reserved / 12}em`;
      const header = h("header", h("b", index.lane.label), h("span.how", how), h("span.here", score));
      return h("section.band", { style, "data-lane": index.lane.key }, header, strip(band, masks));
    });
    const heights = drawn.map(({ index }) => HEADER + (this.#heights.get(index) ?? 0));
    this.element.style.setProperty("--ems-high", String((top.height + sum(heights)) / 12 + 1));
    this.#widest = Math.max(this.#widest, LABELS + top.width + MASKS);
    this.element.style.setProperty("--ems-wide", String(this.#widest / 12 + 0.2));
    setChildren(this.element, h("div.stairs", strip(top, null), bands));
    this.#decided = LABELS + rightOf(columns, decisionsOf(picture).at(-1)) + PEEK;
    if (hadFocus) this.element.focus({ preventScroll: true });
  }

  /** Bring the place where a check stops into view. It reads the layout, so call it after all drawing. */
  settle() {
    if (!this.#decided || !this.element.clientWidth) return;
    const unit = Number.parseFloat(getComputedStyle(this.element).fontSize) / 12;
    const masks = this.element.querySelector(".masks")?.clientWidth ?? 0;
    this.element.scrollLeft = this.#decided * unit + masks - this.element.clientWidth;
    this.#decided = 0;
  }

  /** @param {Event} event */
  #cellOf({ target }) {
    return target instanceof Element ? target.closest(".cell") : null;
  }

  /** A token's story is written only when somebody asks for it. @param {Event} event */
  #point(event) {
    const element = this.#cellOf(event);
    const spot = element ? this.#spots.get(element) : undefined;
    this.element.querySelector(".lit-row")?.remove();
    this.on.point?.(spot);
    const { iteration, call = 0 } = spot?.row ?? {};
    const mask = element?.closest(".band")?.querySelector(`.beside-call[data-call="${call}"] .mask`);
    if (!element || !spot || !iteration || !mask) return;
    element.setAttribute("data-tip", describeCell(spot.cell, spot.row));
    const row = maskRowOf(spot.cell, spot.row);
    if (row >= 0) lightRow(mask, iteration.step.calls[call - iteration.callsBefore - 1], row);
  }

  /** @param {Event} event */
  #choose(event) {
    const element = this.#cellOf(event);
    const spot = element && this.#spots.get(element);
    if (spot) return this.on.choose(spot);
    const named = event.target instanceof Element ? event.target.closest("[data-call]") : null;
    const key = named?.closest(".band")?.getAttribute("data-lane");
    const index = [...this.#heights.keys()].find(({ lane }) => lane.key === key);
    if (named && index) this.on.open?.(index, Number(named.getAttribute("data-call")));
  }

  /** The picture is one stop for Tab, and the arrow keys move within it. @param {KeyboardEvent} event */
  #press(event) {
    if (event.key === "Enter") {
      const spot = this.#spots.get(this.#cellOf(event) ?? this.element);
      if (spot?.index && spot.row.call && this.on.open) this.on.open(spot.index, spot.row.call);
      else if (spot) this.on.choose(spot);
      return event.preventDefault();
    }
    const move = MOVES[event.key];
    if (!move || document.body.classList.contains("lecturing")) return;
    event.preventDefault();
    const lines = [...Map.groupBy(this.#spots, ([, { row }]) => row).values()];
    const from = this.#spots.get(this.#cellOf(event) ?? this.element);
    const line = from ? lines[lines.findIndex(([[, { row }]]) => row === from.row) + move[1]] : lines[0];
    const wanted = from ? from.cell.position + move[0] : 0;
    if (!line) return;
    const [element, { cell, row }] = leastBy(line, ([, spot]) => Math.abs(spot.cell.position - wanted));
    if (!(element instanceof SVGElement)) return;
    element.setAttribute("role", "img");
    element.setAttribute("aria-label", describeCell(cell, row) || `${row.label} ${element.textContent}`);
    element.tabIndex = -1;
    element.focus();
  }
}
