// A mask panel is the attention mask of one call, as it stands beside a lane's calls in the picture. It always has one
// size, and its parts are named.
import { count, word } from "../lib/format.js";
import { callOf } from "../trace/iteration.js";
import { isDraft, maskOf, regionsOf, unreadDraft } from "../trace/mask.js";
import { at, svg } from "../ui/dom.js";
import { cutToFit, label } from "../ui/lettering.js";
import { drawMask, gridLines } from "./mask-shapes.js";

/** @typedef {import("../trace/mask.js").Row} Row @typedef {{iteration: Iteration, call: number}} ShownCall */

/** A band of this width, on the left of the square, stands for the cached text. */
const EARLIER_WIDTH = 66;
const NAMES_WIDTH = 72;
const TITLE_HEIGHT = 19;
const CAPTION_HEIGHT = 17;
/** A run of rows must be at least this high to be named. */
const NAME_HEIGHT = 11.5;
/** A bar in the title shows how many rows the call has. */
const BAR = { left: 208, longest: 72 };
const PART_NAMES = { prompt: "Prompt", verifier: "Verifier", padding: "Padding", proposal: "Proposal" };
const LEAST_WIDTH = 282; // The title and the caption need this much.
/** A panel is this much higher than its square. */
export const AROUND_THE_SQUARE = TITLE_HEIGHT + CAPTION_HEIGHT;

/** @param {number} side */
export const panelWidth = (side) => Math.max(LEAST_WIDTH, EARLIER_WIDTH + side + NAMES_WIDTH);

/** @param {Row} row */
const partName = ({ part, role }) => (role === "O" ? "Old draft" : PART_NAMES[part]);

/**
 * Divide and name the mask's parts. The names stand on the band of earlier text, and one that would run into the last
 * is left out.
 * @param {Row[]} rows
 * @param {number} unit
 */
function drawParts(rows, unit) {
  let lastNameY = -Infinity;
  return regionsOf(rows, partName).map(({ name, start, end }) => {
    const y = Math.max(10, Math.min(((start + end) / 2) * unit + 4, rows.length * unit - 2));
    const isNamed = y - lastNameY >= NAME_HEIGHT && (name !== "Padding" || (end - start) * unit >= NAME_HEIGHT);
    if (isNamed) lastNameY = y;
    return [
      start > 0 && svg("path", { class: "divider", d: `M${-EARLIER_WIDTH} ${start * unit}H${rows.length * unit}` }),
      isNamed && label(-EARLIER_WIDTH / 2, y, name, "part middle"),
    ];
  });
}

/**
 * Write each row's token just past the last column that it reads. Branches are named as wholes.
 * @param {Row[]} rows
 * @param {number} unit
 * @param {Spellings} vocabulary
 */
function drawRowNames(rows, unit, vocabulary) {
  const hasBranches = rows.some(({ branch }) => branch > 0);
  /** @param {Row} row @param {number} index */
  const runOf = (row, index) => (hasBranches && row.branch >= 0 ? row.region : String(index));
  return regionsOf(rows, runOf).map(({ start, end }) => {
    if ((end - start) * unit < NAME_HEIGHT) return null;
    const last = rows[end - 1];
    const x = Math.max(...last.reads.map(([, to]) => to)) * unit + 3;
    const name = hasBranches && last.branch >= 0 ? last.region : word(vocabulary[last.token]);
    const maxWidth = 1.15 * (panelWidth(rows.length * unit) - EARLIER_WIDTH - x);
    return label(x, ((start + end) / 2) * unit + 4, cutToFit(name, maxWidth), isDraft(last) ? "" : "label");
  });
}

/**
 * Draw a cross over the rows and columns that `unreadDraft` found.
 * @param {{rows: number[], columns: number[]}} block
 * @param {number} unit
 */
function drawCross({ rows, columns }, unit) {
  const inset = (/** @type {number[]} */ [from, to]) => [from * unit + 1, to * unit - 1];
  const [top, bottom] = inset(rows);
  const [left, right] = inset(columns);
  const d = `M${left} ${top}H${right}V${bottom}H${left}zL${right} ${bottom}M${right} ${top}L${left} ${bottom}`;
  return svg("path", { class: "cross", d });
}

/** @param {Row[]} rows @param {boolean} hasUnreadDraft */
function caption(rows, hasUnreadDraft) {
  if (hasUnreadDraft) return label(0, 0, "✕ the proposal cannot read the draft", "finding");
  if (!rows.some(isDraft) || !rows.some(({ branch }) => branch >= 0))
    return label(0, 0, "a row reads its filled columns", "label");
  const reader = rows.some(({ branch }) => branch > 0) ? "each branch" : "the proposal";
  return label(0, 0, `${reader} reads part of the draft`, "label");
}

/**
 * Draw the panel for one call.
 * @param {ShownCall | undefined} shown Without a call, the panel keeps its place and says that none has ended.
 * @param {number} side This is the side of the mask's square.
 * @param {number} mostRows The bar is at its longest for this many rows, the most of any mask that it is set beside.
 */
export function drawMaskPanel(shown, side, mostRows) {
  const size = { width: panelWidth(side), height: side + AROUND_THE_SQUARE };
  if (!shown) {
    const blank = svg("rect", { class: "unread", y: TITLE_HEIGHT, width: EARLIER_WIDTH + side, height: side });
    const waiting = label((EARLIER_WIDTH + side) / 2, TITLE_HEIGHT + side / 2, "No call has ended yet", "label middle");
    return { ...size, content: [label(0, 14, "Attention mask", "label"), blank, waiting] };
  }
  const { iteration, call } = shown;
  const made = callOf(iteration, call);
  const { rows } = maskOf(made);
  const unit = side / rows.length;
  const unread = unreadDraft(rows);
  const barLength = Math.max(1.5, BAR.longest * Math.min(1, made.rows / mostRows));
  const content = [
    label(0, 14, `Attention mask of call ${call}`, "label"),
    label(BAR.left - 3, 14, count(made.rows, "row"), "won end"),
    svg("rect", { class: "verifying", x: BAR.left, y: 6, width: barLength, height: 8 }),
    at(EARLIER_WIDTH, TITLE_HEIGHT, [
      svg("rect", { class: "earlier", x: -EARLIER_WIDTH, width: EARLIER_WIDTH, height: side }),
      drawMask(made, iteration, unit),
      gridLines(rows.length, unit),
      drawParts(rows, unit),
      unread && drawCross(unread, unit),
      drawRowNames(rows, unit, iteration.vocabulary),
      label(-EARLIER_WIDTH / 2, side + 12, "earlier text", "label middle"),
      at(5, side + 12, caption(rows, Boolean(unread))),
    ]),
  ];
  return { ...size, content };
}
