// This rebuilds the attention mask that a call was given. The rule is that of decoding/core/rows.py, and
// tests/data/shared-rules.json tests both.

const PROMPT_ROWS_SHOWN = 6;

/**
 * @typedef {object} Row
 * @property {number} token
 * @property {number} position This is the row's position id.
 * @property {"prompt" | "verifier" | "padding" | "proposal"} part
 * @property {CallTrace["segments"][number]["role"]} role
 * @property {number} branch This is the index of its proposal in the call, or -1.
 * @property {string} region This names the run of rows that it belongs to.
 * @property {[from: number, to: number][]} reads It may read these runs of this call's rows.
 */

/**
 * Each role of a segment has the part that it plays in a call, and a name to show. N, O, M and R are the paper's
 * names for the segments of the aligned layout.
 * @type {Record<CallTrace["segments"][number]["role"], [Row["part"], string]>}
 */
const ROLES = {
  prompt: ["prompt", "Prompt"],
  last: ["verifier", "Verifier"],
  draft: ["verifier", "Verifier"],
  padding: ["padding", "Padding"],
  proposal: ["proposal", "Proposal"],
  N: ["verifier", "N: new token"],
  O: ["padding", "O: old draft"],
  M: ["verifier", "M: verifier"],
  R: ["proposal", "R: proposal"],
};

/**
 * Name a branch, such as "If 2 pass", for the grid and the mask alike. "If 2+ pass" also serves for longer runs.
 * @param {number} after The branch has seen this many draft tokens.
 * @param {number[]} afters This has the same number for every branch of the call.
 */
export function branchName(after, afters) {
  const exact = afters.includes(after + 1) || afters.every((value, index) => value === index);
  return `If ${after}${exact ? "" : "+"} pass`;
}

/**
 * Return one row's value, where a single number stands for all the rows of a segment.
 * @param {number | number[]} values
 * @param {number} index
 */
const entry = (values, index) => (Array.isArray(values) ? values[index] : values);

/**
 * Return the runs of its own segment that row `index` may read. The segment begins at row `start` of the call.
 * @param {CallTrace["segments"][number]} segment
 * @param {number} start
 * @param {number} index
 * @returns {Row["reads"]}
 */
function ownRows({ within, tokens, parents = [] }, start, index) {
  if (within === "block") return [[start, start + tokens.length]];
  if (within === "causal") return [[start, start + index + 1]];
  const line = [index];
  while (parents[line[0]] >= 0) line.unshift(parents[line[0]]);
  return line.map((row) => [start + row, start + row + 1]);
}

/**
 * Rows are cached by call, because a wide call has a thousand, and every token that is pointed at asks for them.
 * @type {WeakMap<object, Row[]>}
 */
const known = new WeakMap();

/** Return a call's rows, each with what it may read. @param {Pick<CallTrace, "segments">} call */
export function rowsOf({ segments }) {
  const rows = known.get(segments) ?? readRows(segments);
  known.set(segments, rows);
  return rows;
}

/** @param {CallTrace["segments"]} segments */
function readRows(segments) {
  // A segment's `sees` is how many of the call's first rows it may read. The first rows of all are pending: they hold
  // verified tokens that are not yet in the cache. What a branch sees beyond them is draft.
  const pending = ["prompt", "last", "N"].includes(segments[0].role) ? segments[0].tokens.length : 0;
  const branches = segments.filter((segment) => ROLES[segment.role][0] === "proposal");
  const afters = branches.map((segment) => Math.max(0, entry(segment.sees, 0) - pending));
  /** @type {Row[]} */
  const rows = [];
  for (const segment of segments) {
    const [part, name] = ROLES[segment.role];
    const branch = branches.indexOf(segment);
    let region = name;
    if (branch >= 0 && branches.length > 1) {
      // The aligned layout keeps a branch for every width of draft, even one longer than this call's.
      const repeatsEarlier = afters.indexOf(afters[branch]) < branch;
      region = repeatsEarlier ? "Spare" : branchName(afters[branch], [...new Set(afters)]);
    }
    const start = rows.length;
    for (const [index, token] of segment.tokens.entries()) {
      const position = Array.isArray(segment.positions) ? segment.positions[index] : segment.positions + index;
      rows.push({
        token,
        position,
        part,
        role: segment.role,
        branch,
        region,
        reads: [[0, entry(segment.sees, index)], ...ownRows(segment, start, index)],
      });
    }
  }
  return rows;
}

/** @param {Row} row @param {number} column */
export const canRead = (row, column) => row.reads.some(([from, to]) => from <= column && column < to);

/**
 * Return how many rows of a long prompt are folded into the band that stands for the cache.
 * @param {Pick<CallTrace, "segments">} call
 */
export function foldedRows({ segments: [first] }) {
  return first.role === "prompt" ? Math.max(0, first.tokens.length - PROMPT_ROWS_SHOWN) : 0;
}

/**
 * Return a mask as it is drawn: `earlier` tokens in one band, and the rows after them.
 * @param {Pick<CallTrace, "segments" | "cached">} call
 */
export function maskOf(call) {
  const folded = foldedRows(call);
  /** @param {Row} row @returns {Row} */
  const shifted = (row) => ({
    ...row,
    reads: row.reads.map(([from, to]) => [Math.max(0, from - folded), Math.max(0, to - folded)]),
  });
  const rows = folded ? rowsOf(call).slice(folded).map(shifted) : rowsOf(call);
  return { rows, earlier: call.cached + folded, folded };
}

/** @typedef {ReturnType<typeof maskOf>} Mask */

/**
 * Group consecutive rows that have the same name.
 * @param {Row[]} rows
 * @param {(row: Row, index: number) => string} nameOf
 */
export function regionsOf(rows, nameOf = ({ region }) => region) {
  /** @type {{name: string, start: number, end: number}[]} */
  const regions = [];
  for (const [index, row] of rows.entries()) {
    const last = regions.at(-1);
    const name = nameOf(row, index);
    if (last?.name === name) last.end = index + 1;
    else regions.push({ name, start: index, end: index + 1 });
  }
  return regions;
}

/** @param {Row} row */
export const isDraft = ({ role }) => role === "draft" || role === "O";

/**
 * Return the proposal's rows and the draft's columns, each as [from, to), if the proposal may read none of the draft.
 * Otherwise return null.
 * @param {Row[]} rows
 */
export function unreadDraft(rows) {
  /** @param {(row: Row) => boolean} test */
  const span = (test) => [rows.findIndex(test), rows.findLastIndex(test) + 1];
  const proposal = span(({ part }) => part === "proposal");
  const draft = span(isDraft);
  if (proposal[0] < 0 || draft[0] < 0) return null;
  const readsIt = (/** @type {Row} */ { reads }) => reads.some(([from, to]) => from < draft[1] && to > draft[0]);
  return rows.slice(...proposal).some(readsIt) ? null : { rows: proposal, columns: draft };
}

/** Count how many of a call's rows play each part. @param {CallTrace} call */
export function rowsByPart(call) {
  const counts = { prompt: 0, verifier: 0, padding: 0, proposal: 0 };
  for (const { role, tokens } of call.segments) counts[ROLES[role][0]] += tokens.length;
  return counts;
}
