// Rejection sampling with an old draft: the right test converges on the target, and the wrong one does not.
import { count, fixed, percent } from "../lib/format.js";
import { sum } from "../lib/tools.js";
import { button, choice, narration } from "../ui/controls.js";
import { h, setQuoted } from "../ui/dom.js";
import { Plot } from "../ui/plot.js";

/** @typedef {[token: number, roll: number, rightResult: number, wrongResult: number]} Trial */
/** @typedef {{words: string[], p: number[], newer_q: number[], cases: {name: string, q: number[], trials: Trial[]}[]}} Lesson */

const LAYOUT = {
  xaxis: { fixedrange: true },
  yaxis: { range: [0, 0.7], tickformat: ".0%", fixedrange: true },
};
const MANY = 500;
const SETTLED = 5000;

/** @param {import("./tab.js").Stage} stage */
export async function samplingLesson({ page }) {
  /** @type {Lesson} */
  const { words, p, newer_q: newer, cases } = await page.recording("sampling-lesson");
  const given = new Plot("The chances of the next word");
  const results = ["Right: tested against the stored q", "Wrong: tested against the newer q"].map(
    (title) => new Plot(title),
  );
  const story = narration();
  let chosen = cases[0];
  // Enough draws for the bars to have settled, and the last of them a failure, which is the harder case.
  let drawn = 1 + chosen.trials.findIndex(([token, , emitted], index) => index >= SETTLED && emitted !== token);

  /** @param {string} name @param {number[]} y @param {string} color */
  function bars(name, y, color, shape = "") {
    const marker = { color, pattern: { shape, fillmode: "overlay" } };
    return { type: "bar", name, x: words, y, marker, hovertemplate: "%{x}: %{y:.1%}" };
  }

  function tell() {
    const { q, trials } = chosen;
    const passes = `Over all words, ${percent(sum(p.map((value, word) => Math.min(value, q[word]))))} of guesses pass.`;
    const same =
      q.join() === newer.join() ? " A fresh draft's stored q is the newer q, so here the two tests are the same." : "";
    if (!drawn) return passes + same;
    const [token, roll, emitted] = trials[drawn - 1];
    const outcome = emitted === token ? "it passes" : `it fails, and “${words[emitted]}” is drawn in its place`;
    const chance = percent(Math.min(1, p[token] / q[token]));
    return `Draw ${drawn}: the draft is “${words[token]}”, which passes with chance ${chance}. The roll is ${fixed(100 * roll, 1)} out of 100, so ${outcome}. ${passes}${same}`;
  }

  /** @param {number} total */
  function show(total) {
    drawn = Math.min(total, chosen.trials.length);
    const { q, trials } = chosen;
    given.draw((colour) => ({
      data: [
        bars("verifier p", p, colour("ink")),
        bars("stored q", q, colour("muted"), "/"),
        bars("newer q", newer, colour("line-strong"), "."),
      ],
      ...LAYOUT,
    }));
    for (const [column, plot] of results.entries()) {
      const shares = words.map(
        (_, word) => trials.slice(0, drawn).filter((trial) => trial[2 + column] === word).length / (drawn || 1),
      );
      plot.draw((colour) => {
        const marker = { symbol: "line-ew", size: 26, line: { color: colour("ink"), width: 3 } };
        const target = { name: "p", x: words, y: p, mode: "markers", marker };
        return { data: [bars(count(drawn, "draw"), shares, colour("line-strong")), target], ...LAYOUT };
      });
    }
    setQuoted(story, tell());
    for (const each of drawers) each.disabled = drawn === trials.length;
  }

  const drawers = [
    button("Draw one more", () => show(drawn + 1)),
    button(`Draw ${MANY} more`, () => show(drawn + MANY)),
  ];
  const names = cases.map(({ name }) => name);
  const staleness = choice("The draft is", names, chosen.name, (name) => {
    chosen = cases[names.indexOf(name)];
    show(drawn);
  });
  show(drawn);
  const again = button("Start again", () => show(0));
  const plots = h("div.figures-grid.narrow", ...[given, ...results].map((plot) => plot.element));
  return h("section.card", h("div.tools", h("span.badge", "Toy model"), staleness, drawers, again), story, plots);
}
