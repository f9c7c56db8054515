// These functions draw a call's attention mask as plain shapes, quickly enough to follow a scrub.
import { range } from "../lib/tools.js";
import { foldedRows, maskOf } from "../trace/mask.js";
import { takenRows } from "../trace/tree-layout.js";
import { svg } from "../ui/dom.js";

export const MASKS_KEY = "In a mask, solid rows verify, pale rows draft, and faint ones only pad.";
const SMALLEST_SQUARE_WITH_LINES = 5;

/**
 * Draw a mask's squares. Given its iteration, a tree's path and the rows past the answer's end get their own shades.
 * @param {Pick<CallTrace, "segments" | "cached" | "rows">} call
 * @param {Iteration | undefined} iteration
 * @param {number} unit This is the side of one square.
 */
export function drawMask(call, iteration, unit) {
  // The first `folded` rows of a long prompt are not drawn.
  const { rows, folded } = maskOf(call);
  const size = rows.length;
  const end = iteration ? iteration.promptLength + iteration.step.end : Infinity;
  const taken = iteration && takenRows(iteration.step);
  /** @param {import("../trace/mask.js").Row} row @param {number} y */
  function shadeOf({ position, part }, y) {
    if (position >= end) return "void";
    return taken?.has(folded + y) ? "path" : part;
  }
  const runs = rows.flatMap((row, y) => {
    const shade = shadeOf(row, y);
    return row.reads.map(([from, to]) => ({ shade, d: `M${from} ${y}H${to}v1H${from}z` }));
  });
  const shapes = [...Map.groupBy(runs, ({ shade }) => shade)].map(([shade, alike]) =>
    svg("path", { class: `run ${shade === "prompt" ? "verifier" : shade}`, d: alike.map(({ d }) => d).join("") }),
  );
  // Snapping to pixels would drop rows that are thinner than one.
  const edges = unit > 1 ? "crispEdges" : "auto";
  return svg(
    "g",
    { class: "mask", transform: `scale(${unit})`, "data-rows": call.rows, "shape-rendering": edges },
    svg("rect", { class: "unread", width: size, height: size }),
    shapes,
  );
}

/**
 * Draw the lines between a mask's squares, if those are large enough to count.
 * @param {number} rows
 * @param {number} unit
 */
export function gridLines(rows, unit) {
  const side = rows * unit;
  const ruled = unit >= SMALLEST_SQUARE_WITH_LINES ? range(rows) : [];
  const lines = ruled.map((row) => `M0 ${row * unit}h${side}M${row * unit} 0v${side}`);
  return svg("path", { class: "mortar", d: lines.join("") });
}

/**
 * Highlight one row of a drawn mask.
 * @param {Element} mask
 * @param {CallTrace} call
 * @param {number} row
 */
export function lightRow(mask, call, row) {
  const size = call.rows - foldedRows(call);
  const y = row - foldedRows(call);
  mask.append(svg("rect", { class: "lit-row", x: -0.3, y, width: size + 0.6, height: 1, "data-row": row }));
}
