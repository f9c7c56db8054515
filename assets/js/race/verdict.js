// A finished race: which of the paper's claims held, its result on every clock, and how each lane's drafts fared.
import { count, duration, fixed, ordinal } from "../lib/format.js";
import { sum } from "../lib/tools.js";
import { facts } from "../state/facts.js";
import { claimsOf } from "../trace/claims.js";
import { costs } from "../trace/cost-model.js";
import { assumption } from "../trace/projection.js";
import { isRankable, standings, whoWon, whyItWon, winners } from "../trace/ranking.js";
import { acceptanceByPosition, advanceCounts, RANK_BINS, rankCounts } from "../trace/statistics.js";
import { h, setChildren } from "../ui/dom.js";
import { laneStyle, Plot } from "../ui/plot.js";
import { AcceptanceChart } from "./acceptance.js";
import { laneColour } from "./track.js";

/** @typedef {import("../trace/ranking.js").Standing} Standing */

const BY_CALLS =
  "A count, so no timing can spoil it. But a lane that weighs its rows chooses its calls for the engine that it ran on, " +
  "and would make others elsewhere. A draft model's call counts by its share of the weights.";

/** @param {Standing} standing @param {Clock} clock @param {boolean} ranked */
function resultRow({ index, label, place, time, rate }, clock, ranked) {
  const figures =
    clock === "calls"
      ? [count(Math.round(time), "call"), `${fixed(rate, 2)} a call`]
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

export class Claims {
  element = h("section.claims.card", { hidden: true, "aria-label": "The paper's claims" });
  /** @type {unknown[]} */
  #shown = [];

  /** @param {Player} player */
  draw({ lanes, clock, revealed, trace }) {
    const state = [revealed && trace?.verdict, lanes, clock, costs.custom];
    if (state.every((part, place) => part === this.#shown[place])) return;
    this.#shown = state;
    const found = state[0] ? claimsOf(lanes, clock, facts) : null;
    this.element.hidden = !found;
    if (!found) return;
    const lines = found.claims.map(({ held, title, detail }) =>
      h(
        "li",
        { "data-held": String(held) },
        h(
          "span.tick",
          { role: "img", "aria-label": held ? "Held" : "Not shown" },
          held === null ? "–" : held ? "✓" : "✗",
        ),
        h("span", {}, h("b", {}, `${title}. `), detail),
      ),
    );
    setChildren(this.element, h("h3", {}, `The paper's claims for ${found.subject}, in this race`), h("ul", {}, lines));
  }
}

export class Verdict {
  #words = h("div.stack");
  #acceptance = new AcceptanceChart();
  #plots = ["Tokens added by an iteration", "The right token's rank at a rejection"].map(
    (title) => new Plot(title, "result"),
  );
  #charts = h(
    "div.figures-grid",
    {},
    this.#acceptance.element,
    this.#plots.map((plot) => plot.element),
  );
  element = h(
    "details.verdict",
    { hidden: true },
    h("summary", {}, "The result on every clock, and how the drafts fared"),
    h("div.card", {}, this.#words, this.#charts),
  );
  /** Shown when plain decoding wins, as a way to a race from the other regime. @type {Child} */
  otherRegime = null;
  /** @type {unknown[]} */
  #shown = [];

  /** @param {LaneIndex[]} lanes @param {Clock} clock @param {boolean} revealed */
  draw(lanes, clock, revealed) {
    const { trace } = lanes[0];
    const verdict = revealed ? trace.verdict : null;
    this.element.hidden = !verdict;
    this.element.dataset.clock = clock;
    if (!verdict || (verdict === this.#shown[0] && costs.custom === this.#shown[1])) return;
    this.#shown = [verdict, costs.custom];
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
        result(lanes, "calls", "By model calls", "", BY_CALLS),
        result(lanes, "time", "Measured", where, verdict.setup),
        result(lanes, "paper", "Projected on the paper's A100", "on that GPU", costs.paper.about),
        result(lanes, "custom", `Projected on ${costs.custom.name}`, "there", costs.custom.about),
      ),
      h("p.muted", {}, `The last two are projections, not measurements. They assume ${assumption(trace)}.`),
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
    const [advances, ranks] = this.#plots;
    this.#charts.hidden = !lanes.length;
    /** Left to itself, Plotly puts ticks between a few whole numbers. @param {unknown[][]} series */
    const wholeTicks = (series) => ({ dtick: Math.ceil(Math.max(1, ...series.map(({ length }) => length)) / 8) });
    this.#acceptance.show(lanes.map((lane) => ({ ...lane, places: acceptanceByPosition(lane) })));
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
