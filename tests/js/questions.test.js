// A student who sees only a question's picture and words can reach its answer, and one who ignores them cannot.
import assert from "node:assert/strict";
import { test } from "node:test";
import { range, sum } from "../../assets/js/lib/tools.js";
import { KINDS, KINDS_DEALT, QuestionBank, WIDE } from "../../assets/js/questions/dealing.js";
import { REASONS } from "../../assets/js/questions/mask-kinds.js";
import { byConcept, hasMastered, isRight } from "../../assets/js/questions/question.js";
import { Dice, digest } from "../../assets/js/questions/random.js";
import { positionsOf, textOf } from "../../assets/js/trace/grid-rows.js";
import { recording } from "./recordings.js";

const bank = new QuestionBank(recording("questions-1"));
const hands = range(600).map((seed) => bank.deal(seed));
const questions = hands.flat();
const ofKind = (wanted) => questions.filter(({ kind }) => kind === wanted);

const line = ({ figure }, label) => figure.posed.find((row) => row.label === label);
const saying = ({ options }, text) => options.findIndex((option) => option.text === String(text));
const lettered = ({ options }, { position }) => options.findIndex(({ cell }) => cell.position === position);

/** Compares the two lines as they are printed. */
function passed(question) {
  const [draft, verifier] = [line(question, "Draft"), line(question, "Verifier")];
  const fails = draft.cells.findIndex((cell, place) => textOf(cell, draft) !== textOf(verifier.cells[place], verifier));
  return fails < 0 ? draft.cells.length : fails;
}

/** Applies the lessons' rules to the rows' printed names. It returns null if the row may read the column. */
function forbidden(names, [row, column]) {
  const [reader, other] = [names[row], names[column]];
  if (/^(Verified|Draft)/.test(reader)) return column > row ? "later" : null;
  if (other.startsWith("Verified") || other === reader) return null;
  if (!other.startsWith("Draft")) return "rival";
  if (reader === "Proposal") return "ahead";
  return column > Number(/\d+/.exec(reader)) ? "failed" : null;
}

const SOLVERS = {
  firstFailure: (question) => lettered(question, line(question, "Draft").cells[passed(question)]),
  tokensAdded: (question) => saying(question, passed(question) + 1),
  firstCarried: (question) => lettered(question, line(question, "Proposal").cells[passed(question) + 1]),
  leftover(question) {
    const drawn = line(question, "Proposal").cells.length;
    assert.match(question.ask, new RegExp(`proposed ${drawn} guesses`));
    return saying(question, Math.max(0, drawn - passed(question) - 1));
  },
  keptBranch: (question) => saying(question, `If ${passed(question)} pass`),
  callsMade(question) {
    const boxes = new Set(question.figure.posed.map(({ call }) => call)).size;
    return saying(question, question.ask.includes("Linear-SS") ? 2 * boxes : boxes);
  },
  timeTaken(question) {
    const [call, row] = question.ask.match(/\d+/g).map(Number);
    return saying(question, sum(question.figure.band.iterations[0].step.calls.map(({ rows }) => call + row * rows)));
  },
  oddSquare({ ask, options, figure }) {
    const fitting = options.filter(
      ({ square }) => Boolean(forbidden(figure.names, square)) === ask.includes("may not"),
    );
    assert.equal(fitting.length, 1);
    return options.indexOf(fitting[0]);
  },
  whyNot: (question) => saying(question, REASONS[forbidden(question.figure.names, question.figure.crossed)]),
};

for (const kind of Object.keys(KINDS)) {
  test(`${kind} follows from its picture and its words`, () => {
    assert.ok(ofKind(kind).length >= hands.length);
    for (const question of ofKind(kind)) {
      assert.equal(new Set(question.options.map(({ text }) => text)).size, 4);
      assert.ok(isRight(question, SOLVERS[kind](question)), question.ask);
      assert.doesNotMatch(question.ask + question.why, /undefined|NaN/);
    }
  });
}

test("a posed picture shows no token's fate, and has each lettered token", () => {
  for (const { figure, options } of questions.filter(({ figure }) => figure.type === "tokens")) {
    assert.ok(figure.posed.every(({ cells, minor }) => !minor && cells.every(({ state }) => state === "open")));
    assert.deepEqual(figure.band.textAt(positionsOf(figure.posed)).cells, []);
    const branches = figure.posed.flatMap(({ branch }) => branch ?? []);
    if (!figure.mayFold) assert.deepEqual(branches, range(branches.length));
    for (const { cell } of options.filter(({ cell }) => cell)) {
      assert.ok(!figure.mayFold);
      assert.ok(
        figure.posed.some(
          ({ kind, cells }) => kind === cell.kind && cells.some((each) => each.position === cell.position),
        ),
      );
    }
  }
});

test("a hand covers every concept, from several races with a wide draft, and no two pictures share a word", () => {
  for (const hand of hands) {
    assert.deepEqual(
      byConcept(hand).map(({ asked }) => asked),
      [2, 2, 2, 2, 2],
    );
    assert.ok(new Set(hand.map(({ situation }) => situation.index.trace)).size >= 3);
    assert.ok(hand.some(({ situation }) => situation.index.lane.width >= WIDE));
    const words = hand.flatMap(({ figure, situation }) =>
      figure.posed ? positionsOf(figure.posed).map((position) => `${situation.index.trace.prompt} ${position}`) : [],
    );
    assert.equal(new Set(words).size, words.length);
    for (const concept of ["masks", "cost"]) {
      const [first, second] = hand.filter((question) => question.concept === concept);
      assert.notEqual(first.situation.index.lane.schedule, second.situation.index.lane.schedule);
    }
  }
});

/** Each blind rule gives a question's options a score, and guesses among those that score highest. */
function blindRules(kind) {
  const commonest = (values) =>
    [...new Set(values)].sort((a, b) => values.filter((v) => v === b).length - values.filter((v) => v === a).length)[0];
  const usual = commonest(ofKind(kind).map(({ options, key }) => options[key].text));
  const cellsOf = (question, { cell }) =>
    question.figure.posed.find((row) => row.kind === cell.kind && (cell.branch ?? row.branch) === row.branch).cells;
  const isAt = (place) => (option, question) =>
    Number(Boolean(option.cell) && cellsOf(question, option).at(place).position === option.cell.position);
  const extremes = {
    "in length": ({ text }) => text.length,
    "in column": ({ square }) => square?.[1] ?? 0,
    "from the diagonal": ({ square }) => (square ? square[0] - square[1] : 0),
  };
  return {
    ...Object.fromEntries(
      range(4).map((place) => [`letter ${place}`, (option, { options }) => Number(option === options[place])]),
    ),
    "the commonest answer": ({ text }) => Number(text === usual),
    "the last box": isAt(-1),
    "the first token": isAt(0),
    "the second token": isAt(1),
    ...Object.fromEntries(
      Object.entries(extremes).flatMap(([name, measure]) => [
        [`most ${name}`, measure],
        [`least ${name}`, (option) => -measure(option)],
      ]),
    ),
  };
}

function chanceOfBeingRight(question, score) {
  const scores = question.options.map((option) => score(option, question));
  const best = scores.filter((each) => each === Math.max(...scores));
  return scores[question.key] === best[0] ? 1 / best.length : 0;
}

test("no blind rule does much better than one in four, on any kind or on a whole hand", (context) => {
  const totals = {};
  for (const kind of Object.keys(KINDS)) {
    for (const [name, rule] of Object.entries(blindRules(kind))) {
      const right = sum(ofKind(kind).map((question) => chanceOfBeingRight(question, rule)));
      totals[name] = (totals[name] ?? 0) + right / questions.length;
      const share = right / ofKind(kind).length;
      if (share > 0.31) context.diagnostic(`${kind}, ${name}: ${share.toFixed(2)}`);
      assert.ok(share < 0.38, `${kind}, ${name}: ${share}`);
    }
  }
  context.diagnostic(`The best rule on whole hands: ${Math.max(...Object.values(totals)).toFixed(3)}`);
  assert.ok(Math.max(...Object.values(totals)) < 0.3);
});

test("a seed deals what it always has, since links and codes that were handed out depend on it", () => {
  const dealt = hands
    .slice(0, 50)
    .flat()
    .map(({ kind, key, options, situation }) => [kind, key, options.map(({ text }) => text), situation.number]);
  assert.equal(digest(new TextEncoder().encode(JSON.stringify(dealt))), 2003260868);
  assert.equal(
    new Set(hands.map((hand) => hand.map(({ key, situation }) => [key, situation.number]).join())).size,
    hands.length,
  );
  assert.equal(KINDS_DEALT.length, 10);
});

test("mastery depends on wrong answers too", () => {
  const marks = (pattern) => [...pattern].map((mark) => ({ right: mark === "+" }));
  assert.deepEqual(["+++++", "++-+++-+++", "+-+-+-+-+-+-+-+-+-", "++++++++++---"].map(marks).map(hasMastered), [
    false,
    true,
    false,
    false,
  ]);
  const dice = new Dice(0);
  const guessed = range(300).map(() => ({ right: dice.below(4) === 0 }));
  assert.ok(range(300).every((answered) => !hasMastered(guessed.slice(0, answered))));
});
