// Attention masks side by side at one scale, from the server's real layout code.
import { count } from "../lib/format.js";
import { sum } from "../lib/tools.js";
import { Heatmap, squareThatFits, TICK_PIXELS } from "../race/heatmap.js";
import { checkbox, choice, Status, slider } from "../ui/controls.js";
import { h, setChildren, setText } from "../ui/dom.js";
import { disposePlotsIn } from "../ui/plot.js";
import { explained } from "../ui/tips.js";

/** @type {[string, string][]} */
const LAYOUTS = [
  ["block", "Block (Nemotron)"],
  ["aligned", "Aligned (SetDLM)"],
  ["adapted", "Adapted (SmolLM2 + drafter)"],
];
const LARGEST_SQUARE = 32; // pixels
const EASY_HEIGHT = 200; // a mask is taller only to keep its labels
const TALLEST_MASK = 480;
const AROUND_A_MASK = 170; // for its labels
const WIDEST_MASK = 570;
const SMALLEST_LEGIBLE = 1; // below this many pixels a row, each mask gets a scale of its own

/** @typedef {{layout: string, width: number, draft: number, schedules: string[]}} Asked */

/** The side of a square, in pixels, at which masks of these sizes fill one line. @param {number[]} sizes @param {number} width */
function squareThatFills(sizes, width) {
  const fits = (width - AROUND_A_MASK * sizes.length) / (1.2 * sum(sizes));
  return Math.min(LARGEST_SQUARE, TALLEST_MASK / Math.max(...sizes), fits);
}

/** The masks themselves, without controls. */
export class MaskPanels {
  #panels = h("div.mask-panels");
  #status = new Status();
  #scale = h("p.muted");
  element = h("div.stack", {}, this.#status.element, this.#panels, this.#scale);
  /** @type {Map<string, Heatmap>} */
  #heatmaps = new Map();
  #requests = 0;

  /** @param {Page} page @param {boolean} named Whether a title says whose call it is. */
  constructor(page, named = true) {
    this.page = page;
    this.named = named;
  }

  /** @param {Asked} asked */
  show(asked) {
    return this.#status.attempt(() => this.#refresh(asked));
  }

  /** @param {Asked} asked */
  async #refresh({ schedules, ...shape }) {
    const mine = ++this.#requests;
    /** @type {{name: string, title: string, colour: LaneDescription["colour"]}[]} */
    const chosen = this.page.data.masks.filter((/** @type {Json} */ { name }) => schedules.includes(name));
    /** @type {CallTrace[][]} */
    const answers = await Promise.all(chosen.map(({ name }) => this.page.ask("masks", { ...shape, schedule: name })));
    if (mine !== this.#requests) return;
    const shown = chosen.flatMap(({ title, colour }, index) =>
      answers[index].map((call, number) => {
        const job = number ? "checking" : "drafting";
        return {
          call,
          colour,
          name: answers[index].length === 1 ? title : this.named ? `${title}, ${job}` : `A ${job} call`,
        };
      }),
    );
    for (const [name, heatmap] of this.#heatmaps) {
      if (shown.some((panel) => panel.name === name)) continue;
      disposePlotsIn(heatmap.element);
      this.#heatmaps.delete(name);
    }
    const heatmaps = shown.map(({ name }) => this.#heatmaps.get(name) ?? new Heatmap(name));
    for (const [index, { element }] of heatmaps.entries())
      element.style.setProperty("--lane", `var(--${shown[index].colour})`);
    setChildren(
      this.#panels,
      heatmaps.map(({ element }) => element),
    );
    const room = Math.min(WIDEST_MASK, (this.#panels.clientWidth || Infinity) - 22);
    /** @param {number} rows @param {number} width */
    const squareFor = (rows, width) =>
      Math.min(LARGEST_SQUARE, Math.max(TICK_PIXELS, EASY_HEIGHT / rows), squareThatFits(rows, width));
    const least = Math.min(...shown.map(({ call }) => squareFor(call.rows, room)));
    const shared = Math.max(
      least,
      squareThatFills(
        shown.map(({ call }) => call.rows),
        this.#panels.clientWidth,
      ),
    );
    for (const [index, { call, name }] of shown.entries()) {
      this.#heatmaps.set(name, heatmaps[index]);
      setText(heatmaps[index].plot.title, `${name} · ${count(call.rows, "row")}`);
      const own = squareFor(call.rows, 0.62 * room);
      heatmaps[index].show(call, { square: shared < SMALLEST_LEGIBLE ? own : shared });
    }
    setText(
      this.#scale,
      shared < SMALLEST_LEGIBLE
        ? "These differ too much in size to share a scale, so compare their counts of rows."
        : "",
    );
    this.#status.say("");
  }
}

/** @param {Page} page */
export function masksLab(page) {
  /** @type {Asked} */
  const asked = { layout: "block", width: 4, draft: 3, schedules: ["linear", "quadratic", "packed"] };
  const panels = new MaskPanels(page);
  /** @param {Partial<Asked>} values */
  const change = (values) => panels.show(Object.assign(asked, values));
  // Every call resolves a position, so a stored draft is shorter than the width.
  const draft = slider("Draft length", { min: 0, max: asked.width - 1, value: asked.draft }, (length) =>
    change({ draft: length }),
  );
  const width = slider("Width W", { min: 1, max: 31, value: asked.width }, (value) => {
    draft.input.max = String(value - 1);
    draft.set(Math.min(asked.draft, value - 1));
    change({ width: value, draft: draft.input.valueAsNumber });
  });
  const boxes = page.data.masks.map((/** @type {{name: string, title: string}} */ { name, title }) =>
    checkbox(title, asked.schedules.includes(name), (on) =>
      change({ schedules: on ? [...asked.schedules, name] : asked.schedules.filter((other) => other !== name) }),
    ),
  );
  const note =
    "Linear-SS always verifies {W} tokens, and so does Quadratic-SS outside the aligned layout. A schedule with a " +
    "budget may use up to 64 {rows} here, and uses only those that it expects to pay.";
  requestAnimationFrame(() => change({}));
  return h(
    "div.stack",
    {},
    h(
      "div.tools",
      {},
      choice("Layout", LAYOUTS, asked.layout, (layout) => change({ layout })),
      width,
      draft,
      boxes,
    ),
    panels.element,
    h("p.muted", {}, explained(note)),
  );
}
