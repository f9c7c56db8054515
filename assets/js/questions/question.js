// What a question is. The quiz, assignments, printed sheets and the lecture all use this one form, and this one marker.

/**
 * @typedef {import("../trace/grid-rows.js").GridRow} GridRow
 *
 * @typedef {object} Situation One iteration of a real race, about which a question may be asked.
 * @property {LaneIndex} index
 * @property {number} number The iteration's place in its lane.
 * @property {Iteration} iteration
 *
 * @typedef {object} Option
 * @property {string} text
 * @property {{kind: GridRow["kind"], position: number, branch?: number}} [cell] The token that carries its letter.
 * @property {Square} [square] The square of the mask that carries its letter.
 *
 * @typedef {[row: number, column: number]} Square
 *
 * @typedef {object} TokenFigure
 * @property {"tokens"} type
 * @property {import("../trace/stairs.js").Band} band Its rows show each token's fate.
 * @property {GridRow[]} posed The same rows, with the fates hidden.
 * @property {boolean} [mayFold] Whether runs of tokens may fold, because the question is not about them.
 * @property {boolean} [countsRows] Whether each call says how many rows it had.
 *
 * @typedef {object} MaskFigure A mask that is left blank until the answer is shown.
 * @property {"mask"} type
 * @property {import("../trace/mask.js").Row[]} rows
 * @property {string[]} names
 * @property {Square} [crossed] The square that the question is about.
 *
 * @typedef {object} Posed
 * @property {string} ask
 * @property {TokenFigure | MaskFigure} figure
 * @property {Option[]} options
 * @property {string} why
 * @property {string} [subject] Two questions with one subject would give each other away, so they are never dealt together.
 *
 * @typedef {object} Kind
 * @property {keyof typeof CONCEPTS} concept
 * @property {(situation: Situation) => (number | string)[]} answersIn The answers that it could have in this situation.
 * @property {(situation: Situation, answer: number | string, key: number, dice: import("./random.js").Dice) => Posed | null} pose
 *   Return a question whose right option is in place `key`, or null if the situation has no such question.
 *
 * @typedef {Posed & {kind: string, concept: Kind["concept"], key: number, situation: Situation}} Question
 */

export const LETTERS = "ABCD";
export const CONCEPTS = {
  checking: "Checking a draft",
  carrying: "Carrying a proposal",
  branches: "Branches",
  masks: "Masks",
  cost: "Calls and cost",
};

/** @param {Question} question @param {number | null | undefined} choice */
export const isRight = ({ key }, choice) => choice === key;

/**
 * Count the right answers for each concept.
 * @param {{concept: string, right: boolean}[]} marks
 */
export function byConcept(marks) {
  return Object.entries(CONCEPTS).map(([concept, title]) => {
    const own = marks.filter((mark) => mark.concept === concept);
    return { title, right: own.filter(({ right }) => right).length, asked: own.length };
  });
}

export const MASTERY = { right: 8, of: 10 };

/** Only the latest answers count, so that wrong ones cannot be outlasted by guessing on. @param {{right: boolean}[]} marks */
export const hasMastered = (marks) =>
  marks.length >= MASTERY.of && marks.slice(-MASTERY.of).filter(({ right }) => right).length >= MASTERY.right;
