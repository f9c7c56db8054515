// The race on show and its playhead, with every action that changes them. The Race tab, Lecture, the lessons and
// exported pages all draw from one of these. Pausing, scrubbing and slow motion cost the server nothing.
import { leastBy } from "../lib/tools.js";
import { costOfSetup, costs } from "../trace/cost-model.js";
import { applyEvent } from "../trace/events.js";
import { LaneIndex } from "../trace/lane-index.js";
import { climbers, lastCall, stairsFor, stairsFrom, tellingWord, wordBefore } from "../trace/stairs.js";
import { facts, usualSetup } from "./facts.js";

// "Auto" speed brings the first lane home in about this time, within these limits on the time that a call takes.
const AUTO_SECONDS = 7;
const AUTO_SECONDS_A_CALL = { least: 0.02, most: 0.55 };
const HURRY = 6; // once only plain decoding is still running, there is nothing more to follow
const FRAME_MILLISECONDS = 40;
const PACED_FRAME_MILLISECONDS = 1000;
const STRETCH_MILLISECONDS = 900; // a picture that moved on with every call could not be read

export class Player {
  /** @type {Trace | null} */
  trace = null;
  origin = { label: "", own: false, recording: "" };
  /** @type {LaneIndex[]} */
  lanes = [];
  /** The lane that a step follows, and that colours the answer. */
  selected = 0;
  /** @type {ClockKey} */
  clockKey = "time";
  /** What the "custom" clock charges. The Lab or a link replaces it, and never changes it in place. */
  projected = costOfSetup(usualSetup());
  /** "auto", "call" for one call a second, or a share of real time. */
  speed = "auto";
  moment = 0;
  playing = false;
  /** Whether more of the race is still to arrive. */
  live = false;
  /** Whether the model shares this computer's cores. A live race then draws only when data arrives. */
  paced = false;
  /** The position in the answer at which the picture begins. Lanes get there at different times. */
  word = 0;
  /** Whether the picture shows that stretch whole, wherever the playhead is. */
  pinned = false;
  /** Whether the picture shows only the first lane that drafts and the selected one, so that its type can be large. */
  paired = false;
  /** The call of the selected lane that is open in detail, or 0. */
  openCall = 0;
  /** The verdict waits until playback has paused or ended once, so that it does not give the race away. */
  revealed = false;
  /** It rises with each batch of a live race. */
  arrivals = 0;
  /** It rises with each race and each change of clock, after which a chart's zoom means nothing. */
  axes = 0;
  /** For visitors who ask for less motion: a race opens at its end. */
  still = false;
  onChange = () => {};
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #timer;
  #advancedAt = 0;
  #followedAt = 0;

  /**
   * @param {Trace} trace
   * @param {object} options
   * @param {string} options.label What kind of race this is, such as a recording.
   * @param {boolean} [options.own] Whether the visitor ran it or brought it.
   * @param {string} [options.recording] Its name in the gallery, if it is one of those.
   * @param {boolean} [options.live]
   * @param {boolean} [options.paced]
   * @param {string[]} [options.only] The keys of the lanes to show.
   * @param {string} [options.focus] The key of the lane to select.
   * @param {ClockKey} [options.clock]
   * @param {Cost | null} [options.projected]
   * @param {string} [options.speed]
   * @param {(focus: LaneIndex) => number} [options.atCall] Open paused, after this many calls of the selected lane.
   */
  load(trace, { label, own = false, recording = "", live = false, paced = false, only, focus, atCall, ...playback }) {
    const lanes = trace.lanes.filter(({ key }) => !only || only.includes(key));
    const selected = lanes.findIndex((lane) => (focus ? lane.key === focus : lane.schedule === facts.featured));
    Object.assign(this, { trace, origin: { label, own, recording }, live, paced });
    Object.assign(this, { moment: 0, word: 0, pinned: false, openCall: 0, revealed: false });
    this.lanes = lanes.map((lane) => new LaneIndex(trace, lane));
    this.selected = selected < 0 ? lanes.length - 1 : selected;
    this.clockKey = playback.clock ?? "time";
    this.projected = playback.projected ?? this.projected;
    this.speed = playback.speed ?? "auto";
    this.axes++;
    if (atCall) this.seekCall(this.focus, atCall(this.focus));
    else if (this.still && !live) this.seekEnd();
    else this.play();
  }

  /** More of a live race. @param {RaceEvent[]} events */
  receive(events) {
    for (const event of events) if (this.trace) applyEvent(this.trace, event);
    for (const lane of this.lanes) lane.update();
    this.arrivals++;
    this.advance();
  }

  /** No more events will come. A race that was cut short jumps to where it stopped. @param {string} label */
  endLive(label) {
    this.live = false;
    this.origin = { ...this.origin, label };
    if (!this.trace?.verdict || this.still) this.seekEnd();
    else this.advance();
  }

  /** @returns {Clock} */
  get clock() {
    return this.clockKey === "paper" ? costs.paper : this.clockKey === "custom" ? this.projected : this.clockKey;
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

  /** The lanes in the picture. */
  get pictured() {
    return this.paired ? [...new Set([climbers(this.lanes)[0], this.focus])] : this.lanes;
  }

  /**
   * How many of a lane's calls the picture may show. When a person steps through one lane, the others show the same
   * stretch whole.
   * @param {LaneIndex} lane
   */
  picturedCalls(lane) {
    return !this.pinned && (this.playing || lane === this.focus) ? this.callsOf(lane) : Infinity;
  }

  /** The last call that the picture shows of a lane, or else the lane's last at the playhead. @param {LaneIndex} lane */
  lastPictured(lane) {
    const stairs = stairsFrom(lane, this.word, stairsFor(this.pictured), this.picturedCalls(lane));
    return lastCall(stairs) || this.callsOf(lane);
  }

  /** @param {LaneIndex} lane */
  #follow(lane) {
    this.word = wordBefore(lane, this.callsOf(lane), stairsFor(this.pictured));
    this.pinned = false;
  }

  /** The end of an answer seldom shows much, so the picture rests elsewhere. */
  #rest() {
    const climbing = climbers(this.lanes);
    this.word = tellingWord(climbing.includes(this.focus) ? this.focus : climbing[0], stairsFor(this.pictured));
    this.pinned = true;
  }

  /** All lanes have been where the hindmost is. @param {number} now */
  #followTheRace(now) {
    const running = climbers(this.pictured).filter((lane) => !lane.finished || this.callsOf(lane) < lane.calls.length);
    if (!running.length) {
      if (!this.pinned) this.#rest();
    } else if (now - this.#followedAt >= STRETCH_MILLISECONDS) {
      this.#follow(leastBy(running, (lane) => lane.tokensAfter(this.callsOf(lane))));
      this.#followedAt = now;
    }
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
    this.pinned = false;
    this.#advancedAt = performance.now();
    this.#followedAt = -Infinity;
    this.advance();
  }

  /** Draw now, having moved the playhead on if it is playing. */
  advance() {
    if (this.playing) {
      const now = performance.now();
      this.moment = Math.min(this.horizon, this.moment + (this.rate * (now - this.#advancedAt)) / 1000);
      this.#advancedAt = now;
      this.#followTheRace(now);
      this.playing = !this.atEnd;
      this.revealed ||= !this.playing;
      clearTimeout(this.#timer);
      const wait = this.live && this.paced ? PACED_FRAME_MILLISECONDS : FRAME_MILLISECONDS;
      if (this.playing) this.#timer = setTimeout(() => this.advance(), wait);
    }
    this.onChange();
  }

  /** Pausing leaves the picture where it is. */
  toggle() {
    if (this.playing) this.showWord(this.word);
    else this.play();
  }

  /** @param {number} moment */
  #pauseAt(moment) {
    clearTimeout(this.#timer);
    this.playing = false;
    this.revealed = true;
    this.moment = Math.max(0, Math.min(moment, this.horizon));
  }

  /** Pause at `moment`, with the picture at the selected lane's latest call. @param {number} moment */
  seek(moment) {
    this.#pauseAt(moment);
    if (this.focus) this.#follow(this.focus);
    this.onChange();
  }

  /** A live race then plays on from its newest call. */
  seekEnd() {
    this.#pauseAt(Infinity);
    this.#rest();
    if (this.live) this.play();
    else this.onChange();
  }

  /** Take every lane to one position of the answer. @param {number} word */
  showWord(word) {
    this.#pauseAt(this.moment);
    this.word = word;
    this.pinned = true;
    this.onChange();
  }

  /** Select `lane`, at the moment when it had made `calls` calls. @param {LaneIndex} lane @param {number} calls */
  seekCall(lane, calls) {
    this.selected = this.lanes.indexOf(lane);
    this.seek(lane.timeAfter(this.clock, Math.min(calls, lane.calls.length)));
  }

  /**
   * One call of the selected lane, from the last that the picture shows. Forward from its last of all, one of the
   * slowest lane's.
   * @param {1 | -1} direction
   */
  step(direction) {
    const shown = this.pinned ? this.lastPictured(this.focus) : this.callsOf(this.focus);
    if (direction < 0 || shown < this.focus.calls.length) return this.seekCall(this.focus, shown + direction);
    const slowest = leastBy(this.lanes, (each) => -each.timeAfter(this.clock));
    this.seek(slowest.timeAfter(this.clock, Math.min(this.callsOf(slowest) + 1, slowest.calls.length)));
  }

  /** @param {LaneIndex} lane */
  select(lane) {
    this.selected = this.lanes.indexOf(lane);
    this.pinned ||= !this.playing;
    this.onChange();
  }

  /** The next lane that has stairs. */
  selectNext() {
    const climbing = climbers(this.lanes);
    this.select(climbing[(climbing.indexOf(this.focus) + 1) % climbing.length]);
  }

  /** @param {boolean} paired */
  pair(paired) {
    this.paired = paired;
    this.onChange();
  }

  /** Open one call in detail. The picture behind it stays where it is. @param {LaneIndex} lane @param {number} call */
  open(lane, call) {
    this.selected = this.lanes.indexOf(lane);
    this.openCall = Math.max(1, Math.min(call, lane.calls.length));
    this.showWord(this.word);
  }

  close() {
    this.openCall = 0;
    this.onChange();
  }

  /** @param {string} speed */
  setSpeed(speed) {
    this.speed = speed;
    this.onChange();
  }

  /** Play from the start, at a cost that the Lab has chosen. @param {Cost} cost */
  replayAt(cost) {
    this.projected = cost;
    this.setClock("custom");
    this.seek(0);
    this.play();
  }

  /** Change the clock, keeping the selected lane at the same call. @param {ClockKey} key */
  setClock(key) {
    if (!this.trace) return;
    const calls = this.callsOf(this.focus);
    const ended = this.atEnd;
    this.clockKey = key;
    this.axes++;
    this.moment = ended ? this.horizon : Math.min(this.horizon, this.focus.timeAfter(this.clock, calls));
    this.onChange();
  }
}
