// tests/traces/test_shared_rules.py holds Python to the same fixture.
import assert from "node:assert/strict";
import { test } from "node:test";
import { applyEvent } from "../../assets/js/trace/events.js";
import { canRead, rowsOf } from "../../assets/js/trace/mask.js";
import { places } from "../../assets/js/trace/ranking.js";
import { json } from "./recordings.js";

const shared = json("tests/data/shared-rules.json");

test("events make the same trace", () => {
  const [{ trace }, ...later] = shared.events;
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
