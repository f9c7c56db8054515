// Every view of a race. It draws whatever its player holds, and keeps no state of its own but the elements.
import { shorten } from "../lib/format.js";
import { shownLanes, shownPicture, shownWords } from "../state/shown.js";
import { promptText } from "../trace/lane-index.js";
import { narrate } from "../trace/narration.js";
import { lastCall } from "../trace/stairs.js";
import { h, onThemeChange, reducedMotion, setChildren, setQuoted, setText } from "../ui/dom.js";
import { explained } from "../ui/tips.js";
import { Answer } from "./answer.js";
import { Charts } from "./charts.js";
import { Detail } from "./detail.js";
import { hasTrees, legend, legendStates, namesSources, TREE_KEY } from "./legend.js";
import { SOURCES_KEY } from "./rows-drawing.js";
import { Staircase } from "./staircase.js";
import { laneColour, Track } from "./track.js";
import { playbackKeys, Transport } from "./transport.js";
import { Claims, Verdict } from "./verdict.js";

/** @typedef {"track" | "options" | "picture" | "answer" | "charts" | "verdict"} Part */

/** @type {Part[]} */
const EVERYTHING = ["track", "options", "picture", "answer", "charts", "verdict"];
const TRACK_KEY = "A brick is the {tokens} of one {call}. A ○ call only {drafts}.";

export class RaceView {
  verdict = new Verdict();
  onDraw = () => {};
  #claims = new Claims();
  #badge = h("span.badge");
  #prompt = h("span.prompt");
  #title = h("h2");
  #key = h("p.key-line");
  #headline = h("p.headline");
  #narration = h("p.narration");
  #legend = h("div.legend-holder");
  #answer;
  #detail;
  #staircase;
  #lifetime = new AbortController();
  /** What the elements were last built for. @type {Partial<Pick<Player, "lanes" | "arrivals" | "paired">>} */
  #built = {};
  #pictured = "";

  /** @param {Player} player @param {Part[]} parts */
  constructor(player, parts = EVERYTHING) {
    /** @param {Part} part */
    const has = (part) => parts.includes(part);
    this.has = has;
    this.player = player;
    player.still = reducedMotion();
    player.onChange = () => this.#draw();
    onThemeChange(() => player.onChange());
    this.#answer = new Answer(player);
    /** A place for buttons, beside the answer. */
    this.answerTools = this.#answer.tools;
    this.#detail = new Detail(player);
    this.#staircase = new Staircase({
      choose: ({ cell, row }) => row.kind === "text" && player.showWord(cell.position),
      open: (lane, call) => player.open(lane, call),
      point: (spot) => this.#light(spot?.cell.position, spot?.index?.lane.key),
    });
    this.track = new Track(player);
    this.transport = new Transport(player, has("options"));
    this.charts = has("charts") ? new Charts(player) : null;
    const about = h("p.about", this.#badge, this.#prompt);
    const picture = h("section.picture.card", this.#staircase.element, this.#narration, this.#legend);
    const arena = h("section.arena.card", this.#title, this.#headline, this.track.element, this.#key);
    this.element = h(
      "div.race",
      { hidden: true, class: has("charts") ? "whole" : "" },
      h("div.race-bar", about, this.transport.element),
      has("picture") && picture,
      h(
        "div.readings",
        has("track") && arena,
        has("answer") && this.#answer.element,
        this.charts && h("div.charts", this.charts.elements),
        has("verdict") && this.#claims.element,
      ),
      has("verdict") && this.verdict.element,
      this.#detail.element,
    );
    playbackKeys(this.element, this.player, this.#lifetime.signal);
    this.#answer.element.addEventListener("pointerover", ({ target }) => {
      const { dataset, parentElement } = /** @type {HTMLElement} */ (target);
      this.#light(dataset.position, parentElement?.dataset.lane);
    });
    this.#answer.element.addEventListener("pointerleave", () => this.#light());
  }

  get trace() {
    return this.player.trace;
  }

  /** Make the elements for a new race, or for more of a live one. @param {Trace} trace */
  #build(trace) {
    const { lanes, arrivals, paired } = this.player;
    const isNew = lanes !== this.#built.lanes;
    if (isNew) {
      this.#prompt.dataset.tip = shorten(promptText(trace), 900);
      this.track.load();
      this.element.hidden = false;
    }
    if (isNew || paired !== this.#built.paired) {
      this.#staircase.reset();
      this.#pictured = "";
    }
    if (isNew || arrivals !== this.#built.arrivals) {
      this.#answer.load(isNew);
      this.#drawKeys();
    }
    this.#built = { lanes, arrivals, paired };
  }

  #drawKeys() {
    const { lanes } = this.player;
    const { trace } = lanes[0];
    const hasHoles = trace.settings.order === "confidence" || trace.lanes.some(({ kind }) => kind === "unverified");
    const hints = [
      hasHoles && "▢ is a hole, filled later.",
      hasTrees(lanes) && TREE_KEY,
      lanes.some(({ lane }) => lane.steps.some(namesSources)) && SOURCES_KEY,
    ].filter((hint) => hint !== false);
    setChildren(this.#legend, legend(legendStates(lanes), ...hints));
    const hasSmall = lanes.some(({ calls }) => calls.at(-1)?.draftCalls);
    setChildren(this.#key, explained(TRACK_KEY + (hasSmall ? " Small bricks are the {draft model}'s." : "")));
  }

  dispose() {
    this.#lifetime.abort();
    this.player.onChange = () => {};
    this.player.seek(0);
  }

  /** Light one position in the picture and the answer. @param {number | string} [position] @param {string} [key] */
  #light(position, key) {
    for (const element of this.element.querySelectorAll("[data-lit-token]")) element.removeAttribute("data-lit-token");
    for (const element of this.element.querySelectorAll(`[data-position="${position}"]`)) {
      // Where the texts differ, a position means another token in each lane.
      const applies = this.#answer.shared || element.closest("[data-lane]")?.getAttribute("data-lane") === key;
      element.toggleAttribute("data-lit-token", applies);
    }
  }

  #drawPicture() {
    const { player } = this;
    const picture = shownPicture(player);
    const { bands, positions } = picture;
    const extents = bands.map((band) => [band.index.lane.key, lastCall(band.iterations), band.rows[0]?.cells.length]);
    const state = [player.word, extents].join();
    if (state === this.#pictured) return;
    this.#pictured = state;
    if (player.pinned) this.#staircase.reset();
    this.#staircase.show(picture);
    this.#answer.outline(positions);
    const latest = bands.length === 1 && bands[0].iterations.at(-1);
    this.#narration.hidden = bands.length > 1;
    setQuoted(this.#narration, latest ? `Call ${lastCall([latest])}: ${narrate(latest)}` : "No call has ended yet.");
  }

  #draw() {
    const { player } = this;
    if (!player.trace) return;
    this.#build(player.trace);
    const shown = shownLanes(player);
    const words = shownWords(player, shown);
    setText(this.#badge, words.badge);
    setQuoted(this.#prompt, words.prompt);
    setText(this.#title, words.title);
    setText(this.#headline, words.headline);
    this.#badge.classList.toggle("live", player.live);
    this.#legend.style.cssText = laneColour(player.focus.lane);
    if (this.has("picture")) this.#drawPicture();
    this.#answer.draw();
    this.transport.draw();
    this.charts?.draw();
    if (this.has("verdict")) {
      this.#claims.draw(player);
      this.verdict.draw(player);
    }
    this.#detail.draw();
    this.onDraw();
    this.track.draw(shown);
    this.#answer.settle();
    this.#staircase.settle();
  }
}
