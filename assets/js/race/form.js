// The one row of controls: prompt, examples, model, settings, and a Race button that becomes Stop.
import { count, shorten } from "../lib/format.js";
import { button, checkbox, item, menu } from "../ui/controls.js";
import { h, setChildren, setText } from "../ui/dom.js";
import { explained } from "../ui/tips.js";
import { formFrom, modelNamed, NUMBER_LABELS, settingsFrom, switchModel } from "./settings.js";

/** @typedef {import("./settings.js").Choices} Choices */

export class RaceForm {
  #running = false;

  /**
   * @param {Choices} choices
   * @param {object} actions
   * @param {() => void} actions.onRace
   * @param {() => void} actions.onStop
   * @param {(words: string) => void} actions.say
   * @param {() => Promise<void>} actions.newProblem
   * @param {Child} actions.recordings Entries for the end of the Examples menu.
   */
  constructor(choices, actions) {
    this.choices = choices;
    this.actions = actions;
    this.values = formFrom({}, choices);
    this.prompt = h("textarea", { rows: 1, "aria-label": "Prompt", placeholder: "Type a prompt and press Enter" });
    this.prompt.addEventListener("input", () => {
      this.values.prompt = this.prompt.value;
    });
    this.prompt.addEventListener("keydown", (event) => {
      if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
      event.preventDefault();
      actions.onRace();
    });
    this.model = h(
      "select.model",
      { "aria-label": "Model" },
      choices.models.map(({ name, about }) => h("option", { title: about }, name)),
    );
    this.model.addEventListener("change", () => {
      const changes = switchModel(this.values, choices, this.model.value);
      actions.say(`${modelNamed(choices, this.model.value).about} ${changes}`.trim());
      this.draw();
    });
    this.examples = menu("Examples");
    this.settings = menu("Settings");
    this.settings.classList.add("settings");
    this.go = button("Race", () => (this.#running ? actions.onStop() : actions.onRace()), { class: "primary go" });
    this.context = h("p.context", { hidden: true });
    this.element = h(
      "div.ask",
      {},
      h("div.ask-row", {}, this.prompt, this.examples, this.model, this.settings, this.go),
      this.context,
    );
    this.draw();
  }

  /** Throws an error that names the field at fault. */
  read() {
    return settingsFrom(this.values, this.choices);
  }

  /** @param {Json} settings */
  fill(settings) {
    this.values = formFrom(settings, this.choices);
    this.draw();
  }

  /** @param {Partial<import("./settings.js").Form>} values */
  change(values) {
    Object.assign(this.values, values);
    this.draw();
  }

  /** @param {boolean} running */
  setRunning(running) {
    this.#running = running;
    setText(this.go, running ? "Stop" : "Race");
    this.go.classList.toggle("primary", !running);
  }

  draw() {
    const model = modelNamed(this.choices, this.values.model);
    this.prompt.value = this.values.prompt;
    this.model.value = model.name;
    const prompts = Object.entries(model.examples).map(([name, prompt]) =>
      item(name, () => this.change({ prompt, history: [] }), shorten(prompt, 64)),
    );
    setChildren(
      this.examples.panel,
      h("h4", {}, `Prompts for ${model.name}`),
      prompts,
      model.classroom &&
        item("New problem", this.actions.newProblem, "A fresh word problem of the kind that this model knows"),
      h("h4", {}, "Recorded races"),
      this.actions.recordings,
    );
    setChildren(
      this.settings.panel,
      h("p.muted", {}, model.about),
      this.#laneFields(model),
      this.#numberFields(model),
      this.#promptFields(),
    );
    this.#drawContext();
  }

  /** Says what goes to the model beside the prompt, since the fields for it are out of sight. */
  #drawContext() {
    const { raw, system, history } = this.values;
    const parts = [
      system.trim() && "a system prompt",
      history.length && count(history.length, "earlier message"),
    ].filter(Boolean);
    this.context.hidden = !raw && !parts.length;
    setChildren(
      this.context,
      raw
        ? "Raw text: the model continues the prompt, with no chat template."
        : `The model also gets ${parts.join(" and ")}.`,
      !raw && history.length > 0 && button("Start a new conversation", () => this.change({ history: [] })),
    );
  }

  /** @param {import("./settings.js").ModelChoice} model */
  #laneFields(model) {
    const { values } = this;
    const rows = model.schedules.map(({ name, title, tagline, width, maxWidth }) => {
      const include = checkbox(title, values.lanes.includes(name), (checked) => {
        values.lanes = checked ? [...values.lanes, name] : values.lanes.filter((lane) => lane !== name);
      });
      const widths = h("input", {
        type: "text",
        value: values.widths[name],
        placeholder: width,
        "aria-label": `${title} width`,
        title: `1 to ${maxWidth}`,
      });
      widths.addEventListener("input", () => {
        values.widths[name] = widths.value;
      });
      return [include, h("small", {}, tagline), width === null ? h("span") : widths];
    });
    return [
      h("h4", {}, explained("Lanes, and the {W} of each. Type 2, 4, 8 to race several widths.")),
      h("div.lane-fields", {}, rows),
    ];
  }

  /** @param {import("./settings.js").ModelChoice} model */
  #numberFields(model) {
    const { values } = this;
    const budgets = model.schedules
      .filter(({ maxRows }) => maxRows)
      .map(({ title, maxRows }) => `${title}: ${maxRows}`);
    const defaults = {
      max_new_tokens: this.choices.newTokens,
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
        value: values.numbers[key],
        placeholder: defaults[key],
      });
      input.addEventListener("input", () => {
        values.numbers[key] = input.value;
      });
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
        checkbox("Verify in order of confidence", values.byConfidence, (on) =>
          Object.assign(values, { byConfidence: on }),
        ),
      model.optionalAdapter &&
        checkbox("Use NVIDIA's LoRA on drafting rows", values.adapter, (on) => Object.assign(values, { adapter: on })),
    ];
  }

  #promptFields() {
    const system = h(
      "textarea",
      {
        rows: 2,
        "aria-label": "System prompt",
        placeholder: "System prompt (empty: the model's own)",
        disabled: this.values.raw,
      },
      this.values.system,
    );
    system.addEventListener("input", () => {
      this.values.system = system.value;
      this.#drawContext();
    });
    const raw = checkbox("Raw text, with no chat template", this.values.raw, (on) => {
      this.values.raw = on;
      system.disabled = on;
      this.#drawContext();
    });
    return [system, raw];
  }
}
