// The four live charts. Plotly redraws only when data arrives; the playhead merely moves a clip over each line.
import { h, svg, throttled } from "./dom.js";
import { laneLine, Plot } from "./plot.js";
import { TITLES } from "./words.js";

const LIVE_REDRAW_MILLISECONDS = 500;
const timeTitle = (clock) => (clock === "projected" ? "projected seconds" : "seconds");
let clipsMade = 0;

/** For each chart, a lane's point after a call; null leaves that call out. */
const CHARTS = [
  { title: "Tokens against time", x: timeTitle, y: "tokens", point: (call, seconds) => [seconds, call.tokens], shape: "hv" },
  { title: "Tokens against NFE", x: () => "model calls (NFE)", y: "tokens", point: (call, _, nfe) => [nfe, call.tokens], shape: "hv" },
  { title: "Throughput so far", x: timeTitle, y: "tokens/s", point: (call, seconds, _, step) => step && [seconds, call.tokens / seconds] },
  {
    title: "Accepted length", x: () => "iteration", y: "tokens (A)", shape: "hvh", thin: true,
    // Plain decoding always adds one, for so many iterations that it would squash the other lanes.
    point: (call, _, __, step) => step?.branches.length && [call.step, step.emitted.length],
  },
];

export class Charts {
  #plots = CHARTS.map((chart) => new Plot(chart.title));
  #revision = 0;
  #turn = 0;
  #reach = [];

  constructor(player) {
    this.player = player;
    this.key = h("p.chart-key");
    this.element = h("div.charts-block", {}, h("div.charts", {}, this.#plots.map((plot) => plot.element)), this.key);
    this.#plots.forEach((plot, index) => {
      plot.onDrawn = () => this.#clip(index);
      plot.on("plotly_afterplot", plot.onDrawn);
    });
    // While a model runs beside the browser, the charts take turns.
    this.dataArrived = throttled(() => this.#draw(this.#turn++ % CHARTS.length), LIVE_REDRAW_MILLISECONDS / 2);
  }

  /** A new race or another clock: forget the zoom. */
  reset() {
    this.#revision++;
    this.key.replaceChildren(...this.player.lanes.map(({ schedule }) =>
      h(`span.${schedule}`, {}, svg("svg", { viewBox: "0 0 34 6", "aria-hidden": true }, svg("path", { d: "M0 3h34" })), TITLES[schedule])));
    this.drawAll();
  }

  drawAll() {
    CHARTS.forEach((_, index) => this.#draw(index));
  }

  followPlayhead() {
    CHARTS.forEach((_, index) => this.#clip(index));
  }

  #draw(index) {
    const { lanes, clock } = this.player;
    const chart = CHARTS[index];
    const series = lanes.map((lane) => {
      const stamps = lane.stamps(clock === "projected" ? clock : "time");
      const [x, y, reach] = chart.shape === "hv" ? [[0], [0], [null]] : [[], [], [null]];
      lane.calls.forEach((call, i) => {
        const step = lane.lane.steps[call.step];
        const point = chart.point(call, stamps[i], i + 1, call.within === step.calls.length - 1 ? step : null);
        if (point) (x.push(point[0]), y.push(point[1]));
        reach.push(x.at(-1) ?? null);
      });
      return { x, y, reach, schedule: lane.schedule };
    });
    this.#reach[index] = series.map(({ reach }) => reach);
    this.#plots[index].draw((colour) => ({
      data: series.map(({ x, y, schedule }) => ({
        x, y, name: TITLES[schedule], mode: "lines", line: { ...laneLine(schedule, colour), shape: chart.shape ?? "linear", ...(chart.thin && { width: 1.3 }) },
        hovertemplate: "%{y:.4~r} at %{x:.4~r}",
      })),
      layout: {
        uirevision: this.#revision,
        xaxis: { title: chart.x(clock), rangemode: "tozero" }, yaxis: { title: chart.y, rangemode: "tozero" },
      },
    }));
  }

  #clip(index) {
    const { area } = this.#plots[index];
    const axis = area._fullLayout?.xaxis;
    for (const line of axis ? area.querySelectorAll(".scatterlayer .trace") : []) {
      const number = line.__data__[0].trace.index;
      const [lane, reach] = [this.player.lanes[number], this.#reach[index]?.[number]];
      if (!lane || !reach) continue;
      if (!line.clip?.isConnected) {
        const id = `playhead-${clipsMade++}`;
        line.clip = svg("rect", { x: -5, y: -5, height: 4000 });
        line.append(svg("clipPath", { id }, line.clip));
        line.setAttribute("clip-path", `url(#${id})`);
      }
      const x = reach[Math.min(this.player.callsOf(lane), reach.length - 1)];
      line.clip.setAttribute("width", x === null ? 0 : Math.max(0, axis.l2p(x) + 7));
    }
  }
}
