// This adds a race's events up to a trace. decoding/traces/events.py does the same, and tests/data/shared-rules.json
// tests both.

/**
 * Update `trace` in place with one event.
 * @param {Trace} trace
 * @param {RaceEvent} event
 */
export function applyEvent(trace, event) {
  if (event.event === "start") {
    Object.assign(trace, event.trace);
  } else if (event.event === "step") {
    const lane = trace.lanes[event.lane];
    const { calls } = event.step;
    lane.steps.push(event.step);
    lane.nfe += calls.length;
    lane.seconds = calls[calls.length - 1].seconds;
    // Events that were stored by an earlier release lack this count.
    if (event.tuned_calls !== undefined) lane.tuned_calls = event.tuned_calls;
    Object.assign(trace.vocabulary, event.vocabulary);
  } else if (event.event === "finish") {
    Object.assign(trace.lanes[event.lane], event.result);
  } else if (event.event === "verdict") {
    trace.verdict = event.verdict;
  } else if (event.event === "cut") {
    trace.cut_short = event.text;
  }
}
