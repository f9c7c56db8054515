// The attention mask of one call: who may read whom.
import { h } from "./dom.js";
import { plain, Plot } from "./plot.js";
import { canSee, rowsOf } from "./trace.js";
import { count, shorten, spell } from "./words.js";

const PROMPT_ROWS_SHOWN = 6;
const MOST_TICKS = 40;
const MOST_REGION_LABELS = 12;
const MARGINS = { withTokens: { l: 112, r: 90, t: 8, b: 108 }, byRole: { l: 46, r: 84, t: 46, b: 4 } };
const MIN_PLOT_HEIGHT = 64; // Plotly shrinks the margins of anything lower
const BAND_SHARE = 1 / 9;
const [HIDDEN, PREFIX, VERIFIER, PADDING, PROPOSAL] = [0, 1, 2, 3, 4];
const COLOURS = ["card", "line-strong", "mask-verifier", "mask-padding", "mask-proposal"];
const REGIONS = {
  prompt: "prompt", last: "verifier", draft: "verifier", padding: "padding", proposal: "proposal",
  N: "N: new token", O: "O: old draft", M: "M: verifier", R: "R: proposal",
};
const shade = (role) => (role === "proposal" || role === "R" ? PROPOSAL : role === "padding" || role === "O" ? PADDING : VERIFIER);

/** Runs of rows under one label; branches are numbered where there are several. */
function regionsOf(rows) {
  const regions = [];
  rows.forEach((row, index) => {
    const [name, last] = [REGIONS[row.role], regions.at(-1)];
    if (last?.name === name && (name === "verifier" || last.segment === row.segment)) last.end = index + 1;
    else regions.push({ name, segment: row.segment, start: index, end: index + 1, drafts: shade(row.role) === PROPOSAL });
  });
  const branches = regions.filter((region) => region.drafts);
  if (branches.length > 1) branches.forEach((region, i) => (region.name = `${region.name} ${i + 1}`));
  return regions;
}

const bandOf = (rows) => Math.max(1, rows * BAND_SHARE);

/** The side of a square, in pixels, at which a mask of `rows` rows named by role fits `width`. */
export const squareThatFits = (rows, width) => (width - MARGINS.byRole.l - MARGINS.byRole.r) / (rows + bandOf(rows));

export class Heatmap {
  #rows = [];
  #label = String;

  constructor(title = "Attention mask") {
    this.plot = new Plot(title, "heatmap");
    this.caption = h("p.reads", { "aria-live": "polite" });
    this.area = this.plot.area;
    this.highlight = h("div.row-highlight", { hidden: true });
    this.plot.element.append(this.highlight, this.caption);
    this.element = this.plot.element;
    this.plot.on("plotly_hover", ({ points }) => this.#explain(points[0].pointIndex[0]));
    this.plot.on("plotly_unhover", () => this.#explain(null));
    this.area.tabIndex = 0;
    this.area.addEventListener("keydown", (event) => {
      const move = { ArrowDown: 1, ArrowUp: -1 }[event.key];
      if (!move) return;
      event.preventDefault();
      this.#explain(Math.max(0, Math.min(this.#rows.length - 1, (this.row ?? -1) + move)));
    });
  }

  /** Without a vocabulary, rows are named by role. `square`, in pixels, lets several masks share one scale. */
  show(call, vocabulary, square) {
    const all = call ? rowsOf(call) : [];
    // A long prompt is folded into the band too; only its last rows are drawn.
    this.folded = all[0]?.role === "prompt" ? Math.max(0, call.segments[0].tokens.length - PROMPT_ROWS_SHOWN) : 0;
    this.prefix = (call?.cached ?? 0) + this.folded;
    const rows = (this.#rows = all.slice(this.folded));
    this.#label = (row) => {
      const word = vocabulary ? shorten(spell(vocabulary[row.token]), 10) : row.token ? "[M]" : "tok";
      return `${word} ${row.position}`;
    };
    const size = Math.max(rows.length, 1);
    const band = bandOf(size);
    const margin = vocabulary ? MARGINS.withTokens : MARGINS.byRole;
    if (square) {
      this.element.style.setProperty("--mask-width", `${(size + band) * square + margin.l + margin.r + 20}px`);
      this.element.style.setProperty("--mask-height", `${Math.max(MIN_PLOT_HEIGHT, size * square) + margin.t + margin.b}px`);
    }
    const z = rows.map((row) => [this.prefix ? PREFIX : HIDDEN, ...rows.map((_, j) => (canSee(row, j + this.folded) ? shade(row.role) : HIDDEN))]);
    const edges = Array.from({ length: rows.length + 1 }, (_, i) => i);
    const regions = regionsOf(rows);
    const labelled = regions.filter((_, i) => i % Math.ceil(regions.length / MOST_REGION_LABELS) === 0);
    this.#explain(null);
    this.plot.draw((colour) => {
      const side = square ? size * square : Math.min(this.area.clientHeight - 90, this.area.clientWidth - 200);
      const room = Math.min(MOST_TICKS, Math.max(1, side / 11));
      const depth = square ? Math.max(size, MIN_PLOT_HEIGHT / square) : size;
      const ticked = edges.slice(0, -1).filter((i) => i % Math.ceil(size / room) === 0);
      const ticks = {
        tickvals: ticked.map((i) => i + 0.5), ticktext: ticked.map((i) => plain(this.#label(rows[i]))), showgrid: false,
        showline: false,
        tickfont: { family: "ui-monospace, monospace", size: 10 }, constrain: "domain", automargin: false,
      };
      const gap = side / size < 6 ? 0 : 1;
      return {
        data: [{
          type: "heatmap", z, x: [-band, ...edges], y: edges, zmin: -0.5, zmax: 4.5, showscale: false, xgap: gap, ygap: gap,
          hoverinfo: "none", colorscale: COLOURS.flatMap((name, i) => [[i / 5, colour(name)], [(i + 1) / 5, colour(name)]]),
        }],
        layout: {
          margin,
          xaxis: { ...ticks, title: vocabulary && "may read (token, position id)", range: [-band, size], tickangle: -90, side: vocabulary ? "bottom" : "top", constraintoward: "left" },
          yaxis: { ...ticks, title: vocabulary && "row", range: [depth, 0], scaleanchor: "x", constraintoward: "top" },
          shapes: [
            ...regions.map(({ start, end }) =>
              ({ type: "rect", x0: 0, x1: rows.length, y0: start, y1: end, line: { color: colour("muted"), width: 0.6 } })),
            { type: "rect", x0: -band, x1: 0, y0: 0, y1: rows.length, line: { width: 0 }, fillcolor: colour(this.prefix ? "line-strong" : "card") },
          ],
          annotations: [
            ...labelled.map(({ name, start, end }) => ({ text: name, x: rows.length, y: (start + end) / 2, xanchor: "left", showarrow: false })),
            this.prefix && side >= 90 && {
              text: `${this.folded ? "prompt" : "cached"}: ${this.prefix}`, x: -band / 2, y: rows.length / 2, textangle: -90, showarrow: false,
            },
          ].filter(Boolean),
        },
      };
    });
  }

  #explain(index) {
    const row = this.#rows[(this.row = index)];
    const layout = this.area._fullLayout;
    this.highlight.hidden = !row || !layout;
    if (this.highlight.hidden) {
      this.caption.textContent = `${count(this.#rows.length + this.folded, "row")}. A filled square means that the row may read that column. Hover a row, or use ↑ and ↓.`;
      return;
    }
    const { xaxis, yaxis } = layout;
    Object.assign(this.highlight.style, {
      top: `${this.area.offsetTop + yaxis._offset + yaxis.l2p(index)}px`, height: `${Math.max(2, yaxis.l2p(index + 1) - yaxis.l2p(index))}px`,
      left: `${this.area.offsetLeft + xaxis._offset}px`, width: `${xaxis.l2p(this.#rows.length)}px`,
    });
    const others = this.#rows.filter((_, j) => j !== index && canSee(row, j + this.folded));
    const byRegion = Map.groupBy(others, (other) => REGIONS[other.role]);
    const parts = [...byRegion].map(([name, seen]) => `${count(seen.length, "row")} of “${name}”`);
    const reads = [this.prefix && `the ${count(this.prefix, "earlier token")}`, ...parts].filter(Boolean);
    this.caption.textContent = `Row “${this.#label(row)}” (${REGIONS[row.role]}) reads ${reads.length ? `${reads.join(", ")} and ` : "only "}itself.`;
  }
}
