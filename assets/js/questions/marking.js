// Marks all that a class has handed in: codes, wherever they stand in a text, and letters copied from printed sheets.
import { shorten } from "../lib/format.js";
import { range, sum } from "../lib/tools.js";
import { assignmentOf, CODE, readCode, seedOf, tidyName } from "./codes.js";
import { KINDS_DEALT } from "./dealing.js";
import { byConcept, isRight, LETTERS } from "./question.js";

/**
 * @typedef {import("./question.js").Question} Question
 * @typedef {{line: number, name: string, sheet: number, choices: (number | null)[]}} Entry Sheet 0 is the assignment itself.
 * @typedef {{line: number, cause: string}} Problem
 * @typedef {Entry & {score: number, concepts: ReturnType<typeof byConcept>}} Student
 */

/** A line from paper is a name, perhaps a sheet's number, a colon, and a letter or a dash for each question. */
const FROM_PAPER = /^(?<name>.+?)(?:,? +sheet +(?<sheet>\d{1,3}))? *: *(?<letters>[A-D -]{4,})$/i;

/** @param {string} code @param {number} line @param {string} assignment @returns {Entry | Problem} */
function fromCode(code, line, assignment) {
  const read = readCode(code);
  if (!read) return { line, cause: `The code ${shorten(code, 60)} is damaged. Ask for it again.` };
  if (read.assignment !== assignment)
    return { line, cause: `The code of “${read.name}” is for another assignment, ${read.assignment}.` };
  return { line, name: read.name, sheet: 0, choices: read.choices };
}

/** @param {string} text @param {number} line @returns {Entry | Problem} */
function fromOtherLine(text, line) {
  const found = FROM_PAPER.exec(text)?.groups;
  if (!found) return { line, cause: `There is no code in “${shorten(text, 80)}”.` };
  const name = tidyName(found.name);
  const letters = [...found.letters.replaceAll(" ", "").toUpperCase()];
  if (letters.length !== KINDS_DEALT.length)
    return {
      line,
      cause: `“${name}” has ${letters.length} answers, and a sheet has ${KINDS_DEALT.length}. Type a dash for a blank.`,
    };
  const choices = letters.map((letter) => (letter === "-" ? null : LETTERS.indexOf(letter)));
  return { line, name, sheet: Number(found.sheet ?? 0), choices };
}

/** Return what each line holds. A form's CSV needs no parsing, because a code is known by its look. @param {string} pasted @param {string} assignment */
function readAll(pasted, assignment) {
  const text = pasted.replace(/\r\n?/g, "\n");
  /** @type {(Entry | Problem)[]} */
  const found = [];
  const linesWithCodes = new Set();
  let [line, counted] = [1, 0];
  for (const match of text.matchAll(CODE)) {
    line += text.slice(counted, match.index).split("\n").length - 1;
    counted = match.index;
    for (const offset of range(match[0].split("\n").length)) linesWithCodes.add(line + offset);
    found.push(fromCode(match[0], line, assignment));
  }
  for (const [index, content] of text.split("\n").entries()) {
    if (linesWithCodes.has(index + 1) || !/[\p{L}\p{N}]/u.test(content)) continue;
    const read = fromOtherLine(content.trim(), index + 1);
    const isHeader = index === 0 && linesWithCodes.size > 0 && "cause" in read && !FROM_PAPER.test(content.trim());
    if (!isHeader) found.push(read);
  }
  return found.sort((a, b) => a.line - b.line);
}

/** @param {Entry} entry @param {Question[]} questions @returns {Student} */
function marked(entry, questions) {
  const marks = questions.map((question, place) => ({
    concept: question.concept,
    right: isRight(question, entry.choices[place]),
  }));
  const concepts = byConcept(marks);
  return { ...entry, concepts, score: sum(concepts.map(({ right }) => right)) };
}

/** @param {Student} earlier @param {Student} later @returns {Problem} */
function repeat(earlier, later) {
  const isSame = earlier.sheet === later.sheet && earlier.choices.join() === later.choices.join();
  const difference = isSame
    ? "with the same answers, and is counted once."
    : `with other answers. That one counts, and not this one, which has ${earlier.score} right. If they are two people, ask one to add a number to their name.`;
  return { line: earlier.line, cause: `“${earlier.name}” comes again on line ${later.line}, ${difference}` };
}

/** @param {string} pasted @param {string} secret @param {import("./dealing.js").QuestionBank} bank */
export function markClass(pasted, secret, bank) {
  /** @type {Map<number, Question[]>} */
  const hands = new Map();
  /** @type {Map<string, Student>} */
  const byName = new Map();
  /** @type {Problem[]} */
  const problems = [];
  for (const entry of readAll(pasted, assignmentOf(secret))) {
    if ("cause" in entry) {
      problems.push(entry);
      continue;
    }
    const questions = hands.get(entry.sheet) ?? bank.deal(seedOf(assignmentOf(secret, entry.sheet)));
    hands.set(entry.sheet, questions);
    const student = marked(entry, questions);
    const earlier = byName.get(student.name.toLowerCase());
    if (earlier) problems.push(repeat(earlier, student));
    byName.set(student.name.toLowerCase(), student);
  }
  const students = [...byName.values()].sort((a, b) => a.name.localeCompare(b.name, "en", { numeric: true }));
  return { students, problems: problems.sort((a, b) => a.line - b.line) };
}

/** Return the questions that anyone got wrong, the most missed first, with how many chose each option. @param {Question[]} questions @param {Student[]} students */
export function commonestMistakes(questions, students) {
  const alike = students.filter(({ sheet }) => sheet === 0);
  const tallies = questions.map((question, place) => {
    const votes = question.options.map((_, option) => alike.filter(({ choices }) => choices[place] === option).length);
    return { question, place, votes, wrong: alike.length - votes[question.key], of: alike.length };
  });
  return tallies.filter(({ wrong }) => wrong).sort((a, b) => b.wrong - a.wrong);
}

/** @param {Student[]} students */
export const gradebook = (students) =>
  students.map(({ name, score, concepts, line }) => ({
    Student: name,
    Score: score,
    "Out of": KINDS_DEALT.length,
    ...Object.fromEntries(concepts.map(({ title, right }) => [title, right])),
    "Line handed in": line,
  }));
