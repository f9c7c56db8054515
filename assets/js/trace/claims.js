// Which of the paper's claims held in one race, with that race's figures and, where one did not, the cause.
import { count, fixed, listed, percent } from "../lib/format.js";
import { leastBy, sum } from "../lib/tools.js";
import { clockName } from "./cost-model.js";
import { isRankable, standings, whyItWon } from "./ranking.js";
import { acceptanceByPosition } from "./statistics.js";

/**
 * @typedef {import("./ranking.js").Standing} Standing
 * @typedef {{held: boolean | null, title: string, detail: string}} Claim `held` is null where this race cannot say.
 * @typedef {{featured: string, rivals: {calls: string, rows: string}}} Cast The schedules that the claims are about.
 */

/** @param {Standing[]} table */
const namesOf = (table) => listed(table.map(({ label }) => label));

/** @param {Standing} standing */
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

/** The first call is left out, since it reads the prompt. @param {Standing} standing */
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

/** @param {Standing} own @param {Standing[]} others @param {Clock} clock @param {Standing} fastest Of all the lanes. @returns {Claim} */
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
 * Null if the race lacks the paper's schedule, or anything to set it beside. Of several widths, each schedule's
 * fastest is taken.
 * @param {LaneIndex[]} lanes Of a finished race.
 * @param {Clock} shown
 * @param {Cast} cast
 */
export function claimsOf(lanes, shown, { featured, rivals }) {
  const clock = shown === "calls" ? "time" : shown;
  const fastestFirst = standings(lanes, clock).toSorted((a, b) => b.rate - a.rate);
  /** @param {(lane: LaneTrace) => boolean} test */
  const best = (test) => fastestFirst.find(({ index }) => test(index.lane))?.index ?? [];
  const named = [rivals.calls, rivals.rows, featured].map((name) => best(({ schedule }) => schedule === name));
  const table = standings([best(({ kind }) => kind === "plain"), ...named].flat(), clock);
  const [byCalls, byRows, own] = named.map((index) => table.find((standing) => standing.index === index));
  const others = table.filter((standing) => standing !== own);
  if (!own || !others.length) return null;
  const claims = [byCalls && fewerCalls(own, byCalls), byRows && fewerRows(own, byRows)];
  return {
    subject: own.label,
    claims: [
      ...claims.filter((claim) => claim !== undefined),
      sameText(own, others),
      faster(own, others, clock, fastestFirst[0]),
    ],
  };
}
