// A finished race: its result on three clocks, each with its cause, and how each lane's drafts fared.
import { count, duration, fixed, ordinal } from "../lib/format.js";
import { sum } from "../lib/tools.js";
import { isRankable, standings, whoWon, whyItWon, winners } from "../trace/ranking.js";
import { acceptanceByPosition, advanceCounts, RANK_BINS, rankCounts } from "../trace/statistics.js";
import { h, setChildren } from "../ui/dom.js";
import { laneStyle, Plot } from "../ui/plot.js";
import { laneColour } from "./track.js";

/** @typedef {import("../trace/ranking.js").Standing} Standing */

const PROJECTION =
  "A projection, not a measurement: this race's calls, each priced by its rows at what the paper's authors " +
  "measured for Nemotron 8B.";

/** @param {Standing} standing @param {Clock} clock @param {boolean} ranked */
function resultRow({ index, label, place, calls, tokens, time, rate }, clock, ranked) {
  const figures =
    clock === "calls"
      ? [count(calls, "call"), `${fixed(tokens / calls, 2)} tokens a call`]
      : [duration(time), `${fixed(rate, 0)} tokens/s`];
  return h(
    "tr",
    { style: laneColour(index.lane), "data-lane": index.lane.key },
    h("td", {}, ranked ? ordinal(place) : ""),
    h("th", { scope: "row" }, label),
    figures.map((figure) => h("td", {}, figure)),
  );
}

/** @param {LaneIndex[]} lanes @param {Clock} clock @param {string} title @param {string} where @param {string} note */
function result(lanes, clock, title, where, note) {
  const { trace } = lanes[0];
  const ranked = isRankable(trace, clock);
  const table = standings(lanes, clock);
  const rows = (ranked ? table.toSorted((a, b) => b.rate - a.rate) : table).map((standing) =>
    resultRow(standing, clock, ranked),
  );
  return h(
    "div.outcome",
    { "data-clock": clock },
    h("h3", {}, title),
    h("p.winner", {}, ranked ? whoWon(table, clock) : trace.verdict?.headline),
    h("table", {}, h("tbody", {}, rows)),
    h("p.cause", {}, ranked ? whyItWon(table, clock, where) : trace.verdict?.reasons.join(" ")),
    h("p.muted", {}, note),
  );
}

export class Verdict {
  #words = h("div.stack");
  #plots = [
    "Acceptance by draft position",
    "Tokens added by an iteration",
    "The right token's rank at a rejection",
  ].map((title) => new Plot(title, "result"));
  #charts = h(
    "div.figures-grid",
    {},
    this.#plots.map((plot) => plot.element),
  );
  element = h(
    "section.verdict.card",
    { "aria-label": "Verdict", hidden: true },
    h("h2", {}, "Why it won"),
    this.#words,
    this.#charts,
  );
  /** Shown when plain decoding wins, as a way to a race from the other regime. @type {Child} */
  otherRegime = null;
  /** @type {unknown} */
  #shown = null;

  /** @param {LaneIndex[]} lanes @param {Clock} clock @param {boolean} revealed */
  draw(lanes, clock, revealed) {
    const { trace } = lanes[0];
    const verdict = revealed ? trace.verdict : null;
    this.element.hidden = !verdict;
    this.element.dataset.clock = clock;
    if (!verdict || verdict === this.#shown) return;
    this.#shown = verdict;
    const where = trace.model.device === "cpu" ? "on this processor" : "on this GPU";
    const plainWon =
      verdict.fair &&
      lanes.length > 1 &&
      winners(standings(lanes, "time")).some(({ index }) => index.lane.kind === "plain");
    setChildren(
      this.#words,
      h(
        "div.outcomes",
        {},
        result(lanes, "calls", "By model calls", "", "Exact, and the same on any hardware."),
        result(lanes, "time", "Measured here", where, verdict.setup),
        result(lanes, "paper", "Projected on the paper's A100", "on that GPU", PROJECTION),
      ),
      plainWon &&
        h(
          "p.regime",
          {},
          `Guessing ahead pays only where a call's extra rows are cheap or its guesses are good, and ${where} neither was enough. `,
          this.otherRegime,
        ),
      h(
        "p",
        {},
        [verdict.outputs, verdict.ending, trace.model.notice, "One prompt is an anecdote; a benchmark measures many."]
          .filter(Boolean)
          .join(" "),
      ),
    );
    this.#drawCharts(lanes.map(({ lane }) => lane).filter(({ kind }) => kind === "speculative"));
  }

  /** @param {LaneTrace[]} lanes */
  #drawCharts(lanes) {
    const [byPosition, advances, ranks] = this.#plots;
    this.#charts.hidden = !lanes.length;
    /** Left to itself, Plotly puts ticks between a few whole numbers. @param {unknown[][]} series */
    const wholeTicks = (series) => ({ dtick: Math.ceil(Math.max(1, ...series.map(({ length }) => length)) / 8) });
    byPosition.draw((colour) => ({
      data: lanes.map((lane) => {
        const places = acceptanceByPosition(lane);
        return {
          ...laneStyle(lane, colour),
          x: places.map((_, place) => place + 1),
          y: places.map(({ reached, passed }) => passed / reached),
          text: places.map(({ reached, passed }) => `${passed} of ${reached}`),
          mode: "lines+markers",
          hovertemplate: "draft token %{x}: %{text}",
        };
      }),
      layout: {
        showlegend: true,
        xaxis: { title: "place in the draft", ...wholeTicks(lanes.map(acceptanceByPosition)) },
        yaxis: { title: "accepted, if reached", tickformat: ".0%", range: [-0.03, 1.05] },
      },
    }));
    /** @param {LaneTrace} lane @param {Palette} colour */
    const bars = (lane, colour) => ({
      type: "bar",
      name: laneStyle(lane, colour).name,
      marker: { color: colour(lane.colour) },
    });
    advances.draw((colour) => ({
      data: lanes.map((lane) => ({ ...bars(lane, colour), x0: 1, y: advanceCounts(lane) })),
      layout: {
        showlegend: true,
        xaxis: { title: "tokens added", ...wholeTicks(lanes.map(advanceCounts)) },
        yaxis: { title: "iterations" },
      },
    }));
    const ranked = lanes.filter((lane) => sum(rankCounts(lane)));
    const note = {
      text: "No rejection in this race has a recorded rank.",
      showarrow: false,
      xref: "paper",
      yref: "paper",
      x: 0.5,
      y: 0.5,
    };
    ranks.draw((colour) => ({
      data: ranked.map((lane) => ({
        ...bars(lane, colour),
        x: RANK_BINS.map(({ name }) => name),
        y: rankCounts(lane),
      })),
      layout: {
        showlegend: true,
        xaxis: { title: "where the drafter had ranked it" },
        yaxis: { title: "rejections", rangemode: "nonnegative" },
        annotations: ranked.length ? [] : [note],
      },
    }));
  }
}
