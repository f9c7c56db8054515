// This answers "Why is mine slower?": it turns the figures of a user's own engine into its speed at each depth of
// draft. decoding/costs/depths.py does the same for `packed-ss project`, and tests/data/shared-costs.json holds the two
// to the same words.
import { fixed } from "../lib/format.js";
import { leastBy, range, sum } from "../lib/tools.js";
import { hundredths, wholePercent, whyItLoses } from "./diagnosis.js";
import { crossings, project } from "./projection.js";

/**
 * @typedef {import("./projection.js").Workload} Workload
 * @typedef {import("./cost-model.js").Setup} Setup
 *
 * @typedef {object} Figures These are what a user knows of their engine. The first three are means over the calls
 *   that verified a draft.
 * @property {number | null} tokens
 * @property {number | null} guesses
 * @property {number[]} rates Entry n is the share that accepted at least n + 1 guesses. A lone rate is
 *   the share of all guesses that passed.
 * @property {number} share This share of all calls verified a draft.
 *
 * @typedef {{width: number, guesses: number, accepted: number, isOwn: boolean}} Depth A depth describes the average
 *   call that verifies a draft, if drafts had at most `width` guesses.
 * @typedef {{depths: Depth[], assumed: string[]}} Depths
 */

/** Without rates by position, depths are compared up to this one, or up to the user's own if that is deeper. */
const DEPTHS_COMPARED = 8;
const MOST_GUESSES = 256;
/** Logs round their figures, so two that differ by less than this agree. */
const ROUNDING = 0.05;
/** Another depth is recommended only if it is this many times as fast as the user's own. */
const WORTH_CHANGING = 1.02;
const LARGEST_BATCH = 1024;
const BISECTIONS = 50;
/** @type {LaneDescription["colour"][]} */
const COLOURS = ["teal", "purple", "brown", "red", "green", "indigo"];

/**
 * Return the number from 0 to 1 at which a rising function reaches `wanted`.
 * @param {(x: number) => number} rising
 * @param {number} wanted
 */
function solve(rising, wanted) {
  let [low, high] = [0, 1];
  for (let step = 0; step < BISECTIONS; step++) {
    const middle = (low + high) / 2;
    if (rising(middle) < wanted) low = middle;
    else high = middle;
  }
  return low;
}

/** @param {Figures} figures */
function requirePossible({ tokens, guesses, rates, share }) {
  const wrong = rates.find((rate) => !(rate >= 0 && rate <= 1));
  if (wrong !== undefined)
    throw new Error(`An acceptance rate is a share from 0 to 1, such as 0.6 or 60%, and ${wrong} is not.`);
  const rising = rates.findIndex((rate, position) => rate > rates[position - 1]);
  if (rising > 0)
    throw new Error(
      `Acceptance is cumulative, so it cannot rise from ${rates[rising - 1]} to ${rates[rising]}. If each of your rates supposes that the guesses before it passed, multiply them up.`,
    );
  if (rates.length > MOST_GUESSES || !(guesses === null || (guesses >= 1 && guesses <= MOST_GUESSES)))
    throw new Error(`A call that drafts has from 1 to ${MOST_GUESSES} guesses.`);
  if (!(tokens === null || (tokens >= 1 && tokens <= MOST_GUESSES + 1)))
    throw new Error(`A call wins from 1 to ${MOST_GUESSES + 1} tokens, counting the model's own.`);
  if (!(share > 0 && share <= 1))
    throw new Error("The share of calls that drafted must be above 0, and at most all of them.");
}

/** @param {number | null} tokens @param {number} accepted */
function requireAgreement(tokens, accepted) {
  if (tokens !== null && Math.abs(tokens - 1 - accepted) > ROUNDING)
    throw new Error(
      `The acceptance gives ${hundredths(1 + accepted)} tokens a call, and you gave ${hundredths(tokens)}. Correct one of them, or leave it out.`,
    );
}

/**
 * Work out the depths from rates by position. A shallower draft would have the first of the same guesses, so its
 * acceptance is known exactly.
 * @param {Figures} figures
 * @returns {Depths}
 */
function byPosition({ tokens, guesses: given, rates }) {
  requireAgreement(tokens, sum(rates));
  const longest = rates.length;
  const guesses = given ?? longest;
  // Every draft has a first guess, and it has at least the later ones that were accepted.
  const fewest = 1 + sum(rates.slice(1));
  if (guesses < fewest - ROUNDING || guesses > longest + ROUNDING)
    throw new Error(
      `With these ${longest} rates a call has from ${hundredths(fewest)} to ${longest} guesses, and you gave ${hundredths(guesses)}. Correct one of them, or leave the guesses out.`,
    );
  /**
   * Return the share of drafts that reach each position. Those that were accepted there certainly did. The others
   * dwindle by the factor `fading` at each position.
   * @param {number} fading
   */
  const drafted = (fading) => rates.map((rate, position) => rate + (1 - rate) * fading ** position);
  const stopsEarly = guesses < longest - ROUNDING;
  const reached = drafted(stopsEarly ? solve((fading) => sum(drafted(fading)), guesses) : 1);
  const depths = range(longest).map((position) => ({
    width: position + 1,
    guesses: sum(reached.slice(0, position + 1)),
    accepted: sum(rates.slice(0, position + 1)),
    isOwn: position + 1 === longest,
  }));
  const assumed = "Your drafts often stop early, and they are taken to do so at a steady rate.";
  return { depths, assumed: stopsEarly ? [assumed] : [] };
}

/**
 * Work out the depths from overall figures, supposing that each guess passes as often as the one before it.
 * @param {Figures} figures
 * @returns {Depths}
 */
function overall({ tokens, guesses, rates: [rate] }) {
  if (guesses === null && tokens !== null && rate) {
    guesses = (tokens - 1) / rate;
    if (guesses < 1 - ROUNDING || guesses > MOST_GUESSES)
      throw new Error(
        `That rate and those tokens would take ${hundredths(guesses)} guesses a call. Correct one of them.`,
      );
    guesses = Math.max(1, Number(hundredths(guesses)));
  }
  const own = guesses ?? 1;
  let accepted = rate * own;
  if (rate !== undefined) requireAgreement(tokens, accepted);
  else if (tokens !== null && guesses !== null) accepted = tokens - 1;
  else throw new Error("Give the acceptance, or both the tokens and the guesses a call.");
  if (accepted > own) throw new Error(`${own} guesses win at most ${own + 1} tokens a call, and you gave ${tokens}.`);

  /**
   * Return the mean number of accepted guesses. A depth that is not whole is a mixture of its two neighbours.
   * @param {number} chance
   * @param {number} depth
   */
  const passing = (chance, depth) =>
    sum(range(Math.ceil(depth)).map((before) => Math.min(1, depth - before) * chance ** (before + 1)));
  const chance = solve((each) => passing(each, own), accepted);
  const whole = range(Math.max(DEPTHS_COMPARED, Math.ceil(own))).map((before) => before + 1);
  const depths = [...new Set([...whole, own])]
    .sort((a, b) => a - b)
    .map((width) => ({ width, guesses: width, accepted: passing(chance, width), isOwn: width === guesses }));
  const assumed = `There are no rates by position, so each guess is taken to pass ${wholePercent(chance)} of the time once those before it have. Real drafts often fade faster, so trust the deeper ones less.`;
  return { depths, assumed: [assumed] };
}

/**
 * Return the depths to compare, and what had to be assumed. Figures that contradict each other are refused.
 * @param {Figures} figures
 */
export function depthsOf(figures) {
  requirePossible(figures);
  return figures.rates.length > 1 ? byPosition(figures) : overall(figures);
}

/**
 * Return the workload of one average call.
 * @param {Depth} depth
 * @param {number} share
 * @param {number} draftCost This is the cost of one guess, in one-row calls of the main model.
 * @returns {Workload}
 */
export function workloadAt({ width, guesses, accepted, isOwn }, share, draftCost) {
  if (!(draftCost >= 0 && draftCost <= 100)) throw new Error("The cost of a guess must be a number from 0 to 100.");
  // A call has one row more than it has guesses. A mean that is not whole is a mixture of its two neighbours.
  const whole = Math.floor(guesses);
  const part = guesses % 1;
  /** @type {Workload["calls"]} */
  const mixture = [
    [1, 1 - share],
    [whole + 1, share * (1 - part)],
    [whole + 2, share * part],
  ];
  const label = `W = ${width}${isOwn ? " (yours)" : ""}`;
  const colour = COLOURS[Math.ceil(width - 1) % COLOURS.length];
  return {
    lane: { key: `draft:${width}`, label, colour, kind: "speculative", width },
    tokens: 1 + share * accepted,
    calls: mixture.filter(([, count]) => count > 0),
    draftCalls: [],
    draftCost: share * guesses * draftCost,
  };
}

/**
 * Say at which batches a depth pays, as far as it fits in memory.
 * @param {Workload} work
 * @param {Setup} setup
 */
function byBatch(work, setup) {
  /** @param {number} batch */
  const at = (batch) => project([work], { ...setup, batch })[0];
  if (!at(1).fits) return "";
  const [tooLarge] = crossings((batch) => at(batch).fits, 1, LARGEST_BATCH);
  const largest = tooLarge ? tooLarge - 1 : LARGEST_BATCH;
  const turns = crossings((batch) => at(batch).overPlain > 1, 1, largest).map(
    (batch) => `${at(batch).overPlain > 1 ? "starts" : "stops"} paying at batch ${fixed(batch, 0)}`,
  );
  const steady = at(1).overPlain > 1 ? "pays at every batch" : "pays at no batch";
  const course = turns.length ? turns.join(" and then ") : steady;
  return `At this context and up to batch ${fixed(largest, 0)}, W = ${work.lane.width} ${course}.`;
}

/**
 * Say what the user's own depth gives and why, which depth is best, and where it starts and stops paying.
 * @param {Depth[]} depths
 * @param {Workload[]} workloads
 * @param {Setup} setup
 */
export function explain(depths, workloads, setup) {
  const points = project(workloads, setup).map((point, index) => ({
    ...point,
    ...depths[index],
    work: workloads[index],
    cost: point.tokens / point.overPlain,
  }));
  const where = `At batch ${fixed(setup.batch, 0)} and context ${fixed(setup.context, 0)}`;
  const fitting = points.filter(({ fits }) => fits);
  if (!fitting.length) return `${where}, no depth fits in memory. Choose a smaller batch or context.`;
  const best = leastBy(fitting, ({ overPlain }) => -overPlain);
  const own = points.find(({ isOwn }) => isOwn);

  const found = `${best.width}, at ${hundredths(best.overPlain)}× plain decoding.`;
  const sentences = [];
  if (best.overPlain > 1) {
    sentences.push(`${where}, the best width is ${found}`);
  } else {
    const guesses = sum(best.work.calls.map(([rows, count]) => (rows - 1) * count));
    const why = whyItLoses(best.tokens, guesses, best.tokens - 1, best.spent.own - 1, best.spent.drafting);
    sentences.push(`${where}, no width pays: the best is ${found}`, why);
  }
  // If the user's own depth is the best and still loses, its figures have just been given.
  if (own && (own !== best || best.overPlain > 1)) {
    sentences.push(
      `Yours, W = ${own.width}, runs at ${hundredths(own.overPlain)}×${own.fits ? "" : " if it fits"}: ` +
        `a call wins ${hundredths(own.tokens)} tokens and costs ${hundredths(own.cost)} plain calls, of which ` +
        `${hundredths(own.spent.own - 1)} is for its extra rows and ${hundredths(own.spent.drafting)} for the draft.`,
    );
    const [shallow, deep] = own.width > best.width ? [best, own] : [own, best];
    if (best.overPlain > WORTH_CHANGING * own.overPlain)
      sentences.push(
        `Your draft is too ${own === deep ? "deep" : "shallow"}: the guesses from W = ${shallow.width} to ` +
          `W = ${deep.width} add ${hundredths(deep.tokens - shallow.tokens)} tokens for ` +
          `${hundredths(deep.cost - shallow.cost)} plain calls.`,
      );
  }
  return [...sentences, byBatch((own ?? best).work, setup)].filter(Boolean).join(" ");
}
