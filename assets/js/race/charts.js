// The two live charts. Plotly takes longer than a frame, so they follow the playhead a few times a second.
import { range, throttled } from "../lib/tools.js";
import { h, setChildren } from "../ui/dom.js";
import { laneStyle, Plot, xy } from "../ui/plot.js";
import { lineSample } from "../ui/sketch.js";
import { laneColour } from "./track.js";

const REDRAW_MILLISECONDS = 450;
const HOVER = "%{y:.4~r} at %{x:.4~r}";

/**
 * @typedef {object} Chart
 * @property {string} title
 * @property {(clock: Clock) => string} x
 * @property {string} y
 * @property {string} shape
 * @property {(lane: LaneIndex, calls: number, clock: Clock) => [number, number] | null} point A lane's point after a call.
 */

/** @type {Chart[]} */
const CHARTS = [
  {
    title: "Throughput",
    x: (clock) => (clock === "time" ? "seconds" : "projected seconds"),
    y: "tokens/s",
    shape: "linear",
    point(lane, calls, clock) {
      const seconds = lane.timeAfter(clock, calls);
      return lane.calls[calls - 1].gain ? [seconds, lane.tokensAfter(calls) / seconds] : null;
    },
  },
  {
    title: "Tokens against NFE",
    x: () => "model calls (NFE)",
    y: "tokens",
    shape: "hv",
    point: (lane, calls) => [calls, lane.tokensAfter(calls)],
  },
];

export class Charts {
  #plots = CHARTS.map((chart) => new Plot(chart.title, "", true));
  /** Plotly's own legend would take most of so small a chart. */
  #keys = this.#plots.map((plot) => plot.element.appendChild(h("p.chart-key")));
  elements = this.#plots.map((plot) => plot.element);
  #shown = "";
  /** They take turns, so that no frame waits for both. */
  #redraws = CHARTS.map((_, index) => throttled(() => this.#draw(index), REDRAW_MILLISECONDS + 70 * index));

  /** @param {Player} player */
  constructor(player) {
    this.player = player;
  }

  draw() {
    const { lanes, axes } = this.player;
    const state = [axes, ...lanes.flatMap((lane) => [this.player.callsOf(lane), lane.calls.length])].join();
    if (state !== this.#shown) for (const redraw of this.#redraws) redraw();
    this.#shown = state;
  }

  /** @param {number} index */
  #draw(index) {
    const chart = CHARTS[index];
    const clock = this.player.clock === "calls" ? "time" : this.player.clock;
    const { player } = this;
    const key = player.lanes.map(({ lane }) =>
      h("span", { style: laneColour(lane) }, lineSample(laneStyle(lane, String).line), lane.label),
    );
    setChildren(this.#keys[index], key);
    /** @param {LaneIndex} lane @param {number} calls */
    const points = (lane, calls) =>
      range(calls)
        .map((call) => chart.point(lane, call + 1, clock))
        .filter((p) => p !== null);
    const all = xy(player.lanes.flatMap((lane) => points(lane, lane.calls.length)));
    // An unseen line to the far corner keeps the axes still while the race plays.
    const frame = { x: [0, Math.max(0, ...all.x)], y: [0, Math.max(0, ...all.y)], mode: "lines", line: { width: 0 } };
    const shown = player.lanes.map((lane) => ({ lane: lane.lane, ...xy(points(lane, player.callsOf(lane))) }));
    this.#plots[index].draw((colour) => {
      const lines = shown.map(({ lane, x, y }) => {
        const { name, line } = laneStyle(lane, colour);
        return { x, y, name, mode: "lines", line: { ...line, shape: chart.shape }, hovertemplate: HOVER };
      });
      return {
        data: [...lines, { ...frame, hoverinfo: "skip", showlegend: false }],
        showlegend: false,
        uirevision: player.axes,
        xaxis: { title: chart.x(clock) },
        yaxis: { title: chart.y },
      };
    });
  }
}
