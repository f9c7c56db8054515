// A visitor chooses a file of prompts here, and sees what was read from it before anything runs.
import { raceTab } from "../bridge/navigation.js";
import { shorten } from "../lib/format.js";
import { range } from "../lib/tools.js";
import { choice, Status } from "../ui/controls.js";
import { h, setChildren } from "../ui/dom.js";
import { fileButton } from "../ui/files.js";

/**
 * @typedef {object} Reading This is what the server read from a file. With a refusal it has only sheets and columns.
 * @property {string} [refusal]
 * @property {string[]} sheets
 * @property {string[]} columns
 * @property {unknown[]} prompts The browser sends them back as they are.
 * @property {number} count
 * @property {string[]} account The first line sums the file up, and the others show some of it.
 */

const ENCODINGS = [
  "utf-8",
  "utf-16",
  "cp1252",
  "cp1250",
  "cp1251",
  "cp1253",
  "cp1254",
  "shift_jis",
  "gb18030",
  "big5",
  "euc_kr",
  "mac_roman",
];

const HEADER_ROWS = range(30).map((row) => String(row + 1));
const AUTOMATIC = { sheet: "", column: "", header: "", encoding: "" };

export class PromptFile {
  /** These are the file's first prompts, as many as the host will run. @type {unknown[]} */
  prompts = [];
  /** The file has this many prompts in all. */
  count = 0;
  /** @type {import("../ui/files.js").SentFile | null} */
  #file = null;
  /** The visitor chose to have the file read this way. The server works out whatever is empty. */
  #asked = AUTOMATIC;
  #readRaw = false;
  #preview = h("div.preview");
  #status = new Status();
  #options = h("div.tools");

  /** @param {Page} page @param {() => void} onRead It is called when a file is refused too. */
  constructor(page, onRead) {
    this.page = page;
    this.onRead = onRead;
    /** @param {import("../ui/files.js").SentFile[]} files */
    const take = ([file]) => {
      this.#file = file;
      this.#asked = AUTOMATIC;
      return this.#read().then(onRead);
    };
    const limits = { maxBytes: page.data.maxFileBytes };
    const refuse = this.#refuse.bind(this);
    this.chooser = fileButton("Choose a file of prompts", "A file of prompts", limits, take, refuse);
    this.element = h("div.stack.prompt-file", this.#status.element, this.#preview, this.#options);
  }

  /**
   * Read the file again if the Raw text setting has changed, since raw text keeps the spaces around a line or a cell.
   */
  async ready() {
    if (this.#file && this.#readRaw !== raceTab.isRaw()) await this.#read();
  }

  async #read() {
    this.#readRaw = raceTab.isRaw();
    /** @type {Reading} */
    const read = await this.page.ask("read_prompt_file", { file: this.#file, raw: this.#readRaw, ...this.#asked });
    /**
     * Make the drop-down for one choice of how to read the file, if there is anything to choose.
     * @param {string} label
     * @param {keyof typeof AUTOMATIC} key
     * @param {string[]} values
     */
    const option = (label, key, values, inWords = (/** @type {string} */ value) => shorten(value, 50)) => {
      // A choice that led to a refusal stays on offer, so that it can be seen and taken back.
      const offered = [...new Set([...values, this.#asked[key]])].filter(Boolean);
      const named = offered.map((value) => [value, inWords(value)]);
      const reread = (/** @type {string} */ value) => {
        this.#asked = { ...this.#asked, [key]: value };
        if (key === "sheet" || key === "header") this.#asked.column = ""; // The file now has other columns.
        this.#read().then(this.onRead, (error) => this.#refuse(error));
      };
      return named.length > 0 && choice(label, [["", "Automatic"], ...named], this.#asked[key], reread);
    };
    setChildren(
      this.#options,
      option("Sheet", "sheet", read.sheets),
      option("Column", "column", read.columns),
      option("Header", "header", ["none", ...HEADER_ROWS], (row) => (row === "none" ? "None" : `Row ${row}`)),
      option("Encoding", "encoding", ENCODINGS),
    );
    if (read.refusal) throw new Error(read.refusal);
    this.prompts = read.prompts;
    this.count = read.count;
    this.#status.say(read.account[0]);
    setChildren(this.#preview, ...read.account.slice(1).map((line) => h("p.muted", line)));
  }

  /**
   * Show an error and forget the prompts, so that the file before does not run under the new one's name.
   * @param {unknown} error
   */
  #refuse(error) {
    this.prompts = [];
    this.count = 0;
    setChildren(this.#preview);
    this.#status.fail(error);
    this.onRead();
  }
}
