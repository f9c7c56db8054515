// The guided tour: for each step a few sentences, one live figure and one thing to try.
import { costModel, fitLine } from "./cost-model.js";
import { h, slider } from "./dom.js";
import { fitFigure } from "./lab-cost.js";
import { masksLab } from "./lab-masks.js";
import { byHand } from "./lesson-by-hand.js";
import { samplingLesson } from "./lesson-sampling.js";
import { Plot } from "./plot.js";
import { count, fixed } from "./words.js";

function cheapRows() {
  const points = costModel.paperPoints;
  const { tau, delta } = fitLine(points);
  const [plot, story] = [new Plot("What one call costs: Nemotron 8B on an A100, as the paper's authors measured it", "result"), h("p.narration")];
  function show(rows) {
    const together = tau + delta * rows;
    story.textContent = `By the dashed line, ${count(rows, "row")} in one call take ${fixed(together, 0)} ms. One row at a time would take ${fixed(rows * (tau + delta), 0)} ms, which is ${fixed((rows * (tau + delta)) / together, 1)} times as long.`;
    plot.draw((colour) => fitFigure(points, "measured", colour, rows));
  }
  show(8);
  return h("section.card.stack", {}, h("div.tools", {}, slider("Rows in one call", { min: 2, max: 272, value: 8 }, show)), story, plot.element);
}

export const LESSONS = [
  {
    title: "Why plain decoding is slow",
    text: [
      "A language model writes one token, reads it back, and writes the next. Each token takes one call: one trip through the whole network. Calls are counted as {NFE}.",
      "Most of a call is spent fetching billions of weights from memory. Once they are fetched, working on 32 positions, or {rows}, takes hardly longer than working on one. So if we could guess the next tokens, one call could check them all almost for free.",
    ],
    task: "Drag the slider to 32 rows, and compare one call with 32 calls. Then go further, and find where rows stop being nearly free.",
    figure: cheapRows,
  },
  {
    title: "Draft, verify, correct, bonus",
    text: [
      "A drafter guesses the next {W} tokens at once. Then one call to the verifier, which is just the ordinary model, says what it would have written at each of those positions.",
      "Guesses are accepted up to the first mismatch. There the verifier's own token goes in as a correction, and the rest is thrown away. If every guess matches, the verifier has already predicted one more token: a bonus. Either way, the text is exactly what plain decoding would write. This two-call loop is Linear-SS.",
    ],
    task: "Press → to make one call at a time. Find an iteration that ends in a bonus, and one that ends in a correction.",
    figure: ({ race }) => race("lecture", ["lanes", "inspector"], { only: ["ar", "linear"], clock: "calls", speed: "call", atCall: 3 }),
  },
  {
    title: "One network, two attention masks",
    text: [
      "In self-speculative decoding the drafter is not a second model. It is the same network, given blank [M] tokens to fill in. An attention mask, which says what each {row} may read, decides the role.",
      "Verifier rows read only what comes before them, which makes a triangle. Drafting rows read their whole block, which makes a square. Packed-SS puts both shapes in one call, and keeps them from seeing each other.",
    ],
    task: "Hover a proposal row of Packed-SS. Can it read any of the draft that is being verified?",
    figure: ({ server }) => masksLab(server, ["linear", "packed"]),
  },
  {
    title: "Where drafting happens",
    text: [
      "Linear-SS cannot draft until it knows where verification stopped, so half of its calls add no tokens. Quadratic-SS does not wait: it drafts for every place where verification might stop, which takes about {W} × {W} {rows}.",
      "Packed-SS does not wait either, but drafts only once, from the text as it stood before this call. That is drafting one call ahead. The draft is a little stale, and the call needs only about 2 × {W} rows.",
    ],
    task: "Press play. Each outlined box is one call, with the tokens that it added beneath. Which schedule has calls that add nothing? Which has the tallest?",
    figure: ({ race }) => race("lecture", ["timeline"], { only: ["linear", "quadratic", "packed"], clock: "calls", speed: "call", atCall: 5 }),
  },
  {
    title: "One iteration, by hand",
    text: [
      "This is the paper's Figure 2. One call verifies the old draft {D} and makes a new proposal {Z}, for the same positions. If {h} draft tokens match, the text advances by {A} = {h} + 1.",
      "The first {A} tokens of the proposal are for positions that have just been settled, so they are discarded. What remains is the next draft. The further one call gets, the less draft it leaves for the next.",
    ],
    task: "Change draft token 2 to “on”, and watch {h}, {A} and the next draft. Notice that the proposal never changes: it cannot see the draft.",
    figure: byHand,
  },
  {
    title: "An old draft costs speed, never correctness",
    text: [
      "With greedy decoding this is easy to see: only tokens that the verifier would have chosen get in. With sampling, a draft token drawn with probability {q} is accepted with chance min(1, {p}/{q}). If it fails, the correction is drawn from the residual: the part of {p} that exceeds {q}.",
      "The two routes add up to exactly {p}, however stale {q} is. There is one condition: {q} must be the distribution that the token was really drawn from. So Packed-SS stores it with the draft, and does not use the newer one that it has just computed.",
    ],
    task: "Draw one token a few times, then 2,000. Switch to a fresher draft: the pass rate changes, and the middle histogram still settles on the target.",
    figure: samplingLesson,
  },
  {
    title: "When Packed-SS loses",
    text: [
      "Speed is tokens per call divided by time per call. Packed-SS makes fewer calls than Linear-SS, but each has about twice the {rows}. It loses when rows are expensive, as on a CPU at a large {W}, or when its drafts are too stale or too short to be worth them.",
      "The extreme is {W} = 1. Every call settles at least one position, so the one proposed token is always discarded and there is never a draft to verify. Quadratic-SS has no such gap.",
    ],
    task: "Step through the race, and watch Packed-SS's proposal. Then set “Race by” to model calls. The Lab maps who wins where.",
    figure: ({ race }) => race("loses", ["lanes", "grids", "verdict"], { clock: "time", speed: "auto", atCall: 12 }),
  },
  {
    title: "Verifying in any order",
    text: [
      "Left to right, one hard token blocks all the easy ones behind it. A model such as SetDLM can predict any position from any others, so it can check its most confident guesses first and leave holes (▢) to fill later.",
      "Each token is then conditioned on different context, so the answer can differ from the left-to-right one. In the paper, confidence order was faster and less accurate.",
    ],
    task: "Step forward until a hole appears in the text. Read the “verify rank” line of the grid to see why that position had to wait.",
    figure: ({ race }) => race("any-order", ["lanes", "inspector", "mask"], { only: ["linear", "packed"], clock: "calls", speed: "call", atCall: 3 }),
  },
  {
    title: "Beyond the paper: Branched-SS",
    text: [
      "Packed-SS prepares one branch and Quadratic-SS prepares all of them. The paper leaves the ground between them open; Branched-SS is this project's attempt at it.",
      "The drafter's confidence says where verification is likely to stop. Branched-SS spends a fixed budget of {rows} on branches at those places, and always keeps Packed-SS's own. After {h} tokens are accepted, it takes the nearest branch at or before {h}. The output is still exact.",
    ],
    task: "Step forward, and hover the draft token just after each branch point. Was the drafter sure of it?",
    figure: ({ race }) => race("classroom", ["lanes", "inspector"], { only: ["packed", "branched"], focus: "branched", clock: "calls", speed: "call", atCall: 2 }),
  },
];
