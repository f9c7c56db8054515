// This says which of the paper's claims held in one race, with that race's figures and the cause of any that failed.
import { count, fixed, listed, percent } from "../lib/format.js";
import { leastBy, sum } from "../lib/tools.js";
import { clockName } from "./cost-model.js";
import { isRankable, standings, whyItWon } from "./ranking.js";
import { acceptanceByPosition } from "./statistics.js";

/**
 * @typedef {import("./ranking.js").Standing} Standing
 * @typedef {{held: boolean | null, title: string, detail: string}} Claim `held` is null where this race cannot say.
 * @typedef {{featured: string, rivals: {calls: string, rows: string}}} Subjects These name the schedules that the claims
 *   are about: the paper's own, and those that it should beat in calls and in rows.
 */

/** @param {Standing[]} table */
const namesOf = (table) => listed(table.map(({ label }) => label));

/** Return the share of a lane's drafts whose first guess was accepted. @param {Standing} standing */
function firstGuessPasses({ index }) {
  const { passed, reached } = acceptanceByPosition(index.lane);
  return passed[0] / reached[0] || 0;
}

/** @param {Standing} own @param {Standing} rival @returns {Claim} */
function fewerCalls(own, rival) {
  const [ours, theirs] = [own, rival].map(({ calls, tokens }) => calls / tokens);
  const figures =
    own.tokens === rival.tokens
      ? `${own.calls} against ${rival.calls}.`
      : `${fixed(ours, 2)} a token against ${fixed(theirs, 2)}.`;
  if (ours < theirs) return { held: true, title: `Fewer calls than ${rival.label}`, detail: figures };
  const { steps } = own.index.lane;
  const empty = steps.filter(({ draft }) => !draft.length).length;
  const cause = `Its drafts are a call old: the first guess passed ${percent(firstGuessPasses(own))} of the time, and ${empty} of its calls had no draft left to check.`;
  return { held: false, title: `No fewer calls than ${rival.label}`, detail: `${figures} ${cause}` };
}

/**
 * Return a lane's mean rows a call. The first call is left out, since it reads the prompt.
 * @param {Standing} standing
 */
const rowsPerCall = ({ index: { calls } }) => sum(calls.slice(1).map(({ made }) => made.rows)) / (calls.length - 1);

/** @param {Standing} own @param {Standing} rival @returns {Claim} */
function fewerRows(own, rival) {
  const [ours, theirs] = [own, rival].map(rowsPerCall);
  if (Number.isNaN(ours + theirs))
    return { held: null, title: "Rows", detail: "The answer was too short to compare them." };
  const [width, otherWidth] = [own, rival].map(({ index }) => index.lane.width);
  const widths = width === otherWidth ? `both at W = ${width}` : `at W = ${width} against W = ${otherWidth}`;
  const detail = `${fixed(ours, 1)} a call against ${fixed(theirs, 1)}, ${widths}.`;
  return { held: ours < theirs, title: `${ours < theirs ? "Fewer" : "No fewer"} rows than ${rival.label}`, detail };
}

/** @param {Standing} own @param {Standing[]} others @returns {Claim} */
function sameText(own, others) {
  const { trace, lane } = own.index;
  if (trace.settings.temperature > 0)
    return { held: null, title: "Sampled texts differ", detail: "All of them follow the same distribution." };
  const held = others.every(({ index }) => index.lane.tokens.join() === lane.tokens.join());
  return held
    ? { held, title: `The same text as ${namesOf(others)}`, detail: `${count(own.tokens, "token")}.` }
    : { held, title: "Not the same text", detail: trace.verdict?.outputs ?? "" };
}

/**
 * @param {Standing} own
 * @param {Standing[]} others
 * @param {Clock} clock
 * @param {Standing} fastest This is the fastest of all the race's lanes, whether or not the paper has it.
 * @returns {Claim}
 */
function faster(own, others, clock, fastest) {
  const { trace } = own.index;
  if (!isRankable(trace, clock)) return { held: null, title: "Speed", detail: trace.verdict?.headline ?? "" };
  const best = leastBy(others, ({ rate }) => -rate);
  /** @param {Standing[]} rivals */
  const ratios = (rivals) =>
    `${listed(rivals.map(({ rate }) => `${fixed(own.rate / rate, 2)}×`))} as fast, by ${clockName(clock)}.`;
  if (own.place >= best.place) {
    const title = `${own.place === best.place ? "Level with" : "Slower than"} ${best.label}`;
    return { held: false, title, detail: `${ratios([best])} ${whyItWon([own, best], clock)}` };
  }
  const beaten = fastest.rate > own.rate ? ` ${fastest.label}, which the paper does not have, was faster still.` : "";
  return { held: true, title: `Faster than ${namesOf(others)}`, detail: ratios(others) + beaten };
}

/**
 * Return the claims, or null if the race lacks the paper's schedule or anything to compare it with. Where a schedule
 * ran at several widths, its fastest lane is taken.
 * @param {LaneIndex[]} lanes The race must have finished.
 * @param {Clock} shown This is the clock on show. Speed is judged by measured time if it counts calls.
 * @param {Subjects} subjects
 */
export function claimsOf(lanes, shown, { featured, rivals }) {
  const clock = shown === "calls" ? "time" : shown;
  const fastestFirst = standings(lanes, clock).toSorted((a, b) => b.rate - a.rate);
  /** @param {(lane: LaneTrace) => boolean} test */
  const fastestWhere = (test) => fastestFirst.find(({ index }) => test(index.lane))?.index;
  const plain = fastestWhere(({ kind }) => kind === "plain");
  const named = [rivals.calls, rivals.rows, featured].map((name) => fastestWhere(({ schedule }) => schedule === name));
  const present = [plain, ...named].filter((index) => index !== undefined);
  const table = standings(present, clock);
  const [byCalls, byRows, own] = named.map((index) => table.find((standing) => standing.index === index));
  const others = table.filter((standing) => standing !== own);
  if (!own || !others.length) return null;
  const claims = [];
  if (byCalls) claims.push(fewerCalls(own, byCalls));
  if (byRows) claims.push(fewerRows(own, byRows));
  claims.push(sameText(own, others), faster(own, others, clock, fastestFirst[0]));
  return { subject: own.label, claims };
}
