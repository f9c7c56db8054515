// This shows Theorem 3.2 on one prompt: where the drafter is right, where Assumption 3.1 fails, and the paths of the
// two schedules.
import { count, fixed, shorten, spell } from "../lib/format.js";
import { sum } from "../lib/tools.js";
import { unknownWordsNotice } from "../state/notice.js";
import { button } from "../ui/controls.js";
import { h, setChildren } from "../ui/dom.js";
import { escaped, laneStyle, Plot, xy } from "../ui/plot.js";

/**
 * @typedef {object} Measurement decoding/lessons/monotonicity.py makes this.
 * @property {string} prompt
 * @property {string} model
 * @property {string[]} [unknown_words]
 * @property {number} width
 * @property {string[]} tokens
 * @property {number[][]} right Entry [n][k] is 1 if guess k from a prefix of n tokens is right, and otherwise 0.
 * @property {[prefix: number, position: number][]} violations
 * @property {Record<string, number[]>} paths For each schedule, this has the verified tokens after each call.
 */

/** @type {LaneDescription[]} */
const LANES = [
  { key: "linear", label: "Linear-SS", colour: "blue" },
  { key: "packed", label: "Packed-SS", colour: "rose" },
];

/**
 * Return a schedule's path as a line: from each prefix where an iteration starts, across to where it ends, and down.
 * @param {number[]} path
 */
function staircase(path) {
  const points = [[0, 0]];
  let prefix = 0;
  for (const reached of new Set(path)) {
    if (reached === 0) continue;
    points.push([reached, prefix], [reached, reached]);
    prefix = reached;
  }
  return xy(points);
}

/** @param {Measurement} measurement */
function conclusion({ tokens, right, violations, paths: { linear, packed } }) {
  const cells = sum(right.map((row) => row.length));
  let outcome = violations.length
    ? "The theorem's conclusion holds here even so."
    : "As the theorem promises, Packed-SS needs no more.";
  if (packed.length > linear.length) outcome = "The theorem's conclusion fails here, which the violations allow.";
  const share = fixed((100 * violations.length) / cells, 1);
  return [
    `${count(violations.length, "violation")} of Assumption 3.1 in ${count(cells, "drafted token")} (${share}%).`,
    `For ${count(tokens.length, "token")}, Packed-SS made ${count(packed.length, "call")} and Linear-SS ${linear.length}.`,
    outcome,
  ].join(" ");
}

/** @param {Measurement} measurement @param {Palette} colour */
function figure({ tokens, right, violations, paths }, colour) {
  const z = right.map((row, prefix) => tokens.map((_, position) => row[position - prefix] ?? null));
  const text = z.map((row) =>
    row.map((correct, k) =>
      correct === null ? "" : `“${escaped(spell(tokens[k]))}” drafted ${correct ? "rightly" : "wrongly"}`,
    ),
  );
  return {
    data: [
      {
        type: "heatmap",
        z,
        text,
        x0: 1,
        zmin: 0,
        zmax: 1,
        showscale: false,
        xgap: 1,
        ygap: 1,
        hoverongaps: false,
        colorscale: [
          [0, colour("line")],
          [1, colour("line-strong")],
        ],
        hovertemplate: "token %{x} from a prefix of %{y}: %{text}<extra></extra>",
      },
      ...LANES.map((lane) => ({
        ...laneStyle(lane, colour),
        ...staircase(paths[lane.key]),
        name: `${lane.label}: ${count(paths[lane.key].length, "call")}`,
        hoverinfo: "skip",
      })),
      {
        name: "violation",
        ...xy(violations.map(([prefix, position]) => [position + 1, prefix])),
        mode: "markers",
        marker: { symbol: "x-thin", size: 6, line: { color: colour("ink"), width: 2 } },
        hoverinfo: "skip",
      },
    ],
    xaxis: { title: "token of the answer (dark: drafted rightly; light: wrongly)", showgrid: false },
    yaxis: { title: "verified tokens that the drafter saw", autorange: "reversed", showgrid: false },
  };
}

/**
 * Return the theorem's element, and a function that shows a measurement in it.
 * @param {() => void} measure
 * @param {() => void} stop
 */
export function theoremLab(measure, stop) {
  const plot = new Plot("Which tokens the drafter gets right, from which prefix", "theorem");
  const summary = h("div.stack");

  /** @param {Measurement} measurement @param {string} badge */
  function show(measurement, badge) {
    const { model, width, prompt, unknown_words: unknown = [] } = measurement;
    setChildren(
      summary,
      h("p", h("span.badge", badge), ` ${model} at W = ${width}: “${shorten(prompt, 160)}”`),
      unknown.length > 0 && h("p.status.error", unknownWordsNotice(unknown)),
      h("p.narration", conclusion(measurement)),
    );
    plot.draw((colour) => figure(measurement, colour));
  }
  const buttons = [button("Measure my prompt", measure, { class: "primary" }), button("Stop measuring", stop)];
  const about = "It uses the Race tab's conversation, model and Packed-SS width, and decodes up to 96 tokens greedily.";
  const tools = h("div.tools", buttons, h("span.muted", about));
  return { element: h("div.stack", tools, summary, plot.element), show };
}
