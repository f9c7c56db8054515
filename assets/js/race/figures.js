// The paper's figures, redrawn from any race, each as one drawing that is fit for a slide.
import { count, shorten } from "../lib/format.js";
import { iterationAt } from "../trace/iteration.js";
import { maskOf, regionsOf } from "../trace/mask.js";
import { narrate } from "../trace/narration.js";
import { svg } from "../ui/dom.js";
import { drawGrid, drawLegend, LABELS, label, legendStates, namesSources, SOURCES_KEY } from "./grid.js";
import { iterationHeading } from "./panel.js";
import { maskRuns } from "./small-mask.js";
import { drawTimeline } from "./timeline.js";
import { clockName } from "./transport.js";
import { promptText } from "./view.js";

/** @typedef {import("./view.js").RaceView} RaceView */

const SLIDE = 960;
const SLIDE_HEIGHT = 540;
const MARGIN = 16;
const TOP = 58;
const TALLEST_MASK = 300;
const BESIDE_MASK = 84; // for the names of its rows

/** @param {number} x @param {number} y @param {Child} content */
const at = (x, y, content) => svg("g", { transform: `translate(${x} ${y})` }, content);

/** @param {Trace} trace @param {string} title @param {{width: number, height: number, content: Child}} drawing */
function titled(trace, title, { width, height, content }) {
  const source = `${trace.model.name}, asked “${shorten(promptText(trace).replace(/\s+/g, " "), 120)}”`;
  return {
    width: Math.max(SLIDE, width + 2 * MARGIN),
    height: TOP + height + MARGIN,
    content: [label(MARGIN, 26, title, "title"), label(MARGIN, 43, source, "subtitle"), at(MARGIN, TOP, content)],
  };
}

/** The iteration that a lane's panel shows. @param {RaceView} view @param {LaneIndex} lane */
function shownIteration(view, lane) {
  const calls = view.shownCall(lane);
  if (!calls) throw new Error(`${lane.lane.label} has made no call yet. Step forward first.`);
  return iterationAt(lane, calls);
}

/** @param {RaceView} view */
export function figure1({ player: { lanes, clock } }) {
  const laneHeight = Math.min(96, (SLIDE_HEIGHT - TOP - 2 * MARGIN) / lanes.length);
  const drawing = drawTimeline(lanes, { clock, moment: Infinity, from: 0, width: SLIDE - 2 * MARGIN, laneHeight });
  return titled(
    lanes[0].trace,
    `The first calls: each as tall as its rows${clock === "calls" ? "" : `, and as wide as its ${clockName(clock)}`}`,
    drawing,
  );
}

/** The selected lane's grid, cut to the columns around the place where verification stopped. @param {RaceView} view */
export function figure2(view) {
  const lane = view.player.focus;
  const iteration = shownIteration(view, lane);
  const grid = drawGrid(iteration);
  if (!grid) throw new Error("This call predicts nothing, so it has no grid. Step forward first.");
  const room = SLIDE - 2 * MARGIN - LABELS;
  const wanted = Math.min(grid.decision.x - 0.55 * room, grid.width - room);
  const left = (grid.lefts.find((edge) => edge >= wanted) ?? 1) - 1;
  const right = [...grid.lefts, grid.width].findLast((edge) => edge - left <= room) ?? grid.width;
  const window = {
    x: LABELS,
    y: 26,
    width: right - left - 1,
    height: grid.height,
    viewBox: `${left} 0 ${right - left - 1} ${grid.height}`,
  };
  const key = drawLegend(legendStates([lane]));
  const content = [
    label(0, 10, narrate(iteration), "label"),
    at(0, 26, grid.labels),
    svg("svg", window, grid.body),
    at(0, grid.height + 40, key.keys),
    namesSources(iteration.step) && label(0, grid.height + 74, SOURCES_KEY, "subtitle"),
  ];
  return titled(lane.trace, `${lane.lane.label} · ${iterationHeading(iteration)}`, {
    width: key.width,
    height: grid.height + 76,
    content,
  });
}

/** The masks of the iterations that the panels show, at one scale. @param {RaceView} view */
export function masksFigure(view) {
  const { lanes } = view.player;
  const drafting = lanes.filter(({ lane }) => lane.kind !== "plain");
  const masks = (drafting.length ? drafting : lanes).flatMap((lane) => {
    const { step } = shownIteration(view, lane);
    return step.calls.map((call) => ({ lane: lane.lane, call, several: step.calls.length > 1, mask: maskOf(call) }));
  });
  const sizes = masks.map(({ mask }) => mask.rows.length);
  const room = Math.max(SLIDE - 2 * MARGIN - BESIDE_MASK * masks.length, 70 * masks.length);
  const unit = Math.min(TALLEST_MASK / Math.max(...sizes), room / sizes.reduce((a, b) => a + b));
  let right = 0;
  const content = masks.map(({ lane, call, several, mask }) => {
    const side = mask.rows.length * unit;
    const left = right;
    right += Math.max(side + BESIDE_MASK, 130);
    const name = label(0, 10, lane.label, "lane-name");
    name.style.setProperty("--lane", `var(--${lane.colour})`);
    const runs = maskRuns(mask).map(({ x, y, length, shade }) =>
      svg("rect", {
        x: x * unit,
        y: y * unit,
        width: length * unit,
        height: unit,
        style: `fill: var(--${shade})`,
        "shape-rendering": "crispEdges",
      }),
    );
    const regions = regionsOf(mask.rows).filter(({ start, end }) => (end - start) * unit >= 10);
    return at(left, 0, [
      name,
      label(0, 25, `${several ? `${call.kind}: ` : ""}${count(call.rows, "row")}`, "subtitle"),
      at(0, 32, [
        svg("rect", { width: side, height: side, style: "fill: var(--wash)" }),
        runs,
        regions.map(({ name, start, end }) => label(side + 4, ((start + end) / 2) * unit + 3, name, "heading")),
      ]),
    ]);
  });
  const title = "Attention masks at one scale: a row may read the columns that are filled, and all earlier text";
  return titled(lanes[0].trace, title, { width: right, height: 32 + Math.max(...sizes) * unit, content });
}
