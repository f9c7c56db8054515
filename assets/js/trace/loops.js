// This detects an answer that repeats itself, since that flatters any lane that copies earlier text.
// decoding/traces/loops.py has the same rule, and tests/data/shared-costs.json tests both.

/** A repeat counts if it has this many tokens. Prose and code repeat shorter runs for good reasons. */
const RUN = 12;
/** An answer loops if more than this share of its tokens lie in repeats. */
const LEAST_SHARE = 0.3;

/** Return the position at which a looping answer starts to repeat itself, or null. @param {number[]} tokens */
export function loopsFrom(tokens) {
  const seen = new Set();
  /** @type {Set<number>} */
  const repeated = new Set();
  for (let start = 0; start + RUN <= tokens.length; start++) {
    const run = tokens.slice(start, start + RUN).join();
    if (seen.has(run)) {
      for (let position = start; position < start + RUN; position++) repeated.add(position);
    }
    seen.add(run);
  }
  return repeated.size > LEAST_SHARE * tokens.length ? Math.min(...repeated) : null;
}
