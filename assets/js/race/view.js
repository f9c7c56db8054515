// Every view of one trace, under one playhead. The Race tab, the lessons and exported files all use it.
import { count, shorten } from "../lib/format.js";
import { applyEvent } from "../trace/events.js";
import { tellingCall } from "../trace/iteration.js";
import { LaneIndex } from "../trace/lane-index.js";
import { Player } from "../trace/player.js";
import { isRankable, standings, whoLeads, whoWon } from "../trace/ranking.js";
import { disposeCanvasesIn } from "../ui/canvas.js";
import { segmented } from "../ui/controls.js";
import { h, reducedMotion, setChildren, setText } from "../ui/dom.js";
import { disposePlotsIn } from "../ui/plot.js";
import { explained } from "../ui/tips.js";
import { Answer } from "./answer.js";
import { Charts } from "./charts.js";
import { Detail } from "./detail.js";
import { legend, legendStates, namesSources, SOURCES_KEY } from "./grid.js";
import { Panel } from "./panel.js";
import { largestMask, MASKS_KEY } from "./small-mask.js";
import { Timeline } from "./timeline.js";
import { Track } from "./track.js";
import { trackLength } from "./track-painting.js";
import { clockName, playbackKeys, Transport } from "./transport.js";
import { Verdict } from "./verdict.js";

/** @typedef {"track" | "widths" | "options" | "panels" | "masks" | "answer" | "charts" | "verdict"} Part */

/** @type {Part[]} */
const EVERYTHING = ["track", "widths", "options", "panels", "masks", "answer", "charts", "verdict"];
const NUMBERS = ["One way", "Two ways", "Three ways", "Four ways", "Five ways", "Six ways", "Seven ways", "Eight ways"];
const KEYS = {
  track:
    "A brick is one {call} of the same model, sized by the {tokens} it won, and pale while it runs. A ○ call only {drafts}.",
  timeline: "Each box is one {call} of the model: as wide as its cost, and as tall as its {rows}.",
};

/** @param {Trace} trace */
export const promptText = ({ prompt }) => (typeof prompt === "string" ? prompt : count(prompt.length, "token id"));

export class RaceView {
  /** @type {Trace | null} */
  trace = null;
  player = new Player(() => this.#draw());
  /** A place for menus, beside the clock. */
  tools = h("span.tools");
  verdict = new Verdict();
  #label = "";
  #badge = h("span.badge");
  #prompt = h("span.prompt");
  #title = h("h2");
  #key = h("p.key-line");
  #headline = h("p.headline");
  #panelRow = h("div.panels");
  #legend = h("div.legend-holder");
  #answer = new Answer(this.player);
  /** A place for buttons, beside the answer. */
  answerTools = this.#answer.tools;
  #timeline = new Timeline(this.player);
  #detail = new Detail(this.player);
  #picture = segmented(
    "Picture",
    [
      ["track", "Track"],
      ["timeline", "Call timeline"],
    ],
    (picture) => this.#showPicture(picture),
  );
  #lifetime = new AbortController();
  /** @type {Panel[]} */
  #panels = [];
  #largestMask = 1;
  /** Each finished lane's most telling call. @type {Map<LaneIndex, number>} */
  #tellingCalls = new Map();
  #revealed = false;

  /** @param {Part[]} parts */
  constructor(parts = EVERYTHING) {
    /** @param {Part} part */
    const has = (part) => parts.includes(part);
    this.has = has;
    this.track = new Track(this.player, has("widths"));
    this.transport = new Transport(this.player, has("options") ? (clock) => this.setClock(clock) : null);
    this.transport.element.append(this.tools);
    this.charts = has("charts") ? new Charts(this.player) : null;
    const picture = [
      h("header", {}, this.#title, this.#headline),
      h("div.subtitle", {}, this.#key, has("options") && this.#picture),
      this.track.element,
      this.#timeline.element,
    ];
    this.element = h(
      "div.race",
      { hidden: true, class: has("masks") ? "" : "without-masks" },
      h(
        "section.arena.card",
        {},
        h("p.about", {}, this.#badge, this.#prompt),
        has("track") && picture,
        this.transport.element,
      ),
      has("panels") && [this.#panelRow, this.#legend],
      h("div.readings", {}, has("answer") && this.#answer.element, this.charts?.elements),
      has("verdict") && this.verdict.element,
      this.#detail.element,
    );
    this.#showPicture("track");
    playbackKeys(this.element, this.player, this.#lifetime.signal);
    this.element.addEventListener("pointerover", ({ target }) => this.#pointAt(target));
    this.element.addEventListener("pointerleave", () => this.#light(null));
    new ResizeObserver(() => this.settle()).observe(this.#panelRow);
  }

  /**
   * @param {Trace} trace
   * @param {object} options
   * @param {string} options.label What kind of race this is, such as a recording.
   * @param {boolean} [options.live]
   * @param {string[]} [options.only] The keys of the lanes to show.
   * @param {string} [options.focus] The key of the lane to select.
   * @param {Clock} [options.clock]
   * @param {string} [options.speed]
   * @param {(focus: LaneIndex) => number} [options.atCall] Open paused, after this many calls of the selected lane.
   */
  load(trace, { label, live = false, only, focus, clock = this.player.clock, speed = this.player.speed, atCall }) {
    const { player } = this;
    disposeCanvasesIn(this.element);
    this.trace = trace;
    this.#label = label;
    this.#revealed = false;
    this.#tellingCalls.clear();
    const lanes = trace.lanes.filter(({ key }) => !only || only.includes(key));
    // The paper's own schedule is the rose one.
    const selected = lanes.findIndex((lane) => (focus ? lane.key === focus : lane.colour === "rose"));
    Object.assign(player, { live, clock, speed, moment: 0, selected: selected < 0 ? lanes.length - 1 : selected });
    player.lanes = lanes.map((lane) => new LaneIndex(trace, lane));
    this.#largestMask = largestMask(player.lanes);
    // A recording's prompt is not the one in the box above it.
    const who = label === "Recording" ? `Earlier, the model “${trace.model.name}” was` : `${trace.model.name},`;
    setText(this.#prompt, `${who} asked “${shorten(promptText(trace), 240)}”`);
    this.#prompt.dataset.tip = shorten(promptText(trace), 900);
    this.track.load();
    this.#answer.load();
    this.#loadPanels();
    this.element.hidden = false;
    this.charts?.reset();
    if (atCall) player.seekCall(player.focus, atCall(player.focus));
    else if (reducedMotion() && !live) player.seek(Infinity);
    else player.play();
  }

  #loadPanels() {
    const { lanes } = this.player;
    const drafting = lanes.filter(({ lane }) => lane.kind !== "plain");
    this.#panels = (this.has("panels") ? (drafting.length ? drafting : lanes) : []).map((lane) => {
      const onOpen = () => {
        this.#detail.open();
        this.player.seekCall(lane, this.shownCall(lane));
      };
      return new Panel(lane, {
        onOpen,
        onPoint: (position) => this.#light(position, lane),
        forLesson: !this.has("masks"),
      });
    });
    this.#panelRow.replaceChildren(...this.#panels.map((panel) => panel.element));
    this.#panelRow.dataset.count = String(this.#panels.length);
    this.#drawLegend();
  }

  #drawLegend() {
    const { lanes } = this.player;
    const { trace } = lanes[0];
    const hints = [
      trace.settings.order === "confidence" || trace.lanes.some(({ kind }) => kind === "unverified")
        ? "▢ is a hole, filled later."
        : "",
      this.has("masks") ? MASKS_KEY : "",
    ];
    const key = legend(legendStates(lanes), ...hints);
    if (lanes.some(({ lane }) => lane.steps.some(namesSources))) key.lastChild?.before(h("span", {}, SOURCES_KEY));
    setChildren(this.#legend, key);
  }

  /** More of a live race. @param {RaceEvent[]} events */
  apply(events) {
    for (const event of events) if (this.trace) applyEvent(this.trace, event);
    for (const lane of this.player.lanes) lane.update();
    this.#largestMask = largestMask(this.player.lanes);
    this.#answer.load(false);
    this.#drawLegend();
    this.player.advance();
  }

  /** No more events will come. A race that was cut short jumps to where it stopped. @param {string} label */
  endLive(label) {
    this.player.live = false;
    this.#label = label;
    if (!this.trace?.verdict || reducedMotion()) this.player.seek(Infinity);
    else this.player.advance();
  }

  /** @param {Clock} clock */
  setClock(clock) {
    if (!this.trace) return;
    this.charts?.reset();
    this.player.setClock(clock);
  }

  /** The call whose iteration a lane's panel shows. Once a lane is home it rests on a telling one. @param {LaneIndex} lane */
  shownCall(lane) {
    const { player } = this;
    const calls = player.callsOf(lane);
    const askedForLast = player.onCall && player.moment === lane.timeAfter(player.clock);
    if (!lane.finished || calls < lane.calls.length || askedForLast) return calls;
    if (!this.#tellingCalls.has(lane)) this.#tellingCalls.set(lane, tellingCall(lane));
    return this.#tellingCalls.get(lane) ?? calls;
  }

  /** After a change of layout, bring each grid's decision back into view. */
  settle() {
    for (const panel of this.#panels) panel.settle(true);
  }

  dispose() {
    this.#lifetime.abort();
    this.trace = null;
    this.player.seek(0);
    disposePlotsIn(this.element);
    disposeCanvasesIn(this.element);
  }

  /** @param {"track" | "timeline"} picture */
  #showPicture(picture) {
    this.#picture.show(picture);
    this.track.element.hidden = picture !== "track";
    this.#timeline.element.hidden = picture !== "timeline";
    setChildren(
      this.#key,
      explained(KEYS[picture]),
      this.has("widths") && h("span.about-width", {}, explained(" {W}: how far it guesses.")),
    );
    this.#draw();
  }

  /** @param {EventTarget | null} target */
  #pointAt(target) {
    if (!(target instanceof Element) || target.matches(".masks canvas")) return;
    const position = target.closest("[data-position]")?.getAttribute("data-position");
    const key = target.closest("[data-lane]")?.getAttribute("data-lane");
    this.#light(
      position ? Number(position) : null,
      this.player.lanes.find(({ lane }) => lane.key === key),
    );
  }

  /** Light one position in the grids, the masks and the answer. @param {number | null} position @param {LaneIndex} [lane] */
  #light(position, lane) {
    /** Where the texts differ, a position means another token in each lane. @param {string | null | undefined} key */
    const applies = (key) => this.#answer.shared || key === lane?.lane.key;
    for (const element of this.element.querySelectorAll("[data-lit-token]")) element.removeAttribute("data-lit-token");
    for (const element of this.element.querySelectorAll(`[data-position="${position}"]`)) {
      element.toggleAttribute("data-lit-token", applies(element.closest("[data-lane]")?.getAttribute("data-lane")));
    }
    for (const panel of this.#panels) panel.light(applies(panel.lane.lane.key) ? position : null);
  }

  #draw() {
    const { player, trace } = this;
    if (!trace) return;
    const { lanes, clock, moment, focus } = player;
    const table = standings(lanes, clock, moment);
    const home = table.map(({ index, calls }) => index.finished && calls === index.calls.length);
    const ranked = lanes.length > 1 && isRankable(trace, clock);
    // Sampled lanes differ in length, so one that is home first may still be overtaken in tokens a second.
    const final = lanes.every((lane) => lane.finished) ? standings(lanes, clock) : table;
    const shownCalls = lanes.map((lane) => this.shownCall(lane));
    this.#revealed ||= !player.playing;

    this.#drawWords(trace, table, home.every(Boolean));
    this.track.draw(
      table,
      final.map(({ place }, index) => (ranked && home[index] ? place : 0)),
      this.has("panels") ? shownCalls : [], // the outlined brick is the one that a panel shows
    );
    this.#timeline.draw();
    for (const panel of this.#panels) {
      const calls = shownCalls[lanes.indexOf(panel.lane)];
      panel.draw(calls, {
        largest: this.#largestMask,
        telling: calls !== player.callsOf(panel.lane),
        selected: panel.lane === focus,
      });
    }
    this.#answer.draw();
    this.transport.draw();
    this.charts?.draw();
    if (this.has("verdict")) this.verdict.draw(lanes, clock, this.#revealed);
    this.#detail.draw(focus, shownCalls[player.selected]);
    for (const panel of this.#panels) panel.settle();
    this.#answer.settle();
  }

  /** @param {Trace} trace @param {import("../trace/ranking.js").Standing[]} table @param {boolean} allHome */
  #drawWords(trace, table, allHome) {
    const { lanes, clock, live } = this.player;
    const { tokens, known } = trackLength(lanes, live);
    const same = `${lanes.length > 1 ? "the same " : ""}${known ? count(tokens, "token") : "answer"}`;
    const goal = this.#answer.shared && !trace.settings.temperature ? same : "an answer";
    setText(this.#title, `${NUMBERS[lanes.length - 1]} to write ${goal}`);
    setText(this.#badge, `${this.#label}${trace.cut_short ? ", cut short" : ""} · ${clockName(clock)}`);
    this.#badge.classList.toggle("live", live);
    if (!isRankable(trace, clock)) setText(this.#headline, trace.verdict?.headline ?? "");
    else setText(this.#headline, allHome ? whoWon(table, clock) : whoLeads(table, clock));
  }
}
