// The paper's Figure 1, from a real race: each box is one call, as wide as its cost and as tall as its rows.
import { count, duration } from "../lib/format.js";
import { leastBy } from "../lib/tools.js";
import { rowsByPart } from "../trace/mask.js";
import { h, svg } from "../ui/dom.js";
import { label } from "./grid.js";

const CALLS_SHOWN = 16;
const NAMES = 150;
const AXIS = 16;

/** @param {CallTrace} call */
function rowsBesidePrompt(call) {
  const { verifier, padding, proposal } = rowsByPart(call);
  return { verifying: verifier + padding, drafting: proposal, all: verifier + padding + proposal };
}

/**
 * The stretch of the race that ends at `moment`, or that starts at `from`.
 * @param {LaneIndex[]} lanes
 * @param {{clock: Clock, moment: number, from?: number, width: number, laneHeight: number}} frame
 */
export function drawTimeline(lanes, { clock, moment, from, width, laneHeight }) {
  /** @param {LaneIndex} lane */
  const meanCall = (lane) => lane.timeAfter(clock) / lane.calls.length || Infinity;
  const span = CALLS_SHOWN * meanCall(leastBy(lanes, meanCall));
  // Plain decoding runs on long after the others, and on its own it shows nothing new.
  const others = lanes.filter(({ lane }) => lane.kind !== "plain");
  const end = Math.min(moment, Math.max(...(others.length ? others : lanes).map((lane) => lane.timeAfter(clock))));
  const start = from ?? Math.max(0, end - span);
  /** @param {number} time */
  const x = (time) => NAMES + (Math.max(0, time - start) / span) * (width - NAMES - 4);
  const tallest = Math.max(
    1,
    ...lanes.flatMap((lane) => lane.calls.slice(0, 64).map(({ made }) => rowsBesidePrompt(made).all)),
  );
  const unit = (laneHeight - 20) / tallest;

  /** @param {LaneIndex} lane @param {number} number @param {number} floor */
  function box(lane, number, floor) {
    const { made, gain } = lane.calls[number - 1];
    const { verifying, drafting } = rowsBesidePrompt(made);
    const left = x(lane.timeAfter(clock, number - 1));
    const wide = Math.max(1, x(lane.timeAfter(clock, number)) - left - 2);
    const lower = number === 1 ? 3 : verifying && Math.max(2, verifying * unit);
    const upper = drafting && Math.max(2, drafting * unit);
    const tip = `Call ${number}: ${count(made.rows, "row")}, ${count(gain, "token")} won`;
    return svg(
      "g",
      { class: "call", "data-tip": tip },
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
    const boxes = [];
    for (let number = lane.callsAt(clock, start) + 1; number <= lane.callsAt(clock, start + span); number++) {
      if (lane.timeAfter(clock, number) <= moment) boxes.push(box(lane, number, floor));
    }
    const name = label(0, floor, lane.lane.label, "lane-name");
    name.style.setProperty("--lane", `var(--${lane.lane.colour})`);
    return svg("g", {}, name, boxes);
  });
  const height = lanes.length * laneHeight + AXIS;
  /** @param {number} time */
  const reading = (time) => (clock === "calls" ? `call ${Math.round(time)}` : duration(time));
  const axis = Number.isFinite(span) && [
    label(NAMES, height - 3, reading(start), "heading"),
    label(width - 4, height - 3, reading(start + span), "heading end"),
    label(
      (NAMES + width) / 2,
      height - 3,
      "blue rows verify, pink rows draft, and grey reads the prompt",
      "heading middle",
    ),
  ];
  return { width, height, content: [strips, axis] };
}

export class Timeline {
  element = h("div.timeline", { hidden: true });

  /** @param {Player} player */
  constructor(player) {
    this.player = player;
  }

  draw() {
    if (this.element.hidden) return;
    const { lanes, clock, moment } = this.player;
    const width = Math.max(640, this.element.clientWidth);
    const { height, content } = drawTimeline(lanes, { clock, moment, width, laneHeight: 62 });
    this.element.replaceChildren(
      svg("svg", { class: "drawing", viewBox: `0 0 ${width} ${height}`, width, height }, content),
    );
  }
}
