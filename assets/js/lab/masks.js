// This draws attention masks side by side at one scale. The masks come from the real layout code in Python.
import { sum } from "../lib/tools.js";
import { heatmap, LEGIBLE } from "../race/heatmap.js";
import { laneColour } from "../race/track.js";
import { checkbox, choice, Status, slider } from "../ui/controls.js";
import { h, setChildren } from "../ui/dom.js";
import { explained } from "../ui/tips.js";

const LAYOUTS = { block: "Block (Nemotron)", aligned: "Aligned (SetDLM)", adapted: "Adapted (SmolLM2 + drafter)" };
// These sizes are in pixels. A square is one entry of a mask.
const LARGEST_SQUARE = 30;
const TALLEST_MASK = 480;
/** A mask's labels take this much width beside it. */
const AROUND_A_MASK = 190;
/** If shared squares would be smaller than this, each mask gets a scale of its own. */
const SMALLEST_SHARED = 1;
const APART = "These differ too much in size to share a scale, so compare their counts of rows.";

/** @typedef {{layout: string, width: number, draft: number, schedules: string[]}} Asked */
/**
 * @typedef {{name: string, title: string, colour: LaneDescription["colour"]}} MaskChoice This is a schedule on offer.
 */

/**
 * Return the side of a square at which these masks fill one line, or else can be read on several.
 * @param {number[]} sizes Each mask has this many rows.
 * @param {number} available A line is this many pixels wide.
 */
function sharedSquare(sizes, available) {
  const largest = Math.max(...sizes);
  const inOneLine = (available - AROUND_A_MASK * sizes.length) / sum(sizes);
  const legible = Math.min(LEGIBLE, (available - AROUND_A_MASK / 1.5) / largest);
  return Math.min(LARGEST_SQUARE, TALLEST_MASK / largest, Math.max(inOneLine, legible));
}

/**
 * Return the masks' element, without controls, and a function that shows other masks in it.
 * @param {Page} page
 * @param {boolean} named If this is true, a title says whose call it is.
 */
export function maskPanels(page, named = true) {
  const panels = h("div.mask-panels");
  const status = new Status();
  /** @type {MaskChoice[]} */
  const offered = page.data.masks;
  let requests = 0;

  /** @param {Asked} asked */
  async function refresh({ schedules, ...shape }) {
    const request = ++requests;
    const chosen = offered.filter(({ name }) => schedules.includes(name));
    /** @type {CallTrace[][]} */
    const answers = await Promise.all(chosen.map(({ name }) => page.ask("masks", { ...shape, schedule: name })));
    if (request !== requests) return; // A later request has overtaken this one.
    const sizes = answers.flat().map(({ rows }) => rows);
    const available = panels.clientWidth || innerWidth;
    const shared = sharedSquare(sizes, available);
    const figures = chosen.map((lane, index) =>
      answers[index].map((call, number, calls) => {
        const job = number === 0 ? "drafting" : "checking";
        const titleOfOne = named ? `${lane.title}, ${job}` : `A ${job} call`;
        const title = calls.length === 1 ? lane.title : titleOfOne;
        const square = shared < SMALLEST_SHARED ? sharedSquare([call.rows], available / 2) : shared;
        return h(
          "div",
          { style: laneColour({ key: lane.name, label: lane.title, colour: lane.colour }) },
          heatmap(title, call, square),
        );
      }),
    );
    setChildren(panels, figures);
    const absent = chosen.filter((_, index) => !answers[index].length);
    const reasons = absent.map(
      ({ title }) => `${title} does not run on models of this layout, so it has no mask here.`,
    );
    status.say([...reasons, shared < SMALLEST_SHARED ? APART : ""].join(" ").trim());
  }
  const show = (/** @type {Asked} */ asked) => status.attempt(() => refresh(asked));
  return { element: h("div.stack", status.element, panels), show };
}

/** Return the masks with the controls that choose them. @param {Page} page */
export function masksLab(page) {
  /** @type {Asked} */
  const asked = { layout: "block", width: 4, draft: 3, schedules: ["linear", "quadratic", "packed"] };
  const panels = maskPanels(page);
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
  const boxes = page.data.masks.map((/** @type {MaskChoice} */ { name, title }) =>
    checkbox(title, asked.schedules.includes(name), (on) =>
      change({ schedules: on ? [...asked.schedules, name] : asked.schedules.filter((other) => other !== name) }),
    ),
  );
  const note =
    "Linear-SS always verifies {W} tokens, and so does Quadratic-SS outside the aligned layout. A schedule with a " +
    "budget may use up to 64 {rows} here, and uses only those that it expects to pay.";
  requestAnimationFrame(() => change({}));
  const layout = choice("Layout", LAYOUTS, asked.layout, (layout) => change({ layout }));
  return h("div.stack", h("div.tools", layout, width, draft, boxes), panels.element, h("p.muted", explained(note)));
}
