// Who leads, who won and why. One rule serves every badge and sentence: most tokens for each unit of the chosen clock.
import { duration, fixed, listed, percent } from "../lib/format.js";
import { leastBy } from "../lib/tools.js";
import { doubts } from "./doubts.js";

const TIE = 1.02; // closer than this, one run cannot tell two times apart

/**
 * A lane shares the place of the fastest one that it cannot be told from, as in decoding/traces/verdict.py.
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
 * @typedef {object} Standing
 * @property {LaneIndex} index
 * @property {string} label
 * @property {number} calls
 * @property {number} tokens
 * @property {number} time The clock's reading after those calls.
 * @property {number} rate
 * @property {number} place
 */

/**
 * The lanes in their own order, as they stood at `moment`.
 * @param {LaneIndex[]} lanes
 * @param {Clock} clock
 * @returns {Standing[]}
 */
export function standings(lanes, clock, moment = Infinity) {
  const figures = lanes.map((index) => {
    const calls = index.callsAt(clock, moment);
    const tokens = index.tokensAfter(calls);
    const time = index.timeAfter(clock, calls);
    const elapsed = calls === index.calls.length && (index.finished || moment === Infinity) ? time : moment;
    return { index, label: index.lane.label, calls, tokens, time, rate: tokens / elapsed || 0 };
  });
  const ranks = places(
    figures.map(({ rate }) => rate),
    clock === "calls" ? 1 + 1e-9 : TIE,
  );
  return figures.map((figure, lane) => ({ ...figure, place: ranks[lane] }));
}

/** Lanes that ran on different paths of the engine are not ranked by measured time. @param {Trace} trace @param {Clock} clock */
export const isRankable = (trace, clock) => clock !== "time" || trace.verdict?.fair !== false;

/** @param {Standing[]} table */
const fastestFirst = (table) => table.toSorted((a, b) => b.rate - a.rate);

/** @param {Standing[]} table */
export const winners = (table) => fastestFirst(table).filter(({ place }) => place === 1);

/** @param {Standing} standing */
export const isHome = ({ index, calls }) => index.finished && calls === index.calls.length;

/** @param {Standing} standing */
const tokensPerCall = ({ tokens, calls }) => tokens / calls;

/** @param {Standing} standing */
const callCost = ({ time, calls }) => time / calls;

/** A race in progress: who leads, and why. @param {Standing[]} table @param {Clock} clock */
export function whoLeads(table, clock) {
  const [leader, rival] = fastestFirst(table).filter(({ calls }) => calls);
  if (!leader?.tokens) return ["No token is written yet.", "A lane's first call must read the whole prompt."];
  const pace = `${fixed(tokensPerCall(leader), 2)} tokens a call`;
  if (table.length === 1) return [`${leader.label} runs alone.`, `It wins ${pace}.`];
  if (!rival) return [`${leader.label} leads.`, "Its first call was the first to end."];
  const level = winners(table);
  if (level.length > 1) return [`${listed(level.map(({ label }) => label))} are level.`, whyItWon(level, clock)];
  // A sampled lane with a short answer can be home before one that is faster.
  const done = isHome(leader) && !table.some((other) => isHome(other) && other.time < leader.time);
  const headline = `${leader.label} ${done ? "is home first" : "leads"}.`;
  const gain = tokensPerCall(leader) / tokensPerCall(rival);
  if (clock === "calls" || callCost(rival) / callCost(leader) <= gain) {
    if (gain > 1) return [headline, `It wins ${pace}, against ${rival.label}'s ${fixed(tokensPerCall(rival), 2)}.`];
    return [headline, `Its latest call has ended, and ${rival.label}'s has not yet.`];
  }
  const [own, other] = [leader, rival].map((each) => duration(callCost(each)));
  return [headline, `Its calls are quicker: ${own} against ${rival.label}'s ${other}.`];
}

/** A finished race. @param {Standing[]} table @param {Clock} clock */
export function whoWon(table, clock) {
  const lanes = table.map(({ index }) => index);
  return [crowning(table, clock), ...doubts(lanes, clock)].join(" ");
}

/** @param {Standing[]} table @param {Clock} clock */
function crowning(table, clock) {
  const first = winners(table);
  if (table.length === 1) return `${table[0].label} wrote ${fixed(tokensPerCall(table[0]), 2)} tokens a call.`;
  if (first.length > 1) return `${listed(first.map(({ label }) => label))} tie.`;
  const plain = table.find(({ index }) => index.lane.kind === "plain");
  if (!plain || plain === first[0]) return `${first[0].label} wins.`;
  const ratio = fixed(first[0].rate / plain.rate, 2);
  const margin = clock === "calls" ? `${ratio}× the tokens a call of` : `${ratio}× as fast as`;
  return `${first[0].label} wins, ${clock === "calls" ? "with " : ""}${margin} ${plain.label}.`;
}

/** "30% more", or "2.4 times as much". @param {number} ratio */
function dearer(ratio) {
  if (ratio >= 2) return `${fixed(ratio, 1)} times as much`;
  if (Math.abs(ratio - 1) < 0.005) return "the same";
  return ratio > 1 ? `${percent(ratio - 1)} more` : `${percent(1 - ratio)} less`;
}

/**
 * Speed is tokens a call over the cost of a call, so those two ratios are the whole cause. The winner is set beside
 * the lane that made fewer calls and still lost, or failing that beside the runner-up.
 * @param {Standing[]} table
 * @param {Clock} clock
 * @param {string} [where] Such as "on this processor".
 */
export function whyItWon(table, clock, where) {
  const [winner, ...others] = fastestFirst(table);
  if (!others.length) return "";
  const thriftiest = leastBy(others, (standing) => -tokensPerCall(standing));
  const rival = tokensPerCall(thriftiest) > tokensPerCall(winner) ? thriftiest : others[0];
  const [thrifty, other] = tokensPerCall(rival) > tokensPerCall(winner) ? [rival, winner] : [winner, rival];
  const saved = 1 - tokensPerCall(other) / tokensPerCall(thrifty);
  const calls =
    saved < 0.005 ? `needed as many calls as ${other.label}` : `saved ${percent(saved)} of ${other.label}'s calls`;
  const sentence = `${thrifty.label} ${calls}${thrifty.tokens === other.tokens ? "" : ", token for token"}`;
  const drafted = [thrifty, other].find(({ index, calls }) => index.calls[calls - 1]?.draftCalls);
  if (clock === "calls")
    return `${sentence}.${drafted ? ` The draft model's own calls add ${percent(callCost(drafted) - 1)} to that lane's count.` : ""}`;
  const cost = callCost(thrifty) / callCost(other);
  const outcome =
    thrifty.place === other.place
      ? "which evens it out"
      : thrifty === winner
        ? `${cost > 1.005 ? "and it still" : "so it"} came out ahead`
        : "so it lost";
  return `${sentence}, ${cost > 1.005 ? "but" : "and"} each cost ${dearer(cost)}${where ? ` ${where}` : ""}, ${outcome}.`;
}
