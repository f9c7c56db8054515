// Lecture mode shows the open race on one screen with no scrolling, in large type, and needs only the keyboard.
import { OPENING } from "../state/session.js";
import { button, segmented } from "../ui/controls.js";
import { h } from "../ui/dom.js";
import { MasksScene } from "./masks-scene.js";
import { liveAppLink } from "./recordings.js";

const SCENES = { pair: "1 Two lanes", picture: "2 Every lane", track: "3 The race", masks: "4 The masks" };
const SCENE_NAMES = /** @type {import("../state/session.js").Scene[]} */ (Object.keys(SCENES));
const ASKING_KEYS = "Q question · S stops it · ";
const KEYS = `Space plays · ← → one call · ↑ ↓ scene · L lane · C clock · ${ASKING_KEYS}O opening race · Esc leaves`;
/** The C key steps through these: the paper's GPU, measured time, and the count of calls. @type {ClockKey[]} */
const CLOCKS = ["paper", "time", "calls"];

export class Lecture {
  #scenes = segmented("Scene", SCENES, (scene) => this.session.showScene(scene));
  masks = new MasksScene();
  #question = h("input", {
    type: "text",
    "aria-label": "A question from the room",
    placeholder: "A question from the room (Q), then Enter",
  });

  /** @param {Session} session @param {import("./view.js").RaceView} view */
  constructor(session, view) {
    this.session = session;
    this.view = view;
    this.element = h(
      "div.lecture-bar",
      this.#scenes,
      session.page.data.noModelNotice ? h("span", liveAppLink(session.page)) : this.#question,
      button("Opening race", () => session.showRecording(OPENING)),
      button("Leave", () => this.leave()),
      h("p.muted", session.page.data.noModelNotice ? KEYS.replace(ASKING_KEYS, "") : KEYS),
    );
    this.#question.addEventListener("keydown", ({ key }) => key === "Enter" && this.#ask());
    document.addEventListener("keydown", (event) => this.#press(event));
    // A lecture is an entry in the browser's history, so Back leaves it.
    addEventListener("popstate", () => session.showScene(history.state?.lecture ? (session.scene ?? "pair") : null));
    addEventListener("resize", fitToWindow);
    fitToWindow();
  }

  enter() {
    history.pushState({ ...history.state, lecture: true }, "");
    if (document.activeElement instanceof HTMLElement) document.activeElement.blur();
    document.documentElement.scrollIntoView(); // unlike scrollTo, this also scrolls a page that frames ours
    fitToWindow();
    this.session.enterLecture();
  }

  leave() {
    if (history.state?.lecture) history.back();
    this.session.showScene(null);
    this.view.transport.toggle.focus({ preventScroll: true });
  }

  draw() {
    const { scene, player } = this.session;
    this.masks.element.hidden = scene !== "masks" || !player.trace;
    if (!this.masks.element.hidden) this.masks.draw(player);
    if (scene === (this.view.element.dataset.scene ?? null)) return;
    document.body.classList.toggle("lecturing", Boolean(scene));
    if (scene) {
      this.view.element.dataset.scene = scene;
      this.#scenes.show(scene);
    } else {
      delete this.view.element.dataset.scene;
    }
  }

  /** Race the typed question. One that is refused stays in its field, to be mended. */
  async #ask() {
    const question = this.#question.value;
    this.#question.blur();
    this.#question.value = "";
    const taken = await this.session.askFromTheRoom(question);
    if (!taken && this.session.notice.isError) this.#question.value ||= question;
  }

  /** @param {number} index */
  #show(index) {
    this.session.showScene(SCENE_NAMES[Math.max(0, Math.min(SCENE_NAMES.length - 1, index))]);
  }

  /** @param {KeyboardEvent} event */
  #press(event) {
    const { session } = this;
    const { player } = session;
    if (!session.scene || event.altKey || event.ctrlKey || event.metaKey || player.openCall) return;
    if (event.target === this.#question) {
      if (event.key === "Escape") this.#question.blur();
      return;
    }
    const scene = SCENE_NAMES.indexOf(session.scene);
    /** A presenter's clicker sends Page Up and Page Down. @type {Record<string, () => void>} */
    const actions = {
      escape: () => this.leave(),
      ...Object.fromEntries(SCENE_NAMES.map((_, index) => [index + 1, () => this.#show(index)])),
      arrowdown: () => this.#show(scene + 1),
      pagedown: () => this.#show(scene + 1),
      arrowup: () => this.#show(scene - 1),
      pageup: () => this.#show(scene - 1),
      l: () => player.selectNext(),
      c: () => player.setClock(CLOCKS[(CLOCKS.indexOf(player.clockKey) + 1) % CLOCKS.length]),
      s: () => session.stop(),
      o: () => session.showRecording(OPENING),
      q: () => {
        this.#question.focus();
        this.#question.select();
      },
    };
    const action = actions[event.key.toLowerCase()];
    if (!action) return;
    event.preventDefault();
    action();
  }
}

/** In a frame that grows with its content, as on a Space, `vh` is the content's height. So measure what can be seen. */
export function fitToWindow() {
  const probe = document.body.appendChild(h("div", { style: "position:fixed;inset:0;pointer-events:none" }));
  const observer = new IntersectionObserver(([{ intersectionRect }]) => {
    if (intersectionRect.height) document.body.style.setProperty("--seen-height", `${intersectionRect.height}px`);
    observer.disconnect();
    probe.remove();
  });
  observer.observe(probe);
}
