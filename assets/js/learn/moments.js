// These functions find the call at which each lesson's figure opens. tests/js/lessons.test.js checks that each call
// shows what its lesson says.

/** Return the call that ends the first iteration that passes `test`. @param {LaneIndex} lane @param {(step: Step) => unknown} test */
function firstCallOf({ calls, lane }, test) {
  return 1 + calls.findIndex((call) => call.gain > 0 && test(lane.steps[call.step]));
}

/** @param {Step} step @param {string} origin */
const emits = (step, origin) => step.emitted.some((token) => token.origin === origin);

/** Return the first call in which some guesses pass, and one is corrected. @param {LaneIndex} lane */
export const firstCorrection = (lane) => firstCallOf(lane, (step) => step.accepted > 0 && emits(step, "correction"));

/** Return the first call in which guesses pass out of order, and leave a hole. @param {LaneIndex} lane */
export function firstHole({ calls, lane }) {
  // With no hole, every position written would be below the number of tokens written.
  return (
    1 +
    calls.findIndex(
      ({ gain, step, tokens }) =>
        gain > 1 && lane.steps[step].emitted.some(({ position, origin }) => origin === "draft" && position >= tokens),
    )
  );
}

/** Return the first call whose accepted path is not the tree's likeliest. @param {LaneIndex} lane */
export const firstRescue = (lane) =>
  // A tree lists its likeliest chain first, so along that chain a node's number is its depth.
  firstCallOf(lane, ({ path = [], accepted }) => path.slice(0, accepted).some((node, depth) => node !== depth));

/** Return a call by which a pattern shows, with most of the race still to watch. @param {LaneIndex} lane */
export const aThirdIn = (lane) => Math.ceil(lane.calls.length / 3);

/** The races of "When each wins": a recording, a clock, and the lane that should come first. */
export const REGIMES = /** @type {const} */ ([
  {
    name: "Good guesses, cheap rows",
    about:
      "The times are what these calls would take on the GPU. No call has more than 72 rows, which allows Quadratic-SS only W = 7.",
    recording: "regime",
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

/** The methods of "What else is there?". One with a `lane` is raced, and one without has only its `quoted`
 * figure, which is a published speed-up over plain decoding. methods.js names its source. */
export const METHODS = [
  {
    name: "Draft model",
    lane: "draft",
    guesser: "A second, smaller model with the same vocabulary",
    cost: "A small call for each guess, and its memory",
    training: "Nothing, if a small sibling exists",
    quoted: 1.49,
  },
  {
    name: "Lookup",
    lane: "lookup",
    guesser: "A search of the earlier text",
    cost: "Almost nothing, but it helps only where the text repeats",
    training: "Nothing",
    quoted: 1.59,
  },
  {
    name: "Medusa",
    guesser: "Extra output heads, one for each place ahead",
    cost: "Those heads, and a tree of rows to check",
    training: "The heads",
    quoted: 1.78,
  },
  {
    name: "EAGLE",
    guesser: "One extra layer that goes on from the model's inner state",
    cost: "A very small call for each place, and a tree of rows",
    training: "That layer",
    quoted: 2.29,
  },
  {
    name: "Self-speculation",
    lane: "packed",
    guesser: "The model itself, filling masks",
    cost: "More rows in the same call",
    training: "The model, or a small add-on, to fill masks",
  },
];

/** Where "When does it stop paying?" opens, and the batch that its task names. */
export const PAYING = { recording: "code", context: 128, largeBatch: 256 };
