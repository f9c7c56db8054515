// "Would it help me?" A real race's calls, priced for another model, machine, batch and context.
import { raceTab } from "../bridge/navigation.js";
import { fixed, megabytes, shorten } from "../lib/format.js";
import { leastBy, range, throttled } from "../lib/tools.js";
import { bytesNeeded, callSeconds, costOfSetup, costs } from "../trace/cost-model.js";
import { loopsFrom } from "../trace/doubts.js";
import { promptText } from "../trace/lane-index.js";
import { assumption, project, workloadsOf } from "../trace/projection.js";
import { button, choice, Status } from "../ui/controls.js";
import { h, setQuoted, setText } from "../ui/dom.js";
import { escaped, Plot } from "../ui/plot.js";
import { PayingChart } from "./paying.js";
import { SetupControls } from "./setup.js";

/** @typedef {import("../trace/cost-model.js").Setup} Setup */

const OWN = "";
const USUAL_RECORDING = "code";
const ROW_COUNTS = range(35).map((step) => Math.max(1, 8 * step));

/** The best lane at one point, in a sentence. @param {Trace} trace @param {Setup} setup */
export function advice(trace, setup) {
  const points = project(workloadsOf(trace), trace.model, setup).filter(({ lane }) => lane.kind === "speculative");
  if (!points.length) return "This race has no lane that drafts past its prompt. Choose another.";
  const { lane, overPlain, tokensPerSecond, fits } = leastBy(points, (point) => -point.overPlain);
  const speed = `${fixed(overPlain, 2)}× as fast as plain decoding, at ${fixed(tokensPerSecond, 0)} tokens/s in all`;
  const where = `At batch ${fixed(setup.batch, 0)} and context ${fixed(setup.context, 0)}`;
  const verdict =
    overPlain > 1
      ? `${where}, ${lane.label} would be ${speed}.`
      : `${where}, no lane would pay. The best, ${lane.label}, would be ${speed}.`;
  const memory = `But it does not fit in this hardware's memory: it needs ${megabytes(bytesNeeded(setup, 1))} or more.`;
  const looping = loopsFrom(lane.tokens) !== null && "This answer loops, which flatters it.";
  return [verdict, !fits && memory, looping].filter(Boolean).join(" ");
}

/** @param {Trace} trace @param {Setup} setup */
export const caveat = (trace, { machine }) =>
  `This is a projection, not a measurement. It assumes ${assumption(trace)}. ${machine.accuracy}`;

export class HelpLab {
  #charts = [new PayingChart("batch"), new PayingChart("context")];
  #rows = new Plot("The time of one call against its rows", "result");
  #advice = h("p.narration", { "aria-live": "polite" });
  #raced = h("span.muted");
  #caveat = h("p.muted");
  #status = new Status();
  /** @type {Trace | null} */
  #trace = null;
  /** The visitor's race when the Lab last looked. @type {Trace | null} */
  #lastOwn = null;
  #draw = throttled(() => this.#trace && this.#show(this.#trace, this.controls.setup), 60);

  /** @param {Page} page */
  constructor(page) {
    this.page = page;
    this.controls = new SetupControls(page.data.machineRule, this.#draw);
    /** @type {[string, string][]} */
    const recordings = Object.entries(page.data.gallery).map(([name, { title }]) => [name, title]);
    this.race = choice("Race", [[OWN, "Yours, from the Race tab"], ...recordings], USUAL_RECORDING, () => this.#load());
    const replay = () => raceTab.replayAt(costOfSetup(this.controls.setup), this.race.input.value);
    this.element = h(
      "div.stack",
      {},
      h("div.tools", {}, this.race, this.#raced),
      this.controls.element,
      this.#status.element,
      this.#advice,
      h(
        "div.figures-grid",
        {},
        [...this.#charts, this.#rows].map(({ element }) => element),
      ),
      this.#caveat,
      h("div.tools", {}, button("Watch the race on this setup", replay)),
    );
    // The Race tab may have a new race by the time that this is seen again.
    new IntersectionObserver(() => this.#followOwnRace()).observe(this.element);
    this.#followOwnRace();
  }

  #followOwnRace() {
    const own = raceTab.ownRace();
    if (this.#trace && own === this.#lastOwn) return;
    this.#lastOwn = own;
    const { input } = this.race;
    input.options[0].disabled = !own;
    input.value = own ? OWN : input.value || USUAL_RECORDING;
    this.#load();
  }

  #load() {
    const name = this.race.input.value;
    return this.#status.attempt(async () => {
      const trace = name === OWN ? this.#lastOwn : await this.page.recording(name);
      if (name !== this.race.input.value) return;
      this.#trace = trace;
      this.#draw();
    });
  }

  /** @param {Trace} trace @param {Setup} setup */
  #show(trace, setup) {
    setQuoted(this.#raced, `${trace.model.name}, asked “${shorten(promptText(trace), 70)}”`);
    setText(this.#advice, advice(trace, setup));
    setText(this.#caveat, `${caveat(trace, setup)} The hardware's figures are from ${this.controls.source}.`);
    for (const chart of this.#charts) chart.show(trace, setup);
    const { points } = costs.paper;
    this.#rows.draw((colour) => ({
      data: [
        {
          name: `Projected: ${escaped(costOfSetup(setup).name)}`,
          x: ROW_COUNTS,
          y: ROW_COUNTS.map((rows) => 1000 * callSeconds(setup, rows)),
          mode: "lines",
          line: { color: colour("ink") },
        },
        {
          name: "The paper's A100: eager, batch 1",
          x: points.map(([rows]) => rows),
          y: points.map(([, milliseconds]) => milliseconds),
          mode: "markers",
          marker: { color: colour("ink"), size: 9, symbol: "circle-open", line: { width: 2 } },
        },
      ],
      layout: {
        showlegend: true,
        xaxis: { title: "rows for each answer" },
        yaxis: { title: "ms a call", rangemode: "tozero" },
      },
    }));
  }
}
