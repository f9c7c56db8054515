// tests/costs/test_projection.py sets the projections themselves against Python's.
import assert from "node:assert/strict";
import { test } from "node:test";
import { facts, usualSetup } from "../../assets/js/state/facts.js";
import { costOfSetup, costs, linkedCost } from "../../assets/js/trace/cost-model.js";
import { readAcceptance } from "../../assets/js/trace/diagnosis.js";
import { loopsFrom } from "../../assets/js/trace/doubts.js";
import { LaneIndex } from "../../assets/js/trace/lane-index.js";
import { turningPoint } from "../../assets/js/trace/projection.js";
import { standings, whoWon } from "../../assets/js/trace/ranking.js";
import { json, lanesOf, recording } from "./recordings.js";

const shared = json("tests/data/shared-costs.json");

test("acceptance is read from rates, and from vLLM's and llama.cpp's own lines", () => {
  const lines = [
    "0.6, 0.3, 0.1",
    "INFO SpecDecoding metrics: Mean acceptance length: 2.00, Per-position acceptance rate: 0.600, 0.300, 0.100, Avg Draft acceptance rate: 33.3%",
    "draft acceptance = 0.33333 (  100 accepted /   300 generated), mean len =  2.00\n  acc per pos = (0.600, 0.300, 0.100)",
  ];
  for (const line of lines) assert.deepEqual(readAcceptance(line).rates, [0.6, 0.3, 0.1]);
  const overall = "draft acceptance rate = 0.37500 (  150 accepted /   400 generated)";
  assert.deepEqual(
    readAcceptance(overall, 2).rates.map((rate) => rate.toFixed(3)),
    ["0.500", "0.250"],
  );
  assert.throws(() => readAcceptance(overall, Number.NaN), /how long a draft is/);
  assert.throws(() => readAcceptance("0.5, 0.6"), /cannot rise from 0.5 to 0.6/);
  assert.throws(() => readAcceptance("60, 30"), /share from 0 to 1/);
  assert.throws(() => readAcceptance("fast"), /paste/);
});

test("a link carries its whole setup, and a winner that does not fit is told so", () => {
  const setup = { ...usualSetup(), machine: facts.hardware.t4.machines[0], size: facts.sizes["llama-3.1-70b"] };
  const cost = linkedCost(JSON.stringify(costOfSetup({ ...setup, context: 500_000 })));
  assert.match(whoWon(standings(lanesOf("small"), cost), cost), /does not fit.*90% of its 15.0 GiB.*at most 131,072/);
  for (const text of ["", "{}", '{"setup": {"batch": 1}}', '{"points": [[0, "x"], [1, 2]]}'])
    assert.equal(linkedCost(text), null);
});

test("the same answers loop, and such a winner is not crowned without a warning", () => {
  for (const [tokens, loops] of shared.loops) assert.equal(loopsFrom(tokens) !== null, loops);
  const trace = recording("regime");
  const headline = () =>
    whoWon(
      standings(
        trace.lanes.map((lane) => new LaneIndex(trace, lane)),
        "calls",
      ),
      "calls",
    );
  assert.doesNotMatch(headline(), /loops/);
  trace.lanes[0].tokens = shared.loops.find(([, loops]) => loops)[0];
  assert.match(headline(), /wins.*the answer loops/);
});

test("a projected clock charges a small draft model less than the main one, and nothing that was timed", () => {
  const trace = recording("draft");
  const lane = trace.lanes.find(({ key }) => key === "draft");
  const times = () =>
    [costs.paper, costOfSetup(usualSetup())].map((clock) => new LaneIndex(trace, lane).timeAfter(clock));
  const calls = lane.steps.flatMap((step) => step.calls);
  const whole = times();
  for (const call of calls) call.planning += 1;
  assert.deepEqual(times(), whole);
  for (const call of calls) call.draft_calls = [];
  for (const [clock, time] of times().entries()) {
    const share = (whole[clock] - time) / lane.draft_calls / (time / calls.length);
    assert.ok(share > 0.05 && share < 0.5);
  }
});

test("a lane never shows the times of an earlier cost", () => {
  const [lane] = lanesOf("opening");
  const [before, after] = [512, 131072].map((context) => lane.timeAfter(costOfSetup({ ...usualSetup(), context })));
  assert.ok(after > 1.5 * before);
});

test("a turning point is the first value on the other side", () => {
  for (const edge of [2, 3, 37, 1024])
    assert.equal(
      turningPoint((value) => value < edge, 1, 1024),
      edge,
    );
  assert.equal(
    turningPoint((value) => value < 1025, 1, 1024),
    null,
  );
});
