// Figure 2 by hand: the learner edits a draft, and sees what the real Packed-SS did with it.
import { heatmap } from "../race/heatmap.js";
import { legend } from "../race/legend.js";
import { Staircase } from "../race/staircase.js";
import { laneColour } from "../race/track.js";
import { iterationAt } from "../trace/iteration.js";
import { LaneIndex } from "../trace/lane-index.js";
import { rowsOf } from "../trace/mask.js";
import { narrate } from "../trace/narration.js";
import { stretchOf } from "../trace/stairs.js";
import { choice, narration } from "../ui/controls.js";
import { h, setQuoted } from "../ui/dom.js";

/**
 * This holds the steps that Packed-SS took on a toy model, for each draft that the learner can choose.
 * @typedef {{steps: Record<string, Step[]>, vocabulary: Record<string, string>, choices: string[][], prompt_length: number}} Toy
 */

const SO_FAR = "The cat";
const FIGURE_2 = ["sat", "in", "a"];
const MASK_SQUARE = 15; // pixels

/** @param {import("./tab.js").Stage} stage */
export async function byHand({ page }) {
  const picture = new Staircase({ choose() {} });
  const story = narration();
  const mask = h("div.mask-panels");
  const { steps: byDraft, choices, ...known } = await page.recording("by-hand");
  /** It has only what the picture needs of a race. @type {Json} */
  const trace = {
    ...known,
    model: { layout: "block" },
    settings: { temperature: 0, order: "ltr", max_new_tokens: 16 },
  };
  /** @type {Json} */
  const lane = { key: "by-hand", label: "Packed-SS", colour: "rose", kind: "speculative", width: 4 };

  /** @param {string[]} draft */
  function draw(draft) {
    const index = new LaneIndex(trace, { ...lane, steps: byDraft[draft.join(" ")] });
    const first = iterationAt(index, 1);
    const [call] = first.step.calls;
    const [band] = stretchOf(index, 0, 2).bands;
    const textAt = (/** @type {number[]} */ positions) => ({ ...band.textAt(positions), label: SO_FAR });
    picture.show({ bands: [{ ...band, textAt }], word: null, isUnfolded: true });
    setQuoted(story, `Call 1: ${narrate(first)}`);
    const words = rowsOf(call).map(({ token }) => known.vocabulary[token].trim());
    mask.replaceChildren(heatmap("The attention mask of call 1", { ...call, words }, MASK_SQUARE));
  }

  function edited() {
    const chosen = pickers.map(({ input }) => input.value);
    const length = chosen.includes("") ? chosen.indexOf("") : chosen.length;
    // A draft has no gaps, so nothing can follow “(none)”.
    for (const [place, picker] of pickers.entries()) picker.hidden = place > length;
    draw(chosen.slice(0, length));
  }

  draw(FIGURE_2);
  const pickers = choices.map((words, place) => {
    const options = ["", ...words].map((word) => [word, word || "(none)"]);
    const picker = choice(`Draft token ${place + 1}`, options, FIGURE_2[place], edited);
    picker.input.translate = false;
    return picker;
  });
  return h(
    "section.card",
    { style: laneColour(lane) },
    h("p", h("span.badge", "Toy model"), ` The text so far is “${SO_FAR}”, and W is 4.`),
    h("div.tools", pickers),
    picture.element,
    legend(["kept", "draft", "rejected", "correction", "bonus", "unreached", "discarded"]),
    story,
    mask,
  );
}
