// This card holds the picture, the line that says which calls it shows, and its legend.
import { leastBy } from "../lib/tools.js";
import { shownCaption, shownPicture } from "../state/shown.js";
import { bandOf, climbers, stairsFor } from "../trace/stairs.js";
import { button } from "../ui/controls.js";
import { h, setChildren, setQuoted, setText } from "../ui/dom.js";
import { hasTrees, legend, legendStates, namesSources, TREE_KEY } from "./legend.js";
import { SOURCES_KEY } from "./rows-drawing.js";
import { Staircase } from "./staircase.js";
import { laneColour } from "./track.js";

const READING_MILLISECONDS = 300; // A picture that moved on a dozen times a second could not be read.

export class PictureCard {
  #state = h("b");
  #caption = h("span");
  #legend = h("div.legend-holder");
  #staircase;
  #switch;
  /** This sums up what the whole picture was last drawn for. When it changes, every band is drawn again. */
  #pictured = "";
  /** This gives each band's current call, and when it was drawn. @type {Map<LaneIndex, {calls: number, at: number}>} */
  #drawn = new Map();

  /**
   * @param {Player} player
   * @param {boolean} masks If this is true, each band shows an attention mask.
   * @param {(spot: import("./band.js").Spot | undefined) => void} point It is told which token the visitor points at.
   */
  constructor(player, masks, point) {
    this.player = player;
    this.#staircase = new Staircase({
      masks,
      point,
      choose: ({ cell, row, index }) =>
        index && row.call ? player.seekCall(index, row.call) : player.compareAt(cell.position, index),
      open: (lane, call) => player.open(lane, call),
      hold: () => {
        if (player.playing) player.toggle();
      },
    });
    this.#switch = button("", () => (player.word === null ? player.compareHere() : player.seek(player.moment)));
    const header = h("header", h("p", this.#state, " ", this.#caption), this.#switch);
    this.element = h("section.picture.card", header, this.#staircase.element, this.#legend);
  }

  /** Draw the legend for a new race, or for more of a live one. @param {boolean} isNew */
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
  }

  #drawCaption() {
    const { player } = this;
    const { pictured, word, focus } = player;
    const { state, caption } = shownCaption(player);
    setText(this.#state, state);
    setQuoted(this.#caption, caption);
    setText(this.#switch, word === null ? "Compare at one word" : "Follow the playhead");
    this.element.classList.toggle("comparing", word !== null);
    this.#switch.hidden = word === null && (pictured.length < 2 || !focus.tokensAfter(player.callsOf(focus)));
  }

  /**
   * Return the lanes whose bands should be drawn again now. While a race plays they take turns, which keeps frames
   * short.
   */
  #due() {
    const { player } = this;
    const behind = [...this.#drawn].filter(([lane, { calls }]) => calls !== player.shownCalls(lane));
    if (!player.playing || (player.live && player.paced) || !behind.length) return behind.map(([lane]) => lane);
    const [lane, { at }] = leastBy(behind, ([, drawn]) => drawn.at);
    return performance.now() - at < READING_MILLISECONDS ? [] : [lane];
  }

  /** Draw what is due, and return whether the selected lane's call may have changed. */
  draw() {
    const { player } = this;
    const { pictured, word, focus, playing } = player;
    const kind = [word, playing, focus.lane.key, ...pictured.map(({ lane }) => lane.key)].join();
    const redrawsAll = kind !== this.#pictured;
    const due = redrawsAll ? climbers(pictured) : this.#due();
    if (!playing || due.length) this.#drawCaption();
    if (redrawsAll) this.#drawn.clear();
    for (const lane of due) this.#drawn.set(lane, { calls: player.shownCalls(lane), at: performance.now() });
    if (!playing && due.length) this.#staircase.reset();
    if (redrawsAll || (word !== null && due.length)) this.#staircase.show(shownPicture(player));
    else for (const lane of due) this.#staircase.update(bandOf(lane, player.shownCalls(lane), stairsFor(pictured)));
    if (redrawsAll) this.#legend.style.cssText = laneColour(focus.lane);
    this.#pictured = kind;
    return !playing || redrawsAll || due.includes(focus) || !this.#drawn.has(focus);
  }
}
