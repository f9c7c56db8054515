// Benchmark results: the table, our versions of the paper's Figures 3 to 5, and the paper's own figures.
import { choice, h, setChildren, table } from "./dom.js";
import { disposePlotsIn, laneLine, MARKERS, plain, Plot } from "./plot.js";
import { count, explained, fixed, titleOf } from "./words.js";

const RATIOS = [
  ["throughput_ratio", "Throughput (higher is better)", 1],
  ["tokens_per_nfe_ratio", "Tokens per NFE (higher is better)", 1],
  ["time_per_nfe_ratio", "Time per NFE (lower is better)", 1],
  ["accuracy_difference", "Accuracy, in points", 0],
];
const TASKS = { gsm8k: "GSM8K", math500: "MATH-500", humaneval: "HumanEval", mbpp: "MBPP", writingbench: "WritingBench" };
const laneName = (row) => `${titleOf(row.schedule)}${row.width ? ` W=${row.width}` : ""}`;
const known = (value) => value !== null && value !== undefined;

function figure(title, build) {
  const plot = new Plot(title, "result");
  plot.draw(build);
  return plot.element;
}

const baseline = (x, colour) => ({ type: "line", x0: x, x1: x, yref: "paper", y0: 0, y1: 1, line: { color: colour("linear"), dash: "dash", width: 1 } });

/** Each of the paper's rows with its ratios to Linear-SS in the same setting. */
function withRatios(paper) {
  return paper.map((row) => {
    const linear = paper.find((other) => other.schedule === "linear" && ["model", "task", "temperature"].every((key) => other[key] === row[key]));
    const [speed, gain] = [row.tokens_per_s / linear.tokens_per_s, row.tokens_per_nfe / linear.tokens_per_nfe];
    return {
      ...row, throughput_ratio: speed, tokens_per_nfe_ratio: gain, time_per_nfe_ratio: gain / speed,
      accuracy_difference: known(row.accuracy_pct) ? row.accuracy_pct - linear.accuracy_pct : null,
    };
  });
}

function ratioFigures(rows, paperRows) {
  return RATIOS.filter(([key]) => rows.some((row) => known(row[key]))).map(([key, title, parity]) => figure(title, (colour) => ({
    data: [
      ...rows.map((row) => ({
        x: [row[key]], y: [plain(laneName(row))], mode: "markers", hovertemplate: "%{y}: %{x:.3f}<extra>here</extra>",
        marker: { color: colour(row.schedule), symbol: MARKERS[row.schedule], size: 11 },
        error_x: known(row[`${key}_low`])
          ? { array: [row[`${key}_high`] - row[key]], arrayminus: [row[key] - row[`${key}_low`]], color: colour(row.schedule) } : undefined,
      })),
      {
        x: paperRows.map((row) => row[key]), y: paperRows.map((row) => `Paper: ${titleOf(row.schedule)}`), mode: "markers",
        text: paperRows.map((row) => `${row.model}, ${TASKS[row.task]}`), hovertemplate: "%{text}: %{x:.3f}<extra>the paper, A100</extra>",
        marker: { color: paperRows.map((row) => colour(row.schedule)), symbol: paperRows.map((row) => `${MARKERS[row.schedule]}-open`), size: 9 },
      },
    ],
    layout: {
      xaxis: { title: parity ? "ratio to Linear-SS" : "difference from Linear-SS" }, yaxis: { autorange: "reversed", type: "category" },
      shapes: [baseline(parity, colour)],
    },
  })));
}

function timeFigure(rows) {
  const unit = (rows.find((row) => row.schedule === "linear") ?? rows[0]);
  return figure("Where the time goes (Figure 5)", (colour) => ({
    data: [["model_s", "in the model", "mask-verifier", ""], ["non_model_s", "outside it", "quadratic", "/"]].map(([key, name, shade, shape]) => ({
      type: "bar", orientation: "h", name, y: rows.map((row) => plain(laneName(row))), x: rows.map((row) => row[key] / unit.wall_s),
      marker: { color: colour(shade), pattern: { shape, fillmode: "overlay" } }, hovertemplate: "%{y}: %{x:.3f}",
    })),
    layout: {
      barmode: "stack", showlegend: true, yaxis: { autorange: "reversed", type: "category" },
      xaxis: { title: `time / ${plain(titleOf(unit.schedule))}'s total` }, shapes: [baseline(1, colour)],
    },
  }));
}

function sweepFigure(summary) {
  const bySchedule = Map.groupBy(summary.filter((row) => row.width), (row) => row.schedule);
  return figure("Width sweep (Table 3)", (colour) => ({
    data: [...bySchedule].map(([schedule, rows]) => ({
      name: plain(titleOf(schedule)), x: rows.map((row) => row.width), y: rows.map((row) => row.tokens_per_s),
      line: laneLine(schedule, colour), marker: { symbol: MARKERS[schedule], size: 8 }, mode: "lines+markers",
    })),
    layout: { showlegend: true, xaxis: { title: "W" }, yaxis: { title: "tokens/s", rangemode: "tozero" } },
  }));
}

function summaryTable(summary, swept) {
  const interval = (row, key) => fixed(row[key], 2) + (known(row[`${key}_low`]) ? ` [${fixed(row[`${key}_low`], 2)}, ${fixed(row[`${key}_high`], 2)}]` : "");
  return table(
    ["Lane", "Tokens/s", "vs Linear-SS [95%]", explained("Tokens/{NFE}"), explained("ms/{NFE}"), "Rows/call", "Wall s", "Model s", "Other s", "Correct %", "Same as plain %"],
    summary.map((row) => [
      laneName(row) + (swept && row.recommended && row.width ? " (recommended)" : ""), fixed(row.tokens_per_s, 1), interval(row, "throughput_ratio"),
      fixed(row.tokens_per_nfe, 2), fixed(row.ms_per_nfe, 1), String(row.rows_per_call), fixed(row.wall_s, 3), fixed(row.model_s, 3),
      fixed(row.non_model_s, 3), fixed(row.accuracy_pct, 1), fixed(row.agreement_pct, 0),
    ]),
    "Rates are totals over all responses; times are means a response. Intervals: 20,000 paired bootstrap resamples over prompts.");
}

export function measuredView({ settings, run, summary, paper }) {
  const best = summary.filter((row) => row.recommended);
  const swept = best.length < summary.length;
  const sampled = settings.temperature > 0;
  const comparable = withRatios(paper).filter((row) => row.temperature === +sampled && row.schedule !== "linear" && best.some((ours) => ours.schedule === row.schedule));
  const narrowed = ["task", "model"].reduce((rows, key) => (rows.some((row) => row[key] === settings[key]) ? rows.filter((row) => row[key] === settings[key]) : rows), comparable);
  const listed = (record) => Object.entries(record).filter(([, value]) => known(value)).map(([key, value]) => `${key} ${value}`).join(", ");
  return h("section.card", {},
    h("h2", {}, `Measured: ${settings.model} on ${count(summary[0].prompts, "prompt")} of ${settings.task === "prompts" ? "your own" : TASKS[settings.task] ?? settings.task}, ${sampled ? `temperature ${settings.temperature}` : "greedy"}`),
    summaryTable(summary, swept),
    run?.skipped.length > 0 && h("details", { open: run.skipped.length < 4 }, h("summary", {}, `${count(run.skipped.length, "prompt")} skipped`),
      h("ul", {}, run.skipped.slice(0, 200).map(({ prompt_index: index, reason }) => h("li", {}, `Prompt ${index + 1}: ${reason}`)))),
    h("h3", {}, `Our version of Figure ${sampled ? 4 : 3}`),
    h("p.muted", {}, "Filled marks were measured here, with 95% intervals. Open marks are the paper's, on an A100: one for each of its settings, or only those with this task and model if it has them."),
    h("div.figures-grid", {}, ratioFigures(best, narrowed), timeFigure(best), swept && sweepFigure(summary)),
    run && h("p.muted", {}, `${listed(run.model)}. ${listed(run.environment)}. Seed ${run.settings.seed}, at most ${settings.max_new_tokens} new tokens.`));
}

export function paperView(paper) {
  const body = h("div");
  const show = (temperature) => {
    const rows = withRatios(paper).filter((row) => row.temperature === Number(temperature));
    const setting = (row) => `${row.model}, ${TASKS[row.task]}`;
    const bySchedule = Map.groupBy(rows.filter((row) => row.schedule !== "linear"), (row) => row.schedule);
    disposePlotsIn(body);
    setChildren(body,
      h("div.figures-grid.tall", {}, RATIOS.slice(0, 3).map(([key, title]) => figure(`The paper: ${title.toLowerCase().replace("nfe", "NFE")}`, (colour) => ({
        data: [...bySchedule].map(([schedule, own]) => ({
          name: titleOf(schedule), x: own.map((row) => row[key]), y: own.map(setting), mode: "markers", hovertemplate: "%{y}: %{x:.3f}",
          marker: { color: colour(schedule), symbol: `${MARKERS[schedule]}-open`, size: 10, line: { width: 1.5 } },
        })),
        layout: { showlegend: true, xaxis: { title: "ratio to Linear-SS" }, yaxis: { autorange: "reversed" }, shapes: [baseline(1, colour)] },
      })))),
      h("details", {}, h("summary", {}, "The paper's numbers"), table(["Setting", "Lane", "Tokens/s", "Tokens/NFE", "Wall s", "Correct %"],
        rows.map((row) => [setting(row), laneName(row), fixed(row.tokens_per_s, 1), fixed(row.tokens_per_nfe, 2), fixed(row.wall_s, 2), fixed(row.accuracy_pct, 1)]))));
  };
  show("0");
  return h("section.card", {},
    h("header", {}, h("h2", {}, "The paper's results"), choice("Decoding", { 0: "Greedy (Figure 3)", 1: "Temperature 1 (Figure 4)" }, "0", show)),
    h("p.muted", {}, "Published by Chen and Cai (arXiv 2610.33379), from one A100 80GB. None of this was measured here."), body);
}

export const resultsView = (view) => h("div.stack", {}, measuredView(view), paperView(view.paper));
