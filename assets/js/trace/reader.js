// This checks a saved race on the static site, which has no Python. The JSON Schema is generated from
// decoding/traces/schema.py. The checks that a schema cannot express are repeated here in that file's order and words,
// and tests/data/shared-rules.json tests both copies.
import { isObject } from "../lib/json.js";
import { firstFault } from "../lib/schema.js";
import { range, sum } from "../lib/tools.js";
import { upgradeTrace } from "./migrations.js";

/**
 * @typedef {object} Rules app/page/static_site.py writes these into the site.
 * @property {Record<string, import("../lib/schema.js").JsonSchema>} definitions These define `Trace` and its parts.
 * @property {number} newestFormat
 * @property {Record<string, LaneDescription>} firstLanes These describe the lanes of format 1, by their schedule.
 * @property {number} mostRows A call can have this many rows, apart from the prompt's.
 */

/** A call's clock is stored rounded, so it may differ from its lane's by this many seconds. */
const CLOCK_TOLERANCE = 1e-6;

/** @param {number[]} parents */
const parentsComeFirst = (parents) => parents.every((parent, node) => parent < node);

/** Say how a call contradicts itself, or return null. @param {CallTrace} call @param {number} mostRows */
function faultOfCall({ rows, segments }, mostRows) {
  for (const { tokens, positions, sees, parents = [] } of segments) {
    if ([positions, sees].some((values) => Array.isArray(values) && values.length !== tokens.length))
      return "a segment's lists differ in length";
    if (!parentsComeFirst(parents)) return "a row of a tree comes before its parent";
  }
  if (rows !== sum(segments.map(({ tokens }) => tokens.length))) return "its row count is not that of its segments";
  const promptRows = segments[0].role === "prompt" ? segments[0].tokens.length : 0;
  if (rows - promptRows > mostRows) return "it has more rows than any call can";
  return null;
}

/** Say how a lane contradicts its steps, or return null. @param {LaneTrace} lane */
function faultOfLane({ steps, nfe, seconds, tokens, stop_reason: stopReason }) {
  const clock = steps.flatMap((step) => step.calls).map((call) => call.seconds);
  if (clock.length !== nfe) return "its NFE is not the number of its calls";
  const runsBackwards = clock.some((reading, call) => call > 0 && reading < clock[call - 1]);
  const lastReading = clock.at(-1) ?? seconds;
  if (runsBackwards || Math.abs(lastReading - seconds) > CLOCK_TOLERANCE) return "its clock does not match its calls";
  if (steps.some(({ accepted, draft }) => accepted > draft.length)) return "a step accepts more tokens than it drafted";
  for (const { tree = [] } of steps) {
    if (!parentsComeFirst(tree.map(({ parent }) => parent))) return "a node of a tree comes before its parent";
  }
  if (!stopReason) return null;
  if (!clock.length || seconds < 1e-9) return "it finished without a call";
  const emitted = new Map(steps.flatMap((step) => step.emitted).map(({ position, id }) => [position, id]));
  const { end } = steps[steps.length - 1];
  if (tokens.length !== end || range(end).some((position) => emitted.get(position) !== tokens[position]))
    return "its tokens are not those that its steps emitted";
  return null;
}

/** Return the id of every token that a view of this step can show. @param {Step} step */
function shownTokens({ draft, verifier, tree = [], branches, emitted }) {
  const proposed = branches.flatMap(({ cells }) => cells);
  return [...draft, ...verifier, ...tree, ...proposed, ...emitted].map(({ id }) => id);
}

/** Say how the lanes contradict each other or the vocabulary, or return null. @param {Trace} trace */
function faultOfTrace({ lanes, vocabulary }) {
  if (new Set(lanes.map(({ key }) => key)).size < lanes.length) return "two of its lanes have the same key";
  for (const step of lanes.flatMap(({ steps }) => steps)) {
    const missing = shownTokens(step).filter((id) => !Object.hasOwn(vocabulary, id));
    if (missing.length) return `token ${Math.min(...missing)} is not in its vocabulary`;
  }
  return null;
}

/**
 * Return the place and the cause of a trace's first contradiction, or null.
 * @param {Trace} trace
 * @param {number} mostRows
 */
function firstContradiction(trace, mostRows) {
  for (const [laneNumber, lane] of trace.lanes.entries()) {
    for (const [stepNumber, step] of lane.steps.entries()) {
      for (const [callNumber, call] of step.calls.entries()) {
        const cause = faultOfCall(call, mostRows);
        if (cause) return `lanes.${laneNumber}.steps.${stepNumber}.calls.${callNumber}: ${cause}`;
      }
    }
    const cause = faultOfLane(lane);
    if (cause) return `lanes.${laneNumber}: ${cause}`;
  }
  const cause = faultOfTrace(trace);
  return cause ? `its contents: ${cause}` : null;
}

/**
 * Return the trace in a file's JSON. A foreign, newer or damaged file throws an error that says which it is.
 * @param {unknown} saved
 * @param {string} name Messages call the file by this name.
 * @param {Rules} rules
 * @returns {Trace}
 */
export function checkedTrace(saved, name, { definitions, newestFormat, firstLanes, mostRows }) {
  if (!isObject(saved) || !Number.isInteger(saved.format) || !Array.isArray(saved.lanes))
    throw new Error(`${name} is JSON, but not a race saved by Packed-SS Explorer. Open a race saved as JSON.`);
  if (Number(saved.format) > newestFormat)
    throw new Error(`${name} was saved by a newer release than the one that made this site.`);
  /** @param {string} place */
  const damagedAt = (place) => new Error(`${name} is damaged at ${place}. Save the race again.`);
  const upgraded = upgradeTrace({ ...saved, lanes: saved.lanes }, firstLanes);
  const path = firstFault(upgraded, { $ref: "#/$defs/Trace", $defs: definitions });
  if (path) throw damagedAt(path.join(".") || "its contents");
  const trace = /** @type {Trace} */ (upgraded);
  const contradiction = firstContradiction(trace, mostRows);
  if (contradiction) throw damagedAt(contradiction);
  return trace;
}
