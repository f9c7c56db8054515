// This says who leads, who won and why. One rule serves every badge and sentence: the most tokens for each unit of the
// chosen clock. decoding/traces/verdict.py applies the same rule to measured time, and tests/data/shared-rules.json
// holds the two to the same results.
import { duration, fixed, listed, percent } from "../lib/format.js";
import { leastBy } from "../lib/tools.js";
import { warnings, workloadsOf } from "./projection.js";

/** One run cannot tell two lanes apart if the ratio of their speeds is no more than this. */
const TIE = 1.02;
/** Counts of calls are exact, so they tie only within the error of floating point. */
const TIE_BY_CALLS = 1 + 1e-9;
/** A difference below this share would be written as 0%. */
const NEGLIGIBLE = 0.005;
const LOOPS = "But the answer loops, and text that repeats itself flatters speculation.";
const BUSY = "Other programs slowed it, so these times are rough.";

/**
 * Return each rate's place, from 1. A lane shares the place of the fastest one that it cannot be told from.
 * @param {number[]} rates
 */
export function places(rates, margin = TIE) {
  const ordered = rates.toSorted((a, b) => b - a);
  let leader = 0;
  const ranks = ordered.map((rate, rank) => {
    if (ordered[leader] > margin * rate) leader = rank;
    return leader + 1;
  });
  return rates.map((rate) => ranks[ordered.indexOf(rate)]);
}

/**
 * @typedef {object} Standing A standing is how far one lane had got at some moment.
 * @property {LaneIndex} index
 * @property {string} label
 * @property {number} calls
 * @property {number} tokens
 * @property {number} time This is the clock's reading after those calls.
 * @property {number} rate This is the tokens for each unit of the clock.
 * @property {number} place
 */

/**
 * Return how each lane stood at `moment`, in the lanes' own order.
 * @param {LaneIndex[]} lanes
 * @param {Clock} clock
 * @returns {Standing[]}
 */
export function standings(lanes, clock, moment = Infinity) {
  const figures = lanes.map((index) => {
    const calls = index.callsAt(clock, moment);
    const tokens = index.tokensAfter(calls);
    const time = index.timeAfter(clock, calls);
    // A lane's rate stops falling once the lane has ended.
    const hasEnded = calls === index.calls.length && (index.finished || moment === Infinity);
    const elapsed = hasEnded ? time : moment;
    return { index, label: index.lane.label, calls, tokens, time, rate: tokens / elapsed || 0 };
  });
  const ranks = places(
    figures.map(({ rate }) => rate),
    clock === "calls" ? TIE_BY_CALLS : TIE,
  );
  return figures.map((figure, number) => ({ ...figure, place: ranks[number] }));
}

/**
 * Return whether a winner can be named. By measured time it cannot, if lanes ran on different paths of the engine.
 * @param {Trace} trace
 * @param {Clock} clock
 */
export const isRankable = (trace, clock) => clock !== "time" || trace.verdict?.fair !== false;

/** @param {Standing[]} table */
const fastestFirst = (table) => table.toSorted((a, b) => b.rate - a.rate);

/** Return the lanes that share first place, the fastest first. @param {Standing[]} table */
export const winners = (table) => fastestFirst(table).filter(({ place }) => place === 1);

/** Return whether a lane had finished its answer at the moment of this standing. @param {Standing} standing */
export const isHome = ({ index, calls }) => index.finished && calls === index.calls.length;

/** @param {Standing} standing */
const tokensPerCall = ({ tokens, calls }) => tokens / calls;

/** @param {Standing} standing */
const callCost = ({ time, calls }) => time / calls;

/**
 * Return a sentence that names the leader of a race in progress, and one that says why it leads.
 * @param {Standing[]} table
 * @param {Clock} clock
 */
export function whoLeads(table, clock) {
  const [leader, rival] = fastestFirst(table).filter(({ calls }) => calls);
  if (!leader?.tokens) return ["No token is written yet.", "A lane's first call must read the whole prompt."];
  const pace = `${fixed(tokensPerCall(leader), 2)} tokens a call`;
  if (table.length === 1) return [`${leader.label} runs alone.`, `It wins ${pace}.`];
  if (!rival) return [`${leader.label} leads.`, "Its first call was the first to end."];
  const level = winners(table);
  if (level.length > 1) return [`${listed(level.map(({ label }) => label))} are level.`, whyItWon(level, clock)];
  // A sampled lane with a short answer can finish before one that is faster.
  const done = isHome(leader) && !table.some((other) => isHome(other) && other.time < leader.time);
  const headline = `${leader.label} ${done ? "is home first" : "leads"}.`;
  const gain = tokensPerCall(leader) / tokensPerCall(rival);
  // The reason that is given is the larger of its two advantages: more tokens a call, or quicker calls.
  const quickness = callCost(rival) / callCost(leader);
  if (clock === "calls" || quickness <= gain) {
    if (gain > 1) return [headline, `It wins ${pace}, against ${rival.label}'s ${fixed(tokensPerCall(rival), 2)}.`];
    return [headline, `Its latest call has ended, and ${rival.label}'s has not yet.`];
  }
  const own = duration(callCost(leader));
  const other = duration(callCost(rival));
  return [headline, `Its calls are quicker: ${own} against ${rival.label}'s ${other}.`];
}

/**
 * Return the headline of a finished race, with any reasons to doubt it.
 * @param {Standing[]} table
 * @param {Clock} clock
 */
export function whoWon(table, clock) {
  const lanes = table.map(({ index }) => index);
  return [winnerSentence(table, clock), ...doubts(lanes, clock)].join(" ");
}

/** Return the warnings that must go wherever a winner is named. @param {LaneIndex[]} lanes @param {Clock} clock */
function doubts(lanes, clock) {
  const isProjectedOnHardware = typeof clock === "object" && "setup" in clock;
  const found = isProjectedOnHardware ? warnings(workloadsOf(lanes[0].trace), clock.setup) : [];
  if (lanes.some(({ loopsAt }) => loopsAt !== null)) found.push(LOOPS);
  if (clock === "time" && lanes.some(({ lane }) => lane.busy)) found.push(BUSY);
  return found;
}

/** @param {Standing[]} table @param {Clock} clock */
function winnerSentence(table, clock) {
  const first = winners(table);
  if (table.length === 1) return `${table[0].label} wrote ${fixed(tokensPerCall(table[0]), 2)} tokens a call.`;
  if (first.length > 1) return `${listed(first.map(({ label }) => label))} tie.`;
  const [winner, ...losers] = fastestFirst(table);
  const plain = losers.find(({ index }) => index.lane.kind === "plain");
  if (!plain) return `${winner.label} wins.`;
  const ratio = fixed(winner.rate / plain.rate, 2);
  if (clock === "calls") return `${winner.label} wins, with ${ratio}× the tokens a call of ${plain.label}.`;
  return `${winner.label} wins, ${ratio}× as fast as ${plain.label}.`;
}

/** Write a ratio of costs, as in "30% more" or "2.4 times as much". @param {number} ratio */
function dearer(ratio) {
  if (ratio >= 2) return `${fixed(ratio, 1)} times as much`;
  if (Math.abs(ratio - 1) < NEGLIGIBLE) return "the same";
  return ratio > 1 ? `${percent(ratio - 1)} more` : `${percent(1 - ratio)} less`;
}

/**
 * Say why the winner won. Speed is tokens a call over the cost of a call, so those two ratios are the whole cause. The
 * winner is compared with the lane that made fewer calls and still lost, or failing that with the runner-up.
 * @param {Standing[]} table
 * @param {Clock} clock
 * @param {string} [where] This names the hardware, as in "on this processor".
 */
export function whyItWon(table, clock, where) {
  const [winner, ...others] = fastestFirst(table);
  if (!others.length) return "";
  const thriftiest = leastBy(others, (standing) => -tokensPerCall(standing));
  const rival = tokensPerCall(thriftiest) > tokensPerCall(winner) ? thriftiest : others[0];
  const [thrifty, other] = tokensPerCall(rival) > tokensPerCall(winner) ? [rival, winner] : [winner, rival];
  const saved = 1 - tokensPerCall(other) / tokensPerCall(thrifty);
  const calls =
    saved < NEGLIGIBLE ? `needed as many calls as ${other.label}` : `saved ${percent(saved)} of ${other.label}'s calls`;
  const saving = `${thrifty.label} ${calls}${thrifty.tokens === other.tokens ? "" : ", token for token"}`;
  if (clock === "calls") {
    const withDraftModel = [thrifty, other].find(({ index, calls }) => index.calls[calls - 1]?.draftCalls);
    if (!withDraftModel) return `${saving}.`;
    return `${saving}. The draft model's own calls add ${percent(callCost(withDraftModel) - 1)} to that lane's count.`;
  }
  const cost = callCost(thrifty) / callCost(other);
  const costsMore = cost > 1 + NEGLIGIBLE;
  let outcome = "so it lost";
  if (thrifty.place === other.place) outcome = "which evens it out";
  else if (thrifty === winner) outcome = costsMore ? "and it still came out ahead" : "so it came out ahead";
  const price = where ? `${dearer(cost)} ${where}` : dearer(cost);
  return `${saving}, ${costsMore ? "but" : "and"} each cost ${price}, ${outcome}.`;
}
