// Iterations to predict, for the quiz and the worksheet. Each comes from a real race.
import { chosenBranch, iterationAt } from "./iteration.js";

/**
 * The iterations of a lane whose outcome follows from what they show. Near the end of an answer it does not, because
 * the stopping rule has its say too; nor in a tree, which a row of tokens cannot show.
 * @param {LaneIndex} index
 */
export function questionsOf(index) {
  const ends = index.calls.flatMap((call, number) => (call.gain ? [iterationAt(index, number + 1)] : []));
  return ends.flatMap((iteration) => {
    const { step, ending } = iteration;
    const proposal = step.calls.length === 1 && step.branches.length === 1 ? (chosenBranch(step)?.cells ?? []) : [];
    const nearTheEnd = [...step.verifier, ...proposal].some(({ position }) => position >= step.end - 1);
    if (!step.draft.length || step.tree || (step.own_draft && step.branches.length) || ending || nearTheEnd) return [];
    const answers = [
      { ask: "Draft tokens accepted", answer: step.accepted },
      { ask: "Tokens added to the text", answer: step.emitted.length },
    ];
    if (proposal.length) answers.push({ ask: "Tokens in the next draft", answer: step.kept.length });
    const given = [
      { label: proposal.length ? "Old draft" : "Draft", cells: step.draft },
      { label: "Verifier", cells: step.verifier },
      { label: "Proposal", cells: proposal },
    ];
    return [{ label: index.lane.label, iteration, given: given.filter(({ cells }) => cells.length), answers }];
  });
}

/** @typedef {ReturnType<typeof questionsOf>[number]} Question */
