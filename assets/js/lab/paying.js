// This charts where speculation stops paying: each lane's speed over plain decoding, against the batch or the context.
import { fixed, listed } from "../lib/format.js";
import { range } from "../lib/tools.js";
import { crossings, project } from "../trace/projection.js";
import { h, setText } from "../ui/dom.js";
import { laneStyle, Plot, rule } from "../ui/plot.js";
import { BATCH, CONTEXT } from "./setup.js";

/** @typedef {import("../trace/cost-model.js").Setup} Setup */

const AXES = {
  batch: { ...BATCH, title: "batch: answers written at once" },
  context: { ...CONTEXT, title: "context: tokens before each answer" },
};

/** Write a power of two for an axis, such as "8k". @param {number} value */
const short = (value) => (value >= 1024 ? `${value / 1024}k` : String(value));

export class PayingChart {
  #words = h("p.reads");

  /** @param {keyof AXES} axis */
  constructor(axis) {
    this.axis = axis;
    this.plot = new Plot(`Speed over plain decoding against ${axis} (projected)`);
    this.element = this.plot.element;
    this.element.append(this.#words);
  }

  /** @param {import("../trace/projection.js").Workload[]} workloads @param {Setup} setup */
  show(workloads, setup) {
    const { least, most, title } = AXES[this.axis];
    const values = range(Math.log2(most / least) + 1).map((power) => least * 2 ** power);
    /** @param {number} value */
    const at = (value) => project(workloads, { ...setup, [this.axis]: value });
    const points = values.map(at);
    const lanes = workloads
      .map(({ lane }, index) => {
        // Where it does not fit, it neither starts nor stops paying.
        const turns = crossings((value) => at(value)[index].overPlain > 1, least, most);
        return { lane, own: points.map((point) => point[index]), turns: turns.filter((turn) => at(turn)[index].fits) };
      })
      .filter(({ lane }) => lane.kind !== "plain");
    /** Say where along the axis one lane pays. @param {typeof lanes[number]} lane */
    function finding({ own, turns }) {
      const pays = own[0].overPlain > 1;
      const alternating = pays ? ["stops", "starts"] : ["starts", "stops"];
      const changes = turns.map((turn, index) => `${alternating[index % 2]} paying at ${fixed(turn, 0)}`);
      if (!own[0].fits) return "never fits in memory";
      if (turns.length) return changes.join(", then ");
      if (own.every(({ fits }) => fits)) return pays ? "pays throughout" : "never pays";
      return pays ? "pays as far as it fits" : "never pays while it fits";
    }
    const findings = [...Map.groupBy(lanes, finding)].map(
      ([what, alike]) => `${listed(alike.map(({ lane }) => lane.label))}: ${what}`,
    );
    const sentences = [findings.length ? `${findings.join(". ")}.` : "This race has no lane that drafts."];
    if (lanes.some(({ turns }) => turns.length)) sentences.push("An upright stroke is where a lane breaks even.");
    if (points.flat().some(({ fits }) => !fits)) sentences.push("An open mark does not fit in memory.");
    setText(this.#words, sentences.join(" "));
    this.plot.draw((colour) => ({
      data: lanes.flatMap(({ lane, own, turns }) => {
        const { marker, ...style } = laneStyle(lane, colour);
        const symbol = own.map(({ fits }) => marker.symbol + (fits ? "" : "-open"));
        const y = own.map(({ overPlain }) => overPlain);
        const stroke = { symbol: "line-ns", size: 16, line: { color: marker.color, width: 3 } };
        return [
          { ...style, marker: { ...marker, symbol }, x: values, y, hovertemplate: `${this.axis} %{x}: %{y:.2f}×` },
          { x: turns, y: turns.map(() => 1), mode: "markers", marker: stroke, showlegend: false, hoverinfo: "x" },
        ];
      }),
      xaxis: { title, type: "log", tickvals: values, ticktext: values.map(short) },
      yaxis: { title: "× plain decoding", rangemode: "tozero" },
      shapes: [rule("y", 1, colour("ink")), rule("x", setup[this.axis], colour("muted"), "dot")],
    }));
  }
}
