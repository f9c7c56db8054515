// Over every stretch of every recording, the picture must say what the trace says.
import assert from "node:assert/strict";
import { test } from "node:test";
import { fit } from "../../assets/js/race/fitting.js";
import { rightOf } from "../../assets/js/race/rows-layout.js";
import { facts } from "../../assets/js/state/facts.js";
import { Player } from "../../assets/js/state/player.js";
import { shownPicture } from "../../assets/js/state/shown.js";
import { claimsOf } from "../../assets/js/trace/claims.js";
import { costs } from "../../assets/js/trace/cost-model.js";
import { callRows } from "../../assets/js/trace/grid-rows.js";
import { iterationAt } from "../../assets/js/trace/iteration.js";
import { canRead, maskOf, rowsOf, unreadDraft } from "../../assets/js/trace/mask.js";
import { describeCell, maskRowOf } from "../../assets/js/trace/provenance.js";
import { places, standings, whoLeads } from "../../assets/js/trace/ranking.js";
import { callThatWrote, climbers, lastCall, pictureOf, stairsUpTo, tellingWord } from "../../assets/js/trace/stairs.js";
import { spread } from "../../assets/js/ui/lettering.js";
import { seeded } from "./dice.js";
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

const comparedAt = (lanes, word) => pictureOf(lanes, (lane) => callThatWrote(lane, word), word);
const AREAS = { phone: { width: 290, height: Infinity }, laptop: { width: 520, height: 180 } };

test("a word takes every lane to the call that wrote it", () => {
  for (const lanes of races) {
    for (let word = 0; word < Math.min(...lanes.map(({ lane }) => lane.tokens.length)); word += 3) {
      for (const { index, iterations } of comparedAt(lanes, word).bands)
        assert.ok(
          iterations.at(-1).step.emitted.some(({ position }) => position === word),
          index.lane.key,
        );
    }
  }
});

test("greedy lanes share one line of text and their columns, and sampled lanes have their own", () => {
  const strips = (name) => {
    const { head, bands } = fit(comparedAt(lanesOf(name), 9), AREAS.laptop);
    return [...head, ...bands.flatMap((band) => band.strips)];
  };
  const textLines = (name) => strips(name).flatMap(({ rows }) => rows.filter(({ kind }) => kind === "text"));
  assert.equal(textLines("small").length, 1);
  assert.equal(new Set(strips("small").map(({ columns }) => columns)).size, 1);
  assert.equal(textLines("sampling").length, climbers(lanesOf("sampling")).length);
});

test("every call fits at any width, with its first miss spelt out and no token lost in a fold or in unfolding", () => {
  let folds = 0;
  const cases = races.flatMap(climbers).flatMap((lane) => Object.values(AREAS).map((area) => ({ lane, area })));
  for (const { lane, area } of cases) {
    for (const end of lane.stepEnds.slice(0, 12)) {
      const picture = pictureOf([lane], () => end);
      for (const isUnfolded of [false, true]) {
        const [{ strips, iterations }] = fit(picture, area, { isUnfolded: () => isUnfolded }).bands;
        const current = iterations.at(-1);
        const cellsOf = (rows) => rows.flatMap((row) => (row.iteration === current && !row.minor ? row.cells : []));
        const drawn = cellsOf(strips.flatMap(({ rows }) => rows));
        for (const { columns } of strips) assert.ok(rightOf(columns) <= area.width, `${lane.lane.key}, call ${end}`);
        assert.deepEqual(tokens(drawn.flatMap((cell) => cell.folded ?? cell)), tokens(cellsOf(picture.bands[0].rows)));
        const hidden = drawn.flatMap(({ folded }) => folded ?? []);
        assert.ok(!hidden.some(({ state }) => ["rejected", "correction", "bonus"].includes(state)));
        assert.ok(!(isUnfolded && hidden.length));
        folds += hidden.length;
      }
    }
  }
  assert.ok(folds > 1000);
});

test("a mask is crossed out for Packed-SS whenever it has a draft, and never where a branch reads one", () => {
  const crossed = (lane) => lane.calls.map(({ made }) => Boolean(unreadDraft(maskOf(made).rows)));
  for (const name of ["opening", "regime"]) {
    const [linear, quadratic, packed] = climbers(lanesOf(name));
    assert.ok(![...crossed(linear), ...crossed(quadratic)].includes(true));
    const hasDraft = ({ made }) => made.segments.some(({ role, tokens }) => role === "draft" && tokens.length);
    assert.deepEqual(crossed(packed), packed.calls.map(hasDraft));
  }
});

test("the guesses that a tree's call stores are hints, and none is said to be carried", () => {
  const cells = iterationsOf(lanesOf("methods", ["tree"])[0])
    .flatMap(callRows)
    .flatMap((row) => row.cells);
  assert.ok(cells.some(({ state }) => state === "hint"));
  assert.ok(!cells.some(({ state, carried }) => state === "kept" || carried));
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
    const stairs = stairsUpTo(lane, callThatWrote(lane, tellingWord(lane, 2)), 2);
    assert.ok(lastCall(stairs) < lane.calls.length);
    assert.ok(stairs.some(({ step }) => step.draft.length));
  }
});

test("each step from a comparison adds one call to the picture", () => {
  const player = new Player();
  player.load(recording("small"), { label: "", focus: "linear", atCall: () => 0 });
  player.compareAt(player.tellingWord);
  const shown = () => lastCall(shownPicture(player).bands.find(({ index }) => index === player.focus).iterations);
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

test("a claim names its lanes and its clock, and owns up to a faster lane that the paper lacks", () => {
  const speed = (name, clock) => claimsOf(lanesOf(name), clock, facts).claims.at(-1);
  assert.equal(speed("regime", costs.paper).title, "Faster than Plain, Linear-SS and Quadratic-SS");
  assert.match(speed("regime", costs.paper).detail, /by time projected on the paper's A100\.$/);
  assert.match(speed("regime", "calls").detail, /by measured time/);
  assert.equal(speed("maths", costs.paper).title, "Faster than Plain");
  assert.match(speed("maths", costs.paper).detail, /Packed-Tree, which the paper does not have, was faster still/);
});

test("the names at the ends of lines keep their order and never overlap", () => {
  const { random } = seeded(2);
  for (let trial = 0; trial < 300; trial++) {
    const wanted = Array.from({ length: 1 + (trial % 8) }, () => 100 * random() ** 3);
    const heights = spread(wanted, 12, 100);
    assert.ok(heights.every((height) => height >= 0 && height <= 100));
    for (const [a, first] of wanted.entries())
      for (const [b, second] of wanted.entries()) if (first > second) assert.ok(heights[a] - heights[b] > 11.99);
  }
});

test("places never skip or overlap", () => {
  const { random } = seeded(1);
  for (let trial = 0; trial < 500; trial++) {
    const ranks = places(Array.from({ length: 6 }, () => 1 + 0.08 * random()));
    for (const rank of ranks) assert.equal(rank, 1 + ranks.filter((other) => other < rank).length);
  }
});

test("only the lane that was home first is said to be", () => {
  const lanes = lanesOf("sampling");
  const earliest = Math.min(...lanes.map(({ calls }) => calls.length));
  for (let moment = 1; moment < 100; moment++) {
    const [said] = whoLeads(standings(lanes, "calls", moment), "calls");
    const named = lanes.find(({ lane }) => said.startsWith(`${lane.label} is home first`));
    if (named) assert.equal(named.calls.length, earliest);
  }
});
