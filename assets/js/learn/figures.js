// The tour's simpler figures. Each shows only what its step has introduced.

import { maskPanels } from "../lab/masks.js";
import { count, fixed } from "../lib/format.js";
import { range } from "../lib/tools.js";
import { costs, millisecondsAt } from "../trace/cost-model.js";
import { LaneIndex } from "../trace/lane-index.js";
import { standings, whyItWon } from "../trace/ranking.js";
import { button, narration, Status, segmented, slider } from "../ui/controls.js";
import { h, quoted, setChildren, setText } from "../ui/dom.js";
import { Plot, xy } from "../ui/plot.js";
import { REGIMES } from "./moments.js";

/** @typedef {import("./tab.js").Stage} Stage */

const TOKENS_AT_FIRST = 4;
const ROWS = { min: 8, max: 272, step: 8 };
const ROW_COUNTS = range(ROWS.max / ROWS.step).map((index) => ROWS.min + ROWS.step * index);

/** @param {Stage} stage */
export async function oneTokenAtATime({ page }) {
  /** @type {Trace} */
  const trace = await page.recording("everyday");
  const { tokens } = new LaneIndex(trace, trace.lanes[0]);
  const sentence = h("p.sentence", { "aria-live": "polite", translate: "no" });
  const tally = h("p.narration");
  let written = 0;
  /** @param {number} length */
  function show(length) {
    written = Math.min(length, tokens.length);
    setChildren(sentence, ...tokens.slice(0, written).map((token) => h("span", token?.text)));
    setText(tally, `${count(written, "token")} so far, from ${count(written, "call")}.`);
  }
  show(TOKENS_AT_FIRST);
  return h(
    "section.card",
    h("p", h("span.badge", "Recording"), quoted(` A small real model was asked: “${trace.prompt}”`)),
    sentence,
    tally,
    h(
      "div.tools",
      button("Call the model", () => show(written + 1), { class: "primary" }),
      button("Start again", () => show(0)),
    ),
  );
}

export function costOfRows() {
  const { points } = costs.paper;
  const plot = new Plot("The time of one call of a large model on a data-centre GPU, as the paper measured it");
  const story = narration();
  /** @param {number} rows */
  function show(rows) {
    const [one, together] = [1, rows].map((count) => millisecondsAt(points, count));
    const apart = `${count(rows, "call")} with one row each would take ${fixed(rows * one, 0)} ms.`;
    setText(story, `One call with ${count(rows, "row")} takes about ${fixed(together, 0)} ms. ${apart}`);
    const curve = xy(ROW_COUNTS.map((x) => [x, millisecondsAt(points, x)]));
    plot.draw((colour) => ({
      data: [
        { ...curve, mode: "lines", line: { color: colour("muted") }, hoverinfo: "skip" },
        { ...xy(points), mode: "markers", marker: { color: colour("muted"), size: 9 }, hoverinfo: "x+y" },
        { x: [rows], y: [together], mode: "markers", marker: { color: colour("ink"), size: 16 }, hoverinfo: "skip" },
      ],
      xaxis: { title: "rows in the call", type: "log", tickvals: [8, 16, 32, 64, 128, 256], fixedrange: true },
      yaxis: { title: "milliseconds (ms)", rangemode: "tozero", fixedrange: true },
    }));
  }
  show(32);
  const tools = h("div.tools", slider("Rows in one call", { ...ROWS, value: 32 }, show));
  return h("section.card", tools, story, plot.element);
}

/** @param {string[]} schedules @param {{withWidth?: boolean, named?: boolean}} how @returns {(stage: Stage) => HTMLElement} */
export const masksOf =
  (schedules, { withWidth = false, named = true } = {}) =>
  ({ page }) => {
    const panels = maskPanels(page, named);
    /** @param {number} width */
    const show = (width) => panels.show({ layout: "block", width, draft: width - 1, schedules });
    requestAnimationFrame(() => show(4));
    const width = withWidth && h("div.tools", slider("Width W", { min: 1, max: 15, value: 4 }, show));
    return h("div.stack", width, panels.element);
  };

/** @param {Stage} stage */
export async function whenEachWins({ race }) {
  const cause = narration();
  const situation = h("p");
  const holder = h("div");
  const status = new Status();
  const names = REGIMES.map(({ name }) => name);
  const chooser = segmented("Situation", names, (name) => status.attempt(() => show(name)));

  /** @param {string} wanted */
  async function show(wanted) {
    const { name, about, recording, clock } = REGIMES.find((regime) => regime.name === wanted) ?? REGIMES[0];
    const view = await race(recording, ["track"], { clock, only: ["ar", "linear", "quadratic", "packed"] });
    chooser.show(name);
    setText(situation, about);
    view.player.seekEnd();
    holder.replaceChildren(view.element);
    const { lanes, clock: cost } = view.player;
    setText(cause, whyItWon(standings(lanes, cost), cost, cost === "time" ? "on an ordinary processor" : "on the GPU"));
  }
  await show(REGIMES[0].name);
  return h("div.stack", chooser, status.element, situation, holder, cause);
}
