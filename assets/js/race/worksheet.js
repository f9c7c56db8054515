// Printable sheets of questions on the picture, another for each student, with the keys in a file of their own.
import { shorten } from "../lib/format.js";
import { range } from "../lib/tools.js";
import { promptText } from "../trace/lane-index.js";
import { questionsOf } from "../trace/questions.js";
import { h, quoted, svg } from "../ui/dom.js";
import { selfContained } from "../ui/files.js";
import { drawPicture } from "./picture-drawing.js";

/** @typedef {import("../trace/questions.js").Question} Question */

export const QUESTIONS = 6;
const ROOM = 780; // a wider question goes on in a second line
const STYLE = `
  body { font: 11pt/1.4 system-ui, sans-serif; max-width: 46em; margin: 1em auto; color: #000; }
  h1 { font-size: 16pt; } li { margin: 0 0 1.2em; break-inside: avoid; } li svg { display: block; max-width: 100%; margin: 0.4em 0; }
  text { white-space: pre; } .sheet + .sheet { break-before: page; }`;
const HOW_TO_READ =
  "Columns are positions in the answer, and calls go down the page. ✓ marks an accepted guess, ✗ a rejected one, " +
  "≠ the verifier's correction and + its bonus. A dot (·) is a space. To choose a token, circle it.";

/** Numbers from 0 to 1 that a seed fixes. @param {number} seed */
function randomFrom(seed) {
  let count = Math.imul(seed, 0x9e3779b1);
  return () => {
    let bits = ++count;
    for (const factor of [0x7feb352d, 0x846ca68b]) bits = Math.imul(bits ^ (bits >>> 16), factor);
    return ((bits ^ (bits >>> 16)) >>> 0) / 2 ** 32;
  };
}

/** One sheet's questions. Every lane gets one, and each is of a kind that the sheet has least of. @param {Question[][]} byLane @param {number} seed */
function dealt(byLane, seed) {
  const random = randomFrom(seed);
  /** @type {Question[]} */
  const hand = [];
  for (const turn of range(Math.max(QUESTIONS, byLane.length))) {
    const left = byLane[turn % byLane.length].filter((question) => !hand.includes(question));
    const kinds = [...Map.groupBy(left, ({ kind }) => kind)].map(([kind, questions]) => {
      // A kind that few lanes have goes first, or it might never come up.
      const lanes = byLane.filter((own) => own.some((question) => question.kind === kind)).length;
      return { questions, rank: 100 * hand.filter((question) => question.kind === kind).length + lanes + random() };
    });
    const [{ questions } = { questions: [] }] = kinds.sort((a, b) => a.rank - b.rank);
    if (questions.length) hand.push(questions[Math.floor(random() * questions.length)]);
  }
  return hand;
}

/** @param {string} title @param {Child} content */
function asFile(title, content) {
  const head = h("head", h("meta", { charset: "utf-8" }), h("title", title), h("style", STYLE));
  return `<!doctype html>${h("html", { lang: "en" }, head, h("body", content)).outerHTML}`;
}

/** Each question is drawn once, however many sheets have it. @param {Question[]} questions */
function drawOnce(questions) {
  const figures = new Map(
    questions.map((question, number) => {
      const { width, height, content } = drawPicture(question.posed, { width: ROOM, blind: question.blind });
      const drawn = svg("g", { id: `picture-${number}` }, [...selfContained({ width, height, content }).children]);
      return [question, { drawn, width, height }];
    }),
  );
  const drawings = [...figures.values()].map(({ drawn }) => drawn);
  /** @param {Question} question */
  function use(question) {
    const { drawn, width = 0, height = 0 } = figures.get(question) ?? {};
    return svg("svg", { viewBox: `0 0 ${width} ${height}`, width }, svg("use", { href: `#${drawn?.id}` }));
  }
  return { store: svg("svg", { width: 0, height: 0, style: "position: absolute" }, svg("defs", drawings)), use };
}

/**
 * Two HTML files: a sheet for each student, and the keys. A sheet's number is its seed, and they count up from `first`.
 * @param {LaneIndex[]} lanes
 * @param {number} first
 * @param {number} students
 */
export function worksheets(lanes, first, students) {
  const byLane = lanes.map(questionsOf).filter((own) => own.length);
  if (!byLane.length) {
    const drafts = lanes.some(({ lane }) => lane.kind === "speculative");
    const cause = drafts ? "its answer is too short, or its drafts too long to print" : "no lane of it checks a draft";
    throw new Error(`This race has nothing to ask about: ${cause}.`);
  }
  const { trace } = lanes[0];
  const sets = range(students).map((student) => ({ seed: first + student, questions: dealt(byLane, first + student) }));
  const { store, use } = drawOnce([...new Set(sets.flatMap(({ questions }) => questions))]);
  const source = `These are real calls of the model “${trace.model.name}”, asked “${shorten(promptText(trace), 200)}”`;
  /** @param {Question} question */
  const posed = (question) =>
    h("li", { "data-kind": question.kind }, question.ask, use(question), !question.isRight && "Answer: __________");
  /** @param {Question} question */
  const solved = ({ answer, why }) => h("li", h("b", quoted(`${answer}. `)), quoted(why));
  const sheets = sets.map(({ seed, questions }) =>
    h(
      "section.sheet",
      h("h1", `One call ahead: sheet ${seed}`),
      h("p", quoted(source)),
      h("p", HOW_TO_READ),
      h("ol.questions", questions.map(posed)),
    ),
  );
  const keys = sets.map(({ seed, questions }) =>
    h("section.answers", h("h1", `Key to sheet ${seed}`), h("ol", questions.map(solved))),
  );
  return {
    sheets: asFile("One call ahead", [store, sheets]),
    keys: asFile("Keys", keys),
    questions: byLane.flat().length,
  };
}
