// What the tour and the gallery say of each recording. If a remade recording fails here, change the words or the race.
import assert from "node:assert/strict";
import { test } from "node:test";
import * as moments from "../../assets/js/learn/moments.js";
import { usualSetup } from "../../assets/js/state/facts.js";
import { costs, millisecondsAt } from "../../assets/js/trace/cost-model.js";
import { iterationAt } from "../../assets/js/trace/iteration.js";
import { project, workloadsOf } from "../../assets/js/trace/projection.js";
import { standings, winners } from "../../assets/js/trace/ranking.js";
import { gallery, lanesOf, recording } from "./recordings.js";

const PAPERS_LANES = ["ar", "linear", "quadratic", "packed"];
const lane = (name, key) => lanesOf(name, [key])[0];
const calls = (name, key) => lane(name, key).calls.length;
const first = (name, clock, only) =>
  winners(standings(lanesOf(name, only), costs[clock] ?? clock)).map(({ index }) => index.lane.key);
const stepAt = (index, moment) => iterationAt(index, moment(index)).step;

test("rows: a few dozen cost hardly more than one, and hundreds do", () => {
  const cost = (rows) => millisecondsAt(costs.paper.points, rows) / millisecondsAt(costs.paper.points, 1);
  assert.ok(cost(64) < 1.1 && cost(272) > 1.5);
});

test("check: it opens on a correction, and a bonus comes later", () => {
  const linear = lane("small", "linear");
  const opening = stepAt(linear, moments.firstCorrection);
  assert.equal(opening.emitted.at(-1).origin, "correction");
  const later = linear.lane.steps.slice(linear.lane.steps.indexOf(opening));
  assert.ok(later.some(({ emitted }) => emitted.at(-1).origin === "bonus"));
});

test("linear: it stalls before every brick, and still beats plain decoding", () => {
  const { steps } = lane("small", "linear").lane;
  assert.ok(steps.slice(1).every((step) => step.calls.length === 2));
  assert.ok(calls("small", "linear") < calls("small", "ar"));
});

test("wins: each situation has its winner, and Packed-SS can save calls and still lose", () => {
  for (const { recording, clock, winner } of moments.REGIMES) {
    assert.deepEqual(first(recording, clock, PAPERS_LANES), [winner], recording);
  }
  assert.ok(calls("loses", "packed") < calls("loses", "linear"));
  const afterThePrompt = lanesOf("regime").flatMap((index) => index.lane.steps.slice(1));
  assert.equal(Math.max(...afterThePrompt.flatMap((step) => step.calls.map(({ rows }) => rows))), 72);
});

test("any-order: it opens with a hole, which is filled later", () => {
  const packed = lane("any-order", "packed");
  const call = moments.firstHole(packed);
  assert.ok(iterationAt(packed, call).step.emitted.some(({ position }) => position >= packed.tokensAfter(call)));
  assert.ok(call < packed.calls.length);
});

test("training: the answer never changes, every mask comes right and stays so, and the calls fall", () => {
  const { hidden, snapshots } = recording("training");
  const [untrained, last] = [snapshots[0], snapshots.at(-1)];
  const right = ({ guesses }) => guesses.map((guess, place) => guess === hidden[place]);
  assert.equal(new Set(snapshots.map(({ answer }) => answer)).size, 1);
  assert.ok(untrained.steps === 0 && untrained.tokens_per_call < 1.3 && last.tokens_per_call > 2.5);
  assert.ok(last.loss < untrained.loss / 3);
  const allRight = snapshots.map((snapshot) => right(snapshot).every(Boolean));
  assert.ok(allRight.indexOf(true) > 0 && allRight.slice(allRight.indexOf(true)).every(Boolean));
});

test("methods: each that we have is raced, writes the same text and saves calls, and small calls are not free", () => {
  for (const { lane: key, quoted } of moments.METHODS) {
    if (!key) assert.ok(quoted > 1);
    else assert.equal(lane("methods", key).lane.text, lane("methods", "ar").lane.text);
    assert.ok(!key || calls("methods", key) < calls("methods", "ar"));
  }
  const drafted = lane("methods", "draft");
  assert.ok(drafted.timeAfter("calls") > drafted.calls.length + 1);
});

test("paying: every lane pays alone and none at the large batch, where a long context wins it back and does not fit", () => {
  const { recording: name, context, largeBatch } = moments.PAYING;
  const trace = recording(name);
  const at = (changes) => project(workloadsOf(trace), { ...usualSetup(), context, ...changes }).slice(1);
  assert.ok(at({ batch: 1 }).every(({ overPlain }) => overPlain > 1));
  assert.ok(at({ batch: largeBatch }).every(({ overPlain, fits }) => overPlain < 1 && fits));
  assert.ok(at({ batch: largeBatch, context: 16384 }).some(({ overPlain, fits }) => overPlain > 1 && !fits));
});

test("the Lab: every lane's calls follow the drafter's quality", () => {
  const { costs: byQuality, lanes } = recording("simulation");
  for (const { key } of lanes.slice(1)) {
    const callsAToken = byQuality.map((level) => level[key].at(-1)[0]);
    assert.ok(
      callsAToken[0] > 0.4 && callsAToken[0] > 1.5 * callsAToken[5] && callsAToken[5] > 1.5 * callsAToken.at(-1),
      key,
    );
  }
});

test("tree: it opens on a real tree, with a path through it", () => {
  const { tree, accepted } = stepAt(lane("everyday", "tree"), moments.firstRescue);
  assert.ok(accepted > 0 && tree.some(({ parent }, node) => parent !== node - 1));
});

test("the gallery's reasons hold", () => {
  assert.deepEqual(first("regime", gallery.regime.clock), ["packed"]);
  for (const name of ["small", "loses"]) assert.ok(!first(name, gallery[name].clock).includes("packed"));
  assert.deepEqual(first("everyday", "calls"), ["tree"]);
  assert.deepEqual(first("draft", gallery.draft.clock), ["draft"]);
  const pace = (name, key) => lane(name, key).tokens.length / calls(name, key);
  for (const key of ["linear", "quadratic", "packed", "tree"])
    assert.ok(pace("code", key) > pace("everyday", key), key);
  assert.ok(calls("maths", "lookup") < calls("maths", "ar"));
  assert.ok(new Set(lanesOf("sampling").map(({ lane }) => lane.text)).size > 1);
});

test("exact: its sums are those of its recording, whose bars sit on p when it opens", () => {
  const { p, cases } = recording("sampling-lesson");
  const shortfalls = p.map((chance, word) => Math.round(100 * Math.max(0, chance - cases[0].q[word])));
  assert.deepEqual([p[0], cases[0].q[0], ...shortfalls], [0.5, 0.1, 40, 15, 0, 0]);
  for (const { trials } of cases) {
    for (const [word, chance] of p.entries()) {
      const share = trials.slice(0, 5000).filter((trial) => trial[2] === word).length / 5000;
      assert.ok(Math.abs(share - chance) < 0.02);
    }
  }
});
