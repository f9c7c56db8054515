// The picture as one drawing, for a slide or a clip.
import { currentCall, mostRows } from "../trace/stairs.js";
import { at, svg } from "../ui/dom.js";
import { cutToFit, label, laneName, textWidth } from "../ui/lettering.js";
import { describeLane, HEADER } from "./band.js";
import { fit } from "./fitting.js";
import { AROUND_THE_SQUARE, drawMaskPanel, panelWidth } from "./mask-panel.js";
import { drawRows } from "./rows-drawing.js";
import { LABELS } from "./rows-layout.js";
import { laneColour } from "./track.js";

/** @param {import("./rows-layout.js").Strip[]} strips @param {import("./rows-drawing.js").Style} style */
export function drawStrips(strips, style = {}) {
  let height = 0;
  const content = strips.map((strip) => {
    const drawn = drawRows(strip, style);
    height += drawn.height;
    return at(0, height - drawn.height, [drawn.labels, at(LABELS, 0, drawn.body)]);
  });
  return { height, content };
}

/**
 * @param {import("../trace/stairs.js").Picture} picture
 * @param {{width: number, bandHeight?: number}} how Bands that are given a height have masks.
 */
export function drawPicture(picture, { width, bandHeight }) {
  const side = bandHeight ? bandHeight - AROUND_THE_SQUARE : 0;
  const beside = side ? panelWidth(side) : 0;
  const area = { width: width - LABELS - beside - 6, height: (bandHeight ?? Infinity) - HEADER };
  const fitted = fit(picture, area, { isUnfolded: () => Boolean(picture.isUnfolded) });
  const head = drawStrips(fitted.head);
  let { height } = head;
  const bands = fitted.bands.map((band) => {
    const { lane } = band.index;
    const stairs = drawStrips(band.strips);
    const [y, indent] = [height, Math.min(200, 1.25 * textWidth(lane.label) + 6)];
    height += Math.max(bandHeight ?? 0, HEADER + stairs.height);
    return svg(
      "g",
      { class: "band", style: laneColour(lane), "data-lane": lane.key, transform: `translate(0 ${y})` },
      svg("path", { class: "rule", d: `M0 1H${width}` }),
      laneName(0, 15, lane, 240),
      label(indent, 15, cutToFit(describeLane(lane), 1.2 * (width - indent - beside)), "subtitle"),
      at(0, HEADER, stairs.content),
      side > 0 && at(width - beside, 0, drawMaskPanel(currentCall(band), side, mostRows(picture)).content),
    );
  });
  return { width, height, content: [head.content, bands] };
}
