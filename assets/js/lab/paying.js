// Where speculation stops paying: each lane's speed over plain decoding, against the batch or against the context.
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

/** @param {number} value */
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
    /** @param {typeof lanes[number]} lane */
    function finding({ own, turns }) {
      const pays = own[0].overPlain > 1;
      const changes = turns.map(
        (turn, index) => `${pays === (index % 2 === 0) ? "stops" : "starts"} paying at ${fixed(turn, 0)}`,
      );
      if (!own[0].fits) return "never fits in memory";
      if (turns.length) return changes.join(", then ");
      if (own.every(({ fits }) => fits)) return pays ? "pays throughout" : "never pays";
      return pays ? "pays as far as it fits" : "never pays while it fits";
    }
    const findings = [...Map.groupBy(lanes, finding)].map(
      ([what, alike]) => `${listed(alike.map(({ lane }) => lane.label))}: ${what}`,
    );
    const key = [
      lanes.some(({ turns }) => turns.length) && " An upright stroke is where a lane breaks even.",
      points.flat().some(({ fits }) => !fits) && " An open mark does not fit in memory.",
    ].filter(Boolean);
    setText(this.#words, `${findings.join(". ") || "This race has no lane that drafts"}.${key.join("")}`);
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
