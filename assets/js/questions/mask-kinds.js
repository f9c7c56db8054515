// The kinds of question that are asked on an attention mask: who may read whom, and why.
import { word } from "../lib/format.js";
import { range } from "../lib/tools.js";
import { canRead, rowsOf } from "../trace/mask.js";
import { LETTERS } from "./question.js";

/**
 * @typedef {import("./question.js").Kind} Kind
 * @typedef {import("./question.js").Situation} Situation
 * @typedef {import("./question.js").Square} Square
 * @typedef {import("../trace/mask.js").Row} Row
 */

const ROWS = { least: 7, most: 16 };
const TRIES = 60;
/** These are the four reasons why one row may not read another. They are alike in length, so that length gives no hint. */
export const REASONS = {
  later: "It is a later guess, and a verifier must predict from earlier tokens only.",
  ahead: "The proposal is made one call ahead, whatever becomes of this draft.",
  failed: "This branch is for an outcome in which that guess is not accepted.",
  rival: "The two rows belong to rival branches, and only one branch is kept.",
};

/**
 * Return the mask's rows, if they suit a question. In the adapted layout no row pads and none is repeated, so the
 * lessons' rules decide every square.
 * @param {Situation} situation
 */
function suitableRows({ iteration: { step, layout } }) {
  const rows = rowsOf(step.calls[0]);
  const suits = layout === "adapted" && step.calls.length === 1 && step.draft.length > 1;
  return suits && ROWS.least <= rows.length && rows.length <= ROWS.most ? rows : [];
}

/** @param {Row[]} rows @param {Square} square @returns {keyof typeof REASONS | null} */
function reasonAgainst(rows, [reader, column]) {
  const [row, other] = [rows[reader], rows[column]];
  if (canRead(row, column)) return null;
  if (row.part === "verifier") return other.part === "verifier" ? "later" : null;
  if (other.part === "proposal") return other.branch === row.branch ? null : "rival";
  return rows.some(({ branch }) => branch > 0) ? "failed" : "ahead";
}

/** @param {Row[]} rows @param {Square} square */
function reasonFor(rows, [reader, column]) {
  const [row, other] = [rows[reader], rows[column]];
  if (other.role === "last") return "Every row reads the text that has been verified.";
  if (row.part === "verifier") return "A verifier's row reads the guesses before it, as plain decoding would.";
  if (other.part === "proposal") return "The rows of one proposal are drafted together.";
  return "This branch is for an outcome in which that guess is accepted.";
}

/** @param {Row[]} rows @returns {Square[]} */
const squaresOf = (rows) =>
  range(rows.length).flatMap((row) => range(rows.length).map((column) => /** @type {Square} */ ([row, column])));

/** @param {Situation} situation @returns {import("./question.js").MaskFigure} */
function figureOf(situation) {
  const rows = suitableRows(situation);
  const names = rows.map(({ role, region, token }) => {
    if (role === "proposal") return region;
    return `${role === "last" ? "Verified" : "Draft"} “${word(situation.iteration.vocabulary[token])}”`;
  });
  return { type: "mask", rows, names };
}

/** @param {Situation} situation */
const scheduleOf = ({ index }) => index.lane.label.split(" ")[0];

/** Return how many of the other squares lie before this one. Ties count half. @param {Square[]} squares @param {Square} square @param {(square: Square) => number} measure */
const rankOf = (squares, square, measure) =>
  squares.reduce(
    (rank, other) => rank + (other === square ? 0 : (1 + Math.sign(measure(square) - measure(other))) / 2),
    0,
  );

/** @type {Kind} */
const oddSquare = {
  concept: "masks",
  answersIn: (situation) => (suitableRows(situation).length ? ["may", "may not"] : []),
  pose(situation, answer, key, dice) {
    const figure = figureOf(situation);
    const { rows } = figure;
    // All four lie below the diagonal, where a plain causal mask would allow them.
    const below = squaresOf(rows).filter(([row, column]) => column < row);
    const isWanted = (/** @type {Square} */ [row, column]) => canRead(rows[row], column) === (answer === "may");
    const others = below.filter((square) => !isWanted(square));
    // The answer must be the leftmost square, or the nearest to the diagonal, no more often than any other is.
    const columnRank = dice.below(LETTERS.length);
    for (const _ of range(TRIES)) {
      const right = dice.pick(below.filter(isWanted));
      const squares = [right, ...dice.shuffled(others).slice(0, LETTERS.length - 1)];
      squares.sort((a, b) => a[0] - b[0] || a[1] - b[1]);
      if (squares[key] !== right || rankOf(squares, right, ([, column]) => column) !== columnRank) continue;
      const against = reasonAgainst(rows, right);
      return {
        ask: `This is the attention mask of one call of ${scheduleOf(situation)}, left blank. At just one of the four letters, the row ${answer} read the column. Which?`,
        figure,
        options: squares.map((square) => ({ text: `row ${square[0] + 1}, column ${square[1] + 1}`, square })),
        why: against ? REASONS[against] : reasonFor(rows, right),
        subject: `the mask of ${situation.index.lane.schedule}`,
      };
    }
    return null;
  },
};

/** @type {Kind} */
const whyNot = {
  concept: "masks",
  answersIn(situation) {
    const rows = suitableRows(situation);
    return [...new Set(squaresOf(rows).flatMap((square) => reasonAgainst(rows, square) ?? []))];
  },
  pose(situation, answer, key, dice) {
    const figure = figureOf(situation);
    const crossed = dice.pick(squaresOf(figure.rows).filter((square) => reasonAgainst(figure.rows, square) === answer));
    const right = REASONS[/** @type {keyof typeof REASONS} */ (answer)];
    const texts = dice.shuffled(Object.values(REASONS).filter((text) => text !== right)).toSpliced(key, 0, right);
    const [row, column] = crossed;
    return {
      ask: `In this call of ${scheduleOf(situation)}, row ${row + 1} may not read column ${column + 1}, which is marked ✕. Why not?`,
      figure: { ...figure, crossed },
      options: texts.map((text) => ({ text })),
      why: "The filled squares show all that each row may read.",
      subject: `the mask of ${situation.index.lane.schedule}`,
    };
  },
};

export const MASK_KINDS = { oddSquare, whyNot };
