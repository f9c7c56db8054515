// This explains why a lane that drafts is slower than plain decoding. decoding/traces/diagnosis.py does the same, and
// tests/data/shared-costs.json holds the two to the same words.
import { fixedAsPython } from "../lib/format.js";

/** Below this share of accepted guesses, the acceptance is blamed, provided that a higher one would be enough. */
const LOW_ACCEPTANCE = 1 / 3;

/** @param {number} value */
export const hundredths = (value) => fixedAsPython(value, 2);

/** @param {number} share */
export const wholePercent = (share) => `${fixedAsPython(100 * share, 0)}%`;

/**
 * Return sentences that name the main cause of the loss, and the acceptance that would break even. Each figure is the
 * mean for one call. The two costs are what the call takes beyond a plain call, in plain calls.
 * @param {number} tokens
 * @param {number} guesses
 * @param {number} accepted
 * @param {number} rowsCost
 * @param {number} draftCost
 */
export function whyItLoses(tokens, guesses, accepted, rowsCost, draftCost) {
  // A measured cost can come out a little below zero.
  const forRows = Math.max(0, rowsCost);
  const forDraft = Math.max(0, draftCost);
  const cost = 1 + forRows + forDraft;
  const rate = guesses ? accepted / guesses : 0;
  const breakEvenRate = guesses ? (accepted + cost - tokens) / guesses : Infinity;
  const canBreakEven = breakEvenRate <= 1;
  const dearest = forRows > forDraft ? "the rows' cost" : "the draft's cost";
  const cause = rate < LOW_ACCEPTANCE && canBreakEven ? "low acceptance" : dearest;
  const remedy = canBreakEven
    ? `It would break even at ${wholePercent(breakEvenRate)}`
    : "Even 100% would not break even";
  return (
    `The main cause is ${cause}: a call wins ${hundredths(tokens)} tokens but costs ${hundredths(cost)} plain calls, ` +
    `of which ${hundredths(forRows)} is for its extra rows and ${hundredths(forDraft)} for the draft. ` +
    `Of its guesses, ${wholePercent(rate)} are accepted. ${remedy}.`
  );
}
