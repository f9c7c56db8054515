// Draws rows of cells as SVG, for the picture and for the Figure 2 grid alike. Sizes are in twelfths of an em, so a
// drawing follows its container's type size.
import { count } from "../lib/format.js";
import { STATES, textOf } from "../trace/grid-rows.js";
import { isComplete } from "../trace/iteration.js";
import { treeOf } from "../trace/tree-layout.js";
import { svg } from "../ui/dom.js";
import { label, textWidth } from "../ui/lettering.js";

/**
 * @typedef {import("../trace/grid-rows.js").GridRow} GridRow
 * @typedef {import("../trace/grid-rows.js").GridCell} GridCell
 * @typedef {Map<number, {x: number, width: number}>} Columns By position.
 * @typedef {{row: GridRow, y: number, height: number, thin: boolean}} Line
 * @typedef {{call: number, iteration: Iteration, top: number, bottom: number, lines: Line[]}} Box The lines of one call.
 */

export const LABELS = 112;
export const OUTCOME = 62; // the room after the last column, for what a call won
const HEIGHTS = { note: 11, fork: 14, minor: 10.5, thin: 2, usual: 16 };
const GAP = 1.5;
const PADDING = 2.5;
const FALL = 8; // between two calls, where the arrows are
const EDGE = 12; // the gap before a column of a tree
const MOST_UNUSED_BRANCHES = 5; // of one call; beyond this, each is drawn as a thin bar
const PREFIX_CHARACTERS = 19;
/** @type {Record<string, string>} */
const SOURCE_MARKS = { "the drafter": "◆", "earlier text": "«", "the phrase table": "≡" };
export const SOURCES_KEY = "A guess marked ◆, « or ≡ is from the drafter, earlier text or the phrase table.";

/** @param {GridRow} row */
const isThin = ({ minor, iteration }) =>
  Boolean(minor && iteration && iteration.step.branches.length > MOST_UNUSED_BRANCHES + 1);

/**
 * As many of `positions` as fit in `room`, each as wide as its widest cell.
 * @param {GridRow[]} rows
 * @param {number[]} positions
 * @returns {Columns}
 */
export function columnsFor(rows, positions, room = Infinity) {
  const widths = new Map();
  const inTrees = new Set();
  for (const row of rows.filter((each) => !isThin(each))) {
    for (const cell of row.cells) {
      const wanted = (cell.source ? 25 : 16) + textWidth(textOf(cell, row));
      widths.set(cell.position, Math.max(widths.get(cell.position) ?? 0, wanted));
      if (cell.node !== undefined) inTrees.add(cell.position);
    }
  }
  const columns = new Map();
  let right = PADDING;
  for (const position of positions) {
    const [x, width] = [right + (inTrees.has(position) ? EDGE : 2), Math.max(28, widths.get(position) ?? 0)];
    right = x + width;
    if (right > room && columns.size) break;
    columns.set(position, { x, width });
  }
  return columns;
}

/** @param {Columns} columns @param {number} position */
export function rightOf(columns, position = Math.max(...columns.keys())) {
  const { x = 0, width = 0 } = columns.get(position) ?? {};
  return x + width;
}

/** Gives each row its height, and gathers the rows of each call in a box. @param {GridRow[]} rows */
function stack(rows) {
  /** @type {Line[]} */
  const lines = [];
  /** @type {Box[]} */
  const boxes = [];
  let y = 0;
  for (const [index, row] of rows.entries()) {
    const { call, iteration, kind, minor } = row;
    if (call && iteration && call !== rows[index - 1]?.call) {
      boxes.push({ call, iteration, top: y + FALL, bottom: 0, lines: [] });
      y += FALL + PADDING;
    }
    const thin = isThin(row);
    const height = HEIGHTS[thin ? "thin" : minor ? "minor" : kind === "note" || kind === "fork" ? kind : "usual"];
    const line = { row, y, height, thin };
    lines.push(line);
    y += height + (minor ? 1 : GAP);
    const box = call && boxes.at(-1);
    if (!box) continue;
    box.lines.push(line);
    if (call === rows[index + 1]?.call) continue;
    y += PADDING - GAP;
    box.bottom = y;
    if (!rows[index + 1]?.call) y += row.cells.some(falls) ? FALL : GAP;
  }
  return { lines, boxes, height: y };
}

/** @param {GridCell} cell */
const falls = ({ state }) => state === "kept" || state === "proposed";

/** It spans the gap between two calls. @param {Columns} columns @param {GridCell} cell @param {number} top */
function arrow(columns, { position }, top) {
  const { x = 0, width = 0 } = columns.get(position) ?? {};
  const d = `M${x + width / 2 - 1.4} ${top - PADDING}h2.8v${FALL - 2}h3.6l-5 7l-5 -7h3.6z`;
  return svg("path", { class: "arrow", d, "data-column": position });
}

/** @param {GridCell} cell @param {Line} line @param {Columns} columns */
function drawCell(cell, { row, y, height }, columns) {
  const { x = 0, width = 0 } = columns.get(cell.position) ?? {};
  const baseline = y + height / 2 + (row.minor || row.kind === "note" ? 3.3 : 4);
  if (row.kind === "note") return label(x + 12, baseline, textOf(cell, row), "heading");
  const { mark } = STATES[cell.state];
  return svg(
    "g",
    { class: `cell ${cell.state}`, "data-position": cell.position, "data-node": cell.node },
    svg("rect", { x, y, width, height, rx: 3 }),
    mark && label(x + 3, baseline, mark, "mark"),
    label(x + 12, baseline, textOf(cell, row), "token"),
    cell.source && label(x + width - 2.5, y + 8.5, SOURCE_MARKS[cell.source] ?? "", "source end"),
  );
}

/** @param {Line} line @param {Columns} columns */
function drawBar({ row: { cells }, y, height }, columns) {
  const x = columns.get(cells[0].position)?.x ?? 0;
  const box = { x, y, width: rightOf(columns, cells[cells.length - 1].position) - x, height };
  return svg("g", { class: "cell unused bar" }, svg("rect", box));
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
  const { call, iteration, top, bottom, lines } = box;
  const used = lines.flatMap(({ row }) => row.cells.map(({ position }) => position));
  if (!used.length) return [];
  const left = (columns.get(Math.min(...used))?.x ?? 0) - PADDING;
  const right = rightOf(columns, Math.max(...used)) + PADDING;
  const ends = isComplete(iteration) && call === iteration.callsBefore + iteration.callsDone;
  const won = ends ? iteration.step.emitted.length : 0;
  return [
    svg("rect", { class: "call-box", x: left, y: top, width: right - left, height: bottom - top, rx: 5 }),
    drawEdges(box, columns, blind),
    !blind &&
      label(right + 4, (top + bottom) / 2 + 3.5, won ? `+${count(won, "token")}` : "no token", won ? "won" : "heading"),
  ];
}

/** @param {Line} line */
function drawLabel({ row, y, height, thin }) {
  const { label: name, kind, minor } = row;
  if (thin || !name) return null;
  const characters = [...name];
  const room = textWidth("x") * PREFIX_CHARACTERS;
  let text = name;
  for (let kept = PREFIX_CHARACTERS - 1; kind === "text" && textWidth(text) > room; kept--) {
    text = `…${characters.slice(-kept).join("")}`;
  }
  const kinds = kind === "text" ? "prefix" : minor || kind === "note" ? "heading" : "label";
  return label(LABELS - 3, y + height / 2 + 3.5, text, `${kinds} end`);
}

/**
 * Fixed labels, and a body that may scroll. `spots` says what each drawn cell stands for.
 * @param {GridRow[]} all
 * @param {Columns} columns
 * @param {boolean} blind For a question: it leaves out the calls' numbers and what they won.
 */
export function drawRows(all, columns, blind = false) {
  const rows = all.map((row) => ({ ...row, cells: row.cells.filter(({ position }) => columns.has(position)) }));
  const { lines, boxes, height } = stack(rows.filter((row) => row.cells.length || !(row.minor || row.kind === "fork")));
  /** @type {Map<Element, {cell: GridCell, row: GridRow}>} */
  const spots = new Map();
  const cells = lines.map((line) => {
    const { row, thin } = line;
    const drawn = thin ? [drawBar(line, columns)] : row.cells.map((cell) => drawCell(cell, line, columns));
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
  const names = boxes.map(({ call, lines: [first] }) =>
    svg("text", { x: 0, y: first.y + 11.5, class: "call-name", "data-call": call }, `call ${call}`),
  );
  return {
    labels: svg("g", lines.map(drawLabel), !blind && names),
    body: svg(
      "g",
      boxes.map((box) => drawBox(box, columns, blind)),
      cells,
      arrivals,
      departures,
    ),
    width: rightOf(columns) + OUTCOME,
    height,
    boxes,
    spots,
  };
}

/** @param {number} width @param {number} height @param {Child} content */
export function sheet(width, height, content, kind = "") {
  const style = `width:${width / 12}em;height:${height / 12}em`;
  return svg("svg", { class: `drawing ${kind}`, viewBox: `0 0 ${width} ${height}`, style }, content);
}
