// Where each lesson's figure opens. They are found in the recordings, and tests/js/lessons.test.js holds them to
// what the lessons say.

/** The call that ends the first iteration that passes `test`. @param {LaneIndex} lane @param {(step: Step) => unknown} test */
function firstCallOf({ calls, lane }, test) {
  return 1 + calls.findIndex((call) => call.gain > 0 && test(lane.steps[call.step]));
}

/** @param {Step} step @param {string} origin */
const emits = (step, origin) => step.emitted.some((token) => token.origin === origin);

/** Some guesses pass, and one is corrected. @param {LaneIndex} lane */
export const firstCorrection = (lane) => firstCallOf(lane, (step) => step.accepted > 0 && emits(step, "correction"));

/** The text first has a hole in it. @param {LaneIndex} lane */
export function firstHole({ calls, lane }) {
  return (
    1 +
    calls.findIndex(
      (call) => call.gain > 0 && lane.steps[call.step].emitted.some(({ position }) => position >= call.tokens),
    )
  );
}

/** A branch other than Packed-SS's own is taken, after a correction. @param {LaneIndex} lane */
export const firstLaterBranch = (lane) =>
  firstCallOf(
    lane,
    (step) => emits(step, "correction") && step.branches.some((branch) => branch.chosen && branch.after > 0),
  );

/** The tree is a real one, and the path that passed leaves the tree's own favourite. @param {LaneIndex} lane */
export const firstRescue = (lane) =>
  firstCallOf(
    lane,
    ({ path = [], accepted }) => accepted > 1 && path.slice(0, accepted).some((node, depth) => node !== depth),
  );

/** Far enough for a pattern to show. @param {LaneIndex} lane */
export const twoThirdsIn = (lane) => Math.ceil((2 * lane.calls.length) / 3);

/** The races of "When each wins": a recording, a clock, and the lane that should come first. */
export const REGIMES = /** @type {const} */ ([
  { name: "Good guesses, cheap rows", recording: "opening", clock: "paper", winner: "packed" },
  { name: "Dear rows", recording: "loses", clock: "time", winner: "linear" },
  { name: "Short drafts, cheap rows", recording: "small", clock: "paper", winner: "quadratic" },
]);
