// How a race's events add up to a trace. decoding/traces/events.py does the same, and one fixture tests both.

/** @param {Trace} trace @param {RaceEvent} event */
export function applyEvent(trace, event) {
  if (event.event === "start") {
    Object.assign(trace, event.trace);
  } else if (event.event === "step") {
    const lane = trace.lanes[event.lane];
    const { calls } = event.step;
    lane.steps.push(event.step);
    lane.nfe += calls.length;
    lane.seconds = calls[calls.length - 1].seconds;
    lane.tuned_calls = event.tuned_calls;
    Object.assign(trace.vocabulary, event.vocabulary);
  } else if (event.event === "finish") {
    Object.assign(trace.lanes[event.lane], event.result);
  } else if (event.event === "verdict") {
    trace.verdict = event.verdict;
  } else if (event.event === "cut") {
    trace.cut_short = event.text;
  }
}
