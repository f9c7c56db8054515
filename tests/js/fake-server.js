// This stands in for app/page/job_endpoint.py. Nothing happens until the test says so, and then in any order.
import assert from "node:assert/strict";
import { PassThrough } from "node:stream";
import { gallery, recording } from "./recordings.js";

globalThis.reportError = assert.ifError;

const PAPERS_WIDTHS = { ar: null, linear: 31, quadratic: 7, packed: 31 };
const schedules = Object.entries(PAPERS_WIDTHS).map(([name, paperWidth]) => ({
  name,
  title: name,
  width: 4,
  maxWidth: 8,
  paperWidth,
}));
const model = (name, classroom) => ({
  name,
  about: "",
  classroom,
  schedules: classroom ? schedules : schedules.filter(({ name }) => name !== "linear"),
  dtypes: [],
  defaultLanes: ["ar", "packed"],
  examples: { first: `Ask ${name}` },
});
const choices = {
  models: [model("chat", false), model("classroom", true)],
  fewestRows: 4,
  most: { lanes: 8, newTokens: 99, rows: 99, temperature: 9, topK: 99, seed: 99 },
};
const recordings = Object.fromEntries(Object.keys(gallery).map((name) => [name, recording(name)]));

/** Return the events of a short recorded race, as if it answered this request. */
function eventsFor({ model: name, prompt }) {
  const { lanes, verdict, ...rest } = recordings.small;
  const messages = Array.isArray(prompt) ? prompt : undefined;
  const trace = {
    ...rest,
    model: { ...rest.model, name },
    prompt: messages?.at(-1).content ?? prompt,
    messages,
    lanes: lanes.map((lane) => ({ ...lane, steps: [], nfe: 0, tokens: [], text: "", stop_reason: null })),
  };
  const timed = lanes.flatMap(({ steps, tokens, text, stop_reason, seconds }, lane) => [
    ...steps.map((step) => [step.calls.at(-1).seconds, { event: "step", lane, step, vocabulary: {} }]),
    [seconds, { event: "finish", lane, result: { tokens, text, stop_reason } }],
  ]);
  const inOrder = timed.sort((a, b) => a[0] - b[0]).map(([, event]) => event);
  return [{ event: "start", trace }, ...inOrder, { event: "verdict", verdict }];
}

export class FakeServer {
  /** These requests are on their way. Each is a function that lets it arrive. */
  onTheirWay = [];
  /** This lists what each race that reached the queue asked for. */
  requests = [];
  #queue = [];

  page = {
    data: { choices, gallery, notices: [] },
    ask: (service, argument) => this.#later(() => this[service](argument)),
    recording: (name) => this.#later(() => recordings[name]),
    trouble: async () => null,
    runJob: ({ request }, signal) => this.#stream(request, signal),
    unpack: async (chunk) => chunk,
  };

  /** Yield a job's frames. The request and the hanging up each take their own time to arrive. */
  async *#stream(request, signal) {
    const job = { events: eventsFor(request), frames: new PassThrough({ objectMode: true }), hasHungUp: false };
    this.requests.push(request);
    signal.onabort = () => this.#later(() => Object.assign(job, { hasHungUp: true }));
    this.#later(() => this.#queue.push(job));
    yield* job.frames;
  }

  #later(answer) {
    return new Promise((arrive) => this.onTheirWay.push(arrive)).then(answer);
  }

  admit({ request }) {
    if (!(request.prompt.at(-1)?.content ?? request.prompt).trim()) throw new Error("The prompt is empty.");
  }

  /** Return a public race, a few events at a time. */
  public_race({ seen }) {
    const events = eventsFor({ model: "chat", prompt: "The room's" });
    return { name: "room", chunks: [seen ? events.slice(9) : events.slice(0, 9)], ended: seen > 0 };
  }

  open_race({ name }) {
    if (!recordings[name]) throw new Error(`${name} is not a race.`);
    return JSON.stringify(recordings[name]);
  }

  /** This counts the races that the server would go on decoding. */
  get running() {
    return this.#queue.filter(({ hasHungUp }) => !hasHungUp).length;
  }

  /** Send the first job's next events. A job whose visitor has hung up ends instead. */
  decode(events) {
    const job = this.#queue[0];
    if (!job) return;
    const chunks = job.hasHungUp ? [] : [job.events.splice(0, events)];
    const ended = job.hasHungUp || !job.events.length;
    job.frames.write({ chunks, ended });
    if (ended) this.#queue.shift().frames.end();
  }

  dropTheConnection() {
    for (const { frames } of this.#queue.splice(0)) frames.end();
  }
}

/** Return a stand-in for the browser's storage. A full one takes nothing. */
export function fakeStore(isFull = false) {
  let form = null;
  let races = [];
  let notes = {};
  return {
    form: () => structuredClone(form),
    keepForm(kept) {
      if (!isFull) form = kept;
    },
    notes: () => structuredClone(notes),
    keepNotes(kept) {
      notes = kept;
    },
    races: async () => races,
    async keepRace(race) {
      if (!isFull) races.push(race);
      return !isFull;
    },
    dropRacesBefore(id) {
      races = races.filter((race) => race.id >= id);
    },
    clear() {
      form = null;
      races = [];
    },
  };
}
