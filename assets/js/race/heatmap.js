// The attention mask of one call, labelled: which row may read which.
import { count, shorten, spell } from "../lib/format.js";
import { range } from "../lib/tools.js";
import { canRead, maskOf, regionsOf } from "../trace/mask.js";
import { takenRows } from "../trace/tree-layout.js";
import { h, setText } from "../ui/dom.js";
import { escaped, Plot } from "../ui/plot.js";
import { maskRuns } from "./small-mask.js";

/** A colour of the theme and its opacity, for each kind of square. The stylesheet shades small masks alike. */
const SHADES = {
  unread: ["card", "ff"],
  earlier: ["line", "ff"],
  void: ["line-strong", "ff"],
  verifier: ["lane", "ff"],
  padding: ["lane", "30"],
  proposal: ["lane", "78"],
  path: ["ink", "ff"],
};
const COLOURS = Object.keys(SHADES);
export const TICK_PIXELS = 12;
const MARGINS = {
  withTokens: { l: 110, r: 92, t: 8, b: 104 },
  withWords: { l: 52, r: 84, t: 6, b: 52 },
  bare: { l: 6, r: 84, t: 6, b: 6 },
};
const SMALLEST_PLOT = 64; // Plotly shrinks the margins of anything lower
const MOST_ROWS_AS_CELLS = 150; // beyond this, the mask is drawn as one picture

/** How many columns stand for all the earlier tokens. @param {number} rows */
const bandOf = (rows) => Math.ceil(rows / 9);

/** The side of a square, in pixels, at which an example's mask fits `width`. @param {number} rows @param {number} width */
export function squareThatFits(rows, width) {
  /** @param {{l: number, r: number}} margin */
  const within = ({ l, r }) => (width - l - r) / (rows + bandOf(rows));
  const labelled = within(MARGINS.withWords);
  return labelled >= TICK_PIXELS ? labelled : Math.min(TICK_PIXELS - 1, within(MARGINS.bare));
}

/** Keeps the labels that have room, from the first on. @template {{y: number}} T @param {T[]} labels @param {number} spacing */
function spacedOut(labels, spacing) {
  let last = -Infinity;
  return labels.filter(({ y }) => {
    if (y - last < spacing) return false;
    last = y;
    return true;
  });
}

export class Heatmap {
  /** @type {import("../trace/mask.js").Mask} */
  #mask = { rows: [], earlier: 0, folded: 0 };
  /** @type {string[]} */
  #names = [];
  #row = -1;

  constructor(title = "Attention mask") {
    this.plot = new Plot(title, "heatmap");
    this.caption = h("p.reads", { "aria-live": "polite" });
    this.element = this.plot.element;
    this.element.append(this.caption);
    // A tap reaches Plotly as a click.
    for (const event of ["plotly_hover", "plotly_click"])
      this.plot.on(event, ({ points }) => this.#explain(points[0].pointIndex[0]));
    this.plot.area.tabIndex = 0;
    this.plot.area.translate = false; // its labels are tokens
    this.plot.area.addEventListener("keydown", (event) => {
      if (event.key !== "ArrowDown" && event.key !== "ArrowUp") return;
      event.preventDefault();
      this.#explain(Math.max(0, Math.min(this.#mask.rows.length - 1, this.#row + (event.key === "ArrowUp" ? -1 : 1))));
    });
  }

  /**
   * With an iteration, rows are named by token and by position in the answer, as in its grid. Without one, `square`
   * gives a cell's side in pixels, so that several masks can share a scale, and the call's `words` name its rows.
   * @param {Pick<CallTrace, "segments" | "cached"> & {words?: string[]}} call
   * @param {{iteration?: Iteration, square?: number}} how
   */
  show(call, { iteration, square = 0 }) {
    const mask = maskOf(call);
    const size = mask.rows.length;
    const band = bandOf(size);
    const withWords = call.words && square >= TICK_PIXELS;
    const margin = iteration ? MARGINS.withTokens : withWords ? MARGINS.withWords : MARGINS.bare;
    this.#mask = mask;
    this.#row = -1;
    const taken = iteration && takenRows(iteration.step);
    this.#names = mask.rows.map((row, index) => {
      if (!iteration) return call.words?.[index] ?? "";
      const place = row.position - iteration.promptLength + 1;
      const mark = taken?.has(mask.folded + index) ? "✓ " : "";
      return `${mark}${shorten(spell(iteration.vocabulary[row.token]), 9)} ${place > 0 ? place : "–"}`;
    });
    if (square) {
      this.element.style.setProperty("--mask-width", `${(size + band) * square + margin.l + margin.r + 20}px`);
      this.element.style.setProperty(
        "--mask-height",
        `${Math.max(SMALLEST_PLOT, size * square) + margin.t + margin.b}px`,
      );
    }
    const z = mask.rows.map(() => new Uint8Array(band + size).fill(mask.earlier ? 1 : 0, 0, band));
    for (const { x, y, length, shade } of maskRuns(mask, iteration)) {
      z[y].fill(COLOURS.indexOf(shade), band + x, band + x + length);
    }
    setText(
      this.caption,
      `${count(size, "row")}${mask.folded ? `, after ${mask.folded} of the prompt's in the grey band` : ""}. ` +
        `A filled square means that the row may read that column. ${taken?.size ? "Rows marked ✓ are the path taken. " : ""}` +
        "Point at a row, or use ↑ and ↓.",
    );
    this.plot.draw((colour) => {
      const { clientWidth, clientHeight } = this.plot.area;
      const unit =
        square ||
        Math.min((clientHeight - margin.t - margin.b) / size, (clientWidth - margin.l - margin.r) / (size + band));
      const every = iteration || withWords ? Math.ceil(TICK_PIXELS / Math.max(unit, 0.01)) : 0;
      const axis = { ...this.#axis(every), fixedrange: !iteration };
      if (unit >= 20) axis.tickfont.size = 14;
      const gap = unit < 6 ? 0 : 1;
      const steps = Object.values(SHADES).flatMap(([name, opacity], i) =>
        [i, i + 1].map((edge) => [edge / COLOURS.length, colour(name) + opacity]),
      );
      return {
        data: [
          {
            type: "heatmap",
            z,
            x0: 0.5 - band,
            y0: 0.5,
            zmin: -0.5,
            zmax: COLOURS.length - 0.5,
            colorscale: steps,
            showscale: false,
            xgap: gap,
            ygap: gap,
            zsmooth: size > MOST_ROWS_AS_CELLS && "fast",
            hoverinfo: "none",
          },
        ],
        layout: {
          margin,
          xaxis: {
            ...axis,
            title: iteration && "may read (token, position)",
            range: [-band, size],
            tickangle: -90,
            constraintoward: "left",
          },
          yaxis: {
            ...axis,
            range: [square ? Math.max(size, SMALLEST_PLOT / square) : size, 0],
            scaleanchor: "x",
            constraintoward: "top",
          },
          ...this.#marks(colour, unit),
        },
      };
    });
  }

  /** @param {number} every Every so many rows get a label; 0 for none. */
  #axis(every) {
    const ticked = every ? range(this.#names.length).filter((row) => row % every === 0) : [];
    return {
      tickvals: ticked.map((row) => row + 0.5),
      ticktext: ticked.map((row) => escaped(this.#names[row])),
      tickfont: { family: "ui-monospace, monospace", size: 10 },
      showgrid: false,
      showline: false,
      constrain: "domain",
      automargin: false,
    };
  }

  /** Outlines and names for each run of rows, the band of earlier tokens and the row pointed at. @param {Palette} colour @param {number} unit */
  #marks(colour, unit) {
    const { rows, earlier, folded } = this.#mask;
    const size = rows.length;
    const band = bandOf(size);
    const regions = regionsOf(rows);
    const names = regions.map(({ name, start, end }) => ({
      text: name,
      x: size,
      y: (start + end) / 2,
      xanchor: "left",
      showarrow: false,
    }));
    const shapes = regions.map(({ start, end }) => ({
      type: "rect",
      x0: 0,
      x1: size,
      y0: start,
      y1: end,
      line: { color: colour("muted"), width: 0.6 },
    }));
    const pointedAt = {
      type: "rect",
      x0: -band,
      x1: size,
      y0: this.#row,
      y1: this.#row + 1,
      line: { color: colour("ink"), width: 2 },
    };
    const bandName = {
      text: `${folded ? "prompt" : "earlier"}: ${earlier}`,
      x: -band / 2,
      y: size / 2,
      textangle: -90,
      showarrow: false,
    };
    return {
      shapes: this.#row < 0 ? shapes : [...shapes, pointedAt],
      annotations: [...spacedOut(names, 14 / unit), ...(earlier && size * unit >= 90 ? [bandName] : [])],
    };
  }

  /** @param {number} index */
  #explain(index) {
    if (index === this.#row) return;
    const { rows, earlier } = this.#mask;
    const row = rows[index];
    this.#row = index;
    const others = rows.filter((_, column) => column !== index && canRead(row, column));
    const parts = [...Map.groupBy(others, (other) => other.region)].map(([name, read]) =>
      read.length === 1 ? `“${this.#names[rows.indexOf(read[0])]}”` : `${read.length} rows of “${name}”`,
    );
    const reads = earlier ? [`the ${count(earlier, "earlier token")}`, ...parts] : parts;
    setText(
      this.caption,
      `Row ${this.#mask.folded + index + 1}, “${this.#names[index]}” (${row.region}), reads ${reads.length ? `${reads.join(", ")} and ` : "only "}itself.`,
    );
    if (rows.length <= MOST_ROWS_AS_CELLS) this.plot.draw(); // outlining the row redraws the whole picture
  }
}
