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

/** Guesses pass out of order, and leave a hole behind them. @param {LaneIndex} lane */
export function firstHole({ calls, lane }) {
  return (
    1 +
    calls.findIndex(
      ({ gain, step, tokens }) =>
        gain > 1 && lane.steps[step].emitted.some(({ position, origin }) => origin === "draft" && position >= tokens),
    )
  );
}

/** A branch other than Packed-SS's own is taken, after a correction. @param {LaneIndex} lane */
export const firstLaterBranch = (lane) =>
  firstCallOf(
    lane,
    (step) => emits(step, "correction") && step.branches.some((branch) => branch.chosen && branch.after > 0),
  );

/** The path that passed leaves the tree's own favourite, and the call also drafted ahead. @param {LaneIndex} lane */
export const firstRescue = (lane) =>
  firstCallOf(
    lane,
    ({ path = [], accepted, kept }) => kept.length > 0 && path.slice(0, accepted).some((node, depth) => node !== depth),
  );

/** Far enough for a pattern to show, with most of the race still to watch. @param {LaneIndex} lane */
export const aThirdIn = (lane) => Math.ceil(lane.calls.length / 3);

/** The races of "When each wins": a recording, a clock, and the lane that should come first. */
export const REGIMES = /** @type {const} */ ([
  {
    name: "Good guesses, cheap rows",
    about:
      "The times are what these calls would take on the GPU. No call has more than 72 rows, which allows Quadratic-SS only W = 7.",
    recording: "opening",
    clock: "paper",
    winner: "packed",
  },
  {
    name: "Dear rows",
    about:
      "Another model, which guesses less well, timed on an ordinary processor. Quadratic-SS would need far too many rows, and sits this one out.",
    recording: "loses",
    clock: "time",
    winner: "linear",
  },
  {
    name: "Short drafts, cheap rows",
    about: "The first model and the GPU again, but every draft is held to W = 4.",
    recording: "small",
    clock: "paper",
    winner: "quadratic",
  },
]);
