// What a call would cost on other hardware. decoding/costs/ has the same rules, and a test sets the two against each other.
import { sum } from "../lib/tools.js";

/**
 * @typedef {[rows: number, milliseconds: number][]} Points
 * @typedef {NonNullable<Trace["model"]["size"]>} Size
 * @typedef {MachineRecord} Machine
 * @typedef {{machine: Machine, model: string, size: Size, batch: number, context: number, planningMs: number}} Setup
 * @typedef {{name: string, about: string} & ({points: Points} | {setup: Setup})} Cost What a projected clock charges.
 */

export const USABLE_MEMORY = 0.9;
const STATE_BYTES = 4;
const SCALE_BITS = 0.5;
const SCALED = /** @type {const} */ (["layers", "parameters", "weights_read", "query_width", "key_width"]);

/** The paper's own clock. It comes with the page, and is set once as that starts. */
export const costs = {
  paper: { name: "the paper's A100", about: "", points: /** @type {Points} */ ([]) },
  /** Measured points are of one model alone, so a draft model's share of them is priced on this. @type {Setup | null} */
  forDrafts: null,
};

/** @param {Omit<Setup, "model">} setup */
function weightBytes({ machine, size: { weight_bits: bits } }) {
  return bits ? (bits + (bits < 8 ? SCALE_BITS : 0)) / 8 : machine.weight_bytes;
}

/** The numbers in one sequence's keys. @param {Size} size @param {number} tokens */
function keysHeld({ layers, key_width: full, window_width: windowed = 0, window = 0 }, tokens) {
  return layers * (full * tokens + windowed * Math.min(tokens, window));
}

/** Of the whole batch. @param {Omit<Setup, "model">} setup @param {number} rows */
function cacheBytes({ machine, size, batch, context }, rows) {
  return batch * (2 * keysHeld(size, context + rows) * machine.cache_bytes + STATE_BYTES * (size.state ?? 0));
}

/** @param {Omit<Setup, "model">} setup @param {number} rows Of each sequence. */
export function callSeconds(setup, rows) {
  const { machine, size, batch, context } = setup;
  const { experts = 0, experts_read: chosen = 0, window_width: windowed = 0 } = size;
  const touched = experts && experts * (1 - (1 - chosen / experts) ** (batch * rows));
  const attended = keysHeld(size, context + rows) / Math.max(1, size.key_width + windowed);
  const weights = ((size.weights_read - chosen + touched) * weightBytes(setup)) / machine.bandwidth;
  const arithmetic = (2 * size.weights_read * batch * rows) / machine.flops;
  const cache = cacheBytes(setup, rows) / machine.cache_bandwidth;
  const attention = (4 * size.query_width * batch * attended * rows) / machine.attention_flops;
  const { overlap } = machine;
  /** @param {number} reading @param {number} computing */
  const together = (reading, computing) => (reading ** overlap + computing ** overlap) ** (1 / overlap);
  return size.layers * machine.layer_seconds + together(weights, arithmetic) + together(cache, attention);
}

/** @param {Omit<Setup, "model">} setup @param {number} rows */
export const bytesNeeded = (setup, rows) => setup.size.parameters * weightBytes(setup) + cacheBytes(setup, rows);

/**
 * A dense draft model that is to `wanted` what the race's own was to the raced model.
 * @param {Trace["model"]} raced
 * @param {Size} wanted
 * @returns {Size}
 */
export function draftSize(raced, wanted) {
  const scaled = SCALED.map((key) => [key, Math.max(1, Math.round(draftShare(raced, key) * wanted[key]))]);
  return { ...Object.fromEntries(scaled), weight_bits: wanted.weight_bits };
}

/** The cost that a link holds, or null if it is not one. @param {string} text @returns {Cost | null} */
export function linkedCost(text) {
  try {
    const { name, about, setup, points } = JSON.parse(text);
    const cost = setup ? costOfSetup(setup) : { name: String(name), about: String(about), points };
    const seconds = [1, 64].map((rows) => secondsAt(cost, /** @type {Json} */ ({}), rows) + (setup?.planningMs ?? 0));
    return seconds.every((each) => each > 0 && Number.isFinite(each)) ? cost : null;
  } catch {
    return null;
  }
}

/** @param {Setup} setup @returns {Cost} */
export function costOfSetup(setup) {
  const { machine, model, batch, context } = setup;
  const load = `batch ${batch.toLocaleString("en")}, after ${context.toLocaleString("en")} tokens`;
  return {
    name: `${machine.name} with ${model}`,
    about: `In ${machine.precision}, at ${load}. ${machine.accuracy}`,
    setup,
  };
}

/** Seconds for a call of the main model, or of the draft model. @param {Cost} cost @param {Trace["model"]} raced @param {number} rows */
export function secondsAt(cost, raced, rows, byDraftModel = false) {
  if ("setup" in cost) {
    const { setup } = cost;
    return callSeconds(byDraftModel ? { ...setup, size: draftSize(raced, setup.size) } : setup, rows);
  }
  const like = byDraftModel && costs.forDrafts;
  const share = like ? callSeconds({ ...like, size: draftSize(raced, like.size) }, 1) / callSeconds(like, 1) : 1;
  return (share * millisecondsAt(cost.points, rows)) / 1000;
}

/** Sizes that a race did not record count as equal, so that nothing comes free. @param {Trace["model"]} raced @param {typeof SCALED[number]} key */
export const draftShare = ({ size, draft_model: draft }, key) =>
  size && draft?.size ? draft.size[key] / (size[key] || 1) : 1;

/**
 * Flat before the first point, straight between points, and on at the last slope.
 * @param {Points} points
 * @param {number} rows
 */
export function millisecondsAt(points, rows) {
  if (rows <= points[0][0]) return points[0][1];
  const after = points.findIndex(([x]) => x >= rows);
  const last = after < 0 ? points.length - 1 : after;
  const [x0, y0] = points[last - 1];
  const [x1, y1] = points[last];
  const slope = (y1 - y0) / (x1 - x0);
  return after < 0 ? y1 + Math.max(0, slope) * (rows - x1) : y0 + slope * (rows - x0);
}

/** The paper's model, tau + delta * rows, by least squares. @param {Points} points */
export function fitLine(points) {
  const meanRows = sum(points.map(([x]) => x)) / points.length;
  const meanCost = sum(points.map(([, y]) => y)) / points.length;
  const covariance = sum(points.map(([x, y]) => (x - meanRows) * (y - meanCost)));
  const delta = Math.max(0, covariance / sum(points.map(([x]) => (x - meanRows) ** 2)));
  const tau = Math.max(0.01, meanCost - delta * meanRows);
  const worstError = Math.max(...points.map(([x, y]) => Math.abs(tau + delta * x - y) / y));
  return { tau, delta, worstError };
}

/** What a clock's readings are, for a badge or a caption. @param {Clock} clock */
export function clockName(clock) {
  if (clock === "time") return "measured time";
  return clock === "calls" ? "model calls" : `time projected on ${clock.name}`;
}
