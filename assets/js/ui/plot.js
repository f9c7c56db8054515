// A plot is a Plotly chart in the page's own colours. It stays on one element, so that a redraw keeps the zoom and
// never flickers.
import { forXml } from "../lib/format.js";
import { button } from "./controls.js";
import { h, inLightTheme, onThemeChange, paletteOf } from "./dom.js";
import { sketch } from "./sketch.js";

/** @typedef {(colour: Palette) => PlotDescription} Build It describes a chart in the colours of one theme. */

/**
 * Each lane colour has its own dashes and marker, so that colour is never the only signal.
 * @type {Record<string, string[]>}
 */
const PATTERNS = {
  grey: ["dot", "circle"],
  blue: ["dash", "square"],
  amber: ["dashdot", "diamond"],
  rose: ["solid", "star"],
  green: ["longdash", "triangle-up"],
  indigo: ["longdashdot", "x"],
  teal: ["2px,2px", "triangle-down"],
  purple: ["12px,2px", "pentagon"],
  brown: ["6px,2px,2px,2px,2px,2px", "cross"],
  red: ["4px,7px", "hexagram"],
};
const SMALLEST_TYPE = 11;

/** Return the size in pixels of a chart's type. A lecture raises the smallest that is allowed. @param {Element} element */
export function typeSizeOf(element) {
  const style = getComputedStyle(element);
  const smallest = Number.parseFloat(style.getPropertyValue("--smallest")) || SMALLEST_TYPE;
  return Math.max(smallest, 0.8 * Number.parseFloat(style.fontSize) || 0);
}
const LEGEND_ABOVE = { orientation: "h", x: 0, y: 1, yanchor: "bottom" };
/** A saved chart has this size in pixels, which suits a slide. */
const SAVED = { width: 1066, height: 600, heatmapHeight: 960 };
/** This finds the plot that draws in an element, without keeping either alive. @type {WeakMap<Element, Plot>} */
const plotsByArea = new WeakMap();
/** @type {Promise<void> | null} */
let loading = null;
/** The page sets the address of Plotly's script here as it starts. */
export const plotly = { url: "" };

/** Escape text for Plotly, which reads its labels as a little HTML and its templates as %{…}. @param {string} text */
export const escaped = (text) => forXml(text).replace(/[&<>%$]/g, (character) => `&#${character.charCodeAt(0)};`);

/**
 * Return the name, line and marker of a lane's series.
 * @param {Pick<LaneDescription, "label" | "colour">} lane
 * @param {Palette} colour
 */
export function laneStyle(lane, colour) {
  const [dash, symbol] = PATTERNS[lane.colour];
  const color = colour(lane.colour);
  const line = { color, dash, width: 2.2 };
  return { name: escaped(lane.label), mode: "lines+markers", line, marker: { color, symbol, size: 7 } };
}

export class Plot {
  /** @type {Build | null} */
  #build = null;
  /** This is the area's size at the last drawing, or "" if a drawing is still due. */
  #drawnAtSize = "";
  #held = false;
  #sketched;

  /**
   * @param {string} title It heads the figure and names its exports.
   * @param {string} kind This is the figure's CSS class.
   * @param {{sketched?: boolean}} options A sketched line chart is drawn without Plotly until it is opened, as the
   *   first screen needs.
   */
  constructor(title, kind = "result", { sketched = false } = {}) {
    this.#sketched = sketched;
    this.title = h("span", title);
    this.area = h("div.plot-area", { role: "img", "aria-label": title });
    this.opener = button("Zoom", () => this.#open(), { hidden: !sketched, title: "Open it, to zoom and read values" });
    const savers = ["svg", "png"].map((format) =>
      button(format.toUpperCase(), () => this.#save(format), {
        "aria-label": `Save “${title}” as ${format.toUpperCase()}`,
      }),
    );
    this.element = h("figure.plot", { class: kind }, h("figcaption", this.title, this.opener, savers), this.area);
    this.area.addEventListener("click", () => {
      if (this.#sketched) this.#open();
    });
    new ResizeObserver(() => {
      if (this.#drawnAtSize !== this.#size()) this.draw();
    }).observe(this.area);
    this.area.addEventListener("pointerdown", () => this.#hold());
    plotsByArea.set(this.area, this);
  }

  /**
   * Put off redraws until Plotly has seen the pointer's release, since a redraw replaces the axes that a drag is
   * zooming.
   */
  #hold() {
    const released = new AbortController();
    this.#held = true;
    const release = () => {
      released.abort();
      setTimeout(() => {
        this.#held = false;
        if (!this.#drawnAtSize) this.draw();
      });
    };
    for (const event of ["pointerup", "pointercancel"]) addEventListener(event, release, { signal: released.signal });
  }

  /**
   * Draw the chart. `build` runs again when the theme or the size changes. A hidden chart is drawn when it is shown.
   */
  draw(build = this.#build) {
    this.#build = build;
    this.#drawnAtSize = "";
    if (!build || this.#held || !this.area.clientWidth || this.area.closest("details:not([open])")) return;
    if (!globalThis.Plotly && !this.#sketched) {
      this.#open();
      return;
    }
    this.#drawnAtSize = this.#size();
    const { data, layout } = figure(build, this.area);
    const size = { width: this.area.clientWidth, height: this.area.clientHeight };
    if (this.#sketched) return this.area.replaceChildren(sketch(data, layout, size));
    this.opener.hidden = true;
    this.area.querySelector(".sketch, .problem")?.remove();
    Plotly.react(this.area, data, { ...layout, ...size }, { displayModeBar: false, showTips: false });
  }

  /** Load Plotly, and draw the chart with it from now on. */
  async #open() {
    try {
      await loadPlotly();
    } catch {
      const retry = button("Try again", () => this.#open());
      this.area.replaceChildren(h("p.problem", "This chart could not be loaded. Check your connection. ", retry));
      return;
    }
    this.#sketched = false;
    this.draw();
  }

  #size() {
    return `${this.area.clientWidth},${this.area.clientHeight}`;
  }

  /**
   * Download the chart. The file is light, titled and slide-sized, whatever the page looks like.
   * @param {string} format
   */
  async #save(format) {
    const build = this.#build;
    await this.#open();
    if (!build || !globalThis.Plotly) return;
    const { data, layout } = inLightTheme((holder) => figure(build, holder));
    const name = this.title.textContent ?? "";
    const slide = {
      title: { text: escaped(name), x: 0.01, y: 0.98 },
      showlegend: data.some((series) => series.name),
      margin: { ...layout.margin, t: 100, r: Math.max(30, 2 * layout.margin.r) },
    };
    const filename = name.toLowerCase().replace(/[^a-z0-9]+/g, "-");
    const height = data[0]?.type === "heatmap" ? SAVED.heatmapHeight : SAVED.height;
    const scale = format === "png" ? 2 : 1;
    await Plotly.downloadImage(
      { data, layout: { ...layout, ...slide } },
      { format, filename, width: SAVED.width, height, scale },
    );
  }
}

/**
 * Return a chart's series and whole layout, in the type and colours of the element `themed`.
 * @param {Build} build
 * @param {Element} themed
 * @returns {{data: PlotSeries[], layout: PlotLayout}}
 */
function figure(build, themed) {
  const colour = paletteOf(themed);
  const { fontFamily } = getComputedStyle(themed);
  const { data, ...own } = build(colour);
  /** @param {PlotAxis} [axis] */
  const themedAxis = (axis) => ({
    gridcolor: colour("wash"),
    linecolor: colour("line-strong"),
    zeroline: false,
    automargin: true,
    ...axis,
    title: { text: axis?.title, standoff: 6 },
  });
  const layout = {
    font: {
      family: fontFamily,
      size: typeSizeOf(themed),
      color: colour("ink"),
    },
    paper_bgcolor: colour("card"),
    plot_bgcolor: colour("card"),
    margin: { l: 8, r: 12, t: 6, b: 8 },
    showlegend: data.some((series) => series.name),
    legend: { ...LEGEND_ABOVE },
    ...own,
    xaxis: themedAxis(own.xaxis),
    yaxis: themedAxis(own.yaxis),
  };
  return { data, layout };
}

/** Fetch Plotly once. It is several times the size of everything else, so that waits until a chart needs it. */
async function loadPlotly() {
  if (globalThis.Plotly) return;
  loading ??= new Promise((onload, onerror) =>
    document.head.append(h("script", { src: plotly.url, onload, onerror })),
  ).finally(() => {
    loading = null;
  });
  await loading;
}

function redrawPlots() {
  for (const area of document.querySelectorAll(".plot-area")) plotsByArea.get(area)?.draw();
}

/**
 * Return a line across a whole chart, at one value of an axis, as one of Plotly's shapes.
 * @param {"x" | "y"} axis
 * @param {number} value
 * @param {string} color
 */
export function rule(axis, value, color, dash = "solid") {
  const across = axis === "x" ? "y" : "x";
  const ends = { [`${axis}0`]: value, [`${axis}1`]: value, [`${across}0`]: 0, [`${across}1`]: 1 };
  return { type: "line", [`${across}ref`]: "paper", ...ends, line: { color, dash, width: 1 } };
}

/** Turn [x, y] pairs into the two lists of a series. @param {number[][]} pairs */
export const xy = (pairs) => ({ x: pairs.map(([x]) => x), y: pairs.map(([, y]) => y) });

onThemeChange(redrawPlots);
// A chart inside a closed <details> is drawn when that opens. The event does not bubble, so it is captured.
document.addEventListener(
  "toggle",
  ({ target }) => {
    if (target instanceof HTMLDetailsElement) redrawPlots();
  },
  { capture: true },
);
