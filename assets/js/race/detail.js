// The selected lane's iteration, large: its grid, its lines of the algorithm, and its mask as a labelled heatmap.
import { throttled } from "../lib/tools.js";
import { gridRows } from "../trace/grid-rows.js";
import { iterationAt, iterationHeading } from "../trace/iteration.js";
import { algorithmLines, narrate } from "../trace/narration.js";
import { describeCell } from "../trace/provenance.js";
import { button, table } from "../ui/controls.js";
import { h, setChildren, setQuoted, setText } from "../ui/dom.js";
import { explained } from "../ui/tips.js";
import { Grid } from "./grid.js";
import { Heatmap } from "./heatmap.js";
import { namesSources } from "./legend.js";
import { SOURCES_KEY } from "./rows-drawing.js";
import { laneColour } from "./track.js";

// Plotly takes longer than a frame, so the heatmap follows the playhead instead of holding it up.
const HEATMAP_MILLISECONDS = 400;

/** @param {Iteration} iteration */
export function algorithm(iteration) {
  const lines = algorithmLines(iteration).map(([line, value]) =>
    h("li", {}, h("span", {}, explained(line)), h("code", { translate: "no" }, value)),
  );
  return h("ol.algorithm", {}, lines);
}

export class Detail {
  #heading = h("h2");
  #narration = h("p.narration", { "aria-live": "polite" });
  #grid = new Grid("Grid of the selected iteration");
  #sources = h("p.muted");
  #algorithm = h("div");
  #heatmap = new Heatmap();
  #table = h("div");
  #tableHolder = h(
    "details",
    { ontoggle: () => this.#drawTable() },
    h("summary", {}, "This grid as a table"),
    this.#table,
  );
  /** @type {Iteration | null} */
  #iteration = null;
  #shown = "";
  #heatmapSoon = throttled(() => {
    const iteration = this.#iteration;
    if (iteration) this.#heatmap.show(iteration.step.calls[iteration.callsDone - 1], { iteration });
  }, HEATMAP_MILLISECONDS);

  /** @param {Player} player */
  constructor(player) {
    /** @param {string} label @param {1 | -1} direction */
    const stepper = (label, direction) => {
      const made = button(
        label,
        () => made.ariaDisabled === "true" || player.open(player.focus, player.openCall + direction),
      );
      return made;
    };
    this.player = player;
    this.previous = stepper("Previous call", -1);
    this.next = stepper("Next call", 1);
    const close = button("Close", () => player.close(), { autofocus: true });
    const tools = h("span.tools", {}, this.previous, this.next, close);
    /** @type {HTMLDialogElement} */
    this.element = h(
      "dialog.detail",
      { "aria-label": "Selected iteration", closedby: "any", onclose: () => this.element.open || player.close() },
      h(
        "div.stack",
        {},
        h("header", {}, this.#heading, tools),
        this.#narration,
        this.#grid.element,
        this.#sources,
        h("div.split", {}, h("div", {}, this.#algorithm, this.#tableHolder), this.#heatmap.element),
      ),
    );
    this.element.addEventListener("keydown", ({ key, target }) => {
      if (target instanceof HTMLButtonElement) ({ ArrowLeft: this.previous, ArrowRight: this.next })[key]?.click();
    });
  }

  draw() {
    const { openCall: calls, focus: lane } = this.player;
    if (Boolean(calls) !== this.element.open) {
      this.#shown = "";
      if (calls) this.element.showModal();
      else this.element.close();
    }
    const state = [lane.lane.key, calls, lane.calls.length].join();
    if (!calls || state === this.#shown) return;
    this.#shown = state;
    const iteration = iterationAt(lane, calls);
    this.element.style.cssText = laneColour(lane.lane);
    // Unlike a disabled button, these keep the keyboard's focus.
    this.previous.ariaDisabled = String(calls <= 1);
    this.next.ariaDisabled = String(calls === lane.calls.length);
    this.#iteration = iteration;
    setText(this.#heading, `${lane.lane.label} · ${iterationHeading(iteration)}`);
    setQuoted(this.#narration, narrate(iteration));
    setChildren(this.#algorithm, algorithm(iteration));
    setText(this.#heatmap.plot.title, `Attention mask of call ${calls}`);
    this.#grid.show(iteration);
    setText(this.#sources, namesSources(iteration.step) ? SOURCES_KEY : "");
    this.#drawTable();
    this.#heatmapSoon();
  }

  #drawTable() {
    const iteration = this.#iteration;
    if (!this.#tableHolder.open) return;
    const rows = iteration ? gridRows(iteration).filter(({ kind }) => kind !== "note") : [];
    const described = rows.flatMap((row) => row.cells.map((cell) => [row.label, describeCell(cell, row)]));
    this.#table.replaceChildren(table(["Row", "Token"], described));
  }
}
