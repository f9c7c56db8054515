// Benchmark results: the table, our versions of the paper's Figures 3 to 5, and the paper's own figures.
import { count, fixed, listed } from "../lib/format.js";
import { AcceptanceChart } from "../race/acceptance.js";
import { button, choice, table } from "../ui/controls.js";
import { h, setChildren } from "../ui/dom.js";
import { download } from "../ui/files.js";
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
  "Rates are totals over all responses, prompt included. Intervals: 20,000 paired bootstrap resamples over prompts. " +
  "Acceptance length and rate are vLLM's: 1 + accepted tokens for each call that had a draft, and accepted over drafted.";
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
    { key: "model_s", name: "in the model", shade: "muted", shape: "" },
    { key: "draft_s", name: "in the draft model", shade: "line-strong", shape: "." },
    { key: "non_model_s", name: "outside it", shade: "line", shape: "/" },
  ].filter(({ key }) => rows.some((row) => row[key]));
  return figure("Where the time goes", (colour) => ({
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
  return figure("Width sweep", (colour) => ({
    data: [...bySchedule.values()].map((rows) => ({
      ...styleOf(rows[0], colours, colour),
      x: rows.map((row) => row.width),
      y: rows.map((row) => row.tokens_per_s),
      mode: "lines+markers",
    })),
    layout: { showlegend: true, xaxis: { title: "W" }, yaxis: { title: "tokens/s", rangemode: "tozero" } },
  }));
}

/** The verdict and the table, over any one lane. @param {Json[]} comparisons @param {number} first */
function comparison(comparisons, first) {
  const body = h("div.stack");
  let shown = comparisons[first];
  /** @param {string} reference */
  function show(reference) {
    shown = comparisons[Number(reference)];
    const [headings, ...rows] = shown.table;
    const marked = headings.map((/** @type {string} */ heading) =>
      /NFE$/.test(heading) ? explained(heading.replace("NFE", "{NFE}")) : heading,
    );
    setChildren(body, h("p.narration", {}, shown.conclusion), table(marked, rows, METHOD));
  }
  show(String(first));
  /** @type {[string, string][]} */
  const lanes = comparisons.map(({ lane }, index) => [String(index), lane]);
  return [
    body,
    h(
      "div.tools",
      {},
      lanes.length > 1 && choice("Speed over", lanes, String(first), show),
      button("Save as Markdown", () => download("summary.md", shown.markdown, "text/markdown")),
      button("Save as LaTeX", () => download("summary.tex", shown.latex, "application/x-tex")),
    ),
  ];
}

/** @param {Row[]} rows @param {Colours} colours */
function acceptanceFigure(rows, colours) {
  const drafting = rows.filter(({ reached }) => reached?.length);
  if (!drafting.length) return null;
  const chart = new AcceptanceChart();
  chart.show(
    drafting.map((row) => ({
      label: laneName(row),
      colour: colours[row.schedule],
      places: row.reached.map((/** @type {number} */ reached, /** @type {number} */ place) => ({
        reached,
        passed: row.passed[place],
      })),
    })),
  );
  return chart.element;
}

/** @param {Json} run @param {number} cap */
function runNotes(run, cap) {
  /** @param {Row} record */
  const entries = (record) =>
    Object.entries(record)
      .flatMap(([key, value]) => (known(value) && typeof value !== "object" ? `${key} ${value}` : []))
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
      `${entries({ ...run.model, draft_model: run.model.draft_model?.name })}. ${entries(run.environment)}. Seed ${run.settings.seed}, at most ${cap} new tokens.`,
    ),
  ];
}

/** @param {Json} view From app/exports/results.py. */
export function measuredView(view) {
  /** @type {{settings: Row, run: Json, summary: Row[], paper: Row[], colours: Colours, warnings: string[], fair: boolean}} */
  const { settings, run, summary, paper, colours, warnings, fair } = view;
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
  const ratios = best.length > 1 ? ratioFigures(best, view.is_papers_task ? comparable : [], colours) : [];
  const prompts = `${count(summary[0].prompts, "prompt")} of ${TASKS[settings.task] ?? settings.task}`;
  return h(
    "section.card",
    {},
    h(
      "h2",
      {},
      `Measured: ${settings.model}${settings.dtype === "int8" ? " in int8" : ""} on ${prompts}, ${sampled ? `temperature ${settings.temperature}` : "greedy"}`,
    ),
    warnings.map((warning) => h("p.status.error", {}, warning)),
    view.comparisons && comparison(view.comparisons, view.reference), // a tab may have kept an earlier release's run
    view.causes?.map((/** @type {string} */ cause) => h("p", {}, cause)),
    swept && fair && h("p", {}, `The fastest widths here: ${listed(best.filter(({ width }) => width).map(laneName))}.`),
    ratios.length > 0 &&
      view.is_papers_task && [
        h("h3", {}, `Our version of Figure ${sampled ? 4 : 3}`),
        h("p.muted", {}, [MARKS, ...view.unlike_the_paper].join(" ")),
      ],
    h(
      "div.figures-grid",
      {},
      ratios,
      fair && [timeFigure(best), swept && sweepFigure(summary, colours)],
      acceptanceFigure(best, colours),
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

/** @param {Json} view */
export const resultsView = (view) => h("div.stack", {}, measuredView(view), view.is_papers_task && paperView(view));
