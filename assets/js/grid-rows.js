// What the paper's Figure 2 would show for one step: rows of cells, each with its fate.
import { rowsOf } from "./trace.js";
import { probability, spell } from "./words.js";

/** A cell's mark, so that colour is never the only signal, and its meaning. */
export const STATES = {
  draft: ["✓", "accepted"],
  rejected: ["✗", "rejected"],
  match: ["=", "agrees with the draft"],
  correction: ["≠", "correction"],
  bonus: ["+", "bonus token"],
  fill: ["+", "filled in where there was no draft"],
  plain: ["", "next token"],
  unverified: ["!", "committed without verification"],
  unreached: ["", "computed, not reached"],
  proposed: ["→", "proposed, and verified by the next call"],
  kept: ["→", "kept as the next draft"],
  discarded: ["", "discarded"],
  unused: ["", "in a branch that was not chosen"],
  earlier: ["", "verified earlier"],
};

/** `callsDone` of the step's calls have been made; `earlier` gives tokens that were verified before it. */
export function gridRows(step, schedule, callsDone = step.calls.length, earlier = () => undefined) {
  const origins = new Map(step.emitted.map(({ position, origin }) => [position, origin]));
  const kept = new Set(step.kept);
  const row = (label, cells, state, extra) => ({ label, cells: cells.map((cell) => ({ ...cell, state: state(cell) })), ...extra });
  const twoCalls = step.calls.length > 1;
  const chosen = step.branches.find((branch) => branch.chosen);
  const done = callsDone === step.calls.length;

  const verifying = [
    row(twoCalls ? "Draft" : "Old draft", done ? step.draft : [], ({ position }) =>
      ({ draft: "draft", correction: "rejected" })[origins.get(position)] ?? "unreached", { isDraft: true, call: +twoCalls }),
    row("Verifier", done ? step.verifier : [], ({ position }) =>
      origins.get(position) === "draft" ? "match" : origins.get(position) ?? "unreached", { call: +twoCalls }),
  ];
  const branching = schedule === "quadratic" || schedule === "branched";
  const proposing = step.branches.filter((branch) => branch.cells.length).map((branch) => row(
    branching ? `${branch.chosen ? "▸ " : ""}If h ${schedule === "branched" ? "≥" : "="} ${branch.after}` : "Proposal",
    branch.cells,
    ({ position }) => {
      if (!branch.chosen) return "unused";
      if (twoCalls) return "proposed";
      if (!step.verifier.length && origins.has(position)) return origins.get(position);
      return kept.has(position) ? "kept" : "discarded";
    },
    { minor: !branch.chosen, call: 0 }));

  const speculative = schedule !== "ar" && schedule !== "native";
  const made = twoCalls ? [...proposing, ...verifying]
    : [...(step.verifier.length ? verifying.slice(speculative && chosen ? 0 : 1) : []), ...proposing];
  const positions = made.flatMap(({ cells }) => cells.map((cell) => cell.position));
  if (!positions.length) return { columns: [], rows: [] };
  const first = Math.min(...positions);
  const columns = Array.from({ length: Math.min(Math.max(...positions) - first + 1, 80) }, (_, i) => first + i);

  const judged = new Map([...(chosen?.cells ?? []), ...step.verifier].map((cell) => [cell.position, cell]));
  const next = [
    ...columns.filter(earlier).map((position) => ({ position, id: earlier(position).id, state: "earlier" })),
    ...step.emitted.map((token) => ({ ...judged.get(token.position), ...token, state: token.origin })),
    ...(chosen?.cells ?? []).filter((cell) => kept.has(cell.position)).map((cell) => ({ ...cell, state: "kept" })),
  ];
  return { columns, rows: [...made, { label: "Next reads", cells: done ? next : [] }] };
}

/** Output position -> its rank in the order that the verifier's masks were given. */
export function verificationRanks(step, promptLength) {
  const queries = rowsOf(step.calls.at(-1)).filter((row) => row.role === "M");
  return new Map(queries.map((row, rank) => [row.position - promptLength, rank + 1]));
}

export function describeCell(cell, vocabulary) {
  const lines = [`“${spell(vocabulary[cell.id])}” at position ${cell.position + 1}: ${STATES[cell.state][1]}`];
  if (cell.state === "earlier") return lines[0];
  lines.push(`verifier p = ${cell.p === undefined ? "not computed here" : probability(cell.p)}`);
  lines.push(`drafter q = ${cell.q === undefined ? "no draft here" : probability(cell.q)}`);
  if (cell.u !== undefined && cell.p !== undefined && cell.q) {
    const chance = probability(Math.min(1, cell.p / cell.q));
    lines.push(cell.state === "unreached" ? `would pass with chance min(1, p/q) = ${chance}`
      : `test: u = ${probability(cell.u)} ${cell.state === "draft" ? "<" : "≥"} min(1, p/q) = ${chance}`);
  }
  return lines.join("\n");
}
