// This shows the answer as it arrives: once where the lanes agree, and each lane's where they differ.
import { shownAnswer } from "../state/shown.js";
import { STATES } from "../trace/grid-rows.js";
import { agree } from "../trace/lane-index.js";
import { h, setText } from "../ui/dom.js";
import { laneColour } from "./track.js";

/** A word whose bottom is fewer pixels than this below the top of the box is partly cut off. */
const LINE_HEIGHT = 15;
/** A word that is scrolled into view comes to rest this far down the box. */
const RESTING_DEPTH = 0.8;

/** This is one lane's text, with a span for each token. */
class AnswerText {
  /**
   * Spans are made once and touched only when they change, so scrubbing a long race stays quick.
   * @type {HTMLElement[]}
   */
  #spans = [];
  /** This sums up what was last drawn, so that an equal frame is skipped. */
  #shown = "";
  #inView = 0;

  /** @param {Player} player @param {LaneIndex} lane */
  constructor(player, lane) {
    this.player = player;
    this.lane = lane;
    this.element = h("div.text", { tabindex: 0, role: "group", "aria-label": "The answer", translate: "no" });
    this.element.addEventListener("click", ({ target }) => {
      const token = target instanceof HTMLElement && this.lane.tokens[Number(target.dataset.position)];
      if (token) player.compareAt(token.position, this.lane);
    });
  }

  /**
   * Draw the text at the playhead, and return whether anything changed.
   * @param {boolean} looksAhead If this is true, the words still to come are shown faintly.
   */
  draw(looksAhead) {
    const { lane, trace } = this.lane;
    const calls = this.player.callsOf(this.lane);
    const divergence = trace.verdict?.divergences[lane.key];
    const { word } = this.player;
    const state = [lane.key, calls, divergence, lane.stop_reason, word, looksAhead && this.lane.calls.length].join();
    if (state === this.#shown) return false;
    this.#shown = state;
    this.element.dataset.lane = lane.key;
    this.element.style.cssText = laneColour(lane);
    const known = shownAnswer(this.lane, calls);
    const ahead = looksAhead ? shownAnswer(this.lane, this.lane.calls.length).slice(known.length) : [];
    while (this.#spans.length > known.length + ahead.length) this.#spans.pop()?.remove();
    for (const [offset, token] of ahead.entries()) {
      const position = known.length + offset;
      const text = this.#isStopMarker(position) ? "" : (token?.text ?? "");
      this.#set(position, text, "ahead", "Not written yet. Click to go there.");
    }
    this.#inView = word ?? known.length - 1;
    for (const [position, token] of known.entries()) this.#drawToken(position, token, divergence);
    return true;
  }

  /** @param {number} position */
  #isStopMarker(position) {
    const { lane } = this.lane;
    return lane.stop_reason === "eos" && position === lane.tokens.length - 1;
  }

  /**
   * @param {number} position
   * @param {LaneIndex["tokens"][number]} token It is undefined for a hole in any-order text.
   * @param {number | undefined} divergence The lane first differs from the reference lane at this position.
   */
  #drawToken(position, token, divergence) {
    const isStop = this.#isStopMarker(position);
    const isLooping = position >= (this.lane.loopsAt ?? Infinity);
    const marks = [
      token?.origin ?? "hole",
      position === this.player.word && "compared",
      position === divergence && "diverges",
      token && isStop && "stop",
      isLooping && "looping",
    ];
    const tips = [
      token ? `Token ${position + 1}: ${STATES[token.origin].meaning}, in call ${token.call}` : "Not yet resolved",
      token && isStop && `This is “${token.text}”, the marker with which the model ends its answer`,
      position === divergence && "The first token that differs from the reference lane",
      isLooping && "Here the answer is repeating itself",
    ];
    let text = " ▢";
    if (token) text = isStop ? "end" : token.text;
    this.#set(position, text, marks.filter(Boolean).join(" "), tips.filter(Boolean).join("\n"));
  }

  /** Scroll the compared word into view, or else the newest. This reads the layout. */
  scrollToWord() {
    const { element } = this;
    const span = this.#spans[this.#inView];
    const bottom = span ? span.offsetTop + span.offsetHeight - element.scrollTop : -1;
    const isHidden = bottom < LINE_HEIGHT || bottom > element.clientHeight;
    if (isHidden) element.scrollTop += bottom - RESTING_DEPTH * element.clientHeight;
  }

  /** @param {number} position @param {string} text @param {string} marks @param {string} tip */
  #set(position, text, marks, tip) {
    this.#spans[position] ??= this.element.appendChild(h("span", { "data-position": position }));
    const span = this.#spans[position];
    if (span.className === marks && span.dataset.tip === tip) return;
    span.className = marks;
    span.dataset.tip = tip;
    setText(span, text);
  }
}

export class Answer {
  #heading = h("h3");
  #hint = h("span.muted");
  #body = h("div.texts");
  tools = h("span.tools");
  element = h("section.answer.card", h("header", this.#heading, this.#hint, this.tools), this.#body);
  /** @type {AnswerText[]} */
  #texts = [];
  /** @type {AnswerText[]} */
  #changed = [];
  /** This is true while one text stands for every lane. */
  shared = true;

  /**
   * @param {Player} player
   * @param {boolean} looksAhead If this is true, a paused race shows the words still to come.
   */
  constructor(player, looksAhead) {
    this.player = player;
    this.looksAhead = looksAhead;
  }

  /** Make the texts for a new race. With `fresh` false, make them only if a live race's lanes have parted or met. */
  load(fresh = true) {
    const { lanes } = this.player;
    const shared = agree(lanes);
    if (!fresh && shared === this.shared) return;
    this.shared = shared;
    this.#texts = (shared ? [this.player.focus] : lanes).map((lane) => new AnswerText(this.player, lane));
    this.#body.classList.toggle("several", !shared);
    this.#body.replaceChildren(
      ...this.#texts.map(({ lane, element }) =>
        h("div", { style: laneColour(lane.lane) }, !shared && h("b", lane.lane.label), element),
      ),
    );
  }

  draw() {
    const { focus, playing } = this.player;
    if (this.shared) this.#texts[0].lane = focus;
    setText(this.#heading, (this.shared ? "The answer" : "Each lane's answer") + this.#remark());
    setText(this.#hint, `Tinted: ${this.shared ? `${focus.lane.label}'s guesses` : "guesses"}. Click a word.`);
    this.#changed = this.#texts.filter((text) => text.draw(this.looksAhead && !playing));
  }

  /** Return what the heading adds about an answer that loops or was cut off, once the playhead has got that far. */
  #remark() {
    const { player } = this;
    const { focus } = player;
    const isLooping = this.#texts.some(({ lane }) => {
      const firstRepeat = lane.loopsAt === null ? undefined : lane.tokens[lane.loopsAt];
      return firstRepeat !== undefined && player.callsOf(lane) >= firstRepeat.call;
    });
    if (isLooping) return ". It loops";
    const isCutOff = focus.lane.stop_reason === "length" && player.callsOf(focus) === focus.calls.length;
    return isCutOff ? ", cut off" : "";
  }

  /** Scroll each text that has changed. This reads the layout, so call it after all drawing. */
  scrollToWord() {
    for (const text of this.#changed) text.scrollToWord();
  }
}
