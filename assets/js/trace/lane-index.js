// This indexes one lane of a trace, to answer "what was known at this moment" without scanning.
import { count } from "../lib/format.js";
import { sum } from "../lib/tools.js";
import { draftShare, secondsAt } from "./cost-model.js";
import { loopsFrom } from "./loops.js";

const SHORTEST_TRACK = 32;
/** A growing track stays this many times as long as the furthest lane has got. */
const TRACK_MARGIN = 1.1;

/**
 * @typedef {object} IndexedCall
 * @property {number} step
 * @property {number} within This is the call's index among the calls of that step.
 * @property {CallTrace} made
 * @property {number} tokens The lane had this many verified tokens after the call.
 * @property {number} gain The call added this many of them.
 * @property {number} draftCalls The draft model had made this many calls by then.
 *
 * @typedef {Step["emitted"][number] & {step: number, call: number, text: string}} Token
 */

/** A lane's index has its calls and tokens in flat lists, with each clock's readings. Calls are numbered from 1. */
export class LaneIndex {
  /** @type {IndexedCall[]} */
  calls = [];
  /** This has the number of each step's last call. @type {number[]} */
  stepEnds = [];
  /** These are by position in the answer. Text that is written in any order has holes. @type {(Token | undefined)[]} */
  tokens = [];
  /** This is the number of rows in the largest call, apart from the prompt's. */
  mostRows = 0;
  /** This has each clock's reading at the end of each call. @type {Map<Clock, number[]>} */
  #stamps = new Map();
  /** @type {number | null | undefined} */
  #loopsAt;
  #indexedSteps = 0;

  /** @param {Trace} trace @param {LaneTrace} lane */
  constructor(trace, lane) {
    this.trace = trace;
    this.lane = lane;
    this.update();
  }

  get finished() {
    return Boolean(this.lane.stop_reason);
  }

  /** Take in the steps that have arrived since the last time. */
  update() {
    if (this.#indexedSteps === this.lane.steps.length) return;
    while (this.#indexedSteps < this.lane.steps.length) this.#index(this.#indexedSteps++);
    this.#stamps.clear();
    this.#decode();
  }

  /** This is the position from which a finished answer loops, or null. */
  get loopsAt() {
    if (this.finished && this.#loopsAt === undefined) this.#loopsAt = loopsFrom(this.lane.tokens);
    return this.#loopsAt ?? null;
  }

  /** @param {number} number */
  #index(number) {
    const step = this.lane.steps[number];
    const before = this.tokensAfter(this.calls.length);
    const call = this.calls.length + step.calls.length;
    this.stepEnds.push(call);
    for (const token of step.emitted) this.tokens[token.position] = { ...token, step: number, call, text: "" };
    // A stop marker that is accepted out of order voids the tokens after it.
    const voids = this.tokens.length > step.end;
    const after = voids ? this.tokens.slice(0, step.end).filter(Boolean).length : before + step.emitted.length;
    for (const [within, made] of step.calls.entries()) {
      const tokens = within === step.calls.length - 1 ? after : before;
      const draftCalls = (this.calls.at(-1)?.draftCalls ?? 0) + (made.draft_calls?.length ?? 0);
      if (this.calls.length) this.mostRows = Math.max(this.mostRows, made.rows);
      this.calls.push({ step: number, within, made, tokens, gain: tokens - before, draftCalls });
    }
  }

  /**
   * Give each token its text. A character that is split over tokens belongs to the token that completes it, so the text
   * is never broken.
   */
  #decode() {
    let decoder = null;
    for (const token of this.tokens) {
      const piece = token && this.trace.vocabulary[token.id];
      if (token && Array.isArray(piece)) {
        decoder ??= new TextDecoder();
        token.text = decoder.decode(Uint8Array.from(piece), { stream: true });
      } else {
        decoder = null;
        if (token) token.text = String(piece);
      }
    }
  }

  /** @param {number} calls */
  tokensAfter(calls) {
    return this.calls[calls - 1]?.tokens ?? 0;
  }

  /** Return the clock's reading once the lane had made `calls` calls. @param {Clock} clock */
  timeAfter(clock, calls = this.calls.length) {
    return this.#stampsOf(clock)[calls - 1] ?? 0;
  }

  /**
   * Return how many calls had ended at `moment`.
   * @param {Clock} clock
   * @param {number} moment
   */
  callsAt(clock, moment) {
    const stamps = this.#stampsOf(clock);
    let low = 0;
    let high = stamps.length;
    while (low < high) {
      const middle = (low + high) >> 1;
      if (stamps[middle] <= moment) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  /**
   * Return the cost of each call that the draft model made before this call of the main model.
   * @param {Clock} clock
   * @param {CallTrace} call
   */
  draftCosts(clock, { draft_calls: calls = [] }) {
    const { model } = this.trace;
    return calls.map(({ rows, took }) => {
      if (clock === "time") return took;
      return clock === "calls" ? draftShare(model, "weights_read") : secondsAt(clock, model, rows, true);
    });
  }

  /** @param {Clock} clock */
  #stampsOf(clock) {
    const stamps = this.#stamps.get(clock) ?? this.#stamp(clock);
    this.#stamps.set(clock, stamps);
    return stamps;
  }

  /**
   * Work out a clock's readings. They cover all of a lane's work: a draft model's calls, and on a projected clock the
   * planning too.
   * @param {Clock} clock
   */
  #stamp(clock) {
    if (clock === "time") return this.calls.map(({ made }) => made.seconds);
    const cost = clock === "calls" ? null : clock;
    // Measured points have their engine's own time between calls in them already.
    const paysForPlanning = cost !== null && "setup" in cost && this.lane.kind !== "plain";
    const planning = paysForPlanning ? cost.setup.planningMs / 1000 : 0;
    let total = 0;
    return this.calls.map(({ made }) => {
      total += cost ? secondsAt(cost, this.trace.model, made.rows) + planning : 1;
      total += sum(this.draftCosts(clock, made));
      return total;
    });
  }
}

/**
 * Return whether all lanes have the same token wherever they have one. Sampled lanes soon differ.
 * @param {LaneIndex[]} lanes
 */
export function agree(lanes) {
  const longest = lanes.reduce((a, b) => (b.tokens.length > a.tokens.length ? b : a));
  return lanes.every((lane) =>
    lane.tokens.every((token, position) => {
      const other = longest.tokens[position];
      return !token || !other || token.id === other.id;
    }),
  );
}

/**
 * Return the track's length in tokens, and whether its end is a finish line. Until that is known, a live track grows.
 * @param {LaneIndex[]} lanes
 * @param {boolean} live
 */
export function trackLength(lanes, live) {
  const furthest = Math.max(1, ...lanes.map((lane) => lane.tokensAfter(lane.calls.length)));
  const finishes = lanes.filter((lane) => lane.finished).map((lane) => lane.lane.tokens.length);
  const { max_new_tokens: cap, temperature } = lanes[0].trace.settings;
  // Greedy lanes write the same text, so the first to finish shows where the others will.
  const isEndKnown = finishes.length === lanes.length || (finishes.includes(furthest) && !temperature);
  if (isEndKnown) return { tokens: furthest, known: true };
  const grown = Math.max(SHORTEST_TRACK, 2 ** Math.ceil(Math.log2(TRACK_MARGIN * furthest)));
  return { tokens: live ? Math.min(cap, grown) : furthest, known: false };
}

/** @param {Trace} trace */
export const promptText = ({ prompt }) => (typeof prompt === "string" ? prompt : count(prompt.length, "token id"));
