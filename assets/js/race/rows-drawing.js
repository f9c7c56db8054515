// Draws rows of cells as SVG, for the picture and for the Figure 2 grid alike.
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
 * @property {number} [labels] The width of the column of labels.
 * @property {boolean} [blind] For a question: it leaves out the calls' numbers and what they won.
 * @property {boolean} [countsRows] Each call says how many rows it had, in place of what it won.
 */

/** @type {Record<string, string>} */
const SOURCE_MARKS = { "the drafter": "◆", "earlier text": "«", "the phrase table": "≡" };
export const SOURCES_KEY = "A guess marked ◆, « or ≡ is from the drafter, earlier text or a table of phrases.";

/** It spans the gap between two calls. @param {Columns} columns @param {GridCell} cell @param {number} top */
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

/** The left and right of a call's cells. @param {Box} box @param {Columns} columns */
function extentOf({ lines }, columns) {
  const used = positionsOf(lines.map(({ row }) => row).filter(({ thin }) => !thin));
  return used.length ? [columns.get(used[0])?.x ?? 0, rightOf(columns, used.at(-1))] : [0, 0];
}

/** Branches too many to spell out. They keep their fan's shape, and not the columns. @param {Box} box @param {Columns} columns */
function drawFan(box, columns) {
  const bars = box.lines.filter(({ row }) => row.thin);
  if (!bars.length) return null;
  const [left, right] = extentOf(box, columns);
  const spanned = positionsOf(box.lines.map(({ row }) => row));
  const unit = (right - left) / spanned.length;
  const shapes = bars.map(({ row: { cells }, y, height }) => {
    const long = cells.length * unit;
    return `M${left + (cells[0].position - spanned[0]) * unit} ${y}h${long}v${height}h${-long}z`;
  });
  const tip = `${count(bars.length, "branch", "branches")} that the check did not take, which are thrown away.`;
  return svg("path", { class: "fan", d: shapes.join(""), "data-tip": tip });
}

/** An elbow from each node's parent. @param {Box} box @param {Columns} columns @param {boolean} blind */
function drawEdges({ iteration: { step }, lines }, columns, blind) {
  const tree = treeOf(step);
  /** The height of the middle of each node. @type {Map<number, number>} */
  const middles = new Map();
  for (const { row, y, height } of lines)
    for (const { node } of row.cells) if (node !== undefined) middles.set(node, y + height / 2);
  if (!tree) return [];
  const taken = blind ? [] : tree.path.slice(0, step.accepted);
  const edges = [...middles].map(([node, to]) => {
    const { parent, position } = tree.nodes[node];
    const from = middles.get(parent) ?? (parent < 0 ? Math.min(...middles.values()) : to);
    const right = columns.get(position)?.x ?? 0;
    const d = `M${right - EDGE} ${from}h${EDGE / 2}V${to}H${right}`;
    const kinds = `edge${taken.includes(node) ? " taken" : ""}`;
    return svg("path", { class: kinds, d, "data-from": parent, "data-to": node });
  });
  return edges.reverse(); // the path comes first, and must lie on top
}

/** What lies behind and around a call's cells. @param {Box} box @param {Columns} columns @param {boolean} blind */
function drawBox(box, columns, blind) {
  const [left, right] = extentOf(box, columns);
  const shape = { x: left - PADDING, y: box.top, width: right - left + 2 * PADDING, height: box.bottom - box.top };
  return [svg("rect", { class: "call-box", ...shape, rx: 5 }), drawFan(box, columns), drawEdges(box, columns, blind)];
}

/** A call's number, and what came of it. @param {Box} box @param {Style} style */
function drawName({ call, iteration, top }, { labels = LABELS, countsRows }) {
  const isShort = labels < LABELS;
  const name = svg("text", { x: 0, y: top + (isShort ? 1 : 9), class: "call-name", "data-call": call }, `call ${call}`);
  const ends = isComplete(iteration) && call === iteration.callsBefore + iteration.callsDone;
  const won = ends ? iteration.step.emitted.length : 0;
  const gain = won ? `+${count(won, "token")}` : "no token";
  const outcome = countsRows ? count(callOf(iteration, call).rows, "row") : gain;
  return [name, !isShort && label(0, top + 21.5, outcome, won || countsRows ? "won" : "heading")];
}

/** The end of `text`, from the start of a word if one fits. @param {string} text @param {number} room */
function ending(text, room) {
  const characters = [...text];
  const tails = characters.map((_, start) => `${start ? "…" : ""}${characters.slice(start).join("")}`);
  const fitting = tails.filter((tail) => textWidth(tail) <= room);
  return fitting.find((tail) => tail === text || tail.startsWith("… ")) ?? fitting[0] ?? "";
}

/** @param {Line} line @param {number} labels */
function drawLabel({ row, y, height }, labels) {
  const { label: name, kind, minor, thin } = row;
  if (thin || !name) return null;
  const kinds = kind === "text" ? "prefix" : minor || kind === "note" ? "heading" : "label";
  // The type is narrower than `textWidth` reckons.
  return label(labels - 2, y + height / 2 + 4, kind === "text" ? ending(name, 1.08 * labels) : name, `${kinds} end`);
}

/**
 * A strip's labels and its body. `spots` says what each drawn cell stands for.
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
  const last = boxes.at(-1);
  const departures = last?.lines
    .at(-1)
    ?.row.cells.filter(falls)
    .map((cell) => arrow(columns, cell, last.bottom));
  return {
    labels: svg(
      "g",
      lines.map((line) => drawLabel(line, labels)),
      !blind && boxes.map((box) => drawName(box, style)),
    ),
    body: svg(
      "g",
      boxes.map((box) => drawBox(box, columns, blind)),
      cells,
      arrivals,
      departures,
    ),
    width: rightOf(columns) + PADDING + 1,
    height,
    spots,
  };
}

/** @param {number} width @param {number} height @param {Child} content */
export function sheet(width, height, content, kind = "") {
  const style = `width:${width / 12}em;height:${height / 12}em`;
  return svg("svg", { class: `drawing ${kind}`, viewBox: `0 0 ${width} ${height}`, style }, content);
}
