// This replays a lane's calls after the prompt on the model of cost. decoding/costs/projection.py does the same, and
// tests/data/shared-costs.json tests both.
import { fixed, percent } from "../lib/format.js";
import { range, sum } from "../lib/tools.js";
import { bytesNeeded, callSeconds, draftSize, USABLE_MEMORY } from "./cost-model.js";

/**
 * @typedef {import("./cost-model.js").Setup} Setup
 * @typedef {[rows: number, calls: number][]} Calls These count calls by their number of rows.
 *
 * @typedef {object} Workload A workload is the calls that one lane made, and the tokens that they won.
 * @property {LaneDescription & Pick<LaneTrace, "kind" | "width">} lane
 * @property {number} tokens
 * @property {Calls} calls
 * @property {Calls} draftCalls
 * @property {Trace["model"]} [raced] This is needed where there are calls of a draft model.
 * @property {number} [draftCost] Where a user states it in place of `draftCalls`, all drafts cost this many
 *   one-row calls of the main model.
 */

const STEPS_A_DOUBLING = 8;

/** @param {LaneTrace} lane */
const laterCalls = (lane) => lane.steps.flatMap(({ calls }) => calls).slice(1);

/** @param {{rows: number}[]} calls @returns {Calls} */
function byRows(calls) {
  const counts = new Map();
  for (const { rows } of calls) counts.set(rows, (counts.get(rows) ?? 0) + 1);
  return [...counts];
}

/**
 * Return a workload for each lane that wrote something after its prompt's call.
 * @param {Trace} trace
 * @returns {Workload[]}
 */
export function workloadsOf(trace) {
  const workloads = trace.lanes.map((lane) => {
    const calls = laterCalls(lane);
    // The first step counts only if it made another call after the prompt's.
    const steps = lane.steps.filter((step, number) => number > 0 || step.calls.length > 1);
    return {
      lane,
      tokens: sum(steps.map(({ emitted }) => emitted.length)),
      calls: byRows(calls),
      draftCalls: byRows(calls.flatMap((call) => call.draft_calls ?? [])),
      raced: trace.model,
    };
  });
  return workloads.filter(({ tokens }) => tokens);
}

/**
 * Return each lane's speed on `setup`, supposing that every sequence of the batch does as the lane did.
 * @param {Workload[]} workloads
 * @param {Setup} setup
 */
export function project(workloads, setup) {
  /** @param {Setup} model @param {Calls} calls */
  const seconds = (model, calls) => sum(calls.map(([rows, count]) => count * callSeconds(model, rows)));
  /** @param {Setup} model @param {Calls} calls */
  const bytes = (model, calls) => (calls.length ? bytesNeeded(model, Math.max(...calls.map(([rows]) => rows))) : 0);
  const plain = callSeconds(setup, 1);
  return workloads.map(({ lane, tokens, calls, draftCalls, raced, draftCost = 0 }) => {
    const draftSetup = raced ? { ...setup, size: draftSize(raced, setup.size) } : setup;
    const planning = lane.kind === "plain" ? 0 : (sum(calls.map(([, count]) => count)) * setup.planningMs) / 1000;
    const own = seconds(setup, calls);
    const drafting = seconds(draftSetup, draftCalls) + draftCost * plain + planning;
    const needed = bytes(setup, calls) + bytes(draftSetup, draftCalls);
    return {
      lane,
      tokens,
      tokensPerSecond: (setup.batch * tokens) / (own + drafting),
      overPlain: lane.kind === "plain" ? 1 : (tokens * plain) / (own + drafting),
      /** These are the times of the main model's calls and of the drafting, in plain calls. */
      spent: { own: own / plain, drafting: drafting / plain },
      needed,
      fits: needed <= USABLE_MEMORY * setup.machine.memory_bytes,
    };
  });
}

/**
 * Return the warnings that must go wherever a figure for these lanes goes.
 * @param {Workload[]} workloads
 * @param {Setup} setup
 */
export function warnings(workloads, setup) {
  const { machine, size, context, model } = setup;
  const tooLarge = project(workloads, setup).filter(({ fits }) => !fits);
  /** @param {number} bytes */
  const gibibytes = (bytes) => `${fixed(bytes / 2 ** 30, 1)} GiB`;
  const found = [];
  if (tooLarge.length) {
    const needed = gibibytes(Math.max(...tooLarge.map((point) => point.needed)));
    const usable = gibibytes(USABLE_MEMORY * machine.memory_bytes);
    const share = `${percent(USABLE_MEMORY)} of its ${gibibytes(machine.memory_bytes)}`;
    found.push(`But it does not fit in memory: it needs ${needed}, and may take ${usable}, which is ${share}.`);
  }
  if (size.context && context > size.context)
    found.push(`${model} was made for at most ${fixed(size.context, 0)} tokens of context.`);
  return found;
}

/**
 * Return a sentence for each assumption about planning, quantisation and experts that applies.
 * @param {Setup} setup
 * @param {{ms: number, source: string}} usualPlanning This is the default time for planning, and where it comes from.
 */
export function pricingNotes({ size, planningMs }, usualPlanning) {
  const source = planningMs === usualPlanning.ms ? `, which is ${usualPlanning.source}` : "";
  const notes = [`A lane that drafts pays ${planningMs} ms a call for planning${source}.`];
  if (size.weight_bits)
    notes.push(`Its weights are priced at ${size.weight_bits} bits, as its quantization_config says.`);
  if (size.experts) notes.push("Each row is taken to choose its experts evenly.");
  return notes;
}

/**
 * Return each whole number from `least` to `most` at which `pays` changes. It tries a geometric grid and then bisects,
 * so two changes within a tenth of each other may be missed.
 * @param {(value: number) => boolean} pays
 * @param {number} least
 * @param {number} most
 */
export function crossings(pays, least, most) {
  const steps = range(Math.ceil(STEPS_A_DOUBLING * Math.log2(most / least)) + 1);
  const grid = steps.map((step) => Math.min(most, Math.floor(least * 2 ** (step / STEPS_A_DOUBLING))));
  return grid.slice(1).flatMap((end, index) => {
    let low = grid[index];
    let high = end;
    const before = pays(low);
    if (pays(high) === before) return [];
    while (high - low > 1) {
      const middle = (low + high) >> 1;
      if (pays(middle) === before) low = middle;
      else high = middle;
    }
    return high;
  });
}

/** Say what a projection of this race assumes, as a clause that can follow "It assumes". @param {Trace} trace */
export const assumption = ({ model }) =>
  `that drafts are accepted as often as they were on ${model.name}, the model that was raced`;
