// This prices a call on other hardware. decoding/costs/pricing.py has the same rules, and explains them.
// tests/data/shared-costs.json tests both copies.
import { fixedAsPython } from "../lib/format.js";
import { sum } from "../lib/tools.js";

/**
 * @typedef {[rows: number, milliseconds: number][]} Points These are the measured times of calls.
 * @typedef {NonNullable<Trace["model"]["size"]>} Size
 * @typedef {Pick<Trace["model"], "size" | "draft_model">} Raced This has the sizes of the models that raced.
 * @typedef {MachineRecord} Machine
 * @typedef {{machine: Machine, model: string, size: Size, batch: number, context: number, planningMs: number}} Setup
 * @typedef {{name: string, about: string} & ({points: Points} | {setup: Setup})} Cost A projected clock charges this.
 */

/** The weights and the caches may take this share of a machine's memory. */
export const USABLE_MEMORY = 0.9;
/** Recurrent layers keep their state in float32. */
const STATE_BYTES = 4;
/** A weight of under 8 bits takes this many more for its share of a quantisation scale. */
const SCALE_BITS = 0.5;
/** A draft model keeps its proportion to the main model in these fields of a size. */
const SCALED = /** @type {const} */ (["layers", "parameters", "weights_read", "query_width", "key_width"]);

/** This holds the paper's own clock. Its figures come with the page, and state/facts.js sets them once at the start. */
export const costs = {
  paper: { name: "the paper's A100", about: "", points: /** @type {Points} */ ([]) },
  /**
   * Measured points are for one model alone, so a draft model's share of them is priced on this setup.
   * @type {Setup | null}
   */
  forDrafts: null,
};

/** @param {Omit<Setup, "model">} setup */
function weightBytes({ machine, size: { weight_bits: bits } }) {
  if (!bits) return machine.weight_bytes;
  const scaleBits = bits < 8 ? SCALE_BITS : 0;
  return (bits + scaleBits) / 8;
}

/**
 * Return how many numbers the keys of one sequence hold.
 * @param {Size} size
 * @param {number} tokens
 */
function keysHeld({ layers, key_width: full, window_width: windowed = 0, window = 0 }, tokens) {
  return layers * (full * tokens + windowed * Math.min(tokens, window));
}

/**
 * Return the bytes of the whole batch's caches.
 * @param {Omit<Setup, "model">} setup
 * @param {number} rows
 */
function cacheBytes({ machine, size, batch, context }, rows) {
  return batch * (2 * keysHeld(size, context + rows) * machine.cache_bytes + STATE_BYTES * (size.state ?? 0));
}

/**
 * Return the time of one call in which each sequence of the batch has `rows` rows.
 * @param {Omit<Setup, "model">} setup
 * @param {number} rows
 */
export function callSeconds(setup, rows) {
  const { machine, size, batch, context } = setup;
  const { experts = 0, experts_read: chosen = 0, window_width: windowed = 0 } = size;
  // Each row chooses its own experts, here evenly. So rows share those only as far as they happen to.
  const touched = experts ? experts * (1 - (1 - chosen / experts) ** (batch * rows)) : 0;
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

/**
 * Return the memory that the weights and the caches take during such a call.
 * @param {Omit<Setup, "model">} setup
 * @param {number} rows
 */
export const bytesNeeded = (setup, rows) => setup.size.parameters * weightBytes(setup) + cacheBytes(setup, rows);

/**
 * Return the size of a dense draft model that is to `wanted` what the race's own was to the raced model.
 * @param {Raced} raced
 * @param {Size} wanted
 * @returns {Size}
 */
export function draftSize(raced, wanted) {
  const scaled = SCALED.map((key) => {
    const rounded = Number(fixedAsPython(draftShare(raced, key) * wanted[key], 0));
    return [key, Math.max(1, rounded)];
  });
  return { ...Object.fromEntries(scaled), weight_bits: wanted.weight_bits };
}

/**
 * Return the cost that a link holds as JSON, or null if the text is not one.
 * @param {string} text
 * @returns {Cost | null}
 */
export function linkedCost(text) {
  try {
    const { name, about, setup, points } = JSON.parse(text);
    const cost = setup ? costOfSetup(setup) : { name: String(name), about: String(about), points };
    // Anything that is missing or malformed shows as a price that is not a positive number.
    const seconds = [1, 64].map((rows) => secondsAt(cost, {}, rows) + (setup?.planningMs ?? 0));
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

/**
 * Return the time of a call of the main model, or of the draft model.
 * @param {Cost} cost
 * @param {Raced} raced
 * @param {number} rows
 */
export function secondsAt(cost, raced, rows, byDraftModel = false) {
  if ("setup" in cost) {
    const { setup } = cost;
    return callSeconds(byDraftModel ? { ...setup, size: draftSize(raced, setup.size) } : setup, rows);
  }
  let share = 1;
  if (byDraftModel && costs.forDrafts) {
    const main = costs.forDrafts;
    share = callSeconds({ ...main, size: draftSize(raced, main.size) }, 1) / callSeconds(main, 1);
  }
  return (share * millisecondsAt(cost.points, rows)) / 1000;
}

/**
 * Return the draft model's size as a share of the main model's. Sizes that a race did not record count as equal, so
 * that nothing comes free.
 * @param {Raced} raced
 * @param {typeof SCALED[number]} key
 */
export const draftShare = ({ size, draft_model: draft }, key) =>
  size && draft?.size ? draft.size[key] / (size[key] || 1) : 1;

/**
 * Interpolate a call's time: flat before the first point, straight between points, and onward at the last slope.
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

/** Fit the paper's model of cost, tau + delta * rows, by least squares. @param {Points} points */
export function fitLine(points) {
  const meanRows = sum(points.map(([x]) => x)) / points.length;
  const meanCost = sum(points.map(([, y]) => y)) / points.length;
  const covariance = sum(points.map(([x, y]) => (x - meanRows) * (y - meanCost)));
  const delta = Math.max(0, covariance / sum(points.map(([x]) => (x - meanRows) ** 2)));
  const tau = Math.max(0.01, meanCost - delta * meanRows);
  const worstError = Math.max(...points.map(([x, y]) => Math.abs(tau + delta * x - y) / y));
  return { tau, delta, worstError };
}

/** Say what a clock's readings are, for a badge or a caption. @param {Clock} clock */
export function clockName(clock) {
  if (clock === "time") return "measured time";
  return clock === "calls" ? "model calls" : `time projected on ${clock.name}`;
}
