// A session holds all that the Race tab shows, and has every action that changes it, except that its `editor` edits the
// form. It needs no DOM, so tests drive it from Node.
import { shorten } from "../lib/format.js";
import { FormEditor } from "./form-editor.js";
import { Jobs } from "./jobs.js";
import { Notice, unknownWordsNotice } from "./notice.js";
import { Player } from "./player.js";
import { followTheRoom, settingsForTheRoom } from "./room.js";
import { lanesLeftOut, modelNamed, settingsOf } from "./settings.js";
import { holdsConversations } from "./thread.js";

/**
 * @typedef {import("./settings.js").Form} Form
 * @typedef {import("./player.js").LoadOptions} LoadOptions
 * @typedef {"pair" | "picture" | "track" | "masks"} Scene
 * @typedef {{id: number, trace: Trace, label: string}} OwnRace The visitor ran it. Its id is the time at which it
 *   ended.
 */

// These two name recordings in assets/gallery.json.
export const OPENING = "opening";
export const PAPERS_REGIME = "regime";
export const RACES_KEPT = 6;
const CUT_OFF = "That answer was cut off at the cap on new tokens, and joins the conversation as it is.";
const LOST = "The page was reloaded in mid-race, which stopped that race. Press Race to run your prompt again.";
const NOT_KEPT = "This browser would not store the race, so a reload loses it. “Save JSON” under Share keeps it.";

export class Session {
  /** The player has the race on show, and the playhead. */
  player = new Player();
  notice = new Notice(() => this.onChange());
  /** This is the lecture's scene, or null outside a lecture. @type {Scene | null} */
  scene = null;
  /**
   * The visitor's own races are kept, newest first, so that showing another race does not lose them.
   * @type {OwnRace[]}
   */
  ownRaces = [];
  onChange = () => {};
  /** This rises with each choice of what to show, so that a slow fetch never replaces a later choice. */
  #choiceCount = 0;
  /**
   * This is the form as it was when the running race began, or null if the race has other settings.
   * @type {Form | null}
   */
  #askedWith = null;
  /**
   * The running race opens on this clock. Without one, it opens on the clock that the visitor chose.
   * @type {ClockKey | undefined}
   */
  #askedClock;
  /**
   * This is the latest race that was run from the form, and whether its answer has joined the thread.
   * @type {{trace: Trace, joined: boolean} | null}
   */
  #latest = null;
  #store;

  /**
   * @param {Pick<Page, "data" | "ask" | "recording"> & import("./jobs.js").Server} page
   * @param {import("../ui/memory.js").WorkStore} store
   */
  constructor(page, store) {
    this.page = page;
    this.#store = store;
    this.editor = new FormEditor(page.data.choices, store, () => {
      this.#keepNotes();
      this.onChange();
    });
    const { missingModel } = this.editor;
    if (missingModel !== null) {
      const missing = shorten(missingModel, 40);
      this.notice.say(`This host no longer offers ${missing}, so ${this.model.name} is chosen instead.`);
    }
    if (store.notes().wasRacing) this.notice.say(LOST);
    /** @type {Jobs<RaceEvent>} */
    this.jobs = new Jobs(page, "race", this.notice, {
      onEvents: (events, paced) => this.#receive(/** @type {RaceEvent[]} */ (events), paced),
      onEnd: () => this.#ended(),
    });
    this.#keepNotes();
  }

  /** Store what this tab of the browser, and no other, needs to know after a reload. */
  #keepNotes(wasRacing = this.racing) {
    this.#store.keepNotes({ undoable: this.editor.undoable, wasRacing });
  }

  /** This is true while the server has a race of ours, or is about to. */
  get racing() {
    return this.jobs.open;
  }

  get #isOwnLive() {
    return this.player.live && this.player.origin.own;
  }

  /** While a race runs, the line of status is about that race. @param {string} text */
  #sayUnlessRacing(text) {
    if (!this.racing) this.notice.say(text);
  }

  // Racing

  /** Race what is typed. Resolve to whether the server took it. */
  race() {
    return this.#start(() => this.settings(), true);
  }

  /**
   * Race other settings, such as a benchmark's, and leave what is typed alone.
   * @param {RaceSettings} settings
   * @param {ClockKey} [clock]
   */
  replay(settings, clock) {
    const model = modelNamed(this.choices, settings.model);
    // A result sets `adapter` for any drafter, but a request may set it only for Nemotron's optional LoRA.
    const adapter = Boolean(settings.adapter && model.optionalAdapter);
    const dtype = model.dtypes.find((offered) => offered === settings.dtype);
    return this.#start(() => ({ ...settings, adapter, dtype }), false, clock);
  }

  /** This is true if a recording is on show, and this host has its model and all of its lanes. */
  get canRaceThisLive() {
    const { trace, origin } = this.player;
    const model = this.choices.models.find(({ name }) => name === trace?.model.name);
    const isOffered = (/** @type {LaneTrace} */ lane) => model?.schedules.some(({ name }) => name === lane.schedule);
    return Boolean(origin.recording && !this.racing && trace?.lanes.every(isOffered));
  }

  /** Run the recording on show again on this host, with its own prompt and settings. */
  raceThisLive() {
    const { trace, clockKey } = this.player;
    if (!trace) return;
    const newTokens = Math.min(trace.settings.max_new_tokens, this.choices.most.newTokens);
    return this.replay({ ...settingsOf(trace), max_new_tokens: newTokens }, clockKey);
  }

  /** Race a question from a lecture's audience, and leave what is typed alone. @param {string} prompt */
  askFromTheRoom(prompt) {
    return this.#start(() => settingsForTheRoom(prompt, this.form, this.choices), false);
  }

  stop() {
    this.jobs.stop();
  }

  /**
   * Ask the server for a race, and resolve to whether it began.
   * @param {() => RaceSettings} settings It may throw, and its error is then shown.
   * @param {boolean} fromForm
   * @param {ClockKey} [clock]
   */
  async #start(settings, fromForm, clock) {
    try {
      const { form } = this;
      if (!(await this.jobs.start(settings()))) return false;
      this.#askedWith = fromForm ? form : null;
      // By racing this form the visitor has accepted it, so there is nothing left to undo.
      if (fromForm && form === this.form) this.editor.undoable = null;
      this.#askedClock = clock;
      this.#keepNotes();
      this.onChange();
      return true;
    } catch (error) {
      this.notice.fail(error);
      return false;
    }
  }

  /** @param {RaceEvent[]} events @param {boolean} paced */
  #receive(events, paced) {
    const trace = events.find((event) => event.event === "start")?.trace;
    if (trace) {
      this.#choiceCount++;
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
    const { player } = this;
    this.#keepNotes(false);
    if (!this.#isOwnLive || !player.trace) return;
    const { trace } = player;
    const label = trace.verdict ? `Your race${this.jobs.isShared ? ", shared" : ""}` : "Stopped";
    player.endLive(label);
    if (player.lanes.some((lane) => lane.calls.length)) this.#keep({ id: Date.now(), trace, label });
    const asked = this.#askedWith;
    const joined = Boolean(trace.verdict && asked && this.editor.expectsAnswerTo(asked));
    this.#latest = asked ? { trace, joined } : null;
    if (joined) this.editor.addExchange(player.focus);
    this.onChange();
  }

  /**
   * Add a race to the visitor's own, here and in the browser's storage, and drop any beyond `RACES_KEPT`.
   * @param {OwnRace} race
   */
  async #keep(race) {
    this.ownRaces = [race, ...this.ownRaces].slice(0, RACES_KEPT);
    const oldest = this.ownRaces[RACES_KEPT - 1];
    if (oldest) await this.#store.dropRacesBefore(oldest.id);
    const isStored = await this.#store.keepRace(race);
    if (!isStored) this.#sayUnlessRacing(`${this.notice.text} ${NOT_KEPT}`.trim());
  }

  /** Forget the form and the races, here and in the browser's storage. */
  async clear() {
    this.ownRaces = [];
    this.editor.reset();
    await this.#store.clear();
    if (this.player.origin.own && !this.player.live) await this.open();
    this.#sayUnlessRacing("This browser no longer keeps your prompt, settings or races.");
  }

  // Choosing another race to show

  /**
   * Show a recording from the gallery.
   * @param {string} name
   * @param {Partial<LoadOptions>} where A link may choose the lane, the call and the clock.
   */
  showRecording(name, where = {}) {
    const { about, clock } = this.page.data.gallery[name];
    return this.#show(() => this.page.recording(name), { label: "Recording", recording: name, clock, ...where }, about);
  }

  /**
   * Show the visitor's last race, or else a recording, as the page opens. This overwrites no notice and stops no race.
   */
  async open() {
    const choice = this.#choiceCount;
    const kept = await this.#store.races();
    this.ownRaces = [...this.ownRaces, ...kept.toReversed()].slice(0, RACES_KEPT);
    this.onChange();
    await this.notice.attempt(async () => {
      const [last] = this.ownRaces;
      if (choice !== this.#choiceCount) return;
      if (last) {
        const joined = this.form.conversing;
        this.#latest = { trace: last.trace, joined };
        this.player.load(last.trace, { label: last.label, own: true });
        return this.player.seekEnd();
      }
      const trace = await this.page.recording(OPENING);
      if (choice !== this.#choiceCount) return;
      this.player.load(trace, { label: "Recording", recording: OPENING, clock: this.page.data.gallery[OPENING].clock });
      if (!this.notice.text) this.notice.say(this.#otherModelNotice(trace));
      if (this.scene) this.#waitForTheLecturer();
    });
  }

  /**
   * Return a sentence that keeps a visitor from taking the opening recording for a race of this host's own model.
   * @param {Trace} recording
   */
  #otherModelNotice({ model: recorded }) {
    const { name, isBuiltIn } = this.model;
    if (this.page.data.noModelNotice || (isBuiltIn && name === recorded.name)) return "";
    const ours = name === recorded.name ? "this host's own drafter" : name;
    return `This recording is of ${recorded.name} as it comes with the app, and not of ${ours}. Press Race to try it.`;
  }

  /** Follow a public race while the visitor waits in the queue, until it ends or another is shown. */
  watchTheRoom() {
    const choice = ++this.#choiceCount;
    return followTheRoom(this.page, this.player, () => choice === this.#choiceCount);
  }

  /** Show a race from a file, once the server has checked it. @param {import("../ui/files.js").SentFile} file */
  showSaved(file) {
    const read = async () => JSON.parse(await this.page.ask("open_race", file));
    return this.#show(read, { label: `Saved race: ${shorten(file.name, 40)}`, own: true });
  }

  /** @param {OwnRace} race */
  showOwn({ trace, label }) {
    this.#latest = null; // Whoever goes back to a race wants to follow up on its thread, and not the form's.
    return this.#show(async () => trace, { label, own: true });
  }

  /**
   * Fetch a race and show it. The visitor's live race is stopped only once there is something to show instead, and a
   * race that still waits keeps its place in the queue.
   * @param {() => Promise<Trace>} fetch
   * @param {LoadOptions} options
   */
  #show(fetch, options, about = "") {
    const choice = ++this.#choiceCount;
    return this.notice.attempt(async () => {
      const trace = await fetch();
      if (choice !== this.#choiceCount) return;
      const sentences = [];
      if (this.#isOwnLive) {
        this.stop();
        sentences.push("Your race was stopped.");
      }
      const replacesOwn = this.ownRaces.some((race) => race.trace === this.player.trace && race.trace !== trace);
      if (replacesOwn) sentences.push("Examples keeps your last races.");
      if (about) sentences.push(about);
      this.player.load(trace, options);
      this.#sayUnlessRacing(sentences.join(" "));
    });
  }

  // The form, and those of its actions that also need the notice, the server or the race on show

  get form() {
    return this.editor.form;
  }

  get model() {
    return this.editor.model;
  }

  get choices() {
    return this.editor.choices;
  }

  /** Return the settings that are typed, or throw an error that names the field at fault. */
  settings() {
    return this.editor.settings();
  }

  /** Fill the form in from a link. @param {import("./settings.js").LinkedSettings} settings */
  fill(settings) {
    this.editor.fill(settings);
  }

  /** @param {string} name */
  chooseModel(name) {
    const changes = this.editor.chooseModel(name);
    this.#sayUnlessRacing(`${this.model.about} ${changes}`.trim());
  }

  usePapersWidths() {
    this.#sayUnlessRacing(this.editor.usePapersWidths());
  }

  newProblem() {
    return this.notice.attempt(async () => this.editor.useExample(await this.page.ask("new_problem")));
  }

  /** This is true if a conversation could go on from the answer on show. */
  get canFollowUp() {
    const { trace } = this.player;
    const model = this.choices.models.find(({ name }) => name === trace?.model.name);
    const isInThread = this.#latest?.trace === trace && this.#latest.joined;
    return Boolean(
      trace && model && this.player.focus.finished && !isInThread && (trace.raw || holdsConversations(model)),
    );
  }

  /** Put the answer on show into the thread, so that the next prompt goes on from it. */
  followUp() {
    return this.notice.attempt(() => {
      const { focus } = this.player;
      const { trace } = focus;
      const changes = this.editor.changesToFollowUp(focus, this.#latest?.trace === trace);
      if (!trace.raw && !holdsConversations(this.model)) this.chooseModel(trace.model.name);
      this.#latest = { trace, joined: true };
      this.editor.replace(changes);
      if (focus.lane.stop_reason === "length" && !trace.raw) this.#sayUnlessRacing(CUT_OFF);
    });
  }

  // Lecture

  /** Begin a lecture. The visitor's own race goes on as it is, and a recording pauses for the lecturer. */
  enterLecture() {
    this.#sayUnlessRacing("");
    if (this.player.trace && !this.player.origin.own) this.#waitForTheLecturer();
    this.showScene("pair");
  }

  /** Pause at a word where the lanes show how they work. */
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
