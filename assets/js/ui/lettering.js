// These functions put text in drawings. SVG neither wraps text nor measures it before it is shown, so widths are
// estimated from the characters.
import { range } from "../lib/tools.js";
import { svg } from "./dom.js";

/** This is the width of a character in the 12-pixel monospaced type. It is enough for the 11-pixel sans too. */
const CHARACTER_WIDTH = 7.25;
const DOUBLE_WIDTH =
  /[\p{Script=Han}\p{Script=Hiragana}\p{Script=Katakana}\p{Script=Hangul}\p{Extended_Pictographic}\p{Cc}\uFFFD]/gu;

/** @param {string} text */
export const textWidth = (text) => CHARACTER_WIDTH * ([...text].length + (text.match(DOUBLE_WIDTH)?.length ?? 0));

/**
 * Make an SVG text element.
 * @param {number} x
 * @param {number} y
 * @param {string} text
 * @param {string} kind These are its CSS classes.
 */
export const label = (x, y, text, kind) => svg("text", { x, y, class: kind }, text);

/**
 * Return `text`, shortened with an ellipsis if it is too wide.
 * @param {string} text
 * @param {number} maxWidth
 */
export function cutToFit(text, maxWidth) {
  if (textWidth(text) <= maxWidth) return text;
  const characters = [...text.slice(0, maxWidth)];
  while (textWidth(`${characters.join("")}…`) > maxWidth) characters.pop();
  return `${characters.join("")}…`;
}

/**
 * Break one of our own sentences into lines, at its spaces.
 * @param {string} text
 * @param {number} maxWidth
 */
export function wrapped(text, maxWidth) {
  const lines = [""];
  for (const word of text.split(" ")) {
    if (textWidth(lines[lines.length - 1] + word) > maxWidth) lines.push("");
    lines[lines.length - 1] += `${word} `;
  }
  return lines.map((line) => line.trim());
}

/**
 * Draw a lane's name in its colour.
 * @param {number} x
 * @param {number} y
 * @param {LaneDescription} lane
 * @param {number} maxWidth
 */
export function laneName(x, y, lane, maxWidth) {
  const name = label(x, y, cutToFit(lane.label, 0.8 * maxWidth), "lane-name");
  name.style.setProperty("--lane", `var(--${lane.colour})`);
  return name;
}

/**
 * Place the names at the ends of a chart's lines. Return the heights nearest to `wanted` that are `apart` from each
 * other and no higher than `top`.
 * @param {number[]} wanted
 * @param {number} apart
 * @param {number} top
 */
export function spread(wanted, apart, top) {
  const highestFirst = range(wanted.length).sort((a, b) => wanted[b] - wanted[a]);
  const heights = [...wanted];
  let ceiling = top;
  for (const [rank, line] of highestFirst.entries()) {
    const floor = (wanted.length - 1 - rank) * apart;
    heights[line] = Math.min(ceiling, Math.max(floor, wanted[line]));
    ceiling = heights[line] - apart;
  }
  return heights;
}
