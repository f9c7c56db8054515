// Plotly in the page's own colours, on one lasting element, so that a redraw keeps the zoom and never flickers.
import { button, h } from "./dom.js";

const DASHES = { ar: "dot", linear: "dash", quadratic: "dashdot", packed: "solid", branched: "longdash", native: "longdashdot" };
export const MARKERS = { ar: "circle", linear: "square", quadratic: "diamond", packed: "star", branched: "triangle-up", native: "x" };
const plots = new Set();

/** Plotly reads its labels as a little HTML, and its templates as %{…}. */
export const plain = (text) => String(text).replace(/[&<>%$]/g, (character) => `&#${character.charCodeAt(0)};`);

export class Plot {
  #build = null;
  #listeners = [];

  /** `title` heads the figure and names its exports. */
  constructor(title, kind = "") {
    this.title = h("span", {}, title);
    this.area = h("div.plot-area", { role: "img", "aria-label": title });
    const save = (format) => button(format.toUpperCase(), () => this.#save(format), { "aria-label": `Save “${title}” as ${format.toUpperCase()}` });
    this.element = h(`figure.plot${kind && `.${kind}`}`, {}, h("figcaption", {}, this.title, save("svg"), save("png")), this.area);
    this.observer = new ResizeObserver(() => this.#resized());
    this.observer.observe(this.area);
    plots.add(this);
  }

  /** `build(colour)` returns {data, layout}; it runs again when the theme or the size changes. */
  draw(build = this.#build) {
    this.#build = build;
    if (!build || !this.area.clientWidth || !window.Plotly) return;
    const figure = this.#figure(this.area);
    const first = !this.area.on;
    this.size = `${this.area.clientWidth},${this.area.clientHeight}`;
    Object.assign(figure.layout, { width: this.area.clientWidth, height: this.area.clientHeight });
    Plotly.react(this.area, figure.data, figure.layout, { displayModeBar: false, showTips: false });
    if (first) for (const [event, listener] of this.#listeners) this.area.on(event, listener);
    this.onDrawn?.();
  }

  on(event, listener) {
    this.#listeners.push([event, listener]);
  }

  dispose() {
    this.observer.disconnect();
    plots.delete(this);
    window.Plotly?.purge(this.area);
  }

  #resized() {
    if (this.size !== `${this.area.clientWidth},${this.area.clientHeight}`) this.draw();
  }

  #figure(themed) {
    const style = getComputedStyle(themed);
    const colour = (name) => style.getPropertyValue(`--${name}`).trim() || style.getPropertyValue("--muted").trim();
    const { data, layout } = this.#build(colour);
    const axis = { gridcolor: colour("wash"), linecolor: colour("line-strong"), zeroline: false, automargin: true };
    const themedLayout = {
      font: { family: style.fontFamily, size: parseFloat(style.fontSize) * 0.8, color: colour("ink") },
      paper_bgcolor: colour("card"), plot_bgcolor: colour("card"), margin: { l: 8, r: 12, t: 6, b: 8 }, showlegend: false,
      legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom" }, ...layout,
    };
    for (const name of new Set(["xaxis", "yaxis", ...Object.keys(layout).filter((key) => /^[xy]axis/.test(key))])) {
      const { title, ...rest } = layout[name] ?? {};
      themedLayout[name] = { ...axis, ...rest, title: { text: title, standoff: 4 } };
    }
    return { data, layout: themedLayout };
  }

  /** Exports are light, titled and slide-sized, whatever the page looks like. */
  async #save(format) {
    if (!this.#build) return;
    const light = document.body.appendChild(h("div.ps.light", { style: "font-size:20px" }));
    const { data, layout } = this.#figure(light);
    light.remove();
    const named = data.some((trace) => trace.name);
    const title = { text: plain(this.title.textContent), x: 0.01, y: 0.98 };
    const figure = { data, layout: { ...layout, title, showlegend: named, margin: { ...layout.margin, t: 100, r: 30 } } };
    const filename = this.title.textContent.toLowerCase().replace(/[^a-z0-9]+/g, "-");
    const height = data[0]?.type === "heatmap" ? 960 : 600;
    await Plotly.downloadImage(figure, { format, filename, width: 1066, height, scale: format === "png" ? 2 : 1 });
  }
}

export const laneLine = (schedule, colour) =>
  ({ color: colour(schedule), dash: DASHES[schedule], width: schedule === "packed" ? 2.5 : 2 });

export function redrawPlots() {
  for (const plot of plots) plot.draw();
}

export function disposePlotsIn(element) {
  for (const plot of plots) if (element.contains(plot.element)) plot.dispose();
}

new MutationObserver(redrawPlots).observe(document.body, { attributeFilter: ["class"] });
