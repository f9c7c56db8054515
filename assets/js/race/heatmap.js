// A heatmap is the attention mask of one call with its rows named. It shows which row may read which.
import { count } from "../lib/format.js";
import { cellText } from "../trace/grid-rows.js";
import { maskOf, regionsOf } from "../trace/mask.js";
import { describeRow } from "../trace/provenance.js";
import { takenRows } from "../trace/tree-layout.js";
import { button } from "../ui/controls.js";
import { at, h, setText, svg } from "../ui/dom.js";
import { downloadDrawing } from "../ui/files.js";
import { label, textWidth } from "../ui/lettering.js";
import { drawMask, gridLines } from "./mask-shapes.js";

/**
 * A call that is made up as an example has no iteration, so it names its rows itself in `words`.
 * @typedef {Pick<CallTrace, "segments" | "cached" | "rows"> & {words?: string[]}} NamedCall
 */

/** A row can be named only if its squares have at least this side. */
export const LEGIBLE = 12;
const REGION_NAMES_WIDTH = 84;
const EARLIER_BAND_WIDTH = 16;

/**
 * Return each row's name. A race's rows are named by token and by position in the answer, as in its grid.
 * @param {NamedCall} call
 * @param {Iteration} [iteration]
 */
function rowNames(call, iteration) {
  if (!iteration) return call.words ?? [];
  const { rows, folded } = maskOf(call);
  const taken = takenRows(iteration.step);
  return rows.map(({ token, position }, index) => {
    const place = position - iteration.promptLength + 1;
    const mark = taken.has(folded + index) ? "✓ " : "";
    return `${mark}${cellText(iteration.vocabulary[token])} ${place > 0 ? place : "–"}`;
  });
}

/**
 * Draw a mask, with a grey band that stands for all the earlier tokens. Rows are named on both axes, if their squares
 * are large enough.
 * @param {NamedCall} call
 * @param {Iteration | undefined} iteration
 * @param {number} unit This is the side of one square.
 */
export function drawLabelledMask(call, iteration, unit, named = unit >= LEGIBLE) {
  const { rows, earlier } = maskOf(call);
  const names = named ? rowNames(call, iteration) : [];
  const side = rows.length * unit;
  const band = earlier ? EARLIER_BAND_WIDTH : 0;
  const margin = Math.max(0, ...names.map(textWidth));
  /** @param {number} x @param {number} y @param {string} text @param {string} kind */
  const upright = (x, y, text, kind) =>
    svg("text", { class: kind, transform: `translate(${x} ${y}) rotate(-90)` }, text);
  const ticks = names.map((name, row) => [
    label(-band - 3, (row + 0.5) * unit + 4, name, "tick end"),
    upright((row + 0.5) * unit + 4, side + 3, name, "tick end"),
  ]);
  const regions = regionsOf(rows).map(({ name, start, end }) => [
    svg("rect", { class: "region", y: start * unit, width: side, height: (end - start) * unit }),
    (end - start) * unit >= 10 && label(side + 4, ((start + end) / 2) * unit + 4, name, "label"),
  ]);
  const content = at(margin + band + 3, 1, [
    svg("rect", { class: "earlier", x: -band, width: band, height: side }),
    band > 0 && side >= 70 && upright(-4, side / 2, `earlier: ${earlier}`, "middle"),
    drawMask(call, iteration, unit),
    gridLines(rows.length, unit),
    ticks,
    regions,
  ]);
  return { width: margin + band + 3 + side + REGION_NAMES_WIDTH, height: side + margin + 5, content };
}

/**
 * Make a figure of a mask, whose rows explain themselves when they are pointed at.
 * @param {string} title
 * @param {NamedCall} call
 * @param {number} unit This is the side of one square.
 * @param {Iteration} [iteration]
 */
export function heatmap(title, call, unit, iteration) {
  const { width, height, content } = drawLabelledMask(call, iteration, unit);
  const names = rowNames(call, iteration);
  const sheet = { class: "drawing", viewBox: `0 0 ${width} ${height}`, width, role: "img", "aria-label": title };
  const drawing = svg("svg", { ...sheet, tabindex: 0 }, content);
  const mask = /** @type {Element} */ (drawing.querySelector(".mask"));
  const outline = mask.appendChild(svg("rect", { class: "lit-row", height: 1 }));
  const path = names.some((name) => name.startsWith("✓")) ? "Rows marked ✓ are the path taken. " : "";
  const key = `A filled square means that the row may read that column. ${path}Point at a row, or use ↑ and ↓.`;
  const caption = h("p.reads", { "aria-live": "polite" }, key);
  let pointed = -1;

  /** @param {number} row */
  function point(row) {
    pointed = Math.max(0, Math.min(names.length - 1, Math.floor(row)));
    outline.setAttribute("y", String(pointed));
    outline.setAttribute("width", String(names.length));
    setText(
      caption,
      describeRow(call, pointed, (index) => names[index]),
    );
  }
  /** @param {PointerEvent} event */
  function onpointermove({ clientY }) {
    const box = mask.getBoundingClientRect();
    point((names.length * (clientY - box.top)) / box.height);
  }
  /** @param {KeyboardEvent} event */
  function onkeydown(event) {
    const step = { ArrowUp: -1, ArrowDown: 1 }[event.key];
    if (!step) return;
    event.preventDefault();
    point(pointed + step);
  }
  function saveDrawing() {
    const style = drawing.closest("[style*='--lane']")?.getAttribute("style");
    downloadDrawing("mask.svg", {
      width,
      height,
      content: svg("g", { style }, drawLabelledMask(call, iteration, unit).content),
    });
  }
  const save = button("SVG", saveDrawing, { "aria-label": `Save “${title}” as SVG` });
  const area = h("div", { translate: "no", onpointermove, onpointerdown: onpointermove, onkeydown }, drawing);
  return h(
    "figure.plot.heatmap",
    h("figcaption", h("span", `${title} · ${count(call.rows, "row")}`), save),
    area,
    caption,
  );
}
