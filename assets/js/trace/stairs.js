// The picture of a race, as rows of cells. Columns are positions in the answer, and each iteration is one stair.
import { leastBy, range, sum } from "../lib/tools.js";
import { callRows, cellText, noteRow, positionRow, positionsOf } from "./grid-rows.js";
import { isComplete, iterationAt } from "./iteration.js";
import { agree } from "./lane-index.js";

/**
 * @typedef {import("./grid-rows.js").GridRow} GridRow
 * @typedef {{index: LaneIndex, iterations: Iteration[], rows: GridRow[]}} Band One lane's part of the picture.
 * @typedef {{head: GridRow[], bands: Band[], positions: number[]}} Picture
 */

const PREFIX_TOKENS = 12;
const NARROW = 3;

/** The lanes that get stairs. Plain decoding does only where it races alone. @param {LaneIndex[]} lanes */
export function climbers(lanes) {
  const drafting = lanes.filter(({ lane }) => lane.kind !== "plain");
  return drafting.length ? drafting : lanes;
}

/**
 * Two stairs are the fewest that show a draft being carried. A narrow lane by itself has room for more.
 * @param {LaneIndex[]} lanes
 */
export function stairsFor(lanes) {
  const [{ lane }, ...others] = climbers(lanes);
  return !others.length && (lane.width ?? 0) <= NARROW ? 3 : 2;
}

/**
 * The iterations from the one that writes the position `word`, as far as they were made after `calls` calls.
 * @param {LaneIndex} index
 * @param {number} word
 * @param {number} stairs
 */
export function stairsFrom(index, word, stairs, calls = Infinity) {
  const first = index.tokens[word]?.step;
  if (first === undefined) return [];
  return index.stepEnds.slice(first, first + stairs).flatMap((end, stair) => {
    const begun = (index.stepEnds[first + stair - 1] ?? 0) < calls;
    return begun ? [iterationAt(index, Math.min(end, calls))] : [];
  });
}

/** @param {Step[]} steps */
const firstWord = (steps) => steps.find(({ emitted }) => emitted.length)?.emitted[0].position ?? 0;

/**
 * The word from which a lane's last stair is the one that holds its call number `calls`.
 * @param {LaneIndex} index
 * @param {number} calls
 * @param {number} stairs
 */
export function wordBefore(index, calls, stairs) {
  const last = index.calls[calls - 1]?.step ?? 0;
  return firstWord(index.lane.steps.slice(Math.max(0, last + 1 - stairs), last + 1));
}

/**
 * The word that begins a lane's most telling stretch: one in which guesses are carried, some pass and one is
 * corrected. Of those it takes one whose pace is the lane's usual one. It never looks at how the other lanes fared.
 * @param {LaneIndex} index
 * @param {number} stairs
 */
export function tellingWord({ lane: { steps }, trace }, stairs) {
  const usual = sum(steps.map(({ emitted }) => emitted.length)) / steps.length;
  const best = leastBy(range(Math.max(1, steps.length - stairs + 1)), (first) => {
    const stretch = steps.slice(first, first + stairs);
    const written = stretch.flatMap(({ emitted }) => emitted);
    const wanted = [
      first + stairs < steps.length,
      stretch.every(({ draft }) => draft.length),
      stretch.slice(1).some(({ accepted }) => accepted),
      stretch.every(({ kept }) => kept.length),
      written.some(({ origin }) => origin === "correction"),
      written.every(({ id }) => /\p{L}/u.test(String(trace.vocabulary[id]))),
    ];
    const lacking = sum(wanted.map((has, rank) => (has ? 0 : 2 ** (wanted.length - rank))));
    return 100 * lacking + Math.abs(written.length / stairs - usual) + first / steps.length / 100;
  });
  return firstWord(steps.slice(best));
}

/** @param {Iteration[]} iterations */
export function lastCall(iterations) {
  const last = iterations.at(-1);
  return last ? last.callsBefore + last.callsDone : 0;
}

/** @param {Iteration[]} iterations */
export const tokensWon = (iterations) => sum(iterations.filter(isComplete).map(({ step }) => step.emitted.length));

/**
 * A lane's text after `calls` calls. Its label is the text before the picture's first column.
 * @param {LaneIndex} index
 * @param {number} calls
 * @param {number[]} positions
 * @returns {GridRow}
 */
function textRow({ tokens, trace }, calls, positions) {
  const known = positions.map((position) =>
    tokens[position] && tokens[position].call <= calls ? tokens[position] : null,
  );
  const [first = 0] = positions;
  const before = Array.from(tokens.slice(Math.max(0, first - PREFIX_TOKENS), first), (token) => token?.text ?? " ▢");
  return {
    label: first ? before.join("").replace(/\s+/g, " ") : "the prompt",
    kind: "text",
    cells: known.slice(0, known.findLastIndex(Boolean) + 1).map((token, column) => ({
      position: positions[column],
      id: token?.id ?? -1,
      state: "verified",
      text: token ? cellText(trace.vocabulary[token.id]) : "▢",
    })),
  };
}

/**
 * @param {LaneIndex[]} lanes
 * @param {number} word The position at which every lane's stairs begin.
 * @param {(index: LaneIndex) => number} callsOf How many of a lane's calls may be shown.
 * @returns {Picture}
 */
export function pictureOf(lanes, word, callsOf = () => Infinity, stairs = stairsFor(lanes)) {
  const climbing = climbers(lanes);
  const bands = lanes.map((index) => {
    const iterations = climbing.includes(index) ? stairsFrom(index, word, stairs, callsOf(index)) : [];
    return { index, iterations, rows: iterations.flatMap(callRows) };
  });
  const positions = positionsOf(bands.flatMap(({ rows }) => rows));
  const furthest = leastBy(bands, ({ index, iterations }) => -index.tokensAfter(lastCall(iterations)));
  const { temperature, order } = lanes[0].trace.settings;
  const oneText = lanes.length === 1 || (!temperature && order === "ltr" && agree(lanes));
  for (const band of bands) {
    const { index, iterations } = band;
    const reach = furthest.index.tokensAfter(lastCall(furthest.iterations));
    const calls = climbing.includes(index) ? lastCall(iterations) : Math.min(reach, callsOf(index));
    if (!climbing.includes(index)) {
      const written = positions.flatMap((position) => index.tokens[position] ?? []).filter(({ call }) => call <= calls);
      band.rows.push(
        noteRow(
          "call",
          written.map(({ position, call }) => [position, String(call)]),
        ),
      );
    }
    if (!oneText) band.rows.unshift(textRow(index, calls, positions));
  }
  const text = oneText ? [textRow(furthest.index, lastCall(furthest.iterations), positions)] : [];
  return { head: positions.length ? [positionRow(positions), ...text] : [], bands, positions };
}
