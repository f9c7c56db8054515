// This dialog shows the selected lane's iteration in large: its grid as in the paper's Figure 2, its lines of the
// algorithm, and its attention mask.
import { gridRows } from "../trace/grid-rows.js";
import { iterationAt, iterationHeading } from "../trace/iteration.js";
import { maskOf } from "../trace/mask.js";
import { algorithmLines, narrate } from "../trace/narration.js";
import { describeCell } from "../trace/provenance.js";
import { button, narration, table } from "../ui/controls.js";
import { h, setChildren, setQuoted, setText } from "../ui/dom.js";
import { explained } from "../ui/tips.js";
import { heatmap, LEGIBLE } from "./heatmap.js";
import { namesSources } from "./legend.js";
import { drawRows, SOURCES_KEY, sheet } from "./rows-drawing.js";
import { LABELS, stripsOf, thinned } from "./rows-layout.js";
import { laneColour } from "./track.js";

const ABOUT_THE_HEAD =
  "After the call, a {sequential head} chose the proposal's tokens from what the masks had predicted, one after " +
  "another and each knowing the last. The paper's models have none.";
const MASK = { side: 360, largestSquare: 28, mostNamedRows: 72 };

/**
 * Make the body of the dialog.
 * @param {Iteration} iteration
 * @param {number} number This is the number of the call that is open.
 */
function contents(iteration, number, hasHead = false) {
  const rows = gridRows(iteration);
  const { labels, body, width, height, spots } = drawRows(stripsOf(thinned(rows))[0]);
  for (const [element, { cell, row }] of spots) element.setAttribute("data-tip", describeCell(cell, row));
  const grid = { tabindex: 0, role: "group", "aria-label": "Grid of the selected iteration", translate: "no" };
  const lines = algorithmLines(iteration).map(([line, value]) =>
    h("li", h("span", explained(line)), h("code", { translate: "no" }, value)),
  );
  const described = [...spots.values()].map(({ cell, row }) => [row.label, describeCell(cell, row)]);
  const asTable = h("details", h("summary", "This grid as a table"), table(["Row", "Token"], described));
  const call = iteration.step.calls[iteration.callsDone - 1];
  const size = maskOf(call).rows.length;
  const smallestSquare = size > MASK.mostNamedRows ? 0 : LEGIBLE;
  const unit = Math.min(MASK.largestSquare, Math.max(MASK.side / size, smallestSquare));
  const mask = heatmap(`Attention mask of call ${number}`, call, unit, iteration);
  return [
    h("div.grid-scroll", grid, sheet(LABELS, height, labels, "labels"), sheet(width, height, body)),
    namesSources(iteration.step) && h("p.muted", SOURCES_KEY),
    hasHead && iteration.step.branches.length > 0 && h("p.muted", explained(ABOUT_THE_HEAD)),
    h("div.split", h("div", h("ol.algorithm", lines), asTable), mask),
  ];
}

export class Detail {
  #heading = h("h2");
  #narration = narration();
  #body = h("div.stack");
  /** This sums up what was last drawn, so that an equal frame is skipped. */
  #shown = "";

  /** @param {Player} player */
  constructor(player) {
    this.player = player;
    this.previous = button("Previous call", () => player.open(player.focus, player.openCall - 1));
    this.next = button("Next call", () => player.open(player.focus, player.openCall + 1));
    const close = button("Close", () => player.close(), { autofocus: true });
    const header = h("header", this.#heading, h("span.tools", this.previous, this.next, close));
    /** @type {HTMLDialogElement} */
    this.element = h(
      "dialog.detail",
      { "aria-label": "Selected iteration", closedby: "any" },
      h("div.stack", header, this.#narration, this.#body),
    );
    this.element.addEventListener("close", () => {
      // The event comes late, and the dialog may have been opened again by then.
      if (!this.element.open) player.close();
    });
    this.element.addEventListener("keydown", ({ key, target }) => {
      if (!(target instanceof HTMLButtonElement)) return;
      if (key === "ArrowLeft") this.previous.click();
      if (key === "ArrowRight") this.next.click();
    });
  }

  draw() {
    const { openCall, focus: lane } = this.player;
    const isOpen = openCall > 0; // Calls are numbered from 1.
    if (isOpen !== this.element.open) {
      this.#shown = "";
      if (isOpen) this.element.showModal();
      else this.element.close();
    }
    const state = [lane.lane.key, openCall, lane.calls.length].join();
    if (!isOpen || state === this.#shown) return;
    this.#shown = state;
    const iteration = iterationAt(lane, openCall);
    this.element.style.cssText = laneColour(lane.lane);
    // Unlike a disabled button, these keep the keyboard's focus.
    this.previous.ariaDisabled = String(openCall <= 1);
    this.next.ariaDisabled = String(openCall === lane.calls.length);
    setText(this.#heading, `${lane.lane.label} · ${iterationHeading(iteration)}`);
    setQuoted(this.#narration, narrate(iteration));
    setChildren(this.#body, contents(iteration, openCall, lane.trace.model.sequential_head));
  }
}
