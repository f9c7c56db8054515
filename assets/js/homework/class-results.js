// What a lecturer sees of a class: each concept, the commonest mistakes on their pictures, and each student.
import { csv } from "../lib/csv.js";
import { count, fixed, percent } from "../lib/format.js";
import { sum } from "../lib/tools.js";
import { commonestMistakes, gradebook } from "../questions/marking.js";
import { CONCEPTS, LETTERS } from "../questions/question.js";
import { button, table } from "../ui/controls.js";
import { h, quoted } from "../ui/dom.js";
import { download } from "../ui/files.js";
import { QuestionView } from "./question-view.js";

/** @typedef {import("../questions/marking.js").Student} Student */

const MISTAKES_OPEN = 3;
const PROBLEMS_LISTED = 200;

/** @param {import("../questions/marking.js").Problem[]} problems */
function problemList(problems) {
  const items = problems.slice(0, PROBLEMS_LISTED).map(({ line, cause }) => h("li", quoted(`Line ${line}: ${cause}`)));
  const more = problems.length > items.length && h("li", `There are ${problems.length - items.length} more.`);
  const summary = h("summary", `${count(problems.length, "entry was", "entries were")} not counted`);
  return h("details.not-counted", { open: true }, summary, h("ul", { tabindex: 0 }, items, more));
}

/** @param {Student[]} students */
function conceptBars(students) {
  const bars = Object.values(CONCEPTS).map((title, place) => {
    const own = students.map(({ concepts }) => concepts[place]);
    const share = sum(own.map(({ right }) => right)) / sum(own.map(({ asked }) => asked));
    return [h("dt", title), h("dd", h("span.bar", { style: `--share:${share}` }, `${percent(share)} right`))];
  });
  return h("dl.card.concepts", bars);
}

/** @param {ReturnType<typeof commonestMistakes>[number]} mistake @param {number} rank */
function mistakeCard({ question, place, votes, wrong, of }, rank) {
  const view = new QuestionView();
  view.show({ question, votes, isSolved: true });
  const most = Math.max(...votes.filter((_, option) => option !== question.key));
  const favourite = votes.findIndex((number, option) => number === most && option !== question.key);
  const summary = `Question ${place + 1}, ${CONCEPTS[question.concept]}: ${wrong} of ${of} wrong, and ${most} of those chose ${LETTERS[favourite]}`;
  return h("details.mistake", { open: rank < MISTAKES_OPEN }, h("summary", summary), view.element);
}

/** @param {Student[]} students */
function studentTable(students) {
  const rows = students.map(({ name, score, concepts }) => [
    h("span", { translate: "no" }, name),
    String(score),
    ...concepts.map(({ right, asked }) => h("span.bar", { style: `--share:${right / asked}` }, `${right} of ${asked}`)),
  ]);
  return table(["Student", "Score", ...Object.values(CONCEPTS)], rows);
}

/**
 * @param {ReturnType<typeof import("../questions/marking.js").markClass>} marked
 * @param {import("../questions/question.js").Question[]} questions
 */
export function classResults({ students, problems }, questions) {
  const notCounted = problems.length > 0 && problemList(problems);
  if (!students.length) return [h("p.narration", "No code of this assignment was found."), notCounted];
  const mean = fixed(sum(students.map(({ score }) => score)) / students.length, 1);
  const mistakes = commonestMistakes(questions, students);
  const save = () => download("gradebook.csv", csv(gradebook(students)), "text/csv");
  return [
    h(
      "header",
      h(
        "p.narration",
        `${count(students.length, "student")} counted, with ${mean} of ${questions.length} right on average. Guessing gets ${questions.length / LETTERS.length}.`,
      ),
      button("Save gradebook.csv", save, { class: "primary" }),
    ),
    notCounted,
    conceptBars(students),
    mistakes.length > 0 && [h("h3", "The commonest mistakes"), mistakes.map(mistakeCard)],
    h("h3", "Each student"),
    studentTable(students),
  ];
}
