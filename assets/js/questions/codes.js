// These are the ids of assignments, and the codes that students hand in. docs/teaching.md gives their layout.
import { range } from "../lib/tools.js";
import { KINDS_DEALT, QUESTION_SET } from "./dealing.js";
import { digest } from "./random.js";

/** @typedef {{assignment: string, name: string, choices: number[]}} HandIn */

/** Crockford's base 32 has no letters that are easily mistaken for digits. */
const ALPHABET = "0123456789ABCDEFGHJKMNPQRSTVWXYZ";
const BITS_A_DIGIT = 5;
const BITS_A_CHOICE = 2;
const SEED_DIGITS = 5;
const CHECK_DIGITS = 4;
/** An assignment's id is one digit for its set of questions, and then its seed. */
const ID_LENGTH = 1 + SEED_DIGITS;
const CHOICE_DIGITS = Math.ceil((BITS_A_CHOICE * KINDS_DEALT.length) / BITS_A_DIGIT);
export const LONGEST_NAME = 60;
/** A code is written in groups of six digits. A last group of one or two joins the one before it. */
const GROUP = /.{6}(?=.{3})|.+/g;
/**
 * This finds codes in any text. A word processor may change the hyphens, and a mail program may break the line after
 * one. The lookahead stops a code that was cut off at a hyphen from swallowing the next.
 */
export const CODE = /\bPSS(?:\p{Pd}\s*(?!PSS\p{Pd}[0-9A-Z]{6}\p{Pd})[0-9A-Z]+)+/giu;

/** Return the last `width` bits of a number, as text. @param {number} value @param {number} width */
const binary = (value, width) => value.toString(2).padStart(width, "0").slice(-width);
/** Return the numbers that a string of bits holds. Bits left over at the end are dropped. @param {string} bits @param {number} width */
const numbersIn = (bits, width) =>
  range(Math.floor(bits.length / width)).map((place) =>
    Number.parseInt(bits.slice(place * width, (place + 1) * width), 2),
  );
/** Return bits as digits. The last digit is padded with zeros. @param {string} bits */
const toDigits = (bits) =>
  numbersIn(bits + "0".repeat(BITS_A_DIGIT - 1), BITS_A_DIGIT)
    .map((value) => ALPHABET[value])
    .join("");
/** @param {string} digits */
const toBits = (digits) => [...digits].map((digit) => binary(ALPHABET.indexOf(digit), BITS_A_DIGIT)).join("");
/** @param {string} text @param {number} length */
const digestDigits = (text, length) => toDigits(binary(digest(new TextEncoder().encode(text)), BITS_A_DIGIT * length));
/** Undo the slips that retyping makes: case, spaces, and letters that look like digits. @param {string} typed */
const canonical = (typed) =>
  typed
    .toUpperCase()
    .replace(/[\p{Pd}\s]/gu, "")
    .replaceAll("O", "0")
    .replace(/[IL]/g, "1");

/** Return a new secret for a lecturer. Their assignment's id follows from it, but not the other way round. */
export const newSecret = () =>
  toDigits([...crypto.getRandomValues(new Uint8Array(5))].map((byte) => binary(byte, 8)).join(""));

/** Return the id of an assignment, or of its numbered sheet for one student. @param {string} secret */
export const assignmentOf = (secret, sheet = 0) =>
  ALPHABET[QUESTION_SET] + digestDigits(`${canonical(secret)}/${sheet}`, SEED_DIGITS);

/** @param {string} secret */
export const isSecret = (secret) => new RegExp(`^[${ALPHABET}]{8}$`).test(canonical(secret));

/** Return the seed of an assignment's questions. It throws if the id is not one of this release's. @param {string} assignment */
export function seedOf(assignment) {
  if (!new RegExp(`^[${ALPHABET}]{${ID_LENGTH}}$`).test(assignment))
    throw new Error("This link to an assignment is incomplete. Copy the whole of it.");
  if (assignment[0] !== ALPHABET[QUESTION_SET])
    throw new Error(
      "This link is mistyped, or its assignment was made by a newer release. Ask your lecturer for it again.",
    );
  return Number.parseInt(toBits(assignment.slice(1)), 2);
}

/** @param {string} typed */
export const tidyName = (typed) =>
  typed
    .toWellFormed()
    .normalize()
    .replace(/[\s\p{Cc}]+/gu, " ")
    .trim();

/** @param {HandIn} handIn */
export function codeOf({ assignment, name, choices }) {
  const answers = toDigits(choices.map((choice) => binary(choice, BITS_A_CHOICE)).join(""));
  const spelled = toDigits([...new TextEncoder().encode(name)].map((byte) => binary(byte, 8)).join(""));
  const body = assignment + answers + spelled;
  return ["PSS", ...((body + digestDigits(body, CHECK_DIGITS)).match(GROUP) ?? [])].join("-");
}

/** Return null if the code is damaged. @param {string} code @returns {HandIn | null} */
export function readCode(code) {
  const digits = canonical(code.slice("PSS".length));
  const body = digits.slice(0, -CHECK_DIGITS);
  const nameStart = ID_LENGTH + CHOICE_DIGITS;
  if (body.length <= nameStart || digits !== body + digestDigits(body, CHECK_DIGITS)) return null;
  return {
    assignment: body.slice(0, ID_LENGTH),
    choices: numbersIn(toBits(body.slice(ID_LENGTH, nameStart)), BITS_A_CHOICE).slice(0, KINDS_DEALT.length),
    name: tidyName(new TextDecoder().decode(Uint8Array.from(numbersIn(toBits(body.slice(nameStart)), 8)))),
  };
}
