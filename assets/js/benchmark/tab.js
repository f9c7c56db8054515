// The Benchmark tab shows a live run, saved results, and the paper's figures.

import { raceTab } from "../bridge/navigation.js";
import { count, shorten } from "../lib/format.js";
import { Jobs } from "../state/jobs.js";
import { button, choice, field, once, Status } from "../ui/controls.js";
import { h, setChildren, setText } from "../ui/dom.js";
import { download, downloadPage, fileButton } from "../ui/files.js";
import { recall, remember } from "../ui/memory.js";
import { PromptFile } from "./prompt-file.js";
import { measuredView, paperView } from "./results.js";

const REDRAW_MILLISECONDS = 10_000; // On a laptop, charts compete with the model that is being timed.
const UNSAVED_RUNS_KEY = "packed-ss unsaved runs";
const ABOUT =
  "The model, lanes, settings and system prompt are the Race tab's; its prompt and conversation are not used. A file may be text, CSV, TSV, Excel, Parquet, JSON or JSON Lines.";

/** @typedef {{responses: BenchmarkResponse[], view: BenchmarkView | null}} Run It has no view until results come. */

/**
 * Make the controls that run one of a benchmark's prompts again in the Race tab.
 * @param {BenchmarkView} view
 * @param {number} mostLanes
 */
function replayControl({ prompts, settings, summary }, mostLanes) {
  const ours = summary.filter((row) => row.ours);
  // A sweep can have more lanes than a race holds. Each schedule then races at its best width.
  const lanes = ours.length > mostLanes ? ours.filter((row) => row.recommended) : ours;
  const schedules = lanes.map(({ schedule, width }) => (width ? `${schedule}:${width}` : schedule));
  const names = prompts.map(({ index, text }, place) => [
    String(place),
    `${index + 1}. ${shorten(text.replace(/\s+/g, " "), 70)}`,
  ]);
  const picker = choice("Prompt", names, "0");
  function replay() {
    const { prompt, seed } = prompts[Number(picker.input.value)];
    raceTab.run({ ...settings, prompt, seed, schedules });
  }
  return [picker, button("Replay as a race", replay)];
}

class BenchmarkTab {
  #status = new Status();
  #results = h("div");
  #actions = h("div.tools");
  #warnings = h("div");
  /** This is the newest run that was made here. @type {Run} */
  #own = { responses: [], view: null };
  /** @type {Run | null} */
  #onShow = null;
  /** The responses of these runs exist nowhere else. @type {Run[]} */
  #unsaved = recall(UNSAVED_RUNS_KEY) ?? [];
  /**
   * The time left is estimated from when the first responses came, and how many they were.
   * @type {{time: number, done: number} | null}
   */
  #firstResponses = null;
  #drawnAt = 0;
  #isCountTyped = false;

  /** @param {Page} page */
  constructor(page) {
    const { sources, mostPrompts, maxFileBytes } = page.data;
    const status = this.#status;
    this.page = page;
    this.source = choice("Prompts", sources, "examples");
    const limits = { min: 1, max: mostPrompts, value: page.data.usualPrompts };
    this.count = h("input", { type: "number", ...limits, "aria-label": "How many" });
    this.file = new PromptFile(page, () => {
      this.source.input.value = "upload";
      if (!this.#isCountTyped && this.file.count) this.count.valueAsNumber = this.file.prompts.length;
    });
    this.count.addEventListener("input", () => {
      this.#isCountTyped = true;
    });
    /** @type {Jobs<BenchmarkEvent>} */
    this.jobs = new Jobs(page, "benchmark", status, {
      onBegin: () => this.#begin(),
      onEvents: (events) => this.#receive(events),
      onEnd: () => this.#end(),
    });
    const toggle = once(() => (this.jobs.open ? this.jobs.stop() : status.attempt(() => this.#run())));
    this.go = button("Run benchmark", toggle, { class: "primary" });
    /** @param {import("../ui/files.js").SentFile[]} files */
    const openSaved = async (files) => {
      this.#show(await page.ask("open_results", { files }), null);
      if (!this.jobs.open) status.say("");
    };
    const kinds = { accept: ".jsonl,.json", multiple: true, maxBytes: maxFileBytes };
    const opener = fileButton("Open saved results", "Saved results", kinds, openSaved, (error) => status.fail(error));
    const howMany = field(`How many (at most ${mostPrompts})`, this.count);
    const tools = h("div.tools", this.source, howMany, this.file.chooser, this.go, opener);
    const results = [this.#warnings, this.#actions, this.#results, paperView(page.data)];
    page.root.append(h("div.stack", tools, h("p.muted", ABOUT), this.file.element, status.element, results));
    const latest = this.#unsaved.at(-1);
    if (latest) this.#show(latest.view, latest);
    addEventListener("beforeunload", (event) => this.#unsaved.length && event.preventDefault());
  }

  async #run() {
    const source = this.source.input.value;
    if (source === "upload") await this.file.ready();
    if (source === "upload" && !this.file.count)
      throw new Error("No file of prompts has been read. Choose one, or choose other prompts.");
    const wanted = this.count.valueAsNumber || 0;
    const prompts = source === "upload" ? this.file.prompts : [];
    const began = await this.jobs.start({ settings: raceTab.settings(), source, count: wanted, prompts });
    if (began && source === "upload" && this.file.count > wanted)
      this.jobs.notify(`This run takes the first ${wanted} of the file's ${count(this.file.count, "prompt")}.`);
  }

  #begin() {
    this.#own = { responses: [], view: null };
    this.#firstResponses = null;
    this.#drawnAt = -Infinity;
    this.#show(null, this.#own);
    setText(this.go, "Stop benchmark");
  }

  /** @param {(BenchmarkEvent | StatusEvent)[]} events */
  #receive(events) {
    for (const event of events) {
      if (event.event === "responses") this.#progress(event);
      if (event.event !== "results") continue;
      this.#own.view = event.view;
      if (!this.#unsaved.includes(this.#own)) this.#unsaved.push(this.#own);
      this.#storeUnsaved();
      if (this.#onShow !== this.#own) this.#drawUnsaved();
      else if (performance.now() - this.#drawnAt > REDRAW_MILLISECONDS) this.#show(event.view, this.#own);
    }
  }

  /** @param {{responses: BenchmarkResponse[], total: number}} event */
  #progress({ responses, total }) {
    this.#own.responses.push(...responses);
    const done = this.#own.responses.length;
    this.#firstResponses ??= { time: performance.now(), done };
    const secondsEach = (performance.now() - this.#firstResponses.time) / 1000 / (done - this.#firstResponses.done);
    const left = Number.isFinite(secondsEach) ? `, about ${Math.ceil(secondsEach * (total - done))} s left` : "";
    this.#status.say(`${done} of ${total} responses${left}`, done / total);
  }

  #end() {
    setText(this.go, "Run benchmark");
    // Results that were opened meanwhile stay on show.
    if (this.#onShow === this.#own) this.#show(this.#own.view, this.#own);
    else this.#drawUnsaved();
  }

  /** Store the unsaved runs, so that they outlast a reload. */
  #storeUnsaved() {
    remember(UNSAVED_RUNS_KEY, this.#unsaved);
  }

  /** @param {Run} run */
  #forgetUnsaved(run) {
    this.#unsaved = this.#unsaved.filter((other) => other !== run);
    this.#storeUnsaved();
    this.#drawUnsaved();
  }

  #drawUnsaved() {
    const earlier = this.#unsaved.filter((run) => run !== this.#onShow);
    /** @param {Run} run */
    const entry = (run) =>
      run.view &&
      h(
        "p.status",
        `Not saved: a run of ${run.view.settings.model} on ${count(run.view.prompts.length, "prompt")}. `,
        button("Show", () => this.#show(run.view, run)),
        " ",
        button("Discard", () => this.#forgetUnsaved(run), { disabled: this.jobs.open && run === this.#own }),
      );
    setChildren(
      this.#warnings,
      earlier.map(entry),
      earlier.length < this.#unsaved.length &&
        h("p.muted", "These results exist only in this tab of the browser. “Save results.json” keeps them."),
    );
  }

  /**
   * Show some results.
   * @param {BenchmarkView | null} view
   * @param {Run | null} own This is their run, or null if they were opened from a file.
   */
  #show(view, own) {
    this.#onShow = own;
    this.#drawUnsaved();
    if (view) this.#drawnAt = performance.now();
    setChildren(this.#results, view && measuredView(view));
    setChildren(this.#actions, view && this.#actionsFor(view, own));
  }

  /** @param {BenchmarkView} view @param {Run | null} own */
  #actionsFor(view, own) {
    const saveReport = async () =>
      downloadPage("report.html", await this.page.ask("page_shell", { kind: "report" }), view);
    /** @param {Run} run */
    const saveResults = (run) => {
      download("results.json", JSON.stringify({ ...view.run, responses: run.responses }), "application/json");
      this.#forgetUnsaved(run);
    };
    return [
      own && button("Save results.json", () => saveResults(own), { title: "“Open saved results” opens it again." }),
      button("Save report.html", () => this.#status.attempt(saveReport)),
      button("Save summary.csv", () => download("summary.csv", view.csv, "text/csv")),
      replayControl(view, this.page.data.mostLanes),
    ];
  }
}

/** @param {Page} page */
export const start = (page) => new BenchmarkTab(page);
