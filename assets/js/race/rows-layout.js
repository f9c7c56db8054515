// These functions work out where rows of cells go. Sizes are in twelfths of an em, so a drawing follows its container's
// size of type.
import { FOLD } from "../trace/folding.js";
import { positionsOf, textOf } from "../trace/grid-rows.js";
import { textWidth } from "../ui/lettering.js";

/**
 * @typedef {import("../trace/grid-rows.js").GridRow} GridRow
 * @typedef {import("../trace/grid-rows.js").GridCell} GridCell
 * @typedef {Map<number, {x: number, width: number}>} Columns This gives each column by its position in the answer.
 * @typedef {{rows: GridRow[], columns: Columns}} Strip A strip is some rows under one set of columns.
 * @typedef {{row: GridRow, y: number, height: number}} Line A line is a row that has been given its place.
 * @typedef {{call: number, iteration: Iteration, top: number, bottom: number, lines: Line[]}} Box
 *   A box holds the lines of one call.
 */

/** This is the width of the column of labels. */
export const LABELS = 126;
/** The column of labels has this width on a phone. */
export const SHORT_LABELS = 56;
export const PADDING = 2.5;
/** This is the gap between two calls, where arrows carry guesses from one to the next. */
export const FALL = 8;
/** This is the gap before a column of a tree, where its edges go. */
export const EDGE = 12;
const HEIGHTS = { note: 12, fork: 15, minor: 12, usual: 16 };
const CELL = { padding: 16, paddingWithSource: 27, leastWidth: 28 };
const GAP = 1.5;
/** Thin bars are at most `pitch` apart, and those of one call are at most `together` high. */
const BAR = { pitch: 3.5, together: 44 };
/** If a call has more unused branches than this, they are drawn as thin bars. */
const MOST_UNUSED_BRANCHES = 5;

/**
 * Mark the branches that were not taken as thin bars: `always`, or only where a call has many.
 * @param {GridRow[]} rows
 */
export function thinned(rows, always = false) {
  return rows.map((row) => {
    const unused = (row.iteration?.step.branches.length ?? 0) - 1;
    return row.minor && (always || unused > MOST_UNUSED_BRANCHES) ? { ...row, thin: true } : row;
  });
}

/** Return the width of each column that these rows use, and the gap before it. @param {GridRow[]} all */
export function columnSizes(all) {
  const rows = all.filter(({ thin }) => !thin);
  const sizes = new Map(positionsOf(rows).map((position) => [position, { gap: 2, width: 0 }]));
  for (const row of rows) {
    for (const cell of row.cells) {
      const size = sizes.get(cell.position) ?? { gap: 0, width: 0 };
      const padding = cell.source ? CELL.paddingWithSource : CELL.padding;
      const wanted = cell.folded ? FOLD - size.gap : padding + textWidth(textOf(cell, row));
      size.width = Math.max(size.width, wanted, CELL.leastWidth);
      if (cell.node !== undefined) size.gap = EDGE;
    }
  }
  return sizes;
}

/**
 * Break rows into strips that are each no wider than `maxWidth`, as text is broken into lines.
 * @param {GridRow[]} rows
 * @returns {Strip[]}
 */
export function stripsOf(rows, maxWidth = Infinity) {
  /** @type {Columns[]} */
  const lines = [new Map()];
  let right = PADDING;
  for (const [position, { gap, width }] of columnSizes(rows)) {
    if (!width) continue; // This column lies inside a fold.
    if (right + gap + width + PADDING > maxWidth && right > PADDING) {
      lines.push(new Map());
      right = PADDING;
    }
    lines[lines.length - 1].set(position, { x: right + gap, width });
    right += gap + width;
  }
  return lines.map((columns, line) => {
    /** @param {GridRow} row */
    function within(row) {
      const isFirst = line === 0;
      if (row.thin) return isFirst ? [row] : [];
      const cells = row.cells.filter(({ position }) => columns.has(position));
      const label = !isFirst && row.kind === "text" ? "…" : row.label;
      return cells.length || (lines.length === 1 && row.kind !== "fork") ? [{ ...row, cells, label }] : [];
    }
    return { rows: rows.flatMap(within), columns };
  });
}

/**
 * Return the right edge of one column, or by default of the last.
 * @param {Columns} columns
 * @param {number} position
 */
export function rightOf(columns, position = Math.max(...columns.keys())) {
  const { x = 0, width = 0 } = columns.get(position) ?? {};
  return x + width;
}

/** Return whether a cell's guess is carried down into the next call. @param {GridCell} cell */
export const falls = ({ state }) => state === "kept" || state === "proposed";

/** Return a row's height, and the gap under it. @param {GridRow} row */
function heightOf({ thin, minor, kind, iteration }) {
  if (minor && !thin) return [HEIGHTS.minor, 0.5];
  if (!thin) return [HEIGHTS[kind === "note" || kind === "fork" ? kind : "usual"], GAP];
  const pitch = Math.min(BAR.pitch, BAR.together / (iteration?.step.branches.length ?? 1));
  return [0.65 * pitch, 0.35 * pitch];
}

/** Give each row its place down the page, and gather the rows of each call in a box. @param {GridRow[]} rows */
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
