// A wide draft has more columns than fit, so runs of tokens that fared alike fold into one cell each.
import { sum } from "../lib/tools.js";

/** @typedef {import("./grid-rows.js").GridRow} GridRow @typedef {import("./grid-rows.js").GridCell} GridCell */

/** A folded column is this many pixels wide, with its gap. */
export const FOLD = 42;
/** What follows a decision is carried on, so it counts as this much nearer than what came before. */
const FORWARD_BIAS = 0.25;

/**
 * Return the position at which each check stopped: the verifier's own token, or else the last that passed.
 * @param {Iteration[]} iterations
 */
export function decisionsOf(iterations) {
  return iterations.flatMap(({ step: { emitted } }) => {
    const last = emitted.find(({ origin }) => origin !== "draft") ?? emitted.at(-1);
    return last ? [last.position] : [];
  });
}

/**
 * Return the runs of consecutive positions that are not open.
 * @param {number[]} positions
 * @param {Set<number>} open
 */
function runsOf(positions, open) {
  /** @type {number[][]} */
  const runs = [];
  for (const position of positions.filter((each) => !open.has(each))) {
    const run = runs.at(-1);
    if (run?.at(-1) === position - 1) run.push(position);
    else runs.push([position]);
  }
  return runs;
}

/**
 * Choose the runs of columns to fold. The `decisions` stay open, and so do as many of the columns nearest to them as
 * fit in `available` pixels. `fits` is false if the decisions alone are too wide.
 * @param {Map<number, number>} widths This has every column's width, by position and in order.
 * @param {number[]} decisions
 * @param {number} available
 */
export function runsToFold(widths, decisions, available) {
  const positions = [...widths.keys()];
  const open = new Set(decisions.filter((position) => widths.has(position)));
  const needed = () => sum([...open].map((each) => widths.get(each) ?? 0)) + FOLD * runsOf(positions, open).length;
  if (sum([...widths.values()]) <= available) return { runs: [], fits: true };
  const fits = needed() <= available;
  const anchors = open.size ? [...open] : [positions[0] - 1];
  const distance = (/** @type {number} */ position) =>
    Math.min(...anchors.map((at) => Math.abs(position - at - FORWARD_BIAS)));
  const nearestFirst = positions.filter((each) => !open.has(each)).sort((a, b) => distance(a) - distance(b));
  for (const position of nearestFirst) {
    if (open.size && !open.has(position - 1) && !open.has(position + 1)) continue;
    open.add(position);
    if (needed() > available) open.delete(position);
  }
  return { runs: runsOf(positions, open), fits };
}

/** @param {GridCell[]} cells @param {number} position @param {GridRow} row @returns {GridCell} */
function foldedCell(cells, position, { kind }) {
  const [{ state }] = cells;
  return {
    position,
    id: -1,
    state: cells.every((cell) => cell.state === state) ? state : "mixed",
    text: kind === "note" ? "…" : `×${cells.length}`,
    carried: cells.every(({ carried }) => carried),
    folded: cells,
  };
}

/**
 * Return a row in which each run is one cell, at the run's first position.
 * @param {GridRow} row
 * @param {number[][]} runs
 */
export function folded(row, runs) {
  const cells = row.cells.filter(({ position }) => !runs.some((run) => run.includes(position)));
  for (const run of runs) {
    const within = row.cells.filter(({ position }) => run.includes(position));
    if (within.length) cells.push(foldedCell(within, run[0], row));
  }
  return { ...row, cells: cells.sort((a, b) => a.position - b.position) };
}
