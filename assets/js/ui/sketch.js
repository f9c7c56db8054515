// A sketch is a line chart that starts at zero, drawn as plain SVG from the description that Plotly would get.
import { range } from "../lib/tools.js";
import { svg } from "./dom.js";

/**
 * A sketch can draw only this much of what Plotly can: lines, vertical rules, and a name at the end of each line.
 * @typedef {{x: number[], y: number[], line: PlotLine}} LineSeries
 * @typedef {{x0: number, line: PlotLine}} VerticalRule
 * @typedef {{x: number, y: number, name: string, font: {color: string}}} LineName
 */

const MARGIN = { left: 50, bottom: 32 };
/** This gives SVG's pattern for each of Plotly's names of dashes. @type {Record<string, string>} */
const DASHES = {
  solid: "none",
  dot: "3 3",
  dash: "9 9",
  longdash: "15 15",
  dashdot: "9 3 3 3",
  longdashdot: "15 6 3 6",
};

/** Return where an axis ends: a little past its largest value, and never at zero. @param {number[]} values */
const axisEnd = (values) => 1.02 * Math.max(1e-6, ...values);

/**
 * Return about `wanted` round numbers, from 0 up to `most`.
 * @param {number} most
 * @param {number} wanted
 */
function ticks(most, wanted) {
  const power = 10 ** Math.floor(Math.log10(most / wanted));
  const step = power * ([1, 2, 5].find((factor) => power * factor * wanted >= most) ?? 10);
  return range(Math.floor(most / step) + 1).map((index) => Number((index * step).toPrecision(6)));
}

/**
 * @param {PlotSeries[]} series Each must be a `LineSeries`.
 * @param {PlotLayout} layout
 * @param {{width: number, height: number}} size
 */
export function sketch(series, layout, { width, height }) {
  const { font, margin, xaxis, yaxis } = layout;
  const lines = /** @type {LineSeries[]} */ (series);
  const rules = /** @type {VerticalRule[]} */ (layout.shapes);
  const names = /** @type {LineName[]} */ (layout.annotations);
  const right = width - margin.r;
  const floor = height - MARGIN.bottom;
  const mostX = axisEnd(lines.flatMap(({ x }) => x));
  const mostY = axisEnd(lines.flatMap(({ y }) => y));
  const xOf = (/** @type {number} */ x) => MARGIN.left + (x / mostX) * (right - MARGIN.left);
  const yOf = (/** @type {number} */ y) => floor - (y / mostY) * (floor - margin.t);
  /** @param {number} x @param {number} y @param {string | number | undefined} words */
  const text = (x, y, words, more = {}) => svg("text", { x, y, "text-anchor": "middle", ...more }, String(words));

  /** @param {LineSeries} series */
  function path({ x, y, line }) {
    const d = x.map((_, i) => `${i ? "L" : "M"}${xOf(x[i]).toFixed(1)} ${yOf(y[i]).toFixed(1)}`);
    const dashes = DASHES[line.dash ?? ""] ?? line.dash;
    return svg("path", {
      d: d.join(""),
      fill: "none",
      stroke: line.color,
      "stroke-width": line.width,
      "stroke-dasharray": dashes,
    });
  }
  return svg(
    "svg",
    { class: "sketch", width, height, fill: font.color, "font-size": font.size },
    ticks(mostX, 5).map((x) => text(xOf(x), floor + 13, x)),
    ticks(mostY, 4).map((y) => [
      svg("path", { d: `M${MARGIN.left} ${yOf(y)}H${right}`, stroke: y ? yaxis.gridcolor : yaxis.linecolor }),
      text(MARGIN.left - 4, yOf(y) + 4, y, { "text-anchor": "end" }),
    ]),
    text((MARGIN.left + right) / 2, height - 4, xaxis.title.text),
    text(-(floor + margin.t) / 2, 11, yaxis.title.text, { transform: "rotate(-90)" }),
    rules.map(({ x0, line }) =>
      svg("path", { class: "word", d: `M${xOf(x0)} ${margin.t}V${floor}`, stroke: line.color }),
    ),
    lines.filter(({ line }) => line.width).map(path),
    names.map(({ x, y, name, font }) =>
      svg("text", { class: "line-name", x: xOf(x) + 4, y: yOf(y) + 4, fill: font.color }, name),
    ),
  );
}
