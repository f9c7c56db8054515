// Figure 2 by hand: the learner edits a draft, and the server runs the real Packed-SS on it.
import { Grid, legend } from "../race/grid.js";
import { narrate } from "../trace/narration.js";
import { choice, Status } from "../ui/controls.js";
import { h, setText } from "../ui/dom.js";

const FIGURE_2 = ["sat", "in", "a"];

/** @param {import("./tab.js").Stage} stage */
export async function byHand({ page }) {
  const grid = new Grid("Your iteration", { probabilities: false });
  const story = h("p.narration", { "aria-live": "polite" });
  const status = new Status();
  let asked = 0;

  /** @param {string[]} draft */
  async function run(draft) {
    const mine = ++asked;
    const { step, vocabulary, words, prompt_length: promptLength } = await page.ask("by_hand", { draft });
    /** @type {Iteration} */
    const iteration = { step, vocabulary, promptLength, kind: "speculative", name: "", callsBefore: 1, callsDone: 1 };
    if (mine === asked) {
      grid.show(iteration);
      setText(story, narrate(iteration));
    }
    return /** @type {string[]} */ (words);
  }

  function edited() {
    const chosen = pickers.map(({ input }) => input.value);
    const length = chosen.includes("") ? chosen.indexOf("") : chosen.length;
    // A draft has no gaps, so nothing can follow “(none)”.
    for (const [place, picker] of pickers.entries()) picker.hidden = place > length;
    status.attempt(() => run(chosen.slice(0, length)));
  }

  const words = (await run(FIGURE_2)).toSorted();
  /** @type {[string, string][]} */
  const options = [["", "(none)"], ...words.map((word) => /** @type {[string, string]} */ ([word, word]))];
  const pickers = FIGURE_2.map((word, place) => choice(`Draft token ${place + 1}`, options, word, edited));
  return h(
    "section.card.large-grid",
    {},
    h("p", {}, h("span.badge", {}, "Toy model"), " The text so far is “The cat”."),
    h("div.tools", {}, pickers),
    status.element,
    grid.element,
    legend(["draft", "rejected", "correction", "bonus", "unreached", "discarded", "kept"]),
    story,
  );
}
