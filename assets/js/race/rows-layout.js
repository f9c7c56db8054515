// Where rows of cells go. Sizes are in twelfths of an em, so a drawing follows its container's type size.
import { FOLD } from "../trace/folding.js";
import { positionsOf, textOf } from "../trace/grid-rows.js";
import { textWidth } from "../ui/lettering.js";

/**
 * @typedef {import("../trace/grid-rows.js").GridRow} GridRow
 * @typedef {import("../trace/grid-rows.js").GridCell} GridCell
 * @typedef {Map<number, {x: number, width: number}>} Columns By position.
 * @typedef {{rows: GridRow[], columns: Columns}} Strip Rows side by side under one set of columns.
 * @typedef {{row: GridRow, y: number, height: number}} Line
 * @typedef {{call: number, iteration: Iteration, top: number, bottom: number, lines: Line[]}} Box The lines of one call.
 */

export const LABELS = 126;
export const SHORT_LABELS = 56; // on a phone
export const PADDING = 2.5;
export const FALL = 8; // between two calls, where the arrows are
export const EDGE = 12; // the gap before a column of a tree
const HEIGHTS = { note: 12, fork: 15, minor: 12, usual: 16 };
const GAP = 1.5;
const BAR = { pitch: 3.5, together: 44 };
const MOST_UNUSED_BRANCHES = 5; // of one call

/** Branches that were not taken become thin bars: all of them, or only where a call has many. @param {GridRow[]} rows */
export function thinned(rows, always = false) {
  return rows.map((row) => {
    const unused = (row.iteration?.step.branches.length ?? 0) - 1;
    return row.minor && (always || unused > MOST_UNUSED_BRANCHES) ? { ...row, thin: true } : row;
  });
}

/** The gap before each column that these rows use, and its width. @param {GridRow[]} all */
export function columnSizes(all) {
  const rows = all.filter(({ thin }) => !thin);
  const sizes = new Map(positionsOf(rows).map((position) => [position, { gap: 2, width: 0 }]));
  for (const row of rows) {
    for (const cell of row.cells) {
      const size = sizes.get(cell.position) ?? { gap: 0, width: 0 };
      const wanted = cell.folded ? FOLD - size.gap : (cell.source ? 27 : 16) + textWidth(textOf(cell, row));
      size.width = Math.max(size.width, wanted, 28);
      if (cell.node !== undefined) size.gap = EDGE;
    }
  }
  return sizes;
}

/**
 * These rows in lines that are each no wider than `room`, like lines of text.
 * @param {GridRow[]} rows
 * @returns {Strip[]}
 */
export function stripsOf(rows, room = Infinity) {
  /** @type {Columns[]} */
  const lines = [new Map()];
  let right = PADDING;
  for (const [position, { gap, width }] of columnSizes(rows)) {
    if (!width) continue; // It lies inside a fold.
    if (right + gap + width + PADDING > room && right > PADDING) {
      lines.push(new Map());
      right = PADDING;
    }
    lines[lines.length - 1].set(position, { x: right + gap, width });
    right += gap + width;
  }
  return lines.map((columns, line) => {
    /** @param {GridRow} row */
    function within(row) {
      if (row.thin) return line ? [] : [row];
      const cells = row.cells.filter(({ position }) => columns.has(position));
      const label = line && row.kind === "text" ? "…" : row.label;
      return cells.length || (lines.length === 1 && row.kind !== "fork") ? [{ ...row, cells, label }] : [];
    }
    return { rows: rows.flatMap(within), columns };
  });
}

/** @param {Columns} columns @param {number} position */
export function rightOf(columns, position = Math.max(...columns.keys())) {
  const { x = 0, width = 0 } = columns.get(position) ?? {};
  return x + width;
}

/** @param {GridCell} cell */
export const falls = ({ state }) => state === "kept" || state === "proposed";

/** A row's height, and the gap under it. @param {GridRow} row */
function heightOf({ thin, minor, kind, iteration }) {
  if (minor && !thin) return [HEIGHTS.minor, 0.5];
  if (!thin) return [HEIGHTS[kind === "note" || kind === "fork" ? kind : "usual"], GAP];
  const pitch = Math.min(BAR.pitch, BAR.together / (iteration?.step.branches.length ?? 1));
  return [0.65 * pitch, 0.35 * pitch];
}

/** Gives each row its height, and gathers the rows of each call in a box. @param {GridRow[]} rows */
export function stack(rows) {
  /** @type {Line[]} */
  const lines = [];
  /** @type {Box[]} */
  const boxes = [];
  let y = 0;
  for (const [index, row] of rows.entries()) {
    const { call, iteration } = row;
    if (call && iteration && call !== rows[index - 1]?.call) {
      boxes.push({ call, iteration, top: y + FALL, bottom: 0, lines: [] });
      y += FALL + PADDING;
    }
    const [height, gap] = heightOf(row);
    const line = { row, y, height };
    lines.push(line);
    y += height + gap;
    const box = call && boxes.at(-1);
    if (!box) continue;
    box.lines.push(line);
    if (call === rows[index + 1]?.call) continue;
    y += PADDING - gap;
    box.bottom = y;
    if (!rows[index + 1]?.call) y += FALL;
  }
  return { lines, boxes, height: y };
}
