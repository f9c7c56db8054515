// This is the Race tab's one row of controls: the prompt, examples, settings, and a Race button that becomes Stop.
import { count, megabytes, shorten } from "../lib/format.js";
import { RACES_KEPT } from "../state/session.js";
import { dtypeOf, lanesFrom, lanesLeftOut, NUMBER_LABELS, untypedWidth } from "../state/settings.js";
import { promptText } from "../trace/lane-index.js";
import { button, checkbox, choice, field, item, menu, once } from "../ui/controls.js";
import { h, setChildren, setText } from "../ui/dom.js";
import { explained } from "../ui/tips.js";
import { Thread } from "./conversation.js";
import { recordingItems, regimeButton } from "./recordings.js";

/** @type {Record<string, string>} */
const PRECISIONS = { int8: "int8, the quickest here", float32: "float32, as released" };
const LEAST_MEMORY_NAMED = 1e8; // A model that needs fewer bytes than this is not worth a warning.
const THINKING = { "": "The template's default", true: "On", false: "Off" };
const ROUNDING = "In int8 a model's words may differ from the original's. Every lane still writes the same text.";

/**
 * @param {string} value
 * @param {import("../ui/dom.js").Attributes} attributes
 * @param {(typed: string) => void} onType
 */
function textInput(value, attributes, onType) {
  const input = h("input", { type: "text", value, ...attributes });
  input.addEventListener("input", () => onType(input.value));
  return input;
}

/**
 * Return a model's [value, text] pair for the drop-down. The text says what the model needs.
 * @param {import("../state/settings.js").ModelChoice} model
 */
function modelOption({ name, downloadBytes, memoryBytes }) {
  const needs = [
    downloadBytes > 0 && `${megabytes(downloadBytes)} download`,
    memoryBytes > LEAST_MEMORY_NAMED && `${megabytes(memoryBytes)} of memory`,
  ];
  return [name, needs.some(Boolean) ? `${name} (${needs.filter(Boolean).join(", ")})` : name];
}

export class RaceForm {
  #fields = h("div.stack");
  /**
   * This gives each schedule's field for W.
   * @type {Map<import("../state/settings.js").ScheduleChoice, HTMLInputElement>}
   */
  #widths = new Map();
  #laneCount = h("p.muted", { role: "status" });
  #system = h("textarea", {
    rows: 2,
    "aria-label": "System prompt",
    placeholder: "System prompt (empty: the model's own)",
  });
  /**
   * The fields and menus were last built for these values.
   * @type {{refills?: number, ownRaces?: Session["ownRaces"]}}
   */
  #built = {};

  /** @param {Session} session */
  constructor(session) {
    this.session = session;
    const race = () => {
      // The prompt is left selected, so that the next question types over it.
      if (session.form.conversing) this.prompt.focus();
      if (document.activeElement === this.prompt) this.prompt.select();
      session.race();
    };
    this.prompt = h("textarea", { rows: 1, "aria-label": "Prompt" });
    this.prompt.addEventListener("input", () => session.editor.type({ prompt: this.prompt.value }));
    this.prompt.addEventListener("keydown", (event) => {
      const { value, selectionStart, selectionEnd } = this.prompt;
      // Racing leaves the prompt selected. Space must then pause, as it does elsewhere, and not type over it.
      const pauses = event.key === " " && value && selectionEnd - selectionStart === value.length;
      const races = event.key === "Enter" && !event.shiftKey;
      if (event.isComposing || !(pauses || races)) return;
      event.preventDefault();
      if (races) race();
      else if (session.player.trace) session.player.toggle();
    });
    this.#system.addEventListener("input", () => session.editor.type({ system: this.#system.value }));
    this.model = choice("Model", session.choices.models.map(modelOption), "", (name) => session.chooseModel(name));
    this.examples = menu("Examples");
    this.settings = menu("Settings", this.model, this.#fields);
    this.settings.classList.add("settings");
    this.go = button(
      "Race",
      once(() => (session.racing ? session.stop() : race())),
      { class: "primary go" },
    );
    this.thread = new Thread(session);
    const row = h("div.ask-row", this.prompt, regimeButton(session), this.examples, this.settings, this.go);
    this.element = h("div.ask", this.thread.element, row);
  }

  draw() {
    const { form, model, racing, ownRaces } = this.session;
    const { refills } = this.session.editor;
    if (refills !== this.#built.refills) this.#drawFields();
    if (refills !== this.#built.refills || ownRaces !== this.#built.ownRaces) this.#drawExamples();
    this.#built = { refills, ownRaces };
    this.prompt.placeholder = `Type ${form.history.length ? "your next question" : "a prompt"} and press Enter`;
    this.#system.disabled = form.raw;
    setText(this.go, racing ? "Stop" : "Race");
    this.go.classList.toggle("primary", !racing);
    this.thread.draw();
    for (const [schedule, input] of this.#widths) input.placeholder = String(untypedWidth(form, model, schedule));
    this.#drawLaneCount();
  }

  /** Fill every field from the form. Typing never causes this, since it would take the focus away. */
  #drawFields() {
    const { session } = this;
    const { form, model, editor } = session;
    // Setting an equal value would still move the caret.
    if (this.prompt.value !== form.prompt) this.prompt.value = form.prompt;
    this.model.input.value = model.name;
    this.#system.value = form.system;
    const dtypes = model.dtypes.map((dtype) => [dtype, PRECISIONS[dtype] ?? dtype]);
    const clear = button("Clear them", () => session.clear());
    setChildren(
      this.#fields,
      h("p.muted", model.about),
      dtypes.length > 1 && choice("Precision", dtypes, dtypeOf(form, model) ?? "", (dtype) => editor.type({ dtype })),
      model.dtypes.includes("int8") && h("p.muted", ROUNDING),
      this.#laneFields(model),
      this.#numberFields(model),
      this.#system,
      this.#templateFields(),
      checkbox("Raw text, with no chat template", form.raw, (raw) => editor.type({ raw })),
      h("p.tools.muted", "This browser keeps your prompt, settings and last races.", clear),
    );
  }

  /** Say how many lanes the form asks for, or what is wrong with them. */
  #drawLaneCount() {
    const { form, choices } = this.session;
    try {
      const lanes = `${count(lanesFrom(form, choices).length, "lane")}, of at most ${choices.most.lanes}.`;
      setText(this.#laneCount, `${lanes} ${lanesLeftOut(form, choices)}`.trim());
      this.#laneCount.className = "muted";
    } catch (error) {
      setText(this.#laneCount, /** @type {Error} */ (error).message);
      this.#laneCount.className = "problem";
    }
  }

  #templateFields() {
    const { session } = this;
    const type = (/** @type {string} */ templateOptions) => session.editor.type({ templateOptions });
    const options = textInput(session.form.templateOptions, { placeholder: "JSON, if any" }, type);
    return h(
      "div.tools",
      { title: "For chat templates that have options, such as Qwen3's" },
      choice("Thinking", THINKING, session.form.thinking, (thinking) => session.editor.type({ thinking })),
      field("Template options", options),
    );
  }

  #drawExamples() {
    const { session } = this;
    const { model, ownRaces } = session;
    setChildren(
      this.examples.panel,
      h("h4", `Prompts for ${model.name}`),
      Object.entries(model.examples).map(([name, prompt]) =>
        item(name, () => session.editor.useExample(prompt), shorten(prompt, 64)),
      ),
      model.classroom &&
        item("New problem", () => session.newProblem(), "A fresh word problem of the kind that this model knows"),
      ownRaces.length > 0 && h("h4", `Your last races. This browser keeps ${RACES_KEPT}; Share saves one as a file`),
      ownRaces.map((race) =>
        item(
          shorten(promptText(race.trace), 56),
          () => session.showOwn(race),
          `${race.label}, on ${race.trace.model.name}`,
        ),
      ),
      h("h4", "Recorded races"),
      recordingItems(session),
    );
  }

  /** @param {import("../state/settings.js").ModelChoice} model */
  #laneFields(model) {
    const { session } = this;
    this.#widths.clear();
    const rows = model.schedules.map((schedule) => {
      const { name, title, tagline, width, maxWidth } = schedule;
      const include = checkbox(title, session.form.lanes.includes(name), (checked) => {
        const others = session.form.lanes.filter((lane) => lane !== name);
        session.editor.type({ lanes: checked ? [...others, name] : others });
      });
      const about = { "aria-label": `${title} width`, title: `1 to ${maxWidth}` };
      const widths = textInput(session.form.widths[name], about, (typed) =>
        session.editor.type({ widths: { ...session.form.widths, [name]: typed } }),
      );
      this.#widths.set(schedule, widths);
      return [include, h("small", tagline), width === null ? h("span") : widths];
    });
    const sharing = { shared: `share W = ${model.sharedWidth}`, own: "each take their own best W" };
    return [
      h("h4", explained("Lanes, and the {W} of each. Type 2, 4, 8 to race several widths.")),
      h("div.lane-fields", rows),
      model.schedules.some(({ sharesWidth }) => sharesWidth) &&
        choice("The paper's three schedules", sharing, session.form.shareWidth ? "shared" : "own", (chosen) =>
          session.editor.type({ shareWidth: chosen === "shared" }),
        ),
      model.schedules.some(({ paperWidth }) => paperWidth) &&
        h(
          "div.tools",
          button("Use the paper's widths", () => session.usePapersWidths()),
        ),
      this.#laneCount,
    ];
  }

  /** @param {import("../state/settings.js").ModelChoice} model */
  #numberFields(model) {
    const { session } = this;
    const budgets = model.schedules
      .filter(({ maxRows }) => maxRows)
      .map(({ title, maxRows }) => `${title}: ${maxRows}`);
    const defaults = {
      max_new_tokens: session.choices.newTokens,
      temperature: "0: greedy",
      top_k: "all",
      top_p: 1,
      seed: 0,
      max_rows: "default",
    };
    const fields = /** @type {(keyof NUMBER_LABELS)[]} */ (Object.keys(NUMBER_LABELS)).map((key) => {
      const input = textInput(
        session.form.numbers[key],
        { inputmode: "decimal", placeholder: defaults[key] },
        (typed) => session.editor.type({ numbers: { ...session.form.numbers, [key]: typed } }),
      );
      const title = key === "max_rows" && `The most rows in a call. ${budgets.join(", ")}`;
      return h("label", { title }, NUMBER_LABELS[key], input);
    });
    return [
      h("div.number-fields", fields),
      model.anyOrder &&
        checkbox("Verify in order of confidence", session.form.byConfidence, (byConfidence) =>
          session.editor.type({ byConfidence }),
        ),
      model.optionalAdapter &&
        checkbox("Use NVIDIA's LoRA on drafting rows", session.form.adapter, (adapter) =>
          session.editor.type({ adapter }),
        ),
    ];
  }
}
