// The names, symbols and number formats that every view shares.
import { h } from "./dom.js";

export const TITLES = {
  ar: "Plain", linear: "Linear-SS", quadratic: "Quadratic-SS", packed: "Packed-SS", branched: "Branched-SS",
  native: "Native",
};
export const titleOf = (schedule) => (Object.hasOwn(TITLES, schedule) ? TITLES[schedule] : schedule);

export const ORIGINS = {
  draft: "accepted draft", correction: "correction", bonus: "bonus", fill: "filled in by the verifier", plain: "one token a call",
  unverified: "committed unverified",
};

const SYMBOLS = {
  W: "The speculative width: how many positions ahead the drafter guesses.",
  NFE: "Number of function evaluations: forward passes through the model, the prompt's included.",
  P: "The verified prefix: the prompt and every token accepted so far.",
  D: "The draft: earlier guesses that this call verifies.",
  Z: "The proposal: the drafter's new guesses, made in this iteration.",
  v: "The verifier's predictions: what plain decoding would put at each position.",
  h: "How many leading draft tokens were accepted.",
  A: "The advance: the h accepted tokens plus the verifier's own correction or bonus.",
  C: "The tokens that this iteration adds to the text.",
  p: "The verifier's probability: the distribution that the output must follow.",
  q: "The drafter's probability, stored when the draft token was drawn.",
  u: "A random number from 0 to 1, drawn for the acceptance test.",
  τ: "Tau: the fixed cost of a call, mostly reading the weights.",
  δ: "Delta: the extra cost of each row in a call.",
  row: "One token position that goes through the model in a call.",
  rows: "Token positions that go through the model in a call.",
};

/** Our own sentences, in which `{h}` marks a symbol that is explained on hover. Never given a model's text. */
export function explained(sentence) {
  return sentence.split(/\{(\w+|τ|δ)\}/u).map((part, index) =>
    index % 2 ? h("abbr", { "data-tip": SYMBOLS[part], tabindex: 0, "aria-description": SYMBOLS[part] }, part) : part);
}

const hex = (byte) => byte.toString(16).toUpperCase().padStart(2, "0");
const STAND_INS = { " ": "·", "\n": "↵", "\t": "⇥", "\r": "␍" };

/** A token with its spaces, control characters and partial characters made visible. */
export function spell(piece) {
  if (piece === undefined) return "?";
  if (Array.isArray(piece)) return piece.map((byte) => (byte > 31 && byte < 127 ? spell(String.fromCharCode(byte)) : `‹${hex(byte)}›`)).join("");
  return piece.replace(/[\p{C}\p{Z}]/gu, (c) => STAND_INS[c] ?? `‹U+${hex(c.codePointAt(0))}›`) || "∅";
}

export function shorten(text, most) {
  const characters = [...text.slice(0, 2 * most + 2)];
  return characters.length > most ? `${characters.slice(0, most - 1).join("")}…` : text;
}

export const count = (number, noun, plural = `${noun}s`) => `${number.toLocaleString("en")} ${number === 1 ? noun : plural}`;
export const fixed = (value, digits) =>
  Number.isFinite(value) ? value.toLocaleString("en", { minimumFractionDigits: digits, maximumFractionDigits: digits }) : "–";
export const probability = (value) => (value > 0 && value < 0.001 ? value.toExponential(1) : value.toFixed(3));
export const duration = (seconds) => (seconds < 1 ? `${(1000 * seconds).toFixed(seconds < 0.1 ? 1 : 0)} ms` : `${seconds.toFixed(2)} s`);
