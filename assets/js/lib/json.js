// These read JSON as files and servers hold it: in one of several encodings, and perhaps gzipped.

const GZIP_FIRST_BYTE = 0x1f;
/** A file in UTF-16 starts with a byte order mark. @type {Record<number, string>} */
const UTF_16_BY_FIRST_BYTE = { 255: "utf-16le", 254: "utf-16be" };

/** @param {unknown} value @returns {value is Record<string, unknown>} */
export const isObject = (value) => typeof value === "object" && value !== null && !Array.isArray(value);

/** @param {string} text */
export const fromBase64 = (text) => Uint8Array.from(atob(text), (character) => character.charCodeAt(0));

/**
 * Return a blob's content, unzipped if it is gzipped. A proxy on the way may have unzipped it already.
 * @param {Blob} blob
 */
export async function unzipped(blob) {
  const [firstByte] = new Uint8Array(await blob.slice(0, 1).arrayBuffer());
  const zipped = firstByte === GZIP_FIRST_BYTE;
  return new Response(zipped ? blob.stream().pipeThrough(new DecompressionStream("gzip")) : blob);
}

/**
 * Fetch gzipped JSON. If that fails, throw an error whose message is `failure`.
 * @param {URL} url
 * @param {string} failure
 * @returns {Promise<unknown>}
 */
export async function fetchPacked(url, failure) {
  const response = await fetch(url).catch(() => null);
  if (!response?.ok) throw new Error(failure);
  return (await unzipped(await response.blob())).json();
}

/**
 * Parse JSON in UTF-8, or in the UTF-16 that PowerShell writes. An error calls the file `name`.
 * @param {Uint8Array} bytes
 * @param {string} name
 * @returns {unknown}
 */
export function parseJson(bytes, name) {
  const encoding = UTF_16_BY_FIRST_BYTE[bytes[0]] ?? "utf-8";
  try {
    return JSON.parse(new TextDecoder(encoding, { fatal: true }).decode(bytes));
  } catch {
    throw new Error(`${name} is damaged or is not JSON.`);
  }
}
