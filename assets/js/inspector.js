// The selected lane's current call, large: narration, grid, algorithm and attention mask.
import { button, h, setChildren, setText, table, throttled } from "./dom.js";
import { download } from "./files.js";
import { gridAt, gridFile, gridView } from "./grid.js";
import { describeCell, gridRows } from "./grid-rows.js";
import { Heatmap } from "./heatmap.js";
import { algorithm, narrate } from "./narration.js";
import { TITLES } from "./words.js";

// Plotly takes longer than a frame, so the mask follows the playhead instead of holding it up.
const HEATMAP_MILLISECONDS = 400;
const LIVE_FRAMES_A_HEATMAP = 3;

export class Inspector {
  #shown = null;
  #liveFrames = 0;

  constructor(player, { withMask }) {
    this.player = player;
    this.heading = h("h2");
    this.narration = h("p.narration");
    this.grid = gridView("Grid of the selected iteration");
    this.algorithm = h("div");
    this.heatmap = withMask ? new Heatmap() : null;
    this.cells = h("details", { ontoggle: () => this.#drawCells() }, h("summary", {}, "This grid as a table"), h("div"));
    this.element = h("section.inspector.card", { "aria-label": "Selected iteration" },
      h("header", {}, this.heading, button("Save grid as SVG", () => this.#saveGrid())),
      this.narration, this.grid.element, h("div.split", {}, h("div", {}, this.algorithm, this.cells), this.heatmap?.element));
    const drawMask = () => this.heatmap?.show(this.source?.step.calls[this.source.callsDone - 1], this.source?.vocabulary);
    this.maskSoon = throttled(drawMask, HEATMAP_MILLISECONDS);
  }

  draw() {
    const { focus: lane, live, playing } = this.player;
    const calls = this.player.callsOf(lane);
    const streaming = live && playing;
    if (this.#shown?.lane === lane && this.#shown.calls === calls && this.#shown.streaming === streaming) return false;
    this.#shown = { lane, calls, streaming };
    const call = lane.calls[calls - 1];
    const source = (this.source = call && gridAt(lane, calls));
    const sampled = lane.trace.settings.temperature > 0;
    setText(this.heading, `${TITLES[lane.schedule]}${call ? ` · ${lane.iterationName(call.step)} · call ${calls}` : ""}`);
    this.narration.ariaLive = playing ? "off" : "polite";
    setText(this.narration, source ? narrate(source, { sampled, last: lane.finished && calls === lane.calls.length })
      : "Press play, or step forward, to make the first call.");
    this.grid.show(source);
    setChildren(this.algorithm, source && algorithm(source, sampled));
    this.#drawCells();
    if (!streaming || this.#liveFrames++ % LIVE_FRAMES_A_HEATMAP === 0) this.maskSoon();
    return true;
  }

  settle() {
    this.grid.revealDecision();
  }

  #drawCells() {
    if (!this.cells.open) return;
    const { step, schedule, callsDone, vocabulary } = this.source ?? {};
    const rows = step ? gridRows(step, schedule, callsDone).rows : [];
    const described = rows.flatMap(({ label, cells }) => cells.map((cell) => [label, describeCell(cell, vocabulary).replaceAll("\n", "; ")]));
    this.cells.lastChild.replaceChildren(table(["Row", "Token"], described));
  }

  #saveGrid() {
    const file = this.source && gridFile(this.source, this.heading.textContent);
    if (file) download("grid.svg", file, "image/svg+xml");
    else setText(this.narration, "There is no grid to save yet. Step forward to a call that predicts something.");
  }
}
