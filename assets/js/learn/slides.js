// The ready lecture: its slides in running order. Each is a figure of the tour or a recording, with a line or two.
// docs/teaching.md has the same order, with what to say.
import { QuestionView } from "../homework/question-view.js";
import { QuestionBank } from "../questions/dealing.js";
import { Dice } from "../questions/random.js";
import { MasksScene } from "../race/masks-scene.js";
import { tellingWord } from "../trace/stairs.js";
import { h } from "../ui/dom.js";
import { costOfRows, oneTokenAtATime } from "./figures.js";
import { firstCorrection } from "./moments.js";
import { whenItStopsPaying } from "./paying.js";

/**
 * @typedef {import("./tab.js").Stage} Stage
 *
 * @typedef {object} Slide
 * @property {string} title
 * @property {number} minutes
 * @property {string} point The one thing that the class should take from it.
 * @property {string} keys
 * @property {(stage: Stage) => Promise<HTMLElement & {reveal?: () => boolean}> | HTMLElement} figure
 *   Its `reveal` shows an answer, and returns false if there was none left to show.
 */

const STEPPING = "← → one call · Space plays";
const ASKING = "Take a vote, then ↓ shows the answer";

/** Return the call that ends a stretch in which guesses are carried, pass and fail. @param {LaneIndex} lane */
const tellingCall = (lane) => lane.tokens[tellingWord(lane, 2)]?.call ?? 1;

/** @param {string} schedule @param {(lane: LaneIndex) => number} atCall @returns {Slide["figure"]} */
const callsOf = (schedule, atCall) => async (stage) => {
  const options = { only: ["ar", schedule], focus: schedule, atCall, speed: "call" };
  return (await stage.race("opening", ["picture", "track"], options)).element;
};

/** @param {Stage} stage */
async function masks({ race }) {
  const view = await race("opening", [], { only: ["linear", "quadratic", "packed"], speed: "call" });
  const scene = new MasksScene();
  scene.element.hidden = false;
  view.onDraw = () => scene.draw(view.player);
  view.player.compareAt(tellingWord(view.player.focus, 2));
  return h("div.stack", view.element, scene.element);
}

/** @param {Stage} stage */
async function raceWithCharts({ race }) {
  const view = await race("regime", ["track", "charts"], { clock: "paper", atCall: () => 0 });
  return view.element;
}

/**
 * @param {import("../questions/dealing.js").KindName} kind
 * @param {(question: import("../questions/question.js").Question) => boolean} suits
 * @returns {Slide["figure"]}
 */
function forTheClass(kind, suits) {
  return async ({ page }) => {
    const bank = await QuestionBank.load(page);
    // The set of questions never changes, so the first seed that suits gives every lecturer the same one.
    let found = null;
    for (let seed = 0; !found; seed++) found = bank.draw(kind, new Dice(seed), suits);
    const question = found;
    let isSolved = false;
    const view = new QuestionView((choice) => view.show({ question, choice }));
    view.show({ question });
    function reveal() {
      if (isSolved) return false;
      isSolved = true;
      view.show({ question, isSolved });
      return true;
    }
    return Object.assign(view.element, { reveal });
  };
}

/** @type {Slide[]} */
export const SLIDES = [
  {
    title: "The problem: one call for each token",
    minutes: 1,
    point:
      "A model writes one token, reads the text again, and writes the next. The calls cannot overlap, so you wait.",
    keys: "→ calls the model",
    figure: oneTokenAtATime,
  },
  {
    title: "Calls are dear, rows are cheap",
    minutes: 2,
    point:
      "One call can work on many positions, or rows, for almost the same price. So guess ahead, and check all the guesses at once.",
    keys: "← → change the rows",
    figure: costOfRows,
  },
  {
    title: "Linear-SS: draft, then check",
    minutes: 3,
    point:
      "The verifier keeps guesses up to the first that is wrong, so the text is exact. But every second call adds nothing.",
    keys: STEPPING,
    figure: callsOf("linear", firstCorrection),
  },
  {
    title: "Quadratic-SS: draft for every outcome",
    minutes: 2,
    point:
      "No call is wasted, because the check and the next draft share it. But all branches save one are thrown away.",
    keys: STEPPING,
    figure: callsOf("quadratic", tellingCall),
  },
  {
    title: "Packed-SS: draft one call ahead",
    minutes: 3,
    point:
      "It drafts once, without waiting for the check. What is left of the proposal falls into the next call, a little stale.",
    keys: STEPPING,
    figure: callsOf("packed", tellingCall),
  },
  {
    title: "Their masks: who may read whom",
    minutes: 2,
    point:
      "The mask is the whole difference. Packed-SS's proposal cannot read the draft beside it, so it needs no branches.",
    keys: STEPPING,
    figure: masks,
  },
  {
    title: "A race at the paper's widths",
    minutes: 2,
    point: "All four write the same text. The times are what these calls would take on the paper's GPU.",
    keys: "Space starts the race",
    figure: raceWithCharts,
  },
  {
    title: "For the class: what is carried?",
    minutes: 1.5,
    point: "",
    keys: ASKING,
    figure: forTheClass(
      "firstCarried",
      ({ situation }) => situation.index.lane.width === 8 && situation.iteration.step.accepted === 2,
    ),
  },
  {
    title: "For the class: why not?",
    minutes: 1.5,
    point: "",
    keys: ASKING,
    figure: forTheClass(
      "whyNot",
      ({ options, key, figure }) =>
        key === 3 && /one call ahead/.test(options[key].text) && figure.type === "mask" && figure.rows.length <= 11,
    ),
  },
  {
    title: "Where it stops paying",
    minutes: 2,
    point:
      "Rows are cheap only while the chip waits for its weights. A large batch keeps it busy, and then a wrong guess is pure waste.",
    keys: "← → change the batch",
    figure: (stage) => whenItStopsPaying(stage, ["ar", "linear", "quadratic", "packed"]),
  },
];
