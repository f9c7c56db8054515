// These write numbers, lists and tokens as text.

// The formatters are kept, since `toLocaleString` would make one for every number of every frame.
const WHOLE = new Intl.NumberFormat("en");
/** Entry n writes numbers with n decimals. @type {Intl.NumberFormat[]} */
const FIXED = [];

/**
 * Return a number with its noun, such as "1 call" or "1,200 calls".
 * @param {number} number
 * @param {string} noun
 */
export function count(number, noun, plural = `${noun}s`) {
  return `${WHOLE.format(number)} ${number === 1 ? noun : plural}`;
}

/**
 * Write a number with this many decimals. A dash stands for a figure that is not known.
 * @param {number | null | undefined} value
 * @param {number} digits
 */
export function fixed(value, digits) {
  if (typeof value !== "number" || !Number.isFinite(value)) return "–";
  FIXED[digits] ??= new Intl.NumberFormat("en", { minimumFractionDigits: digits, maximumFractionDigits: digits });
  return FIXED[digits].format(value);
}

/**
 * Write three significant figures, or a whole number if that has more, so that slow lanes can be told apart.
 * @param {number} value
 */
export function significant(value) {
  if (value >= 100) return fixed(value, 0);
  return fixed(value, value >= 10 ? 1 : 2);
}

/**
 * Write a number as Python's "%.2f" would, for text that a command prints too. `toFixed` differs from that only at an
 * exact half, such as 0.125, which it rounds up where Python rounds to an even digit.
 * @param {number} value
 * @param {number} digits
 */
export function fixedAsPython(value, digits) {
  // In binary, the exact halves are the odd multiples of 2 ** -(digits + 1).
  const isExactHalf = Math.abs(value * 2 ** (digits + 1)) % 2 === 1;
  if (!isExactHalf) return value.toFixed(digits);
  const scale = 10 ** digits;
  return ((2 * Math.round((value * scale) / 2)) / scale).toFixed(digits);
}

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

/** Join names as in "A, B and C". @param {string[]} names */
export const listed = (names) => new Intl.ListFormat("en-GB").format(names);

/** Write a place in a race, such as "2nd". It is right only up to 20. @param {number} place */
export const ordinal = (place) => `${place}${["st", "nd", "rd"][place - 1] ?? "th"}`;

/**
 * Cut a text to at most `most` characters, of which the last is an ellipsis.
 * @param {string} text
 * @param {number} most
 */
export function shorten(text, most) {
  // A character takes at most two code units, so a long text need not be split whole.
  const characters = [...text.slice(0, 2 * most + 2)];
  return characters.length > most ? `${characters.slice(0, most - 1).join("")}…` : text;
}

/** @type {Record<string, string>} */
const STAND_INS = { " ": "·", "\n": "↵", "\t": "⇥", "\r": "␍" };

/** @param {number} code */
const hex = (code) => code.toString(16).toUpperCase().padStart(2, "0");

/** Return a visible sign for a space or a control character. @param {string} character */
const standIn = (character) => STAND_INS[character] ?? `‹U+${hex(character.codePointAt(0) ?? 0)}›`;

/** @param {number} byte */
function spellByte(byte) {
  const isPrintableAscii = byte >= 0x20 && byte <= 0x7e;
  return isPrintableAscii ? spell(String.fromCharCode(byte)) : `‹${hex(byte)}›`;
}

/**
 * Write a token with its spaces, control characters and partial characters made visible.
 * @param {string | number[] | undefined} piece
 * @returns {string}
 */
export function spell(piece) {
  if (piece === undefined) return "?";
  if (Array.isArray(piece)) return piece.map(spellByte).join("");
  const visible = piece.replace(/[\p{C}\p{Z}]/gu, standIn);
  return visible || "∅";
}

/**
 * Write a token for use inside a sentence, where its leading space would only distract.
 * @param {string | number[] | undefined} piece
 */
export const word = (piece) => shorten(spell(piece).replace(/^·(?=[^·])/, ""), 20);

/** Replace the control characters that XML has no way to hold, not even escaped. @param {string} text */
export const forXml = (text) => text.toWellFormed().replace(/(?![\t\n\r])[\p{Cc}\ufffe\uffff]/gu, "\ufffd");
