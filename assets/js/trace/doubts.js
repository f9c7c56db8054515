// Why a race's times or its winner should be doubted.
import { warnings, workloadsOf } from "./projection.js";

const RUN = 12;
const LEAST_SHARE = 0.3;

/** Where an answer starts to repeat itself, if it loops by the rule of decoding/traces/loops.py; else null. @param {number[]} tokens */
export function loopsFrom(tokens) {
  const seen = new Set();
  const repeated = new Set();
  for (let start = 0; start + RUN <= tokens.length; start++) {
    const run = tokens.slice(start, start + RUN).join();
    if (seen.has(run)) for (let place = start; place < start + RUN; place++) repeated.add(place);
    seen.add(run);
  }
  return repeated.size > LEAST_SHARE * tokens.length ? /** @type {number} */ (Math.min(...repeated)) : null;
}

/** What must be said wherever a winner is named. @param {LaneIndex[]} lanes @param {Clock} clock */
export function doubts(lanes, clock) {
  return [
    ...(typeof clock === "object" && "setup" in clock ? warnings(workloadsOf(lanes[0].trace), clock.setup) : []),
    lanes.some(({ loopsAt }) => loopsAt !== null) && "But the answer loops, which flatters guessing.",
    clock === "time" && lanes.some(({ lane }) => lane.busy) && "Other programs slowed it, so these times are rough.",
  ].filter((doubt) => doubt !== false);
}
