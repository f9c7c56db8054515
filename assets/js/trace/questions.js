// Questions on the picture, for the quiz and the worksheet. Each comes from a real race, and says all that solves it.
import { count, word } from "../lib/format.js";
import { sum } from "../lib/tools.js";
import { keptCells, noteRow, positionsOf, textOf } from "./grid-rows.js";
import { iterationAt, verificationRanks } from "./iteration.js";
import { rowsByPart } from "./mask.js";
import { narrate } from "./narration.js";
import { stretchOf, tokensWon } from "./stairs.js";
import { treeOf } from "./tree-layout.js";

/**
 * @typedef {import("./grid-rows.js").GridRow} GridRow
 * @typedef {import("./grid-rows.js").GridCell} GridCell
 * @typedef {import("./stairs.js").Picture} Picture
 *
 * @typedef {object} Question
 * @property {keyof typeof KINDS} kind
 * @property {string} ask
 * @property {Picture} posed
 * @property {boolean} blind Whether the posed picture hides what each call won, and its rows.
 * @property {Picture} solved
 * @property {string} answer A number, or the token to choose in words.
 * @property {(cell: GridCell, row: GridRow) => boolean} [isRight] Only if it is answered by choosing a token.
 * @property {string} why
 *
 * @typedef {Omit<Question, "kind" | "solved">} Posed
 */

const MOST_COLUMNS = 11;
const MOST_ROWS = 12;
const STRETCH = 3;
/** Round figures for the sums, in milliseconds. They are no machine's. */
export const PRICE = { call: 20, row: 2 };

/**
 * The picture with each of its band's rows changed, or dropped.
 * @param {Picture} picture
 * @param {(row: GridRow) => GridRow | GridRow[]} change
 * @returns {Picture}
 */
function changed(picture, change) {
  const [band] = picture.bands;
  // The line of text would give the answer away, but for what comes before it.
  const textAt = (/** @type {number[]} */ positions) => ({ ...band.textAt(positions), cells: [] });
  return { ...picture, bands: [{ ...band, textAt, rows: band.rows.flatMap(change) }] };
}

/** @param {GridRow} row @returns {GridRow} */
const unmarked = (row) =>
  row.kind === "note" ? row : { ...row, minor: false, cells: row.cells.map((cell) => ({ ...cell, state: "open" })) };

/** @param {Cell} cell @param {Iteration} iteration */
const named = ({ id, position }, { vocabulary }) => `“${word(vocabulary[id])}” at position ${position + 1}`;

const printed = (value = 0) => value.toFixed(3);

/** Whether the printed numbers decide each test beyond doubt. @param {Step} step */
function testIsClear({ draft, accepted }) {
  return draft.slice(0, accepted + 1).every((cell, rank) => {
    const [p, q, u] = [cell.p, cell.q, cell.u].map((value) => Number(printed(value)));
    return q > 0 && (rank < accepted ? u < p / q - 0.01 : u > p / q + 0.01);
  });
}

/** @param {Picture} picture @param {Iteration} iteration @returns {Posed | null} */
function mismatch(picture, iteration) {
  const { step } = iteration;
  const wrong = step.draft[step.accepted];
  const isCorrected = step.emitted.some(
    ({ position, origin }) => position === wrong?.position && origin === "correction",
  );
  // A draft that fails at once teaches little, and most do.
  if (!step.accepted || !isCorrected) return null;
  const tested = step.draft.every(({ u }) => u !== undefined);
  const isTree = Boolean(step.tree);
  const texts = picture.bands[0].rows.flatMap((row) =>
    row.kind === "proposal"
      ? []
      : row.cells.filter(({ position }) => position === wrong.position).map((cell) => textOf(cell, row)),
  );
  if (tested ? isTree || !testIsClear(step) : new Set(texts).size < texts.length) return null;
  /** @param {GridRow} row */
  const numbers = ({ call }) =>
    /** @type {const} */ (["p", "q", "u"]).map((key) => ({
      ...noteRow(
        key,
        step.draft.map((cell) => [cell.position, printed(cell[key])]),
      ),
      call,
    }));
  const order = verificationRanks(iteration).size ? "in the check order" : "from the left";
  const rule = tested
    ? `Going ${order}, a draft token passes if u is less than p ÷ q.`
    : `Going ${order}, a guess passes if the verifier has the same token.`;
  const target = isTree ? step.draft[step.accepted - 1] : wrong;
  return {
    ask: `${rule} Choose ${isTree ? "the last guess in the tree that passes" : "the first draft token that fails"}.`,
    posed: changed(picture, (row) => {
      if (row.kind === "proposal") return [];
      return tested && row.kind === "verifier" ? numbers(row) : unmarked(row);
    }),
    blind: true,
    answer: named(target, iteration),
    isRight: ({ position }, { kind }) => kind === "draft" && position === target.position,
    why: narrate(iteration),
  };
}

/** @param {Picture} picture @param {Iteration} iteration @returns {Posed | null} */
function carried(picture, iteration) {
  const { step, byConfidence } = iteration;
  const [first] = keptCells(step);
  if (!first || step.own_draft || !step.accepted || step.branches.length > 1 || step.branches[0].after || byConfidence)
    return null;
  const won = count(step.emitted.length, "position");
  return {
    ask: "This call checked a draft, and made a proposal too. Choose the first token that is carried into the next call.",
    posed: changed(picture, (row) => (row.kind === "proposal" ? unmarked(row) : row)),
    blind: true,
    answer: named(first, iteration),
    isRight: ({ position }, { kind }) => kind === "proposal" && position === first.position,
    why: `The call settled ${won}, so the guesses for those are dropped. The rest, ${count(step.kept.length, "token")}, falls into the next call.`,
  };
}

/** @param {Picture} picture @param {Iteration} iteration @returns {Posed | null} */
function wasted(picture, { step }) {
  const kept = picture.bands[0].rows.find(({ kind, minor }) => kind === "proposal" && !minor);
  if (step.branches.length < 2 || !kept || !step.accepted || treeOf(step)) return null;
  const masks = rowsByPart(step.calls[0]).proposal;
  const used = step.calls[0].segments.findLast(({ role }) => role === "proposal" || role === "R")?.tokens.length ?? 0;
  const posed = changed(picture, (row) => (row.kind === "proposal" ? unmarked(row) : row));
  // The picture puts the kept branch last.
  posed.bands[0].rows.sort((a, b) => (a.branch ?? -1) - (b.branch ?? -1));
  return {
    ask: "This call drafted a branch for every outcome. All but one are wasted rows. Choose a token of the branch that is not.",
    posed,
    blind: true,
    answer: `the branch “${kept.label}”`,
    isRight: (_, { kind, branch }) => kind === "proposal" && branch === kept.branch,
    why: `${count(step.accepted, "draft token")} passed, so only that branch fits. The others wasted ${masks - used} of the call's ${step.calls[0].rows} rows.`,
  };
}

/** @param {Picture} picture @param {Iteration} iteration @returns {Posed | null} */
function cost(picture, { step }) {
  if (!step.draft.length || step.emitted.length < 2 || step.calls.some((call) => call.draft_calls)) return null;
  const prices = step.calls.map(({ rows }) => PRICE.call + PRICE.row * rows);
  const plain = step.emitted.length * (PRICE.call + PRICE.row);
  const tokens = count(step.emitted.length, "token");
  const sums = step.calls.map(({ rows }) => `${PRICE.call} + ${PRICE.row} × ${rows}`).join(" + ");
  return {
    ask: `Say that a call costs ${PRICE.call} ms, and ${PRICE.row} ms more for each row. How many ms ${prices.length > 1 ? "do these calls cost in all" : "does this call cost"}?`,
    posed: { ...picture, countsRows: true },
    blind: false,
    answer: String(sum(prices)),
    why: `That is ${sums}. Plain decoding would pay ${plain} ms for the same ${tokens}, so here guessing ${sum(prices) < plain ? "pays" : "does not pay"}.`,
  };
}

/** @param {Picture} picture @returns {Posed | null} */
function calls(picture) {
  const [{ iterations, index }] = picture.bands;
  if (iterations.length < STRETCH || iterations.some(({ ending }) => ending)) return null;
  const made = sum(iterations.map(({ callsDone }) => callsDone));
  const tokens = tokensWon(iterations);
  const each =
    made > iterations.length ? "Each stair takes a call to draft and another to check" : "Each stair takes one call";
  return {
    ask: `Each box is one iteration. How many calls of the model does ${index.lane.label} need for these ${tokens} tokens?`,
    posed: changed(picture, (row) => ({ ...row, call: (row.iteration?.callsBefore ?? 0) + 1 })),
    blind: true,
    answer: String(made),
    why: `${each}. Plain decoding would need ${tokens}.`,
  };
}

export const KINDS = { carried, calls, wasted, cost, mismatch };

/** @param {LaneIndex} index @returns {Question[]} */
export function questionsOf(index) {
  if (index.lane.kind !== "speculative") return [];
  // The first iteration reads the prompt, and near the end of an answer the stopping rule has its say too.
  return index.stepEnds.slice(1, -1).flatMap((end, before) => {
    const iteration = iterationAt(index, end);
    const { emitted } = iteration.step;
    if (!emitted.length) return [];
    return Object.entries(KINDS).flatMap(([kind, pose]) => {
      const whole = stretchOf(index, before + 1, kind === "calls" ? STRETCH : 1);
      const [{ rows }] = whole.bands;
      const reach = Math.max(...emitted.map(({ position }) => position)) - positionsOf(rows)[0];
      const isPlain = reach < MOST_COLUMNS - 1 && (kind === "calls" || rows.length <= MOST_ROWS);
      if (!isPlain || rows.some(({ cells }) => cells.some(({ state }) => state === "void"))) return [];
      const posed = pose(whole, iteration);
      if (!posed) return [];
      const manner = { isQuestion: true, isUnfolded: Boolean(posed.isRight), countsRows: posed.posed.countsRows };
      const pictures = { posed: { ...posed.posed, ...manner }, solved: { ...whole, ...manner } };
      return [{ ...posed, ...pictures, kind: /** @type {Question["kind"]} */ (kind) }];
    });
  });
}
