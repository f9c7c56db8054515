// This tells one iteration in words, and as the algorithm's lines with their values. Both go by what the step holds,
// and not by the name of its schedule.
import { count, shorten, spell, word } from "../lib/format.js";
import { chosenBranch, draftedPastEnd, isComplete, verificationRanks } from "./iteration.js";

const TOKENS_LISTED = 6;

/** Say how the draft fared, and which token the verifier added. @param {Iteration} iteration */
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

/** Say what was drafted for the next iteration. @param {Step} step */
function drafting(step) {
  const chosen = chosenBranch(step);
  if (step.calls.length > 1) return `That is ${count(step.emitted.length, "token")} for ${step.calls.length} calls.`;
  if (!chosen) return step.branches.length ? "The same call drafted past a guess that failed, so that is dropped." : "";
  const kept = step.kept.length ? `${count(step.kept.length, "guess is", "guesses are")} kept` : "nothing is left";
  if (step.own_draft && step.kept.length) return "The same call drafted ahead, to help build the next draft.";
  if (step.branches.length === 1) return `The same call drafted ahead: ${kept} for the next.`;
  return `The same call drafted ${step.branches.length} branches: ${kept} of the one that fits.`;
}

/** Say how many calls the draft model made, or nothing if it made none. @param {Step} step */
function byDraftModel({ calls }) {
  const small = calls.flatMap((call) => call.draft_calls ?? []).length;
  return small ? `The draft model makes ${count(small, "small call")}.` : "";
}

/** Tell an iteration in a few sentences, as far as its calls have been made. @param {Iteration} iteration */
export function narrate(iteration) {
  const { step, vocabulary, kind, ending } = iteration;
  const guesses = count(chosenBranch(step)?.cells.length ?? 0, "guess", "guesses");
  if (!step.verifier.length && !step.branches.length) return "This call reads the prompt, and predicts nothing yet.";
  if (!isComplete(iteration)) return `This call only drafts: ${guesses}, which the next call must check.`;
  const sentences = [];
  if (kind === "plain") {
    sentences.push(`One call, one token: “${word(vocabulary[step.emitted[0]?.id])}”.`, ending);
  } else if (kind === "unverified") {
    sentences.push(`Commits ${step.emitted.length} of ${guesses}, the most confident. Nothing checks them.`, ending);
  } else {
    sentences.push(byDraftModel(step), verification(iteration), ending ?? drafting(step));
  }
  return sentences.filter(Boolean).join(" ");
}

/** Return the algorithm's line for where a step of one call got its draft. @param {Step} step */
function draftSource(step) {
  if (step.tree) return "build a {tree}; {D} is the path shown";
  if (!step.own_draft) return "read the stored draft {D}";
  if (byDraftModel(step)) return "make a draft {D} with the {draft model}, a small call for each token";
  return "make a draft {D} from what is known";
}

/**
 * Return our own condensed wording of the paper's algorithms, each line with its value in this iteration. Braces, as in
 * `{h}`, mark a symbol of the glossary.
 * @param {Iteration} iteration
 * @returns {[line: string, value: string][]}
 */
export function algorithmLines(iteration) {
  const { step, vocabulary, kind, sampled } = iteration;
  /** @param {Cell[]} cells */
  function list(cells) {
    const first = cells.slice(0, TOKENS_LISTED).map((cell) => shorten(spell(vocabulary[cell.id]), 10));
    return `[${first.join(" ")}${cells.length > TOKENS_LISTED ? ` … ${cells.length} in all` : ""}]`;
  }
  /** Hide a value until the iteration's last call has been made. @param {string} value */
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
    if (twoCalls) lines.push(["call: draft {D} from {P}", `D = ${list(proposal)}`]);
    else lines.push([draftSource(step), `D = ${list(step.draft)}`]);
    lines.push([`call: verify {D}, giving ${sampled ? "{p}" : "{v}"}`, later(list(step.verifier))]);
    if (!twoCalls && step.branches.length === 1) {
      const [{ after, cells }] = step.branches;
      const seen = after ? `and the likeliest ${after} of {D}` : "alone";
      lines.push([`same call: propose {Z} from {P} ${seen}`, `Z = ${list(cells)}`]);
    }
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

/** Say in a line how a lane works, judging by what its steps hold. @param {LaneTrace} lane */
export function habit({ steps, tagline, kind }) {
  const step = steps.find(({ draft }) => draft.length);
  if (kind !== "speculative" || !step || step.own_draft || !step.branches.length) return tagline;
  if (step.calls.length > 1) return "one call drafts, and the next checks";
  if (step.branches.length > 1) return "each call checks, and drafts for every outcome";
  return "each call checks, and drafts for the next call";
}
