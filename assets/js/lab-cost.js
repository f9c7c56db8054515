// Which schedule wins, for any cost of a call and any drafter. Calls and rows come from the real schedules.
import { costModel, fitLine } from "./cost-model.js";
import { button, h, slider, throttled } from "./dom.js";
import { ask } from "./navigation.js";
import { laneLine, MARKERS, Plot } from "./plot.js";
import { explained, fixed, TITLES } from "./words.js";

const ROW_SHARES = Array.from({ length: 34 }, (_, i) => 10 ** (-3.3 + i / 10)); // delta / tau
const percent = (share) => `${Math.round(100 * share)}%`;
const speeds = (costs, tau, delta) => costs.map(([calls, rows]) => 1000 / (tau * calls + delta * rows));

/** Measured points beside the line through them. */
export function fitFigure(points, name, colour, marked) {
  const { tau, delta } = fitLine(points);
  const widest = points.at(-1)[0];
  return {
    data: [
      { name, x: points.map(([x]) => x), y: points.map(([, y]) => y), mode: "markers", marker: { color: colour("packed"), size: 10 } },
      { name: "straight-line fit", x: [0, widest], y: [tau, tau + delta * widest], mode: "lines", line: { color: colour("muted"), dash: "dash" } },
    ],
    layout: {
      showlegend: true, xaxis: { title: "rows in the call" }, yaxis: { title: "ms a call", rangemode: "tozero" },
      shapes: marked ? [{ type: "line", x0: marked, x1: marked, yref: "paper", y0: 0, y1: 1, line: { color: colour("linear") } }] : [],
    },
  };
}

export function costLab(simulation, measure) {
  const { qualities, widths, costs } = simulation;
  const [curves, map, fit] = ["Throughput against W (simulated)", "Who wins, at its best W (simulated)", "How well the line fits"].map((title) => new Plot(title, "result"));
  const note = h("p.muted");
  let [quality, withBranched] = [qualities.indexOf(0.85), false];
  const schedules = () => Object.keys(costs[0]).filter((name) => withBranched || name !== "branched");

  function drawMap(colour) {
    const names = schedules();
    const winners = costs.map((level) => ROW_SHARES.map((share) => {
      const best = names.map((name) => Math.max(...speeds(level[name], 1, share)));
      return best.indexOf(Math.max(...best));
    }));
    const cells = winners.flatMap((row, y) => row.map((winner, x) => ({ winner, x: Math.log10(ROW_SHARES[x]), y })));
    const regions = [...Map.groupBy(cells, (cell) => cell.winner)].map(([winner, own]) => {
      const mean = (key) => own.reduce((sum, cell) => sum + cell[key], 0) / own.length;
      const distance = (cell) => Math.hypot(3 * (cell.x - mean("x")), cell.y - mean("y"));
      const { x, y } = own.reduce((a, b) => (distance(a) <= distance(b) ? a : b));
      return { x, y, text: TITLES[names[winner]], showarrow: false, bgcolor: colour("card"), xanchor: x > -0.4 ? "right" : x < -2.9 ? "left" : "center" };
    });
    const here = Math.max(-3.3, Math.min(0, Math.log10(costModel.delta / costModel.tau)));
    return {
      data: [{
        type: "heatmap", z: winners, x: ROW_SHARES.map(Math.log10), zmin: -0.5, zmax: names.length - 0.5, showscale: false,
        text: winners.map((row) => row.map((winner) => TITLES[names[winner]])), hoverinfo: "text",
        colorscale: names.flatMap((name, i) => [[i / names.length, colour(name)], [(i + 1) / names.length, colour(name)]]),
      }, {
        x: [here], y: [quality], mode: "markers", hovertemplate: "your sliders<extra></extra>", cliponaxis: false,
        marker: { size: 14, color: colour("card"), line: { color: colour("ink"), width: 3 } },
      }],
      layout: {
        annotations: regions,
        xaxis: { title: "a row's cost, δ / τ (the ring is your sliders)", tickvals: [-3, -2, -1, 0], ticktext: ["0.001", "0.01", "0.1", "1"], range: [-3.35, 0.05] },
        yaxis: { title: "drafter quality", tickvals: qualities.map((_, i) => i), ticktext: qualities.map(percent), range: [-0.5, qualities.length - 0.5] },
      },
    };
  }

  const draw = throttled(() => {
    curves.draw((colour) => ({
      data: schedules().map((name) => ({
        name: TITLES[name], x: widths, y: speeds(costs[quality][name], costModel.tau, costModel.delta), mode: "lines+markers",
        line: laneLine(name, colour), marker: { symbol: MARKERS[name], size: 7 }, hovertemplate: "W = %{x}: %{y:.0f} tokens/s",
      })),
      layout: { showlegend: true, xaxis: { title: "W" }, yaxis: { title: "tokens/s", rangemode: "tozero" } },
    }));
    map.draw(drawMap);
  }, 60);

  const logSlider = (label, min, max, change) =>
    slider(label, { min, max, step: 0.01, value: 0, format: (power) => `${(10 ** power).toPrecision(2) * 1} ms` }, (power) => (change(10 ** power), draw()));
  const tau = logSlider("Fixed cost τ", -1, 2.3, (value) => costModel.set(value, costModel.delta, "your sliders"));
  const delta = logSlider("Cost of a row δ", -3, 1.3, (value) => costModel.set(costModel.tau, value, "your sliders"));

  function preset(points, name, about) {
    const line = fitLine(points);
    costModel.set(line.tau, line.delta, name);
    tau.set(Math.log10(line.tau));
    delta.set(Math.log10(Math.max(line.delta, 1e-3)));
    fit.draw((colour) => fitFigure(points, name, colour));
    note.textContent = `${about} The line is τ = ${fixed(line.tau, 2)} ms and δ = ${fixed(line.delta, 3)} ms, and misses the points by up to ${percent(line.worstError)}.`;
    draw();
  }
  const usePaper = () => preset(costModel.paperPoints, "the paper's A100", "The authors' width probe of Nemotron 8B on an A100 is flat and then rises.");
  usePaper();

  const element = h("div.stack", {},
    h("div.tools", {}, tau, delta,
      slider("Drafter quality", { min: 0, max: qualities.length - 1, value: quality, format: (i) => percent(qualities[i]) }, (i) => ((quality = i), draw())),
      h("label.field", {}, h("input", { type: "checkbox", onchange: ({ target }) => ((withBranched = target.checked), draw()) }), "Add Branched-SS (this project's extension)")),
    h("div.tools", {}, button("Preset: the paper's A100", usePaper), button("Preset: measure this machine", measure),
      button("Replay the race at this cost", () => ask("project"))),
    h("div.figures-grid", {}, curves.element, map.element, fit.element), note,
    h("p.muted", {}, explained(
      "Quality is the share of tokens that a drafter can foresee. The others are surprises, and until the drafter has seen one, half of what follows it is wrong too. Foresight also fades with distance. " +
      "Branched-SS gets the {rows} that Packed-SS uses at the same {W}.")));
  return {
    element,
    useMeasurement: ({ points, model }) => preset(points, "this machine", `Measured just now: ${model.name} on ${model.hardware}, ${model.mode}.`),
  };
}
