// These are the paper's figures, redrawn from any race, each as one drawing that is fit for a slide.
import { count } from "../lib/format.js";
import { sum } from "../lib/tools.js";
import { shownCaption, shownPicture } from "../state/shown.js";
import { clockName } from "../trace/cost-model.js";
import { gridRows } from "../trace/grid-rows.js";
import { iterationAt, iterationHeading } from "../trace/iteration.js";
import { promptText } from "../trace/lane-index.js";
import { maskOf } from "../trace/mask.js";
import { narrate } from "../trace/narration.js";
import { climbers } from "../trace/stairs.js";
import { treeOf } from "../trace/tree-layout.js";
import { at, svg } from "../ui/dom.js";
import { cutToFit, label, laneName, wrapped } from "../ui/lettering.js";
import { drawLabelledMask } from "./heatmap.js";
import { drawLegend, legendStates, namesSources, TREE_KEY } from "./legend.js";
import { MASKS_KEY } from "./mask-shapes.js";
import { drawPicture, drawStrips } from "./picture-drawing.js";
import { SOURCES_KEY } from "./rows-drawing.js";
import { LABELS, stripsOf, thinned } from "./rows-layout.js";
import { drawTimeline } from "./timeline.js";
import { laneColour } from "./track.js";

const SLIDE_WIDTH = 960;
const SLIDE_HEIGHT = 540;
const MARGIN = 16;
const TOP = 58;
/** This much of a slide is left under its title and within its margins. */
const BODY = { width: SLIDE_WIDTH - 2 * MARGIN, height: SLIDE_HEIGHT - TOP - MARGIN };
const LINE_HEIGHT = 15;
const BAND_HEIGHT = { least: 130, most: 220 };
const TALLEST_MASK = 300;
const BESIDE_MASK = 110; // The names of its rows need this width.
const LEAST_FOR_A_MASK = 150; // The words above it need this width.

/**
 * Put a drawing on a slide, under a title and the race's prompt. A drawing that is too wide is scaled down.
 * @param {Trace} trace
 * @param {string} title
 * @param {{width: number, height: number, content: Child}} drawing
 */
function titled(trace, title, { width, height, content }) {
  const source = cutToFit(`${trace.model.name}, asked “${promptText(trace).replace(/\s+/g, " ")}”`, BODY.width);
  const scale = Math.min(1, BODY.width / width);
  const heading = [label(MARGIN, 26, title, "title"), label(MARGIN, 43, source, "subtitle")];
  return {
    width: SLIDE_WIDTH,
    height: TOP + scale * height + MARGIN,
    content: [heading, at(MARGIN, TOP, content, scale)],
  };
}

/**
 * Return the iteration that holds a lane's current call.
 * @param {Player} player
 * @param {LaneIndex} lane
 */
function shownIteration(player, lane) {
  const calls = player.shownCalls(lane);
  if (!calls) throw new Error(`${lane.lane.label} has made no call yet. Step forward first.`);
  return iterationAt(lane, calls);
}

/** Draw the picture as it is shown. @param {Player} player */
export function pictureFigure(player) {
  const picture = shownPicture(player);
  if (!picture.bands.some(({ rows }) => rows.length))
    throw new Error("No lane has made a call yet. Step forward first.");
  const key = drawLegend(legendStates(player.pictured), BODY.width);
  const maxHeight = BODY.height - key.height - 4;
  const bandHeight = Math.max(BAND_HEIGHT.least, Math.min(BAND_HEIGHT.most, maxHeight / picture.bands.length));
  const { height, content } = drawPicture(picture, { width: BODY.width, bandHeight });
  const scale = Math.min(1, maxHeight / height);
  const { state, caption } = shownCaption(player);
  return titled(player.focus.trace, `${state} ${caption}`, {
    width: BODY.width,
    height: scale * height + 4 + key.height,
    content: [at(0, 0, content, scale), at(0, scale * height + 4, key.content)],
  });
}

/** Draw each lane's first calls along the clock, as the paper's Figure 1 does. @param {Player} player */
export function figure1({ lanes, clock }) {
  const laneHeight = Math.min(96, (BODY.height - MARGIN) / lanes.length);
  const wide = clock === "calls" ? "" : `, and as wide as its ${clockName(clock)}`;
  const drawing = drawTimeline(lanes, { clock, width: BODY.width, laneHeight });
  return titled(lanes[0].trace, `The first calls: each as tall as its rows${wide}`, drawing);
}

/**
 * Draw the selected lane's whole grid or tree, as Figure 2 does. A long one goes on in further lines, like text.
 * @param {Player} player
 */
export function figure2(player) {
  const lane = player.focus;
  const iteration = shownIteration(player, lane);
  const rows = gridRows(iteration);
  if (!rows.length) throw new Error("This call predicts nothing, so it has no grid. Step forward first.");
  /** @param {string} text @param {string} kind */
  const paragraph = (text, kind) =>
    wrapped(text, BODY.width).map((line, row) => label(0, 10 + LINE_HEIGHT * row, line, kind));
  const story = paragraph(narrate(iteration), "label");
  const key = drawLegend(legendStates([lane]), BODY.width);
  const notes = [namesSources(iteration.step) && SOURCES_KEY, treeOf(iteration.step) && TREE_KEY];
  const note = paragraph(notes.filter(Boolean).join(" "), "subtitle");
  const maxHeight = BODY.height - LINE_HEIGHT * (story.length + note.length + 1) - key.height;

  // Find the largest type at which the lines fit.
  let scale = 1.6;
  let drawn;
  do {
    scale *= 0.9;
    drawn = drawStrips(stripsOf(thinned(rows), BODY.width / scale - LABELS));
  } while (scale * drawn.height > maxHeight);
  const height = scale * drawn.height + 6;
  const top = LINE_HEIGHT * (story.length + 1);
  return titled(lane.trace, `${lane.lane.label} · ${iterationHeading(iteration)}`, {
    width: BODY.width,
    height: top + height + key.height + LINE_HEIGHT * note.length,
    content: svg(
      "g",
      { style: laneColour(lane.lane) },
      story,
      at(0, top, drawn.content, scale),
      at(0, top + height, key.content),
      at(0, top + height + key.height, note),
    ),
  });
}

/** Draw the attention masks of each lane's last iteration in the picture, at one scale. @param {Player} player */
export function masksFigure(player) {
  const { lanes } = player;
  const masks = climbers(lanes).flatMap((index) => {
    const { lane } = index;
    const iteration = shownIteration(player, index);
    const { calls } = iteration.step;
    return calls.slice(0, iteration.callsDone).map((call) => {
      return { lane, iteration, call, job: calls.length > 1 ? `${call.kind}: ` : "" };
    });
  });
  const sizes = masks.map(({ call }) => maskOf(call).rows.length);
  const widthForSquares = Math.max(BODY.width - BESIDE_MASK * masks.length, 70 * masks.length);
  const unit = Math.min(TALLEST_MASK / Math.max(...sizes), widthForSquares / sum(sizes));
  let right = 0;
  const content = masks.map(({ lane, iteration, call, job }) => {
    const drawn = drawLabelledMask(call, iteration, unit, false);
    const left = right;
    const width = Math.max(drawn.width + 6, LEAST_FOR_A_MASK);
    right += width;
    const heading = [
      laneName(0, 10, lane, width),
      label(0, 25, `${job}${count(maskOf(call).rows.length, "row")}`, "subtitle"),
    ];
    return at(left, 0, svg("g", { class: "named-mask", style: laneColour(lane) }, heading, at(0, 34, drawn.content)));
  });
  const title = "Attention masks at one scale: a row may read the filled columns, and all earlier text";
  const height = 56 + Math.max(...sizes) * unit;
  const key = label(0, height - 4, MASKS_KEY, "subtitle");
  return titled(lanes[0].trace, title, { width: right, height, content: [content, key] });
}
