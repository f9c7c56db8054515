// The kinds of question that are asked on the picture of tokens.
import { count, word } from "../lib/format.js";
import { range, sum } from "../lib/tools.js";
import { keptCells, textOf } from "../trace/grid-rows.js";
import { stretchOf, tokensWon } from "../trace/stairs.js";
import { LETTERS } from "./question.js";

/**
 * @typedef {import("./question.js").Kind} Kind
 * @typedef {import("./question.js").Situation} Situation
 * @typedef {import("../trace/grid-rows.js").GridRow} GridRow
 */

const MOST_BRANCHES = 5;
const STRETCHES = [2, 3, 4, 5];
const WIDEST_STRETCH = 8;
/** These are round figures in milliseconds, and no real machine's. */
const PRICES = { call: [10, 20, 30], row: [1, 2, 3] };
const RULE = "A guess passes if the verifier has the same token, and all the guesses before it have passed.";

/** Return a row at full height, without the arrows from a call that the question does not show. @param {GridRow} row */
const plain = (row) => ({ ...row, minor: false, cells: row.cells.map((cell) => ({ ...cell, carried: false })) });

/**
 * Return the picture of some iterations, both with each token's fate and with the fates hidden.
 * @param {Situation} situation
 * @param {{stairs?: number, without?: GridRow["kind"]}} options
 * @returns {import("./question.js").TokenFigure}
 */
function figureOf({ index, number }, { stairs = 1, without } = {}) {
  const [band] = stretchOf(index, number, stairs).bands;
  const rows = band.rows.filter(({ kind }) => kind !== without).map(plain);
  // The race's own picture puts the branch that is kept last, which would give it away.
  if (stairs === 1 && band.iterations[0].step.calls.length === 1)
    rows.sort((a, b) => (a.branch ?? -1) - (b.branch ?? -1));
  /** @type {GridRow[]} */
  const posed = rows.map((row) => ({ ...row, cells: row.cells.map((cell) => ({ ...cell, state: "open" })) }));
  // The line of text would show what was accepted, so only the words before it are kept.
  const textAt = (/** @type {number[]} */ positions) => ({ ...band.textAt(positions), cells: [] });
  return { type: "tokens", band: { ...band, rows, textAt }, posed };
}

/** Return four neighbours, with the one at `place` in position `key`, or null if there are too few. @template T @param {T[]} items @param {number} place @param {number} key */
function around(items, place, key) {
  const first = place - key;
  return first < 0 || first + LETTERS.length > items.length ? null : items.slice(first, first + LETTERS.length);
}

/** Return four numbers in rising order, with `answer` in position `key`. @param {number} answer @param {number} key */
function numbersAround(answer, key, { step = 1, least = 0, most = Infinity } = {}) {
  const numbers = range(LETTERS.length).map((place) => answer + step * (place - key));
  return numbers.every((number) => least <= number && number <= most)
    ? numbers.map((number) => ({ text: String(number) }))
    : null;
}

/** @param {Cell[] | null} cells @param {GridRow["kind"]} kind @param {Iteration} iteration */
const tokenOptions = (cells, kind, { vocabulary }) =>
  cells?.map(({ id, position }) => ({
    text: `“${word(vocabulary[id])}” at position ${position + 1}`,
    cell: { kind, position },
  }));

/** Two tokens may be printed alike, and then the picture cannot show that a guess failed. @param {Situation} situation */
function checkIsLegible({ iteration }) {
  const { draft, verifier, accepted } = iteration.step;
  /** @type {GridRow} */
  const row = { label: "", kind: "draft", cells: [], iteration };
  const printed = (/** @type {Cell} */ cell) => textOf({ ...cell, state: "open" }, row);
  return draft.length > 0 && (accepted === draft.length || printed(draft[accepted]) !== printed(verifier[accepted]));
}

/** @param {Situation} situation @param {string} schedule */
const checksIn = (situation, schedule) => situation.index.lane.schedule === schedule && checkIsLegible(situation);

/** @param {Step} step */
function carryingStory({ emitted, kept }) {
  const rest = kept.length
    ? `The other ${count(kept.length, "guess falls", "guesses fall")} into the next call.`
    : "Nothing is left.";
  return `The call adds ${count(emitted.length, "token")} to the text, counting the verifier's own, so the proposal's guesses for those positions are dropped. ${rest}`;
}

/** @type {Kind} */
const firstFailure = {
  concept: "checking",
  answersIn(situation) {
    const { accepted, draft } = situation.iteration.step;
    return checkIsLegible(situation) && accepted < draft.length ? [accepted] : [];
  },
  pose(situation, _, key) {
    const { iteration } = situation;
    const options = tokenOptions(around(iteration.step.draft, iteration.step.accepted, key), "draft", iteration);
    if (!options) return null;
    const ask = "One call has checked this draft. Which is the first guess that does not get into the text?";
    return {
      ask,
      figure: figureOf(situation, { without: "proposal" }),
      options,
      why: `${RULE} ${checkStory(iteration)}`,
    };
  },
};

/** @param {Iteration} iteration */
function checkStory({ step: { accepted, draft, emitted }, vocabulary }) {
  const own = `“${word(vocabulary[emitted[accepted].id])}”`;
  const ending = accepted < draft.length ? `its correction, ${own}` : `a bonus, ${own}`;
  return `Here ${count(accepted, "guess passes", "guesses pass")}, and the verifier adds ${ending}.`;
}

/** @type {Kind} */
const tokensAdded = {
  concept: "checking",
  answersIn: (situation) => (checkIsLegible(situation) ? [situation.iteration.step.emitted.length] : []),
  pose(situation, answer, key) {
    const { iteration } = situation;
    const options = numbersAround(Number(answer), key, { most: iteration.step.draft.length + 1 });
    if (!options) return null;
    const ask = "One call has checked this draft. How many tokens does that call add to the text?";
    return {
      ask,
      figure: figureOf(situation, { without: "proposal" }),
      options,
      why: `${RULE} ${checkStory(iteration)}`,
    };
  },
};

/** @type {Kind} */
const firstCarried = {
  concept: "carrying",
  answersIn(situation) {
    const { step } = situation.iteration;
    return checksIn(situation, "packed") && step.kept.length ? [step.emitted.length] : [];
  },
  pose(situation, _, key) {
    const { iteration } = situation;
    const proposal = iteration.step.branches[0].cells;
    const options = tokenOptions(
      around(proposal, proposal.indexOf(keptCells(iteration.step)[0]), key),
      "proposal",
      iteration,
    );
    if (!options) return null;
    const ask = "Packed-SS has checked a draft and made a proposal. Which token begins the next call's draft?";
    return { ask, figure: figureOf(situation), options, why: carryingStory(iteration.step) };
  },
};

/** @type {Kind} */
const leftover = {
  concept: "carrying",
  answersIn: (situation) => (checksIn(situation, "packed") ? [situation.iteration.step.kept.length] : []),
  pose(situation, answer, key) {
    const { step } = situation.iteration;
    const guesses = step.branches[0].cells.length;
    const options = numbersAround(Number(answer), key, { most: guesses });
    if (!options) return null;
    const ask = `Packed-SS has checked a draft and proposed ${guesses} guesses. How many of them are left for the next call's draft?`;
    return { ask, figure: figureOf(situation), options, why: carryingStory(step) };
  },
};

/** @type {Kind} */
const keptBranch = {
  concept: "branches",
  answersIn(situation) {
    const { branches, accepted } = situation.iteration.step;
    return checksIn(situation, "quadratic") && branches.length <= MOST_BRANCHES ? [accepted] : [];
  },
  pose(situation, answer, key) {
    const figure = figureOf(situation);
    const branches = around(
      figure.posed.filter(({ kind }) => kind === "proposal"),
      Number(answer),
      key,
    );
    if (!branches) return null;
    return {
      ask: "Quadratic-SS has checked a draft, and drafted a branch for every outcome. Which branch does it keep?",
      figure,
      options: branches.map(({ label, kind, branch, cells }) => ({
        text: label,
        cell: { kind, branch, position: cells[0].position },
      })),
      why: `${checkStory(situation.iteration)} Only the branch that was drafted for that outcome follows on from the text. The others are wasted rows.`,
    };
  },
};

/** @param {Situation} situation @param {number} stairs */
const stepsFrom = ({ index, number }, stairs) => index.lane.steps.slice(number, number + stairs);

/** @type {Kind} */
const callsMade = {
  concept: "cost",
  answersIn(situation) {
    const { lane } = situation.index;
    // A picture of several wide drafts or fans would not fit on a phone.
    if ((lane.width ?? 0) > WIDEST_STRETCH || situation.iteration.step.branches.length > MOST_BRANCHES) return [];
    const whole = STRETCHES.filter((stairs) => situation.number + stairs < lane.steps.length - 1);
    return whole.map((stairs) => sum(stepsFrom(situation, stairs).map(({ calls }) => calls.length)));
  },
  pose(situation, answer, key) {
    const { lane } = situation.index;
    const callsEach = situation.iteration.step.calls.length;
    const stairs = Number(answer) / callsEach;
    const options = numbersAround(Number(answer), key, { least: 1 });
    if (!options || (lane.schedule === "quadratic" && stairs > 3)) return null;
    const figure = figureOf(situation, { stairs });
    // One box is drawn for each call, and here the boxes must stand for iterations.
    const posed = figure.posed.map((row) => ({ ...row, call: (row.iteration?.callsBefore ?? 0) + 1 }));
    const each = callsEach > 1 ? "takes one call to draft and another to check" : "checks and drafts in one call";
    return {
      ask: `Each shaded box is one iteration of ${lane.label.split(" ")[0]}. How many calls of the model do they take in all?`,
      figure: { ...figure, posed, mayFold: true },
      options,
      why: `Each iteration ${each}. Plain decoding would need ${tokensWon(figure.band.iterations)} calls for the same tokens.`,
      subject: `the calls of ${lane.schedule}`,
    };
  },
};

/** @type {Kind} */
const timeTaken = {
  concept: "cost",
  answersIn: ({ iteration: { step } }) => (step.draft.length ? [step.calls.map(({ rows }) => rows).join()] : []),
  pose(situation, _, key, dice) {
    const { calls, emitted } = situation.iteration.step;
    const price = { call: dice.pick(PRICES.call), row: dice.pick(PRICES.row) };
    const total = sum(calls.map(({ rows }) => price.call + price.row * rows));
    const options = numbersAround(total, key, { step: 10, least: price.call });
    if (!options) return null;
    const plain = emitted.length * (price.call + price.row);
    const working = calls.map(({ rows }) => `${price.call} + ${price.row} × ${rows}`).join(" + ");
    const verdict = total < plain ? "pays" : "does not pay";
    return {
      ask: `Say that a call takes ${price.call} ms, and ${price.row} ms more for each of its rows. How many ms does this iteration take?`,
      figure: { ...figureOf(situation), mayFold: true, countsRows: true },
      options,
      why: `That is ${working}. Plain decoding would take ${plain} ms for the same ${count(emitted.length, "token")}, so here guessing ${verdict}.`,
      subject: `the calls of ${situation.index.lane.schedule}`,
    };
  },
};

export const TOKEN_KINDS = { firstFailure, tokensAdded, firstCarried, leftover, keptBranch, callsMade, timeTaken };
