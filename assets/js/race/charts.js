// The two live charts. Plotly takes longer than a frame, so they follow the playhead a few times a second.
import { throttled } from "../lib/tools.js";
import { h, setChildren } from "../ui/dom.js";
import { laneStyle, Plot } from "../ui/plot.js";
import { lineSample } from "../ui/sketch.js";
import { laneColour } from "./track.js";

const REDRAW_MILLISECONDS = 450;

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
    const corner = [0, 0];
    setChildren(
      this.#keys[index],
      this.player.lanes.map(({ lane }) =>
        h("span", { style: laneColour(lane) }, lineSample(laneStyle(lane, String).line), lane.label),
      ),
    );
    const series = this.player.lanes.map((lane) => {
      const points = lane.calls.map((_, call) => chart.point(lane, call + 1, clock));
      for (const [x, y] of points.filter((point) => point !== null)) {
        corner[0] = Math.max(corner[0], x);
        corner[1] = Math.max(corner[1], y);
      }
      return { lane: lane.lane, shown: points.slice(0, this.player.callsOf(lane)).filter((point) => point !== null) };
    });
    this.#plots[index].draw((colour) => ({
      data: [
        ...series.map(({ lane, shown }) => {
          const { name, line } = laneStyle(lane, colour);
          const x = shown.map((point) => point[0]);
          const y = shown.map((point) => point[1]);
          return {
            x,
            y,
            name,
            mode: "lines",
            line: { ...line, shape: chart.shape },
            hovertemplate: "%{y:.4~r} at %{x:.4~r}",
          };
        }),
        // An unseen line to the far corner keeps the axes still while the race plays.
        {
          x: [0, corner[0]],
          y: [0, corner[1]],
          mode: "lines",
          line: { width: 0 },
          hoverinfo: "skip",
          showlegend: false,
        },
      ],
      layout: {
        uirevision: this.player.axes,
        xaxis: { title: chart.x(clock) },
        yaxis: { title: chart.y },
      },
    }));
  }
}
