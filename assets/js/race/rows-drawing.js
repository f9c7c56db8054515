// Draw rows of cells as SVG, for the picture and for the Figure 2 grid alike.
import { count } from "../lib/format.js";
import { positionsOf, STATES, textOf } from "../trace/grid-rows.js";
import { callOf, isComplete } from "../trace/iteration.js";
import { treeOf } from "../trace/tree-layout.js";
import { svg } from "../ui/dom.js";
import { label, textWidth } from "../ui/lettering.js";
import { EDGE, FALL, falls, LABELS, PADDING, rightOf, stack } from "./rows-layout.js";

/**
 * @typedef {import("../trace/grid-rows.js").GridRow} GridRow
 * @typedef {import("../trace/grid-rows.js").GridCell} GridCell
 * @typedef {import("./rows-layout.js").Columns} Columns
 * @typedef {import("./rows-layout.js").Line} Line
 * @typedef {import("./rows-layout.js").Box} Box
 *
 * @typedef {object} Style
 * @property {number} [labels] This is the width of the column of labels.
 * @property {boolean} [blind] If true, the calls' numbers and what they won are left out, as a question needs.
 * @property {boolean} [countsRows] If true, each call says how many rows it had, in place of what it won.
 */

/** @type {Record<string, string>} */
const SOURCE_MARKS = { "the drafter": "◆", "earlier text": "«", "the phrase table": "≡" };
export const SOURCES_KEY = "A guess marked ◆, « or ≡ is from the drafter, earlier text or a table of phrases.";

/**
 * Draw the arrow that carries a guess across the gap between two calls.
 * @param {Columns} columns
 * @param {GridCell} cell
 * @param {number} top
 */
function arrow(columns, { position }, top) {
  const { x = 0, width = 0 } = columns.get(position) ?? {};
  const d = `M${x + width / 2 - 1.4} ${top - PADDING}h2.8v${FALL - 2}h3.6l-5 7l-5 -7h3.6z`;
  return svg("path", { class: "arrow", d, "data-column": position });
}

/** @param {GridCell} cell @param {Line} line @param {Columns} columns */
function drawCell(cell, { row, y, height }, columns) {
  const { x = 0, width = 0 } = columns.get(cell.position) ?? {};
  const baseline = y + height / 2 + 4;
  if (row.kind === "note") return label(x + 12, baseline, textOf(cell, row), "heading");
  const { mark } = STATES[cell.state];
  const what = cell.folded ? { "data-folded": cell.folded.length } : { "data-position": cell.position };
  return svg(
    "g",
    { class: `cell ${cell.state}`, ...what, "data-node": cell.node },
    svg("rect", { x, y, width, height, rx: 3 }),
    mark && label(x + 3, baseline, mark, "mark"),
    label(x + 12, baseline, textOf(cell, row), "token"),
    cell.source && label(x + width - 2, baseline - 1, SOURCE_MARKS[cell.source] ?? "", "source end"),
  );
}

/**
 * Return the left and right edges of a call's cells.
 * @param {Box} box
 * @param {Columns} columns
 */
function extentOf({ lines }, columns) {
  const used = positionsOf(lines.map(({ row }) => row).filter(({ thin }) => !thin));
  return used.length ? [columns.get(used[0])?.x ?? 0, rightOf(columns, used.at(-1))] : [0, 0];
}

/**
 * Draw branches that are too many to spell out, as thin bars. They keep the shape of their fan, and not the columns.
 * @param {Box} box
 * @param {Columns} columns
 */
function drawFan(box, columns) {
  const bars = box.lines.filter(({ row }) => row.thin);
  if (!bars.length) return null;
  const [left, right] = extentOf(box, columns);
  const spanned = positionsOf(box.lines.map(({ row }) => row));
  const unit = (right - left) / spanned.length;
  const shapes = bars.map(({ row: { cells }, y, height }) => {
    const length = cells.length * unit;
    return `M${left + (cells[0].position - spanned[0]) * unit} ${y}h${length}v${height}h${-length}z`;
  });
  const tip = `${count(bars.length, "branch", "branches")} that the check did not take, which are thrown away.`;
  return svg("path", { class: "fan", d: shapes.join(""), "data-tip": tip });
}

/**
 * Draw a tree's edges, as an elbow from each node's parent.
 * @param {Box} box
 * @param {Columns} columns
 */
function drawEdges({ iteration: { step }, lines }, columns) {
  const tree = treeOf(step);
  if (!tree) return [];
  /** This gives the y of each node's middle. @type {Map<number, number>} */
  const middles = new Map();
  for (const { row, y, height } of lines)
    for (const { node } of row.cells) if (node !== undefined) middles.set(node, y + height / 2);
  const taken = tree.path.slice(0, step.accepted);
  const edges = [...middles].map(([node, to]) => {
    const { parent, position } = tree.nodes[node];
    const from = middles.get(parent) ?? (parent < 0 ? Math.min(...middles.values()) : to);
    const right = columns.get(position)?.x ?? 0;
    const d = `M${right - EDGE} ${from}h${EDGE / 2}V${to}H${right}`;
    const kinds = `edge${taken.includes(node) ? " taken" : ""}`;
    return svg("path", { class: kinds, d, "data-from": parent, "data-to": node });
  });
  return edges.reverse(); // The path's edges come first, and must be drawn on top.
}

/**
 * Draw what lies behind and around a call's cells.
 * @param {Box} box
 * @param {Columns} columns
 */
function drawBox(box, columns) {
  const [left, right] = extentOf(box, columns);
  const shape = { x: left - PADDING, y: box.top, width: right - left + 2 * PADDING, height: box.bottom - box.top };
  return [svg("rect", { class: "call-box", ...shape, rx: 5 }), drawFan(box, columns), drawEdges(box, columns)];
}

/**
 * Write a call's number, and what came of it.
 * @param {Box} box
 * @param {Style} style
 */
function drawName({ call, iteration, top }, { labels = LABELS, countsRows }) {
  const isShort = labels < LABELS;
  const name = svg("text", { x: 0, y: top + (isShort ? 1 : 9), class: "call-name", "data-call": call }, `call ${call}`);
  const ends = isComplete(iteration) && call === iteration.callsBefore + iteration.callsDone;
  const won = ends ? iteration.step.emitted.length : 0;
  const gain = won ? `+${count(won, "token")}` : "no token";
  const outcome = countsRows ? count(callOf(iteration, call).rows, "row") : gain;
  return [name, !isShort && label(0, top + 21.5, outcome, won || countsRows ? "won" : "heading")];
}

/**
 * Return as much of the end of `text` as fits, from the start of a word if it can.
 * @param {string} text
 * @param {number} maxWidth
 */
function ending(text, maxWidth) {
  const characters = [...text];
  const tails = characters.map((_, start) => `${start ? "…" : ""}${characters.slice(start).join("")}`);
  const fitting = tails.filter((tail) => textWidth(tail) <= maxWidth);
  return fitting.find((tail) => tail === text || tail.startsWith("… ")) ?? fitting[0] ?? "";
}

/**
 * Write a row's name on its left.
 * @param {Line} line
 * @param {number} labels This is the width of the column of labels.
 */
function drawLabel({ row, y, height }, labels) {
  const { label: name, kind, minor, thin } = row;
  if (thin || !name) return null;
  const x = labels - 2;
  const baseline = y + height / 2 + 4;
  // This type is narrower than `textWidth` estimates, so a little more of it fits.
  if (kind === "text") return label(x, baseline, ending(name, 1.08 * labels), "prefix end");
  return label(x, baseline, name, minor || kind === "note" ? "heading end" : "label end");
}

/**
 * Draw a strip's labels and its body. The result's `spots` says what each drawn cell stands for.
 * @param {import("./rows-layout.js").Strip} strip
 * @param {Style} style
 */
export function drawRows({ rows, columns }, style = {}) {
  const { labels = LABELS, blind = false } = style;
  const { lines, boxes, height } = stack(rows);
  /** @type {Map<Element, {cell: GridCell, row: GridRow}>} */
  const spots = new Map();
  const cells = lines
    .filter(({ row }) => !row.thin)
    .map((line) => {
      const { row } = line;
      const drawn = row.cells.map((cell) => drawCell(cell, line, columns));
      if (row.kind !== "note")
        for (const [at, element] of drawn.entries()) spots.set(element, { cell: row.cells[at], row });
      return svg("g", { class: `row-${row.kind}` }, drawn);
    });
  const arrivals = boxes.flatMap(({ top, lines: [{ row }] }) =>
    row.cells.filter(({ carried }) => carried).map((cell) => arrow(columns, cell, top - FALL)),
  );
  const lastBox = boxes.at(-1);
  const leaving = lastBox?.lines.at(-1)?.row.cells.filter(falls) ?? [];
  const departures = lastBox && leaving.map((cell) => arrow(columns, cell, lastBox.bottom));
  return {
    labels: svg(
      "g",
      lines.map((line) => drawLabel(line, labels)),
      !blind && boxes.map((box) => drawName(box, style)),
    ),
    body: svg(
      "g",
      boxes.map((box) => drawBox(box, columns)),
      cells,
      arrivals,
      departures,
    ),
    width: rightOf(columns) + PADDING + 1,
    height,
    spots,
  };
}

/**
 * Wrap a drawing in an SVG element whose size follows its container's type, at twelve units to an em.
 * @param {number} width
 * @param {number} height
 * @param {Child} content
 */
export function sheet(width, height, content, kind = "") {
  const style = `width:${width / 12}em;height:${height / 12}em`;
  return svg("svg", { class: `drawing ${kind}`, viewBox: `0 0 ${width} ${height}`, style }, content);
}
