// Every view of one trace, under one playhead. The Race tab, the lessons and exported files all use it.
import { Charts } from "./charts.js";
import { costModel } from "./cost-model.js";
import { button, h, reducedMotion, setChildren, setText } from "./dom.js";
import { csv, download } from "./files.js";
import { legend } from "./grid.js";
import { Inspector } from "./inspector.js";
import { LaneCard } from "./lane-card.js";
import { disposePlotsIn } from "./plot.js";
import { Player } from "./player.js";
import { Timeline } from "./timeline.js";
import { applyEvent, LaneIndex } from "./trace.js";
import { playbackKeys, transport } from "./transport.js";
import { shorten } from "./words.js";

const EVERYTHING = ["lanes", "grids", "charts", "verdict", "inspector", "mask"];
const TIE = 1.02; // as in the verdict

const hasTallGrid = ({ lane }) => lane.schedule === "branched" || (lane.schedule === "quadratic" && lane.width > 2);

export class RaceView {
  trace = null;
  #cards = [];
  #revealed = false;
  #suspense = false;
  #lifetime = new AbortController();

  constructor(parts = EVERYTHING) {
    this.parts = new Set(parts);
    const has = (part) => this.parts.has(part);
    const player = (this.player = new Player(() => this.#draw()));
    this.transport = transport(player, (clock) => this.setClock(clock));
    this.badge = h("span.badge");
    this.prompt = h("span.prompt");
    this.headline = h("strong.headline", { role: "status" });
    this.projection = h("p.banner", { hidden: true });
    this.lanes = h("div.lanes");
    this.legend = h("div");
    this.charts = has("charts") ? new Charts(player) : null;
    this.timeline = has("timeline") ? new Timeline(player) : null;
    this.verdict = has("verdict") ? h("section.verdict.card", { "aria-label": "Verdict", hidden: true }) : null;
    this.inspector = has("inspector") ? new Inspector(player, { withMask: has("mask") }) : null;
    this.element = h("div.race", { hidden: true },
      h("div.race-title", {}, this.badge, this.prompt, this.headline), this.transport.element, this.projection,
      has("lanes") && [this.lanes, this.legend], this.timeline?.element, this.charts?.element, this.verdict, this.inspector?.element);
    const { signal } = this.#lifetime;
    playbackKeys(this.element, player, signal);
    costModel.addEventListener("change", () => this.setClock(player.clock), { signal });
  }

  /**
   * `label` says what kind of race this is; `only` keeps some of its lanes; `atCall` opens it paused there.
   * The verdict shows at the first pause, or with `suspense` only at the end.
   */
  load(trace, { label, live = false, only, focus = "packed", clock, speed, atCall, suspense = false }) {
    const { player } = this;
    this.trace = trace;
    this.#revealed = false;
    this.#suspense = suspense;
    this.shownVerdict = undefined;
    player.lanes = trace.lanes.filter((lane) => !only || only.includes(lane.schedule)).map((lane) => new LaneIndex(trace, lane));
    player.focus = player.lanes.find((lane) => lane.schedule === focus) ?? player.lanes.at(-1);
    Object.assign(player, { live, moment: 0, clock: clock ?? player.clock, speed: speed ?? player.speed });
    this.setLabel(label, live);
    const prompt = typeof trace.prompt === "string" ? trace.prompt : `${trace.prompt.length} token ids`;
    setText(this.prompt, `${trace.model.name}: “${shorten(prompt, 240)}”`);
    this.prompt.dataset.tip = shorten(prompt, 900);
    this.#cards = !this.parts.has("lanes") ? [] : player.lanes.map((lane) => new LaneCard(lane, {
      withGrid: this.parts.has("grids"),
      onSelect: () => ((player.focus = lane), this.#draw(), this.inspector?.element.scrollIntoView({ block: "nearest" })),
      onToken: (_, call) => ((player.focus = lane), player.seekCall(lane, call)),
    }));
    this.lanes.replaceChildren(...this.#cards.map((card) => card.element));
    this.lanes.classList.toggle("tall-grids", player.lanes.some(hasTallGrid));
    this.legend.replaceChildren(legend(trace.model.layout));
    this.element.hidden = false;
    this.charts?.reset();
    if (atCall !== undefined) player.seekCall(player.focus, atCall);
    else if (reducedMotion() && !live) player.seek(Infinity);
    else player.play();
  }

  setLabel(label, live = false) {
    setText(this.badge, label);
    this.badge.classList.toggle("live", live);
  }

  /** More of a live race. */
  apply(events) {
    for (const event of events) applyEvent(this.trace, event);
    for (const lane of this.player.lanes) lane.update();
    this.charts?.dataArrived();
    this.player.advance();
  }

  /** No more events will come. A race that was cut short jumps to where it stopped. */
  endLive(label) {
    this.player.live = false;
    this.setLabel(label);
    this.charts?.drawAll();
    if (!this.trace.verdict || reducedMotion()) this.player.seek(Infinity);
    else this.player.advance();
  }

  setClock(clock) {
    if (!this.trace) return;
    this.player.rebase(() => {
      this.player.clock = clock;
      for (const lane of this.player.lanes) lane.project();
      this.charts?.reset();
    });
  }

  dispose() {
    this.#lifetime.abort();
    this.player.focus &&= (this.player.pause(), null);
    disposePlotsIn(this.element);
  }

  #draw() {
    const { player } = this;
    if (!player.focus) return;
    const { clock } = player;
    this.#revealed ||= this.#suspense ? player.atEnd : !player.playing;
    const verdict = this.#revealed && this.verdict ? this.trace.verdict : null;
    const finishes = player.lanes.map((lane) =>
      lane.finished && player.callsOf(lane) === lane.calls.length ? lane.stamps(clock).at(-1) : Infinity);
    const moved = this.#cards.filter((card, i) => card.draw({
      calls: player.callsOf(card.lane), clock, selected: Boolean(this.inspector) && card.lane === player.focus,
      place: player.lanes.length > 1 && Number.isFinite(finishes[i]) && 1 + finishes.filter((other) => other * (clock === "time" ? TIE : 1) < finishes[i]).length,
      divergence: this.trace.verdict?.divergences[card.lane.schedule],
    }));
    if (this.inspector?.draw()) moved.push(this.inspector);
    this.transport.draw();
    this.timeline?.draw();
    this.charts?.followPlayhead();
    this.projection.hidden = clock !== "projected";
    setText(this.projection, `A projection, not a measurement: this race's calls, each at ${costModel.tau.toPrecision(3)} ms + ${costModel.delta.toPrecision(2)} ms a row (${costModel.name}). The verdict stays the measured one.`);
    if (verdict !== this.shownVerdict) this.#drawVerdict((this.shownVerdict = verdict));
    for (const part of moved) part.settle();
  }

  #drawVerdict(verdict) {
    setText(this.headline, verdict?.headline ?? "");
    if (!this.verdict) return;
    this.verdict.hidden = !verdict;
    setChildren(this.verdict, verdict && [
      h("h2", {}, "Verdict: ", verdict.headline), h("ul", {}, verdict.reasons.map((reason) => h("li", {}, reason))),
      h("p", {}, verdict.outputs, Object.keys(verdict.divergences).length > 0 && " The first difference is boxed in each lane's text."),
      h("p.muted", {}, verdict.setup, " One prompt is an anecdote; a benchmark measures many. ", this.trace.model.notice),
    ]);
  }

  /** Buttons that save the race shown. */
  saveButtons() {
    const whenLoaded = (action) => () => this.trace && action();
    return [
      button("Save JSON", whenLoaded(() => download("race.json", JSON.stringify(this.trace), "application/json"))),
      button("Save CSV", whenLoaded(() => download("iterations.csv", csv(this.#iterationTable()), "text/csv"))),
    ];
  }

  #iterationTable() {
    const rows = this.player.lanes.flatMap(({ lane, tokens }) => {
      let nfe = 0;
      return lane.steps.map((step, number) => [
        lane.schedule, lane.width, number, (nfe += step.calls.length), step.calls.at(-1).seconds,
        step.calls.reduce((sum, call) => sum + call.rows, 0), step.draft.length, step.accepted, step.emitted.length,
        step.emitted.map(({ position }) => tokens[position].text).join(""),
      ]);
    });
    return [["schedule", "width", "step", "nfe", "seconds", "rows", "drafted", "accepted", "tokens", "text"], ...rows];
  }
}
