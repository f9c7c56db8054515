// tests/costs/test_shared_costs.py holds Python to the same fixture, and tests/costs/test_projection.py compares the
// two languages on random setups.
import assert from "node:assert/strict";
import { test } from "node:test";
import { facts, usualSetup } from "../../assets/js/state/facts.js";
import { costOfSetup, costs, draftSize, linkedCost } from "../../assets/js/trace/cost-model.js";
import { depthsOf, explain, workloadAt } from "../../assets/js/trace/depths.js";
import { whyItLoses } from "../../assets/js/trace/diagnosis.js";
import { readLog, readRates } from "../../assets/js/trace/engine-logs.js";
import { LaneIndex } from "../../assets/js/trace/lane-index.js";
import { loopsFrom } from "../../assets/js/trace/loops.js";
import { crossings, pricingNotes, project, workloadsOf } from "../../assets/js/trace/projection.js";
import { standings, whoWon } from "../../assets/js/trace/ranking.js";
import { json, lanesOf, recording } from "./recordings.js";

const shared = json("tests/data/shared-costs.json");

const rounded = (value) => (value === null ? null : Number(value.toFixed(2)));

/** Return the tokens, guesses, rates and share that a paste puts in the fields. */
function fields(text) {
  const { tokens, guesses, rates, share } = readLog(text);
  return [rounded(tokens), rounded(guesses), rates.map(rounded), rounded(share)];
}

const vllm = (accepted, drafted, rates) =>
  `INFO SpecDecoding metrics: Mean acceptance length: 2.00, Accepted throughput: 9.00 tokens/s, Drafted throughput: 20.00 tokens/s, Accepted: ${accepted} tokens, Drafted: ${drafted} tokens, Per-position acceptance rate: ${rates}, Avg Draft acceptance rate: 33.3%`;
const oldVllm = (drafted, emitted) =>
  `INFO Speculative metrics: Draft acceptance rate: 0.450, System efficiency: 0.560, Number of speculative tokens: 4, Number of accepted tokens: 1800, Number of draft tokens: ${drafted}, Number of emitted tokens: ${emitted}.`;
const timing = (tokens) =>
  `prompt eval time =  145.55 ms /    41 tokens (3.55 ms per token)\n       eval time = 900.00 ms /   ${tokens} tokens (9 ms per token)\n      total time = 1000.00 ms /   999 tokens\n`;
const requestLine = "draft acceptance = 0.33333 (  100 accepted /   300 generated)";

test("a paste gives every figure that it states, over all of its lines", () => {
  const usual = [2, 3, [0.6, 0.3, 0.1], null];
  const pastes = [
    ["0.6, 0.3, 0.1", [null, null, [0.6, 0.3, 0.1], null]],
    ["[0.8, 0.6, 0.4]", [null, null, [0.8, 0.6, 0.4], null]],
    ["70 %", [null, null, [0.7], null]],
    [vllm(100, 300, "0.600, 0.300, 0.100"), usual],
    [`${vllm(150, 300, "0.900, 0.450, 0.150")}\r\nother\r\n${vllm(250, 900, "0.500, 0.250, 0.083")}`, usual],
    [`${oldVllm(400, 150)}\n${oldVllm(4000, 2800)}`, [2.8, 4, [], null]],
    ["Draft acceptance rate: 45.0%, Accepted: 1800 tokens, Drafted: 4000 tokens", [null, null, [0.45], null]],
    [`${requestLine}, mean len =  2.00\n  acc per pos = (0.600, 0.300, 0.100)`, usual],
    [`${requestLine}, mean acceptance length =  2.00, acceptance rate per position = (0.600, 0.300, 0.100)`, usual],
    ["draft acceptance = 0.88000 (  220 accepted /   250 generated), mean len =  3.20", [3.2, 2.5, [], null]],
    ["draft acceptance = 0.63158 (   24 accepted /    38 generated), mean len =  2.85", [2.85, 2.93, [], null]],
    ["draft acceptance rate = 0.37500 (  150 accepted /   400 generated)", [null, null, [0.38], null]],
    [`${timing(301)}${requestLine}, mean len =  2.00\n${timing(201)}`, [2, 3, [], 0.25]],
    [`${timing(301)}${requestLine}`, [1.5, 1.5, [], 1]],
    [
      `${timing(301)}${requestLine}\nstatistics draft: #calls(b,g,a) = 1 200 90, #gen drafts = 100, #acc drafts = 60, #gen tokens = 300, #acc tokens = 100`,
      [2, 3, [], 0.5],
    ],
  ];
  for (const [text, expected] of pastes) assert.deepEqual(fields(text), expected, text);
  assert.throws(() => readLog("fast"), /Paste lines that count/);
  assert.throws(() => readLog("(9 accepted / 3 generated)"), /more tokens accepted than drafted/);
});

test("the user's own depth wins the tokens that were stated, and contradictions are refused", () => {
  const given = { tokens: null, guesses: null, rates: [], share: 1 };
  const own = (figures) => depthsOf({ ...given, ...figures }).depths.find(({ isOwn }) => isOwn);
  assert.equal(rounded(own({ tokens: 3.2, guesses: 2.5 }).accepted), 2.2);
  assert.equal(rounded(own({ rates: [0.45], guesses: 4 }).accepted), 1.8);
  assert.equal(rounded(own({ rates: [0.6, 0.3, 0.1], guesses: 2 }).guesses), 2);
  const { depths } = depthsOf({ ...given, rates: [0.375], guesses: 2 });
  assert.deepEqual(
    depths.slice(0, 2).map(({ accepted }) => rounded(accepted)),
    [0.5, 0.75],
  );
  assert.throws(() => own({ rates: [0.5, 0.6] }), /cannot rise from 0.5 to 0.6/);
  assert.throws(() => own({ rates: [60, 30] }), /share from 0 to 1/);
  assert.throws(() => own({ rates: [0.6, 0.3], tokens: 3 }), /gives 1.90 tokens a call, and you gave 3.00/);
  assert.throws(() => own({ tokens: 3 }), /both the tokens and the guesses/);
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

test("every crossing is the first value on its other side", () => {
  for (const edge of [2, 3, 37, 1024])
    assert.deepEqual(
      crossings((value) => value < edge, 1, 1024),
      [edge],
    );
  assert.deepEqual(
    crossings((value) => value < 1025, 1, 1024),
    [],
  );
  assert.deepEqual(
    crossings((value) => value >= 8 && value < 200, 1, 1024),
    [8, 200],
  );
});

test("a race gets the same projection", () => {
  const workloads = workloadsOf(json("tests/data/format-3/draft-race.json"));
  for (const { size, batch, context, planning_ms: planningMs, points, notes } of shared.projections) {
    const setup = { machine: shared.machine, size, batch, context, planningMs };
    const found = project(workloads, setup);
    assert.equal(found.length, points.length);
    for (const [lane, [tokensPerSecond, overPlain, fits]] of points.entries()) {
      assert.ok(Math.abs(found[lane].tokensPerSecond / tokensPerSecond - 1) < 1e-9);
      assert.ok(Math.abs(found[lane].overPlain / overPlain - 1) < 1e-9);
      assert.equal(found[lane].fits, fits);
    }
    assert.deepEqual(pricingNotes(setup, facts.planning), notes);
  }
});

test("a draft model is scaled to the same size", () => {
  for (const { draft, raced, wanted, size } of shared.draft_sizes) {
    const found = draftSize({ size: raced, draft_model: { size: draft } }, wanted);
    assert.deepEqual(found, { ...size, weight_bits: wanted.weight_bits });
  }
});

test("a loss gets the same diagnosis", () => {
  for (const [figures, said] of shared.losses) assert.equal(whyItLoses(...figures), said);
});

test("an engine's figures get the same advice", () => {
  const { size } = shared.sizes[0];
  for (const { figures, draft_cost: draftCost, batch, context, said } of shared.depths) {
    const setup = { machine: shared.machine, size, batch, context, planningMs: facts.planning.ms };
    const { depths, assumed } = depthsOf(figures);
    const workloads = depths.map((depth) => workloadAt(depth, figures.share, draftCost));
    assert.deepEqual([explain(depths, workloads, setup), ...assumed], said);
  }
});

test("typed rates are read alike", () => {
  for (const [text, rates] of shared.rates) assert.deepEqual(readRates(text), rates);
});
