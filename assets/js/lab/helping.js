// "Would it help me?" A race's calls, or an engine's own acceptance, priced for a model, machine, batch and context.
import { raceTab } from "../bridge/navigation.js";
import { fixed, shorten } from "../lib/format.js";
import { leastBy, range, throttled } from "../lib/tools.js";
import { facts } from "../state/facts.js";
import { callSeconds, costOfSetup, costs } from "../trace/cost-model.js";
import { explain } from "../trace/depths.js";
import { loopsFrom } from "../trace/doubts.js";
import { promptText } from "../trace/lane-index.js";
import { assumption, project, warnings, workloadsOf } from "../trace/projection.js";
import { button, choice, narration, Status, table } from "../ui/controls.js";
import { h, setChildren, setQuoted, setText } from "../ui/dom.js";
import { recall, remember } from "../ui/memory.js";
import { escaped, Plot, xy } from "../ui/plot.js";
import { FiguresForm } from "./figures-form.js";
import { PayingChart } from "./paying.js";
import { SetupControls } from "./setup.js";

/** @typedef {import("../trace/cost-model.js").Setup} Setup */
/** @typedef {import("../trace/projection.js").Workload} Workload */

const OWN = "";
const FIGURES = " figures"; // no recording's name has a space
const SHOWS_FIGURES = "packed-ss shows own figures";
const USUAL_RECORDING = "code";
const ROW_COUNTS = range(35).map((step) => Math.max(1, 8 * step));

/** @param {number} speed @param {Setup} setup */
const speedRange = (speed, { machine }) => (machine.range ?? [1]).map((share) => fixed(share * speed, 0)).join(" to ");

/** The best lane at one point, in a few sentences. @param {Workload[]} workloads @param {Setup} setup */
export function advice(workloads, setup) {
  const drafting = workloads.filter(({ lane }) => lane.kind === "speculative");
  if (!drafting.length) return "This race has no lane that drafts past its prompt. Choose another.";
  const points = project(drafting, setup);
  const where = `At batch ${fixed(setup.batch, 0)} and context ${fixed(setup.context, 0)}`;
  const fitting = points.filter(({ fits }) => fits);
  if (!fitting.length) return [`${where}, no lane that drafts can be run.`, ...warnings(drafting, setup)].join(" ");
  const best = leastBy(fitting, (point) => -point.overPlain);
  const { lane, overPlain, tokensPerSecond } = best;
  const speed = `${fixed(overPlain, 2)}× as fast as plain decoding, at ${speedRange(tokensPerSecond, setup)} tokens/s in all`;
  const verdict =
    overPlain > 1
      ? `${where}, the best is ${lane.label}, which would be ${speed}.`
      : `${where}, none would pay. The best, ${lane.label}, would be ${speed}.`;
  return [verdict, ...warnings([drafting[points.indexOf(best)]], setup)].join(" ");
}

/** @param {string} assumed @param {Setup} setup */
export function caveat(assumed, { machine, size, planningMs }) {
  const source = planningMs === facts.planning.ms ? `, which is ${facts.planning.source}` : "";
  return [
    `This is a projection, not a measurement. It assumes ${assumed}.`,
    `A lane that drafts pays ${planningMs} ms a call for planning${source}.`,
    size.weight_bits && `Its weights are priced at ${size.weight_bits} bits, as its quantization_config says.`,
    size.experts && "Each row is taken to choose its experts evenly.",
    machine.accuracy,
  ]
    .filter(Boolean)
    .join(" ");
}

export class HelpLab {
  #charts = [new PayingChart("batch"), new PayingChart("context")];
  #rows = new Plot("The time of one call against its rows");
  #advice = narration();
  #raced = h("span.muted");
  #caveat = h("p.muted");
  #status = new Status();
  /** @type {Trace | null} */
  #trace = null;
  /** The visitor's race when the Lab last looked. @type {Trace | null} */
  #lastOwn = null;
  #widths = h("div");
  #results = h("div.stack");
  #draw = throttled(() => this.#status.attempt(() => this.#show(this.controls.setup)), 60);
  #figures = new FiguresForm(this.#draw);

  /** @param {Page} page */
  constructor(page) {
    this.page = page;
    this.controls = new SetupControls(page, this.#draw);
    const recordings = Object.entries(page.data.gallery).map(([name, { title }]) => [name, title]);
    const own = { [OWN]: "Yours, from the Race tab", [FIGURES]: "Why is mine slower? My own engine's figures" };
    const sources = [...Object.entries(own), ...recordings];
    this.race = choice("Race", sources, recall(SHOWS_FIGURES) ? FIGURES : USUAL_RECORDING, () => this.#load());
    const replay = () => raceTab.replayAt(costOfSetup(this.controls.setup), this.race.input.value);
    this.watch = button("Watch the race on this setup", replay);
    const plots = h("div.figures-grid", ...[...this.#charts, this.#rows].map(({ element }) => element));
    this.#results.append(this.#advice, this.#widths, plots, this.#caveat, h("div.tools", this.watch));
    const inputs = [h("div.tools", this.race, this.#raced), this.#figures.element, this.controls.element];
    this.element = h("div.stack", inputs, this.#status.element, this.#results);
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
    if (input.value !== FIGURES) input.value = own ? OWN : input.value || USUAL_RECORDING;
    this.#load();
  }

  #load() {
    const name = this.race.input.value;
    this.#figures.element.hidden = name !== FIGURES;
    remember(SHOWS_FIGURES, name === FIGURES);
    this.watch.hidden = name === FIGURES;
    if (name === FIGURES) return this.#draw();
    return this.#status.attempt(async () => {
      const trace = name === OWN ? this.#lastOwn : await this.page.recording(name);
      if (name !== this.race.input.value) return;
      this.#trace = trace;
      this.#draw();
    });
  }

  /** @param {Trace} trace */
  #ofRace(trace) {
    const loops = trace.lanes.some(({ tokens }) => loopsFrom(tokens) !== null);
    const asked = `${trace.model.name}, asked “${shorten(promptText(trace), 70)}”`;
    return {
      depths: null,
      workloads: workloadsOf(trace),
      about: `${asked}${loops ? " The answer loops, which flatters guessing." : ""}`,
    };
  }

  /** Figures that are refused leave no earlier result on show. @param {Setup} setup */
  #show(setup) {
    const trace = this.race.input.value === FIGURES ? undefined : this.#trace;
    if (trace === null) return;
    this.#results.hidden = true;
    const { depths, workloads, about } = trace ? this.#ofRace(trace) : this.#figures.read();
    this.#results.hidden = false;
    const assumed = trace
      ? assumption(trace)
      : "that your acceptance and your draft's cost hold at every width, batch and context";
    const rows = project(workloads, setup).map(({ lane, overPlain, tokensPerSecond, fits }) => [
      lane.label,
      `${fixed(overPlain, 2)}×`,
      speedRange(tokensPerSecond, setup),
      fits ? "yes" : "no",
    ]);
    setQuoted(this.#raced, about);
    setText(this.#advice, depths ? explain(depths, workloads, setup) : advice(workloads, setup));
    setChildren(
      this.#widths,
      table([trace ? "Lane" : "Width", "Over plain decoding", "Tokens/s", "Fits in memory"], rows),
    );
    setText(this.#caveat, `${caveat(assumed, setup)} The hardware's figures are from ${this.controls.source}.`);
    // A chart of every depth would be a tangle, so it has the user's own and those that double.
    const charted = workloads.filter((_, at) => !depths || depths[at].isOwn || Math.log2(depths[at].width) % 1 === 0);
    for (const chart of this.#charts) chart.show(charted, setup);
    const curve = xy(ROW_COUNTS.map((rows) => [rows, 1000 * callSeconds(setup, rows)]));
    this.#rows.draw((colour) => {
      const marker = { color: colour("ink"), size: 9, symbol: "circle-open", line: { width: 2 } };
      return {
        data: [
          {
            name: `Projected: ${escaped(costOfSetup(setup).name)}`,
            ...curve,
            mode: "lines",
            line: { color: marker.color },
          },
          { name: "The paper's A100: eager, batch 1", ...xy(costs.paper.points), mode: "markers", marker },
        ],
        xaxis: { title: "rows for each answer" },
        yaxis: { title: "ms a call", rangemode: "tozero" },
      };
    });
  }
}
