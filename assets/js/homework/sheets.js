// Printable sheets of an assignment's questions, and their keys in a file of their own.
import { assignmentOf, seedOf } from "../questions/codes.js";
import { LETTERS } from "../questions/question.js";
import { h, quoted } from "../ui/dom.js";
import { selfContained } from "../ui/files.js";
import { drawQuestion } from "./question-drawing.js";

/**
 * @typedef {import("../questions/question.js").Question} Question
 * @typedef {{title: string, secret: string, numbers: number[], bank: import("../questions/dealing.js").QuestionBank}} Sheets
 *   Sheet 0 has the questions of the assignment's link, and every other number has its own.
 */

const PICTURE_WIDTH = 760;
/** Pictures are printed a little smaller than on screen, so that a sheet takes fewer pages. */
const PRINT_SCALE = 0.85;
const STYLE = `
  body { font: 10pt/1.3 system-ui, sans-serif; max-width: 52em; margin: 1em auto; color: #000; }
  h1 { font-size: 15pt; margin: 0 0 0.6em; } p { margin: 0.4em 0; } li { margin: 0 0 0.8em; break-inside: avoid; }
  li svg { display: block; max-width: 100%; height: auto; margin: 0.2em 0; } text { white-space: pre; }
  [data-figure="mask"] svg { float: right; margin-left: 1em; } li::after { content: ""; display: block; clear: both; }
  .options > span { display: inline-block; margin-right: 1.6em; } [data-figure="mask"] .options > span { display: block; margin: 0.4em 0; }
  .name { margin: 1em 0; } td, th { border: 1px solid; width: 2.2em; height: 1.8em; } table { border-collapse: collapse; }
  .sheet + .sheet { break-before: page; }`;
const HOW_TO_READ =
  "Each picture is from a real race. Its columns are positions in the answer, and a dot (·) is a space. A mask's " +
  "columns are the same tokens as its rows. Write one letter for each question in the boxes above.";

/** @param {string} title @param {Child} content */
function asFile(title, content) {
  const head = h("head", h("meta", { charset: "utf-8" }), h("title", title), h("style", STYLE));
  return `<!doctype html>${h("html", { lang: "en" }, head, h("body", content)).outerHTML}`;
}

/** @param {Sheets} sheets */
function dealt({ title, secret, numbers, bank }) {
  return numbers.map((number) => ({
    heading: number ? `${title}, sheet ${number}` : title,
    questions: bank.deal(seedOf(assignmentOf(secret, number))),
  }));
}

/** @param {Question} question */
function printed(question) {
  const drawing = drawQuestion(question, PICTURE_WIDTH);
  const picture = selfContained(drawing);
  picture.setAttribute("width", String(PRINT_SCALE * drawing.width));
  picture.setAttribute("height", String(PRINT_SCALE * drawing.height));
  const options = question.options.map(({ text }, option) => h("span", h("b", LETTERS[option]), " ", quoted(text)));
  const isMask = question.figure.type === "mask";
  const parts = isMask ? [picture, question.ask] : [question.ask, picture];
  return h("li", { "data-kind": question.kind, "data-figure": question.figure.type }, parts, h("div.options", options));
}

/** Drawing many sheets takes a while, so this reports its progress between them. @param {Sheets} sheets @param {(fraction: number) => void} report */
export async function sheetsFile(sheets, report) {
  const pages = [];
  for (const { heading, questions } of dealt(sheets)) {
    const numbers = h(
      "tr",
      questions.map((_, place) => h("th", String(place + 1))),
    );
    const boxes = h(
      "table",
      numbers,
      h(
        "tr",
        questions.map(() => h("td")),
      ),
    );
    const name = h("p.name", `Name or number: ${"_".repeat(48)}`);
    pages.push(
      h("section.sheet", h("h1", heading), name, boxes, h("p", HOW_TO_READ), h("ol.questions", questions.map(printed))),
    );
    report(pages.length / sheets.numbers.length);
    await new Promise((resolve) => setTimeout(resolve));
  }
  return asFile(sheets.title, pages);
}

/** @param {Sheets} sheets */
export function keysFile(sheets) {
  const keys = dealt(sheets).map(({ heading, questions }) => {
    const answers = questions.map(({ key, options, why }) =>
      h("li", h("b", LETTERS[key]), quoted(`: ${options[key].text.replace(/\.$/, "")}. ${why}`)),
    );
    return h(
      "section.answers",
      h("h1", `Key to ${heading}: ${questions.map(({ key }) => LETTERS[key]).join("")}`),
      h("ol", answers),
    );
  });
  return asFile(`Key to ${sheets.title}`, keys);
}
