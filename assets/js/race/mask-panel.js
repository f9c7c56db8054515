// The attention mask of one call, as it stands beside its lane's stairs: always one size, with its parts named.
import { count, word } from "../lib/format.js";
import { callOf } from "../trace/iteration.js";
import { isDraft, maskOf, regionsOf, unreadDraft } from "../trace/mask.js";
import { at, svg } from "../ui/dom.js";
import { cutToFit, label } from "../ui/lettering.js";
import { drawMask, mortar } from "./mask-shapes.js";

/** @typedef {import("../trace/mask.js").Row} Row @typedef {{iteration: Iteration, call: number}} ShownCall */

const EARLIER = 66; // the band that stands for the cached text
const NAMES = 72;
const [TITLE, CAPTION] = [19, 17];
const LINE = 11.5; // the least height that has room for a name
const BAR = { left: 208, longest: 72 };
const LEAST_WIDTH = 282; // for the title and the caption
export const AROUND_THE_SQUARE = TITLE + CAPTION;

/** @param {number} side */
export const panelWidth = (side) => Math.max(LEAST_WIDTH, EARLIER + side + NAMES);

/** @param {Row} row */
const partName = ({ part, role }) =>
  role === "O"
    ? "Old draft"
    : { prompt: "Prompt", verifier: "Verifier", padding: "Padding", proposal: "Proposal" }[part];

/** They stand on the band of earlier text, and a name that would run into the last is left out. @param {Row[]} rows @param {number} unit */
function drawParts(rows, unit) {
  let taken = -Infinity;
  return regionsOf(rows, partName).map(({ name, start, end }) => {
    const y = Math.max(10, Math.min(((start + end) / 2) * unit + 4, rows.length * unit - 2));
    const isNamed = y - taken >= LINE && (name !== "Padding" || (end - start) * unit >= LINE);
    if (isNamed) taken = y;
    return [
      start > 0 && svg("path", { class: "divider", d: `M${-EARLIER} ${start * unit}H${rows.length * unit}` }),
      isNamed && label(-EARLIER / 2, y, name, "part middle"),
    ];
  });
}

/** Each row's token stands just past the last column that it reads. Branches are named as wholes. @param {Row[]} rows @param {number} unit @param {Spellings} vocabulary */
function drawRowNames(rows, unit, vocabulary) {
  const hasBranches = rows.some(({ branch }) => branch > 0);
  /** @param {Row} row @param {number} index */
  const runOf = (row, index) => (hasBranches && row.branch >= 0 ? row.region : String(index));
  return regionsOf(rows, runOf).map(({ start, end }) => {
    if ((end - start) * unit < LINE) return null;
    const last = rows[end - 1];
    const x = Math.max(...last.reads.map(([, to]) => to)) * unit + 3;
    const name = hasBranches && last.branch >= 0 ? last.region : word(vocabulary[last.token]);
    const room = 1.15 * (panelWidth(rows.length * unit) - EARLIER - x);
    return label(x, ((start + end) / 2) * unit + 4, cutToFit(name, room), isDraft(last) ? "" : "label");
  });
}

/** A cross over the rows and columns that `unreadDraft` found. @param {{rows: number[], columns: number[]}} block @param {number} unit */
function drawCross({ rows, columns }, unit) {
  const [[top, bottom], [left, right]] = [rows, columns].map(([from, to]) => [from * unit + 1, to * unit - 1]);
  const d = `M${left} ${top}H${right}V${bottom}H${left}zL${right} ${bottom}M${right} ${top}L${left} ${bottom}`;
  return svg("path", { class: "cross", d });
}

/** @param {Row[]} rows @param {boolean} isBlind */
function caption(rows, isBlind) {
  if (isBlind) return label(0, 0, "✕ the proposal cannot read the draft", "finding");
  if (!rows.some(isDraft) || !rows.some(({ branch }) => branch >= 0))
    return label(0, 0, "a row reads its filled columns", "label");
  const reader = rows.some(({ branch }) => branch > 0) ? "each branch" : "the proposal";
  return label(0, 0, `${reader} reads part of the draft`, "label");
}

/**
 * @param {ShownCall | undefined} shown Without one, the panel keeps its place and says so.
 * @param {number} side Of the square.
 * @param {number} mostRows Among the masks that it is set beside. The bar of rows is to that scale.
 */
export function drawMaskPanel(shown, side, mostRows) {
  const size = { width: panelWidth(side), height: side + AROUND_THE_SQUARE };
  if (!shown) {
    const blank = svg("rect", { class: "unread", y: TITLE, width: EARLIER + side, height: side });
    const waiting = label((EARLIER + side) / 2, TITLE + side / 2, "No call has ended yet", "label middle");
    return { ...size, content: [label(0, 14, "Attention mask", "label"), blank, waiting] };
  }
  const { iteration, call } = shown;
  const made = callOf(iteration, call);
  const { rows } = maskOf(made);
  const unit = side / rows.length;
  const unread = unreadDraft(rows);
  const long = Math.max(1.5, BAR.longest * Math.min(1, made.rows / mostRows));
  const content = [
    label(0, 14, `Attention mask of call ${call}`, "label"),
    label(BAR.left - 3, 14, count(made.rows, "row"), "won end"),
    svg("rect", { class: "verifying", x: BAR.left, y: 6, width: long, height: 8 }),
    at(EARLIER, TITLE, [
      svg("rect", { class: "earlier", x: -EARLIER, width: EARLIER, height: side }),
      drawMask(made, iteration, unit),
      mortar(rows.length, unit),
      drawParts(rows, unit),
      unread && drawCross(unread, unit),
      drawRowNames(rows, unit, iteration.vocabulary),
      label(-EARLIER / 2, side + 12, "earlier text", "label middle"),
      at(5, side + 12, caption(rows, Boolean(unread))),
    ]),
  ];
  return { ...size, content };
}
