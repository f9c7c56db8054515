// Every tree of every recording is drawn whole, with no two nodes in one place, and as its mask says.
import assert from "node:assert/strict";
import { test } from "node:test";
import { gridRows } from "../../assets/js/trace/grid-rows.js";
import { iterationAt } from "../../assets/js/trace/iteration.js";
import { canRead, rowsOf } from "../../assets/js/trace/mask.js";
import { takenRows, treeOf } from "../../assets/js/trace/tree-layout.js";
import { gallery, lanesOf } from "./recordings.js";

const iterations = Object.keys(gallery)
  .flatMap((name) => lanesOf(name, ["tree"]))
  .flatMap((lane) => lane.calls.map((_, call) => iterationAt(lane, call + 1)))
  .filter(({ step }) => treeOf(step));

test("a node's row reads just its ancestors, and the path taken is the text that was accepted", () => {
  assert.ok(iterations.length > 50);
  for (const { step } of iterations) {
    const { nodes, firstRow } = treeOf(step);
    const rows = rowsOf(step.calls.at(-1));
    const lineOf = (node) => (node < 0 ? [] : [...lineOf(nodes[node].parent), node]);
    for (const [node, { id }] of nodes.entries()) {
      const row = rows[firstRow + node];
      assert.equal(row.token, id);
      assert.deepEqual(
        [...nodes.keys()].filter((other) => canRead(row, firstRow + other)),
        lineOf(node),
      );
    }
    assert.deepEqual(
      [...takenRows(step)].map((row) => rows[row].token),
      step.emitted.filter(({ origin }) => origin === "draft").map(({ id }) => id),
    );
  }
});

test("each node has a place of its own, to the right of its parent and no higher", () => {
  for (const iteration of iterations) {
    const { nodes, lines } = treeOf(iteration.step);
    const cells = gridRows(iteration).flatMap((row) => row.cells.filter(({ node }) => node !== undefined));
    assert.equal(new Set(cells.map(({ node, position }) => `${lines[node]} ${position}`)).size, nodes.length);
    for (const [node, { parent, position }] of nodes.entries())
      assert.ok(parent < 0 || (position === nodes[parent].position + 1 && lines[node] >= lines[parent]));
  }
});
