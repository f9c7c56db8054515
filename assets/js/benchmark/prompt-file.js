// Choosing a file of prompts, and seeing what was read from it before anything runs.
import { button, choice, Status } from "../ui/controls.js";
import { h, setChildren } from "../ui/dom.js";
import { filePicker } from "../ui/files.js";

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

export class PromptFile {
  /** As many as the host will run. @type {Json[]} */
  prompts = [];
  /** How many the file has. */
  count = 0;
  /** @type {import("../ui/files.js").SentFile | null} */
  #file = null;
  #asked = { column: "", encoding: "" };
  #status = new Status();
  #options = h("div.tools");

  /** @param {Page} page @param {() => void} onRead */
  constructor(page, onRead) {
    this.page = page;
    this.onRead = onRead;
    /** @param {import("../ui/files.js").SentFile[]} files */
    const take = ([file]) => {
      this.#file = file;
      this.#asked = { column: "", encoding: "" };
      return this.#read();
    };
    const picker = filePicker("A file of prompts", { maxBytes: page.data.maxFileBytes }, take, (error) =>
      this.#refuse(error),
    );
    this.chooser = [button("Choose a file of prompts", () => picker.click()), picker];
    this.element = h("div.stack.prompt-file", {}, this.#status.element, this.#options);
  }

  async #read() {
    const read = await this.page.ask("read_prompt_file", { file: this.#file, ...this.#asked });
    /** @param {string} label @param {"column" | "encoding"} key @param {string[]} values */
    const option = (label, key, values) =>
      choice(
        label,
        [["", "Automatic"], ...values.map((value) => /** @type {[string, string]} */ ([value, value]))],
        this.#asked[key],
        (value) => {
          this.#asked[key] = value;
          this.#read().catch((error) => this.#refuse(error));
        },
      );
    setChildren(
      this.#options,
      read.columns.length > 0 && option("Column", "column", read.columns),
      option("Encoding", "encoding", ENCODINGS),
    );
    if (read.refusal) throw new Error(read.refusal);
    this.prompts = read.prompts;
    this.count = read.count;
    this.#status.say(read.summary);
    this.onRead();
  }

  /** The file that was there before must not run under the new one's name. @param {unknown} error */
  #refuse(error) {
    this.prompts = [];
    this.count = 0;
    this.#status.fail(error);
  }
}
