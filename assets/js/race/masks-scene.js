// Lecture's fourth scene: the mask of each lane's current call, side by side, with what that call did.
import { shownPicture } from "../state/shown.js";
import { narrate } from "../trace/narration.js";
import { currentCall, mostRows } from "../trace/stairs.js";
import { h, quoted, setChildren, svg } from "../ui/dom.js";
import { drawMaskPanel } from "./mask-panel.js";
import { laneColour } from "./track.js";

const SIDE = 140; // three panels then fill a projector's width, in type of 16 pixels or more

export class MasksScene {
  element = h("div.masks-scene", { hidden: true });
  /** @type {unknown[]} */
  #shown = [];

  /** @param {Player} player */
  draw(player) {
    const state = [player.lanes, player.pictured.map((lane) => player.shownCalls(lane)).join()];
    if (state.every((part, place) => part === this.#shown[place])) return;
    this.#shown = state;
    const picture = shownPicture(player);
    const panels = picture.bands.map((band) => {
      const shown = currentCall(band);
      const { width, height, content } = drawMaskPanel(shown, SIDE, mostRows(picture));
      return h(
        "section.mask-panel",
        { style: laneColour(band.index.lane) },
        h("h2", band.index.lane.label),
        svg("svg", { class: "drawing", viewBox: `0 0 ${width} ${height}`, translate: "no" }, content),
        shown && h("p", quoted(narrate(shown.iteration))),
      );
    });
    setChildren(this.element, panels);
  }
}
