// The paper's Figure 2 grid, for one iteration.
import { gridRows, positionsOf } from "../trace/grid-rows.js";
import { describeCell } from "../trace/provenance.js";
import { h, setChildren } from "../ui/dom.js";
import { columnsFor, drawRows, LABELS, sheet } from "./rows-drawing.js";

export class Grid {
  /** @param {string} name */
  constructor(name) {
    this.element = h("div.grid-scroll", { tabindex: 0, role: "group", "aria-label": name, translate: "no" });
  }

  /** @param {Iteration} iteration */
  show(iteration) {
    const rows = gridRows(iteration);
    const { labels, body, width, height, spots } = drawRows(rows, columnsFor(rows, positionsOf(rows)));
    for (const [element, { cell, row }] of spots) element.setAttribute("data-tip", describeCell(cell, row));
    setChildren(this.element, sheet(LABELS, height, labels, "labels"), sheet(width, height, body));
  }
}
