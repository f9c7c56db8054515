// The picture of a race, as rows of cells. Columns are positions in the answer, and each iteration is one stair.
import { leastBy, range, sum } from "../lib/tools.js";
import { callRows, cellText } from "./grid-rows.js";
import { isComplete, iterationAt } from "./iteration.js";
import { agree } from "./lane-index.js";

/**
 * @typedef {import("./grid-rows.js").GridRow} GridRow
 *
 * @typedef {object} Band One lane's part of the picture. It ends with the lane's current call.
 * @property {LaneIndex} index
 * @property {Iteration[]} iterations
 * @property {GridRow[]} rows
 * @property {(positions: number[]) => GridRow} textAt The lane's text after that call.
 * @property {boolean} [isWhole] For a lesson or a question: it keeps all of its stairs, and numbers its columns.
 *
 * @typedef {object} Picture
 * @property {Band[]} bands
 * @property {number | null} word The position at which the lanes are compared, if they are.
 * @property {boolean} [aligned] Whether the bands can share their columns and one line of text.
 * @property {LaneIndex} [focus]
 * @property {boolean} [isQuestion]
 * @property {boolean} [isUnfolded] Every token is shown, in as many lines as it takes. Folds would point to an answer.
 * @property {boolean} [countsRows] For a question about cost.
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

/** A lane's last iterations after `calls` calls. The newest may be half made. @param {LaneIndex} index @param {number} calls @param {number} stairs */
export function stairsUpTo(index, calls, stairs) {
  const last = index.calls[calls - 1]?.step ?? -1;
  const ends = index.stepEnds.slice(Math.max(0, last + 1 - stairs), last + 1);
  return ends.map((end) => iterationAt(index, Math.min(end, calls)));
}

/** The call in which a lane wrote a position, or its last if it never got there. @param {LaneIndex} index @param {number} word */
export const callThatWrote = (index, word) => index.tokens[word]?.call ?? index.calls.length;

/**
 * A word of the last call in a lane's most telling stretch: one in which guesses are carried, some pass and one is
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
  return (
    steps
      .slice(best, best + stairs)
      .flatMap(({ emitted }) => emitted)
      .at(-1)?.position ?? 0
  );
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
    label: first ? before.join("").replace(/\s+/g, " ") : "prompt",
    kind: "text",
    cells: known.slice(0, known.findLastIndex(Boolean) + 1).map((token, column) => ({
      position: positions[column],
      id: token?.id ?? -1,
      state: "verified",
      text: token ? cellText(trace.vocabulary[token.id]) : "▢",
    })),
  };
}

/** @param {LaneIndex} index @param {number} calls @param {number} stairs @returns {Band} */
export function bandOf(index, calls, stairs) {
  const iterations = stairsUpTo(index, calls, stairs);
  return { index, iterations, rows: iterations.flatMap(callRows), textAt: (at) => textRow(index, calls, at) };
}

/**
 * @param {LaneIndex[]} lanes
 * @param {(index: LaneIndex) => number} callsOf The number of each lane's current call.
 * @param {number | null} word
 * @returns {Picture}
 */
export function pictureOf(lanes, callsOf, word = null) {
  const { temperature, order } = lanes[0].trace.settings;
  const bands = climbers(lanes).map((index) => bandOf(index, callsOf(index), stairsFor(lanes)));
  const haveWritten = word !== null && bands.every(({ index }) => index.tokens[word]);
  return { bands, word, aligned: haveWritten && !temperature && order === "ltr" && agree(lanes) };
}

/** Some iterations of one lane, for a lesson or a question. @param {LaneIndex} index @param {number} first @param {number} stairs @returns {Picture} */
export function stretchOf(index, first, stairs) {
  const ends = index.stepEnds.slice(first, first + stairs);
  return { bands: [{ ...bandOf(index, ends[ends.length - 1], ends.length), isWhole: true }], word: null };
}

/** @param {Band} band */
export function currentCall({ iterations }) {
  const iteration = iterations.at(-1);
  return iteration && { iteration, call: lastCall(iterations) };
}

/** The rows of the largest call of any lane, the prompt's aside. @param {Picture} picture */
export const mostRows = ({ bands }) =>
  Math.max(
    1,
    ...bands.map(({ index }) => index.calls.slice(1).reduce((most, { made }) => Math.max(most, made.rows), 0)),
  );
