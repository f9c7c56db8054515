// Follows the frames that app/page/views.py streams to a tab, and shows their status.
import { h, setText } from "./dom.js";

export class Status {
  text = h("span");
  bar = h("progress", { max: 1, hidden: true, "aria-label": "Progress" });
  element = h("p.status", { role: "status", hidden: true }, this.text, this.bar);

  /** `fraction` shows a bar; null is one of unknown length. */
  say(text, fraction) {
    setText(this.text, text);
    this.element.hidden = !text;
    this.element.classList.remove("error");
    this.bar.hidden = fraction === undefined;
    if (typeof fraction === "number") this.bar.value = fraction;
    else this.bar.removeAttribute("value");
  }

  fail(text) {
    this.say(text);
    this.element.classList.add("error");
  }
}

function unpack(chunk) {
  const bytes = Uint8Array.from(atob(chunk), (character) => character.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).json();
}

/** Calls `onEvents` with each job's new events, and `onEnd(how)` once. Frames of an older or stopped job are dropped. */
export function followJobs({ root, frame, onFrame }, status, { onBegin, onEvents, onEnd }) {
  let [ticket, seen, open, notice] = [0, 0, false, ""];
  let delivered = Promise.resolve(); // unpacking is asynchronous, and frames must keep their order

  function end(how) {
    if (!open) return;
    open = false;
    status.say(how === "stopped" ? "Stopped." : notice);
    onEnd?.(how);
  }

  onFrame(() => {
    const latest = frame();
    if (latest?.refusal) status.fail(latest.refusal);
    if (!(latest?.ticket >= ticket)) return;
    if (latest.ticket > ticket) {
      end("stopped");
      [ticket, seen, open, notice] = [latest.ticket, 0, true, ""];
      status.say("Waiting for the model…", null);
      onBegin?.();
    }
    if (!open) return;
    const fresh = { ticket, chunks: latest.chunks.slice(seen), state: latest.state, error: latest.error };
    seen += fresh.chunks.length;
    delivered = delivered.then(() => deliver(fresh)).catch(reportError);
  });

  async function deliver({ ticket: own, chunks, state, error }) {
    const events = (await Promise.all(chunks.map(unpack))).flat();
    if (!open || own !== ticket) return;
    for (const event of events) {
      if (event.event === "status") status.say(event.text, event.fraction);
      else if (event.event === "progress") status.say("Measuring…", event.fraction);
      else if (event.event === "notice") status.say((notice = event.text));
      else if (event.event === "start") status.say(notice);
    }
    if (events.length) onEvents(events, (text) => status.say((notice = `${notice} ${text}`.trim())));
    if (state === "ended") end(error ? "failed" : "finished");
    if (error) status.fail(error);
  }

  root.addEventListener("stopped", () => end("stopped"));
  root.addEventListener("refused", () => {
    // Gradio also reports a stopped job as failed, perhaps after the next has begun, so one that waits stays open.
    if (!open) return;
    if (seen) end("failed");
    status.fail("Sorry, that did not run: the queue is full, or the server cannot be reached. Please try again in a moment. The recordings and lessons work meanwhile.");
  });
}
