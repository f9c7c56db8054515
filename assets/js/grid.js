// Draws the Figure 2 grid as SVG. Sizes are in twelfths of an em, so the grid follows its container's type size.
import { h, svg } from "./dom.js";
import { describeCell, gridRows, STATES, verificationRanks } from "./grid-rows.js";
import { shorten, spell } from "./words.js";

const [HEADER, ROW, MINOR_ROW, GAP, GROUP_GAP, CHARACTER, LABELS] = [14, 20, 12, 2, 5, 7.25, 88];
const LONGEST_LABEL = 12;
const WIDE = /[\p{Script=Han}\p{Script=Hiragana}\p{Script=Katakana}\p{Script=Hangul}\p{Extended_Pictographic}]/gu;

const columnsWide = (text) => [...text].length + (text.match(WIDE)?.length ?? 0);
const sheet = (width, height, ...children) =>
  svg("svg", { class: "grid", viewBox: `0 0 ${width} ${height}`, style: `width:${width / 12}em;height:${height / 12}em` }, ...children);

/** The grid of one lane's step, or of a lesson's lone step, as fixed labels beside a body that may scroll. */
export function drawGrid({ step, schedule, vocabulary, callsDone, earlier, ranks }) {
  const { columns, rows } = gridRows(step, schedule, callsDone, earlier);
  if (!rows.length) return null;
  const text = (cell) => shorten(spell(vocabulary[cell.id]), LONGEST_LABEL);
  const widths = columns.map(() => 30);
  for (const row of rows) {
    row.cells = row.cells.filter((cell) => cell.position - columns[0] in widths);
    for (const cell of row.cells) {
      const column = cell.position - columns[0];
      widths[column] = Math.max(widths[column], 17 + CHARACTER * columnsWide((cell.text = text(cell))));
    }
  }
  let right = 1;
  const lefts = widths.map((width) => (right += width + GAP) - width - GAP);
  const [labels, body] = [svg("g"), svg("g")];
  const note = (parent, x, y, content, kind) => parent.append(svg("text", { x, y, class: kind }, content));

  let y = 0;
  const header = (label, value) => {
    note(labels, LABELS - 5, y + 10, label, "heading end");
    columns.forEach((position, i) => note(body, lefts[i] + widths[i] / 2, y + 10, String(value(position) ?? ""), "heading middle"));
    y += HEADER;
  };
  header("position", (position) => position + 1);
  if (ranks?.size) header("verify rank", (position) => ranks.get(position) && `#${ranks.get(position)}`);

  let callTop = y;
  rows.forEach((row, index) => {
    const height = row.minor ? MINOR_ROW : ROW;
    note(labels, LABELS - 5, y + height / 2 + 3.5, row.label, `label end${row.minor ? " minor" : ""}`);
    for (const cell of row.cells) {
      const column = cell.position - columns[0];
      const mark = STATES[cell.state][0];
      const [x, width, baseline] = [lefts[column], widths[column], y + height / 2 + (row.minor ? 3.3 : 4)];
      const group = svg("g", { class: `cell ${cell.state}`, "data-tip": describeCell(cell, vocabulary) },
        svg("rect", { x, y, width, height, rx: 3 }));
      if (mark) note(group, x + 3, baseline, mark, "mark");
      note(group, x + 13, baseline, cell.text, "token");
      body.append(group);
    }
    y += height + (row.minor ? 1 : GAP);
    if (row.call !== undefined && rows[index + 1].call !== row.call) {
      const name = step.calls.length > 1 ? `call ${row.call + 1}` : "1 call";
      labels.append(svg("path", { class: "bracket", d: `M16 ${callTop + 1}h-4V${y - 3}h4` }));
      note(labels, 0, 0, y - callTop < 30 ? name.replace(/ ?call ?/, "") : name, "heading middle");
      labels.lastChild.setAttribute("transform", `translate(8.5 ${(callTop + y) / 2 - 1}) rotate(-90)`);
      callTop = y += GROUP_GAP;
    }
  });
  const decided = step.emitted.at(-1)?.position - columns[0];
  return { labels, body, width: right, height: y, lefts, decision: callsDone < step.calls.length ? 0 : (lefts[decided] ?? 0) };
}

/** The arguments of `drawGrid` for the moment when `lane` has made `calls` calls. */
export function gridAt(lane, calls) {
  const { step: number, within } = lane.calls[calls - 1];
  const { trace } = lane;
  const step = lane.lane.steps[number];
  return {
    step, schedule: lane.schedule, vocabulary: trace.vocabulary, layout: trace.model.layout, callsDone: within + 1,
    earlier: (position) => (lane.tokens[position]?.step < number && position < step.end ? lane.tokens[position] : undefined),
    ranks: trace.settings.order === "confidence" ? verificationRanks(step, trace.prompt_length) : null,
  };
}

export function gridView(label) {
  const scroller = h("div.grid-scroll", { tabindex: 0, role: "group", "aria-label": label });
  let drawn = null;
  return {
    element: scroller,
    show(source) {
      drawn = source && drawGrid(source);
      if (!drawn) {
        scroller.replaceChildren(h("p.empty", {}, source ? "The first call only reads the prompt." : "No call yet."));
        return;
      }
      const labels = sheet(LABELS, drawn.height, drawn.labels);
      scroller.replaceChildren(h("div.grid-labels", {}, labels), sheet(drawn.width, drawn.height, drawn.body));
    },
    /** Bring the place where verification stopped into view. Reads layout, so call it after all drawing. */
    revealDecision() {
      if (!drawn) return;
      const [labels, body] = [...scroller.children].map((part) => part.getBoundingClientRect().width);
      const [scale, room] = [body / drawn.width, scroller.clientWidth - labels];
      const wanted = Math.min(drawn.decision * scale - 0.55 * room, body - room);
      // Start at a whole column, even if that leaves a gap after the last.
      const left = ((drawn.lefts.find((edge) => (edge - 1) * scale >= wanted) ?? drawn.decision) - 1) * scale;
      scroller.lastChild.style.marginRight = `${left && Math.max(0, left + room - body)}px`;
      scroller.scrollLeft = left;
    },
  };
}

const legendStates = (layout) =>
  ["draft", "rejected", "correction", layout === "aligned" ? "fill" : "bonus", "unreached", "discarded", "kept"];
const LEGEND_WORDS = { draft: "accepted draft", bonus: "bonus", fill: "filled in", kept: "kept" };
const legendWord = (state) => LEGEND_WORDS[state] ?? STATES[state][1];

export const legend = (layout) => h("p.legend", {},
  legendStates(layout).map((state) => h(`span.key.${state}`, {}, `${STATES[state][0]} ${legendWord(state)}`.trim())),
  h("span.hint", {}, "· is a space, ↵ a new line. Hover a cell for probabilities; click a word to jump to its call."));

/** One SVG file with a title and a key, in light colours that need no stylesheet. */
export function gridFile(source, title) {
  const drawn = drawGrid(source);
  if (!drawn) return null;
  let x = 12;
  const key = legendStates(source.layout).map((state) => {
    const [left, width] = [x, 20 + CHARACTER * legendWord(state).length];
    x += width + 6;
    return svg("g", { class: `cell ${state}`, transform: `translate(${left} ${drawn.height + 50})` },
      svg("rect", { width, height: 18, rx: 3 }), svg("text", { x: 3, y: 13, class: "mark" }, STATES[state][0]),
      svg("text", { x: 13, y: 13, class: "token" }, legendWord(state)));
  });
  const [width, height] = [Math.max(x + 6, LABELS + drawn.width + 24), drawn.height + 80];
  drawn.labels.setAttribute("transform", "translate(12 38)");
  drawn.body.setAttribute("transform", `translate(${12 + LABELS} 38)`);
  const figure = svg("svg", { class: "grid", viewBox: `0 0 ${width} ${height}`, width: 2 * width, height: 2 * height },
    svg("rect", { width, height, class: "backdrop" }), svg("text", { x: 12, y: 24, class: "title" }, title), drawn.labels, drawn.body, key);
  const holder = document.body.appendChild(h("div.ps.light", { style: "position:fixed;visibility:hidden" }, figure));
  const styled = [...figure.querySelectorAll("rect, text, path")].map((shape) => {
    const style = getComputedStyle(shape);
    const names = shape.tagName === "text" ? ["fill", "font-family", "font-size", "font-weight", "text-anchor", "text-decoration"]
      : ["fill", "stroke", "stroke-width", "stroke-dasharray"];
    return [shape, names.map((name) => [name, style.getPropertyValue(name === "text-decoration" ? `${name}-line` : name)])];
  });
  holder.remove();
  for (const [shape, properties] of styled) for (const [name, value] of properties) shape.setAttribute(name, value);
  return new XMLSerializer().serializeToString(figure);
}
