// A staircase is the picture on the page: a band for each lane, in which each iteration is one stair. It is fitted to
// the area that the stylesheet gives it.
import { count } from "../lib/format.js";
import { leastBy } from "../lib/tools.js";
import { STATES } from "../trace/grid-rows.js";
import { describeCell } from "../trace/provenance.js";
import { mostRows } from "../trace/stairs.js";
import { h, setChildren } from "../ui/dom.js";
import { BandView, HEADER, stripElement } from "./band.js";
import { fit } from "./fitting.js";
import { AROUND_THE_SQUARE, panelWidth } from "./mask-panel.js";
import { LABELS, SHORT_LABELS } from "./rows-layout.js";

/** @typedef {import("../trace/stairs.js").Picture} Picture @typedef {import("./band.js").Spot} Spot */

/** This is the smallest type in a drawing, in the drawing's own units. */
const SMALLEST_TYPE = 11;
/** With more width than this, and more height for each band, the type grows. */
const COMFORTABLE = { width: 920, band: 200 };
const LARGEST_SCALE = 2.2;
const MOST_BANDS_IN_VIEW = 3;
const TALLEST_BAND = 260;
/** These are the limits on the side of a mask's square, and its side where the height is free. */
const SQUARE = { least: 72, most: 190, usual: 150 };
/** Below this width, a mask goes under its band's calls and not beside them. */
const NARROW_WIDTH = 620;
/** The text that the lanes of a comparison share takes this much height. */
const SHARED_HEAD_HEIGHT = 31;
/** @type {Record<string, [across: number, down: number]>} */
const MOVES = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

/** @param {Spot} spot */
function describeSpot({ cell, row }) {
  if (!cell.folded) return describeCell(cell, row);
  const { meaning } = STATES[cell.state];
  return `${count(cell.folded.length, "token")}${meaning ? `: ${meaning}` : ""}. Click to unfold.`;
}

export class Staircase {
  /**
   * The stylesheet gives this empty element the size that the picture may have, and the smallest type that it may use.
   * If it has no height, the picture may have any.
   */
  #ruler = h("div.ruler");
  #content = h("div.bands");
  #available = { width: 0, height: 0, smallest: SMALLEST_TYPE };
  /** @type {Picture | null} */
  #shown = null;
  /** @type {BandView[]} */
  #bands = [];
  /** @type {Map<Element, Spot>} */
  #spots = new Map();
  /** @type {Set<LaneIndex | undefined>} */
  #unfolded = new Set();
  /**
   * This is the greatest height that each lane has had, so that the page does not jump from call to call.
   * @type {Map<LaneIndex, number>}
   */
  #heights = new Map();

  /**
   * @param {object} options
   * @param {boolean} [options.masks] If this is true, each band shows the mask of its current call.
   * @param {(spot: Spot) => void} options.choose It is called when a token is clicked, or chosen with Enter.
   * @param {(index: LaneIndex, call: number) => void} [options.open] It is called to open one call in detail.
   * @param {(spot: Spot | undefined) => void} [options.point] It is told which token is pointed at.
   * @param {() => void} [options.hold] It is called when the picture should stay as it is, so a race should pause.
   */
  constructor(options) {
    this.options = options;
    const about = "Each lane's calls. Arrow keys move between tokens, and Enter chooses one.";
    this.element = h("div.staircase", { tabindex: 0, role: "group", "aria-label": about }, this.#ruler, this.#content);
    for (const kind of ["pointerover", "focusin", "pointerleave"])
      this.element.addEventListener(kind, (event) => this.#point(event));
    this.element.addEventListener("click", (event) => this.#choose(event));
    this.element.addEventListener("keydown", (event) => this.#press(event));
    new ResizeObserver(([{ contentRect }]) => {
      const smallest = Number.parseFloat(getComputedStyle(this.#ruler).fontSize);
      this.#available = { width: contentRect.width, height: contentRect.height, smallest };
      this.reset();
      this.#draw();
    }).observe(this.#ruler);
  }

  /** Let bands that have grown shrink again. */
  reset() {
    this.#heights.clear();
  }

  /** @param {Picture} picture */
  show(picture) {
    this.#shown = picture;
    this.#unfolded.clear();
    this.#draw();
  }

  /**
   * Return how many pixels a unit of the drawing takes, and in those units the size that one band may have.
   * @param {number} bands
   */
  #measure(bands) {
    const { width, height, smallest } = this.#available;
    const each = Math.max(
      height / bands,
      Math.min(height / MOST_BANDS_IN_VIEW, COMFORTABLE.band * (smallest / SMALLEST_TYPE)),
    );
    const wanted = Math.min(width / COMFORTABLE.width, height ? each / COMFORTABLE.band : Infinity, LARGEST_SCALE);
    const scale = Math.max(smallest / SMALLEST_TYPE, wanted);
    return { scale, width: width / scale, height: height ? Math.min(TALLEST_BAND, each / scale - 1) : Infinity };
  }

  /**
   * Work out the sizes and the style with which a picture fits the area that it has.
   * @param {Picture} picture
   */
  #plan(picture) {
    const { scale, width, height } = this.#measure(picture.bands.length);
    const isNarrow = width < NARROW_WIDTH;
    const fillsHeight = height < Infinity && !isNarrow;
    const belowHead = height - SHARED_HEAD_HEIGHT / Math.min(picture.bands.length, MOST_BANDS_IN_VIEW);
    const fitting = Math.max(SQUARE.least, Math.min(SQUARE.most, belowHead - AROUND_THE_SQUARE));
    const side = fillsHeight ? fitting : SQUARE.usual;
    const masks = this.options.masks ? { side, mostRows: mostRows(picture) } : null;
    const style = { labels: isNarrow ? SHORT_LABELS : LABELS };
    const beside = masks && !isNarrow ? panelWidth(side) + 6 : 1;
    const area = { width: width - style.labels - beside, height: height - HEADER };
    const shares = fillsHeight ? { alone: height, belowHead } : { alone: 0, belowHead: 0 };
    return { scale, isNarrow, masks, style, area, shares };
  }

  /**
   * Give a band its height, and mark it if its lane is selected.
   * @param {BandView} band
   * @param {number} share This is its share of the picture's height, and it gets no less.
   */
  #place({ index, element, height }, share) {
    if (!this.#unfolded.size) this.#heights.set(index, Math.max(height, this.#heights.get(index) ?? 0));
    element.style.setProperty("--rows", `${Math.max(share, this.#heights.get(index) ?? 0) / 12}em`);
    element.classList.toggle("focus", index === this.#shown?.focus);
  }

  #draw() {
    if (!this.#shown || !this.#available.width) return;
    const picture = this.#shown;
    const { scale, isNarrow, masks, style, area, shares } = this.#plan(picture);
    const isUnfolded = (/** @type {LaneIndex} */ index) => picture.isUnfolded || this.#unfolded.has(index);
    const { head, bands } = fit(picture, area, { apart: isNarrow, isUnfolded });
    const top = head.map((strip) => stripElement(strip, style));
    const fold = () => this.show(picture);
    this.#bands = bands.map((band) => new BandView(band, style, masks, this.#unfolded.has(band.index) ? fold : null));
    this.#spots = new Map([...top, ...this.#bands].flatMap(({ spots }) => [...spots]));
    for (const band of this.#bands) this.#place(band, top.length ? shares.belowHead : shares.alone);

    const hadFocus = this.element.contains(document.activeElement);
    this.#content.style.fontSize = `${12 * scale}px`;
    this.#content.classList.toggle("narrow", isNarrow);
    const heading = top.map(({ element }) => h("div.head", { translate: "no" }, element));
    setChildren(
      this.#content,
      heading,
      this.#bands.map(({ element }) => element),
    );
    for (const cell of this.#content.querySelectorAll(`.row-text [data-position="${picture.word}"]`))
      cell.classList.add("compared");
    if (hadFocus) this.element.focus({ preventScroll: true });
  }

  /**
   * Redraw one lane's band, in a picture whose bands have columns of their own.
   * @param {import("../trace/stairs.js").Band} band
   */
  update(band) {
    if (!this.#shown) return;
    const picture = this.#shown;
    const row = picture.bands.findIndex(({ index }) => index === band.index);
    picture.bands[row] = band;
    const old = this.#bands[row];
    if (!old || !this.#available.width) return;
    const { masks, style, area, shares } = this.#plan(picture);
    const view = new BandView(fit({ bands: [band], word: null }, area).bands[0], style, masks, null);
    this.#place(view, shares.alone);
    this.#unfolded.delete(band.index);
    this.#bands[row] = view;
    this.#spots = new Map(this.#bands.flatMap(({ spots }) => [...spots]));
    const hadFocus = old.element.contains(document.activeElement);
    old.element.replaceWith(view.element);
    if (hadFocus) this.element.focus({ preventScroll: true });
  }

  /** @param {Event} event */
  #cellOf({ target }) {
    return target instanceof Element ? target.closest(".cell") : null;
  }

  /**
   * Highlight the token that is pointed at. Its tooltip is written only now that somebody asks for it.
   * @param {Event} event
   */
  #point(event) {
    const element = this.#cellOf(event);
    const spot = element ? this.#spots.get(element) : undefined;
    this.options.point?.(spot?.cell.folded ? undefined : spot);
    for (const band of this.#bands) band.light(spot?.index === band.index ? spot : undefined);
    if (element && spot) element.setAttribute("data-tip", describeSpot(spot));
  }

  /** @param {Spot} spot */
  #unfold({ index }) {
    this.options.hold?.();
    for (const band of this.#bands) if (!index || band.index === index) this.#unfolded.add(band.index);
    this.#draw();
  }

  /** @param {Event} event */
  #choose(event) {
    const element = this.#cellOf(event);
    const spot = element && this.#spots.get(element);
    if (spot) return spot.cell.folded ? this.#unfold(spot) : this.options.choose(spot);
    const named = event.target instanceof Element ? event.target.closest("[data-call]") : null;
    const band = this.#bands.find((each) => each.element.contains(named));
    if (named && band) this.options.open?.(band.index, Number(named.getAttribute("data-call")));
  }

  /** Handle a key. The picture is one stop for Tab, and the arrow keys move within it. @param {KeyboardEvent} event */
  #press(event) {
    if (event.target instanceof HTMLButtonElement) return;
    const from = this.#spots.get(this.#cellOf(event) ?? this.element);
    if (event.key === "Enter") {
      if (from?.cell.folded) this.#unfold(from);
      else if (from?.index && from.row.call && this.options.open) this.options.open(from.index, from.row.call);
      else if (from) this.options.choose(from);
      return event.preventDefault();
    }
    const move = MOVES[event.key];
    if (!move || document.body.classList.contains("lecturing")) return;
    event.preventDefault();
    this.#moveFocus(from, move);
  }

  /**
   * Move the keyboard's focus to the next token in one direction, or with no token to start from, to the first line.
   * @param {Spot | undefined} from
   * @param {[across: number, down: number]} move
   */
  #moveFocus(from, [across, down]) {
    const lines = [...Map.groupBy(this.#spots, ([, { row }]) => row).values()];
    const rows = lines.map(([[, firstSpot]]) => firstSpot.row);
    const line = from ? lines[rows.indexOf(from.row) + down] : lines[0];
    if (!line) return;
    const beside = line[line.findIndex(([, spot]) => spot === from) + across];
    const nearest = leastBy(line, ([, { cell }]) => Math.abs(cell.position - (from?.cell.position ?? 0)));
    const [element, spot] = from && across !== 0 && beside ? beside : nearest;
    if (!(element instanceof SVGElement)) return;
    element.setAttribute("role", "img");
    element.setAttribute("aria-label", describeSpot(spot) || `${spot.row.label} ${element.textContent}`);
    element.tabIndex = -1;
    element.focus();
  }
}
