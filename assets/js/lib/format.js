// Numbers, lists and tokens as text.

// These are kept, since `toLocaleString` would make one for every number of every frame.
const WHOLE = new Intl.NumberFormat("en");
/** By their digits. @type {Intl.NumberFormat[]} */
const FIXED = [];

/** @param {number} number @param {string} noun */
export function count(number, noun, plural = `${noun}s`) {
  return `${WHOLE.format(number)} ${number === 1 ? noun : plural}`;
}

/** A dash stands for a figure that is not known. @param {number | null | undefined} value @param {number} digits */
export function fixed(value, digits) {
  if (typeof value !== "number" || !Number.isFinite(value)) return "–";
  FIXED[digits] ??= new Intl.NumberFormat("en", { minimumFractionDigits: digits, maximumFractionDigits: digits });
  return FIXED[digits].format(value);
}

/** Three figures, or a whole number if that has more, so that slow lanes can be told apart. @param {number} value */
export const significant = (value) => fixed(value, value >= 100 ? 0 : value >= 10 ? 1 : 2);

/** @param {number} share */
export const percent = (share) => `${Math.round(100 * share)}%`;

/** @param {number} value */
export const probability = (value) => (value > 0 && value < 0.001 ? value.toExponential(1) : value.toFixed(3));

/** @param {number} seconds */
export function duration(seconds) {
  if (seconds >= 1) return `${seconds.toFixed(2)} s`;
  return `${(1000 * seconds).toFixed(seconds < 0.1 ? 1 : 0)} ms`;
}

/** @param {number} bytes */
export const megabytes = (bytes) => (bytes < 1e9 ? `${Math.round(bytes / 1e6)} MB` : `${fixed(bytes / 1e9, 1)} GB`);

/** "A, B and C". @param {string[]} names */
export const listed = (names) => new Intl.ListFormat("en-GB").format(names);

/** For the places of a race. @param {number} place */
export const ordinal = (place) => `${place}${["st", "nd", "rd"][place - 1] ?? "th"}`;

/** @param {string} text @param {number} most */
export function shorten(text, most) {
  const characters = [...text.slice(0, 2 * most + 2)];
  return characters.length > most ? `${characters.slice(0, most - 1).join("")}…` : text;
}

/** @type {Record<string, string>} */
const STAND_INS = { " ": "·", "\n": "↵", "\t": "⇥", "\r": "␍" };

/** @param {number} code */
const hex = (code) => code.toString(16).toUpperCase().padStart(2, "0");

/**
 * A token with its spaces, control characters and partial characters made visible.
 * @param {string | number[] | undefined} piece
 * @returns {string}
 */
export function spell(piece) {
  if (piece === undefined) return "?";
  if (Array.isArray(piece)) {
    return piece
      .map((byte) => (byte > 31 && byte < 127 ? spell(String.fromCharCode(byte)) : `‹${hex(byte)}›`))
      .join("");
  }
  const visible = piece.replace(/[\p{C}\p{Z}]/gu, (c) => STAND_INS[c] ?? `‹U+${hex(c.codePointAt(0) ?? 0)}›`);
  return visible || "∅";
}

/** A token inside a sentence, where its leading space would only distract. @param {string | number[] | undefined} piece */
export const word = (piece) => shorten(spell(piece).replace(/^·(?=[^·])/, ""), 20);

/** XML has no way to hold most control characters, not even escaped. @param {string} text */
export const forXml = (text) => text.toWellFormed().replace(/(?![\t\n\r])[\p{Cc}\ufffe\uffff]/gu, "\ufffd");
