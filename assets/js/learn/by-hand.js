// Figure 2 by hand: the learner edits a draft, and the server runs the real Packed-SS on it.
import { Grid, legend } from "../race/grid.js";
import { Heatmap } from "../race/heatmap.js";
import { rowsOf } from "../trace/mask.js";
import { narrate } from "../trace/narration.js";
import { choice, Status, segmented } from "../ui/controls.js";
import { h, setText } from "../ui/dom.js";

const FIGURE_2 = ["sat", "in", "a"];
/** @type {[string, string][]} */
const CALLS = [
  ["0", "This call"],
  ["1", "The next call"],
];
const MASK_SQUARE = 15; // pixels

/** @param {import("./tab.js").Stage} stage */
export async function byHand({ page }) {
  const grid = new Grid("Your iteration", { forLesson: true });
  const story = h("p.narration", { "aria-live": "polite" });
  const status = new Status();
  const mask = new Heatmap("This call's attention mask");
  const which = segmented("Call", CALLS, (chosen) => draw(Number(chosen)));
  /** @type {{steps: Step[], vocabulary: Record<string, string>, words: string[], prompt_length: number}} */
  let answer = await page.ask("by_hand", { draft: FIGURE_2 });
  let asked = 0;

  /** @param {number} index */
  function draw(index) {
    const { steps, vocabulary, prompt_length: promptLength } = answer;
    const step = steps[index];
    /** @type {Iteration} */
    const iteration = {
      step,
      vocabulary,
      promptLength,
      kind: "speculative",
      name: "",
      callsBefore: 1 + index,
      callsDone: 1,
    };
    const [call] = step.calls;
    which.show(String(index));
    grid.show(iteration);
    setText(story, narrate(iteration));
    mask.show({ ...call, words: rowsOf(call).map(({ token }) => vocabulary[token].trim()) }, { square: MASK_SQUARE });
  }

  /** @param {string[]} draft */
  async function run(draft) {
    const mine = ++asked;
    const reply = await page.ask("by_hand", { draft });
    if (mine !== asked) return;
    answer = reply;
    draw(0);
  }

  function edited() {
    const chosen = pickers.map(({ input }) => input.value);
    const length = chosen.includes("") ? chosen.indexOf("") : chosen.length;
    // A draft has no gaps, so nothing can follow “(none)”.
    for (const [place, picker] of pickers.entries()) picker.hidden = place > length;
    status.attempt(() => run(chosen.slice(0, length)));
  }

  draw(0);
  const words = answer.words.toSorted();
  /** @type {[string, string][]} */
  const options = [["", "(none)"], ...words.map((word) => /** @type {[string, string]} */ ([word, word]))];
  const pickers = FIGURE_2.map((word, place) => choice(`Draft token ${place + 1}`, options, word, edited));
  return h(
    "section.card.large-grid",
    {},
    h("p", {}, h("span.badge", {}, "Toy model"), " The text so far is “The cat”, and W is 4."),
    h("div.tools", {}, pickers, which),
    status.element,
    grid.element,
    legend(["draft", "rejected", "correction", "bonus", "unreached", "discarded", "kept"]),
    story,
    h("div.mask-panels", {}, mask.element),
  );
}
