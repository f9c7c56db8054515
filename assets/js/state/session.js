// All that the Race tab shows, and every action that changes it. It needs no DOM, so tests drive it from Node.
import { shorten } from "../lib/format.js";
import { promptText } from "../trace/lane-index.js";
import { Jobs } from "./jobs.js";
import { Notice, unknownWordsNotice } from "./notice.js";
import { Player } from "./player.js";
import { followTheRoom, settingsForTheRoom } from "./room.js";
import {
  formFrom,
  lanesLeftOut,
  modelNamed,
  papersWidths,
  restoredForm,
  settingsFrom,
  settingsOf,
  switchModel,
} from "./settings.js";
import { exchanges, followUp, holdsConversations, lastExchange } from "./thread.js";

/**
 * @typedef {import("./settings.js").Form} Form
 * @typedef {"pair" | "picture" | "track" | "masks"} Scene
 * @typedef {{id: number, trace: Trace, label: string}} OwnRace Its id is the time at which it ended.
 */

export const OPENING = "opening";
export const PAPERS_REGIME = "regime";
export const RACES_KEPT = 6;
const CUT_OFF = "That answer was cut off at the cap on new tokens, and joins the conversation as it is.";
const LOST = "The page was reloaded in mid-race, which stopped that race. Press Race to run your prompt again.";
const NOT_KEPT = "This browser would not store the race, so a reload loses it. “Save JSON” under Share keeps it.";

export class Session {
  /** The race on show, and the playhead. */
  player = new Player();
  notice = new Notice(() => this.onChange());
  /** The lecture's scene, or null outside a lecture. @type {Scene | null} */
  scene = null;
  /** The visitor's own races, newest first, so that showing another loses none at once. @type {OwnRace[]} */
  ownRaces = [];
  /** What an action replaced, if the visitor had typed some of it. @type {Partial<Form> | null} */
  undoable = null;
  /** It rises whenever the form changes other than by typing, so that its fields must be drawn again. */
  refills = 0;
  onChange = () => {};
  /** It rises with each choice of what to show, so that a slow fetch never replaces a later choice. */
  #choices = 0;
  /** What the running race was asked for with: the form as it then was, or null for other settings. @type {Form | null} */
  #askedWith = null;
  /** The clock that the running race should open on, if not the visitor's. @type {ClockKey | undefined} */
  #askedClock;
  /** The latest race that was run from the form, and whether its answer is in the thread. @type {{trace: Trace, joined: boolean} | null} */
  #latest = null;
  #store;

  /**
   * @param {Pick<Page, "data" | "ask" | "recording"> & import("./jobs.js").Server} page
   * @param {typeof import("../ui/memory.js").keptWork} store
   */
  constructor(page, store) {
    this.page = page;
    this.#store = store;
    /** @type {import("./settings.js").Choices} */
    this.choices = page.data.choices;
    this.form = restoredForm(store.form(), this.choices);
    const { model } = this.form;
    if (model !== this.model.name) {
      this.form.model = this.model.name;
      this.notice.say(`This host no longer offers ${shorten(model, 40)}, so ${this.model.name} is chosen instead.`);
    }
    const { undoable = null, wasRacing } = store.notes();
    this.undoable = undoable;
    if (wasRacing) this.notice.say(LOST);
    this.jobs = new Jobs(page, "race", this.notice, {
      onEvents: (events, paced) => this.#receive(events, paced),
      onEnd: () => this.#ended(),
    });
    this.#keepNotes();
  }

  /** What only this tab of the browser needs to know after a reload. */
  #keepNotes(wasRacing = this.racing) {
    this.#store.keepNotes({ undoable: this.undoable, wasRacing });
  }

  /** Whether the server has a race of ours, or is about to. */
  get racing() {
    return this.jobs.open;
  }

  get #isOwnLive() {
    return this.player.live && this.player.origin.own;
  }

  get model() {
    return modelNamed(this.choices, this.form.model);
  }

  /** Throws an error that names the field at fault. */
  settings() {
    return settingsFrom(this.form, this.choices);
  }

  // Racing

  /** Race what is typed. Resolves to whether the server took it. */
  race() {
    return this.#start(() => this.settings(), true);
  }

  /** Race other settings, such as a benchmark's, and leave what is typed alone. @param {Json} settings @param {ClockKey} [clock] */
  replay(settings, clock) {
    // A result says `adapter` of any drafter, but only Nemotron's can be asked for.
    const model = modelNamed(this.choices, settings.model);
    const adapter = Boolean(settings.adapter && model.optionalAdapter);
    const dtype = model.dtypes.includes(settings.dtype) ? settings.dtype : undefined;
    return this.#start(() => ({ ...settings, adapter, dtype }), false, clock);
  }

  /** Whether a recording is on show, and this host has its model and all of its lanes. */
  get canRaceThisLive() {
    const { trace, origin } = this.player;
    const model = this.choices.models.find(({ name }) => name === trace?.model.name);
    const isOffered = (/** @type {LaneTrace} */ lane) => model?.schedules.some(({ name }) => name === lane.schedule);
    return Boolean(origin.recording && !this.racing && trace?.lanes.every(isOffered));
  }

  raceThisLive() {
    const { trace, clockKey } = this.player;
    if (!trace) return;
    const newTokens = Math.min(trace.settings.max_new_tokens, this.choices.most.newTokens);
    return this.replay({ ...settingsOf(trace), max_new_tokens: newTokens }, clockKey);
  }

  /** @param {string} prompt */
  askFromTheRoom(prompt) {
    return this.#start(() => settingsForTheRoom(prompt, this.form, this.choices), false);
  }

  stop() {
    this.jobs.stop();
  }

  /** @param {() => Json} settings @param {boolean} fromForm @param {ClockKey} [clock] */
  async #start(settings, fromForm, clock) {
    try {
      const { form } = this;
      if (!(await this.jobs.start(settings()))) return false;
      this.#askedWith = fromForm ? form : null;
      if (fromForm && form === this.form) this.undoable = null; // the visitor has gone on from there
      this.#askedClock = clock;
      this.#keepNotes();
      this.onChange();
      return true;
    } catch (error) {
      this.notice.fail(error);
      return false;
    }
  }

  /** @param {Json[]} events @param {boolean} paced */
  #receive(events, paced) {
    /** @type {Trace | undefined} */
    const trace = events.find((event) => event.event === "start")?.trace;
    if (trace) {
      this.#choices++;
      this.player.load(trace, { label: "Live", own: true, live: true, paced, clock: this.#askedClock });
      const leftOut = this.#askedWith && lanesLeftOut(this.#askedWith, this.choices);
      if (leftOut) this.jobs.notify(leftOut);
      if (trace.unknown_words.length) this.jobs.notify(unknownWordsNotice(trace.unknown_words));
      for (const sentence of trace.left_out ?? []) this.jobs.notify(sentence);
      const { notice } = trace.model;
      if (notice && !this.page.data.notices.includes(notice)) this.jobs.notify(notice);
    }
    if (this.#isOwnLive) this.player.receive(events);
  }

  #ended() {
    const { player, form } = this;
    this.#keepNotes(false);
    if (!this.#isOwnLive || !player.trace) return;
    const { trace } = player;
    const label = trace.verdict ? `Your race${this.jobs.isShared ? ", shared" : ""}` : "Stopped";
    player.endLive(label);
    if (player.lanes.some((lane) => lane.calls.length)) this.#keep({ id: Date.now(), trace, label });
    const asked = this.#askedWith;
    // As in any chat, the answer joins the thread, unless the visitor has started afresh meanwhile.
    const startedAfresh = asked && asked.history.length > 0 && !form.history.length;
    const chats = asked?.conversing && !asked.raw && holdsConversations(modelNamed(this.choices, asked.model));
    const joined = Boolean(trace.verdict && chats && form.conversing && !startedAfresh);
    this.#latest = asked && { trace, joined };
    if (joined) {
      const prompt = form.prompt === promptText(trace) ? "" : form.prompt;
      this.#refill({ ...form, prompt, history: [...form.history, ...lastExchange(player.focus)] });
    }
    this.onChange();
  }

  /** @param {OwnRace} race */
  async #keep(race) {
    this.ownRaces = [race, ...this.ownRaces].slice(0, RACES_KEPT);
    const oldest = this.ownRaces[RACES_KEPT - 1];
    if (oldest) await this.#store.dropRacesBefore(oldest.id);
    if (!(await this.#store.keepRace(race)) && !this.racing) this.notice.say(`${this.notice.text} ${NOT_KEPT}`.trim());
  }

  /** Forget the form and the races, here and in the browser's storage. */
  async clear() {
    this.ownRaces = [];
    this.undoable = null;
    this.#refill(formFrom({}, this.choices));
    await this.#store.clear();
    if (this.player.origin.own && !this.player.live) await this.open();
    if (!this.racing) this.notice.say("This browser no longer keeps your prompt, settings or races.");
  }

  // Choosing another race to show

  /** @param {string} name @param {Partial<Parameters<Player["load"]>[1]>} where The lane, call and clock of a link. */
  showRecording(name, where = {}) {
    const { about, clock } = this.page.data.gallery[name];
    return this.#show(() => this.page.recording(name), { label: "Recording", recording: name, clock, ...where }, about);
  }

  /** The page opens on the visitor's last race, or else on a recording. It says nothing, and it stops nothing. */
  async open() {
    const choice = this.#choices;
    /** @type {OwnRace[]} */
    const kept = await this.#store.races();
    this.ownRaces = [...this.ownRaces, ...kept.toReversed()].slice(0, RACES_KEPT);
    this.onChange();
    await this.notice.attempt(async () => {
      const [last] = this.ownRaces;
      if (choice !== this.#choices) return;
      if (last) {
        const joined = this.form.conversing;
        this.#latest = { trace: last.trace, joined };
        this.player.load(last.trace, { label: last.label, own: true });
        return this.player.seekEnd();
      }
      const trace = await this.page.recording(OPENING);
      if (choice !== this.#choices) return;
      this.player.load(trace, { label: "Recording", recording: OPENING, clock: this.page.data.gallery[OPENING].clock });
      if (!this.notice.text) this.notice.say(this.#otherModelNotice(trace));
      if (this.scene) this.#waitForTheLecturer();
    });
  }

  /** A visitor must not take the opening recording for a race of this host's own model. @param {Trace} recording */
  #otherModelNotice({ model: recorded }) {
    const { name, isBuiltIn } = this.model;
    if (this.page.data.needsModel || (isBuiltIn && name === recorded.name)) return "";
    const ours = name === recorded.name ? "this host's own drafter" : name;
    return `This recording is of ${recorded.name} as it comes with the app, and not of ${ours}. Press Race to see that.`;
  }

  /** For somebody who waits: follow a race that anybody may watch, until it ends or another is shown. */
  watchTheRoom() {
    const choice = ++this.#choices;
    return followTheRoom(this.page, this.player, () => choice === this.#choices);
  }

  /** @param {{name: string}} file */
  showSaved(file) {
    const read = async () => JSON.parse(await this.page.ask("open_race", file));
    return this.#show(read, { label: `Saved race: ${shorten(file.name, 40)}`, own: true });
  }

  /** @param {OwnRace} race */
  showOwn({ trace, label }) {
    this.#latest = null; // going back to a race is a wish for its own thread
    return this.#show(async () => trace, { label, own: true });
  }

  /** A live race is stopped, once there is something to show instead. One that still waits keeps its place. @param {() => Promise<Trace>} fetch @param {Parameters<Player["load"]>[1]} options */
  #show(fetch, options, about = "") {
    const choice = ++this.#choices;
    return this.notice.attempt(async () => {
      const trace = await fetch();
      if (choice !== this.#choices) return;
      const stopped = this.#isOwnLive ? "Your race was stopped." : "";
      if (stopped) this.stop();
      const kept = this.ownRaces.some((race) => race.trace === this.player.trace && race.trace !== trace);
      this.player.load(trace, options);
      if (!this.racing)
        this.notice.say([stopped, kept && "Examples keeps your last races.", about].filter(Boolean).join(" "));
    });
  }

  // The form and its thread

  /** The field already shows the change. @param {Partial<Form>} changes */
  type(changes) {
    this.form = { ...this.form, ...changes };
    this.#store.keepForm(this.form);
    this.#keepNotes();
    this.onChange();
  }

  /** @param {string} name */
  chooseModel(name) {
    const form = structuredClone(this.form);
    const changes = switchModel(form, this.choices, name);
    this.#refill(form);
    if (!this.racing) this.notice.say(`${this.model.about} ${changes}`.trim());
  }

  usePapersWidths() {
    const { widths, note } = papersWidths(this.model);
    this.#refill({ ...this.form, widths: { ...this.form.widths, ...widths } });
    if (!this.racing) this.notice.say(note);
  }

  /** @param {string} prompt */
  useExample(prompt) {
    this.#replace({ prompt });
  }

  newProblem() {
    return this.notice.attempt(async () => this.useExample(await this.page.ask("new_problem")));
  }

  /** The settings of a link. @param {Json} settings */
  fill(settings) {
    this.#replace(formFrom(settings, this.choices));
  }

  /** Whether the answer on show is one that a conversation could go on from. */
  get canFollowUp() {
    const { trace } = this.player;
    const model = this.choices.models.find(({ name }) => name === trace?.model.name);
    const isInThread = this.#latest?.trace === trace && this.#latest.joined;
    return Boolean(
      trace && model && this.player.focus.finished && !isInThread && (trace.raw || holdsConversations(model)),
    );
  }

  followUp() {
    return this.notice.attempt(() => {
      const { focus } = this.player;
      const changes = followUp(focus, this.form, this.#latest?.trace === focus.trace);
      const untouched = this.#isExample(this.form.prompt) && !focus.trace.raw;
      if (!focus.trace.raw && !holdsConversations(this.model)) this.chooseModel(focus.trace.model.name);
      this.#latest = { trace: focus.trace, joined: true };
      this.#replace(untouched ? { ...changes, prompt: "" } : changes);
      if (focus.lane.stop_reason === "length" && !focus.trace.raw && !this.racing) this.notice.say(CUT_OFF);
    });
  }

  /** @param {number} index Of `exchanges`. */
  removeExchange(index) {
    this.#replace({ history: exchanges(this.form.history).toSpliced(index, 1).flat() });
  }

  removeSystemPrompt() {
    this.#replace({ system: "" });
  }

  startAfresh() {
    this.#replace({ history: [] });
  }

  endConversation() {
    this.#replace({ history: [], conversing: false });
  }

  /** Undoing can be undone too, so that nothing typed since is lost either. */
  undo() {
    const before = this.undoable;
    this.undoable = null;
    if (before) this.#replace(before);
  }

  /** @param {Partial<Form>} changes */
  #replace(changes) {
    const before = this.form;
    const after = { ...before, ...changes };
    const survivors = new Set([after.prompt, after.system, ...after.history.map(({ content }) => content)]);
    const typed = [before.prompt, before.system, ...before.history.map(({ content }) => content)];
    if (typed.some((text) => text.trim() && !survivors.has(text) && !this.#isExample(text)))
      this.undoable = Object.fromEntries(Object.entries(before).filter(([key]) => key in changes));
    this.#refill(after);
  }

  /** @param {string} text */
  #isExample(text) {
    return this.choices.models.some(({ examples }) => Object.values(examples).includes(text));
  }

  /** @param {Form} form */
  #refill(form) {
    this.refills++;
    this.type(form);
  }

  // Lecture

  /** The visitor's own race goes on as it is. A recording waits on a telling stretch, for the lecturer to begin. */
  enterLecture() {
    if (!this.racing) this.notice.say("");
    if (this.player.trace && !this.player.origin.own) this.#waitForTheLecturer();
    this.showScene("pair");
  }

  #waitForTheLecturer() {
    const word = this.player.tellingWord;
    if (word !== null) this.player.compareAt(word);
  }

  /** @param {Scene | null} scene Null leaves the lecture. */
  showScene(scene) {
    this.scene = scene;
    this.player.pair(scene === "pair");
    this.onChange();
  }
}
