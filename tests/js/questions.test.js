// A student who sees only a question's picture and words can reach its answer.
import assert from "node:assert/strict";
import { test } from "node:test";
import { textOf } from "../../assets/js/trace/grid-rows.js";
import { KINDS, PRICE, questionsOf } from "../../assets/js/trace/questions.js";
import { gallery, lanesOf } from "./recordings.js";

const lanes = Object.keys(gallery)
  .flatMap((name) => lanesOf(name))
  .filter(({ lane }) => lane.kind === "speculative");
const questions = lanes.flatMap(questionsOf);
const rowsOf = ({ posed }) => posed.bands[0].rows;
const line = (question, label) => rowsOf(question).find((row) => row.label === label);
const written = (row, position) => textOf(row.cells.find((cell) => cell.position === position) ?? { text: "" }, row);
const ofKind = (wanted) => questions.filter(({ kind }) => kind === wanted);

test("every lane that drafts gets questions, and every kind comes up", () => {
  for (const lane of lanes) assert.ok(questionsOf(lane).length, `${lane.lane.key} on ${lane.trace.prompt}`);
  for (const kind of Object.keys(KINDS)) assert.ok(ofKind(kind).length > 20, kind);
});

test("the first mismatch follows from the tokens, or from p, q and u, and is never the first guess", () => {
  for (const question of ofKind("mismatch").filter((each) => line(each, "Draft"))) {
    const draft = line(question, "Draft");
    const figure = (label, position) => Number(written(line(question, label), position).replace("#", ""));
    const fails = ({ position }) =>
      line(question, "u")
        ? figure("u", position) >= figure("p", position) / figure("q", position)
        : written(draft, position) !== written(line(question, "Verifier"), position);
    const rank = ({ position }) => (line(question, "check order") ? figure("check order", position) : position);
    const inOrder = draft.cells.toSorted((a, b) => rank(a) - rank(b));
    assert.ok(draft.cells.every(({ state }) => state === "open"));
    assert.ok(inOrder.findIndex(fails) > 0);
    assert.deepEqual(
      draft.cells.filter((cell) => question.isRight(cell, draft)),
      [inOrder.find(fails)],
    );
  }
});

test("in a tree, the guess to choose is the last that the verifier agrees with", () => {
  const trees = ofKind("mismatch").filter((each) => line(each, "Tree") && /last guess/.test(each.ask));
  assert.ok(trees.length > 5);
  for (const question of trees) {
    const [path, verifier] = [line(question, "Tree"), line(question, "Verifier")];
    const passing = path.cells.findIndex(({ position }) => written(path, position) !== written(verifier, position));
    assert.ok(question.isRight(path.cells[passing - 1], path));
  }
});

test("what is carried begins after the last token that was won", () => {
  for (const question of ofKind("carried")) {
    const proposal = line(question, "Proposal");
    const own = line(question, "Verifier").cells.findLast(({ state }) => state !== "unreached");
    const right = proposal.cells.filter((cell) => question.isRight(cell, proposal));
    assert.deepEqual(
      right.map(({ position }) => position),
      [own.position + 1],
    );
  }
});

test("the branch that is not wasted is named for the guesses that passed, and its place gives nothing away", () => {
  for (const question of ofKind("wasted")) {
    const passed = line(question, "Draft").cells.filter(({ state }) => state === "draft").length;
    const branches = rowsOf(question).filter(({ kind }) => kind === "proposal");
    assert.equal(question.answer, `the branch “If ${passed} pass”`);
    assert.equal(
      branches.findIndex((row) => question.isRight(row.cells[0], row)),
      passed,
    );
  }
});

test("calls and costs add up", () => {
  for (const { kind, answer, solved } of [...ofKind("calls"), ...ofKind("cost")]) {
    const calls = solved.bands[0].iterations.flatMap(({ step }) => step.calls);
    const milliseconds = calls.reduce((total, { rows }) => total + PRICE.call + PRICE.row * rows, 0);
    assert.equal(Number(answer), kind === "calls" ? calls.length : milliseconds);
  }
});
