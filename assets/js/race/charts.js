// The two live charts. Both run along the answer, so a slow lane stretches neither and a word is one line on each.
import { range, throttled } from "../lib/tools.js";
import { trackLength } from "../trace/lane-index.js";
import { climbers } from "../trace/stairs.js";
import { spread } from "../ui/lettering.js";
import { laneStyle, Plot, rule, xy } from "../ui/plot.js";

const REDRAW_MILLISECONDS = 200;
const HOVER = "%{y:.4~r} at token %{x}";
const MARGIN = { l: 8, r: 92, t: 24, b: 8 }; // for the lines' names, and the title
const AROUND_THE_LINES = 56; // pixels of the chart's height
const NAME_HEIGHT = 12;
const MOST_HEADROOM = 1.5; // above the lanes that draft, for plain decoding's sake

/**
 * @typedef {object} Chart
 * @property {string} title
 * @property {(clock: Clock) => string} y
 * @property {(lane: LaneIndex, calls: number, clock: Clock) => number} value A lane's height after a call.
 */

/** @type {Chart[]} */
const CHARTS = [
  {
    title: "Throughput: higher is faster",
    y: (clock) => (clock === "time" ? "tokens/s" : "projected tokens/s"),
    value: (lane, calls, clock) => lane.tokensAfter(calls) / lane.timeAfter(clock, calls),
  },
  { title: "Model calls (NFE): lower is fewer", y: () => "calls", value: (_, calls) => calls },
];

/**
 * Each lane's points as far as the playhead, and the chart's top. Plain decoding may leave by the top, since it can
 * need so many calls that the others would be squeezed together.
 * @param {Chart} chart @param {Player} player @param {Clock} clock
 */
function linesOf(chart, player, clock) {
  /** @param {LaneIndex} lane @param {number} calls */
  const points = (lane, calls) =>
    range(calls).flatMap((call) =>
      lane.calls[call].gain ? [[lane.tokensAfter(call + 1), chart.value(lane, call + 1, clock)]] : [],
    );
  /** @param {LaneIndex[]} lanes */
  const highest = (lanes) => Math.max(1, ...lanes.flatMap((lane) => xy(points(lane, lane.calls.length)).y));
  const [ofAll, ofDrafting] = [highest(player.lanes), highest(climbers(player.lanes))];
  const top = chart === CHARTS[0] || ofAll <= MOST_HEADROOM * ofDrafting ? ofAll : 1.2 * ofDrafting;
  const lines = player.lanes.map((lane) => xy(points(lane, player.callsOf(lane)).filter(([, y]) => y <= top)));
  return { top, lines };
}

export class Charts {
  #plots = CHARTS.map((chart) => new Plot(chart.title, "", true));
  elements = this.#plots.map((plot) => plot.element);
  #shown = "";
  /** They take turns, so that no frame waits for both. */
  #redraws = CHARTS.map((_, index) => throttled(() => this.#draw(index), REDRAW_MILLISECONDS + 50 * index));

  /** @param {Player} player */
  constructor(player) {
    this.player = player;
  }

  draw() {
    const { lanes, axes, word } = this.player;
    const state = [axes, word, ...lanes.flatMap((lane) => [this.player.callsOf(lane), lane.calls.length])].join();
    if (state !== this.#shown) for (const redraw of this.#redraws) redraw();
    this.#shown = state;
  }

  /** @param {number} index */
  #draw(index) {
    const [chart, plot] = [CHARTS[index], this.#plots[index]];
    const { lanes, axes, word, live } = this.player;
    const clock = this.player.clock === "calls" ? "time" : this.player.clock;
    const { top, lines } = linesOf(chart, this.player, clock);
    // An unseen line to the far corner keeps the axes still while the race plays.
    const frame = { x: [0, trackLength(lanes, live).tokens], y: [0, top], mode: "lines", line: { width: 0 } };
    plot.draw((colour) => {
      const styles = lanes.map(({ lane }) => laneStyle(lane, colour));
      const apart =
        (NAME_HEIGHT * top) / Math.max(NAME_HEIGHT * lanes.length, plot.area.clientHeight - AROUND_THE_LINES);
      const heights = spread(
        lines.map(({ y }) => y.at(-1) ?? 0),
        apart,
        top,
      );
      const series = styles.map(({ name, line }, lane) => ({
        ...lines[lane],
        name,
        line,
        mode: "lines",
        hovertemplate: HOVER,
      }));
      const names = styles.flatMap(({ name, line }, lane) => {
        const x = lines[lane].x.at(-1);
        const place = { x, y: heights[lane], xanchor: "left", xshift: 3, showarrow: false };
        return x
          ? [{ ...place, name: lanes[lane].lane.label, text: name, font: { color: line.color, weight: 700 } }]
          : [];
      });
      return {
        data: [...series, { ...frame, hoverinfo: "skip", showlegend: false }],
        annotations: names,
        shapes: word === null ? [] : [rule("x", word + 1, colour("ink"))],
        margin: MARGIN,
        showlegend: false,
        uirevision: axes,
        xaxis: { title: "tokens written" },
        yaxis: { title: chart.y(clock) },
      };
    });
  }
}
