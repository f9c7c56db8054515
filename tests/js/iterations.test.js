// Over every call of every recording, the words and the grid must say what the trace says.
import assert from "node:assert/strict";
import { test } from "node:test";
import { csv } from "../../assets/js/lib/csv.js";
import { millisecondsAt } from "../../assets/js/trace/cost-model.js";
import { gridRows } from "../../assets/js/trace/grid-rows.js";
import { isComplete, iterationAt } from "../../assets/js/trace/iteration.js";
import { algorithmLines, narrate } from "../../assets/js/trace/narration.js";
import { gallery, lanesOf } from "./recordings.js";

const lanes = Object.keys(gallery).flatMap((name) => lanesOf(name));

test("the result row holds the tokens that were added, and the words have no gaps", () => {
  for (const lane of lanes) {
    for (let call = 1; call <= lane.calls.length; call++) {
      const iteration = iterationAt(lane, call);
      const added = gridRows(iteration)
        .find(({ kind }) => kind === "result")
        ?.cells.filter(({ state }) => !["kept", "hint", "earlier"].includes(state));
      const wanted = isComplete(iteration) ? iteration.step.emitted : [];
      assert.deepEqual(
        (added ?? []).map(({ id }) => id),
        wanted.map(({ id }) => id),
      );
      assert.doesNotMatch([narrate(iteration), ...algorithmLines(iteration)].join(), /undefined|NaN/);
    }
    assert.equal(lane.tokensAfter(lane.calls.length), lane.lane.tokens.length);
  }
});

test("a projection follows its points: flat before the first, and straight between them", () => {
  const points = [
    [8, 30],
    [64, 30],
    [128, 40],
  ];
  assert.deepEqual(
    [1, 32, 96].map((rows) => millisecondsAt(points, rows)),
    [30, 30, 35],
  );
});

test("text that looks like a formula stays text in a spreadsheet", () => {
  assert.match(csv([["=1+1"]]), /'=1\+1/);
});
