// The picture, with the line that says which calls it shows, and its legend.
import { shownCaption, shownPicture } from "../state/shown.js";
import { button } from "../ui/controls.js";
import { h, setChildren, setQuoted, setText } from "../ui/dom.js";
import { hasTrees, legend, legendStates, namesSources, TREE_KEY } from "./legend.js";
import { SOURCES_KEY } from "./rows-drawing.js";
import { Staircase } from "./staircase.js";
import { laneColour } from "./track.js";

const READING_MILLISECONDS = 300; // a picture that moved on a dozen times a second could not be read

export class PictureCard {
  #state = h("b");
  #caption = h("span");
  #legend = h("div.legend-holder");
  #staircase;
  #switch;
  #pictured = "";
  #drawnAt = -Infinity;

  /** @param {Player} player @param {boolean} masks @param {(spot: import("./band.js").Spot | undefined) => void} point */
  constructor(player, masks, point) {
    this.player = player;
    this.#staircase = new Staircase({
      masks,
      point,
      choose: ({ cell, row, index }) =>
        index && row.call ? player.seekCall(index, row.call) : player.compareAt(cell.position, index),
      open: (lane, call) => player.open(lane, call),
      hold: () => player.playing && player.toggle(),
    });
    this.#switch = button("", () => (player.word === null ? player.compareHere() : player.seek(player.moment)));
    const header = h("header", h("p", this.#state, " ", this.#caption), this.#switch);
    this.element = h("section.picture.card", header, this.#staircase.element, this.#legend);
  }

  /** After a new race, or more of one. @param {boolean} isNew */
  load(isNew) {
    const { lanes } = this.player;
    const { trace } = lanes[0];
    const hasHoles = trace.settings.order === "confidence" || trace.lanes.some(({ kind }) => kind === "unverified");
    const hints = [
      hasHoles && "▢ is a hole, filled later.",
      hasTrees(lanes) && TREE_KEY,
      lanes.some(({ lane }) => lane.steps.some(namesSources)) && SOURCES_KEY,
    ].filter((hint) => hint !== false);
    setChildren(this.#legend, legend(legendStates(lanes), ...hints));
    if (!isNew) return;
    this.#staircase.reset();
    this.#pictured = "";
    this.#drawnAt = -Infinity;
  }

  /** Returns whether it drew anything. */
  draw() {
    const { player } = this;
    const { pictured, word, focus, playing } = player;
    if (playing && performance.now() - this.#drawnAt < READING_MILLISECONDS) return false;
    const { state, caption } = shownCaption(player);
    setText(this.#state, state);
    setQuoted(this.#caption, caption);
    setText(this.#switch, word === null ? "Compare at one word" : "Follow the playhead");
    this.element.classList.toggle("comparing", word !== null);
    this.#switch.hidden = word === null && (pictured.length < 2 || !focus.tokensAfter(player.callsOf(focus)));
    const shown = [
      word,
      focus.lane.key,
      ...pictured.flatMap((lane) => [lane.lane.key, player.shownCalls(lane)]),
    ].join();
    if (shown === this.#pictured) return false;
    this.#pictured = shown;
    this.#drawnAt = performance.now();
    this.#legend.style.cssText = laneColour(focus.lane);
    if (!playing) this.#staircase.reset();
    this.#staircase.show(shownPicture(player));
    return true;
  }
}
