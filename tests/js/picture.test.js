// Over every stretch of every recording, the picture must say what the trace says.
import assert from "node:assert/strict";
import { test } from "node:test";
import { facts } from "../../assets/js/state/facts.js";
import { Player } from "../../assets/js/state/player.js";
import { shownPicture } from "../../assets/js/state/shown.js";
import { claimsOf } from "../../assets/js/trace/claims.js";
import { costs } from "../../assets/js/trace/cost-model.js";
import { callRows } from "../../assets/js/trace/grid-rows.js";
import { iterationAt } from "../../assets/js/trace/iteration.js";
import { canRead, rowsOf } from "../../assets/js/trace/mask.js";
import { describeCell, maskRowOf } from "../../assets/js/trace/provenance.js";
import { places, standings, whoLeads } from "../../assets/js/trace/ranking.js";
import { climbers, lastCall, pictureOf, stairsFrom, tellingWord } from "../../assets/js/trace/stairs.js";
import { gallery, lanesOf, recording } from "./recordings.js";

const races = Object.keys(gallery).map((name) => lanesOf(name));
const iterationsOf = (lane) => lane.stepEnds.map((end) => iterationAt(lane, end));
const tokens = (cells) => cells.map(({ position, id }) => `${position}:${id}`).sort();

test("what falls out of one call is the draft of the next", () => {
  let fallen = 0;
  for (const lane of races.flat().filter(({ lane }) => ["linear", "quadratic", "packed"].includes(lane.schedule))) {
    const rows = iterationsOf(lane)
      .flatMap(callRows)
      .filter(({ kind }) => kind !== "note");
    for (const [index, row] of rows.slice(0, -1).entries()) {
      const falling = row.cells.filter(({ state }) => state === "kept" || state === "proposed");
      const arriving = rows[index + 1].cells.filter(({ carried }) => carried);
      // A draft is shown only as far as the answer goes.
      const within = falling.filter(({ position }) => position < rows[index + 1].iteration.step.end);
      assert.deepEqual(tokens(arriving), tokens(within));
      fallen += arriving.length;
    }
  }
  assert.ok(fallen > 1000);
});

test("a word takes every lane to the call that wrote it, under the same columns", () => {
  for (const lanes of races) {
    for (let word = 0; word < Math.min(...lanes.map(({ lane }) => lane.tokens.length)); word += 3) {
      const { bands, positions } = pictureOf(lanes, word);
      for (const { index, iterations, rows } of bands) {
        assert.ok(rows.every(({ cells }) => cells.every(({ position }) => positions.includes(position))));
        if (index.lane.kind !== "plain") assert.equal(lastCall(iterations.slice(0, 1)), index.tokens[word].call);
      }
    }
  }
});

test("greedy lanes share one line of text, and sampled lanes have one each", () => {
  const textLines = ({ head, bands }) =>
    [head, ...bands.map(({ rows }) => rows)].flat().filter(({ kind }) => kind === "text");
  assert.equal(textLines(pictureOf(lanesOf("small"), 9)).length, 1);
  assert.equal(textLines(pictureOf(lanesOf("sampling"), 9)).length, lanesOf("sampling").length);
});

test("every token has a row of the mask, and a proposal made ahead reads none of the draft", () => {
  for (const lane of races.flat()) {
    for (const row of iterationsOf(lane).slice(0, 12).flatMap(callRows)) {
      const { step, callsBefore } = row.iteration;
      const made = rowsOf(step.calls[row.call - callsBefore - 1]);
      for (const cell of row.kind === "note" ? [] : row.cells.filter(({ state }) => state !== "void")) {
        const own = made[maskRowOf(cell, row)];
        assert.ok(own, `${lane.lane.key}, ${row.label} of call ${row.call}`);
        assert.doesNotMatch(describeCell(cell, row), /undefined|NaN/);
        if (row.kind === "draft" || row.kind === "fork") assert.equal(own.token, cell.id);
        if (row.kind === "proposal" && lane.lane.schedule === "packed")
          assert.ok(made.every((other, column) => other.role !== "draft" || !canRead(own, column)));
      }
    }
  }
});

test("a race rests where a draft is checked, and not at its end", () => {
  for (const lane of races.flatMap(climbers).filter(({ lane }) => lane.kind === "speculative")) {
    const stairs = stairsFrom(lane, tellingWord(lane, 2), 2);
    assert.ok(lastCall(stairs) < lane.calls.length);
    assert.ok(stairs.some(({ step }) => step.draft.length));
  }
});

test("each step from where a race rests adds one call to the picture", () => {
  const player = new Player();
  player.load(recording("small"), { label: "", focus: "linear", atCall: () => 0 });
  player.seekEnd();
  const shown = () => lastCall(shownPicture(player).bands[player.selected].iterations);
  for (const direction of [1, 1, 1, -1, -1]) {
    const before = shown();
    player.step(direction);
    assert.equal(shown(), before + direction);
  }
});

test("the claims follow the figures, and a claim that failed says why", () => {
  const held = (name, clock) => claimsOf(lanesOf(name), clock, facts).claims.map((claim) => claim.held);
  assert.deepEqual(held("regime", costs.paper), [true, true, true, true]);
  assert.equal(held("small", costs.paper).at(-1), false);
  assert.match(claimsOf(lanesOf("small"), costs.paper, facts).claims.at(-1).detail, /Quadratic-SS saved \d+% of/);
  assert.equal(held("sampling", "time").at(-2), null);
  assert.equal(claimsOf(lanesOf("small", ["ar", "linear"]), "time", facts), null);
});

test("places never skip or overlap", () => {
  let seed = 1;
  const random = () => {
    seed = (seed * 48271) % 2147483647;
    return seed / 2147483647;
  };
  for (let trial = 0; trial < 500; trial++) {
    const ranks = places(Array.from({ length: 6 }, () => 1 + 0.08 * random()));
    for (const rank of ranks) assert.equal(rank, 1 + ranks.filter((other) => other < rank).length);
  }
});

test("only the lane that was home first is said to be", () => {
  const lanes = lanesOf("sampling");
  const earliest = Math.min(...lanes.map(({ calls }) => calls.length));
  for (let moment = 1; moment < 100; moment++) {
    const said = whoLeads(standings(lanes, "calls", moment), "calls");
    const named = lanes.find(({ lane }) => said.startsWith(`${lane.label} is home first`));
    if (named) assert.equal(named.calls.length, earliest);
  }
});
