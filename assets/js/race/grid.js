// Draws the Figure 2 grid as SVG. Sizes are in twelfths of an em, so the grid follows its container's type size.
import { count, shorten, spell } from "../lib/format.js";
import { sum } from "../lib/tools.js";
import { describeCell, gridRows, STATES } from "../trace/grid-rows.js";
import { isComplete, verificationRanks } from "../trace/iteration.js";
import { h, setChildren, svg } from "../ui/dom.js";

/** @typedef {import("../trace/grid-rows.js").GridRow} GridRow */
/** @typedef {import("../trace/grid-rows.js").State} State */

const HEADER = 13;
const ROW = 19;
const MINOR_ROW = 12;
const GAP = 2;
const CHARACTER = 7.25;
export const LABELS = 82;
const LONGEST_TOKEN = 12;
const MOST_UNUSED_CELLS = 160; // beyond this, a branch that was not taken is drawn as one thin bar
const WIDE = /[\p{Script=Han}\p{Script=Hiragana}\p{Script=Katakana}\p{Script=Hangul}\p{Extended_Pictographic}]/gu;
/** @type {Record<string, string>} */
const SOURCE_MARKS = { "the drafter": "D", "earlier text": "T", "the phrase table": "P" };
export const SOURCES_KEY = "A guess marked D, T or P is from the drafter, earlier text or the phrase table.";

/** @param {Step} step */
export const namesSources = ({ draft }) => draft.some((cell) => cell.source);

/** @param {string} text */
const textWidth = (text) => CHARACTER * ([...text].length + (text.match(WIDE)?.length ?? 0));

/** @param {number} x @param {number} y @param {string} text @param {string} kind */
export const label = (x, y, text, kind) => svg("text", { x, y, class: kind }, text);

/** Where each column starts, and how wide it is. @param {number[]} columns @param {GridRow[]} rows @param {(cell: Cell) => string} textOf */
function measureColumns(columns, rows, textOf) {
  const widths = columns.map(() => 28);
  for (const cell of rows.flatMap((row) => row.cells)) {
    const column = cell.position - columns[0];
    widths[column] = Math.max(widths[column], (cell.source ? 23 : 16) + textWidth(textOf(cell)));
  }
  const lefts = [1];
  for (const width of widths) lefts.push(lefts[lefts.length - 1] + width + GAP);
  /** @param {number} position */
  return (position) => ({ x: lefts[position - columns[0]] ?? 0, width: widths[position - columns[0]] ?? 0 });
}

/**
 * Fixed labels, and a body that may scroll. Null for a call that predicts nothing.
 * @param {Iteration} iteration
 * @param {{forLesson?: boolean}} options A lesson's grid has no probabilities, and sets the next draft apart.
 */
export function drawGrid(iteration, { forLesson = false } = {}) {
  const { step, vocabulary } = iteration;
  const { columns, rows } = gridRows(iteration, forLesson);
  if (!rows.length) return null;
  const crowded = sum(rows.map((row) => (row.minor ? row.cells.length : 0))) > MOST_UNUSED_CELLS;
  /** @param {Cell} cell */
  const textOf = (cell) => (cell.id < 0 ? "∅" : shorten(spell(vocabulary[cell.id]), LONGEST_TOKEN));
  const place = measureColumns(
    columns,
    rows.filter((row) => !(crowded && row.minor)),
    textOf,
  );
  const labels = svg("g");
  const body = svg("g");
  let y = 0;

  /** @param {string} name @param {(position: number) => string} valueAt */
  function header(name, valueAt) {
    labels.append(label(LABELS - 5, y + 9, name, "heading end"));
    for (const position of columns) {
      const { x, width } = place(position);
      body.append(label(x + width / 2, y + 9, valueAt(position), "heading middle"));
    }
    y += HEADER;
  }

  /** @param {GridRow} row @param {number} height */
  function cells(row, height) {
    const baseline = y + height / 2 + (row.minor ? 3.3 : 4);
    return row.cells.map((cell) => {
      const { x, width } = place(cell.position);
      const tip = describeCell(cell, vocabulary, !forLesson);
      const { mark } = STATES[cell.state];
      return svg(
        "g",
        { class: `cell ${cell.state}`, "data-tip": tip, "data-position": cell.position },
        svg("rect", { x, y, width, height, rx: 3 }),
        mark && label(x + 3, baseline, mark, "mark"),
        label(x + 12, baseline, textOf(cell), "token"),
        cell.source && label(x + width - 2, y + 7.5, SOURCE_MARKS[cell.source] ?? "", "source end"),
      );
    });
  }

  /** @param {GridRow} row @param {number} height */
  function bar(row, height) {
    const first = place(row.cells[0]?.position);
    const last = place(row.cells[row.cells.length - 1]?.position);
    const tip = `${row.label}: ${count(row.cells.length, "guess", "guesses")} on a branch not taken`;
    const box = { x: first.x, y, width: last.x + last.width - first.x, height };
    return svg("g", { class: "cell unused bar", "data-tip": tip }, svg("rect", box));
  }

  header("position", (position) => String(position + 1));
  const ranks = verificationRanks(iteration);
  if (ranks.size) header("check order", (position) => (ranks.has(position) ? `#${ranks.get(position)}` : ""));

  /** The bottom of each row that has been drawn. @type {Map<GridRow, number>} */
  const bottoms = new Map();
  let callTop = y;
  for (const [index, row] of rows.entries()) {
    const thin = crowded && row.minor;
    const height = thin ? 2 : row.minor ? MINOR_ROW : ROW;
    if (!thin)
      labels.append(label(LABELS - 5, y + height / 2 + 3.5, row.label, `label end${row.minor ? " minor" : ""}`));
    body.append(svg("g", { class: `row-${row.kind}` }, thin ? bar(row, height) : cells(row, height)));
    if (row.forkOf && row.cells.length) {
      const { x } = place(row.cells[0].position);
      const elbow = `M${Math.max(0.5, x - 8)} ${bottoms.get(row.forkOf)}V${y + height / 2}H${x + 3}`;
      body.append(svg("path", { class: "bracket", d: elbow }));
    }
    bottoms.set(row, y + height);
    y += height + (row.minor ? 1 : GAP);
    if (row.call !== undefined && rows[index + 1].call !== row.call) {
      const name = label(0, 0, y - callTop < 34 ? String(row.call) : `call ${row.call}`, "heading middle");
      name.setAttribute("transform", `translate(8.5 ${(callTop + y) / 2 - 1}) rotate(-90)`);
      labels.append(svg("path", { class: "bracket", d: `M16 ${callTop + 1}h-4V${y - 3}h4` }), name);
      y += 3;
      callTop = y;
    }
  }
  const end = place(columns[columns.length - 1]);
  const firstFork = forLesson ? rows.find(({ kind }) => kind === "fork")?.cells[0] : undefined;
  const decided = isComplete(iteration) ? (firstFork ?? step.emitted.at(-1))?.position : undefined;
  return {
    labels,
    body,
    width: end.x + end.width + GAP,
    height: y,
    lefts: columns.map((position) => place(position).x),
    decision: place(decided ?? columns[0]),
  };
}

/** @param {number} width @param {number} height @param {Child} content */
function sheet(width, height, content) {
  const style = `width:${width / 12}em;height:${height / 12}em`;
  return svg("svg", { class: "drawing", viewBox: `0 0 ${width} ${height}`, style }, content);
}

export class Grid {
  /** @type {ReturnType<typeof drawGrid>} */
  #drawn = null;

  /** @param {string} name @param {{forLesson?: boolean}} options */
  constructor(name, options = {}) {
    this.options = options;
    this.element = h("div.grid-scroll", { tabindex: 0, role: "group", "aria-label": name });
  }

  /** @param {Iteration | null} iteration */
  show(iteration) {
    const drawn = iteration && drawGrid(iteration, this.options);
    this.#drawn = drawn;
    setChildren(
      this.element,
      drawn && [
        h("div.grid-labels", {}, sheet(LABELS, drawn.height, drawn.labels)),
        sheet(drawn.width, drawn.height, drawn.body),
      ],
    );
  }

  /** Bring the place where verification stopped into view. It reads the layout, so call it after all drawing. */
  revealDecision() {
    const drawn = this.#drawn;
    const [labels, body] = this.element.children;
    if (!drawn || !(body instanceof SVGElement)) return;
    const scale = body.getBoundingClientRect().width / drawn.width;
    const room = (this.element.clientWidth - labels.getBoundingClientRect().width) / scale;
    const { x, width } = drawn.decision;
    const wanted = Math.min(x + width - 0.68 * room, drawn.width - room);
    // Start at a whole column, even if that leaves a gap after the last.
    const left = Math.min(x, drawn.lefts.find((edge) => edge - 1 >= wanted) ?? x) - 1;
    body.style.marginRight = `${left && Math.max(0, left + room - drawn.width) * scale}px`;
    this.element.scrollLeft = left * scale;
  }
}

/** The fates that these lanes' grids can show. @param {LaneIndex[]} lanes @returns {State[]} */
export function legendStates(lanes) {
  /** A lane whose calls either draft or verify discards nothing. @param {Step} step */
  const draftsAhead = (step) => step.calls.some(({ kind }) => kind === "both");
  /** @type {[State, boolean][]} */
  const states = [
    ["draft", true],
    ["rejected", true],
    ["correction", true],
    [lanes[0].trace.model.layout === "aligned" ? "fill" : "bonus", true],
    ["unreached", true],
    ["discarded", lanes.some(({ lane, finished }) => !finished || lane.steps.some(draftsAhead))],
    ["kept", true],
    ["unverified", lanes.some(({ lane }) => lane.kind === "unverified")],
  ];
  return states.filter(([, shown]) => shown).map(([state]) => state);
}

/** @param {State[]} states @param {string[]} hints */
export function legend(states, ...hints) {
  const keys = states.map((state) =>
    h("span.key", { class: state }, `${STATES[state].mark} ${STATES[state].meaning}`.trim()),
  );
  return h("p.legend", {}, keys, h("span.hint", {}, ["· is a space, ↵ a new line.", ...hints].join(" ")));
}

/** The same key, for a saved figure. @param {State[]} states */
export function drawLegend(states) {
  let right = 0;
  const keys = states.map((state) => {
    const { mark, meaning } = STATES[state];
    const left = right;
    const width = 20 + textWidth(meaning);
    right += width + 6;
    return svg(
      "g",
      { class: `cell ${state}`, transform: `translate(${left} 0)` },
      svg("rect", { width, height: 18, rx: 3 }),
      label(3, 13, mark, "mark"),
      label(13, 13, meaning, "token"),
    );
  });
  return { keys, width: right };
}
