// Deals questions from real races, so that no rule which ignores the picture does much better than chance.
// The right letter is drawn first. Then each answer that a kind can have is equally likely, however rare it is in a race.
import { positionsOf } from "../trace/grid-rows.js";
import { iterationAt } from "../trace/iteration.js";
import { LaneIndex } from "../trace/lane-index.js";
import { MASK_KINDS } from "./mask-kinds.js";
import { LETTERS } from "./question.js";
import { Dice } from "./random.js";
import { TOKEN_KINDS } from "./token-kinds.js";

/**
 * @typedef {import("./question.js").Question} Question
 * @typedef {import("./question.js").Situation} Situation
 * @typedef {keyof typeof KINDS} KindName
 */

/**
 * Links and codes name this set, so what a seed deals from it must never change. Other races or other kinds need a new
 * number, beside this one.
 */
export const QUESTION_SET = 1;
export const KINDS = { ...TOKEN_KINDS, ...MASK_KINDS };
/** Each concept gets two questions. @type {KindName[]} */
export const KINDS_DEALT = [
  "firstFailure",
  "tokensAdded",
  "firstCarried",
  "leftover",
  "keptBranch",
  "keptBranch",
  "whyNot",
  "oddSquare",
  "callsMade",
  "timeTaken",
];
export const WIDE = 15;
const FEWEST_RACES = 3;
const WORDS_BEFORE = 12; // A picture's first line shows this many tokens of the text before it.

/** @param {LaneIndex} index @returns {Situation[]} */
function situationsOf(index) {
  const all = index.stepEnds.map((end, number) => ({ index, number, iteration: iterationAt(index, end) }));
  // The first iteration reads the prompt, and near the end of an answer the stopping rule has its say too.
  return all.slice(1, -1).filter(({ iteration: { step } }) => {
    const isCut = step.branches.some(
      ({ cells }) => cells.length < (index.lane.width ?? 0) - 1 || cells.some(({ position }) => position >= step.end),
    );
    return !isCut && step.emitted.length === step.accepted + 1;
  });
}

/** Return the first and last positions of the answer that a question shows or names. @param {Question} question */
function spanOf({ figure, situation }) {
  const positions =
    figure.type === "tokens"
      ? positionsOf(figure.posed)
      : situation.iteration.step.draft.map(({ position }) => position);
  return [positions[0] - WORDS_BEFORE, positions[positions.length - 1]];
}

/** Lanes of one prompt write the same text, so pictures of the same words show each other's answers. @param {Question} a @param {Question} b */
function giveEachOtherAway(a, b) {
  if (a.subject && a.subject === b.subject) return true;
  const [[firstA, lastA], [firstB, lastB]] = [spanOf(a), spanOf(b)];
  return a.situation.index.trace.prompt === b.situation.index.trace.prompt && firstA <= lastB && firstB <= lastA;
}

export class QuestionBank {
  /** For each kind, the situations in which it has each of its answers. @type {Map<string, [number | string, Situation[]][]>} */
  #byAnswer = new Map();

  /** @param {Trace[]} races */
  constructor(races) {
    const situations = races.flatMap((race) => race.lanes.flatMap((lane) => situationsOf(new LaneIndex(race, lane))));
    for (const [name, kind] of Object.entries(KINDS)) {
      /** @type {Map<number | string, Situation[]>} */
      const found = new Map();
      for (const situation of situations)
        for (const answer of kind.answersIn(situation)) found.set(answer, [...(found.get(answer) ?? []), situation]);
      this.#byAnswer.set(name, [...found]);
    }
  }

  /** @param {Pick<Page, "recording">} page */
  static async load(page) {
    return new QuestionBank(await page.recording(`questions-${QUESTION_SET}`));
  }

  /**
   * Return one question of a kind that `suits`, or null if many tries find none.
   * @param {KindName} kind
   * @param {Dice} dice
   * @param {(question: Question) => boolean} suits
   * @returns {Question | null}
   */
  draw(kind, dice, suits) {
    const key = dice.below(LETTERS.length);
    for (let tries = 0; tries < 200; tries++) {
      const [answer, situations] = dice.pick(this.#byAnswer.get(kind) ?? []);
      const situation = dice.pick(situations);
      const posed = KINDS[kind].pose(situation, answer, key, dice);
      const question = posed && { ...posed, kind, concept: KINDS[kind].concept, key, situation };
      if (question && suits(question)) return question;
    }
    return null;
  }

  /** Return the questions of one assignment, sheet or round of the quiz. @param {number} seed */
  deal(seed) {
    const dice = new Dice(seed);
    for (;;) {
      /** @type {Question[]} */
      const hand = [];
      for (const kind of KINDS_DEALT) {
        const question = this.draw(kind, dice, (drawn) => !hand.some((other) => giveEachOtherAway(drawn, other)));
        if (question) hand.push(question);
      }
      const races = new Set(hand.map(({ situation }) => situation.index.trace));
      const hasWide = hand.some(({ situation }) => (situation.index.lane.width ?? 0) >= WIDE);
      if (hand.length === KINDS_DEALT.length && hasWide && races.size >= FEWEST_RACES) return hand;
    }
  }
}
