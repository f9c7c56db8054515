// One iteration in words, and as the algorithm's lines with its values. Both go by what the step holds, not its name.
import { count, shorten, spell, word } from "../lib/format.js";
import { chosenBranch, draftedPastEnd, isComplete, verificationRanks } from "./iteration.js";

/** @param {Iteration} iteration */
function verification(iteration) {
  const { step, vocabulary } = iteration;
  const own = step.emitted.find(({ origin }) => origin !== "draft");
  const added = own && `“${word(vocabulary[own.id])}”`;
  const pastEnd = draftedPastEnd(iteration).length;
  const drafted = (step.tree ?? step.draft).filter((cell) => cell.position < step.end).length + pastEnd;
  if (!drafted) return `With no draft to check, it writes one token${added ? `, ${added}` : ""}.`;
  const what = step.tree
    ? `${step.accepted} of the ${count(drafted, "guess", "guesses")} in its tree`
    : `${step.accepted} of ${count(drafted, "draft token")}`;
  const accepted = `Accepts ${what}${pastEnd ? ` (${pastEnd} past the end)` : ""}`;
  if (!own) return `${accepted}.`;
  const rejected = step.draft.find((cell) => cell.position === own.position);
  if (rejected) return `${accepted}, and corrects “${word(vocabulary[rejected.id])}” to ${added}.`;
  return `${accepted}, and adds ${own.origin === "bonus" ? "the bonus " : ""}${added}.`;
}

/** @param {Step} step */
function drafting(step) {
  const chosen = chosenBranch(step);
  if (step.calls.length > 1) return `That is ${count(step.emitted.length, "token")} for ${step.calls.length} calls.`;
  if (!chosen) return step.branches.length ? "The same call drafted past a guess that failed, so that is dropped." : "";
  const kept = step.kept.length ? `${count(step.kept.length, "guess is", "guesses are")} kept` : "nothing is left";
  if (step.own_draft && step.kept.length) return "The same call drafted ahead, to help build the next draft.";
  if (step.branches.length === 1) return `The same call drafted ahead: ${kept} for the next.`;
  return `The same call drafted ${step.branches.length} branches: ${kept} of the one that fits.`;
}

/** @param {Step} step */
function byDraftModel({ calls }) {
  const small = calls.flatMap((call) => call.draft_calls ?? []).length;
  return small ? `The draft model makes ${count(small, "small call")}.` : "";
}

/** @param {Iteration} iteration */
export function narrate(iteration) {
  const { step, vocabulary, kind, ending } = iteration;
  const guesses = count(chosenBranch(step)?.cells.length ?? 0, "guess", "guesses");
  if (!step.verifier.length && !step.branches.length) return "This call reads the prompt, and predicts nothing yet.";
  if (!isComplete(iteration)) return `This call only drafts: ${guesses}, which the next call must check.`;
  const sentences = {
    plain: () => [`One call, one token: “${word(vocabulary[step.emitted[0]?.id])}”.`, ending],
    unverified: () => [
      `Commits ${step.emitted.length} of ${guesses}, the most confident. Nothing checks them.`,
      ending,
    ],
    speculative: () => [byDraftModel(step), verification(iteration), ending ?? drafting(step)],
  };
  return sentences[kind]().filter(Boolean).join(" ");
}

/**
 * Our own condensed wording of the paper's algorithms. `{h}` marks a symbol of the glossary.
 * @param {Iteration} iteration
 * @returns {[line: string, value: string][]}
 */
export function algorithmLines(iteration) {
  const { step, vocabulary, kind, sampled } = iteration;
  /** @param {Cell[]} cells */
  function list(cells) {
    const first = cells.slice(0, 6).map((cell) => shorten(spell(vocabulary[cell.id]), 10));
    return `[${first.join(" ")}${cells.length > 6 ? ` … ${cells.length} in all` : ""}]`;
  }
  /** @param {string} value */
  const later = (value) => (isComplete(iteration) ? value : "…");
  const proposal = chosenBranch(step)?.cells ?? [];
  /** @type {[string, string][]} */
  const lines = [];
  const ranks = [...verificationRanks(iteration).keys()];
  if (ranks.length) lines.push(["order the window by confidence", ranks.map((position) => position + 1).join(" ")]);
  if (kind !== "speculative") {
    if (proposal.length) lines.push(["call: guess the whole window", list(proposal)]);
    lines.push([proposal.length ? "{C} ← the most confident" : "call: {C} ← one token after {P}", list(step.emitted)]);
  } else {
    const twoCalls = step.calls.length > 1;
    const source = step.tree
      ? "build a {tree}; {D} is the path shown"
      : step.own_draft
        ? `make a draft {D} ${byDraftModel(step) ? "with the {draft model}, a small call for each token" : "from what is known"}`
        : "read the stored draft {D}";
    lines.push([twoCalls ? "call: draft {D} from {P}" : source, `D = ${list(twoCalls ? proposal : step.draft)}`]);
    lines.push([`call: verify {D}, giving ${sampled ? "{p}" : "{v}"}`, later(list(step.verifier))]);
    if (!twoCalls && step.branches.length === 1)
      lines.push([
        `same call: propose {Z} from {P} ${step.branches[0].after ? `and the likeliest ${step.branches[0].after} of {D}` : "alone"}`,
        `Z = ${list(step.branches[0].cells)}`,
      ]);
    if (step.branches.length > 1)
      lines.push(["same call: propose a {Z} for several {h}", `${step.branches.length} branches`]);
    const tested = step.draft.some((cell) => cell.u !== undefined);
    lines.push([`{h} ← leading tokens where ${tested ? "{u} < {p}/{q}" : "{D} = {v}"}`, later(`h = ${step.accepted}`)]);
    lines.push([
      `{C} ← those {h}, then ${sampled ? "one that the verifier draws" : "the next of {v}"}`,
      later(list(step.emitted)),
    ]);
  }
  lines.push(["add {C} to {P}; the advance is {A}", later(`A = ${step.emitted.length}`)]);
  if (kind === "speculative" && step.calls.length === 1 && step.branches.length) {
    lines.push(["keep what is unresolved in {Z}", list(proposal.filter((cell) => step.kept.includes(cell.position)))]);
  }
  return lines;
}

/** How a lane works, in a line. Like the rest, it goes by what the steps hold. @param {LaneTrace} lane */
export function habit({ steps, tagline, kind }) {
  const step = steps.find(({ draft }) => draft.length);
  if (kind !== "speculative" || !step || step.own_draft || !step.branches.length) return tagline;
  if (step.calls.length > 1) return "one call drafts, and the next checks";
  if (step.branches.length > 1) return "each call checks, and drafts for every outcome";
  return "each call checks, and drafts for the next call";
}
