// A trace, and an index over each lane that answers "what was known at this moment" without scanning.
import { costModel } from "./cost-model.js";

/** Bring `trace` up to date. decoding/trace.py does the same in Python. */
export function applyEvent(trace, event) {
  const lane = trace.lanes[event.lane];
  if (event.event === "step") {
    lane.steps.push(event.step);
    lane.nfe += event.step.calls.length;
    lane.seconds = event.step.calls.at(-1).seconds;
    Object.assign(trace.vocabulary, event.vocabulary);
  } else if (event.event === "finish") Object.assign(lane, event.result);
  else if (event.event === "verdict") trace.verdict = event.verdict;
}

export class LaneIndex {
  /** For each call: its step, its number within the step, and the verified tokens after it. */
  calls = [];
  /** For each output position: {id, origin, step, call, text}. Any-order text has holes. */
  tokens = [];
  #stamps = { time: [], calls: [], projected: [] };
  #steps = 0;
  #verified = 0;

  constructor(trace, lane) {
    Object.assign(this, { trace, lane, schedule: lane.schedule });
    this.update();
  }

  get finished() {
    return Boolean(this.lane.stop_reason);
  }

  update() {
    if (this.#steps === this.lane.steps.length) return;
    for (; this.#steps < this.lane.steps.length; this.#steps++) this.#index(this.lane.steps[this.#steps], this.#steps);
    this.project();
    this.#decode();
  }

  #index(step, number) {
    const before = this.#verified;
    const call = this.calls.length + step.calls.length;
    for (const token of step.emitted) this.tokens[token.position] = { ...token, step: number, call };
    this.#verified += step.emitted.length;
    if (this.tokens.length > step.end) this.#verified = this.tokens.slice(0, step.end).filter(Boolean).length;
    step.calls.forEach((made, within) => {
      const last = within === step.calls.length - 1;
      this.calls.push({ step: number, within, rows: made.rows, tokens: last ? this.#verified : before });
      this.#stamps.time.push(made.seconds);
      this.#stamps.calls.push(this.calls.length);
    });
  }

  project() {
    let seconds = 0;
    this.#stamps.projected = this.calls.map(({ rows }) => (seconds += costModel.seconds(rows)));
  }

  /** A character split over tokens belongs to the token that completes it, so the text is never broken. */
  #decode() {
    let decoder = null;
    for (const token of this.tokens) {
      const piece = token && this.trace.vocabulary[token.id];
      if (Array.isArray(piece)) token.text = (decoder ??= new TextDecoder()).decode(Uint8Array.from(piece), { stream: true });
      else {
        decoder = null;
        if (token) token.text = piece;
      }
    }
  }

  stamps(clock) {
    return this.#stamps[clock];
  }

  /** How many calls had ended at `moment`. */
  callsAt(clock, moment) {
    const stamps = this.#stamps[clock];
    let [low, high] = [0, stamps.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (stamps[middle] <= moment) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  /** The first step is a start-up unless it already verifies a draft. */
  iterationName(step) {
    const startsUp = !this.lane.steps[0].draft.length;
    return startsUp && step === 0 ? "Start-up" : `Iteration ${step + !startsUp}`;
  }
}

/** One entry a row of a call: token, position, role, and the rule for what it sees (decoding/rows.py). */
export function rowsOf(call) {
  const rows = [];
  call.segments.forEach(({ role, tokens, positions, sees, within }, segment) => {
    const start = rows.length;
    tokens.forEach((token, i) => rows.push({
      token, role, segment,
      position: Array.isArray(positions) ? positions[i] : positions + i,
      sees: Array.isArray(sees) ? sees[i] : sees,
      from: within === "self" ? start + i : start,
      to: within === "block" ? start + tokens.length : start + i + 1,
    }));
  });
  return rows;
}

export const canSee = (row, column) => column < row.sees || (column >= row.from && column < row.to);
