// What a student sees of an assignment: a name, the questions, and a code to hand in. It never shows an answer.
import { copyText } from "../bridge/navigation.js";
import { shorten } from "../lib/format.js";
import { codeOf, LONGEST_NAME, seedOf, tidyName } from "../questions/codes.js";
import { QuestionBank } from "../questions/dealing.js";
import { button, field, Status } from "../ui/controls.js";
import { h, setChildren } from "../ui/dom.js";
import { keep, kept } from "../ui/memory.js";
import { QuestionView } from "./question-view.js";

/** @typedef {{name: string, choices: (number | null)[], place: number}} Progress A place of -1 is the first screen. */

const NOT_KEPT = "This browser will not store your progress, so do not reload until you have your code.";

class Assignment {
  #status = new Status();
  #body = h("div.stack");
  #view = new QuestionView((option) => this.#choose(option));
  #next = button("Next", () => this.#goTo(this.progress.place + 1), { class: "primary" });

  /** @param {string} id @param {string} title @param {import("../questions/question.js").Question[]} questions */
  constructor(id, title, questions) {
    this.id = id;
    this.questions = questions;
    /** @type {Progress} */
    this.progress = kept(`assignment ${id}`, this.#fresh());
    this.element = h("section.card.homework.assignment", h("h2", title), this.#body, this.#status.element);
    this.#draw();
  }

  #fresh() {
    return { name: "", choices: this.questions.map(() => null), place: -1 };
  }

  /** @param {Partial<Progress>} changes */
  #change(changes) {
    this.progress = { ...this.progress, ...changes };
    this.#status.say(keep(`assignment ${this.id}`, this.progress) ? "" : NOT_KEPT);
  }

  /** @param {number} place */
  #goTo(place) {
    this.#change({ place });
    this.#draw();
    this.element.scrollIntoView({ block: "nearest" });
    this.#view.focus();
  }

  /** @param {number} option */
  #choose(option) {
    const { choices, place } = this.progress;
    this.#change({ choices: choices.with(place, option) });
    this.#showQuestion();
  }

  #showQuestion() {
    const { choices, place } = this.progress;
    this.#view.show({ question: this.questions[place], choice: choices[place] });
    this.#next.disabled = choices[place] === null;
  }

  #draw() {
    const { place } = this.progress;
    if (place < 0) return this.#drawName();
    if (place >= this.questions.length) return this.#drawCode();
    this.#showQuestion();
    setChildren(
      this.#body,
      h("p.muted", `Question ${place + 1} of ${this.questions.length}`),
      this.#view.element,
      h(
        "div.tools",
        button("Back", () => this.#goTo(place - 1)),
        this.#next,
      ),
    );
  }

  #drawName() {
    const name = h("input.wide", {
      type: "text",
      maxlength: LONGEST_NAME,
      autocomplete: "name",
      value: this.progress.name,
    });
    name.addEventListener("input", () => this.#change({ name: tidyName(name.value) }));
    /** @param {Event} event */
    const onsubmit = (event) => {
      event.preventDefault();
      if (this.progress.name) this.#goTo(0);
      else this.#status.fail("Type your name or your student number first.");
    };
    setChildren(
      this.#body,
      h(
        "p.narration",
        `There are ${this.questions.length} questions, each on a picture from a real race. At the end you get a code to hand in.`,
      ),
      h(
        "p",
        "Your answers stay in this browser, so you can stop and come back. If this is new to you, ",
        h("a", { href: "#lesson=tokens" }, "take the first eight steps of the tour"),
        " and then open this link again.",
      ),
      h("form.tools", { onsubmit }, field("Your name or number", name), h("button.primary", "Start")),
    );
  }

  #drawCode() {
    const { name, choices, place } = this.progress;
    const code = codeOf({ assignment: this.id, name, choices: choices.map(Number) });
    const startAgain = () => {
      if (!confirm(`Forget the answers of ${name}? Their code still counts if it was handed in.`)) return;
      this.#change(this.#fresh());
      this.#draw();
    };
    setChildren(
      this.#body,
      h(
        "p.narration",
        "Hand in this code. It holds your answers, and the name “",
        h("b", { translate: "no" }, name),
        "”.",
      ),
      h("p.hand-in", { translate: "no" }, code),
      h(
        "p.muted",
        "Nothing has been sent anywhere. Paste the code where your lecturer asked for it. If you change an answer, hand in the new code.",
      ),
      h(
        "div.tools",
        button("Copy the code", () => copyText(code, this.#status, "your code"), { class: "primary" }),
        button("Back", () => this.#goTo(place - 1)),
        button("Start again as someone else", startAgain),
      ),
    );
  }
}

/** @param {Page} page @param {URLSearchParams} link */
export async function assignment(page, link) {
  const id = (link.get("assignment") ?? "").toUpperCase();
  const seed = seedOf(id);
  const bank = await QuestionBank.load(page);
  return new Assignment(id, shorten(link.get("title") || "Assignment", 80), bank.deal(seed)).element;
}
