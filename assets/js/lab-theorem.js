// Theorem 3.2 on one prompt: where the drafter is right, where Assumption 3.1 fails, and the two schedules' paths.
import { button, h, setChildren } from "./dom.js";
import { laneLine, MARKERS, plain, Plot } from "./plot.js";
import { count, fixed, shorten, spell, TITLES } from "./words.js";

/** From each prefix where a call (or Linear-SS's pair of calls) starts, across to where it ends, and down. */
function staircase(path) {
  const points = [...new Set([0, ...path])];
  return {
    x: points.flatMap((reached, i) => (i ? [reached, reached] : [0])),
    y: points.flatMap((reached, i) => (i ? [points[i - 1], reached] : [0])),
  };
}

export function theoremLab(measure, stop) {
  const [plot, summary] = [new Plot("Which tokens the drafter gets right, from which prefix", "theorem"), h("div")];

  function show({ prompt, model, width, tokens, right, violations, paths }, recorded) {
    const z = right.map((row, prefix) => tokens.map((_, position) => row[position - prefix] ?? null));
    const cells = right.reduce((sum, row) => sum + row.length, 0);
    const [linear, packed] = [paths.linear.length, paths.packed.length];
    const conclusion = packed > linear ? "The theorem's conclusion fails here, which the violations allow."
      : violations.length ? "The theorem's conclusion holds here even so." : "As the theorem promises, Packed-SS needs no more.";
    setChildren(summary,
      h("p", {}, h("span.badge", {}, recorded ? "Recorded example" : "Measured just now"), ` ${model} at W = ${width}: “${shorten(prompt, 160)}”`),
      h("p.narration", {}, `${count(violations.length, "violation")} of Assumption 3.1 in ${count(cells, "drafted token")} (${fixed((100 * violations.length) / cells, 1)}%). `,
        `For ${count(tokens.length, "token")}, Packed-SS made ${count(packed, "call")} and Linear-SS ${linear}. ${conclusion}`));
    plot.draw((colour) => ({
      data: [
        {
          type: "heatmap", z, x: tokens.map((_, i) => i + 1), zmin: 0, zmax: 1, showscale: false, xgap: 1, ygap: 1, hoverongaps: false,
          colorscale: [[0, colour("line")], [1, colour("mask-padding")]],
          text: z.map((row) => row.map((correct, k) => correct === null ? "" : `“${plain(spell(tokens[k]))}” drafted ${correct ? "rightly" : "wrongly"}`)),
          hovertemplate: "token %{x} from a prefix of %{y}: %{text}<extra></extra>",
        },
        ...Object.entries(paths).map(([schedule, path]) => ({
          ...staircase(path), name: `${TITLES[schedule]}: ${count(path.length, "call")}`, mode: "lines+markers", hoverinfo: "skip",
          line: laneLine(schedule, colour), marker: { symbol: MARKERS[schedule], size: 5 },
        })),
        {
          name: "violation", x: violations.map(([, position]) => position + 1), y: violations.map(([prefix]) => prefix), mode: "markers",
          marker: { symbol: "x-thin", size: 6, line: { color: colour("correction"), width: 2 } }, hoverinfo: "skip",
        },
      ],
      layout: {
        showlegend: true, xaxis: { title: "token of the answer (blue: drafted rightly; grey: wrongly)", showgrid: false },
        yaxis: { title: "verified tokens that the drafter saw", autorange: "reversed", showgrid: false },
      },
    }));
  }
  const tools = h("div.tools", {}, button("Measure my prompt", measure, { class: "primary" }), button("Stop measuring", stop),
    h("span.muted", {}, "Uses the Race tab's prompt, model and Packed-SS width, greedily, for up to 96 tokens."));
  return { element: h("div.stack", {}, tools, summary, plot.element), show };
}
