// Links to lessons are stored in other people's notes and slides, so those of earlier releases still open their topic.

/** The first release numbered its steps. */
const NUMBERED = ["rows", "check", "self", "linear", "packed", "exact", "wins", "any-order", "branched"];
/** These steps have left the tour, and another has taken their place. @type {Record<string, string>} */
const REPLACED = { branched: "tree" };

/** @param {string} linked */
export function currentStepName(linked) {
  const name = NUMBERED[Number(linked) - 1] ?? linked;
  return REPLACED[name] ?? name;
}
