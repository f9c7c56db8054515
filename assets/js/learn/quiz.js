// Questions on the picture. They are drawn at random from real races, one of each kind in turn.
import { Staircase } from "../race/staircase.js";
import { LaneIndex } from "../trace/lane-index.js";
import { KINDS, questionsOf } from "../trace/questions.js";
import { button, once } from "../ui/controls.js";
import { h, quoted, setChildren, setText } from "../ui/dom.js";
import { recall, remember } from "../ui/memory.js";

const SCORE = "packed-ss quiz";
const ENOUGH = 5;
export const QUIZ_RECORDINGS = ["small", "opening"];

/** @param {Trace[]} traces */
export const quizQuestions = (traces) =>
  traces.flatMap((trace) => trace.lanes.flatMap((lane) => questionsOf(new LaneIndex(trace, lane))));

/** @param {import("./tab.js").Stage} stage */
export async function quiz({ page }) {
  const all = quizQuestions(await Promise.all(QUIZ_RECORDINGS.map(page.recording)));
  const kinds = Object.keys(KINDS).map((name) => all.filter(({ kind }) => kind === name));
  const ask = h("p.narration");
  const result = h("p.narration", { role: "status" });
  const score = h("span.badge");
  const number = h("input", { type: "number", "aria-label": "Your answer" });
  const picture = new Staircase({
    choose: ({ cell, row }) => !checked && question.isRight && check(question.isRight(cell, row)),
  });
  // One button serves for both, so that the keyboard never loses its place.
  const action = button(
    "",
    once(() => (checked ? pose() : checkNumber())),
    { class: "primary" },
  );
  let question = all[0];
  let checked = false;
  /** It outlasts a visit to another step, and a reload. @type {{right: number, asked: number}} */
  const tally = recall(SCORE) ?? { right: 0, asked: 0 };

  /** @param {import("../trace/stairs.js").Picture} shown @param {boolean} blind */
  function draw(shown, blind) {
    picture.reset();
    picture.show(shown, blind);
    picture.element.classList.toggle("asking", !checked && Boolean(question.isRight));
    number.hidden = Boolean(question.isRight);
    action.hidden = !checked && number.hidden;
    setText(action, checked ? "Another" : "Check");
    setText(score, `Score: ${tally.right} of ${tally.asked}`);
  }

  function pose() {
    const alike = kinds[tally.asked % kinds.length];
    question = alike[Math.floor(Math.random() * alike.length)];
    checked = false;
    number.value = "";
    setText(ask, question.ask);
    result.replaceChildren();
    draw(question.posed, question.blind);
    if (ask.isConnected) (question.isRight ? picture.element : number).focus();
  }

  function checkNumber() {
    if (number.value) check(number.valueAsNumber === Number(question.answer));
    else setText(result, "Type a number first.");
  }

  /** @param {boolean} isRight */
  function check(isRight) {
    checked = true;
    tally.asked++;
    if (isRight) tally.right++;
    remember(SCORE, tally);
    setChildren(
      result,
      h("b", quoted(isRight ? "✓ Right. " : `✗ Not quite: it is ${question.answer}. `)),
      quoted(question.why),
      isRight && tally.right === ENOUGH && h("b", ` That makes ${ENOUGH} right: you have the idea.`),
    );
    draw(question.solved, false);
    action.focus();
  }

  number.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || checked) return;
    event.preventDefault(); // or it would press “Another” too
    checkNumber();
  });
  pose();
  return h(
    "section.card.quiz",
    h("header", h("h3", "From the middle of a real answer"), score),
    ask,
    picture.element,
    h("div.tools", number, action),
    result,
  );
}
