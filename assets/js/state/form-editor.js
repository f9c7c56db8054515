// This holds the Race tab's form, with its thread and its Undo, and every action that edits them. It needs no DOM.
import { promptText } from "../trace/lane-index.js";
import { formFrom, modelNamed, papersWidths, restoredForm, settingsFrom, switchModel } from "./settings.js";
import { exchanges, followUp, holdsConversations, lastExchange } from "./thread.js";

/** @typedef {import("./settings.js").Form} Form */

/** Return every text in a form that a person may have typed. @param {Form} form */
const textsIn = ({ prompt, system, history }) => [prompt, system, ...history.map(({ content }) => content)];

/** An editor never changes its form in place, so a race can keep the form that it was asked with. */
export class FormEditor {
  /** These are the values that an action replaced, if the visitor had typed some. @type {Partial<Form> | null} */
  undoable = null;
  /** This rises whenever the form changes other than by typing, so that its fields must be drawn again. */
  refills = 0;
  /** This names the stored form's model, if the host no longer offers it. @type {string | null} */
  missingModel = null;
  #store;
  #onChange;

  /**
   * Start from the form that the browser stored.
   * @param {import("./settings.js").Choices} choices
   * @param {import("../ui/memory.js").WorkStore} store
   * @param {() => void} onChange
   */
  constructor(choices, store, onChange) {
    this.choices = choices;
    this.#store = store;
    this.#onChange = onChange;
    /** @type {Form} */
    this.form = restoredForm(store.form(), choices);
    this.undoable = store.notes().undoable ?? null;
    if (this.form.model !== this.model.name) {
      this.missingModel = this.form.model;
      this.form = { ...this.form, model: this.model.name };
    }
  }

  get model() {
    return modelNamed(this.choices, this.form.model);
  }

  /** Return the settings that are typed, or throw an error that names the field at fault. */
  settings() {
    return settingsFrom(this.form, this.choices);
  }

  /** Record a change that its field already shows. @param {Partial<Form>} changes */
  type(changes) {
    this.form = { ...this.form, ...changes };
    this.#store.keepForm(this.form);
    this.#onChange();
  }

  /** Change the model, and return sentences on what had to change with it. @param {string} name */
  chooseModel(name) {
    const form = structuredClone(this.form);
    const changes = switchModel(form, this.choices, name);
    this.#refill(form);
    return changes;
  }

  /** Fill in the paper's widths, and return a sentence on any that the model cannot draft. */
  usePapersWidths() {
    const { widths, note } = papersWidths(this.model);
    this.#refill({ ...this.form, widths: { ...this.form.widths, ...widths } });
    return note;
  }

  /** @param {string} prompt */
  useExample(prompt) {
    this.replace({ prompt });
  }

  /** Fill the whole form in from a link. @param {import("./settings.js").LinkedSettings} settings */
  fill(settings) {
    this.replace(formFrom(settings, this.choices));
  }

  /** Go back to the defaults, with nothing to undo. */
  reset() {
    this.undoable = null;
    this.#refill(formFrom({}, this.choices));
  }

  // The thread

  /**
   * Return whether a race's answer should join the thread. As in any chat it does, unless the visitor has ended the
   * conversation or started afresh while the race ran.
   * @param {Form} asked This is the form as it was when the race began.
   */
  expectsAnswerTo(asked) {
    const wasChat = asked.conversing && !asked.raw && holdsConversations(modelNamed(this.choices, asked.model));
    const startedAfresh = asked.history.length > 0 && this.form.history.length === 0;
    return wasChat && this.form.conversing && !startedAfresh;
  }

  /** Add a lane's question and answer to the thread. A prompt that was typed since stays. @param {LaneIndex} index */
  addExchange(index) {
    const { form } = this;
    const prompt = form.prompt === promptText(index.trace) ? "" : form.prompt;
    this.#refill({ ...form, prompt, history: [...form.history, ...lastExchange(index)] });
  }

  /**
   * Return the changes that would carry a conversation on from a lane's answer. An example is cleared out of the
   * prompt.
   * @param {LaneIndex} index
   * @param {boolean} askedHere This is true if the race was run from this form.
   */
  changesToFollowUp(index, askedHere) {
    const changes = followUp(index, this.form, askedHere);
    return this.#isExample(this.form.prompt) && !index.trace.raw ? { ...changes, prompt: "" } : changes;
  }

  /** @param {number} index It counts the thread's exchanges, each a question with its replies, from 0. */
  removeExchange(index) {
    this.replace({ history: exchanges(this.form.history).toSpliced(index, 1).flat() });
  }

  removeSystemPrompt() {
    this.replace({ system: "" });
  }

  startAfresh() {
    this.replace({ history: [] });
  }

  endConversation() {
    this.replace({ history: [], conversing: false });
  }

  // Undo

  /**
   * Change the form for the visitor. If that loses text that they typed, it can be undone.
   * @param {Partial<Form>} changes
   */
  replace(changes) {
    const before = this.form;
    const after = { ...before, ...changes };
    const remaining = new Set(textsIn(after));
    const losesTyping = textsIn(before).some((text) => text.trim() && !remaining.has(text) && !this.#isExample(text));
    if (losesTyping) this.undoable = Object.fromEntries(Object.entries(before).filter(([key]) => key in changes));
    this.#refill(after);
  }

  /** Bring back what was replaced. This can be undone too, so that nothing typed since is lost either. */
  undo() {
    const before = this.undoable;
    this.undoable = null;
    if (before) this.replace(before);
  }

  /** @param {string} text */
  #isExample(text) {
    return this.choices.models.some(({ examples }) => Object.values(examples).includes(text));
  }

  /** Set a form that the fields do not show yet. @param {Form} form */
  #refill(form) {
    this.refills++;
    this.type(form);
  }
}
