// The playhead. It lives in the browser, so pausing, scrubbing and slow motion cost the server nothing.
import { leastBy } from "../lib/tools.js";

// "Auto" speed brings the first lane home in about this time, within these limits on the time that a call takes.
const AUTO_SECONDS = 7;
const AUTO_SECONDS_A_CALL = { least: 0.02, most: 0.55 };
const HURRY = 6; // once only plain decoding is still running, there is nothing more to follow
const FRAME_MILLISECONDS = 40;
const PACED_FRAME_MILLISECONDS = 1000;

export class Player {
  /** @type {LaneIndex[]} */
  lanes = [];
  /** The lane that a step follows, and that colours the answer. */
  selected = 0;
  /** @type {Clock} */
  clock = "time";
  /** "auto", "call" for one call a second, or a share of real time. */
  speed = "auto";
  moment = 0;
  playing = false;
  /** Whether more of the race is still to arrive. */
  live = false;
  /** Whether the model shares this computer's cores. A live race then draws only when data arrives. */
  paced = false;
  /** Whether the playhead was put on one call, which should then be shown even if it is its lane's last. */
  onCall = false;
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #timer;
  #advancedAt = 0;

  /** @param {() => void} onChange */
  constructor(onChange) {
    this.onChange = onChange;
  }

  get focus() {
    return this.lanes[this.selected];
  }

  /** While lanes are still running, only the time that all of them have reached can be shown in true order. */
  get horizon() {
    const running = this.live ? this.lanes.filter((lane) => !lane.finished) : [];
    if (running.length) return Math.min(...running.map((lane) => lane.timeAfter(this.clock)));
    return Math.max(0, ...this.lanes.map((lane) => lane.timeAfter(this.clock)));
  }

  get atEnd() {
    return !this.live && this.moment >= this.horizon;
  }

  /** @param {LaneIndex} lane */
  callsOf(lane) {
    return lane.callsAt(this.clock, this.moment);
  }

  /** Units of the clock for each second of playback. */
  get rate() {
    const started = this.lanes.filter((lane) => lane.calls.length);
    if (!started.length) return 0;
    const quickest = leastBy(started, (lane) => lane.timeAfter(this.clock));
    const call = quickest.timeAfter(this.clock) / quickest.calls.length;
    if (this.speed === "call") return call;
    if (this.speed !== "auto") {
      const secondsACall = this.clock === "calls" ? quickest.timeAfter("time") / quickest.calls.length : call;
      return (Number(this.speed) * call) / secondsACall;
    }
    const calls = quickest.finished || !this.live ? quickest.calls.length : quickest.trace.settings.max_new_tokens;
    const seconds = Math.min(AUTO_SECONDS_A_CALL.most, Math.max(AUTO_SECONDS_A_CALL.least, AUTO_SECONDS / calls));
    const running = started.filter((lane) => lane.timeAfter(this.clock) > this.moment || !lane.finished);
    const hurry = running.length < started.length && running.every(({ lane }) => lane.kind === "plain");
    return (call / seconds) * (hurry ? HURRY : 1);
  }

  play() {
    if (this.atEnd) this.moment = 0;
    this.playing = true;
    this.onCall = false;
    this.#advancedAt = performance.now();
    this.advance();
  }

  /** Draw now, having moved the playhead on if it is playing. */
  advance() {
    if (this.playing) {
      const now = performance.now();
      this.moment = Math.min(this.horizon, this.moment + (this.rate * (now - this.#advancedAt)) / 1000);
      this.#advancedAt = now;
      this.playing = !this.atEnd;
      clearTimeout(this.#timer);
      const wait = this.live && this.paced ? PACED_FRAME_MILLISECONDS : FRAME_MILLISECONDS;
      if (this.playing) this.#timer = setTimeout(() => this.advance(), wait);
    }
    this.onChange();
  }

  toggle() {
    if (this.playing) this.seek(this.moment);
    else this.play();
  }

  /** Pause at `moment`. @param {number} moment */
  seek(moment, onCall = false) {
    clearTimeout(this.#timer);
    this.playing = false;
    this.onCall = onCall;
    this.moment = Math.max(0, Math.min(moment, this.horizon));
    this.onChange();
  }

  /** Select `lane`, at the moment when it had made `calls` calls. @param {LaneIndex} lane @param {number} calls */
  seekCall(lane, calls) {
    this.selected = this.lanes.indexOf(lane);
    this.seek(lane.timeAfter(this.clock, Math.min(calls, lane.calls.length)), true);
  }

  /** One call of the selected lane, or of the slowest once the selected one has finished. @param {1 | -1} direction */
  step(direction) {
    const end = this.focus.timeAfter(this.clock);
    if (direction < 0 && this.moment > end) {
      this.seek(end, true);
      return;
    }
    const slowest = leastBy(this.lanes, (lane) => -lane.timeAfter(this.clock));
    const lane = direction > 0 && this.moment >= end ? slowest : this.focus;
    this.seek(lane.timeAfter(this.clock, Math.min(lane.calls.length, this.callsOf(lane) + direction)), true);
  }

  /** Change the clock, keeping the selected lane at the same call. @param {Clock} clock */
  setClock(clock) {
    const calls = this.callsOf(this.focus);
    const ended = this.atEnd;
    this.clock = clock;
    for (const lane of this.lanes) lane.forgetClocks();
    this.moment = ended ? this.horizon : Math.min(this.horizon, this.focus.timeAfter(clock, calls));
    this.onChange();
  }
}
