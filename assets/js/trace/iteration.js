// This describes one iteration of one lane, so that the grid, the mask and the narration agree about it.
import { count } from "../lib/format.js";
import { rowsOf } from "./mask.js";

/**
 * @typedef {object} Iteration
 * @property {Step} step
 * @property {Spellings} vocabulary
 * @property {LaneTrace["kind"]} kind
 * @property {number} promptLength
 * @property {number} callsBefore The lane made this many calls before this iteration.
 * @property {number} callsDone This many of the iteration's own calls have been made.
 * @property {string} name
 * @property {Step} [previous]
 * @property {Step} [next]
 * @property {string} [layout] The model's layout says which row predicts which token.
 * @property {boolean} [sampled]
 * @property {boolean} [byConfidence]
 * @property {string} [ending] This says why the answer ends here, if it does.
 * @property {(position: number) => Cell | undefined} [earlier] This gives a token that an earlier iteration verified.
 */

/**
 * Return the iteration that holds a lane's `calls`-th call, as it stood after that call.
 * @param {LaneIndex} index
 * @param {number} calls
 * @returns {Iteration}
 */
export function iterationAt(index, calls) {
  const { trace, lane } = index;
  const { step: number, within } = index.calls[calls - 1];
  const step = lane.steps[number];
  // Where the first call has no draft to check, it is the start-up, and the iterations are counted after it.
  const startsUp = !lane.steps[0].draft.length && lane.kind === "speculative";
  const endings = {
    eos: "That ends the answer.",
    length: `That reaches the cap of ${count(trace.settings.max_new_tokens, "new token")}, so the answer is cut off.`,
  };
  return {
    step,
    previous: lane.steps[number - 1],
    next: lane.steps[number + 1],
    layout: trace.model.layout,
    vocabulary: trace.vocabulary,
    kind: lane.kind,
    promptLength: trace.prompt_length,
    callsBefore: calls - within - 1,
    callsDone: within + 1,
    name: startsUp && number === 0 ? "Start-up" : `Iteration ${startsUp ? number : number + 1}`,
    sampled: trace.settings.temperature > 0,
    byConfidence: trace.settings.order === "confidence",
    ending: lane.stop_reason && calls === index.calls.length ? endings[lane.stop_reason] : undefined,
    earlier(position) {
      const token = index.tokens[position];
      return token && token.step < number && position < step.end ? token : undefined;
    },
  };
}

/** @param {Iteration} iteration */
export const isComplete = ({ step, callsDone }) => callsDone === step.calls.length;

/**
 * Return one call of an iteration, by its number among all of the lane's calls.
 * @param {Iteration} iteration
 * @param {number} number
 */
export const callOf = ({ step, callsBefore }, number) => step.calls[number - callsBefore - 1];

/** @param {Step} step */
export const chosenBranch = (step) => step.branches.find((branch) => branch.chosen);

/** @param {Step} step */
const verifyingRows = (step) => rowsOf(step.calls[step.calls.length - 1]);

/**
 * Return the positions of draft tokens that went through the model, but lie past the stop marker or the cap.
 * @param {Iteration} iteration
 */
export function draftedPastEnd({ step, promptLength, vocabulary }) {
  const call = step.calls[step.calls.length - 1];
  // In the aligned layout, masks pad the old draft.
  const drafted = call.segments.filter(({ role }) => role === "draft" || role === "O");
  if (!drafted.length) return [];
  const rows = rowsOf({ segments: drafted });
  const tokens = drafted[0].role === "O" ? rows.filter((row) => vocabulary[row.token] !== "[M]") : rows;
  return tokens.map((row) => row.position - promptLength).filter((position) => position >= step.end);
}

/**
 * Return each position's rank in the order that the verifier was given. It is empty unless the order is by confidence.
 * @param {Iteration} iteration
 */
export function verificationRanks({ step, promptLength, byConfidence }) {
  const queries = byConfidence ? verifyingRows(step).filter((row) => row.region === "M: verifier") : [];
  return new Map(queries.map((row, rank) => [row.position - promptLength, rank + 1]));
}

/** Return a heading such as "Iteration 2 · calls 4–5". @param {Iteration} iteration */
export function iterationHeading({ name, callsBefore, callsDone }) {
  const first = callsBefore + 1;
  const last = callsBefore + callsDone;
  return `${name} · ${first === last ? `call ${last}` : `calls ${first}–${last}`}`;
}
