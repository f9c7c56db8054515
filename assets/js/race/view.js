// A race view puts all the views of a race together. It draws whatever its player holds, and keeps no state of its own
// but the elements.
import { shorten } from "../lib/format.js";
import { shownLanes, shownWords } from "../state/shown.js";
import { promptText } from "../trace/lane-index.js";
import { h, onThemeChange, reducedMotion, setChildren, setQuoted, setText } from "../ui/dom.js";
import { explained } from "../ui/tips.js";
import { Answer } from "./answer.js";
import { Charts } from "./charts.js";
import { Detail } from "./detail.js";
import { PictureCard } from "./picture-card.js";
import { Story } from "./story.js";
import { Track } from "./track.js";
import { playbackKeys, Transport } from "./transport.js";
import { Claims, Verdict } from "./verdict.js";

/** @typedef {"track" | "options" | "picture" | "masks" | "answer" | "charts" | "verdict"} Part */

/** @type {Part[]} */
const EVERYTHING = ["track", "options", "picture", "masks", "answer", "charts", "verdict"];
const TRACK_KEY = "A brick is the {tokens} of one {call}. A ○ call only {drafts}.";

export class RaceView {
  verdict = new Verdict();
  onDraw = () => {};
  #claims = new Claims();
  #badge = h("span.badge");
  #prompt = h("span.prompt");
  #title = h("h2");
  #key = h("p.key-line");
  #headline = h("b.headline");
  #reason = h("span.reason");
  #story = new Story();
  #answer;
  #detail;
  #picture;
  #lifetime = new AbortController();
  /** The elements were last built for these values. @type {Partial<Pick<Player, "lanes" | "arrivals">>} */
  #built = {};

  /** @param {Player} player @param {Part[]} parts */
  constructor(player, parts = EVERYTHING) {
    /** @param {Part} part */
    const has = (part) => parts.includes(part);
    this.has = has;
    this.player = player;
    player.still = reducedMotion();
    player.onChange = () => this.#draw();
    onThemeChange(() => player.onChange(), this.#lifetime.signal);
    this.#answer = new Answer(player, has("charts"));
    /** Callers may add buttons here, beside the answer. */
    this.answerTools = this.#answer.tools;
    this.#detail = new Detail(player);
    this.#picture = new PictureCard(player, has("masks"), (spot) =>
      this.#light(spot?.cell.position, spot?.index?.lane.key),
    );
    this.track = new Track(player);
    this.transport = new Transport(player, has("options"));
    this.charts = has("charts") ? new Charts(player) : null;
    /** This line says what the race is. Callers may add buttons at its end. */
    this.about = h("p.about", this.#badge, this.#prompt);
    const news = h("p.news", this.#headline, " ", this.#reason);
    const arena = h("section.arena.card", this.#title, news, this.track.element, this.#key);
    this.element = h(
      "div.race",
      { hidden: true, class: has("charts") ? "whole" : "" },
      h("div.race-bar", this.about, this.transport.element),
      has("picture") &&
        h("div.stage", this.#picture.element, this.#story.element, has("verdict") && this.#claims.element),
      h(
        "div.readings",
        has("track") && arena,
        has("answer") && this.#answer.element,
        this.charts && h("div.charts", this.charts.elements),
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
    const { lanes, arrivals } = this.player;
    const isNew = lanes !== this.#built.lanes;
    if (isNew) {
      this.#prompt.dataset.tip = shorten(promptText(trace), 900);
      this.track.load();
      this.element.hidden = false;
    }
    if (isNew || arrivals !== this.#built.arrivals) {
      this.#picture.load(isNew);
      this.#answer.load(isNew);
      this.#drawKey();
    }
    this.#built = { lanes, arrivals };
  }

  #drawKey() {
    const { lanes } = this.player;
    const hasDraftModel = lanes.some(({ calls }) => calls.at(-1)?.draftCalls);
    setChildren(this.#key, explained(TRACK_KEY + (hasDraftModel ? " Small bricks are the {draft model}'s." : "")));
  }

  /** Stop the player, and stop listening to the keyboard and the theme. */
  dispose() {
    this.#lifetime.abort();
    this.player.onChange = () => {};
    this.player.seek(0);
  }

  /**
   * Highlight one position in the picture and the answer. With no position, highlight none.
   * @param {number | string} [position]
   * @param {string} [key] It names the lane that was pointed at.
   */
  #light(position, key) {
    for (const element of this.element.querySelectorAll("[data-lit-token]")) element.removeAttribute("data-lit-token");
    for (const element of this.element.querySelectorAll(`[data-position="${position}"]`)) {
      // Where the texts differ, a position means another token in each lane.
      const applies = this.#answer.shared || element.closest("[data-lane]")?.getAttribute("data-lane") === key;
      element.toggleAttribute("data-lit-token", applies);
    }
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
    setText(this.#reason, words.reason);
    if (this.has("picture") && this.#picture.draw()) this.#story.draw(player, this.has("charts"));
    this.#answer.draw();
    this.transport.draw();
    this.charts?.draw();
    if (this.has("verdict")) {
      this.#claims.draw(player);
      this.#story.element.hidden = !this.#claims.element.hidden;
      this.verdict.draw(player);
    }
    this.#detail.draw();
    this.onDraw();
    this.track.draw(shown);
    this.#answer.scrollToWord();
  }
}
