// Rejection sampling with an old draft: the right test converges on the target, and the wrong one does not.
import { button, choice, h, reducedMotion } from "./dom.js";
import { Plot } from "./plot.js";
import { count, fixed } from "./words.js";

const bars = (name, words, y, color, shape = "") =>
  ({ type: "bar", name, x: words, y, marker: { color, pattern: { shape, fillmode: "overlay" } }, hovertemplate: "%{x}: %{y:.3f}" });
const shares = { showlegend: true, yaxis: { range: [0, 0.8], title: "probability" } };

export async function samplingLesson({ recording }) {
  const { words, p, cases } = await recording("sampling-lesson");
  const [given, right, wrong] = ["The acceptance test", "Right: against the stored q", "Wrong: against a newer q"].map((title) => new Plot(title, "result"));
  const story = h("p.narration", { "aria-live": "polite" });
  let [chosen, drawn, timer] = [cases[0], 0, null];

  function draw() {
    const { q, trials } = chosen;
    const excess = p.map((value, i) => Math.max(0, value - q[i]));
    const rejected = excess.reduce((a, b) => a + b);
    given.draw((colour) => ({
      data: [
        bars("target p", words, p, colour("mask-verifier")), bars("stored q", words, q, colour("mask-proposal"), "/"),
        bars("chance to pass", words, p.map((value, i) => Math.min(1, value / q[i])), colour("bonus"), "."),
        bars("residual", words, excess.map((value) => value / rejected), colour("correction"), "x"),
      ],
      layout: { ...shares, yaxis: { ...shares.yaxis, range: [0, 1.02] } },
    }));
    [right, wrong].forEach((plot, column) => {
      const frequencies = words.map((_, word) => trials.slice(0, drawn).filter((trial) => trial[2 + column] === word).length / (drawn || 1));
      plot.draw((colour) => ({
        data: [
          bars(`output of ${count(drawn, "draw")}`, words, frequencies, colour(column ? "correction" : "mask-padding")),
          { name: "target p", x: words, y: p, mode: "markers", marker: { symbol: "line-ew", size: 26, line: { color: colour("ink"), width: 3 } } },
        ],
        layout: shares,
      }));
    });
    const speed = `This draft passes ${fixed(100 * (1 - rejected), 0)}% of the time.`;
    if (!drawn) return story.replaceChildren(speed);
    const [token, u, emitted] = trials[drawn - 1];
    const outcome = emitted === token ? "below it, so it is accepted" : `not below it, so “${words[emitted]}” is drawn from the residual`;
    return story.replaceChildren(`Draw ${drawn}: the draft is “${words[token]}”, with min(1, p/q) = ${fixed(Math.min(1, p[token] / q[token]), 2)}. u = ${fixed(u, 3)} is ${outcome}. ${speed}`);
  }

  function drawUpTo(goal) {
    clearTimeout(timer);
    drawn = reducedMotion() ? goal : Math.min(goal, Math.ceil(drawn * 1.5) + 1);
    story.ariaBusy = drawn < goal;
    draw();
    if (drawn < goal && story.isConnected) timer = setTimeout(drawUpTo, 120, goal);
  }

  draw();
  const most = chosen.trials.length;
  return h("section.card.stack", {},
    h("div.tools", {}, h("span.badge", {}, "Toy model"),
      choice("The stored draft is", cases.map(({ name }, i) => [String(i), name]), "0", (i) => ((chosen = cases[i]), draw())),
      button("Draw one", () => drawUpTo((drawn % most) + 1)),
      button(`Draw ${most.toLocaleString("en")}`, () => ((drawn %= most), drawUpTo(most)), { class: "primary" })),
    story, h("div.figures-grid", {}, given.element, right.element, wrong.element));
}
