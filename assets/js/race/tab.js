// The Race tab: live races, the gallery, saved files and links.
import { Jobs } from "../bridge/jobs.js";
import { copyLink, linked, openTab, raceTab } from "../bridge/navigation.js";
import { shorten } from "../lib/format.js";
import { tellingCall } from "../trace/iteration.js";
import { button, item, menu, Status } from "../ui/controls.js";
import { h } from "../ui/dom.js";
import { downloadPage, filePicker } from "../ui/files.js";
import { followUp, showModelInput, unknownWordsNotice } from "./conversation.js";
import { exportItems } from "./exports.js";
import { RaceForm } from "./form.js";
import { Lecture } from "./lecture.js";
import { settingsFrom } from "./settings.js";
import { RaceView } from "./view.js";

const OPENING_RECORDING = "opening";
const STATUS_POLL_MILLISECONDS = 700;

class RaceTab {
  view = new RaceView();
  status = new Status();
  /** What the host's machine is doing, or cannot do. */
  hostStatus = new Status();
  /** Whether the view shows the race that is streaming. */
  #following = false;
  /** How often the visitor has chosen what to see, so that a slow fetch never replaces a later choice. */
  #choices = 0;
  #hasRaced = false;
  /** Whether the view holds a race that the visitor ran, opened or picked. */
  #showsOwnChoice = false;

  /** @param {Page} page */
  constructor(page) {
    const { view, status } = this;
    const { gallery, choices } = page.data;
    this.page = page;
    /** @type {import("./settings.js").ModelChoice[]} */
    this.models = choices.models;
    this.jobs = new Jobs(page, "race", status, {
      onBegin: () => this.#began(),
      onEvents: (events, paced) => this.#receive(events, paced),
      onEnd: () => this.#ended(),
    });
    /** @type {RaceForm} */
    this.form = new RaceForm(choices, {
      onRace: () => this.race(() => this.form.read()),
      onStop: () => this.jobs.stop(),
      say: (words) => status.say(words),
      newProblem: () =>
        status.attempt(async () => this.form.change({ prompt: await page.ask("new_problem"), history: [] })),
      recordings: Object.entries(gallery).map(([name, { title, about }]) =>
        item(title, () => this.showRecording(name, about), about),
      ),
    });
    this.lecture = new Lecture(
      view,
      (question) => this.race(() => this.#settingsFor(question)),
      () => this.jobs.stop(),
    );
    view.tools.append(
      button("Lecture", () => this.#startLecture()),
      this.#shareMenu(),
    );
    view.answerTools.append(
      button("Follow up", () => status.attempt(() => this.#followUp())),
      button("Model input", () => view.trace && showModelInput(view.trace, page.root)),
    );
    view.verdict.otherRegime = button("Watch a race where they are", () => {
      scrollTo(0, 0);
      this.showRecording(OPENING_RECORDING, gallery[OPENING_RECORDING].about);
    });
    const notices = page.data.notices.map((/** @type {string} */ text) => h("p.status.error", {}, text));
    page.root.append(
      this.form.element,
      this.lecture.element,
      ...notices,
      this.hostStatus.element,
      status.element,
      view.element,
    );
  }

  #shareMenu() {
    const { page, view, status } = this;
    /** @param {import("../ui/files.js").SentFile[]} files */
    const openSaved = async ([file]) => {
      this.#show(JSON.parse(await page.ask("open_race", file)), {
        label: `Saved race: ${shorten(file.name, 40)}`,
        clock: "time",
      });
      status.say("");
    };
    const picker = filePicker(
      "Open a race",
      { accept: ".json,.gz", maxBytes: page.data.maxFileBytes },
      openSaved,
      (error) => status.fail(error),
    );
    const saveHtml = async () =>
      view.trace && downloadPage("race.html", await page.ask("page_shell", { kind: "race" }), view.trace);
    const link = () =>
      copyLink({ race: JSON.stringify(this.form.read()) }, status, "the prompt and settings that are typed above");
    return menu(
      "Share",
      item("Copy link", () => status.attempt(link)),
      item("Open a saved race", () => picker.click()),
      picker,
      item("Export HTML", () => status.attempt(saveHtml)),
      exportItems(view, status),
    );
  }

  /** @param {() => Json} settings */
  race(settings) {
    return this.status.attempt(() => this.jobs.start(settings()));
  }

  /** @param {Trace} trace @param {Parameters<RaceView["load"]>[1]} options */
  #show(trace, options) {
    this.#choices++;
    this.#following = Boolean(options.live);
    this.#showsOwnChoice = true;
    this.view.load(trace, options);
  }

  /** @param {string} name @param {string} words @param {Partial<Parameters<RaceView["load"]>[1]>} options */
  showRecording(name, words, options = {}) {
    const asked = ++this.#choices;
    return this.status.attempt(async () => {
      const trace = await this.page.recording(name);
      if (asked !== this.#choices) return;
      this.#show(trace, { label: "Recording", clock: this.page.data.gallery[name].clock, speed: "auto", ...options });
      this.#showsOwnChoice = name !== OPENING_RECORDING;
      if (words) this.status.say(words);
    });
  }

  #began() {
    this.#hasRaced = true;
    this.hostStatus.say("");
    this.form.setRunning(true);
  }

  /** @param {Json[]} events @param {boolean} paced */
  #receive(events, paced) {
    /** @type {Trace | undefined} */
    const started = events.find((event) => event.event === "start")?.trace;
    if (started) {
      this.view.player.paced = paced;
      this.#show(started, { label: "Live", live: true, clock: "time", speed: "auto" });
      // Otherwise Space would press Stop, instead of pausing.
      if (document.activeElement === this.form.go) this.view.transport.toggle.focus({ preventScroll: true });
      if (started.unknown_words.length) this.jobs.notify(unknownWordsNotice(started.unknown_words));
      if (started.model.notice && !this.page.data.notices.includes(started.model.notice))
        this.jobs.notify(started.model.notice);
    }
    if (this.#following) this.view.apply(events);
  }

  #ended() {
    this.form.setRunning(false);
    if (this.#following) this.view.endLive(this.view.trace?.verdict ? "Your race" : "Stopped");
    this.#following = false;
  }

  #followUp() {
    const { focus } = this.view.player;
    const offered = this.models.some(({ name }) => name === focus.trace.model.name);
    this.form.change({ ...followUp(focus), ...(offered && { model: focus.trace.model.name }) });
    this.form.prompt.focus();
  }

  /** The visitor's own choice stays. Otherwise the lecture opens on the paper's regime, paused on a telling call. */
  #startLecture() {
    this.status.say("");
    this.lecture.enter();
    if (!this.#showsOwnChoice && !this.jobs.open) this.showRecording(OPENING_RECORDING, "", { atCall: tellingCall });
  }

  /**
   * A question from the room gets the form's model and settings, unless that model knows only word problems.
   * @param {string} prompt
   */
  #settingsFor(prompt) {
    const chosen = this.models.filter(({ name }) => name === this.form.values.model);
    const model = [...chosen, ...this.models].find(({ classroom, anyOrder }) => !classroom && !anyOrder);
    if (!model)
      throw new Error(
        "No model that can answer a general question is loaded here. This host's models know only maths word problems.",
      );
    if (model === chosen[0]) {
      const typed = { ...this.form.values, prompt, history: [] };
      return { ...settingsFrom(typed, this.form.choices), only_this_model: true };
    }
    return { model: model.name, prompt, schedules: model.defaultLanes, only_this_model: true };
  }

  followLink() {
    const link = linked();
    if (link.has("lesson")) openTab("learn");
    if (!link.has("race")) return;
    openTab("race");
    try {
      const settings = JSON.parse(link.get("race") ?? "");
      this.form.fill(settings);
      const absent = settings.model && settings.model !== this.form.values.model;
      const swap = absent
        ? `This host does not offer ${shorten(String(settings.model), 40)}, so ${this.form.values.model} is chosen instead. `
        : "";
      this.status.say(`${swap}The link's prompt and settings are filled in. Press Race to run them.`);
    } catch {
      this.status.fail("This link is incomplete. Copy the whole of it.");
    }
  }

  async watchDefaultModel() {
    const model = await this.page.ask("model_status").catch(() => ({ state: "ready" }));
    if (this.#hasRaced) return; // a job has begun, and reports for itself
    if (model.state === "loading") {
      this.hostStatus.say(`${model.text}. A recording plays meanwhile.`, model.fraction);
      setTimeout(() => this.watchDefaultModel(), STATUS_POLL_MILLISECONDS);
    } else if (model.state === "ready") {
      this.hostStatus.say("");
    } else {
      const fallBack = model.state === "failed" && this.models.slice(1).some(({ name }) => name === "classroom");
      this.hostStatus.fail(`${model.text}${fallBack ? " Races will run on the classroom model instead." : ""}`);
      if (fallBack && !linked().has("race")) this.form.fill({ model: "classroom" });
    }
  }
}

/** @param {Page} page */
export function start(page) {
  const tab = new RaceTab(page);
  const { view } = tab;
  Object.assign(page.root, { view });
  raceTab.settings = () => tab.form.read();
  raceTab.run = (settings) => {
    openTab("race");
    tab.race(() => settings);
  };
  raceTab.replayOnCustomClock = () => {
    openTab("race");
    view.setClock("custom");
    view.player.seek(0);
    view.player.play();
  };
  addEventListener("hashchange", () => tab.followLink());
  tab.followLink();
  tab.showRecording(OPENING_RECORDING, "");
  tab.watchDefaultModel();
}
