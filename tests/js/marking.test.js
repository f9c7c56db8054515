// What students hand in comes back whole, however it travelled, and what does not is named.
import assert from "node:assert/strict";
import { test } from "node:test";
import { csv } from "../../assets/js/lib/csv.js";
import { range } from "../../assets/js/lib/tools.js";
import { assignmentOf, codeOf, readCode, seedOf } from "../../assets/js/questions/codes.js";
import { QuestionBank } from "../../assets/js/questions/dealing.js";
import { commonestMistakes, gradebook, markClass } from "../../assets/js/questions/marking.js";
import { LETTERS } from "../../assets/js/questions/question.js";
import { Dice } from "../../assets/js/questions/random.js";
import { recording } from "./recordings.js";

const SECRET = "7K2MX9QA";
const bank = new QuestionBank(recording("questions-1"));
const assignment = assignmentOf(SECRET);
const questions = bank.deal(seedOf(assignment));
const key = questions.map((question) => question.key);
const wrongAt = (...places) => key.map((right, place) => (places.includes(place) ? (right + 1) % 4 : right));
const code = (name, choices = key) => codeOf({ assignment, name, choices });
const mark = (text) => markClass(text, SECRET, bank);
const scores = ({ students }) => students.map(({ name, score }) => [name, score]);

test("a code gives back any name and any answers, and no slip of one character passes for another code", () => {
  const dice = new Dice(1);
  for (const length of range(60)) {
    const name = range(1 + length)
      .map(() => dice.pick([..."aZ7é李😀'=,\"-"]))
      .join("");
    const handIn = { assignment, name, choices: key.map(() => dice.below(4)) };
    const written = codeOf(handIn);
    assert.deepEqual(readCode(written), handIn);
    const place = 4 + dice.below(written.length - 4);
    const slipped = written.slice(0, place) + (written[place] === "7" ? "8" : "7") + written.slice(place + 1);
    assert.equal(readCode(slipped), null);
    assert.equal(readCode(written.slice(0, -1)), null);
  }
});

test("a code that was handed out still reads, and is short", () => {
  assert.deepEqual(readCode("PSS-1N0XAM-NRPP85-J6282C-DXV6AV-31CDJG-FB4H"), {
    assignment,
    name: "Ada Lovelace",
    choices: key,
  });
  assert.ok(code("20261234").length <= 36);
});

test("codes are found in a form's CSV, in mail and as they are retyped", () => {
  const [ada, bo, cy, di] = [code("Ada"), code("Bo", wrongAt(0)), code("Cy", wrongAt(6, 7)), code("Di")];
  const text = [
    '\ufeff"Timestamp";"Email";"Your code"',
    `"2027/01/01 9:00";"a@example.org";"${ada}"`,
    `Hello, here it is: ${bo.toLowerCase().replaceAll("0", "o").replaceAll("-", "–")}. Thanks`,
    cy.replace(/-(?=\w+$)/, "-\r\n"),
    ",,",
    `\t${di} `,
  ].join("\r\n");
  const marked = mark(text);
  assert.deepEqual(scores(marked), [
    ["Ada", 10],
    ["Bo", 9],
    ["Cy", 8],
    ["Di", 10],
  ]);
  assert.deepEqual(marked.problems, []);
  assert.deepEqual(
    marked.students[2].concepts.map(({ right }) => right),
    [2, 2, 2, 0, 2],
  );
});

test("damaged codes, repeats and another assignment's codes are named, and the rest are counted", () => {
  const other = codeOf({ assignment: assignmentOf("00000000"), name: "Eve", choices: key });
  const lines = [
    code("Ada"),
    code("Bo").replace(/\w+$/, ""),
    code("Ada"),
    other,
    code("Cy", wrongAt(1, 2)),
    code("cy"),
    "I lost mine",
  ];
  const marked = mark(lines.join("\n"));
  assert.deepEqual(scores(marked), [
    ["Ada", 10],
    ["cy", 10],
  ]);
  const causes = [
    /Ada.*line 3.*counted once/,
    /damaged/,
    /Eve.*another assignment/,
    /Cy.*line 6.*8 right/,
    /no code in “I lost mine”/,
  ];
  assert.deepEqual(
    marked.problems.map(({ line }) => line),
    [1, 2, 4, 5, 7],
  );
  for (const [place, cause] of causes.entries()) assert.match(marked.problems[place].cause, cause);
});

test("letters copied from paper go through the same marker, each against its own sheet", () => {
  const letters = (hand) => hand.map((question) => LETTERS[question.key]).join("");
  const own = letters(bank.deal(seedOf(assignmentOf(SECRET, 17))));
  const marked = mark(
    `Ada: -${letters(questions).slice(1).toLowerCase()}\nBo, sheet 17: ${own.slice(0, 5)} ${own.slice(5)}\nCy: ABCD`,
  );
  assert.deepEqual(scores(marked), [
    ["Ada", 9],
    ["Bo", 10],
  ]);
  assert.match(marked.problems[0].cause, /Cy.*4 answers/);
});

test("the commonest mistake of 120 comes first, and the gradebook keeps names as text", () => {
  const codes = range(120).map((student) => code(`=SUM(${student})`, wrongAt(student % 3 ? 4 : 8)));
  const { students } = mark(codes.join("\n"));
  const mistakes = commonestMistakes(questions, students);
  assert.deepEqual(
    mistakes.map(({ place, wrong }) => [place, wrong]),
    [
      [4, 80],
      [8, 40],
    ],
  );
  assert.equal(mistakes[0].votes[wrongAt(4)[4]], 80);
  assert.equal(csv(gradebook(students)).split("\r\n")[1], `"'=SUM(0)",9,10,2,2,2,2,1,1`);
});

test("a link that is cut, or from a newer release, is refused", () => {
  assert.throws(() => seedOf(assignment.slice(0, -1)), /incomplete/);
  assert.throws(() => seedOf(`2${assignment.slice(1)}`), /newer release/);
});
