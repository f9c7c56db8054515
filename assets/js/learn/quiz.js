// The tour's quiz. It deals the same questions as an assignment, and explains each answer at once.
import { QuestionView } from "../homework/question-view.js";
import { KINDS_DEALT, QuestionBank } from "../questions/dealing.js";
import { byConcept, hasMastered, isRight, MASTERY } from "../questions/question.js";
import { button, once } from "../ui/controls.js";
import { h, setChildren, setText } from "../ui/dom.js";
import { recall, remember } from "../ui/memory.js";

const KEPT = "packed-ss quiz answers";

/** @param {{concept: string, right: boolean}[]} marks */
function advice(marks) {
  if (marks.length < MASTERY.of) return "";
  if (hasMastered(marks)) return `At least ${MASTERY.right} of your last ${MASTERY.of} are right: you have the idea.`;
  const missed = byConcept(marks.slice(-MASTERY.of)).filter(({ right, asked }) => right < asked);
  return `Not yet. Your last ${MASTERY.of} had mistakes in: ${missed.map(({ title }) => title).join(", ")}.`;
}

/** @param {import("./tab.js").Stage} stage */
export async function quiz({ page }) {
  const bank = await QuestionBank.load(page);
  /** This outlasts a visit to another step, and a reload. @type {{seed: number, marks: {concept: string, right: boolean}[]}} */
  const { seed, marks } = recall(KEPT) ?? { seed: Math.floor(Math.random() * 2 ** 30), marks: [] };
  const score = h("span.badge");
  const standing = h("b");
  const view = new QuestionView(answer);
  const another = button("Another", once(poseAnother), { class: "primary" });
  const current = () =>
    bank.deal(seed + Math.floor(marks.length / KINDS_DEALT.length))[marks.length % KINDS_DEALT.length];
  let question = current();

  /** @param {number | null} choice */
  function draw(choice) {
    view.show({ question, choice, isSolved: choice !== null });
    another.hidden = choice === null;
    setText(score, `Score: ${marks.filter(({ right }) => right).length} of ${marks.length}`);
    setChildren(standing, advice(marks));
  }

  function poseAnother() {
    question = current();
    draw(null);
    view.focus();
    view.element.scrollIntoView({ block: "nearest" });
  }

  /** @param {number} choice */
  function answer(choice) {
    marks.push({ concept: question.concept, right: isRight(question, choice) });
    remember(KEPT, { seed, marks });
    draw(choice);
    another.focus();
  }

  draw(null);
  const header = h("header", h("h3", "From the middle of a real answer"), score);
  return h("section.card.quiz", header, view.element, h("div.tools", another, standing));
}
