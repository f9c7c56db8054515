// These are the fields of "Why is mine slower?". A pasted log only fills them, and the answer is worked out from them
// alone.
import { depthsOf, workloadAt } from "../trace/depths.js";
import { readLog, readRates } from "../trace/engine-logs.js";
import { field, Status } from "../ui/controls.js";
import { h } from "../ui/dom.js";
import { recall, remember } from "../ui/memory.js";

const STORAGE_KEY = "packed-ss own figures";
const WHAT_TO_TYPE =
  "Paste vLLM's or llama.cpp's log, or fill in what you know. One overall rate of acceptance is enough. " +
  "Rates by position are the shares of calls that accept at least 1, 2, 3… guesses.";

/** @param {number | null} value @param {number} digits */
const shown = (value, digits) => (value === null ? "" : String(Number(value.toFixed(digits))));

/**
 * Return a field's number, or null if it is empty. One that holds no number gives NaN, which is refused later.
 * @param {HTMLInputElement} input
 */
const numberIn = (input) => (input.value || input.validity.badInput ? input.valueAsNumber : null);

export class FiguresForm {
  #pasted = new Status();
  /** A log that does not state the guesses leaves the user's own number in place, but not an earlier log's. */
  #guessesWerePasted = false;

  /** @param {() => void} oninput */
  constructor(oninput) {
    /** @param {string} name @param {import("../ui/dom.js").Attributes} attributes */
    const number = (name, attributes) => h("input", { name, type: "number", step: "any", ...attributes, oninput });
    this.log = h("textarea", { name: "log", rows: 2, placeholder: "Paste a log here", "aria-label": "Your log" });
    this.rates = h("input.wide", { name: "rates", type: "text", value: "0.6, 0.3, 0.1", oninput });
    this.tokens = number("tokens", { min: 1 });
    this.guesses = number("guesses", { min: 1 });
    this.share = number("share", { min: 0, max: 100, placeholder: 100 });
    this.cost = number("cost", { min: 0, value: 0.15 });
    this.guesses.addEventListener("input", () => {
      this.#guessesWerePasted = false;
    });
    this.log.addEventListener("input", () => {
      this.#fill();
      oninput();
    });
    const fields = [
      field("Acceptance, by position or overall", this.rates),
      field("Tokens a call", this.tokens),
      field("Guesses a call", this.guesses),
      field("Calls that drafted, %", this.share),
      field("Cost of a guess, in plain calls", this.cost),
    ];
    const parts = [h("p.muted", WHAT_TO_TYPE), this.log, this.#pasted.element, h("div.tools", fields)];
    this.element = h("div.stack", { hidden: true }, parts);
    this.#keepAcrossReloads([this.log, this.rates, this.tokens, this.guesses, this.share, this.cost]);
  }

  /** @param {(HTMLInputElement | HTMLTextAreaElement)[]} inputs */
  #keepAcrossReloads(inputs) {
    const kept = recall(STORAGE_KEY) ?? {};
    for (const input of inputs) input.value = kept[input.name] ?? input.value;
    const keep = () => remember(STORAGE_KEY, Object.fromEntries(inputs.map(({ name, value }) => [name, value])));
    this.element.addEventListener("input", keep);
  }

  /** Fill the fields from the pasted log. */
  #fill() {
    if (!this.log.value.trim()) return this.#pasted.say("");
    try {
      const { tokens, guesses, rates, share, notes } = readLog(this.log.value);
      this.rates.value = rates.map((rate) => shown(rate, 4)).join(", ");
      this.tokens.value = shown(tokens, 2);
      this.share.value = shown(share === null ? null : 100 * share, 1);
      if (guesses !== null || this.#guessesWerePasted || rates.length > 1) this.guesses.value = shown(guesses, 2);
      this.#guessesWerePasted = guesses !== null;
      this.#pasted.say(notes.join(" "));
    } catch (error) {
      // Figures from before must not pass for this log's.
      for (const input of [this.rates, this.tokens, this.share]) input.value = "";
      this.#pasted.fail(/** @type {Error} */ (error).message);
    }
  }

  /** Return the depths that the fields give, their workloads, and what is assumed. Bad figures throw an error. */
  read() {
    const rates = readRates(this.rates.value);
    if (rates.some(Number.isNaN)) throw new Error("Type the acceptance as rates, such as 0.6, 0.3, 0.1 or 70%.");
    const share = (numberIn(this.share) ?? 100) / 100;
    const figures = { rates, tokens: numberIn(this.tokens), guesses: numberIn(this.guesses), share };
    const { depths, assumed } = depthsOf(figures);
    if (!this.share.value) assumed.push("Every call is taken to have had a draft.");
    const workloads = depths.map((depth) => workloadAt(depth, share, this.cost.valueAsNumber));
    return { depths, workloads, about: assumed.join(" ") };
  }
}
