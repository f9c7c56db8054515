// The legend is the key to a grid's cells, on the page and in a saved figure.
import { STATES } from "../trace/grid-rows.js";
import { treeOf } from "../trace/tree-layout.js";
import { h, svg } from "../ui/dom.js";
import { label, textWidth } from "../ui/lettering.js";

/** @typedef {import("../trace/grid-rows.js").State} State */

export const TREE_KEY = "In a tree, thick edges are the path taken.";
const LINE_HEIGHT = 22;

/** Return whether a step's draft says where its guesses came from. @param {Step} step */
export const namesSources = ({ draft }) => draft.some((cell) => cell.source);

/** @param {LaneIndex[]} lanes */
export const hasTrees = (lanes) => lanes.some(({ lane }) => lane.steps.some(treeOf));

/**
 * Return the states that the cells of these lanes can be in.
 * @param {LaneIndex[]} lanes
 * @returns {State[]}
 */
export function legendStates(lanes) {
  /** Only a lane that drafts and verifies in one call discards guesses. @param {Step} step */
  const draftsAhead = (step) => step.calls.some(({ kind }) => kind === "both");
  /** @type {[State, boolean][]} */
  const states = [
    ["kept", !lanes.every(({ lane }) => lane.kind === "plain" || lane.steps[0]?.own_draft)],
    ["hint", lanes.some(({ lane }) => lane.steps.some((step) => step.own_draft && step.kept.length))],
    ["draft", true],
    ["rejected", true],
    ["correction", true],
    [lanes[0].trace.model.layout === "aligned" ? "fill" : "bonus", true],
    ["unreached", true],
    ["untaken", hasTrees(lanes)],
    ["discarded", lanes.some(({ lane, finished }) => !finished || lane.steps.some(draftsAhead))],
    ["unverified", lanes.some(({ lane }) => lane.kind === "unverified")],
  ];
  return states.filter(([, shown]) => shown).map(([state]) => state);
}

/** @param {State} state */
const markOf = (state) => (state === "kept" ? "↓" : STATES[state].mark);

/**
 * Make the legend for the page.
 * @param {State[]} states
 * @param {string[]} hints
 */
export function legend(states, ...hints) {
  const keys = states.map((state) =>
    h("span.key", { class: state }, `${markOf(state)} ${STATES[state].meaning}`.trim()),
  );
  return h("p.legend", keys, h("span.aside", ["· is a space, ×9 is nine tokens.", ...hints].join(" ")));
}

/**
 * Draw the legend as SVG, on as many lines as it takes.
 * @param {State[]} states
 * @param {number} maxWidth
 */
export function drawLegend(states, maxWidth) {
  let x = 0;
  let y = 0;
  const content = states.map((state) => {
    const { meaning } = STATES[state];
    const width = 20 + textWidth(meaning);
    if (x + width > maxWidth) {
      x = 0;
      y += LINE_HEIGHT;
    }
    const transform = `translate(${x} ${y})`;
    x += width + 6;
    return svg(
      "g",
      { class: `cell key-cell ${state}`, transform },
      svg("rect", { width, height: 18, rx: 3 }),
      label(3, 13, markOf(state), "mark"),
      label(13, 13, meaning, "token"),
    );
  });
  return { content, height: y + LINE_HEIGHT };
}
