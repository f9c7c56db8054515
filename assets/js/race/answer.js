// The answer as it arrives: once where the lanes agree, and each lane's where they differ.
import { shownAnswer } from "../state/shown.js";
import { STATES } from "../trace/grid-rows.js";
import { agree } from "../trace/lane-index.js";
import { h, setText } from "../ui/dom.js";
import { laneColour } from "./track.js";

class Text {
  /** Spans are made once and touched only when they change, so scrubbing a long race stays quick. @type {HTMLElement[]} */
  #spans = [];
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

  /** Returns whether anything changed. @param {boolean} looksAhead Whether the words still to come are shown, faintly. */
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
      const isStop = lane.stop_reason === "eos" && position === lane.tokens.length - 1;
      this.#set(position, isStop ? "" : (token?.text ?? ""), "ahead", "Not written yet. Click to go there.");
    }
    this.#inView = word ?? known.length - 1;
    for (const [position, token] of known.entries()) {
      const isStop = lane.stop_reason === "eos" && position === lane.tokens.length - 1;
      const marks = [
        token?.origin ?? "hole",
        position === word && "compared",
        position === divergence && "diverges",
        token && isStop && "stop",
        position >= (this.lane.loopsAt ?? Infinity) && "looping",
      ];
      const tips = [
        token ? `Token ${position + 1}: ${STATES[token.origin].meaning}, in call ${token.call}` : "Not yet resolved",
        token && isStop && `This is “${token.text}”, the marker with which the model ends its answer`,
        position === divergence && "The first token that differs from the reference lane",
        position >= (this.lane.loopsAt ?? Infinity) && "Here the answer is repeating itself",
      ];
      this.#set(
        position,
        token ? (isStop ? "end" : token.text) : " ▢",
        marks.filter(Boolean).join(" "),
        tips.filter(Boolean).join("\n"),
      );
    }
    return true;
  }

  /** Keep the compared word in view, or else the newest. It reads the layout. */
  settle() {
    const { element } = this;
    const span = this.#spans[this.#inView];
    const below = span ? span.offsetTop + span.offsetHeight - element.scrollTop : -1;
    if (below < 15 || below > element.clientHeight) element.scrollTop += below - 0.8 * element.clientHeight;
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
  /** @type {Text[]} */
  #texts = [];
  /** @type {Text[]} */
  #changed = [];
  /** Whether one text stands for every lane. */
  shared = true;

  /** @param {Player} player @param {boolean} looksAhead Whether a paused race shows the words still to come. */
  constructor(player, looksAhead) {
    this.player = player;
    this.looksAhead = looksAhead;
  }

  /** After a new race, or more of one. */
  load(fresh = true) {
    const { lanes } = this.player;
    const shared = agree(lanes);
    if (!fresh && shared === this.shared) return;
    this.shared = shared;
    this.#texts = (shared ? [this.player.focus] : lanes).map((lane) => new Text(this.player, lane));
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
    const looping = this.#texts.some(
      ({ lane }) => this.player.callsOf(lane) >= (lane.tokens[lane.loopsAt ?? -1]?.call ?? Infinity),
    );
    const isCutOff = focus.lane.stop_reason === "length" && this.player.callsOf(focus) === focus.calls.length;
    const remark = looping ? ". It loops" : isCutOff ? ", cut off" : "";
    setText(this.#heading, (this.shared ? "The answer" : "Each lane's answer") + remark);
    setText(this.#hint, `Tinted: ${this.shared ? `${focus.lane.label}'s guesses` : "guesses"}. Click a word.`);
    this.#changed = this.#texts.filter((text) => text.draw(this.looksAhead && !playing));
  }

  /** It reads the layout, so call it after all drawing. */
  settle() {
    for (const text of this.#changed) text.settle();
  }
}
