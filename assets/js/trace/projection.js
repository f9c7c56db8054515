// A lane's calls after the prompt, replayed on the model of cost, as in decoding/costs/projection.py.
import { fixed, percent } from "../lib/format.js";
import { range, sum } from "../lib/tools.js";
import { bytesNeeded, callSeconds, draftSize, USABLE_MEMORY } from "./cost-model.js";

/**
 * @typedef {import("./cost-model.js").Setup} Setup
 * @typedef {[rows: number, calls: number][]} Calls
 *
 * @typedef {object} Workload
 * @property {LaneDescription & Pick<LaneTrace, "kind" | "width">} lane
 * @property {number} tokens
 * @property {Calls} calls
 * @property {Calls} draftCalls
 * @property {Trace["model"]} [raced] Where there are calls of a draft model.
 * @property {number} [draftCost] In one-row calls of the main model, where that is stated in place of any calls.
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

/** Those of the lanes that wrote something after their prompt's call. @param {Trace} trace @returns {Workload[]} */
export function workloadsOf(trace) {
  const workloads = trace.lanes.map((lane) => {
    const calls = laterCalls(lane);
    const steps = lane.steps.filter((step, number) => number || step.calls.length > 1);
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

/** @param {Workload[]} workloads @param {Setup} setup */
export function project(workloads, setup) {
  /** @param {Setup} model @param {Calls} calls */
  const seconds = (model, calls) => sum(calls.map(([rows, count]) => count * callSeconds(model, rows)));
  /** @param {Setup} model @param {Calls} calls */
  const bytes = (model, calls) => (calls.length ? bytesNeeded(model, Math.max(...calls.map(([rows]) => rows))) : 0);
  const plain = callSeconds(setup, 1);
  return workloads.map(({ lane, tokens, calls, draftCalls, raced, draftCost = 0 }) => {
    const small = raced ? { ...setup, size: draftSize(raced, setup.size) } : setup;
    const planning = lane.kind === "plain" ? 0 : (sum(calls.map(([, count]) => count)) * setup.planningMs) / 1000;
    const [own, drafting] = [seconds(setup, calls), seconds(small, draftCalls) + draftCost * plain + planning];
    const needed = bytes(setup, calls) + bytes(small, draftCalls);
    return {
      lane,
      tokens,
      tokensPerSecond: (setup.batch * tokens) / (own + drafting),
      overPlain: lane.kind === "plain" ? 1 : (tokens * plain) / (own + drafting),
      /** In plain calls. */
      spent: { own: own / plain, drafting: drafting / plain },
      needed,
      fits: needed <= USABLE_MEMORY * setup.machine.memory_bytes,
    };
  });
}

/** What must go wherever a figure for these lanes goes. @param {Workload[]} workloads @param {Setup} setup */
export function warnings(workloads, setup) {
  const { machine, size, context, model } = setup;
  const tooLarge = project(workloads, setup).filter(({ fits }) => !fits);
  /** @param {number} bytes */
  const gibibytes = (bytes) => `${fixed(bytes / 2 ** 30, 1)} GiB`;
  const room = `${gibibytes(USABLE_MEMORY * machine.memory_bytes)}, which is ${percent(USABLE_MEMORY)} of its ${gibibytes(machine.memory_bytes)}`;
  const needed = Math.max(...tooLarge.map((point) => point.needed));
  return [
    tooLarge.length > 0 && `But it does not fit in memory: it needs ${gibibytes(needed)}, and may take ${room}.`,
    size.context &&
      context > size.context &&
      `${model} was made for at most ${fixed(size.context, 0)} tokens of context.`,
  ].filter((warning) => typeof warning === "string");
}

/**
 * Finds each whole number at which `pays` changes. Two within a tenth of each other may be missed.
 * @param {(value: number) => boolean} pays
 * @param {number} least
 * @param {number} most
 */
export function crossings(pays, least, most) {
  const steps = range(Math.ceil(STEPS_A_DOUBLING * Math.log2(most / least)) + 1);
  const grid = steps.map((step) => Math.min(most, Math.floor(least * 2 ** (step / STEPS_A_DOUBLING))));
  return grid.slice(1).flatMap((end, index) => {
    let [low, high] = [grid[index], end];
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

/** @param {Trace} trace */
export const assumption = ({ model }) =>
  `that drafts are accepted as often as they were on ${model.name}, the model that was raced`;
