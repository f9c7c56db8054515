// The race on show and its playhead, with every action that changes them. The Race tab, Lecture, the lessons and
// exported pages all draw from one of these. Pausing, scrubbing and slow motion cost the server nothing.
import { leastBy } from "../lib/tools.js";
import { costOfSetup, costs } from "../trace/cost-model.js";
import { applyEvent } from "../trace/events.js";
import { LaneIndex } from "../trace/lane-index.js";
import { callThatWrote, climbers, stairsFor, tellingWord } from "../trace/stairs.js";
import { facts, usualSetup } from "./facts.js";

// "Auto" speed brings the first lane home in about this time, within these limits on the time that a call takes.
const AUTO_SECONDS = 7;
const AUTO_SECONDS_A_CALL = { least: 0.02, most: 0.55 };
const HURRY = 6; // once only plain decoding is still running, there is nothing more to follow
const FRAME_MILLISECONDS = 40;
const PACED_FRAME_MILLISECONDS = 1000;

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
  /**
   * The position in the answer at which the lanes are being compared, or null while the picture follows the playhead.
   * Lanes get to a word at different times, so the page names this state. Any move of the playhead ends it.
   * @type {number | null}
   */
  word = null;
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
  /** The clock that the visitor last chose. A race that brings none of its own opens on it. @type {ClockKey} */
  #chosenClock = "time";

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
    Object.assign(this, { moment: 0, word: null, openCall: 0, revealed: false });
    this.lanes = lanes.map((lane) => new LaneIndex(trace, lane));
    this.selected = selected < 0 ? lanes.length - 1 : selected;
    this.clockKey = playback.clock ?? this.#chosenClock;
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

  /** The number of a lane's current call: the one that its stairs end with, and whose mask is shown. @param {LaneIndex} lane */
  shownCalls(lane) {
    return this.word === null ? this.callsOf(lane) : callThatWrote(lane, this.word);
  }

  /** A word at which the lanes show how they work. Null if there is nothing to show yet. */
  get tellingWord() {
    const climbing = climbers(this.lanes);
    const lane = climbing.includes(this.focus) ? this.focus : climbing[0];
    return lane.tokens.length ? tellingWord(lane, stairsFor(this.pictured)) : null;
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
    this.word = null;
    this.#advancedAt = performance.now();
    this.advance();
  }

  /** Draw now, having moved the playhead on if it is playing. */
  advance() {
    if (this.playing) {
      const now = performance.now();
      this.moment = Math.min(this.horizon, this.moment + (this.rate * (now - this.#advancedAt)) / 1000);
      this.#advancedAt = now;
      clearTimeout(this.#timer);
      if (this.atEnd) return this.seekEnd();
      const wait = this.live && this.paced ? PACED_FRAME_MILLISECONDS : FRAME_MILLISECONDS;
      this.#timer = setTimeout(() => this.advance(), wait);
    }
    this.onChange();
  }

  toggle() {
    if (this.playing) this.seek(this.moment);
    else this.play();
  }

  /** @param {number} moment @param {number | null} word */
  #pauseAt(moment, word) {
    clearTimeout(this.#timer);
    this.playing = false;
    this.revealed = true;
    this.moment = Math.max(0, Math.min(moment, this.horizon));
    this.word = word;
    this.onChange();
  }

  /** @param {number} moment */
  seek(moment) {
    this.#pauseAt(moment, null);
  }

  /** The last calls seldom show much, so a race ends on a comparison. A live one plays on from its newest call. */
  seekEnd() {
    if (!this.live) return this.#pauseAt(Infinity, this.tellingWord);
    this.moment = this.horizon;
    this.play();
  }

  /** Compare the lanes at one position of the answer, with the playhead where `lane` wrote it. @param {number} word */
  compareAt(word, lane = this.focus) {
    this.selected = this.lanes.indexOf(lane);
    this.#pauseAt(lane.timeAfter(this.clock, callThatWrote(lane, word)), word);
  }

  /** Compare them at the selected lane's newest word. */
  compareHere() {
    const calls = this.callsOf(this.focus);
    const newest = this.focus.tokens.findLast((token) => token && token.call <= calls);
    if (newest) this.compareAt(newest.position);
  }

  /** Select `lane`, at the moment when it had made `calls` calls. @param {LaneIndex} lane @param {number} calls */
  seekCall(lane, calls) {
    this.selected = this.lanes.indexOf(lane);
    this.seek(lane.timeAfter(this.clock, Math.min(calls, lane.calls.length)));
  }

  /** One call of the selected lane. Forward from its last, one of the slowest lane's. @param {1 | -1} direction */
  step(direction) {
    if (direction < 0) return this.seekCall(this.focus, this.callsOf(this.focus) - 1);
    const slowest = leastBy(this.lanes, (each) => -each.timeAfter(this.clock));
    const lane = [this.focus, slowest].find((each) => this.callsOf(each) < each.calls.length);
    if (lane) this.seek(lane.timeAfter(this.clock, this.callsOf(lane) + 1));
  }

  /** @param {LaneIndex} lane */
  select(lane) {
    if (this.word !== null && !this.atEnd) return this.compareAt(this.word, lane);
    this.selected = this.lanes.indexOf(lane);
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

  /** Go to one call, and open it in detail. @param {LaneIndex} lane @param {number} call */
  open(lane, call) {
    this.openCall = Math.max(1, Math.min(call, lane.calls.length));
    this.seekCall(lane, this.openCall);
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
    this.clockKey = "custom";
    this.axes++;
    this.moment = 0;
    this.play();
  }

  /** Change the clock, keeping the selected lane at the same call. @param {ClockKey} key */
  setClock(key) {
    if (!this.trace) return;
    const calls = this.callsOf(this.focus);
    const ended = this.atEnd;
    this.clockKey = key;
    this.#chosenClock = key;
    this.axes++;
    this.moment = ended ? this.horizon : Math.min(this.horizon, this.focus.timeAfter(this.clock, calls));
    this.onChange();
  }
}
