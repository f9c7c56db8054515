// This reads what vLLM and llama.cpp log about speculation, and adds it up over all the lines that are pasted.
import { count } from "../lib/format.js";
import { range, sum } from "../lib/tools.js";

/**
 * @typedef {object} Tally A tally has the counts of one request, one interval or one whole run.
 * @property {number} accepted
 * @property {number} drafted
 * @property {number} [drafts] This many calls verified a draft.
 * @property {number[]} [rates] These shares of those calls accepted each position.
 * @property {number} [calls] There were this many calls after the prompt's, with a draft or without.
 *
 * @typedef {{tokens: number | null, guesses: number | null, rates: number[], share: number | null, notes: string[]}} Stated
 */

/** Rates by position are kept only if they give the logged tokens a call to within this much. */
const AGREEMENT = 0.04;
const BY_POSITION =
  /(?:Per-position acceptance rate:|acc per pos =|acceptance rate per position =|#acc rate\/pos =)\s*[([]?([\d.,\s]+)/;

/** Read a list such as "0.6, 0.3", "[0.8, 0.6]" or "70%". Anything else in it gives NaN. @param {string} text */
export const readRates = (text) =>
  text
    .replace(/\s+%/g, "%")
    .split(/[,;\s()[\]]+/)
    .filter(Boolean)
    .map((rate) => (rate.endsWith("%") ? Number(rate.slice(0, -1)) / 100 : Number(rate)));

/**
 * Return the number that the pattern's first group finds in a line, if it matches.
 * @param {string} line
 * @param {RegExp} pattern
 */
function numberIn(line, pattern) {
  const found = line.match(pattern);
  return found ? Number(found[1]) : undefined;
}

/** @param {string} line */
function ratesIn(line) {
  const found = line.match(BY_POSITION);
  return found ? readRates(found[1]) : undefined;
}

/**
 * Add how many calls verified a draft to a tally, from the most precise figure that is stated.
 * @param {Tally} tally
 * @param {number} [meanLength]
 */
function withDrafts(tally, meanLength) {
  const { accepted, drafted, rates } = tally;
  // Some releases of vLLM leave the model's own token out of the mean length, so the rates are trusted first.
  const acceptedACall = rates ? sum(rates) : (meanLength ?? 1) - 1;
  // Rounding must not make a draft longer than its rates.
  const fewest = rates ? drafted / rates.length : 0;
  const implied = acceptedACall > 0 ? accepted / acceptedACall : 0;
  const drafts = Math.min(drafted, Math.max(fewest, implied));
  return drafts ? { ...tally, drafts } : tally;
}

/**
 * Read vLLM's first engine. It logs totals since the start, so only the last line counts.
 * @param {string[]} lines
 * @returns {Tally[]}
 */
function oldVllm(lines) {
  const line = lines.findLast((each) => each.includes("Number of emitted tokens"));
  const [width, drafted, emitted] = ["speculative", "draft", "emitted"].map((kind) =>
    numberIn(line ?? "", new RegExp(`Number of ${kind} tokens: (\\d+)`)),
  );
  if (!width || !drafted || !emitted) return [];
  // What was emitted is what the calls won, whatever was counted as accepted.
  return [{ accepted: emitted - drafted / width, drafted, drafts: drafted / width }];
}

/**
 * Read vLLM's present engine, which logs each interval once.
 * @param {string[]} lines
 * @returns {Tally[]}
 */
function vllm(lines) {
  return lines.flatMap((line) => {
    const accepted = numberIn(line, /Accepted: (\d+) tokens/);
    const drafted = numberIn(line, /Drafted: (\d+) tokens/);
    if (accepted === undefined || !drafted) return [];
    return withDrafts({ accepted, drafted, rates: ratesIn(line) }, numberIn(line, /Mean acceptance length: ([\d.]+)/));
  });
}

/**
 * Read llama.cpp's server. It logs each request's tokens, then its drafts, and then perhaps their rates.
 * @param {string[]} lines
 * @returns {Tally[]}
 */
function llamaCppRequests(lines) {
  /** @type {(Tally & {meanLength?: number})[]} */
  const requests = [];
  let awaitsDrafts = false;
  for (const line of lines) {
    const written = numberIn(line, /(?<!prompt )eval time =\s*[\d.]+ ms \/\s*(\d+) tokens/);
    const [, accepted, drafted] = line.match(/(\d+) accepted \/\s*(\d+) generated/)?.map(Number) ?? [];
    if (written) {
      // The prompt's call wrote the first token. Until a line says otherwise, each of the others took a call.
      requests.push({ accepted: 0, drafted: 0, calls: written - 1 });
      awaitsDrafts = true;
    } else if (drafted !== undefined) {
      const plainCalls = awaitsDrafts ? requests.pop()?.calls : undefined;
      const calls = plainCalls ? plainCalls - accepted : plainCalls;
      const meanLength = numberIn(line, /mean (?:len|acceptance length) =\s*([\d.]+)/);
      requests.push({ accepted, drafted, meanLength, rates: ratesIn(line), calls });
      awaitsDrafts = false;
    } else if (requests.length && line.includes("acc per pos")) {
      requests[requests.length - 1].rates = ratesIn(line);
    }
  }
  return requests.map(({ meanLength, ...tally }) => withDrafts(tally, meanLength));
}

/**
 * Read llama.cpp's statistics, which are totals since the start for each way of drafting.
 * @param {string[]} lines
 * @returns {Tally[]}
 */
function llamaCppTotals(lines) {
  const latest = new Map(lines.map((line) => [line.match(/statistics\s+(\S+): #calls/)?.[1], line]));
  return [...latest].flatMap(([method, line]) => {
    const [drafts, drafted, accepted] = ["gen drafts", "gen tokens", "acc tokens"].map((name) =>
      numberIn(line, new RegExp(`#${name} =\\s*(\\d+)`)),
    );
    return method && drafts && drafted ? { accepted: accepted ?? 0, drafted, drafts, rates: ratesIn(line) } : [];
  });
}

/** @param {Tally[]} tallies @param {"accepted" | "drafted" | "drafts" | "calls"} key */
const total = (tallies, key) => sum(tallies.map((tally) => tally[key] ?? 0));

/**
 * Return the mean rates by position, weighing each line by its calls. If a line has none, return no rates, since the
 * mean of the rest would describe another run.
 * @param {Tally[]} tallies
 */
function meanRates(tallies) {
  if (!tallies.length || !tallies.every(({ rates, drafts }) => rates && drafts)) return [];
  const longest = tallies.reduce((most, { rates = [] }) => Math.max(most, rates.length), 0);
  return range(longest).map(
    (at) => sum(tallies.map(({ rates = [], drafts = 0 }) => drafts * (rates[at] ?? 0))) / total(tallies, "drafts"),
  );
}

/**
 * Return the figures that a log states, or that a plain list of rates does.
 * @param {string} text
 * @returns {Stated}
 */
export function readLog(text) {
  const lines = text.split("\n");
  const requests = llamaCppRequests(lines);
  const totals = llamaCppTotals(lines);
  const periods = [...oldVllm(lines), ...vllm(lines), ...requests].filter(({ drafted }) => drafted);
  const tallies = periods.length ? periods : totals;
  if (!tallies.length) {
    const rates = ratesIn(text) ?? readRates(text);
    const mean = numberIn(text, /(?:Mean acceptance length:|mean len =)\s*([\d.]+)/);
    if (rates.length && !rates.some(Number.isNaN))
      return { tokens: null, guesses: null, rates, share: null, notes: [] };
    if (mean) return { tokens: mean, guesses: null, rates: [], share: null, notes: [] };
    throw new Error("No figures were found. Paste lines that count accepted and drafted tokens, or fill the fields.");
  }
  const rate = total(tallies, "accepted") / total(tallies, "drafted");
  if (!(rate >= 0 && rate <= 1)) throw new Error("This log has more tokens accepted than drafted.");

  const notes = [`The fields hold the totals of ${count(tallies.length, "line")} of your log.`];
  const counted = [tallies, totals].map((each) => each.filter(({ drafts }) => drafts)).find((each) => each.length);
  let guesses = counted ? total(counted, "drafted") / total(counted, "drafts") : null;
  const timed = requests.filter(({ calls }) => calls && calls > 0);
  const guessesACall = total(timed, "drafted") / total(timed, "calls");
  if (guesses === null && guessesACall) {
    guesses = Math.max(1, guessesACall);
    notes.push("It does not say how many calls drafted, so as many as possible are taken to have.");
  }
  if (guesses === null) {
    notes.push("It does not say how long a draft is. To see your own depth, give its mean as “Guesses a call”.");
    return { tokens: null, guesses, rates: [rate], share: null, notes };
  }
  const share = guessesACall ? Math.min(1, guessesACall / guesses) : null;
  if (share === null) notes.push("It does not count the calls that had no draft.");
  const tokens = 1 + rate * guesses;
  const agrees = (/** @type {number[]} */ rates) => rates.length > 0 && Math.abs(1 + sum(rates) - tokens) < AGREEMENT;
  const rates = [tallies, totals].map(meanRates).find(agrees);
  return { tokens, guesses, rates: rates ?? [], share, notes };
}
