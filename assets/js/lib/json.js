// JSON as files and servers hold it: in an encoding, and perhaps gzipped.

/** @param {string} text */
export const fromBase64 = (text) => Uint8Array.from(atob(text), (character) => character.charCodeAt(0));

/** Unzips it if it is zipped: a proxy on the way may have done so already. @param {Blob} blob */
export async function unzipped(blob) {
  const zipped = new Uint8Array(await blob.slice(0, 1).arrayBuffer())[0] === 0x1f;
  return new Response(zipped ? blob.stream().pipeThrough(new DecompressionStream("gzip")) : blob);
}

/** @param {URL} url @param {string} failure @returns {Promise<Json>} */
export async function fetchPacked(url, failure) {
  const response = await fetch(url).catch(() => null);
  if (!response?.ok) throw new Error(failure);
  return (await unzipped(await response.blob())).json();
}

/** In UTF-8, or in the UTF-16 that PowerShell writes. @param {Uint8Array} bytes @param {string} name @returns {Json} */
export function parseJson(bytes, name) {
  const encoding = { 255: "utf-16le", 254: "utf-16be" }[bytes[0]];
  try {
    return JSON.parse(new TextDecoder(encoding, { fatal: true }).decode(bytes));
  } catch {
    throw new Error(`${name} is damaged or is not JSON.`);
  }
}
