// Run a tab's jobs in the server's queue, one at a time, and follow the frames of app/page/job_endpoint.py.

import { count } from "../lib/format.js";

const SILENCE_MILLISECONDS = 60_000; // The server sends a frame each second, so by now the connection is dead.
const UNREADABLE = "The browser could not read part of the server's answer. Try again.";
const REFUSED = "Sorry, that did not run: the server has too many visitors. The recordings and lessons work meanwhile.";
/** This names the visitor to the server, which shares its queue fairly between visitors. */
const VISITOR = Math.random().toString(36).slice(2);

/** @param {number} seconds */
const roughly = (seconds) =>
  seconds < 90 ? `${Math.max(5, 5 * Math.round(seconds / 5))} s` : count(Math.round(seconds / 60), "minute");

/** @param {Place} waiting */
const placeInWords = ({ place, seconds }) =>
  `You are ${place === 1 ? "next" : `number ${place}`} in the queue: about ${roughly(seconds)}. ` +
  "You keep your place while you watch another race.";

/** @param {{age: number}} shared */
const sharedInWords = ({ age }) =>
  age
    ? `This race is shared: the model is busy, and it ran this very race ${roughly(age)} ago.`
    : "This race is shared: others asked for the same prompt and settings, so it runs once for all.";

/**
 * These are the names of this browser tab's open jobs, so that one can say that it waits for another.
 * @type {Set<string>}
 */
const openJobs = new Set();

/**
 * @typedef {object} Place A place says where a job stands in the queue.
 * @property {number} place The next job to run has place 1.
 * @property {number} seconds The server expects the wait to last this long.
 * @property {boolean} canWatch This is true if there is a public race to watch meanwhile.
 */

/**
 * @template OwnEvent
 * @typedef {object} Listener
 * @property {() => void} [onBegin]
 * @property {(events: (OwnEvent | StatusEvent)[], paced: boolean) => void} onEvents
 * @property {(how: "finished" | "stopped" | "failed") => void} [onEnd] It is called once for each job that began.
 */

/**
 * @typedef {object} Frame A frame is one message of a job's stream.
 * @property {string[]} chunks They hold the events that are new since the last frame, compressed.
 * @property {boolean} ended
 * @property {boolean} [paced] This is true if the model rests after each frame, so that this browser can draw.
 * @property {string} [error]
 * @property {Place} [waiting]
 * @property {{age: number}} [shared] This is set if one run serves several visitors. Its age is in seconds.
 */

/** @typedef {Pick<Page, "ask" | "trouble" | "runJob" | "unpack">} Server */

/**
 * This runs one tab's jobs, and reports on them in its line of status.
 * @template [OwnEvent=Json] These are the events that only this tab's kind of job sends.
 */
export class Jobs {
  /** This says where the job stands in the queue, while it waits. @type {Place | null} */
  place = null;
  /** This is true if other visitors asked for the same job. */
  isShared = false;
  /** This is the job that the server is still checking. @type {AbortController | null} */
  #asking = null;
  /**
   * This is the job that the server has admitted. Aborting it closes its connection, which stops it.
   * @type {AbortController | null}
   */
  #running = null;
  #notices = "";
  /** This timer gives the job up if no frame comes. @type {ReturnType<typeof setTimeout> | undefined} */
  #silence;

  /**
   * @param {Server} page
   * @param {string} name It names this kind of job in a sentence, as "benchmark" does.
   * @param {import("./notice.js").Notice} status
   * @param {Listener<OwnEvent>} listener
   */
  constructor(page, name, status, listener) {
    this.page = page;
    this.name = name;
    this.status = status;
    this.listener = listener;
  }

  /** A job is open from when it is asked for until it ends. */
  get open() {
    return Boolean(this.#asking || this.#running);
  }

  /**
   * Ask for a job, in place of the one that is running. Resolve to false if it was stopped or replaced before it began.
   * A request that the server refuses leaves the running job alone.
   * @param {object} request
   */
  async start(request) {
    const job = new AbortController();
    const asked = { visitor: VISITOR, request };
    this.#asking = job;
    this.status.say("Asking the server…", null);
    await this.page.ask("admit", asked).catch((error) => {
      if (this.#asking !== job) return;
      this.#asking = null;
      throw error;
    });
    if (this.#asking !== job) return false;
    this.#end("stopped");
    const [otherJob] = openJobs;
    openJobs.add(this.name);
    this.#asking = null;
    this.#running = job;
    this.isShared = false;
    this.#notices = "";
    this.status.say(otherJob ? `Waiting for your ${otherJob} to finish…` : "Waiting for the model…", null);
    this.listener.onBegin?.();
    this.#follow(job, asked);
    return true;
  }

  stop() {
    if (!this.open) return;
    this.#asking = null;
    this.#end("stopped");
    this.status.say("Stopped.");
  }

  /** Add a sentence that stays for as long as this job's result is shown. @param {string} text */
  notify(text) {
    this.#notices = `${this.#notices} ${text}`.trim();
    this.status.say(this.#notices);
  }

  /** @param {"finished" | "stopped" | "failed"} how */
  #end(how, error = "") {
    if (!this.#running) return;
    if (how !== "finished") this.#running.abort();
    this.#running = null;
    this.place = null;
    clearTimeout(this.#silence);
    openJobs.delete(this.name);
    if (error) this.status.fail(error);
    else if (!this.#asking) this.status.say(how === "stopped" ? "Stopped." : this.#notices);
    this.listener.onEnd?.(how);
  }

  /**
   * Read the job's frames until its stream closes, and report a failure if the job had not ended by then.
   * @param {AbortController} job
   * @param {object} asked
   */
  async #follow(job, asked) {
    let hasBegun = false;
    const expectAFrame = () => {
      clearTimeout(this.#silence);
      this.#silence = setTimeout(() => job.abort(), SILENCE_MILLISECONDS);
    };
    expectAFrame();
    try {
      for await (const frame of this.page.runJob(asked, job.signal)) {
        if (job !== this.#running) continue;
        hasBegun = true;
        expectAFrame();
        await this.#receive(job, frame).catch(reportError);
      }
    } catch {
      // A connection that broke is explained below, like one that was closed too early.
    }
    if (job !== this.#running) return;
    const cause = await this.page.trouble();
    if (job === this.#running) this.#end("failed", cause ?? (hasBegun ? "The connection was lost." : REFUSED));
  }

  /** @param {AbortController} job @param {Frame} frame */
  async #receive(job, { chunks, paced = false, ended, error, waiting, shared }) {
    const unpacked = await Promise.all(chunks.map(this.page.unpack)).catch(reportError);
    if (job !== this.#running) return;
    // Later events build on earlier ones, so a job cannot go on past a gap.
    if (!unpacked) return this.#end("failed", UNREADABLE);
    const events = unpacked.flat();
    this.place = waiting ?? null;
    if (waiting && openJobs.size === 1) this.status.say(placeInWords(waiting), null);
    if (shared && !waiting && !this.isShared) {
      this.isShared = true;
      this.notify(sharedInWords(shared));
    }
    for (const event of events) this.#report(event);
    if (events.length) this.listener.onEvents(events, paced);
    if (ended) this.#end(error ? "failed" : "finished", error ?? "");
  }

  /**
   * Show an event in the line of status, if it is of a kind that belongs there.
   * @param {StatusEvent | RaceEvent} event
   */
  #report(event) {
    if (event.event === "status") this.status.say(event.text, event.fraction);
    else if (event.event === "progress") this.status.say("Measuring…", event.fraction);
    else if (event.event === "notice" || event.event === "cut") this.notify(event.text);
    else if (event.event === "start") this.notify(""); // The words about waiting give way to the notices alone.
  }
}
