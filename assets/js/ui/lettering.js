// Text in drawings. SVG neither wraps nor measures before it is shown, so widths are reckoned from the characters.
import { range } from "../lib/tools.js";
import { svg } from "./dom.js";

const CHARACTER = 7.25; // of the 12-pixel monospaced type, which is also enough for the 11-pixel sans
const WIDE =
  /[\p{Script=Han}\p{Script=Hiragana}\p{Script=Katakana}\p{Script=Hangul}\p{Extended_Pictographic}\p{Cc}\uFFFD]/gu;

/** @param {string} text */
export const textWidth = (text) => CHARACTER * ([...text].length + (text.match(WIDE)?.length ?? 0));

/** @param {number} x @param {number} y @param {string} text @param {string} kind */
export const label = (x, y, text, kind) => svg("text", { x, y, class: kind }, text);

/** @param {string} text @param {number} room */
export function cutToFit(text, room) {
  if (textWidth(text) <= room) return text;
  const characters = [...text.slice(0, room)];
  while (textWidth(`${characters.join("")}…`) > room) characters.pop();
  return `${characters.join("")}…`;
}

/** One of our own sentences, in lines. @param {string} text @param {number} room */
export function wrapped(text, room) {
  const lines = [""];
  for (const word of text.split(" ")) {
    if (textWidth(lines[lines.length - 1] + word) > room) lines.push("");
    lines[lines.length - 1] += `${word} `;
  }
  return lines.map((line) => line.trim());
}

/** A lane's name, in its colour. @param {number} x @param {number} y @param {LaneDescription} lane @param {number} room */
export function laneName(x, y, lane, room) {
  const name = label(x, y, cutToFit(lane.label, 0.8 * room), "lane-name");
  name.style.setProperty("--lane", `var(--${lane.colour})`);
  return name;
}

/**
 * For names at the ends of lines: the heights nearest to `wanted` that are `apart` from each other and no higher than `top`.
 * @param {number[]} wanted @param {number} apart @param {number} top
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
