// Fit a picture into a given area, at one size of type. Older calls are dropped first, and then runs of tokens are
// folded into one cell each. A stair is the rows of one iteration, and a head is the lines of text above a band.
import { leastBy, range } from "../lib/tools.js";
import { decisionsOf, folded, runsToFold } from "../trace/folding.js";
import { positionRow, positionsOf } from "../trace/grid-rows.js";
import { columnSizes, PADDING, stack, stripsOf, thinned } from "./rows-layout.js";

/**
 * @typedef {import("../trace/grid-rows.js").GridRow} GridRow
 * @typedef {import("../trace/stairs.js").Picture} Picture
 * @typedef {import("../trace/stairs.js").Band} Band
 * @typedef {import("./rows-layout.js").Strip} Strip
 * @typedef {{width: number, height: number}} Area The columns of one band must fit in this.
 * @typedef {{head: Strip[], bands: (Band & {strips: Strip[]})[]}} Fitted Its head is empty unless columns are shared.
 */

/**
 * Return a band with only its newest stairs: as many as fit in `height`, at most `most`, and never fewer than one.
 * @param {Band} band
 * @param {number} height
 */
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
 * Lay out some bands under one set of columns, with their text above them. Return the head's strip as `top`, and each
 * band's in `others`.
 * @param {Band[]} bands
 * @param {(positions: number[]) => GridRow[]} headOf
 * @param {number} width
 * @param {number | null} word The column at this position is never folded.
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

/**
 * Return the rows that stand above a band that has columns of its own.
 * @param {Band} band
 * @param {number[]} positions
 */
const ownHead = (band, positions) => [...(band.isWhole ? [positionRow(positions)] : []), band.textAt(positions)];

/**
 * Lay out one band by itself, in one strip.
 * @param {Band} band
 * @param {Area} area
 * @param {number | null} word
 */
function withOwnColumns(band, { width, height }, word) {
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

/**
 * Lay out every token of a band, in as many strips as it takes.
 * @param {Band} band
 * @param {Area} area
 */
function unfolded(band, { width, height }) {
  const kept = newestStairs(band, height - stack(ownHead(band, [])).height);
  return { ...kept, strips: stripsOf([...ownHead(band, drawnPositions(kept.rows)), ...kept.rows], width) };
}

/**
 * Lay out the lanes of a comparison under one line of text. Return null if the columns at which their drafts were
 * accepted or corrected do not all fit.
 * @param {Picture} picture
 * @param {Area} area
 */
function withSharedColumns({ bands, word }, { width, height }) {
  /** @param {number[]} positions */
  const headOf = (positions) => {
    const texts = bands.map((band) => band.textAt(positions));
    const longest = leastBy(texts, ({ cells }) => -cells.length);
    return [positionRow(positions), longest];
  };
  const belowHead = height - stack(headOf([])).height / bands.length;
  for (const mostStairs of [Infinity, 1]) {
    const kept = bands.map((band) => newestStairs(band, belowHead, mostStairs));
    const { fits, top, others } = underSameColumns(kept, headOf, width, word);
    if (fits) return { head: [top], bands: kept.map((band, row) => ({ ...band, strips: [others[row]] })) };
  }
  return null;
}

/**
 * Lay out a picture as strips that fit in `area`.
 * @param {Picture} picture
 * @param {Area} area
 * @param {{apart?: boolean, isUnfolded?: (index: LaneIndex) => boolean}} how With `apart`, no columns are shared.
 * @returns {Fitted}
 */
export function fit(picture, area, { apart = false, isUnfolded = () => false } = {}) {
  const { bands, word, aligned } = picture;
  const mayShare = aligned && !apart && !bands.some(({ index }) => isUnfolded(index));
  const shared = mayShare ? withSharedColumns(picture, area) : null;
  if (shared) return shared;
  return {
    head: [],
    bands: bands.map((band) => (isUnfolded(band.index) ? unfolded(band, area) : withOwnColumns(band, area, word))),
  };
}
