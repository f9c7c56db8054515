// This tells the story of one token in a grid: where it came from, what it attended to, and what became of it.
import { count, listed, probability, word } from "../lib/format.js";
import { STATES } from "./grid-rows.js";
import { callOf } from "./iteration.js";
import { canRead, isDraft, maskOf, rowsOf } from "./mask.js";
import { treeOf } from "./tree-layout.js";

/** @typedef {import("./grid-rows.js").GridCell} GridCell */
/** @typedef {import("./grid-rows.js").GridRow} GridRow */

const MOST_NAMED = 4;

/** Return the call that computed a row of the grid, if one did. @param {GridRow} row */
const callBehind = ({ iteration, call }) => (iteration && call ? callOf(iteration, call) : undefined);

/**
 * Return the row of the attention mask that holds a draft token, or that predicted any other token, or else -1.
 * @param {GridCell} cell
 * @param {GridRow} row
 */
export function maskRowOf(cell, row) {
  const { iteration, kind, branch } = row;
  const call = callBehind(row);
  if (!iteration || !call || kind === "note") return -1;
  const { step, layout, promptLength } = iteration;
  const rows = rowsOf(call);
  const tree = treeOf(step);
  const position = promptLength + cell.position;
  /** @param {number} wanted @param {(row: import("./mask.js").Row) => boolean} test */
  const find = (wanted, test) => rows.findIndex((each) => each.position === wanted && test(each));

  /**
   * Return the row that predicted the cell. An ordinary row predicts the token after its own.
   * @param {number[]} path
   */
  function rowBefore(path) {
    const node = path.find((each) => tree?.nodes[each].position === cell.position - 1);
    return tree && node !== undefined ? tree.firstRow + node : find(position - 1, ({ part }) => part !== "proposal");
  }
  if (kind === "verifier") {
    if (layout === "aligned") return find(position, ({ role }) => role === "M");
    return rowBefore(tree?.path ?? []);
  }
  if (kind !== "proposal") {
    if (tree && cell.node !== undefined) return tree.firstRow + cell.node;
    return find(position, isDraft);
  }
  if (layout !== "adapted") return find(position, (each) => each.branch === branch);
  // An adapted model's mask also predicts the token after its own, and a branch's first guess is the verifier's token.
  const mask = find(position - 1, (each) => each.branch === branch);
  return mask >= 0 ? mask : rowBefore([...(tree?.nodes.keys() ?? [])]);
}

/**
 * Say where a token came from.
 * @param {GridCell} cell
 * @param {GridRow} row
 * @param {Iteration} iteration
 */
function origin(cell, { kind, call = 0 }, { step }) {
  if (kind === "verifier") return `The verifier predicted it in call ${call}.`;
  if (kind === "proposal") return `Call ${call} guessed it.`;
  if (cell.source) return `It was guessed from ${cell.source}.`;
  if (cell.carried) return `It was carried here from call ${call - 1}.`;
  return step.calls.some((made) => made.draft_calls) ? "The draft model guessed it." : "It was guessed between calls.";
}

/**
 * Say what a token's row could read.
 * @param {GridCell} cell
 * @param {GridRow} row
 * @param {Iteration} iteration
 */
function attention(cell, row, { vocabulary }) {
  const number = maskRowOf(cell, row);
  const call = callBehind(row);
  if (!call || number < 0) return "";
  const rows = rowsOf(call);
  const read = rows.filter((_, column) => canRead(rows[number], column));
  const drafted = read.filter(isDraft);
  const masks = read.filter(({ role, part }) => part === "proposal" || role === "M");
  const names = drafted.map(({ token }) => `“${word(vocabulary[token])}”`).join(" ");
  const parts = ["the verified text"];
  if (drafted.length > MOST_NAMED) parts.push(count(drafted.length, "draft token"));
  else if (drafted.length) parts.push(`the draft's ${names}`);
  if (masks.length) parts.push(count(masks.length, "mask"));
  return `Its row, number ${number + 1} of ${rows.length}, reads ${parts.length > 1 ? "" : "only "}${listed(parts)}.`;
}

/**
 * Say what becomes of a guess.
 * @param {GridCell} cell
 * @param {GridRow} row
 * @param {Iteration} iteration
 */
function fate({ state, position, id }, { call = 0 }, { step, next }) {
  if (state === "discarded") return "It is dropped: this call has settled that position, or the draft is full.";
  if (state === "unused") return "It is thrown away: the check stopped elsewhere than this branch supposed.";
  if (state === "unreached") return "It is thrown away, since it follows a guess that failed.";
  if (state === "hint")
    return `Call ${call + 1}'s draft is built afresh, and this is one of the things that it goes by.`;
  if (state !== "proposed" && state !== "kept") return "";
  const checkingStep = state === "proposed" ? step : next;
  if (!checkingStep) return "";
  const written = checkingStep.emitted.find((token) => token.position === position);
  if (!written) return `Call ${call + 1} does not get as far as checking it.`;
  const isAccepted = written.id === id && written.origin === "draft";
  return `Call ${call + 1} ${isAccepted ? "accepts it" : "writes a token of its own there"}.`;
}

/** Give a token's probabilities and, under sampling, its acceptance test. @param {GridCell} cell */
function chances({ p, q, u, state }) {
  const lines = [];
  if (p !== undefined) lines.push(`verifier p = ${probability(p)}`);
  if (q !== undefined) lines.push(`drafter q = ${probability(q)}`);
  if (u !== undefined && p !== undefined && q) {
    const chance = `min(1, p/q) = ${probability(Math.min(1, p / q))}`;
    if (state === "unreached") lines.push(`would pass with chance ${chance}`);
    else lines.push(`test: u = ${probability(u)} ${state === "draft" ? "<" : "≥"} ${chance}`);
  }
  return lines.join(", ");
}

/**
 * Return the lines that are shown when a cell is pointed at.
 * @param {GridCell} cell
 * @param {GridRow} row
 */
export function describeCell(cell, row) {
  const { iteration } = row;
  if (cell.state === "void") return `Position ${cell.position + 1} lies past the answer's end.`;
  if (!iteration || !STATES[cell.state].meaning) return "";
  const name = `“${word(iteration.vocabulary[cell.id])}” at position ${cell.position + 1}: ${STATES[cell.state].meaning}`;
  const story = row.call ? [origin, attention, fate].map((tell) => tell(cell, row, iteration)) : [];
  return [name, ...story, chances(cell)].filter(Boolean).join("\n");
}

/**
 * Say what one row of a drawn mask may read.
 * @param {Pick<CallTrace, "segments" | "cached">} call
 * @param {number} index
 * @param {(index: number) => string} nameOf
 */
export function describeRow(call, index, nameOf) {
  const { rows, earlier, folded } = maskOf(call);
  const row = rows[index];
  const others = [...rows.keys()].filter((column) => column !== index && canRead(row, column));
  const parts = [...Map.groupBy(others, (column) => rows[column].region)].map(([name, read]) =>
    read.length === 1 ? `“${nameOf(read[0])}”` : `${read.length} rows of “${name}”`,
  );
  const reads = earlier ? [`the ${count(earlier, "earlier token")}`, ...parts] : parts;
  const what = reads.length ? `${reads.join(", ")} and itself` : "only itself";
  return `Row ${folded + index + 1}, “${nameOf(index)}” (${row.region}), reads ${what}.`;
}
