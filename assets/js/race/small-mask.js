// A call's attention mask as plain shapes: small enough to stand beside its call, and quick enough to follow a scrub.
import { count } from "../lib/format.js";
import { foldedRows, maskOf } from "../trace/mask.js";
import { takenRows } from "../trace/tree-layout.js";
import { at, svg } from "../ui/dom.js";
import { label } from "../ui/lettering.js";

/** @typedef {import("./rows-drawing.js").Box} Box */

export const MASKS = 124;
const LARGEST = { side: 72, square: 7 };
export const MASKS_KEY = "In a mask, dark rows verify, lighter rows draft, and faint ones only pad.";

/**
 * With its iteration, a tree's path and the rows past the answer's end get shades of their own.
 * @param {Pick<CallTrace, "segments" | "cached" | "rows">} call
 * @param {Iteration | undefined} iteration
 * @param {number} unit The side of one square.
 */
export function drawMask(call, iteration, unit) {
  const { rows, folded } = maskOf(call);
  const size = rows.length;
  const end = iteration ? iteration.promptLength + iteration.step.end : Infinity;
  const taken = iteration && takenRows(iteration.step);
  const runs = rows.flatMap(({ position, part, reads }, y) => {
    const shade = position >= end ? "void" : taken?.has(folded + y) ? "path" : part;
    return reads.map(([from, to]) => ({ shade, d: `M${from} ${y}H${to}v1H${from}z` }));
  });
  const shapes = [...Map.groupBy(runs, ({ shade }) => shade)].map(([shade, alike]) =>
    svg("path", { class: `run ${shade === "prompt" ? "verifier" : shade}`, d: alike.map(({ d }) => d).join("") }),
  );
  return svg(
    "g",
    { class: "mask", transform: `scale(${unit})`, "data-rows": call.rows, "shape-rendering": "crispEdges" },
    svg("rect", { class: "unread", width: size, height: size }),
    shapes,
  );
}

/** @param {Box} box */
const callIn = ({ call, iteration }) => iteration.step.calls[call - iteration.callsBefore - 1];

/** @param {Box} box */
const drawnRows = (box) => callIn(box).rows - foldedRows(callIn(box));

/** The side of a square at which every mask fits beside its call, so that all share one scale. @param {Box[]} boxes */
export const unitFor = (boxes) =>
  Math.min(LARGEST.square, ...boxes.map((box) => Math.min(LARGEST.side, box.bottom - box.top + 4) / drawnRows(box)));

/** @param {Box[]} boxes @param {number} unit */
export function drawMasks(boxes, unit) {
  return boxes.map((box) => {
    const side = unit * drawnRows(box);
    const middle = (box.top + box.bottom) / 2;
    const tip = `The attention mask of call ${box.call}. Click to open it.`;
    return svg(
      "g",
      { class: "beside-call", "data-call": box.call, "data-tip": tip },
      svg("rect", { class: "target", y: box.top, width: MASKS, height: box.bottom - box.top }),
      label(46, middle + 3.5, count(callIn(box).rows, "row"), "heading end"),
      at(50, middle - side / 2, drawMask(callIn(box), box.iteration, unit)),
    );
  });
}

/** Marks one row of a drawn mask. @param {Element} mask @param {CallTrace} call @param {number} row */
export function lightRow(mask, call, row) {
  const [size, y] = [call.rows - foldedRows(call), row - foldedRows(call)];
  mask.append(svg("rect", { class: "lit-row", x: -0.3, y, width: size + 0.6, height: 1, "data-row": row }));
}
