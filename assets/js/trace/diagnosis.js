// Why a lane that drafts is slower than plain decoding.
import { percent } from "../lib/format.js";

const LOW_ACCEPTANCE = 1 / 3;

/**
 * In the words of decoding/traces/diagnosis.py.
 * @param {number} tokens
 * @param {number} guesses
 * @param {number} accepted Each of these is for an average call.
 * @param {number} rowsCost
 * @param {number} draftCost These are beyond the cost of a plain call, and in such calls.
 */
export function whyItLoses(tokens, guesses, accepted, rowsCost, draftCost) {
  const [cost, rate] = [1 + rowsCost + draftCost, accepted / guesses];
  const needed = (accepted + cost - tokens) / guesses;
  const dearest = rowsCost > draftCost ? "the rows' cost" : "the draft's cost";
  const cause = rate < LOW_ACCEPTANCE && needed <= 1 ? "low acceptance" : dearest;
  const remedy = needed <= 1 ? `It would break even at ${percent(needed)}` : "Even 100% would not break even";
  return (
    `The main cause is ${cause}: a call wins ${tokens.toFixed(2)} tokens but costs ${cost.toFixed(2)} plain calls, of which ` +
    `${rowsCost.toFixed(2)} is for its extra rows and ${draftCost.toFixed(2)} for the draft. Of its guesses, ${percent(rate)} are accepted. ${remedy}.`
  );
}
