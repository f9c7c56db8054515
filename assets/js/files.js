// Files in and out. Saving happens in the browser, so the server keeps nothing.
import { button, h } from "./dom.js";

export function download(name, content, type) {
  const link = h("a", { download: name, href: URL.createObjectURL(new Blob([content], { type })) });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

/** `shell` comes from app/standalone.py. */
export function downloadPage(name, shell, data) {
  const json = JSON.stringify(data).replaceAll("<", "\\u003c");
  download(name, shell.replace("__PACKED_SS_DATA__", () => json), "text/html");
}

export function csv(rows) {
  const cell = (value) => {
    if (typeof value !== "string") return value ?? "";
    // A leading apostrophe keeps a spreadsheet from running text as a formula.
    const safe = /^([\t\r]|\s*[=+\-@＝＋－＠])/.test(value) ? `'${value}` : value;
    return `"${safe.replaceAll('"', '""')}"`;
  };
  return `\ufeff${rows.map((row) => row.map(cell).join(",")).join("\r\n")}\r\n`;
}

/** A button that hands the chosen files to `onFiles` as {name, content} with base64 content. */
export function openButton(label, { accept, multiple, maxBytes }, onFiles, onError) {
  const read = (file) => new Promise((resolve, reject) => {
    const reader = Object.assign(new FileReader(), {
      onload: () => resolve({ name: file.name, content: reader.result.split(",")[1] ?? "" }),
      onerror: () => reject(new Error(`${file.name} could not be read.`)),
    });
    reader.readAsDataURL(file);
  });
  const input = h("input", {
    type: "file", accept, multiple, hidden: true, "aria-label": label,
    async onchange() {
      const files = [...input.files];
      input.value = "";
      try {
        if (files.reduce((sum, file) => sum + file.size, 0) > maxBytes) {
          throw new Error(`${files[0].name} is over the limit of ${maxBytes >> 20} MB. Use a smaller file.`);
        }
        if (files.length) await onFiles(await Promise.all(files.map(read)));
      } catch (error) {
        onError(error.message);
      }
    },
  });
  return [button(label, () => input.click()), input];
}
