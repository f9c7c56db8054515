// The playhead. It lives in the browser, so pausing, scrubbing and slow motion cost the server nothing.

const AUTO_SECONDS_A_CALL = 0.05;
const AUTO_LONGEST_SECONDS = 15;
const FRAME_MILLISECONDS = 30;
const LIVE_FRAME_MILLISECONDS = 1000; // a live race draws when data arrives, which is when a local model leaves it room

export class Player {
  lanes = [];
  focus = null;
  clock = "time";
  speed = "auto";
  moment = 0;
  playing = false;
  live = false;
  #timer = null;
  #advancedAt = 0;

  constructor(onChange) {
    this.onChange = onChange;
  }

  /** While lanes are still running, only the time that all of them have reached can be shown in true order. */
  get horizon() {
    const last = (lane) => lane.stamps(this.clock).at(-1) ?? 0;
    const running = this.live ? this.lanes.filter((lane) => !lane.finished) : [];
    return running.length ? Math.min(...running.map(last)) : Math.max(0, ...this.lanes.map(last));
  }

  get atEnd() {
    return !this.live && this.moment >= this.horizon;
  }

  callsOf(lane) {
    return lane.callsAt(this.clock, this.moment);
  }

  /** Clock units a second of playback. */
  get rate() {
    const mean = (clock) => Math.min(...this.lanes.map((lane) => lane.stamps(clock).at(-1) / lane.calls.length || Infinity));
    const call = Number.isFinite(mean(this.clock)) ? mean(this.clock) : 1;
    if (this.speed === "call") return this.focus.stamps(this.clock).at(-1) / this.focus.calls.length || call;
    if (this.speed !== "auto") return (Number(this.speed) * call) / (this.clock === "calls" ? mean("time") : call) || 1;
    const calls = this.live ? this.focus.trace.settings.max_new_tokens : this.horizon / call;
    return call / Math.min(AUTO_SECONDS_A_CALL, AUTO_LONGEST_SECONDS / Math.max(calls, 1));
  }

  play() {
    if (this.atEnd) this.moment = 0;
    this.playing = true;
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
      if (this.playing) this.#timer = setTimeout(() => this.advance(), this.live ? LIVE_FRAME_MILLISECONDS : FRAME_MILLISECONDS);
    }
    this.onChange();
  }

  pause() {
    this.seek(this.moment);
  }

  toggle() {
    if (this.playing) this.pause();
    else this.play();
  }

  seek(moment) {
    clearTimeout(this.#timer);
    this.playing = false;
    this.moment = Math.max(0, Math.min(moment, this.horizon));
    this.onChange();
  }

  /** To the moment when `lane` had made `calls` calls. */
  seekCall(lane, calls) {
    this.seek(lane.stamps(this.clock)[Math.min(calls, lane.calls.length) - 1] ?? 0);
  }

  /** One call of the selected lane, or of the slowest once the selected one has finished. */
  step(direction) {
    const end = (lane) => lane.stamps(this.clock).at(-1) ?? 0;
    const within = direction > 0 ? this.moment < end(this.focus) : this.moment <= end(this.focus);
    const lane = within ? this.focus : this.lanes.reduce((a, b) => (end(a) >= end(b) ? a : b));
    this.seekCall(lane, Math.max(0, this.callsOf(lane) + direction));
  }

  /** Change the clock, or what `change` alters about it, keeping the selected lane at the same call. */
  rebase(change) {
    const [calls, ended] = [this.focus ? this.callsOf(this.focus) : 0, this.atEnd];
    change();
    this.moment = ended ? this.horizon : Math.min(this.horizon, this.focus?.stamps(this.clock)[calls - 1] ?? 0);
    this.onChange();
  }
}
