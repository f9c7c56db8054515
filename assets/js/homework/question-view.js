// One question on the page. It is answered on its picture, or with the buttons under it.
import { count } from "../lib/format.js";
import { isRight, LETTERS } from "../questions/question.js";
import { button } from "../ui/controls.js";
import { h, quoted, setChildren, svg } from "../ui/dom.js";
import { captionOf, drawQuestion } from "./question-drawing.js";

/**
 * @typedef {import("../questions/question.js").Question} Question
 *
 * @typedef {object} Shown
 * @property {Question} question
 * @property {number | null} [choice]
 * @property {boolean} [isSolved] Whether the answer is on show.
 * @property {number[]} [votes] How many students chose each option.
 */

const SMALLEST_TYPE = 11; // This is in the drawing's own units.
const PHONE = 480;

export class QuestionView {
  #ask = h("p.narration", { tabindex: -1 });
  #figure = h("div.question-figure", { translate: "no" });
  #caption = h("p.muted");
  #options = h("div.options", { role: "group", "aria-label": "Your answer" });
  #result = h("p.narration.outcome-line", { role: "status" });
  /** @type {Shown | null} */
  #shown = null;
  #width = 0;

  /** @param {(option: number) => void} choose */
  constructor(choose = () => {}) {
    const picture = h("div.picture-side", this.#figure, this.#caption);
    this.element = h("div.question", this.#ask, picture, this.#options, this.#result);
    this.element.addEventListener("click", ({ target }) => {
      const option = target instanceof Element && target.closest("[data-option]")?.getAttribute("data-option");
      if (option && !this.#shown?.isSolved) choose(Number(option));
    });
    new ResizeObserver(([{ contentRect }]) => {
      if (contentRect.width === this.#width) return;
      this.#width = contentRect.width;
      this.#drawFigure();
    }).observe(this.#figure);
  }

  focus() {
    this.#ask.focus({ preventScroll: true });
  }

  /** @param {Shown} shown */
  show(shown) {
    const { question, isSolved, votes } = shown;
    // The buttons stay while only the choice changes, so that the keyboard keeps its place.
    if (question !== this.#shown?.question || votes) this.#drawOptions(shown);
    this.#shown = shown;
    this.element.dataset.kind = question.kind;
    this.element.dataset.figure = question.figure.type;
    this.element.classList.toggle("solved", Boolean(isSolved));
    setChildren(this.#ask, question.ask);
    setChildren(this.#caption, captionOf(question));
    setChildren(this.#result, isSolved && [h("b", this.#verdict(shown)), quoted(question.why)]);
    this.#drawFigure();
  }

  /** @param {Shown} shown */
  #verdict({ question, choice }) {
    if (isRight(question, choice)) return "✓ Right. ";
    return `${typeof choice === "number" ? "✗ Not quite: it" : "It"} is ${LETTERS[question.key]}. `;
  }

  /** @param {Shown} shown */
  #drawOptions({ question, votes }) {
    const buttons = question.options.map(({ text }, option) => {
      const tally = votes && h("span.votes", count(votes[option], "student"));
      return button([h("b", LETTERS[option]), h("span", quoted(text)), tally], () => {}, { "data-option": option });
    });
    setChildren(this.#options, buttons);
  }

  #drawFigure() {
    if (!this.#shown) return;
    const { question, choice, isSolved, votes } = this.#shown;
    if (this.#width) {
      // The drawing's type follows the page's, and is larger where there is space for it.
      const type = Number.parseFloat(getComputedStyle(this.#figure).fontSize);
      const scale = this.#width < PHONE ? 1 : type / SMALLEST_TYPE;
      const { width, height, content } = drawQuestion(question, this.#width / scale, isSolved);
      const size = { viewBox: `0 0 ${width} ${height}`, width: scale * width, height: scale * height };
      setChildren(this.#figure, svg("svg", { class: "drawing", ...size }, content));
    }
    const wrongVotes = votes?.map((number, option) => (isRight(question, option) ? 0 : number));
    const marked = wrongVotes ? wrongVotes.indexOf(Math.max(...wrongVotes)) : choice;
    for (const element of this.element.querySelectorAll("[data-option]")) {
      const option = Number(element.getAttribute("data-option"));
      element.classList.toggle("chosen", option === marked);
      element.classList.toggle("correct", Boolean(isSolved) && isRight(question, option));
      if (element instanceof HTMLButtonElement) element.ariaPressed = String(option === choice);
    }
  }
}
