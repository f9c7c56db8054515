// This charts how often each position of a draft is accepted, for a race's verdict and a benchmark's report.
import { segmented } from "../ui/controls.js";
import { h, setText } from "../ui/dom.js";
import { laneStyle, Plot } from "../ui/plot.js";

const KINDS = {
  Conditional: {
    axis: "accepted, if reached",
    about: "Each share is of the drafts in which every earlier token passed.",
  },
  Cumulative: { axis: "accepted, of all drafts", about: "Each share is of all drafts, as vLLM reports it." },
};

/**
 * Make the chart, or return false if no lane had a draft. For each position, `reached` counts the drafts whose earlier
 * tokens were all accepted, and `passed` those whose token there was accepted too.
 * @param {(Pick<LaneDescription, "label" | "colour"> & {reached: number[], passed: number[]})[]} lanes
 */
export function acceptanceChart(lanes) {
  const plot = new Plot("Acceptance by draft position");
  const about = h("span.muted");
  const longest = Math.max(0, ...lanes.map(({ reached }) => reached.length));
  const chooser = segmented("Kind of acceptance", /** @type {(keyof KINDS)[]} */ (Object.keys(KINDS)), show);

  /** @param {keyof KINDS} kind */
  function show(kind) {
    chooser.show(kind);
    setText(about, KINDS[kind].about);
    setText(plot.title, `Acceptance by draft position (${kind.toLowerCase()})`);
    plot.draw((colour) => ({
      data: lanes.map(({ reached, passed, ...lane }) => {
        const outOf = reached.map((count) => (kind === "Conditional" ? count : reached[0]));
        return {
          ...laneStyle(lane, colour),
          x0: 1,
          y: passed.map((count, place) => count / outOf[place]),
          text: passed.map((count, place) => `${count} of ${outOf[place]}`),
          hovertemplate: "draft token %{x}: %{text}",
        };
      }),
      xaxis: { title: "place in the draft", dtick: Math.ceil(longest / 8) },
      yaxis: { title: KINDS[kind].axis, tickformat: ".0%", range: [-0.03, 1.05] },
    }));
  }
  show("Conditional");
  plot.element.append(h("div.tools", chooser, about));
  return longest > 0 && plot.element;
}
