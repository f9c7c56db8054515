// This finds where a file breaks a JSON Schema that pydantic wrote, for files that the browser opens with no server.
// The validator interprets the schema, so it needs no `eval`, which the static site's security policy forbids.
import { Validator } from "./vendor/json-schema/validator.js";

/** @typedef {import("./vendor/json-schema/types.js").Schema} JsonSchema */

/** An error with one of these keywords says only that something inside the value is wrong. The next error says what. */
const ENCLOSING = ["$ref", "properties", "additionalProperties", "items"];
/** A key comes from the file, so a message shows only this many of its characters, as decoding/files.py does. */
const LONGEST_KEY = 30;

/** Return the keys in a JSON Pointer, such as "#/lanes/0". @param {string} pointer */
function keysOf(pointer) {
  const encoded = pointer.split("/").slice(1);
  return encoded.map((key) => decodeURIComponent(key).replaceAll("~1", "/").replaceAll("~0", "~"));
}

/**
 * Return the path of keys to the first part of `value` that breaks the schema, or null if no part does.
 * @param {unknown} value
 * @param {JsonSchema} schema
 * @returns {string[] | null}
 */
export function firstFault(value, schema) {
  let errors;
  try {
    ({ errors } = new Validator(schema, "2020-12").validate(value));
  } catch (error) {
    // The validator cannot write a pointer to a key that is not well-formed Unicode.
    if (error instanceof URIError) return [];
    throw error;
  }
  const fault = errors.find(({ keyword }) => !ENCLOSING.includes(keyword));
  if (!fault) return null;
  const path = keysOf(fault.instanceLocation);
  // The validator names a missing key only in its message, where the key stands in quotes.
  if (fault.keyword === "required") path.push(fault.error.split('"')[1]);
  return path.map((key) => key.slice(0, LONGEST_KEY));
}
