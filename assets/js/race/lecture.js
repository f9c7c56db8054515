// Lecture mode: one screen with no scrolling, in large type, driven by the keyboard alone.
import { button, segmented } from "../ui/controls.js";
import { h } from "../ui/dom.js";
import { MASKS_KEY } from "./small-mask.js";

/** @type {["track" | "grid" | "masks", string][]} */
const SCENES = [
  ["track", "1 The track"],
  ["grid", "2 One grid"],
  ["masks", "3 The masks"],
];
const KEYS = "Space plays · ← → one call · ↑ ↓ scene · L lane · C clock · Q question · S stops it · Esc leaves";
/** @type {Clock[]} */
const CLOCKS = ["paper", "time", "calls"];

export class Lecture {
  #scene = 0;
  #scenes = segmented("Scene", SCENES, (name) => this.#show(SCENES.findIndex(([scene]) => scene === name)));
  #masksKey = h("p", {}, MASKS_KEY);
  #question = h("input", {
    type: "text",
    "aria-label": "A question from the room",
    placeholder: "A question from the room (Q), then Enter",
  });

  /** @param {import("./view.js").RaceView} view @param {(question: string) => void} ask @param {() => void} stop */
  constructor(view, ask, stop) {
    this.stop = stop;
    this.view = view;
    this.element = h(
      "div.lecture-bar",
      {},
      this.#scenes,
      this.#question,
      button("Leave", () => this.leave()),
      h("p.muted", {}, KEYS),
      this.#masksKey,
    );
    this.#question.addEventListener("keydown", ({ key }) => {
      if (key !== "Enter") return;
      ask(this.#question.value);
      this.#question.blur();
    });
    document.addEventListener("keydown", (event) => this.#press(event));
  }

  get isOn() {
    return document.body.classList.contains("lecturing");
  }

  enter() {
    document.body.classList.add("lecturing");
    if (document.activeElement instanceof HTMLElement) document.activeElement.blur();
    scrollTo(0, 0);
    this.#show(0);
  }

  leave() {
    document.body.classList.remove("lecturing");
    delete this.view.element.dataset.scene;
    this.view.transport.toggle.focus({ preventScroll: true });
  }

  /** @param {number} scene */
  #show(scene) {
    this.#scene = Math.max(0, Math.min(SCENES.length - 1, scene));
    const [name] = SCENES[this.#scene];
    this.#scenes.show(name);
    this.#masksKey.hidden = name !== "masks";
    this.view.element.dataset.scene = name;
    this.view.settle();
  }

  #nextLane() {
    const { player } = this.view;
    const withGrids = player.lanes.filter(({ lane }) => lane.kind !== "plain");
    const next = withGrids[(withGrids.indexOf(player.focus) + 1) % withGrids.length] ?? player.focus;
    player.selected = player.lanes.indexOf(next);
    player.onChange();
    this.view.settle();
  }

  /** @param {KeyboardEvent} event */
  #press(event) {
    if (!this.isOn || event.altKey || event.ctrlKey || event.metaKey || document.querySelector("dialog[open]")) return;
    if (event.target === this.#question) {
      if (event.key === "Escape") this.#question.blur();
      return;
    }
    const { view } = this;
    /** A presenter's clicker sends Page Up and Page Down. @type {Record<string, () => void>} */
    const actions = {
      escape: () => this.leave(),
      1: () => this.#show(0),
      2: () => this.#show(1),
      3: () => this.#show(2),
      arrowdown: () => this.#show(this.#scene + 1),
      pagedown: () => this.#show(this.#scene + 1),
      arrowup: () => this.#show(this.#scene - 1),
      pageup: () => this.#show(this.#scene - 1),
      home: () => view.player.seek(0),
      end: () => view.player.seek(Infinity),
      l: () => this.#nextLane(),
      c: () => view.setClock(CLOCKS[(CLOCKS.indexOf(view.player.clock) + 1) % CLOCKS.length]),
      s: () => this.stop(),
      q: () => this.#question.focus(),
    };
    const action = actions[event.key.toLowerCase()];
    if (!action) return;
    event.preventDefault();
    action();
  }
}
