// This shows which schedule wins, for any cost of a call and any drafter. Calls and rows come from the real schedules.
import { raceTab } from "../bridge/navigation.js";
import { fixed, percent } from "../lib/format.js";
import { leastBy, range, sum, throttled } from "../lib/tools.js";
import { costs, fitLine, millisecondsAt } from "../trace/cost-model.js";
import { button, checkbox, slider } from "../ui/controls.js";
import { h, setText } from "../ui/dom.js";
import { laneStyle, Plot } from "../ui/plot.js";
import { explained } from "../ui/tips.js";

/** @typedef {import("../trace/cost-model.js").Points} Points */
/**
 * @typedef {object} Simulation This records how the real schedules fared with a simulated drafter.
 * @property {LaneDescription[]} lanes
 * @property {number[]} qualities
 * @property {number[]} widths
 * @property {Record<string, [calls: number, rows: number][]>[]} costs A token took this much, by quality, lane and width.
 */

// These limits are powers of ten. The map of delta / tau grows beyond its usual range to reach the sliders.
const TAU = { min: -1, max: 3 };
const DELTA = { min: -3, max: 2 };
const USUAL_SHARES = { min: -3.3, max: 0 };
/** The map has this many columns for each power of ten. */
const COLUMNS_A_DECADE = 10;
/** A name this near to the map's edge, in powers of ten, is anchored there so that it stays inside. */
const NEAR_EDGE = 0.4;
const USUAL_QUALITY = 0.85;
const PAPER_LANES = ["ar", "linear", "quadratic", "packed"];
const ABOUT =
  "Quality is the share of tokens that a {drafter} can foresee. The others are surprises, and until the drafter has " +
  "seen one, half of what follows it is wrong too. Foresight also fades with distance. The text never repeats itself, so " +
  "nothing is won by copying. Packed-Tree gets the {rows} that Packed-SS uses at the same {W}.";

/** Return the cost at a slider's power of ten, to two figures. @param {number} power */
const milliseconds = (power) => Number((10 ** power).toPrecision(2));

/**
 * Return the curve of cost tau + delta * rows.
 * @param {number} tau
 * @param {number} delta
 * @returns {Points}
 */
const straight = (tau, delta) => [
  [0, tau],
  [1, tau + delta],
];

/**
 * Return the tokens a second at each width.
 * @param {[number, number][]} perToken
 * @param {number} tau
 * @param {number} delta
 */
const speeds = (perToken, tau, delta) =>
  perToken.map(([calls, rows]) => 1000 / (calls * millisecondsAt(straight(tau, delta), rows / calls)));

/**
 * Return the cell nearest the middle of each region of the map, where its winner's name goes.
 * @param {number[][]} winners
 * @param {number[]} shares
 */
function regionCentres(winners, shares) {
  const cells = winners.flatMap((row, y) => row.map((winner, column) => ({ winner, x: shares[column], y })));
  return [...Map.groupBy(cells, (cell) => cell.winner).values()].map((own) => {
    const x = sum(own.map((cell) => cell.x)) / own.length;
    const y = sum(own.map((cell) => cell.y)) / own.length;
    // A unit of x is a whole power of ten, so it weighs more than a unit of y, which is one row.
    return leastBy(own, (cell) => Math.hypot(3 * (cell.x - x), cell.y - y));
  });
}

export class CostLab {
  #curves = new Plot("Throughput against W (simulated)");
  #map = new Plot("Who wins, at its best W (simulated)");
  #note = h("p.muted");
  #draw = throttled(() => {
    this.#curves.draw((colour) => this.#curvesFigure(colour));
    this.#map.draw((colour) => this.#mapFigure(colour));
  }, 60);

  /** @param {Simulation} simulation @param {() => void} measure */
  constructor(simulation, measure) {
    const { qualities } = simulation;
    this.simulation = simulation;
    this.tau = this.#costSlider("Fixed cost τ", TAU);
    this.delta = this.#costSlider("Cost of a row δ", DELTA);
    const format = (/** @type {number} */ level) => percent(qualities[level]);
    const levels = { min: 0, max: qualities.length - 1, value: qualities.indexOf(USUAL_QUALITY), format };
    this.quality = slider("Drafter quality", levels, this.#draw);
    this.withTree = checkbox("Add Packed-Tree", false, this.#draw);
    this.element = h(
      "div.stack",
      h("div.tools", this.tau, this.delta, this.quality, this.withTree),
      h(
        "div.tools",
        button("Preset: the paper's A100", () => this.#usePaper()),
        button("Preset: measure this machine", measure),
        button("Replay the race at this cost", () => raceTab.replayAt(this.#cost())),
      ),
      h("div.figures-grid", this.#curves.element, this.#map.element),
      this.#note,
      h("p.muted", explained(ABOUT)),
    );
    this.#usePaper();
  }

  /** @param {{points: Points, model: Trace["model"], busy: boolean}} measurement */
  useMeasurement({ points, model, busy }) {
    const spoiled = busy ? " Other programs were using the processor, so do not trust it." : "";
    const about = `Measured just now: ${model.name} on ${model.hardware}, ${model.dtype}, ${model.mode}.${spoiled}`;
    this.#preset(points, about);
  }

  #usePaper() {
    this.#preset(costs.paper.points, "The authors' width probe of Nemotron 8B on an A100 is flat and then rises.");
  }

  /**
   * Return a slider over powers of ten.
   * @param {string} label
   * @param {typeof TAU} limits
   */
  #costSlider(label, limits) {
    const format = (/** @type {number} */ power) => `${milliseconds(power)} ms`;
    return slider(label, { ...limits, step: 0.01, value: 0, format }, () => this.#draw());
  }

  /** The sliders are the only record of the costs, rounded as they show them, whether a preset or a person set them. */
  get #line() {
    return { tau: milliseconds(this.tau.input.valueAsNumber), delta: milliseconds(this.delta.input.valueAsNumber) };
  }

  /** @returns {Cost} */
  #cost() {
    const { tau, delta } = this.#line;
    const about = "Each call costs τ, and δ for each of its rows.";
    return { name: `τ = ${tau} ms and δ = ${delta} ms`, about, points: straight(tau, delta) };
  }

  /**
   * Set the sliders to the line that best fits these measured points.
   * @param {Points} points
   * @param {string} about
   */
  #preset(points, about) {
    const { tau, delta, worstError } = fitLine(points);
    this.tau.set(Math.log10(tau));
    this.delta.set(Math.max(DELTA.min, Math.log10(delta)));
    const line = `τ = ${fixed(tau, 2)} ms and δ = ${fixed(delta, 3)} ms`;
    setText(this.#note, `${about} The line that fits it best is ${line}, and misses by up to ${percent(worstError)}.`);
    this.#draw();
  }

  #lanes() {
    return this.simulation.lanes.filter(({ key }) => this.withTree.input.checked || PAPER_LANES.includes(key));
  }

  /** @param {Palette} colour */
  #curvesFigure(colour) {
    const { widths, costs: perToken } = this.simulation;
    return {
      data: this.#lanes().map((lane) => ({
        ...laneStyle(lane, colour),
        x: widths,
        y: speeds(perToken[this.quality.input.valueAsNumber][lane.key], this.#line.tau, this.#line.delta),
        hovertemplate: "W = %{x}: %{y:.0f} tokens/s",
      })),
      xaxis: { title: "W" },
      yaxis: { title: "tokens/s", rangemode: "tozero" },
    };
  }

  /** @param {Palette} colour */
  #mapFigure(colour) {
    const { qualities, costs: perToken } = this.simulation;
    const lanes = this.#lanes();
    const { tau, delta } = this.#line;
    // One column lies exactly under the ring, so the map and the curves beside it name the same winner.
    const here = Math.log10(delta / tau);
    const [before, after] = [here - USUAL_SHARES.min, USUAL_SHARES.max - here].map((gap) =>
      Math.max(0, Math.ceil(COLUMNS_A_DECADE * gap)),
    );
    const shares = range(before + 1 + after).map((column) => here + (column - before) / COLUMNS_A_DECADE);
    const [left, right] = [shares[0], shares[shares.length - 1]];
    /** Return the index of the fastest lane. @param {Simulation["costs"][number]} level @param {number} power */
    function winnerAt(level, power) {
      const bestSpeeds = lanes.map(({ key }) => Math.max(...speeds(level[key], tau, tau * 10 ** power)));
      return bestSpeeds.indexOf(Math.max(...bestSpeeds));
    }
    const winners = perToken.map((level) => shares.map((power) => winnerAt(level, power)));
    const names = regionCentres(winners, shares).map(({ winner, x, y }) => {
      let xanchor = "center";
      if (x > right - NEAR_EDGE) xanchor = "right";
      else if (x < left + NEAR_EDGE) xanchor = "left";
      return { x, y, xanchor, text: lanes[winner].label, showarrow: false, bgcolor: colour("card") };
    });
    const regions = {
      type: "heatmap",
      z: winners,
      x: shares,
      zmin: -0.5,
      zmax: lanes.length - 0.5,
      showscale: false,
      text: winners.map((row) => row.map((winner) => lanes[winner].label)),
      hoverinfo: "text",
      colorscale: lanes.flatMap((lane, i) => [i, i + 1].map((edge) => [edge / lanes.length, colour(lane.colour)])),
    };
    const powers = range(10).map((power) => power - 6);
    const ring = { size: 14, color: colour("card"), line: { color: colour("ink"), width: 3 } };
    const y = [this.quality.input.valueAsNumber];
    return {
      data: [regions, { x: [here], y, mode: "markers", marker: ring, hoverinfo: "skip", cliponaxis: false }],
      annotations: names,
      xaxis: {
        title: "a row's cost, δ / τ (the ring is your sliders)",
        tickvals: powers,
        ticktext: powers.map((power) => String(Number(`1e${power}`))),
        range: [left - 0.05, right + 0.05],
      },
      yaxis: { title: "drafter quality", tickvals: range(qualities.length), ticktext: qualities.map(percent) },
    };
  }
}
