// One training step of a real drafter, at several points of its training, and the calls that it then saves.
import { count, fixed, percent, word } from "../lib/format.js";
import { narration, slider } from "../ui/controls.js";
import { h, quoted, setChildren, setText } from "../ui/dom.js";

/** @typedef {{steps: number, guesses: string[], chances: number[], loss: number, tokens_per_call: number}} Snapshot */
/**
 * decoding/training/lesson.py records this.
 * @typedef {{prompt: string, before: string, first: string, hidden: string[], problems: number, snapshots: Snapshot[]}} Training
 */

/** @param {number} share @param {string} text */
const bar = (share, text) => h("span.bar", { style: `--share: ${share}` }, text);

/** @param {import("./tab.js").Stage} stage */
export async function learningToDraft({ page }) {
  const { prompt, before, first, hidden, problems, snapshots } = await page.recording("training");
  const rows = h("tbody");
  const lossLine = h("p");
  const gain = narration();
  const gainBar = h("p");
  /** @param {string} heading @param {(place: number) => HTMLElement} cell */
  const row = (heading, cell) => h("tr", h("th", { scope: "row" }, heading), ...[...hidden.keys()].map(cell));
  /** @param {string} text */
  const token = (text, kind = "") => h("td", { translate: "no", class: kind }, text);

  /** @param {number} index */
  function show(index) {
    const { steps, guesses, chances, loss, tokens_per_call: perCall } = snapshots[index];
    const isRight = guesses.map((guess, place) => guess === hidden[place]);
    setChildren(
      rows,
      row("It sees", () => token("▢")),
      row("It guesses", (place) =>
        token(`${isRight[place] ? "✓" : "✗"} ${word(guesses[place])}`, isRight[place] ? "right" : "wrong"),
      ),
      row("We hid", (place) => token(word(hidden[place]))),
      row("Its chance for that", (place) => h("td", bar(chances[place], percent(chances[place])))),
    );
    setText(lossLine, `The loss on these masks is ${fixed(loss, 2)}. A step would now raise each chance a little.`);
    const won = `${fixed(perCall, 2)} tokens a call, over ${problems} problems that it never saw`;
    setText(gain, `After ${count(steps, "step")}, Packed-SS wins ${won}.`);
    setChildren(gainBar, bar(1 / perCall, `${Math.round(100 / perCall)} calls for 100 tokens`));
  }
  show(0);
  const format = (/** @type {number} */ index) => fixed(snapshots[index].steps, 0);
  const task = `. The next token, “${word(first)}”, comes from the model's ordinary row. The masks must guess the ${hidden.length} after that.`;
  return h(
    "section.card.training",
    h(
      "p",
      h("span.badge", "Recording"),
      quoted(` A new drafter for the model “classroom”, which was asked “${prompt}”`),
    ),
    h("div.tools", slider("Training steps", { min: 0, max: snapshots.length - 1, value: 0, format }, show)),
    h("p", "Its answer so far: ", h("b", { translate: "no" }, before), quoted(task)),
    h("div.table-scroll", { tabindex: 0, role: "region", "aria-label": "One training step" }, h("table.given", rows)),
    lossLine,
    gain,
    gainBar,
  );
}
