// An index over one lane of a trace, which answers "what was known at this moment" without scanning.
import { count } from "../lib/format.js";
import { sum } from "../lib/tools.js";
import { draftShare, secondsAt } from "./cost-model.js";
import { loopsFrom } from "./doubts.js";

const SHORTEST_TRACK = 32;

/**
 * @typedef {object} IndexedCall
 * @property {number} step
 * @property {number} within Its place among the calls of that step.
 * @property {CallTrace} made
 * @property {number} tokens The verified tokens after it.
 * @property {number} gain How many of them it added.
 * @property {number} draftCalls The draft model's calls so far.
 *
 * @typedef {Step["emitted"][number] & {step: number, call: number, text: string}} Token
 */

export class LaneIndex {
  /** @type {IndexedCall[]} */
  calls = [];
  /** For each step, the number of its last call. @type {number[]} */
  stepEnds = [];
  /** By position in the answer. Any-order text has holes. @type {(Token | undefined)[]} */
  tokens = [];
  /** When each call ended. @type {Map<Clock, number[]>} */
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

  /** The position from which a finished answer loops, or null. */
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
      this.calls.push({ step: number, within, made, tokens, gain: tokens - before, draftCalls });
    }
  }

  /** A character split over tokens belongs to the token that completes it, so the text is never broken. */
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

  /** The clock's reading once the lane had made `calls` calls. @param {Clock} clock */
  timeAfter(clock, calls = this.calls.length) {
    return this.#stampsOf(clock)[calls - 1] ?? 0;
  }

  /** How many calls had ended at `moment`. @param {Clock} clock @param {number} moment */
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

  /** What the draft model's calls cost, of those that went before one call. @param {Clock} clock @param {CallTrace} call */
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

  /** A lane's clock covers all of its work: a draft model's calls, and on a projected clock its planning. @param {Clock} clock */
  #stamp(clock) {
    if (clock === "time") return this.calls.map(({ made }) => made.seconds);
    const cost = clock === "calls" ? null : clock;
    // Measured points have their engine's own time between calls in them already.
    const planning = cost && "setup" in cost && this.lane.kind !== "plain" ? cost.setup.planningMs / 1000 : 0;
    let total = 0;
    return this.calls.map(({ made }) => {
      total += cost ? secondsAt(cost, this.trace.model, made.rows) + planning : 1;
      total += sum(this.draftCosts(clock, made));
      return total;
    });
  }
}

/** Whether all lanes have the same token wherever they have one. Sampled lanes soon part. @param {LaneIndex[]} lanes */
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
 * How many tokens the track is long, and whether its end is a finish line. While no lane has finished, it grows.
 * @param {LaneIndex[]} lanes
 * @param {boolean} live
 */
export function trackLength(lanes, live) {
  const furthest = Math.max(1, ...lanes.map((lane) => lane.tokensAfter(lane.calls.length)));
  const finishes = lanes.filter((lane) => lane.finished).map((lane) => lane.lane.tokens.length);
  const { max_new_tokens: cap, temperature } = lanes[0].trace.settings;
  if (finishes.length === lanes.length || (finishes.includes(furthest) && !temperature))
    return { tokens: furthest, known: true };
  const roomy = Math.max(SHORTEST_TRACK, 2 ** Math.ceil(Math.log2(1.1 * furthest)));
  return { tokens: live ? Math.min(cap, roomy) : furthest, known: false };
}

/** @param {Trace} trace */
export const promptText = ({ prompt }) => (typeof prompt === "string" ? prompt : count(prompt.length, "token id"));
