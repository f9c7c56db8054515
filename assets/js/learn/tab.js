// The Learn tab. The address says which of its screens is open: the tour, an assignment, the lecturer's page or a slide.
import { linked } from "../bridge/navigation.js";
import { RaceView } from "../race/view.js";
import { Player } from "../state/player.js";
import { button, Status } from "../ui/controls.js";
import { h, setChildren } from "../ui/dom.js";
import { Tour } from "./tour.js";

/**
 * @typedef {object} Stage What a figure may use.
 * @property {Page} page
 * @property {(recording: string, parts: import("../race/view.js").Part[], options: Partial<Parameters<Player["load"]>[1]>) => Promise<RaceView>} race
 */

/**
 * Each is named by its key in the address, and is fetched only when it is wanted.
 * @type {Record<string, (stage: Stage, link: URLSearchParams, signal: AbortSignal) => Promise<HTMLElement>>}
 */
const SCREENS = {
  assignment: async ({ page }, link) => (await import("../homework/assignment.js")).assignment(page, link),
  teach: async ({ page }, link) => (await import("../homework/teaching.js")).teaching(page, link),
  lecture: async (stage, link, signal) => (await import("./lecture.js")).lecture(stage, link, signal),
};

/** Return a stage whose races are disposed of when `signal` aborts. @param {Page} page @param {AbortSignal} signal @returns {Stage} */
function stageUntil(page, signal) {
  /** @type {Stage["race"]} */
  async function race(recording, parts, options) {
    const trace = await page.recording(recording);
    signal.throwIfAborted();
    const view = new RaceView(new Player(), parts);
    signal.addEventListener("abort", () => view.dispose());
    view.player.load(trace, { label: "Recording", clock: "calls", ...options });
    return view;
  }
  return { page, race };
}

/** @param {Page} page */
export function start(page) {
  const tour = new Tour(page);
  const screen = h("div");
  let leaving = new AbortController();
  /** @type {string | null} */
  let shown = null;

  /** Fill `holder` with what `make` gives, or with its error and a way to try again. @param {HTMLElement} holder @param {(stage: Stage, signal: AbortSignal) => HTMLElement | Promise<HTMLElement>} make */
  async function fill(holder, make) {
    leaving.abort();
    leaving = new AbortController();
    const { signal } = leaving;
    try {
      const made = await make(stageUntil(page, signal), signal);
      if (!signal.aborted) holder.replaceChildren(made);
    } catch (error) {
      if (signal.aborted) return;
      const failure = new Status();
      failure.fail(error);
      setChildren(
        holder,
        h(
          "div.tools",
          failure.element,
          button("Try again", () => fill(holder, make)),
        ),
      );
    }
  }

  function follow() {
    const link = linked();
    const name = Object.keys(SCREENS).find((key) => link.has(key));
    // While another tab is open this one stays as it is, but a lecture ends.
    const isAnotherTab = !name && !link.has("lesson");
    const wasLecturing = Boolean(shown?.startsWith("lecture"));
    if (isAnotherTab && shown !== null && !wasLecturing) return;
    const wanted = name ? `${name} ${link}` : `step ${tour.linkedStep()}`;
    if (wanted === shown) return;
    if (name === "lecture" || wasLecturing) document.body.classList.toggle("lecturing", name === "lecture");
    shown = wanted;
    tour.element.hidden = Boolean(name);
    // A slide stays until the next is ready, so that the projector does not flash.
    if (name !== "lecture") screen.replaceChildren();
    if (name) fill(screen, (stage, signal) => SCREENS[name](stage, link, signal));
    else {
      const makeFigure = tour.show(tour.linkedStep());
      fill(tour.figure, (stage) => makeFigure(stage));
    }
  }

  page.root.append(tour.element, screen);
  addEventListener("hashchange", follow);
  follow();
}
