// This is the paper's Figure 1, drawn from a real race. Each box is one call, as wide as its cost and as tall as its
// rows.
import { count, duration } from "../lib/format.js";
import { range } from "../lib/tools.js";
import { rowsByPart } from "../trace/mask.js";
import { svg } from "../ui/dom.js";
import { label, laneName } from "../ui/lettering.js";
import { laneColour } from "./track.js";

const CALLS_SHOWN = 16;
const NAMES_WIDTH = 150;
const KEY_HEIGHT = 16;
const PROMPT_BOX_HEIGHT = 3;
/** A long prompt's call can outlast all the others together, so it is not drawn to scale. */
const PROMPT_BOX_WIDTH = 26;

/** Count a call's rows by their job, leaving out the prompt's. @param {CallTrace} call */
function rowsBesidePrompt(call) {
  const { verifier, padding, proposal } = rowsByPart(call);
  return { verifying: verifier + padding, drafting: proposal, all: verifier + padding + proposal };
}

/**
 * Draw each lane's first calls, all at one scale.
 * @param {LaneIndex[]} lanes
 * @param {{clock: Clock, width: number, laneHeight: number}} frame
 */
export function drawTimeline(lanes, { clock, width, laneHeight }) {
  /** @param {LaneIndex} lane @param {number} number */
  const cost = (lane, number) => lane.timeAfter(clock, number) - lane.timeAfter(clock, number - 1);
  /** Return a lane's mean cost for a call after the prompt's, or Infinity if it has none. @param {LaneIndex} lane */
  const usualCall = (lane) => (lane.timeAfter(clock) - cost(lane, 1)) / (lane.calls.length - 1) || Infinity;
  const span = CALLS_SHOWN * Math.min(...lanes.map(usualCall));
  const widthForCalls = width - NAMES_WIDTH - 4;
  /** @param {LaneIndex} lane @param {number} number */
  const widthOf = (lane, number) =>
    number === 1 ? PROMPT_BOX_WIDTH : Math.min(1, cost(lane, number) / span) * (widthForCalls - PROMPT_BOX_WIDTH);

  /** Return the numbers of the calls that fit. @param {LaneIndex} lane */
  function fitting(lane) {
    const numbers = range(lane.calls.length).map((index) => index + 1);
    let used = 0;
    const tooMany = numbers.findIndex((number) => {
      used += widthOf(lane, number);
      return used > widthForCalls + 0.01;
    });
    return tooMany < 0 ? numbers : numbers.slice(0, tooMany);
  }
  const tallest = Math.max(
    1,
    ...lanes.flatMap((lane) => lane.calls.reduce((most, { made }) => Math.max(most, rowsBesidePrompt(made).all), 0)),
  );
  const unit = (laneHeight - 20) / tallest;
  /** Even one row must be high enough to see. @param {number} rows */
  const heightOf = (rows) => (rows ? Math.max(2, rows * unit) : 0);

  /** @param {LaneIndex} lane @param {number} number @param {number} start @param {number} floor */
  function box(lane, number, start, floor) {
    const { made, gain } = lane.calls[number - 1];
    const { verifying, drafting } = rowsBesidePrompt(made);
    const scale = widthOf(lane, number) / cost(lane, number);
    let left = start;
    const small = lane.draftCosts(clock, made).map((took) => {
      left += took * scale;
      const shape = { x: left - took * scale, y: floor - 4, width: Math.max(0.4, took * scale - 1), height: 4 };
      return svg("rect", { class: "drafting", ...shape });
    });
    const wide = Math.max(1, start + widthOf(lane, number) - left - 2);
    const lower = number === 1 ? PROMPT_BOX_HEIGHT : heightOf(verifying);
    const upper = heightOf(drafting);
    const tip = `Call ${number}: ${count(made.rows, "row")}, ${count(gain, "token")} won`;
    return svg(
      "g",
      { class: "call", "data-tip": tip },
      small,
      svg("rect", {
        class: number === 1 ? "prompt" : "verifying",
        x: left,
        y: floor - lower,
        width: wide,
        height: lower,
      }),
      svg("rect", { class: "drafting", x: left, y: floor - lower - upper, width: wide, height: upper }),
      wide > 16 && label(left + wide / 2, floor + 11, gain > 0 ? `+${gain}` : "0", "gain middle"),
    );
  }

  const strips = lanes.map((lane, index) => {
    const floor = (index + 1) * laneHeight - 14;
    let right = NAMES_WIDTH;
    const boxes = fitting(lane).map((number) => {
      const left = right;
      right += widthOf(lane, number);
      return box(lane, number, left, floor);
    });
    return svg(
      "g",
      { class: "strip", style: laneColour(lane.lane) },
      laneName(0, floor, lane.lane, NAMES_WIDTH),
      boxes,
    );
  });
  const height = lanes.length * laneHeight + KEY_HEIGHT;
  const scale = Number.isFinite(span) && clock !== "calls" ? ` The full width is about ${duration(span)}.` : "";
  const key = `Dark rows verify and lighter rows draft. Grey reads the prompt, and is not to scale.${scale}`;
  const axis = label(NAMES_WIDTH, height - 3, key, "heading");
  return { width, height, content: [strips, axis] };
}
