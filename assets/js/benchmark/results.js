// Benchmark results: the table, our versions of the paper's Figures 3 to 5, and the paper's own figures.
import { count, fixed } from "../lib/format.js";
import { choice, table } from "../ui/controls.js";
import { h, setChildren } from "../ui/dom.js";
import { disposePlotsIn, escaped, laneStyle, Plot } from "../ui/plot.js";
import { explained } from "../ui/tips.js";

/** @typedef {Record<string, Json>} Row One lane's figures, from decoding/bench/statistics.py or from the paper. */
/** @typedef {Record<string, LaneDescription["colour"]>} Colours */

const RATIOS = [
  { key: "throughput_ratio", title: "Throughput (higher is better)", parity: 1 },
  { key: "tokens_per_nfe_ratio", title: "Tokens per NFE (higher is better)", parity: 1 },
  { key: "time_per_nfe_ratio", title: "Time per NFE (lower is better)", parity: 1 },
  { key: "accuracy_difference", title: "Accuracy, in points", parity: 0 },
];
/** @type {Record<string, string>} */
const TASKS = {
  gsm8k: "GSM8K",
  math500: "MATH-500",
  humaneval: "HumanEval",
  mbpp: "MBPP",
  writingbench: "WritingBench",
  prompts: "your own",
};
const METHOD =
  "Rates are totals over all responses; times are means a response. Intervals: 20,000 paired bootstrap resamples over prompts.";
const MARKS =
  "Filled marks were measured here, with 95% intervals. Open marks are the paper's, on an A100: one for each of its " +
  "settings, or only those with this task and model if it has them.";

/** @param {Row} row */
const laneName = (row) => `${row.title}${row.width ? ` W=${row.width}` : ""}`;

/** @param {Json} value @returns {boolean} */
const known = (value) => value !== null && value !== undefined;

/** @param {Row} row @param {Colours} colours @param {Palette} colour */
const styleOf = (row, colours, colour) => laneStyle({ label: row.title, colour: colours[row.schedule] }, colour);

/** @param {string} title @param {import("../ui/plot.js").Build} build */
function figure(title, build) {
  const plot = new Plot(title, "result");
  plot.draw(build);
  return plot.element;
}

/** The line on which Linear-SS lies. @param {number} x @param {Palette} colour */
const baseline = (x, colour) => ({
  type: "line",
  x0: x,
  x1: x,
  yref: "paper",
  y0: 0,
  y1: 1,
  line: { color: colour("blue"), dash: "dash", width: 1 },
});

/** Each of the paper's rows with its ratios to Linear-SS in the same setting. @param {Row[]} paper @returns {Row[]} */
function withRatios(paper) {
  return paper.map((row) => {
    const alike = paper.filter((other) => ["model", "task", "temperature"].every((key) => other[key] === row[key]));
    const linear = alike.find(({ schedule }) => schedule === "linear") ?? row;
    const speed = row.tokens_per_s / linear.tokens_per_s;
    const gain = row.tokens_per_nfe / linear.tokens_per_nfe;
    const accuracy = known(row.accuracy_pct) ? row.accuracy_pct - linear.accuracy_pct : null;
    return {
      ...row,
      throughput_ratio: speed,
      tokens_per_nfe_ratio: gain,
      time_per_nfe_ratio: gain / speed,
      accuracy_difference: accuracy,
    };
  });
}

/** @param {Row[]} rows @param {Row[]} paperRows @param {Colours} colours */
function ratioFigures(rows, paperRows, colours) {
  return RATIOS.filter(({ key }) => rows.some((row) => known(row[key]))).map(({ key, title, parity }) =>
    figure(title, (colour) => {
      const measured = rows.map((row) => {
        const { marker } = styleOf(row, colours, colour);
        const interval = {
          array: [row[`${key}_high`] - row[key]],
          arrayminus: [row[key] - row[`${key}_low`]],
          color: marker.color,
        };
        const point = { x: [row[key]], y: [escaped(laneName(row))], mode: "markers", marker: { ...marker, size: 11 } };
        return {
          ...point,
          error_x: known(row[`${key}_low`]) ? interval : undefined,
          hovertemplate: "%{y}: %{x:.3f}<extra>here</extra>",
        };
      });
      const published = paperRows.map((row) => {
        const { marker } = styleOf(row, colours, colour);
        const point = {
          x: [row[key]],
          y: [`Paper: ${row.title}`],
          mode: "markers",
          marker: { ...marker, symbol: `${marker.symbol}-open`, size: 9 },
        };
        return { ...point, hovertemplate: `${row.model}, ${TASKS[row.task]}: %{x:.3f}<extra>the paper, A100</extra>` };
      });
      return {
        data: [...measured, ...published],
        layout: {
          xaxis: { title: parity ? "ratio to Linear-SS" : "difference from Linear-SS" },
          yaxis: { autorange: "reversed", type: "category" },
          shapes: [baseline(parity, colour)],
        },
      };
    }),
  );
}

/** @param {Row[]} rows */
function timeFigure(rows) {
  const unit = rows.find((row) => row.schedule === "linear") ?? rows[0];
  const parts = [
    { key: "model_s", name: "in the model", shade: "mask-verifier", shape: "" },
    { key: "non_model_s", name: "outside it", shade: "amber", shape: "/" },
  ];
  return figure("Where the time goes (Figure 5)", (colour) => ({
    data: parts.map(({ key, name, shade, shape }) => ({
      type: "bar",
      orientation: "h",
      name,
      y: rows.map((row) => escaped(laneName(row))),
      x: rows.map((row) => row[key] / unit.wall_s),
      marker: { color: colour(shade), pattern: { shape, fillmode: "overlay" } },
      hovertemplate: "%{y}: %{x:.3f}",
    })),
    layout: {
      barmode: "stack",
      showlegend: true,
      xaxis: { title: `time / ${escaped(unit.title)}'s total` },
      yaxis: { autorange: "reversed", type: "category" },
      shapes: [baseline(1, colour)],
    },
  }));
}

/** @param {Row[]} summary @param {Colours} colours */
function sweepFigure(summary, colours) {
  const bySchedule = Map.groupBy(
    summary.filter((row) => row.width),
    (row) => row.schedule,
  );
  return figure("Width sweep (Table 3)", (colour) => ({
    data: [...bySchedule.values()].map((rows) => ({
      ...styleOf(rows[0], colours, colour),
      x: rows.map((row) => row.width),
      y: rows.map((row) => row.tokens_per_s),
      mode: "lines+markers",
    })),
    layout: { showlegend: true, xaxis: { title: "W" }, yaxis: { title: "tokens/s", rangemode: "tozero" } },
  }));
}

/** @param {Row[]} summary @param {boolean} recommends */
function summaryTable(summary, recommends) {
  /** @param {Row} row */
  function ratio({ throughput_ratio: value, throughput_ratio_low: low, throughput_ratio_high: high }) {
    return fixed(value, 2) + (known(low) ? ` [${fixed(low, 2)}, ${fixed(high, 2)}]` : "");
  }
  const headings = [
    "Lane",
    "Tokens/s",
    "vs Linear-SS [95%]",
    "Tokens/{NFE}",
    "ms/{NFE}",
    "Most rows",
    "Wall s",
    "Model s",
    "Other s",
    "Correct %",
    "Same as plain %",
  ];
  const rows = summary.map((row) => [
    laneName(row) + (recommends && row.recommended && row.width ? " (recommended)" : ""),
    fixed(row.tokens_per_s, 1),
    ratio(row),
    fixed(row.tokens_per_nfe, 2),
    fixed(row.ms_per_nfe, 1),
    String(row.rows_per_call),
    fixed(row.wall_s, 3),
    fixed(row.model_s, 3),
    fixed(row.non_model_s, 3),
    fixed(row.accuracy_pct, 1),
    fixed(row.agreement_pct, 0),
  ]);
  return table(headings.map(explained), rows, METHOD);
}

/** @param {Json} run @param {number} cap */
function runNotes(run, cap) {
  /** @param {Row} record */
  const entries = (record) =>
    Object.entries(record)
      .flatMap(([key, value]) => (known(value) ? `${key} ${value}` : []))
      .join(", ");
  const skipped = run.skipped
    .slice(0, 200)
    .map((/** @type {Row} */ { prompt_index: index, reason }) => h("li", {}, `Prompt ${index + 1}: ${reason}`));
  return [
    skipped.length > 0 &&
      h(
        "details",
        { open: skipped.length < 4 },
        h("summary", {}, `${count(run.skipped.length, "prompt")} skipped`),
        h("ul", {}, skipped),
      ),
    h(
      "p.muted",
      {},
      `${entries(run.model)}. ${entries(run.environment)}. Seed ${run.settings.seed}, at most ${cap} new tokens.`,
    ),
  ];
}

/** @param {{settings: Row, run: Json, summary: Row[], paper: Row[], colours: Colours, warnings: string[], unlike_the_paper: string[], fair: boolean}} view */
export function measuredView({
  settings,
  run,
  summary,
  paper,
  colours,
  warnings,
  unlike_the_paper: differences,
  fair,
}) {
  const best = summary.filter((row) => row.recommended);
  const swept = best.length < summary.length;
  const sampled = settings.temperature > 0;
  let comparable = withRatios(paper).filter(
    (row) =>
      row.temperature === Number(sampled) &&
      row.schedule !== "linear" &&
      best.some((ours) => ours.schedule === row.schedule),
  );
  for (const key of ["task", "model"]) {
    const alike = comparable.filter((row) => row[key] === settings[key]);
    if (alike.length) comparable = alike;
  }
  const prompts = `${count(summary[0].prompts, "prompt")} of ${TASKS[settings.task] ?? settings.task}`;
  return h(
    "section.card",
    {},
    h(
      "h2",
      {},
      `Measured: ${settings.model} on ${prompts}, ${sampled ? `temperature ${settings.temperature}` : "greedy"}`,
    ),
    warnings.map((warning) => h("p.status.error", {}, warning)),
    summaryTable(summary, swept && fair),
    h("h3", {}, `Our version of Figure ${sampled ? 4 : 3}`),
    h("p.muted", {}, [MARKS, ...differences].join(" ")),
    h(
      "div.figures-grid",
      {},
      ratioFigures(best, comparable, colours),
      fair && [timeFigure(best), swept && sweepFigure(summary, colours)],
    ),
    run && runNotes(run, settings.max_new_tokens),
  );
}

/** @param {{paper: Row[], colours: Colours}} view */
export function paperView({ paper, colours }) {
  const body = h("div");
  /** @param {Row} row */
  const setting = (row) => `${row.model}, ${TASKS[row.task]}`;

  /** @param {string} temperature */
  function show(temperature) {
    const rows = withRatios(paper).filter((row) => row.temperature === Number(temperature));
    const bySchedule = Map.groupBy(
      rows.filter((row) => row.schedule !== "linear"),
      (row) => row.schedule,
    );
    const figures = RATIOS.filter(({ parity }) => parity).map(({ key, title }) =>
      figure(`The paper: ${title[0].toLowerCase()}${title.slice(1)}`, (colour) => ({
        data: [...bySchedule.values()].map((own) => {
          const { name, marker } = styleOf(own[0], colours, colour);
          const open = { ...marker, symbol: `${marker.symbol}-open`, size: 10, line: { width: 1.5 } };
          return {
            name,
            x: own.map((row) => row[key]),
            y: own.map(setting),
            mode: "markers",
            marker: open,
            hovertemplate: "%{y}: %{x:.3f}",
          };
        }),
        layout: {
          showlegend: true,
          xaxis: { title: "ratio to Linear-SS" },
          yaxis: { autorange: "reversed" },
          shapes: [baseline(1, colour)],
        },
      })),
    );
    const numbers = rows.map((row) => [
      setting(row),
      laneName(row),
      fixed(row.tokens_per_s, 1),
      fixed(row.tokens_per_nfe, 2),
      fixed(row.wall_s, 2),
      fixed(row.accuracy_pct, 1),
    ]);
    disposePlotsIn(body);
    setChildren(
      body,
      h("div.figures-grid.tall", {}, figures),
      h(
        "details",
        {},
        h("summary", {}, "The paper's numbers"),
        table(["Setting", "Lane", "Tokens/s", "Tokens/NFE", "Wall s", "Correct %"], numbers),
      ),
    );
  }
  show("0");
  return h(
    "section.card",
    {},
    h(
      "header",
      {},
      h("h2", {}, "The paper's results"),
      choice(
        "Decoding",
        [
          ["0", "Greedy (Figure 3)"],
          ["1", "Temperature 1 (Figure 4)"],
        ],
        "0",
        show,
      ),
    ),
    h(
      "p.muted",
      {},
      "Published by Chen and Cai (arXiv 2610.33379), from one A100 80GB. None of this was measured here.",
    ),
    body,
  );
}

/** @param {Parameters<typeof measuredView>[0]} view */
export const resultsView = (view) => h("div.stack", {}, measuredView(view), paperView(view));
