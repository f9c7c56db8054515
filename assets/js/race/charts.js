// These are the two live charts. Their x axis counts tokens written, and not time, so a slow lane stretches neither.
// A word that the visitor has clicked is marked by a vertical line on each.
import { throttled } from "../lib/tools.js";
import { trackLength } from "../trace/lane-index.js";
import { climbers } from "../trace/stairs.js";
import { spread } from "../ui/lettering.js";
import { laneStyle, Plot, rule, typeSizeOf } from "../ui/plot.js";

const REDRAW_MILLISECONDS = 200;
const HOVER = "%{y:.4~r} at token %{x}";
const MARGIN = { l: 8, t: 24, b: 8 }; // The lines' names go on the right, and the title on top.
/** The title and the axis take this many pixels of a chart's height. */
const HEIGHT_OF_MARGINS = 56;
/** The size of a line's name, in multiples of the size of its type. */
const NAME = { width: 8.2, height: 1.07 };
/** A chart that may clip plain decoding does so once its line is this many times as high as any other. */
const CLIP_PLAIN_ABOVE = 1.5;
/** The chart then ends at this multiple of the highest other line. */
const CLIPPED_TOP = 1.2;

/**
 * @typedef {object} Chart
 * @property {string} title
 * @property {(clock: Clock) => string} axisTitle
 * @property {(lane: LaneIndex, calls: number, clock: Clock) => number} value It gives a lane's height after a call.
 * @property {boolean} mayClipPlain Plain decoding can need so many calls that the other lines would be squeezed
 *   together. If this is true, its line may leave by the top instead.
 */

/** @type {Chart[]} */
const CHARTS = [
  {
    title: "Throughput: higher is faster",
    axisTitle: (clock) => (clock === "time" ? "tokens/s" : "projected tokens/s"),
    value: (lane, calls, clock) => lane.tokensAfter(calls) / lane.timeAfter(clock, calls),
    mayClipPlain: false,
  },
  {
    title: "Model calls (NFE): lower is fewer",
    axisTitle: () => "calls",
    value: (_, calls) => calls,
    mayClipPlain: true,
  },
];

/**
 * Return a point for each call of the whole race in which a lane gained tokens.
 * @param {Chart} chart
 * @param {LaneIndex} lane
 * @param {Clock} clock
 */
function pointsOf(chart, lane, clock) {
  return lane.calls.flatMap(({ gain, tokens }, index) => {
    const call = index + 1;
    return gain ? [{ call, x: tokens, y: chart.value(lane, call, clock) }] : [];
  });
}

/**
 * Return the top of a chart, and each lane's line as far as the playhead.
 * @param {Chart} chart
 * @param {Player} player
 * @param {Clock} clock
 */
function linesOf(chart, player, clock) {
  const curves = player.lanes.map((lane) => ({ lane, points: pointsOf(chart, lane, clock) }));
  /** @param {typeof curves} some */
  const highest = (some) => Math.max(1, ...some.flatMap(({ points }) => points.map(({ y }) => y)));
  let top = highest(curves);
  if (chart.mayClipPlain) {
    const drafting = climbers(player.lanes);
    const topOfDrafting = highest(curves.filter(({ lane }) => drafting.includes(lane)));
    if (top > CLIP_PLAIN_ABOVE * topOfDrafting) top = CLIPPED_TOP * topOfDrafting;
  }
  const lines = curves.map(({ lane, points }) => {
    const calls = player.callsOf(lane);
    const shown = points.filter(({ call, y }) => call <= calls && y <= top);
    return { x: shown.map(({ x }) => x), y: shown.map(({ y }) => y) };
  });
  return { top, lines };
}

export class Charts {
  #plots = CHARTS.map((chart) => new Plot(chart.title, "", { sketched: true }));
  elements = this.#plots.map((plot) => plot.element);
  /** This sums up what was last drawn, so that an equal frame is skipped. */
  #shown = "";
  /** The charts redraw at slightly different intervals, so that no frame waits for both. */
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
    const chart = CHARTS[index];
    const plot = this.#plots[index];
    const { lanes, axes, word, live } = this.player;
    const clock = this.player.clock === "calls" ? "time" : this.player.clock;
    const { top, lines } = linesOf(chart, this.player, clock);
    // An unseen line to the far corner keeps the axes still while the race plays.
    const frame = { x: [0, trackLength(lanes, live).tokens], y: [0, top], mode: "lines", line: { width: 0 } };
    plot.draw((colour) => {
      const styles = lanes.map(({ lane }) => laneStyle(lane, colour));
      const type = typeSizeOf(plot.area);
      const pixelsHigh = Math.max(NAME.height * type * lanes.length, plot.area.clientHeight - HEIGHT_OF_MARGINS);
      const apart = (NAME.height * type * top) / pixelsHigh;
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
        if (!x) return [];
        const place = { x, y: heights[lane], xanchor: "left", xshift: 3, showarrow: false };
        return [{ ...place, name: lanes[lane].lane.label, text: name, font: { color: line.color, weight: 700 } }];
      });
      return {
        data: [...series, { ...frame, hoverinfo: "skip", showlegend: false }],
        annotations: names,
        shapes: word === null ? [] : [rule("x", word + 1, colour("ink"))],
        margin: { ...MARGIN, r: NAME.width * type },
        showlegend: false,
        uirevision: axes,
        xaxis: { title: "tokens written" },
        yaxis: { title: chart.axisTitle(clock) },
      };
    });
  }
}
