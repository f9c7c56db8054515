// This answers "Would it help me?": it prices a race's calls, or an engine's own acceptance, for any model, machine,
// batch and context.
import { raceTab } from "../bridge/navigation.js";
import { fixed, shorten } from "../lib/format.js";
import { leastBy, range, throttled } from "../lib/tools.js";
import { facts } from "../state/facts.js";
import { callSeconds, costOfSetup, costs } from "../trace/cost-model.js";
import { explain } from "../trace/depths.js";
import { promptText } from "../trace/lane-index.js";
import { loopsFrom } from "../trace/loops.js";
import { assumption, pricingNotes, project, warnings, workloadsOf } from "../trace/projection.js";
import { button, choice, narration, Status, table } from "../ui/controls.js";
import { h, setChildren, setQuoted, setText } from "../ui/dom.js";
import { recall, remember } from "../ui/memory.js";
import { escaped, Plot, xy } from "../ui/plot.js";
import { FiguresForm } from "./figures-form.js";
import { PayingChart } from "./paying.js";
import { SetupControls } from "./setup.js";

/** @typedef {import("../trace/cost-model.js").Setup} Setup */
/** @typedef {import("../trace/projection.js").Workload} Workload */

// The menu of races has these two values beside the recordings' names, none of which is empty or has a space.
const OWN = "";
const FIGURES = " figures";
const SHOWS_FIGURES = "packed-ss shows own figures";
const USUAL_RECORDING = "code";
/** The chart of one call's time has a point at 1 row, and at every 8 up to 272. */
const ROW_COUNTS = range(35).map((step) => Math.max(1, 8 * step));

/** @param {number} value */
const isPowerOfTwo = (value) => Number.isInteger(Math.log2(value));

/**
 * Write the range that a projected speed may have on this machine, such as "70 to 160".
 * @param {number} speed
 * @param {Setup} setup
 */
const speedRange = (speed, { machine }) => (machine.range ?? [1]).map((share) => fixed(share * speed, 0)).join(" to ");

/**
 * Say in a few sentences which lane is best on one setup, and whether it pays.
 * @param {Workload[]} workloads
 * @param {Setup} setup
 */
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

/**
 * Say what a projection rests on. `assumed` is a clause about the acceptance.
 * @param {string} assumed
 * @param {Setup} setup
 */
export function caveat(assumed, setup) {
  const opening = `This is a projection, not a measurement. It assumes ${assumed}.`;
  return [opening, ...pricingNotes(setup, facts.planning), setup.machine.accuracy].filter(Boolean).join(" ");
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
  /** This was the visitor's race when the Lab last looked. @type {Trace | null} */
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

  /** Switch to the visitor's own race if the Race tab has a new one. */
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
      about: `${asked}${loops ? " The answer loops, which flatters speculation." : ""}`,
    };
  }

  /** Draw the results for a setup. Figures that are refused leave no earlier result on show. @param {Setup} setup */
  #show(setup) {
    const usesFigures = this.race.input.value === FIGURES;
    const trace = usesFigures ? null : this.#trace;
    if (!usesFigures && !trace) return; // The race is still loading.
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
    // A chart of every depth would be a tangle, so it has the user's own and the powers of two.
    const charted = workloads.filter((_, at) => !depths || depths[at].isOwn || isPowerOfTwo(depths[at].width));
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
