// A question's picture as one drawing, with a letter on each option. The page and the printed sheets both use it.
import { LETTERS } from "../questions/question.js";
import { fit } from "../race/fitting.js";
import { drawRows } from "../race/rows-drawing.js";
import { LABELS, SHORT_LABELS } from "../race/rows-layout.js";
import { laneColour } from "../race/track.js";
import { canRead } from "../trace/mask.js";
import { at, svg } from "../ui/dom.js";
import { cutToFit, label } from "../ui/lettering.js";

/** @typedef {import("../questions/question.js").Question} Question */

const LETTER_RADIUS = 7.5;
const SQUARE = { most: 22, all: 240 };
const ROW_NAMES = 120;
const COLUMN_NUMBERS = 14;
const NARROW = 480;

/** @param {number} option @param {number} x @param {number} y */
function letter(option, x, y) {
  const disc = svg("circle", { cx: x, cy: y, r: LETTER_RADIUS });
  return svg("g", { class: "letter", "data-option": option }, disc, label(x, y + 4, LETTERS[option], "middle"));
}

/** @param {Question} question @param {import("../questions/question.js").TokenFigure} figure @param {number} width @param {boolean} isSolved */
function drawTokens({ options }, { band, posed, mayFold, countsRows }, width, isSolved) {
  const labels = width < NARROW && !countsRows ? SHORT_LABELS : LABELS;
  const picture = { bands: [{ ...band, rows: isSolved ? band.rows : posed }], word: null };
  // Folds would point to where the check stopped, so a wide draft goes on in further lines.
  const [{ strips }] = fit(picture, { width: width - labels, height: Infinity }, { isUnfolded: () => !mayFold }).bands;
  const size = { width: 0, height: 0 };
  const content = strips.map((strip) => {
    const drawn = drawRows(strip, { labels, countsRows, blind: !countsRows });
    for (const [element, { cell, row }] of drawn.spots) {
      const option = options.findIndex(
        ({ cell: wanted }) =>
          wanted?.kind === row.kind &&
          wanted.position === cell.position &&
          (wanted.branch ?? row.branch) === row.branch,
      );
      if (option < 0) continue;
      const [x, y, height] = ["x", "y", "height"].map((name) => Number(element.firstElementChild?.getAttribute(name)));
      element.setAttribute("data-option", String(option));
      element.append(letter(option, x + 4, y + height / 2));
    }
    const top = size.height;
    size.height += drawn.height;
    size.width = Math.max(size.width, labels + drawn.width);
    return at(0, top, [drawn.labels, at(labels, 0, drawn.body)]);
  });
  return { ...size, content };
}

/** @param {Question} question @param {import("../questions/question.js").MaskFigure} figure @param {number} width @param {boolean} isSolved */
function drawBlankMask({ options }, { rows, names, crossed }, width, isSolved) {
  const unit = Math.min(SQUARE.most, SQUARE.all / rows.length, (width - ROW_NAMES - 2) / rows.length);
  const side = unit * rows.length;
  const middle = (/** @type {number} */ index) => (index + 0.5) * unit;
  const squares = rows.flatMap((row, y) =>
    rows.map((_, x) => {
      const shade = isSolved && canRead(row, x) ? `run ${row.part}` : "unread";
      return svg("rect", { class: shade, x: x * unit + 0.5, y: y * unit + 0.5, width: unit - 1, height: unit - 1 });
    }),
  );
  const parts = names.map((name) => name.split(" “")[0]);
  const dividers = parts.map((part, index) =>
    index > 0 && part !== parts[index - 1] ? `M${-ROW_NAMES} ${index * unit}H${side}M${index * unit} 0V${side}` : "",
  );
  const content = at(ROW_NAMES, COLUMN_NUMBERS, [
    squares,
    svg("path", { class: "divider", d: dividers.join("") }),
    names.map((name, index) => [
      label(-20, middle(index) + 4, cutToFit(name, 1.15 * (ROW_NAMES - 20)), "end"),
      label(-3, middle(index) + 4, String(index + 1), "label end"),
      // In a fine grid, numbers of two digits would run together.
      (unit > 16 || index < 9 || index % 2 === 0) && label(middle(index), -3, String(index + 1), "label middle"),
    ]),
    crossed && label(middle(crossed[1]), middle(crossed[0]) + 4, "✕", "won middle"),
    options.map(({ square }, option) => square && letter(option, middle(square[1]), middle(square[0]))),
  ]);
  return { width: ROW_NAMES + side + 2, height: COLUMN_NUMBERS + side + 2, content };
}

/** @param {Question} question @param {number} width The most that it may take. @returns {import("../ui/files.js").Drawing} */
export function drawQuestion(question, width, isSolved = false) {
  const { figure, situation } = question;
  const drawn =
    figure.type === "tokens"
      ? drawTokens(question, figure, width, isSolved)
      : drawBlankMask(question, figure, width, isSolved);
  return { ...drawn, content: svg("g", { style: laneColour(situation.index.lane) }, drawn.content) };
}

/** Return the sentence that says how to read a question's picture. @param {Question} question */
export function captionOf({ figure, situation: { index } }) {
  const source = `From a real race of ${index.trace.model.name}, at W = ${index.lane.width}.`;
  return figure.type === "mask"
    ? `${source} The columns are the same tokens as the rows, in the same order.`
    : `${source} Columns are positions in the answer, and a dot (·) is a space.`;
}
