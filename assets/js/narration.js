// One step in words, and as the algorithm's lines with this step's values.
import { h } from "./dom.js";
import { count, explained, shorten, spell } from "./words.js";

const quoted = (cell, vocabulary) => `“${shorten(spell(vocabulary[cell.id]), 20)}”`;

function verification(step, vocabulary, sampled) {
  const own = step.emitted.find(({ origin }) => origin !== "draft");
  const drafted = step.draft.length;
  if (!drafted) return `There is no draft to check, so the verifier adds one token${own ? `, ${quoted(own, vocabulary)}` : ""}.`;
  const accepted = `The verifier accepts ${step.accepted === drafted && drafted > 1 ? "all" : `${step.accepted} of`} ${count(drafted, "draft token")}`;
  if (!own) return `${accepted}.`;
  const rejected = step.draft.find((cell) => cell.position === own.position);
  if (own.origin === "fill") return `${accepted} and fills a position that had no draft with ${quoted(own, vocabulary)}.`;
  if (!rejected) return `${accepted} and adds the bonus ${quoted(own, vocabulary)}.`;
  const fix = sampled ? `draws ${quoted(own, vocabulary)} from the residual` : `puts ${quoted(own, vocabulary)} in its place`;
  return `${accepted}, rejects ${quoted(rejected, vocabulary)} and ${fix}.`;
}

export function narrate({ step, schedule, vocabulary, callsDone = step.calls.length }, { sampled = false, last = false } = {}) {
  const chosen = step.branches.find((branch) => branch.chosen);
  const ending = last ? " That ends the answer." : "";
  if (!step.verifier.length && !chosen) return "The first call reads the prompt into the cache, and predicts nothing yet.";
  if (callsDone < step.calls.length) {
    return `Call 1 drafts ${count(chosen.cells.length, "token")} from the newest text. Nothing is verified until the next call.`;
  }
  if (schedule === "ar") return `One call, one token: ${step.emitted.map((token) => quoted(token, vocabulary)).join(", ")}.${ending}`;
  if (schedule === "native") {
    return `Of ${count(chosen?.cells.length ?? 0, "guess", "guesses")}, the decoder commits ${step.emitted.length}: the most confident, and any other at 90% or more. Nothing checks them.${ending}`;
  }
  const verified = verification(step, vocabulary, sampled);
  if (last || !chosen) return verified + ending;
  if (schedule === "linear") return `${verified} That is ${count(step.emitted.length, "token")} for two calls, and the next draft starts afresh.`;
  const kept = step.kept.length;
  const next = kept ? `${count(kept, "token")} ${kept === 1 ? "is" : "are"} kept as the next draft` : "nothing is left for the next draft";
  if (schedule === "packed" || step.branches.length === 1) {
    return `${verified} The same call proposed ${count(chosen.cells.length, "token")} from the older prefix; after those just resolved are dropped, ${next}.`;
  }
  return `${verified} Of ${count(step.branches.length, "branch", "branches")} drafted in the same call, it takes the one that had seen ${count(chosen.after, "draft token")}, and ${next}.`;
}

/** Our own condensed wording of the paper's algorithms, as [line, value] pairs. */
function algorithmLines({ step, schedule, vocabulary, callsDone = step.calls.length, ranks }, sampled) {
  const list = (cells) => `[${cells.slice(0, 6).map((cell) => shorten(spell(vocabulary[cell.id]), 10)).join(" ")}${cells.length > 6 ? ` … ${cells.length} in all` : ""}]`;
  const chosen = step.branches.find((branch) => branch.chosen);
  const proposal = chosen?.cells ?? [];
  const later = (value) => (callsDone < step.calls.length ? "…" : value);
  const append = ["add {C} to {P}; the advance is {A}", later(`C = ${list(step.emitted)}, A = ${step.emitted.length}`)];
  if (schedule === "ar") return [["call: predict one token after {P}", list(step.emitted)], append];
  if (schedule === "native") return [["call: guess the whole window", list(proposal)], ["{C} ← the confident guesses", list(step.emitted)], append];
  const order = ranks?.size ? [["order the window by confidence", [...ranks.keys()].map((position) => position + 1).join(" ")]] : [];
  const verify = `verify {D}, giving ${sampled ? "{p}" : "{v}"}`;
  const judge = [
    [sampled ? "{h} ← leading tokens with {u} < {p}/{q}" : "{h} ← leading tokens where {D} = {v}", later(`h = ${step.accepted}`)],
    [`{C} ← those {h}, then ${sampled ? "a draw from the residual, or from {p}" : "the next of {v}"}`, later(list(step.emitted))],
    [append[0], later(`A = ${step.emitted.length}`)],
  ];
  if (schedule === "linear") {
    return [...order, ["call 1: draft {D} from {P}", `D = ${list(proposal)}`], [`call 2: ${verify}`, later(list(step.verifier))], ...judge];
  }
  const drafts = { packed: "propose {Z} from {P} alone", quadratic: "propose a {Z} for every possible {h}", branched: "propose a {Z} for the likely values of {h}" };
  return [
    ["read {P} and the stored draft {D}", `D = ${list(step.draft)}`], ...order,
    [`one call: ${verify}`, list(step.verifier)],
    [`same call: ${drafts[schedule]}`, schedule === "packed" ? `Z = ${list(proposal)}` : count(step.branches.length, "branch", "branches")],
    ...judge,
    [`{D} ← what is unresolved in ${schedule === "packed" ? "" : "the chosen "}{Z}`, `D = ${list(proposal.filter((cell) => step.kept.includes(cell.position)))}`],
  ];
}

export const algorithm = (source, sampled) => h("ol.algorithm", {},
  algorithmLines(source, sampled).map(([line, value]) => h("li", {}, h("span", {}, explained(line)), h("code", {}, value))));
