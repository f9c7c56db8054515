// This writes a table as CSV that a spreadsheet opens safely.

/** @param {string | number | null} value */
function cell(value) {
  if (typeof value !== "string") return value ?? "";
  // A leading apostrophe keeps a spreadsheet from running text as a formula.
  const safe = /^([\t\r]|\s*[=+\-@＝＋－＠])/.test(value) ? `'${value}` : value;
  return `"${safe.replaceAll('"', '""')}"`;
}

/**
 * Return CSV with a line for each record. It starts with a byte order mark, by which Excel recognises UTF-8.
 * @param {Record<string, string | number | null>[]} records
 */
export function csv(records) {
  const lines = [Object.keys(records[0] ?? {}), ...records.map(Object.values)].map((row) => row.map(cell).join(","));
  return `\ufeff${lines.join("\r\n")}\r\n`;
}
