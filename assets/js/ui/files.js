// These functions open and save files. Saving happens in the browser, so the server keeps nothing.
import { forXml } from "../lib/format.js";
import { fromBase64, parseJson, unzipped } from "../lib/json.js";
import { button } from "./controls.js";
import { h, inLightTheme, svg } from "./dom.js";

/** @typedef {{name: string, content: string}} SentFile Its content is in base64. */
/** @typedef {{width: number, height: number, content: Child}} Drawing */

const MOST_UNCOMPRESSED_BYTES = 2 ** 18;
const BYTES_IN_A_MEGABYTE = 2 ** 20;

/** @param {string} name @param {BlobPart} content @param {string} type */
export function download(name, content, type) {
  const link = h("a", { download: name, href: URL.createObjectURL(new Blob([content], { type })) });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

/**
 * Save an HTML page that holds its own data.
 * @param {string} name
 * @param {string} shell This is the page without the data, from app/exports/standalone.py.
 * @param {object} data
 */
export function downloadPage(name, shell, data) {
  const json = JSON.stringify(data).replaceAll("<", "\\u003c");
  download(
    name,
    shell.replace("__PACKED_SS_DATA__", () => json),
    "text/html",
  );
}

const TEXT_STYLES = [
  "fill",
  "font-style",
  "font-family",
  "font-size",
  "font-weight",
  "text-anchor",
  "text-decoration-line",
];
const SHAPE_STYLES = ["fill", "fill-opacity", "stroke", "stroke-width", "stroke-dasharray"];

/**
 * Return a computed colour in a form that SVG 1.1 has. Slide programs would paint the newer forms black.
 * @param {string} value
 */
function forOldRenderers(value) {
  if (value === "rgba(0, 0, 0, 0)") return "none";
  const shares = /^color\(srgb (.*)\)$/.exec(value)?.[1].split(" ");
  return shares ? `rgb(${shares.map((share) => Math.round(255 * Number(share))).join(", ")})` : value;
}

/** Return a drawing as an SVG element in light colours that needs no stylesheet. @param {Drawing} drawing */
export function selfContained({ width, height, content }) {
  const sheet = { class: "drawing", viewBox: `0 0 ${width} ${height}`, width: 2 * width, height: 2 * height };
  const figure = svg("svg", sheet, svg("rect", { width, height, class: "backdrop" }), content);
  inLightTheme((holder) => {
    holder.append(figure);
    // Read every style before writing any, so that the browser computes them once.
    const styled = [...figure.querySelectorAll("rect, text, path, circle")].map((shape) => {
      const style = getComputedStyle(shape);
      const names = shape.tagName === "text" ? TEXT_STYLES : SHAPE_STYLES;
      return {
        shape,
        values: names.map((property) => [
          property.replace(/-line$/, ""),
          forOldRenderers(style.getPropertyValue(property)),
        ]),
      };
    });
    for (const { shape, values } of styled) for (const [property, value] of values) shape.setAttribute(property, value);
    // An inline style would override those attributes, and may name the page's CSS variables.
    for (const part of figure.querySelectorAll("[style]")) part.removeAttribute("style");
  });
  return figure;
}

/** @param {Drawing} drawing */
export const svgText = (drawing) => forXml(new XMLSerializer().serializeToString(selfContained(drawing)));

/** @param {string} name @param {Drawing} drawing */
export const downloadDrawing = (name, drawing) => download(name, svgText(drawing), "image/svg+xml");

/** Parse a chosen file's JSON, which may be gzipped, without asking a server. @param {SentFile} file */
export async function jsonIn({ name, content }) {
  const body = await unzipped(new Blob([fromBase64(content)]));
  // A broken gzip file counts as empty, so that it gets the same message as any other file that is not JSON.
  const bytes = await body.arrayBuffer().catch(() => new ArrayBuffer(0));
  return parseJson(new Uint8Array(bytes), name);
}

/**
 * Read a file for the server. A large one goes gzipped, since a proxy may pass only a megabyte.
 * @param {File} file
 * @returns {Promise<SentFile>}
 */
async function readForSending(file) {
  const compress = file.size > MOST_UNCOMPRESSED_BYTES && !file.name.endsWith(".gz");
  const blob = compress ? await new Response(file.stream().pipeThrough(new CompressionStream("gzip"))).blob() : file;
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve({ name: file.name, content: String(reader.result).split(",")[1] ?? "" });
    reader.onerror = () => reject(new Error(`${file.name} could not be read.`));
    reader.readAsDataURL(blob);
  });
}

/**
 * Make a button that asks for files, and the hidden input that it clicks.
 * @param {string} text The button shows this.
 * @param {string} label A screen reader gives this as the input's name.
 * @param {{accept?: string, multiple?: boolean, maxBytes: number}} limits
 * @param {(files: File[]) => Promise<void>} onFiles
 * @param {(error: unknown) => void} onError
 * @param {(text: string, action: () => unknown) => HTMLElement} make It makes the button, and may make a menu's item
 *   instead.
 */
export function localFileButton(text, label, { accept, multiple, maxBytes }, onFiles, onError, make = button) {
  const input = h("input", { type: "file", accept, multiple, hidden: true, "aria-label": label });

  async function take() {
    const files = [...(input.files ?? [])];
    input.value = ""; // Choosing the same file again is then a change too.
    if (files.reduce((size, file) => size + file.size, 0) > maxBytes) {
      const megabytes = Math.floor(maxBytes / BYTES_IN_A_MEGABYTE);
      throw new Error(`${files[0].name} is over the limit of ${megabytes} MB. Use a smaller file.`);
    }
    if (files.length) await onFiles(files);
  }
  input.addEventListener("change", () => take().catch(onError));
  return [make(text, () => input.click()), input];
}

/**
 * Make a `localFileButton` whose files arrive in the form that the server takes.
 * @param {string} text
 * @param {string} label
 * @param {Parameters<typeof localFileButton>[2]} limits
 * @param {(files: SentFile[]) => Promise<void>} onFiles
 * @param {(error: unknown) => void} onError
 * @param {Parameters<typeof localFileButton>[5]} [make]
 */
export function fileButton(text, label, limits, onFiles, onError, make) {
  /** @param {File[]} files */
  const read = async (files) => onFiles(await Promise.all(files.map(readForSending)));
  return localFileButton(text, label, limits, read, onError, make);
}
