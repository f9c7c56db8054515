// Runs a view's jobs in the server's queue, one at a time, and follows the frames that app/page/views.py streams.

import { count } from "../lib/format.js";

const SILENCE_MILLISECONDS = 8000; // after this long without a frame, ask whether the server is still there
const UNREADABLE = "The browser could not read part of the server's answer. Try again.";
const REFUSED = "Sorry, that did not run: the server has too many visitors. The recordings and lessons work meanwhile.";

/** @param {number} seconds */
const roughly = (seconds) =>
  seconds < 90 ? `${Math.max(5, 5 * Math.round(seconds / 5))} s` : count(Math.round(seconds / 60), "minute");

/** @param {Place} line */
const placeInWords = ({ place, seconds }) =>
  `You are ${place === 1 ? "next" : `number ${place}`} in the queue: about ${roughly(seconds)}. ` +
  "You keep your place while you watch another race.";

/** @param {{age: number}} shared */
const sharedInWords = ({ age }) =>
  age
    ? `This race is shared: the model is busy, and it ran this very race ${roughly(age)} ago.`
    : "This race is shared: others asked for the same prompt and settings, so it runs once for all.";

/** The names of the jobs that this browser tab has open, so that one can say that it waits for another. @type {Set<string>} */
const openJobs = new Set();

/** @typedef {{place: number, seconds: number, canWatch: boolean}} Place */

/**
 * @typedef {object} Listener
 * @property {() => void} [onBegin]
 * @property {(events: Json[], paced: boolean) => void} onEvents
 * @property {(how: "finished" | "stopped" | "failed") => void} [onEnd] Called once for each job that began.
 */

/** @typedef {Pick<Page, "ask" | "trouble" | "emit" | "frame" | "unpack" | "onFrame" | "onLost">} Line The way to the server. */

export class Jobs {
  /** Where the job stands in the queue, while it waits. @type {Place | null} */
  place = null;
  /** Whether others asked for the same. */
  isShared = false;
  #view = Math.random().toString(36).slice(2);
  /** The request that is waiting for the server to take it. @type {object | null} */
  #asking = null;
  /** Of the job that the server has, or 0. */
  #ticket = 0;
  #chunksSeen = 0;
  #heardAt = 0;
  #notices = "";
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #watch;
  /** The server lets its newest ticket win, so requests must reach it in order. @type {Promise<unknown>} */
  #admitted = Promise.resolve();
  /** Unpacking is asynchronous, and frames must keep their order. */
  #delivered = Promise.resolve();

  /**
   * @param {Line} page
   * @param {string} name Such as "benchmark".
   * @param {import("./notice.js").Notice} status
   * @param {Listener} listener
   */
  constructor(page, name, status, listener) {
    this.page = page;
    this.name = name;
    this.status = status;
    this.listener = listener;
    page.onFrame(() => this.#receive(page.frame()));
    page.onLost(() => this.#lost());
  }

  get open() {
    return Boolean(this.#asking || this.#ticket);
  }

  /**
   * Resolves to false if it was stopped or replaced before it began. A request that the server refuses leaves the
   * running job alone.
   * @param {Json} request
   */
  async start(request) {
    const mine = {};
    this.#asking = mine;
    this.status.say("Asking the server…", null);
    const admit = () => this.page.ask("admit", { view: this.#view, request });
    const admitted = this.#admitted.then(admit, admit);
    this.#admitted = admitted;
    const ticket = await admitted.catch((error) => {
      if (this.#asking !== mine) return 0;
      this.#asking = null;
      throw error;
    });
    if (ticket) this.#end("stopped"); // on the server, the new ticket has replaced it
    if (this.#asking !== mine) return false;
    const [other] = openJobs;
    openJobs.add(this.name);
    this.#asking = null;
    this.#ticket = ticket;
    this.#chunksSeen = 0;
    this.#heardAt = performance.now();
    this.isShared = false;
    this.#notices = "";
    this.#watch = setTimeout(() => this.#checkServer(ticket), SILENCE_MILLISECONDS);
    this.status.say(other ? `Waiting for your ${other} to finish…` : "Waiting for the model…", null);
    this.listener.onBegin?.();
    this.page.emit.run_job({ view: this.#view, ticket, request });
    return true;
  }

  stop() {
    if (!this.open) return;
    this.#asking = null;
    this.#end("stopped");
    this.status.say("Stopped.");
  }

  /** Something to say for as long as this job's result is shown. @param {string} text */
  notify(text) {
    this.#notices = `${this.#notices} ${text}`.trim();
    this.status.say(this.#notices);
  }

  /** @param {"finished" | "stopped" | "failed"} how */
  #end(how, error = "") {
    const ticket = this.#ticket;
    if (!ticket) return;
    this.#ticket = 0;
    this.place = null;
    clearTimeout(this.#watch);
    openJobs.delete(this.name);
    // Withdrawing its ticket ends a job, even one that is still on its way.
    if (how !== "finished") this.page.ask("withdraw", { view: this.#view, ticket }).catch(() => {});
    if (error) this.status.fail(error);
    else if (!this.#asking) this.status.say(how === "stopped" ? "Stopped." : this.#notices);
    this.listener.onEnd?.(how);
  }

  /** @param {Json} frame */
  #receive(frame) {
    if (!this.#ticket || frame?.ticket !== this.#ticket) return;
    this.#heardAt = performance.now();
    // Gradio goes on changing the frame, so take what is new of it now.
    const fresh = { ...frame, chunks: frame.chunks.slice(this.#chunksSeen) };
    this.#chunksSeen += fresh.chunks.length;
    this.#delivered = this.#delivered.then(() => this.#deliver(fresh)).catch(reportError);
  }

  /**
   * @param {{ticket: number, chunks: string[], paced: boolean, ended: boolean, error?: string, line?: Place, shared?: {age: number}}} frame
   */
  async #deliver({ ticket, chunks, paced, ended, error, line, shared }) {
    const unpacked = await Promise.all(chunks.map(this.page.unpack)).catch(reportError);
    if (ticket !== this.#ticket) return;
    // Later events build on earlier ones, so a job cannot go on past a gap.
    if (!unpacked) return this.#end("failed", UNREADABLE);
    const events = unpacked.flat();
    this.place = line ?? null;
    if (line && openJobs.size === 1) this.status.say(placeInWords(line), null);
    if (shared && !line && !this.isShared) {
      this.isShared = true;
      this.notify(sharedInWords(shared));
    }
    for (const event of events) {
      if (event.event === "status") this.status.say(event.text, event.fraction);
      else if (event.event === "progress") this.status.say("Measuring…", event.fraction);
      else if (event.event === "notice" || event.event === "cut") this.notify(event.text);
      else if (event.event === "start") this.notify("");
    }
    if (events.length) this.listener.onEvents(events, paced);
    if (ended) this.#end(error ? "failed" : "finished", error ?? "");
  }

  async #lost() {
    const ticket = this.#ticket;
    if (!ticket) return;
    const cause = await this.page.trouble();
    await this.#delivered;
    if (ticket === this.#ticket)
      this.#end("failed", cause ?? (this.#chunksSeen ? "The connection was lost." : REFUSED));
  }

  /** @param {number} ticket */
  async #checkServer(ticket) {
    const cause = performance.now() - this.#heardAt >= SILENCE_MILLISECONDS && (await this.page.trouble());
    if (ticket !== this.#ticket) return;
    if (cause) this.#end("failed", cause);
    else this.#watch = setTimeout(() => this.#checkServer(ticket), SILENCE_MILLISECONDS);
  }
}
