// tests/traces/test_shared_rules.py holds Python to the same fixture.
import assert from "node:assert/strict";
import { test } from "node:test";
import { applyEvent } from "../../assets/js/trace/events.js";
import { LaneIndex } from "../../assets/js/trace/lane-index.js";
import { canRead, rowsOf } from "../../assets/js/trace/mask.js";
import { isRankable, places, standings, whoWon, winners } from "../../assets/js/trace/ranking.js";
import { checkedTrace } from "../../assets/js/trace/reader.js";
import { gallery, json, lanesOf, recording } from "./recordings.js";

const shared = json("tests/data/shared-rules.json");

test("events make the same trace", () => {
  const [{ trace }, ...later] = structuredClone(shared.events);
  for (const event of later) applyEvent(trace, event);
  assert.deepEqual(trace, shared.trace);
});

test("calls have the same masks", () => {
  for (const { call, mask } of shared.masks) {
    const rows = rowsOf(call);
    const drawn = rows.map((row) => rows.map((_, column) => Number(canRead(row, column))).join(""));
    assert.deepEqual(drawn, mask);
  }
});

test("rates get the same places", () => {
  for (const [rates, wanted] of shared.places) assert.deepEqual(places(rates), wanted);
});

test("a step without a count of tuned calls keeps the last one", () => {
  const [{ trace }, step] = structuredClone(shared.events);
  delete step.tuned_calls;
  applyEvent(trace, step);
  assert.equal(trace.lanes[step.lane].tuned_calls, 0);
});

/** Return a finished lane with these totals, as one step that holds all of its calls. */
function finishedLane(totals) {
  const { tokens, nfe, seconds } = totals;
  const calls = Array.from({ length: nfe }, (_, call) => ({ seconds: seconds * ((call + 1) / nfe) }));
  const emitted = tokens.map((id, position) => ({ id, position }));
  return { ...totals, stop_reason: "eos", steps: [{ calls, emitted, end: tokens.length }] };
}

const keysOf = (table) => table.map(({ index }) => index.lane.key);

for (const { about, lanes, fair, headline, ...wanted } of shared.verdicts) {
  test(`races get the same verdict: ${about}`, () => {
    // Python alone decides whether a race was fair, and the page reads that from the trace.
    const trace = { ...shared.trace, verdict: { fair, headline } };
    const indices = lanes.map((lane) => new LaneIndex(trace, finishedLane(lane)));
    const table = standings(indices, "time");
    assert.equal(isRankable(trace, "time"), fair);
    assert.deepEqual(fair ? keysOf(winners(table)) : [], wanted.winners);
    assert.equal(fair ? whoWon(table, "time") : headline, wanted.page_headline);
  });
}

test("every recording has the winner that Python stored in it", () => {
  for (const name of Object.keys(gallery)) {
    const lanes = lanesOf(name);
    const { winner, headline } = lanes[0].trace.verdict;
    const first = keysOf(winners(standings(lanes, "time")));
    assert.equal(first[0], winner, name);
    assert.equal(first.length > 1, headline.includes(" tied, "), name);
  }
});

const rules = { definitions: json("build/schema.json").$defs, firstLanes: {}, ...shared.limits };

/** Return a copy of a trace with a new value at each dotted path. */
function changed(trace, changes) {
  const copy = structuredClone(trace);
  for (const [path, value] of Object.entries(changes)) {
    const keys = path.split(".");
    const last = keys.pop();
    keys.reduce((holder, key) => holder[key], copy)[last] = value;
  }
  return copy;
}

test("damage is found at the same place", () => {
  assert.deepEqual(checkedTrace(shared.trace, "It", rules), shared.trace);
  for (const { set, place, cause } of shared.damage) {
    const message = `It is damaged at ${cause ? `${place}: ${cause}` : place}. Save the race again.`;
    assert.throws(() => checkedTrace(changed(shared.trace, set), "It", rules), { message });
  }
});

test("a damaged key is named as it is written, and one that cannot be written is refused too", () => {
  const open = (key) => () => checkedTrace({ ...shared.trace, vocabulary: { [key]: null } }, "It", rules);
  assert.throws(open("a/b ~é"), /damaged at vocabulary\.a\/b ~é\./);
  assert.throws(open("\ud800"), /damaged at its contents/);
});

test("every recording passes the static site's checks", () => {
  for (const name of Object.keys(gallery)) assert.doesNotThrow(() => checkedTrace(recording(name), name, rules));
});
