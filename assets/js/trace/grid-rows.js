// This turns one iteration into the grid of the paper's Figure 2: rows of cells, each with its fate.
import { shorten, spell } from "../lib/format.js";
import { range } from "../lib/tools.js";
import { chosenBranch, draftedPastEnd, isComplete, verificationRanks } from "./iteration.js";
import { branchName } from "./mask.js";
import { treeOf } from "./tree-layout.js";

/** Each state of a cell has a meaning, and a mark, so that colour is never the only signal. */
export const STATES = {
  draft: { mark: "✓", meaning: "accepted draft" },
  rejected: { mark: "✗", meaning: "rejected" },
  match: { mark: "=", meaning: "agrees with the draft" },
  correction: { mark: "≠", meaning: "correction" },
  bonus: { mark: "+", meaning: "bonus" },
  fill: { mark: "+", meaning: "filled in" },
  plain: { mark: "", meaning: "next token" },
  unverified: { mark: "!", meaning: "committed unchecked" },
  unreached: { mark: "", meaning: "not reached" },
  proposed: { mark: "", meaning: "to be checked by the next call" },
  kept: { mark: "", meaning: "carried into the next call" },
  hint: { mark: "", meaning: "a hint for the next draft" },
  discarded: { mark: "", meaning: "discarded" },
  unused: { mark: "", meaning: "on a branch not taken" },
  untaken: { mark: "", meaning: "off the path" },
  earlier: { mark: "", meaning: "verified earlier" },
  void: { mark: "", meaning: "past the end" },
  verified: { mark: "", meaning: "verified" },
  note: { mark: "", meaning: "" },
  open: { mark: "", meaning: "" },
  mixed: { mark: "", meaning: "" },
};
const LONGEST_TOKEN = 20;

/**
 * @typedef {keyof typeof STATES} State
 *
 * @typedef {object} Fate
 * @property {State} state
 * @property {string} [text] This is shown in place of a token.
 * @property {boolean} [carried] This is true if an earlier call guessed this draft token.
 * @property {number} [node] This is the cell's index in its tree.
 * @property {GridCell[]} [folded] A folded cell stands for this run of cells.
 *
 * @typedef {Cell & Fate} GridCell
 *
 * @typedef {object} GridRow
 * @property {string} label
 * @property {"draft" | "fork" | "verifier" | "proposal" | "result" | "text" | "note"} kind
 * @property {GridCell[]} cells
 * @property {Iteration} [iteration]
 * @property {number} [call] This call of the lane computed the row.
 * @property {number} [branch] This is the row's index among the proposals of that call.
 * @property {boolean} [minor] This is true of a branch that was not taken.
 * @property {boolean} [thin] This is true if such a branch is drawn as a bar.
 */

/** @param {Cell[]} cells @param {(cell: Cell) => State} fate @returns {GridCell[]} */
const withStates = (cells, fate) => cells.map((cell) => ({ ...cell, state: fate(cell) }));

/**
 * Return a cell that lies past the answer's end.
 * @param {number} position
 * @returns {GridCell}
 */
const voidCell = (position) => ({ position, id: -1, state: "void", text: "∅" });

/** @param {string | number[] | undefined} piece */
export const cellText = (piece) => shorten(spell(piece), LONGEST_TOKEN);

/** @param {GridCell} cell @param {GridRow} row */
export const textOf = (cell, row) => cell.text ?? cellText(row.iteration?.vocabulary[cell.id]);

/**
 * Return a row of small figures, such as positions.
 * @param {string} label
 * @param {[position: number, text: string][]} entries
 * @returns {GridRow}
 */
export function noteRow(label, entries) {
  return { label, kind: "note", cells: entries.map(([position, text]) => ({ position, id: -1, state: "note", text })) };
}

/** Return every position from the first that these rows use to the last. @param {GridRow[]} rows */
export function positionsOf(rows) {
  const used = rows.flatMap(({ cells }) => cells.map(({ position }) => position));
  const first = Math.min(...used);
  return range(Math.max(...used) - first + 1).map((offset) => first + offset);
}

/** @param {number[]} positions */
export const positionRow = (positions) =>
  noteRow(
    "position",
    positions.map((position) => [position, String(position + 1)]),
  );

/** Return the guesses that a step leaves for the next one. @param {Step} step */
export const keptCells = (step) =>
  chosenBranch(step)?.cells.filter(({ position }) => step.kept.includes(position)) ?? [];

/**
 * A lane that builds its own drafts may use the stored guesses or others, so for it they are only hints.
 * @param {Step} step
 */
const keptState = (step) => (step.own_draft ? "hint" : "kept");

/**
 * Return the row of the path that was taken and, for a tree, rows below it with the other nodes.
 * @param {Step} step
 * @param {GridRow} taken
 * @returns {GridRow[]}
 */
function withForks(step, taken) {
  const tree = treeOf(step);
  if (!tree) return [taken];
  const { nodes, path, lines } = tree;
  /** @type {GridRow[]} */
  const rows = range(Math.max(0, ...lines) + 1).map((line) =>
    line ? { label: "", kind: "fork", cells: [], call: taken.call } : { ...taken, label: "Tree", cells: [] },
  );
  for (const [node, cell] of nodes.entries()) {
    const isBeforeEnd = cell.position < step.end;
    const state = isBeforeEnd ? "untaken" : "void";
    const judged = isBeforeEnd ? taken.cells[path.indexOf(node)] : undefined;
    rows[lines[node]].cells.push({ ...cell, state, ...judged, node });
  }
  if (!step.tree) rows[0].cells.push(...taken.cells.slice(nodes.length));
  return rows;
}

/**
 * Return the rows of the draft and of the verifier, once the verifying call has been made.
 * @param {Iteration} iteration
 * @returns {GridRow[]}
 */
function verifyingRows(iteration) {
  const { step, callsBefore, kind } = iteration;
  if (!step.verifier.length || !isComplete(iteration)) return [];
  const origins = new Map(step.emitted.map(({ position, origin }) => [position, origin]));
  const call = callsBefore + step.calls.length;
  const judged = withStates(step.draft, ({ position }) => {
    const origin = origins.get(position);
    if (origin === "draft") return "draft";
    return origin === "correction" ? "rejected" : "unreached";
  });
  const predicted = withStates(step.verifier, ({ position }) => {
    const origin = origins.get(position) ?? "unreached";
    return origin === "draft" ? "match" : origin;
  });
  const pastEnd = step.tree ? [] : draftedPastEnd(iteration).map(voidCell);
  for (const cell of judged) cell.carried = !step.own_draft;
  /** @type {GridRow} */
  const draft = { label: "Draft", kind: "draft", cells: [...judged, ...pastEnd], call };
  /** @type {GridRow} */
  const verifier = { label: "Verifier", kind: "verifier", cells: predicted, call };
  if (kind === "plain") return [verifier];
  const ranks = [...verificationRanks(iteration)];
  const order = noteRow(
    "check order",
    ranks.map(([position, rank]) => [position, `#${rank}`]),
  );
  const rows = [...withForks(step, draft), verifier];
  if (ranks.length) rows.push({ ...order, call });
  return rows;
}

/**
 * Return a row for each branch that the iteration drafted.
 * @param {Iteration} iteration
 * @returns {GridRow[]}
 */
function proposingRows({ step, callsBefore }) {
  const origins = new Map(step.emitted.map(({ position, origin }) => [position, origin]));
  const afters = step.branches.map((branch) => branch.after);
  const draftsFirst = step.calls.length > 1;
  return step.branches.map(({ after, chosen, cells }, branch) => {
    const fates = withStates(cells, ({ position }) => {
      if (!chosen) return "unused";
      if (draftsFirst) return "proposed";
      if (!step.verifier.length) return origins.get(position) ?? "discarded";
      return step.kept.includes(position) ? keptState(step) : "discarded";
    });
    return {
      label: afters.length > 1 || after ? branchName(after, afters) : "Proposal",
      kind: "proposal",
      cells: fates.length ? fates : [voidCell(step.end)],
      call: callsBefore + step.calls.findLastIndex(({ kind }) => kind === "draft" || kind === "both") + 1,
      branch,
      minor: !chosen,
    };
  });
}

/**
 * Return what an iteration's calls computed, in the order of those calls. The branch that is kept comes last, so that
 * it lies directly above the next call's draft.
 * @param {Iteration} iteration
 * @returns {GridRow[]}
 */
export function callRows(iteration) {
  const verifying = verifyingRows(iteration);
  const proposing = proposingRows(iteration).toSorted((a, b) => Number(b.minor) - Number(a.minor));
  const rows = iteration.step.calls.length > 1 ? [...proposing, ...verifying] : [...verifying, ...proposing];
  return rows.map((row) => ({ ...row, iteration }));
}

/**
 * Return the paper's Figure 2 for one iteration: the positions, what was computed, and the text that results.
 * @param {Iteration} iteration
 * @returns {GridRow[]}
 */
export function gridRows(iteration) {
  const { step, earlier = () => undefined } = iteration;
  const made = callRows(iteration);
  const positions = positionsOf(made);
  if (!positions.length) return [];
  if (!isComplete(iteration)) return [positionRow(positions), ...made];
  const known = new Map([...(chosenBranch(step)?.cells ?? []), ...step.verifier].map((cell) => [cell.position, cell]));
  const verifiedEarlier = positions.flatMap((position) => earlier(position) ?? []);
  const cells = [
    ...withStates(verifiedEarlier, () => "earlier").map((cell) => ({ ...cell, text: undefined })),
    ...step.emitted.map((token) => ({ ...known.get(token.position), ...token, state: token.origin })),
    ...withStates(keptCells(step), () => keptState(step)),
  ];
  return [positionRow(positions), ...made, { label: "Result", kind: "result", cells, iteration }];
}
