// A band is one lane's part of the picture on the page: its calls, and the attention mask of one of them. Pointing at
// either highlights the matching part of the other.
import { count, word } from "../lib/format.js";
import { callOf } from "../trace/iteration.js";
import { maskOf } from "../trace/mask.js";
import { habit } from "../trace/narration.js";
import { describeRow, maskRowOf } from "../trace/provenance.js";
import { currentCall } from "../trace/stairs.js";
import { button } from "../ui/controls.js";
import { at, h, setChildren } from "../ui/dom.js";
import { hideTip, showTip } from "../ui/tips.js";
import { drawMaskPanel } from "./mask-panel.js";
import { lightRow } from "./mask-shapes.js";
import { drawRows, sheet } from "./rows-drawing.js";
import { LABELS } from "./rows-layout.js";
import { laneColour, needsWidth } from "./track.js";

/**
 * @typedef {import("../trace/grid-rows.js").GridRow} GridRow
 * @typedef {{cell: import("../trace/grid-rows.js").GridCell, row: GridRow, index?: LaneIndex}} Spot
 *   A spot is what one drawn cell stands for. It has no `index` in the line of text that the lanes share.
 * @typedef {{side: number, mostRows: number}} MaskSize `drawMaskPanel` explains both.
 */

/** This is the height of a band's header, in the drawing's units. */
export const HEADER = 19;

/** Return one line on a lane's width and its way of working. @param {LaneTrace} lane */
export function describeLane(lane) {
  return needsWidth(lane) ? `W = ${lane.width} · ${habit(lane)}` : habit(lane);
}

/**
 * Draw a strip as one SVG element, with its labels on the left.
 * @param {import("./rows-layout.js").Strip} strip
 * @param {import("./rows-drawing.js").Style} style
 */
export function stripElement(strip, style) {
  const { labels, body, width, height, spots } = drawRows(strip, style);
  const margin = style.labels ?? LABELS;
  return { element: sheet(margin + width, height, [labels, at(margin, 0, body)], "strip"), height, spots };
}

export class BandView {
  /** @type {Map<Element, Spot>} */
  spots = new Map();
  #panel = h("div.mask-panel", { translate: "no" });
  /** This is the call whose mask is drawn. @type {import("./mask-panel.js").ShownCall | undefined} */
  #masked;
  #current;
  #size;

  /**
   * @param {import("./fitting.js").Fitted["bands"][number]} band
   * @param {import("./rows-drawing.js").Style} style
   * @param {MaskSize | null} size It is null for a picture without masks.
   * @param {(() => void) | null} fold It folds the band again, and is null unless the band has been unfolded.
   */
  constructor(band, style, size, fold) {
    const { index, strips } = band;
    this.index = index;
    this.#size = size;
    this.#current = currentCall(band);
    const drawn = strips.map((strip) => stripElement(strip, style));
    for (const { spots } of drawn) for (const [element, spot] of spots) this.spots.set(element, { ...spot, index });
    this.height = drawn.reduce((total, { height }) => total + height, HEADER);
    const header = h("header", h("b", index.lane.label), h("span.how", describeLane(index.lane)));
    if (fold) header.append(button("Fold again", fold));
    const stairs = h(
      "div.strips",
      { translate: "no" },
      drawn.map(({ element }) => element),
    );
    this.element = h(
      "section.band",
      { style: laneColour(index.lane), "data-lane": index.lane.key },
      h("div.stairs", header, stairs),
      size && this.#panel,
    );
    this.#drawMask(this.#current);
    this.#panel.addEventListener("pointermove", (event) => this.#pointAtRow(event));
    this.#panel.addEventListener("pointerleave", () => {
      hideTip();
      this.light();
    });
  }

  /** @param {import("./mask-panel.js").ShownCall | undefined} shown */
  #drawMask(shown) {
    if (!this.#size || (this.#panel.firstChild && shown?.call === this.#masked?.call)) return;
    this.#masked = shown;
    const { width, height, content } = drawMaskPanel(shown, this.#size.side, this.#size.mostRows);
    setChildren(this.#panel, sheet(width, height, content));
    if (shown) this.#panel.dataset.call = String(shown.call);
  }

  /** Highlight rows of the mask, and the tokens that they hold or predict. @param {number[]} rows */
  #mark(rows) {
    for (const element of this.element.querySelectorAll(".lit-row")) element.remove();
    const mask = this.#panel.querySelector(".mask");
    const shown = this.#masked;
    for (const [element, { cell, row }] of this.spots) {
      const isLit =
        row.call === shown?.call && (cell.folded ?? [cell]).some((each) => rows.includes(maskRowOf(each, row)));
      element.toggleAttribute("data-lit-row", rows.length > 0 && isLit);
    }
    if (mask && shown) for (const row of rows) lightRow(mask, callOf(shown.iteration, shown.call), row);
  }

  /**
   * Show the mask of a token's own call, with its row highlighted. With no token, show the current call's again.
   * @param {Spot} [spot]
   */
  light(spot) {
    const { iteration, call } = spot?.row ?? {};
    this.#drawMask(iteration && call ? { iteration, call } : this.#current);
    const rows = spot ? (spot.cell.folded ?? [spot.cell]).map((cell) => maskRowOf(cell, spot.row)) : [];
    this.#mark(rows.filter((row) => row >= 0));
  }

  /** @param {PointerEvent} event */
  #pointAtRow({ clientY }) {
    const square = this.#panel.querySelector(".unread")?.getBoundingClientRect();
    const shown = this.#masked;
    if (!square || !shown) return;
    const made = callOf(shown.iteration, shown.call);
    const { rows, folded } = maskOf(made);
    const underPointer = Math.floor((rows.length * (clientY - square.top)) / square.height);
    const row = Math.max(0, Math.min(rows.length - 1, underPointer));
    this.#mark([folded + row]);
    const names = (/** @type {number} */ index) => word(shown.iteration.vocabulary[rows[index].token]);
    const more = `Click to open all ${count(made.rows, "row")}.`;
    showTip(`${describeRow(made, row, names)} ${more}`, this.#panel.getBoundingClientRect());
  }
}
