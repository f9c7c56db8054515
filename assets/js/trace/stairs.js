// This builds the picture of a race as rows of cells. Columns are positions in the answer, so each iteration lies below
// and to the right of the one before it, and is called a stair.
import { leastBy, range, sum } from "../lib/tools.js";
import { callRows, cellText } from "./grid-rows.js";
import { isComplete, iterationAt } from "./iteration.js";
import { agree } from "./lane-index.js";

/**
 * @typedef {import("./grid-rows.js").GridRow} GridRow
 *
 * @typedef {object} Band A band is one lane's part of the picture. It ends with the lane's current call.
 * @property {LaneIndex} index
 * @property {Iteration[]} iterations
 * @property {GridRow[]} rows
 * @property {(positions: number[]) => GridRow} textAt This gives the lane's text after that call.
 * @property {boolean} [isWhole] Such a band keeps all of its stairs and numbers its columns, for a lesson or a question.
 *
 * @typedef {object} Picture
 * @property {Band[]} bands
 * @property {number | null} word The lanes are compared at this position, if they are compared.
 * @property {boolean} [aligned] This is true if the bands can share their columns and one line of text.
 * @property {LaneIndex} [focus]
 * @property {boolean} [isUnfolded] Every token is shown, in as many lines as it takes.
 */

const PREFIX_TOKENS = 12;
/** A lane is narrow if its width is at most this. */
const NARROW = 3;

/** Return the lanes that get stairs. Plain decoding gets them only where it races alone. @param {LaneIndex[]} lanes */
export function climbers(lanes) {
  const drafting = lanes.filter(({ lane }) => lane.kind !== "plain");
  return drafting.length ? drafting : lanes;
}

/**
 * Return how many stairs each band shows. Two are the fewest that show a draft being carried, and a narrow lane by
 * itself has space for a third.
 * @param {LaneIndex[]} lanes
 */
export function stairsFor(lanes) {
  const [{ lane }, ...others] = climbers(lanes);
  return !others.length && (lane.width ?? 0) <= NARROW ? 3 : 2;
}

/**
 * Return a lane's last `stairs` iterations after `calls` calls. The newest may be half made.
 * @param {LaneIndex} index
 * @param {number} calls
 * @param {number} stairs
 */
export function stairsUpTo(index, calls, stairs) {
  const last = index.calls[calls - 1]?.step ?? -1;
  const ends = index.stepEnds.slice(Math.max(0, last + 1 - stairs), last + 1);
  return ends.map((end) => iterationAt(index, Math.min(end, calls)));
}

/**
 * Return the call in which a lane wrote a position, or its last call if it never got there.
 * @param {LaneIndex} index
 * @param {number} word
 */
export const callThatWrote = (index, word) => index.tokens[word]?.call ?? index.calls.length;

/**
 * Return the last position that a lane wrote in its most instructive stretch of iterations: one in which guesses are
 * carried, some pass and one is corrected. Of those it takes one whose pace is the lane's usual one. It never looks at
 * how the other lanes fared.
 * @param {LaneIndex} index
 * @param {number} stairs
 */
export function tellingWord({ lane: { steps }, trace }, stairs) {
  const usual = sum(steps.map(({ emitted }) => emitted.length)) / steps.length;
  const best = leastBy(range(Math.max(1, steps.length - stairs + 1)), (first) => {
    const stretch = steps.slice(first, first + stairs);
    const written = stretch.flatMap(({ emitted }) => emitted);
    // These are in order of importance: each outweighs all those after it together.
    const wanted = [
      first + stairs < steps.length,
      stretch.every(({ draft }) => draft.length),
      stretch.slice(1).some(({ accepted }) => accepted),
      stretch.every(({ kept }) => kept.length),
      written.some(({ origin }) => origin === "correction"),
      written.every(({ id }) => /\p{L}/u.test(String(trace.vocabulary[id]))),
    ];
    const lacking = sum(wanted.map((has, rank) => (has ? 0 : 2 ** (wanted.length - rank))));
    const unusualPace = Math.abs(written.length / stairs - usual);
    const lateness = first / steps.length;
    // The weights make the pace matter only between equal stretches, and the earlier stretch wins what is still tied.
    return 100 * lacking + unusualPace + lateness / 100;
  });
  const written = steps.slice(best, best + stairs).flatMap(({ emitted }) => emitted);
  return written.at(-1)?.position ?? 0;
}

/** Return the number of the last call that these iterations have made, or 0. @param {Iteration[]} iterations */
export function lastCall(iterations) {
  const last = iterations.at(-1);
  return last ? last.callsBefore + last.callsDone : 0;
}

/** @param {Iteration[]} iterations */
export const tokensWon = (iterations) => sum(iterations.filter(isComplete).map(({ step }) => step.emitted.length));

/**
 * Return a lane's text after `calls` calls. The row's label is the text before the picture's first column.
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

/**
 * Return a lane's band as it stood after `calls` calls.
 * @param {LaneIndex} index
 * @param {number} calls
 * @param {number} stairs
 * @returns {Band}
 */
export function bandOf(index, calls, stairs) {
  const iterations = stairsUpTo(index, calls, stairs);
  return { index, iterations, rows: iterations.flatMap(callRows), textAt: (at) => textRow(index, calls, at) };
}

/**
 * Return the picture of a race, with a band for each lane that gets stairs.
 * @param {LaneIndex[]} lanes
 * @param {(index: LaneIndex) => number} callsOf This gives the number of each lane's current call.
 * @param {number | null} word
 * @returns {Picture}
 */
export function pictureOf(lanes, callsOf, word = null) {
  const { temperature, order } = lanes[0].trace.settings;
  const bands = climbers(lanes).map((index) => bandOf(index, callsOf(index), stairsFor(lanes)));
  const haveWritten = word !== null && bands.every(({ index }) => index.tokens[word]);
  return { bands, word, aligned: haveWritten && !temperature && order === "ltr" && agree(lanes) };
}

/**
 * Return a picture of `stairs` iterations of one lane from step `first` on, for a lesson or a question.
 * @param {LaneIndex} index
 * @param {number} first
 * @param {number} stairs
 * @returns {Picture}
 */
export function stretchOf(index, first, stairs) {
  const ends = index.stepEnds.slice(first, first + stairs);
  return { bands: [{ ...bandOf(index, ends[ends.length - 1], ends.length), isWhole: true }], word: null };
}

/** @param {Band} band */
export function currentCall({ iterations }) {
  const iteration = iterations.at(-1);
  return iteration && { iteration, call: lastCall(iterations) };
}

/** Return the rows of the largest call of any lane, apart from the prompt's call. @param {Picture} picture */
export const mostRows = ({ bands }) => Math.max(1, ...bands.map(({ index }) => index.mostRows));
