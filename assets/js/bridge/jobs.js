// Runs a view's jobs in the server's queue, one at a time, and follows the frames that app/page/views.py streams.

const SILENCE_MILLISECONDS = 3000; // after this long without a frame, ask whether the server is still there
const REFUSED =
  "Sorry, that did not run: the queue is full, or you have too many jobs waiting. Please try again in a moment. " +
  "The recordings and lessons work meanwhile.";

/** The names of the jobs that this browser tab has open, so that one can say that it waits for another. @type {Set<string>} */
const openJobs = new Set();

/** @param {string} chunk @returns {Promise<Json[]>} */
function unpack(chunk) {
  const bytes = Uint8Array.from(atob(chunk), (character) => character.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).json();
}

/**
 * @typedef {object} Listener
 * @property {() => void} [onBegin]
 * @property {(events: Json[], paced: boolean) => void} onEvents
 * @property {(how: "finished" | "stopped" | "failed") => void} [onEnd] Called once for each job that began.
 */

export class Jobs {
  open = false;
  #view = Math.random().toString(36).slice(2);
  #ticket = 0;
  #chunksSeen = 0;
  #heardAt = 0;
  #notices = "";
  /** Unpacking is asynchronous, and frames must keep their order. */
  #delivered = Promise.resolve();

  /**
   * @param {Page} page
   * @param {string} name Such as "benchmark".
   * @param {import("../ui/controls.js").Status} status
   * @param {Listener} listener
   */
  constructor(page, name, status, listener) {
    this.page = page;
    this.name = name;
    this.status = status;
    this.listener = listener;
    page.onFrame(() => this.#receive(page.frame()));
    page.root.addEventListener("lost", () => this.#lost());
    setInterval(() => this.#checkServer(), SILENCE_MILLISECONDS);
  }

  /** A request that the server refuses leaves the running job alone. @param {Json} request */
  async start(request) {
    const ticket = await this.page.ask("admit", { view: this.#view, request });
    if (ticket < this.#ticket) return;
    this.#end("stopped");
    const [other] = openJobs;
    this.status.say(other ? `Waiting for your ${other} to finish…` : "Waiting for the model…", null);
    openJobs.add(this.name);
    this.open = true;
    this.#ticket = ticket;
    this.#chunksSeen = 0;
    this.#heardAt = performance.now();
    this.#notices = "";
    this.listener.onBegin?.();
    this.page.emit.run_job({ view: this.#view, ticket, request });
  }

  stop() {
    if (this.open) this.page.emit.stop_job();
    this.#end("stopped");
  }

  /** Something to say for as long as this job's result is shown. @param {string} text */
  notify(text) {
    this.#notices = `${this.#notices} ${text}`.trim();
    this.status.say(this.#notices);
  }

  /** @param {"finished" | "stopped" | "failed"} how */
  #end(how, error = "") {
    if (!this.open) return;
    this.open = false;
    openJobs.delete(this.name);
    if (error) this.status.fail(error);
    else this.status.say(how === "stopped" ? "Stopped." : this.#notices);
    this.listener.onEnd?.(how);
  }

  /** @param {Json} frame */
  #receive(frame) {
    if (!this.open || frame?.ticket !== this.#ticket) return;
    this.#heardAt = performance.now();
    // Gradio goes on changing the frame, so take what is new of it now.
    const fresh = { ...frame, chunks: frame.chunks.slice(this.#chunksSeen) };
    this.#chunksSeen += fresh.chunks.length;
    this.#delivered = this.#delivered.then(() => this.#deliver(fresh)).catch(reportError);
  }

  /** @param {{ticket: number, chunks: string[], paced: boolean, ended: boolean, error: string | null}} frame */
  async #deliver({ ticket, chunks, paced, ended, error }) {
    const events = (await Promise.all(chunks.map(unpack))).flat();
    if (!this.open || ticket !== this.#ticket) return;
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
    if (!this.open) return;
    const cause = await this.page.trouble();
    await this.#delivered;
    if (ticket === this.#ticket)
      this.#end("failed", cause ?? (this.#chunksSeen ? "The connection was lost." : REFUSED));
  }

  async #checkServer() {
    if (!this.open || performance.now() - this.#heardAt < SILENCE_MILLISECONDS) return;
    const cause = await this.page.trouble();
    if (cause) this.#end("failed", cause);
  }
}
