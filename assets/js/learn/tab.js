// The Learn tab: moves between the steps of the tour, and keeps the address on the step.
import { copyLink, linked, openTab } from "../bridge/navigation.js";
import { RaceView } from "../race/view.js";
import { Player } from "../state/player.js";
import { button, Status } from "../ui/controls.js";
import { h, setChildren } from "../ui/dom.js";
import { explained } from "../ui/tips.js";
import { LESSONS, NUMBERED_LINKS, REPLACED } from "./lessons.js";

/**
 * @typedef {object} Stage What a lesson's figure may use.
 * @property {Page} page
 * @property {(recording: string, parts: import("../race/view.js").Part[], options: Partial<Parameters<Player["load"]>[1]>) => Promise<RaceView>} race
 */

/** The step that the address names, or -1. */
function linkedStep() {
  const asked = linked().get("lesson") ?? "";
  const wanted = NUMBERED_LINKS[Number(asked) - 1] ?? asked;
  return LESSONS.findIndex(({ name }) => name === (REPLACED[wanted] ?? wanted));
}

/** The address is the one record of the step, so reloading and Back both work. @param {number} step */
function goTo(step) {
  location.hash = `lesson=${LESSONS[step].name}`;
}

/** @param {Page} page */
export function start(page) {
  const words = h("article.lesson");
  const stage = h("div.lesson-figure");
  const status = new Status();
  const steps = LESSONS.map(({ title, optional }, step) =>
    button(String(step + 1), () => goTo(step), {
      "aria-label": `Step ${step + 1}: ${title}`,
      title,
      class: optional ? "optional" : "",
    }),
  );
  /** @type {RaceView[]} */
  const views = [];
  let current = -1;

  /** @type {Stage["race"]} */
  async function race(recording, parts, options) {
    const trace = await page.recording(recording);
    const view = new RaceView(new Player(), parts);
    views.push(view);
    view.player.load(trace, { label: "Recording", clock: "calls", ...options });
    return view;
  }

  /** @param {number} step */
  function showWords(step) {
    const { name, title, optional, text, task } = LESSONS[step];
    const last = step === LESSONS.length - 1;
    const onward = last ? (page.data.needsModel ? "Watch the races" : "Race your own prompt") : "Next";
    const hadFocus = words.contains(document.activeElement);
    const heading = h("h2", { tabindex: -1 }, title);
    setChildren(
      words,
      h("p.muted", `Step ${step + 1} of ${LESSONS.length}${optional ? " · optional" : ""}`),
      heading,
      text.map((paragraph) => h("p", explained(paragraph))),
      h("p.task", h("b", "Try it. "), explained(task)),
      h(
        "div.tools",
        button("Back", () => goTo(step - 1), { disabled: !step }),
        button(onward, () => (last ? openTab("race") : goTo(step + 1)), { class: "primary" }),
        button("Copy link to this step", () => copyLink({ lesson: name }, status, "this step")),
      ),
      status.element,
    );
    if (hadFocus) heading.focus();
    for (const [other, each] of steps.entries()) each.ariaCurrent = other === step ? "step" : null;
  }

  function follow() {
    const step = Math.max(0, linkedStep());
    if (step === current || (current >= 0 && !linked().has("lesson"))) return;
    current = step;
    showWords(step);
    showFigure(step);
  }

  /** @param {number} step */
  async function showFigure(step) {
    for (const view of views.splice(0)) view.dispose();
    stage.replaceChildren();
    status.say("");
    try {
      const figure = await LESSONS[step].figure({ page, race });
      if (current === step) stage.replaceChildren(figure);
    } catch (error) {
      if (current !== step) return;
      const failure = new Status();
      failure.fail(error);
      const retry = button("Try again", () => showFigure(step));
      setChildren(stage, h("div.tools", failure.element, retry));
    }
  }

  page.root.append(h("div.learn", h("nav.steps", { "aria-label": "Steps of the tour" }, steps), words, stage));
  addEventListener("hashchange", follow);
  follow();
}
