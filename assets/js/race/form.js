// The one row of controls: prompt, examples, settings, and a Race button that becomes Stop.
import { count, megabytes, shorten } from "../lib/format.js";
import { RACES_KEPT } from "../state/session.js";
import { dtypeOf, lanesFrom, lanesLeftOut, NUMBER_LABELS, untypedWidth } from "../state/settings.js";
import { promptText } from "../trace/lane-index.js";
import { button, checkbox, choice, item, menu, once } from "../ui/controls.js";
import { h, setChildren, setText } from "../ui/dom.js";
import { explained } from "../ui/tips.js";
import { Thread } from "./conversation.js";
import { recordingItems } from "./recordings.js";

/** @type {Record<string, string>} */
const PRECISIONS = {
  int8: "int8, the quickest here",
  float32: "float32, as released",
};
const ROUNDING = "In int8 a model's words may differ from the original's. Every lane still writes the same text.";

/** @param {import("../state/settings.js").ModelChoice} model @returns {[string, string]} */
function modelOption({ name, downloadBytes, memoryBytes }) {
  const needs = [
    downloadBytes > 0 && `${megabytes(downloadBytes)} download`,
    memoryBytes > 1e8 && `${megabytes(memoryBytes)} of memory`,
  ];
  return [name, needs.some(Boolean) ? `${name} (${needs.filter(Boolean).join(", ")})` : name];
}

export class RaceForm {
  #fields = h("div.stack");
  /** The fields for W, by schedule. @type {Map<import("../state/settings.js").ScheduleChoice, HTMLInputElement>} */
  #widths = new Map();
  #laneCount = h("p.muted", { role: "status" });
  #system = h("textarea", {
    rows: 2,
    "aria-label": "System prompt",
    placeholder: "System prompt (empty: the model's own)",
  });
  /** What the fields and menus were last built for. @type {Partial<Pick<Session, "refills" | "ownRaces">>} */
  #built = {};

  /** @param {Session} session */
  constructor(session) {
    this.session = session;
    const race = () => {
      // The next question then types over this one.
      if (session.form.conversing) this.prompt.focus();
      if (document.activeElement === this.prompt) this.prompt.select();
      session.race();
    };
    this.prompt = h("textarea", { rows: 1, "aria-label": "Prompt" });
    this.prompt.addEventListener("input", () => session.type({ prompt: this.prompt.value }));
    this.prompt.addEventListener("keydown", (event) => {
      if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
      event.preventDefault();
      race();
    });
    this.#system.addEventListener("input", () => session.type({ system: this.#system.value }));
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
    this.element = h(
      "div.ask",
      {},
      this.thread.element,
      h("div.ask-row", {}, this.prompt, this.examples, this.settings, this.go),
    );
  }

  draw() {
    const { form, model, racing, refills, ownRaces, choices } = this.session;
    if (refills !== this.#built.refills) {
      // Setting an equal value would still move the caret.
      if (this.prompt.value !== form.prompt) this.prompt.value = form.prompt;
      this.model.input.value = model.name;
      this.#system.value = form.system;
      setChildren(
        this.#fields,
        h("p.muted", {}, model.about),
        model.dtypes.length > 1 &&
          choice(
            "Precision",
            model.dtypes.map((dtype) => [dtype, PRECISIONS[dtype] ?? dtype]),
            dtypeOf(form, model) ?? "",
            (dtype) => this.session.type({ dtype }),
          ),
        model.dtypes.includes("int8") && h("p.muted", {}, ROUNDING),
        this.#laneFields(model),
        this.#numberFields(model),
        this.#system,
        this.#templateFields(),
        checkbox("Raw text, with no chat template", form.raw, (raw) => this.session.type({ raw })),
        h(
          "p.tools.muted",
          {},
          "This browser keeps your prompt, settings and last races.",
          button("Clear them", () => this.session.clear()),
        ),
      );
    }
    if (refills !== this.#built.refills || ownRaces !== this.#built.ownRaces) this.#drawExamples();
    this.#built = { refills, ownRaces };
    this.prompt.placeholder = `Type ${form.history.length ? "your next question" : "a prompt"} and press Enter`;
    this.#system.disabled = form.raw;
    setText(this.go, racing ? "Stop" : "Race");
    this.go.classList.toggle("primary", !racing);
    this.thread.draw();
    for (const [schedule, input] of this.#widths) input.placeholder = String(untypedWidth(form, model, schedule));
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
    /** @type {[string, string][]} */
    const kinds = [
      ["", "As the model likes"],
      ["true", "On"],
      ["false", "Off"],
    ];
    const options = h("input", { type: "text", value: session.form.templateOptions, placeholder: "JSON, if any" });
    options.addEventListener("input", () => session.type({ templateOptions: options.value }));
    return h(
      "div.tools",
      { title: "For chat templates that have options, such as Qwen3's" },
      choice("Thinking", kinds, session.form.thinking, (thinking) => session.type({ thinking })),
      h("label.field", {}, h("span", {}, "Template options"), options),
    );
  }

  #drawExamples() {
    const { session } = this;
    const { model, ownRaces } = session;
    setChildren(
      this.examples.panel,
      h("h4", {}, `Prompts for ${model.name}`),
      Object.entries(model.examples).map(([name, prompt]) =>
        item(name, () => session.useExample(prompt), shorten(prompt, 64)),
      ),
      model.classroom &&
        item("New problem", () => session.newProblem(), "A fresh word problem of the kind that this model knows"),
      ownRaces.length > 0 &&
        h("h4", {}, `Your last races. This browser keeps ${RACES_KEPT}; Share saves one as a file`),
      ownRaces.map((race) =>
        item(
          shorten(promptText(race.trace), 56),
          () => session.showOwn(race),
          `${race.label}, on ${race.trace.model.name}`,
        ),
      ),
      h("h4", {}, "Recorded races"),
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
        session.type({ lanes: checked ? [...others, name] : others });
      });
      const widths = h("input", {
        type: "text",
        value: session.form.widths[name],
        "aria-label": `${title} width`,
        title: `1 to ${maxWidth}`,
      });
      widths.addEventListener("input", () =>
        session.type({ widths: { ...session.form.widths, [name]: widths.value } }),
      );
      this.#widths.set(schedule, widths);
      return [include, h("small", {}, tagline), width === null ? h("span") : widths];
    });
    return [
      h("h4", {}, explained("Lanes, and the {W} of each. Type 2, 4, 8 to race several widths.")),
      h("div.lane-fields", {}, rows),
      model.schedules.some(({ sharesWidth }) => sharesWidth) &&
        choice(
          "The paper's three",
          [
            ["shared", `share W = ${model.sharedWidth}, as in its Figure 2`],
            ["own", "each take their own best W"],
          ],
          session.form.shareWidth ? "shared" : "own",
          (chosen) => session.type({ shareWidth: chosen === "shared" }),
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
      const input = h("input", {
        type: "text",
        inputmode: "decimal",
        value: session.form.numbers[key],
        placeholder: defaults[key],
      });
      input.addEventListener("input", () => session.type({ numbers: { ...session.form.numbers, [key]: input.value } }));
      return h(
        "label",
        { title: key === "max_rows" && `The most rows in a call. ${budgets.join(", ")}` },
        NUMBER_LABELS[key],
        input,
      );
    });
    return [
      h("div.number-fields", {}, fields),
      model.anyOrder &&
        checkbox("Verify in order of confidence", session.form.byConfidence, (byConfidence) =>
          session.type({ byConfidence }),
        ),
      model.optionalAdapter &&
        checkbox("Use NVIDIA's LoRA on drafting rows", session.form.adapter, (adapter) => session.type({ adapter })),
    ];
  }
}
