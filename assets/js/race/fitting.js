// Fits a picture into the room that there is, at one type size. Older calls go first, and then runs of tokens fold.
import { range } from "../lib/tools.js";
import { decisionsOf, folded, runsToFold } from "../trace/folding.js";
import { positionRow, positionsOf } from "../trace/grid-rows.js";
import { columnSizes, PADDING, stack, stripsOf, thinned } from "./rows-layout.js";

/**
 * @typedef {import("../trace/grid-rows.js").GridRow} GridRow
 * @typedef {import("../trace/stairs.js").Picture} Picture
 * @typedef {import("../trace/stairs.js").Band} Band
 * @typedef {import("./rows-layout.js").Strip} Strip
 * @typedef {{width: number, height: number}} Room For the columns of one band.
 * @typedef {{head: Strip[], bands: (Band & {strips: Strip[]})[]}} Fitted
 */

/** A band's newest stairs, as many as fit in `height`, and never fewer than one. @param {Band} band @param {number} height */
function newestStairs(band, height, most = Infinity) {
  const versions = range(Math.min(most, band.iterations.length)).map((older) => {
    const iterations = band.iterations.slice(-1 - older);
    const rows = band.rows.filter(({ iteration }) => iteration && iterations.includes(iteration));
    return { ...band, iterations, rows: thinned(rows) };
  });
  const [newest = band] = versions;
  const fitting = versions.findLast(({ rows }) => stack(rows).height <= height);
  return fitting ?? { ...newest, rows: thinned(newest.rows, true) };
}

/** @param {GridRow[]} rows */
const drawnPositions = (rows) => positionsOf(rows.filter(({ thin }) => !thin));

/**
 * Some bands under one set of columns, with their text above them.
 * @param {Band[]} bands
 * @param {(positions: number[]) => GridRow[]} headOf
 * @param {number} width
 * @param {number | null} word It is never folded.
 */
function underSameColumns(bands, headOf, width, word) {
  const stairs = bands.flatMap(({ rows }) => rows);
  const head = headOf(drawnPositions(stairs));
  const widths = new Map([...columnSizes([...head, ...stairs])].map(([at, size]) => [at, size.gap + size.width]));
  const decisions = [...decisionsOf(bands.flatMap(({ iterations }) => iterations)), ...(word === null ? [] : [word])];
  const { runs, fits } = runsToFold(widths, decisions, width - 2 * PADDING);
  const parts = [head, ...bands.map(({ rows }) => rows)].map((rows) =>
    rows.map((row) => (row.thin || !runs.length ? row : folded(row, runs))),
  );
  const [{ columns }] = stripsOf(parts.flat());
  const [top, ...others] = parts.map((rows) => ({ rows, columns }));
  return { fits, isFolded: runs.length > 0, top, others };
}

/** What stands above a band that has columns of its own. @param {Band} band @param {number[]} positions */
const ownHead = (band, positions) => [...(band.isWhole ? [positionRow(positions)] : []), band.textAt(positions)];

/** @param {Band} band @param {Room} room @param {number | null} word */
function byItself(band, { width, height }, word) {
  const headOf = (/** @type {number[]} */ positions) => (positions.length ? ownHead(band, positions) : []);
  const belowText = height - stack(ownHead(band, [])).height;
  const attempt = (most = Infinity) => {
    const kept = newestStairs(band, belowText, most);
    return { kept, ...underSameColumns([kept], headOf, width, word) };
  };
  const whole = attempt();
  const newest = whole.isFolded && !band.isWhole ? attempt(1) : whole;
  // An older call gives way if that spares the newest from folding.
  const { kept, top, others } = whole.fits && newest.isFolded ? whole : newest;
  return { ...kept, strips: [{ rows: [...top.rows, ...others[0].rows], columns: top.columns }] };
}

/** Every token of a band, in as many lines as it takes. @param {Band} band @param {Room} room */
function unfolded(band, { width, height }) {
  const kept = newestStairs(band, height - stack(ownHead(band, [])).height);
  return { ...kept, strips: stripsOf([...ownHead(band, drawnPositions(kept.rows)), ...kept.rows], width) };
}

/** The lanes of a comparison under one line of text, or null if their decisions do not all fit. @param {Picture} picture @param {Room} room */
function together({ bands, word }, { width, height }) {
  /** @param {number[]} positions */
  const headOf = (positions) => {
    const texts = bands.map((band) => band.textAt(positions));
    return [positionRow(positions), texts.reduce((a, b) => (b.cells.length > a.cells.length ? b : a))];
  };
  const belowHead = height - stack(headOf([])).height / bands.length;
  for (const most of [Infinity, 1]) {
    const kept = bands.map((band) => newestStairs(band, belowHead, most));
    const { fits, top, others } = underSameColumns(kept, headOf, width, word);
    if (fits) return { head: [top], bands: kept.map((band, row) => ({ ...band, strips: [others[row]] })) };
  }
  return null;
}

/**
 * @param {Picture} picture
 * @param {Room} room
 * @param {{apart?: boolean, isUnfolded?: (index: LaneIndex) => boolean}} how With `apart`, no columns are shared.
 * @returns {Fitted}
 */
export function fit(picture, room, { apart = false, isUnfolded = () => false } = {}) {
  const { bands, word, aligned } = picture;
  const shared = aligned && !apart && !bands.some(({ index }) => isUnfolded(index)) && together(picture, room);
  if (shared) return shared;
  return {
    head: [],
    bands: bands.map((band) => (isUnfolded(band.index) ? unfolded(band, room) : byItself(band, room, word))),
  };
}
