// This draws a benchmark's results: the table, our versions of the paper's Figures 3 to 5, and the paper's own figures.
import { count, fixed, listed } from "../lib/format.js";
import { acceptanceChart } from "../race/acceptance.js";
import { button, choice, table } from "../ui/controls.js";
import { h, setChildren } from "../ui/dom.js";
import { download } from "../ui/files.js";
import { escaped, laneStyle, Plot, rule } from "../ui/plot.js";
import { explained } from "../ui/tips.js";

/**
 * @typedef {PaperView["colours"]} Colours
 * @typedef {LaneFigures & {heading: string, setting?: string}} Mark It is drawn on the chart's line with that heading.
 *   Only the paper's marks have a setting, which names their model and task.
 * @typedef {{key: ComparedFigure, title: string, parity: number}} Ratio At its parity, a lane equals Linear-SS.
 */

/** @type {Ratio[]} */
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
const MOST_SKIPPED_SHOWN = 200;
const METHOD =
  "Rates are totals over all responses, prompt included. Intervals: 20,000 paired bootstrap resamples over prompts. " +
  "Acceptance length and rate are vLLM's: 1 + accepted tokens for each call that had a draft, and accepted over drafted.";
const CREDIT =
  "Published by Chen and Cai (arXiv 2610.33379), from one A100 80GB. None of this was measured here. " +
  "The paper's own figures have 95% error bars. The results that its authors published as data have none, so " +
  "none are drawn here: see its Tables 10, 12 and 13 before you read much into a small gap.";
const DECODINGS = ["Greedy (Figure 3, Tables 6 and 8)", "Temperature 1 (Figure 4, Table 7)"];
const MARKS =
  "Filled marks were measured here, with 95% intervals. Open marks are the paper's, on an A100: one for each of its " +
  "settings, or only those with this task and model if it has them.";

/** @param {LaneFigures} row */
const laneName = (row) => `${row.title}${row.width ? ` W=${row.width}` : ""}`;

/** @template T @param {T} value @returns {value is NonNullable<T>} */
const known = (value) => value !== null && value !== undefined;

/**
 * Return the paper's rows at temperature 1, or else its greedy ones.
 * @param {PaperRow[]} paper
 * @param {boolean} sampled
 */
const paperRows = (paper, sampled) =>
  paper
    .filter((row) => row.temperature === (sampled ? 1 : 0))
    .map((row) => ({ ...row, setting: `${row.model}, ${TASKS[row.task]}` }));

/** @param {LaneFigures} row @param {Colours} colours */
const described = (row, colours) => ({ label: laneName(row), colour: colours[row.schedule] });

/** @param {LaneFigures} row @param {Colours} colours @param {Palette} colour */
const styleOf = (row, colours, colour) => laneStyle({ label: row.title, colour: colours[row.schedule] }, colour);

/** @param {string} title @param {import("../ui/plot.js").Build} build */
function figure(title, build) {
  const plot = new Plot(title);
  plot.draw(build);
  return plot.element;
}

/**
 * Return Plotly's error bar for one figure of a row, if that figure has an interval.
 * @param {LaneFigures} row
 * @param {ComparedFigure} key
 * @param {string} color
 */
function errorBar(row, key, color) {
  const estimate = row[key];
  const low = row[`${key}_low`];
  const high = row[`${key}_high`];
  if (!known(estimate) || !known(low) || !known(high)) return undefined;
  return { array: [high - estimate], arrayminus: [estimate - low], color };
}

/**
 * Chart a mark for each row, against the dashed line of Linear-SS. The paper's marks are open.
 * @param {Ratio} ratio
 * @param {Mark[]} rows
 * @param {Colours} colours
 */
function ratioFigure({ key, title, parity }, rows, colours, showlegend = false) {
  const series = Map.groupBy(rows, (row) => `${row.schedule} ${Boolean(row.setting)}`);
  return figure(title, (colour) => ({
    data: [...series.values()].map((own) => {
      const [row] = own;
      const { name, marker } = styleOf(row, colours, colour);
      return {
        name,
        x: own.map((each) => each[key]),
        y: own.map(({ heading }) => escaped(heading)),
        text: own.map(({ setting }) => setting ?? "here"),
        mode: "markers",
        marker: { ...marker, size: 11, symbol: marker.symbol + (row.setting ? "-open" : "") },
        error_x: errorBar(row, key, marker.color),
        hovertemplate: "%{text}: %{x:.3f}",
      };
    }),
    showlegend,
    xaxis: { title: parity ? "ratio to Linear-SS" : "difference from Linear-SS" },
    yaxis: { autorange: "reversed", type: "category" },
    shapes: [rule("x", parity, colour("blue"), "dash")],
  }));
}

/** @type {{key: "model_s" | "draft_s" | "non_model_s", name: string, shade: string, shape: string}[]} */
const TIME_PARTS = [
  { key: "model_s", name: "in the model", shade: "muted", shape: "" },
  { key: "draft_s", name: "in the draft model", shade: "line-strong", shape: "." },
  { key: "non_model_s", name: "outside it", shade: "line", shape: "/" },
];

/**
 * Chart where each lane's time goes, as a share of Linear-SS's total, or else of the first lane's.
 * @param {SummaryRow[]} rows
 */
function timeFigure(rows) {
  const unit = rows.find((row) => row.schedule === "linear") ?? rows[0];
  const parts = TIME_PARTS.filter(({ key }) => rows.some((row) => row[key]));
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
    barmode: "stack",
    xaxis: { title: `time / ${escaped(unit.title)}'s total` },
    yaxis: { autorange: "reversed", type: "category" },
    shapes: [rule("x", 1, colour("blue"), "dash")],
  }));
}

/**
 * Chart each schedule's speed against its width.
 * @param {SummaryRow[]} summary
 * @param {Colours} colours
 */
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
    })),
    xaxis: { title: "W" },
    yaxis: { title: "tokens/s", rangemode: "tozero" },
  }));
}

/**
 * Make the conclusion and the table, with a menu of the lane that the others are measured against.
 * @param {Comparison[]} comparisons
 * @param {number} first This is the index of the comparison to show at first.
 */
function comparison(comparisons, first) {
  const body = h("div.stack");
  let shown = comparisons[first];
  /** @param {string} reference */
  function show(reference) {
    shown = comparisons[Number(reference)];
    const [headings, ...rows] = shown.table;
    const marked = headings.map((heading) =>
      /NFE$/.test(heading) ? explained(heading.replace("NFE", "{NFE}")) : heading,
    );
    setChildren(body, h("p.narration", shown.conclusion), table(marked, rows, METHOD));
  }
  show(String(first));
  const lanes = comparisons.map(({ lane }, index) => [String(index), lane]);
  return [
    body,
    h(
      "div.tools",
      lanes.length > 1 && choice("Speed over", lanes, String(first), show),
      button("Save as Markdown", () => download("summary.md", shown.markdown, "text/markdown")),
      button("Save as LaTeX", () => download("summary.tex", shown.latex, "application/x-tex")),
    ),
  ];
}

/**
 * Make the notes on which prompts were skipped, and on the model and the machine.
 * @param {RunDescription} run
 * @param {number} cap This is the limit on new tokens.
 */
function runNotes(run, cap) {
  /** @param {Record<string, unknown>} record */
  const entries = (record) =>
    Object.entries(record)
      .filter(([, value]) => known(value) && typeof value !== "object")
      .map(([key, value]) => `${key} ${value}`)
      .join(", ");
  const skipped = run.skipped
    .slice(0, MOST_SKIPPED_SHOWN)
    .map(({ prompt_index: index, reason }) => h("li", `Prompt ${index + 1}: ${reason}`));
  const summary = h("summary", `${count(run.skipped.length, "prompt")} skipped`);
  const model = entries({ ...run.model, draft_model: run.model.draft_model?.name });
  return [
    skipped.length > 0 && h("details", { open: skipped.length < 4 }, summary, h("ul", skipped)),
    h("p.muted", `${model}. ${entries(run.environment)}. Seed ${run.settings.seed}, at most ${cap} new tokens.`),
  ];
}

/**
 * Return the paper's rows to draw beside ours. They are for the schedules that ran here, and for the same task and
 * model where the paper has those.
 * @param {BenchmarkView} view
 */
function comparablePaperRows({ paper, settings, summary, is_papers_task: isPapersTask }) {
  if (!isPapersTask) return [];
  const raced = summary.map(({ schedule }) => schedule).filter((schedule) => schedule !== "linear");
  let comparable = paperRows(paper, settings.temperature > 0).filter((row) => raced.includes(row.schedule));
  for (const key of /** @type {const} */ (["task", "model"])) {
    const alike = comparable.filter((row) => row[key] === settings[key]);
    if (alike.length) comparable = alike;
  }
  return comparable;
}

/** Make the card that shows what a benchmark measured. @param {BenchmarkView} view */
export function measuredView(view) {
  const { settings, run, summary, colours, warnings, fair } = view;
  const best = summary.filter((row) => row.recommended);
  const swept = best.length < summary.length;
  const sampled = settings.temperature > 0;
  const marks = [
    ...best.map((row) => ({ ...row, heading: laneName(row) })),
    ...comparablePaperRows(view).map((row) => ({ ...row, heading: `Paper: ${row.title}` })),
  ];
  const ratios = RATIOS.filter(({ key }) => best.length > 1 && best.some((row) => known(row[key])));
  const drafting = best.filter(({ reached }) => reached.length);
  const model = `${settings.model}${settings.dtype === "int8" ? " in int8" : ""}`;
  const prompts = `${count(summary[0].prompts, "prompt")} of ${TASKS[settings.task] ?? settings.task}`;
  const ours = [
    h("h3", `Our version of Figure ${sampled ? 4 : 3}`),
    h("p.muted", [MARKS, ...view.unlike_the_paper].join(" ")),
  ];
  return h(
    "section.card",
    h("h2", `Measured: ${model} on ${prompts}, ${sampled ? `temperature ${settings.temperature}` : "greedy"}`),
    warnings.map((warning) => h("p.status.error", warning)),
    comparison(view.comparisons, view.reference),
    view.causes.map((cause) => h("p", cause)),
    swept && fair && h("p", `The fastest widths here: ${listed(best.filter(({ width }) => width).map(laneName))}.`),
    ratios.length > 0 && view.is_papers_task && ours,
    h(
      "div.figures-grid",
      ratios.map((ratio) => ratioFigure(ratio, marks, colours)),
      fair && [timeFigure(best), swept && sweepFigure(summary, colours)],
      acceptanceChart(
        drafting.map((row) => ({ reached: row.reached, passed: row.passed, ...described(row, colours) })),
      ),
    ),
    run && runNotes(run, settings.max_new_tokens),
  );
}

/** Make the card that shows the paper's published figures. @param {PaperView} view */
export function paperView({ paper, colours }) {
  const body = h("div");

  /** @param {string} chosen */
  function show(chosen) {
    const sampled = chosen === DECODINGS[1];
    const rows = paperRows(paper, sampled);
    const marks = rows.filter((row) => row.schedule !== "linear").map((row) => ({ ...row, heading: row.setting }));
    const figures = RATIOS.filter(({ parity }) => parity).map((ratio) =>
      ratioFigure({ ...ratio, title: `The paper's Figure ${sampled ? 4 : 3}: ${ratio.title}` }, marks, colours, true),
    );
    const numbers = rows.map((row) => {
      const { setting, tokens_per_s: speed, tokens_per_nfe: gain, wall_s: seconds, accuracy_pct: accuracy } = row;
      return [setting, laneName(row), fixed(speed, 1), fixed(gain, 2), fixed(seconds, 2), fixed(accuracy, 1)];
    });
    const all = table(["Setting", "Lane", "Tokens/s", "Tokens/NFE", "Wall s", "Correct %"], numbers);
    setChildren(
      body,
      h("div.figures-grid.tall", figures),
      h("details", h("summary", `The numbers of ${sampled ? "Table 7" : "Tables 6 and 8"}`), all),
    );
  }
  show(DECODINGS[0]);
  const header = h("header", h("h2", "The paper's results"), choice("Decoding", DECODINGS, DECODINGS[0], show));
  return h("section.card", header, h("p.muted", CREDIT), body);
}

/** Make the body of an exported report. @param {BenchmarkView} view */
export const resultsView = (view) => h("div.stack", measuredView(view), view.is_papers_task && paperView(view));
