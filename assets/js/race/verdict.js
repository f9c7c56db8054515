// These views sum up a finished race: which of the paper's claims held, its result on every clock, and how each lane's
// drafts fared.
import { count, duration, fixed, ordinal, significant } from "../lib/format.js";
import { sum } from "../lib/tools.js";
import { facts } from "../state/facts.js";
import { claimsOf } from "../trace/claims.js";
import { costs } from "../trace/cost-model.js";
import { assumption } from "../trace/projection.js";
import { isRankable, standings, whoWon, whyItWon, winners } from "../trace/ranking.js";
import { acceptanceByPosition, RANK_BINS, rankCounts } from "../trace/statistics.js";
import { h, setChildren } from "../ui/dom.js";
import { laneStyle, Plot } from "../ui/plot.js";
import { acceptanceChart } from "./acceptance.js";
import { laneColour } from "./track.js";

const ANECDOTE = "One prompt is an anecdote; a benchmark measures many.";
const BY_CALLS =
  "This is a count, so no timing can spoil it. But a lane that weighs what its rows cost chooses its calls for the " +
  "engine that it ran on, and would make others elsewhere. A draft model's call counts by its share of the weights.";

/**
 * Make the race's result on one clock.
 * @param {LaneIndex[]} lanes
 * @param {Clock} clock
 * @param {string} title
 * @param {string} where It names the hardware within a sentence, as "on this GPU" does.
 * @param {string} note
 */
function result(lanes, clock, title, where, note) {
  const { trace } = lanes[0];
  const ranked = isRankable(trace, clock);
  const table = standings(lanes, clock);
  const inOrder = ranked ? table.toSorted((a, b) => b.rate - a.rate) : table;
  const rows = inOrder.map(({ index, label, place, time, rate }) =>
    h(
      "tr",
      { style: laneColour(index.lane), "data-lane": index.lane.key },
      h("td", ranked ? ordinal(place) : ""),
      h("th", { scope: "row" }, label),
      h("td", clock === "calls" ? count(Math.round(time), "call") : duration(time)),
      h("td", clock === "calls" ? `${fixed(rate, 2)} a call` : `${significant(rate)} tokens/s`),
    ),
  );
  return h(
    "div.outcome",
    h("h3", title),
    h("p.winner", ranked ? whoWon(table, clock) : trace.verdict?.headline),
    h("table", h("tbody", rows)),
    h("p.cause", ranked ? whyItWon(table, clock, where) : trace.verdict?.reasons.join(" ")),
    h("p.muted", note),
  );
}

/**
 * Chart where the drafter had ranked each token that it missed, which shows whether a tree would have helped.
 * @param {LaneTrace[]} lanes
 */
function ranksChart(lanes) {
  const ranked = lanes.filter((lane) => sum(rankCounts(lane)));
  const plot = new Plot("The right token's rank at a rejection");
  const x = RANK_BINS.map(({ name }) => name);
  plot.draw((colour) => ({
    data: ranked.map((lane) => {
      const { name, marker } = laneStyle(lane, colour);
      return { type: "bar", name, marker: { color: marker.color }, x, y: rankCounts(lane) };
    }),
    xaxis: { title: "where the drafter had ranked it" },
    yaxis: { title: "rejections" },
  }));
  return ranked.length > 0 && plot.element;
}

/** @param {boolean | null} held It is null for a claim that this race cannot test. */
function markOf(held) {
  if (held === null) return "–";
  return held ? "✓" : "✗";
}

/** The paper's claims are about the whole race, so they are shown only while the playhead is at its end. */
export class Claims {
  element = h("section.claims.card", { hidden: true, "aria-label": "The paper's claims" });
  /** @type {unknown[]} */
  #shown = [];

  /** @param {Player} player */
  draw({ lanes, clock, atEnd, trace }) {
    const verdict = atEnd ? trace?.verdict : null;
    const state = [verdict, lanes, clock];
    if (state.every((part, place) => part === this.#shown[place])) return;
    this.#shown = state;
    const found = verdict ? claimsOf(lanes, clock, facts) : null;
    this.element.hidden = !found;
    if (!found) return;
    const lines = found.claims.map(({ held, title, detail }) => {
      const tick = h("span.tick", { role: "img", "aria-label": held ? "Held" : "Not shown" }, markOf(held));
      return h("li", { "data-held": String(held) }, tick, h("span", h("b", `${title}. `), detail));
    });
    setChildren(this.element, h("h3", `The paper's claims for ${found.subject}, in this race`), h("ul", lines));
  }
}

export class Verdict {
  #body = h("div.card");
  #summary = h("summary", "The result on every clock, and how the drafts fared");
  element = h("details.verdict", { hidden: true }, this.#summary, this.#body);
  /**
   * This is shown when plain decoding wins, and leads to a race on hardware where guessing ahead pays.
   * @type {Child}
   */
  otherRegime = null;
  /** @type {{verdict?: Trace["verdict"], projected?: Cost}} */
  #shown = {};

  /** @param {Player} player */
  draw({ lanes, projected, revealed }) {
    const { trace } = lanes[0];
    const verdict = revealed ? trace.verdict : null;
    this.element.hidden = !verdict;
    if (!verdict || (verdict === this.#shown.verdict && projected === this.#shown.projected)) return;
    this.#shown = { verdict, projected };
    const where = trace.model.device === "cpu" ? "on this processor" : "on this GPU";
    const first = verdict.fair && lanes.length > 1 ? winners(standings(lanes, "time")) : [];
    const regime = `Guessing ahead pays only where a call's extra rows are cheap or its guesses are good, and ${where} neither was enough. `;
    const notes = [verdict.outputs, verdict.ending, trace.model.notice, ANECDOTE];
    const drafting = lanes.map(({ lane }) => lane).filter(({ kind }) => kind === "speculative");
    const acceptance = acceptanceChart(drafting.map((lane) => ({ ...lane, ...acceptanceByPosition(lane) })));
    setChildren(
      this.#body,
      h(
        "div.outcomes",
        result(lanes, "calls", "By model calls", "", BY_CALLS),
        result(lanes, "time", "Measured", where, verdict.setup),
        result(lanes, costs.paper, `Projected on ${costs.paper.name}`, "on that GPU", costs.paper.about),
        result(lanes, projected, `Projected on ${projected.name}`, "there", projected.about),
      ),
      h("p.muted", `The last two are projections, not measurements. They assume ${assumption(trace)}.`),
      first.some(({ index }) => index.lane.kind === "plain") && h("p.regime", regime, this.otherRegime),
      h("p", notes.filter(Boolean).join(" ")),
      h("div.figures-grid", acceptance, ranksChart(drafting)),
    );
  }
}
