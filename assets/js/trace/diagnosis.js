// "Why is mine slower?" From an engine's own statistics to calls that can be projected, and to the cause of a loss.
import { percent } from "../lib/format.js";
import { range, sum } from "../lib/tools.js";

const LOW_ACCEPTANCE = 1 / 3;
const MOST_POSITIONS = 32;
/** @type {LaneDescription["colour"][]} */
const COLOURS = ["teal", "purple", "brown", "red", "green", "indigo"];

/** Rates that fall by one factor from each position to the next, and have this mean. @param {number} mean @param {number} positions */
function steadyRates(mean, positions) {
  /** @param {number} factor */
  const rates = (factor) => range(positions).map((position) => factor ** (position + 1));
  let [low, high] = [0, 1];
  while (high - low > 1e-6) {
    const middle = (low + high) / 2;
    if (sum(rates(middle)) < mean * positions) low = middle;
    else high = middle;
  }
  return rates(low);
}

/**
 * The cumulative acceptance by position, from a list of rates or from a line of vLLM's or llama.cpp's log.
 * @param {string} text
 * @param {number} guesses The length of a draft, for a line that gives only the overall rate.
 */
export function readAcceptance(text, guesses) {
  const byPosition = [...text.matchAll(/(?:Per-position acceptance rate:|acc per pos = \()\s*([\d.,\s]+)/g)].at(
    -1,
  )?.[1];
  const overall = [...text.matchAll(/(\d+) accepted \/\s*(\d+) generated/g)].at(-1);
  if (!byPosition && overall) {
    const mean = Number(overall[1]) / Number(overall[2]);
    if (!(mean <= 1)) throw new Error("This line has more tokens accepted than generated, or none generated.");
    if (!(Number.isInteger(guesses) && guesses >= 1 && guesses <= MOST_POSITIONS))
      throw new Error(
        `This line does not say how long a draft is. Give “Guesses a call”, from 1 to ${MOST_POSITIONS}.`,
      );
    const assumed = `The line gives only an overall ${percent(mean)}, so each of ${guesses} guesses is taken to pass as often as the one before.`;
    return { rates: steadyRates(mean, guesses), assumed };
  }
  const rates = (byPosition ?? text)
    .split(/[,;\s]+/)
    .filter(Boolean)
    .map(Number);
  if (!rates.length || rates.length > MOST_POSITIONS || rates.some(Number.isNaN))
    throw new Error(
      `Type up to ${MOST_POSITIONS} rates, such as 0.6, 0.3, 0.1, or paste vLLM's or llama.cpp's line on acceptance.`,
    );
  const wrong = rates.find((rate) => rate < 0 || rate > 1);
  if (wrong) throw new Error(`An acceptance rate is a share from 0 to 1, such as 0.6 for 60%, and ${wrong} is not.`);
  const rising = rates.findIndex((rate, position) => rate > rates[position - 1]);
  if (rising > 0)
    throw new Error(
      `Acceptance is cumulative, so it cannot rise from ${rates[rising - 1]} to ${rates[rising]}. If each of your rates supposes that the guesses before it passed, multiply them up.`,
    );
  return { rates, assumed: "" };
}

/**
 * One average call at each width.
 * @param {number[]} rates
 * @param {number} draftCost Of one guess, in one-row calls of the main model.
 * @returns {import("./projection.js").Workload[]}
 */
export function workloadsFrom(rates, draftCost) {
  if (!(draftCost >= 0 && draftCost <= 100)) throw new Error("The cost of a guess must be a number from 0 to 100.");
  return rates.map((_, position) => {
    const width = position + 1;
    return {
      lane: {
        key: `draft:${width}`,
        label: `W = ${width}`,
        colour: COLOURS[position % COLOURS.length],
        kind: "speculative",
        width,
      },
      tokens: 1 + sum(rates.slice(0, width)),
      calls: [[1 + width, 1]],
      draftCalls: [],
      draftCost: width * draftCost,
    };
  });
}

/**
 * In the words of decoding/traces/diagnosis.py.
 * @param {number} tokens
 * @param {number} guesses
 * @param {number} accepted Each of these is for an average call.
 * @param {number} rowsCost
 * @param {number} draftCost These are beyond the cost of a plain call, and in such calls.
 */
export function whyItLoses(tokens, guesses, accepted, rowsCost, draftCost) {
  const [cost, rate] = [1 + rowsCost + draftCost, accepted / guesses];
  const needed = (accepted + cost - tokens) / guesses;
  const dearest = rowsCost > draftCost ? "the rows' cost" : "the draft's cost";
  const cause = rate < LOW_ACCEPTANCE && needed <= 1 ? "low acceptance" : dearest;
  const remedy = needed <= 1 ? `It would break even at ${percent(needed)}` : "Even 100% would not break even";
  return (
    `The main cause is ${cause}: a call wins ${tokens.toFixed(2)} tokens but costs ${cost.toFixed(2)} plain calls, of which ` +
    `${rowsCost.toFixed(2)} is for its extra rows and ${draftCost.toFixed(2)} for the draft. Of its guesses, ${percent(rate)} are accepted. ${remedy}.`
  );
}
