// A player holds the race on show and its playhead, with every action that changes them. The Race tab, Lecture, the
// lessons and exported pages all draw from one. Pausing, scrubbing and slow motion cost the server nothing.
import { leastBy } from "../lib/tools.js";
import { costOfSetup, costs } from "../trace/cost-model.js";
import { applyEvent } from "../trace/events.js";
import { LaneIndex } from "../trace/lane-index.js";
import { callThatWrote, climbers, stairsFor, tellingWord } from "../trace/stairs.js";
import { facts, usualSetup } from "./facts.js";

/**
 * @typedef {object} LoadOptions
 * @property {string} label It says what kind of race this is, such as a recording.
 * @property {boolean} [own] This is true if the visitor ran the race or opened its file.
 * @property {string} [recording] This is the race's name in the gallery, if it is one of those.
 * @property {boolean} [live]
 * @property {boolean} [paced]
 * @property {string[]} [only] Only the lanes with these keys are shown.
 * @property {string} [focus] The lane with this key is selected.
 * @property {ClockKey} [clock]
 * @property {Cost | null} [projected]
 * @property {string} [speed]
 * @property {(focus: LaneIndex) => number} [atCall] The race opens paused, after this many calls of the selected lane.
 */

// At "Auto" speed the first lane finishes in about this time, within these limits on the time that a call takes.
const AUTO_SECONDS = 7;
const AUTO_SECONDS_A_CALL = { least: 0.02, most: 0.55 };
/** Playback gets this much faster once only plain decoding still runs, since there is nothing more to follow. */
const SPEED_UP_FOR_PLAIN = 6;
const FRAME_MILLISECONDS = 40;
const PACED_FRAME_MILLISECONDS = 1000;

export class Player {
  /** @type {Trace | null} */
  trace = null;
  /** This says where the race came from. `LoadOptions` explains its keys. */
  origin = { label: "", own: false, recording: "" };
  /** @type {LaneIndex[]} */
  lanes = [];
  /** This is the index of the selected lane, which a step follows and which colours the answer. */
  selected = 0;
  /** @type {ClockKey} */
  clockKey = "time";
  /** The "custom" clock charges this cost. The Lab or a link replaces it, and never changes it in place. */
  projected = costOfSetup(usualSetup());
  /** The speed is "auto", or "call" for one call a second, or a share of real time such as "0.25". */
  speed = "auto";
  /** This is the playhead, as a reading of the clock: in seconds, or in calls. */
  moment = 0;
  playing = false;
  /** This is true while more of the race is still to arrive. */
  live = false;
  /** This is true if the model shares this computer's cores. A live race then draws only when data arrives. */
  paced = false;
  /**
   * The lanes are being compared at this position in the answer. It is null while the picture follows the playhead.
   * Lanes get to a word at different times, so the page names this state. Any move of the playhead ends it.
   * @type {number | null}
   */
  word = null;
  /**
   * If this is true, the picture has only the first lane that drafts and the selected one, so its type can be large.
   */
  paired = false;
  /** This is the number of the selected lane's call that is open in detail, or 0. Calls count from 1. */
  openCall = 0;
  /** The verdict waits until playback has paused or ended once, so that it does not give the race away. */
  revealed = false;
  /** This rises with each batch of a live race's events. */
  arrivals = 0;
  /** This rises with each race and each change of clock, after which a chart's zoom means nothing. */
  axes = 0;
  /** This is true for a visitor who asks for less motion. A race then opens at its end. */
  still = false;
  onChange = () => {};
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #timer;
  #advancedAt = 0;
  /** The visitor last chose this clock. A race that brings none of its own opens on it. @type {ClockKey} */
  #chosenClock = "time";

  /**
   * Show a race, from its start unless `options` say otherwise.
   * @param {Trace} trace
   * @param {LoadOptions} options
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

  /** Take in more of a live race. @param {RaceEvent[]} events */
  receive(events) {
    for (const event of events) if (this.trace) applyEvent(this.trace, event);
    for (const lane of this.lanes) lane.update();
    this.arrivals++;
    this.advance();
  }

  /** Note that no more events will come. A race that was cut short jumps to where it stopped. @param {string} label */
  endLive(label) {
    this.live = false;
    this.origin = { ...this.origin, label };
    if (!this.trace?.verdict || this.still) this.seekEnd();
    else this.advance();
  }

  /** @returns {Clock} */
  get clock() {
    if (this.clockKey === "paper") return costs.paper;
    if (this.clockKey === "custom") return this.projected;
    return this.clockKey;
  }

  /** This is the selected lane. */
  get focus() {
    return this.lanes[this.selected];
  }

  /**
   * This is the furthest that the playhead can go. While lanes are still running, only the time that all of them have
   * reached can be shown in true order.
   */
  get horizon() {
    const running = this.live ? this.lanes.filter((lane) => !lane.finished) : [];
    if (running.length) return Math.min(...running.map((lane) => lane.timeAfter(this.clock)));
    return Math.max(0, ...this.lanes.map((lane) => lane.timeAfter(this.clock)));
  }

  get atEnd() {
    return !this.live && this.moment >= this.horizon;
  }

  /** Return how many of a lane's calls have ended at the playhead. @param {LaneIndex} lane */
  callsOf(lane) {
    return lane.callsAt(this.clock, this.moment);
  }

  /** These are the lanes in the picture. */
  get pictured() {
    return this.paired ? [...new Set([climbers(this.lanes)[0], this.focus])] : this.lanes;
  }

  /**
   * Return the number of a lane's current call: the last one in its picture, whose mask is shown.
   * @param {LaneIndex} lane
   */
  shownCalls(lane) {
    return this.word === null ? this.callsOf(lane) : callThatWrote(lane, this.word);
  }

  /** This is a position in the answer at which the lanes show how they work, or null before there is any. */
  get tellingWord() {
    const climbing = climbers(this.lanes);
    const lane = climbing.includes(this.focus) ? this.focus : climbing[0];
    return lane.tokens.length ? tellingWord(lane, stairsFor(this.pictured)) : null;
  }

  /** The playhead moves by this many units of the clock in each second of playback. */
  get rate() {
    const started = this.lanes.filter((lane) => lane.calls.length);
    if (!started.length) return 0;
    const quickest = leastBy(started, (lane) => lane.timeAfter(this.clock));
    const unitsACall = quickest.timeAfter(this.clock) / quickest.calls.length;
    if (this.speed === "call") return unitsACall;
    if (this.speed !== "auto") {
      const secondsACall = this.clock === "calls" ? quickest.timeAfter("time") / quickest.calls.length : unitsACall;
      return (Number(this.speed) * unitsACall) / secondsACall;
    }
    const calls = quickest.finished || !this.live ? quickest.calls.length : quickest.trace.settings.max_new_tokens;
    const seconds = Math.min(AUTO_SECONDS_A_CALL.most, Math.max(AUTO_SECONDS_A_CALL.least, AUTO_SECONDS / calls));
    const running = started.filter((lane) => lane.timeAfter(this.clock) > this.moment || !lane.finished);
    const onlyPlainRuns = running.length < started.length && running.every(({ lane }) => lane.kind === "plain");
    return (unitsACall / seconds) * (onlyPlainRuns ? SPEED_UP_FOR_PLAIN : 1);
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

  /**
   * Go to the end. The last calls seldom show much, so a finished race ends on a comparison of the lanes. A live one
   * plays on from its newest call.
   */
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

  /** Compare the lanes at the selected lane's newest word. */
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

  /**
   * Move by one call of the selected lane. After its last, go forward by the slowest lane's calls.
   * @param {1 | -1} direction
   */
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

  /** Select the next lane among those that the picture draws. */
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
