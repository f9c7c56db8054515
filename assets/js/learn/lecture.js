// Shows the ready lecture, one slide at a time, in large type. A keyboard or a presenter's clicker drives all of it.
import { fitToWindow } from "../race/lecture.js";
import { button, Status } from "../ui/controls.js";
import { h } from "../ui/dom.js";
import { SLIDES } from "./slides.js";

/** @param {number} number */
function goTo(number) {
  // The slides replace each other in the history, so that Back leaves the lecture.
  if (SLIDES[number - 1]) location.replace(`${location.href.split("#")[0]}#lecture=${number}`);
}

/** Work a slide's first slider or main button. A race takes the arrow keys for itself. @param {HTMLElement} figure @param {number} direction */
function nudge(figure, direction) {
  if (figure.matches(".race") || figure.querySelector(".race")) return false;
  const slider = figure.querySelector("input[type=range]");
  if (slider instanceof HTMLInputElement) {
    slider.stepUp(direction);
    slider.dispatchEvent(new Event("input"));
  } else {
    const [forward, back] = figure.querySelectorAll(".tools button");
    /** @type {HTMLElement | undefined} */ (direction > 0 ? forward : back)?.click();
  }
  return true;
}

/** @param {import("./tab.js").Stage} stage @param {URLSearchParams} link @param {AbortSignal} signal It aborts when the slide is left. */
export async function lecture(stage, link, signal) {
  const number = SLIDES[Number(link.get("lecture")) - 1] ? Number(link.get("lecture")) : 1;
  const slide = SLIDES[number - 1];
  const status = new Status();
  /** @type {HTMLElement & {reveal?: () => boolean}} */
  let figure = status.element;
  const forward = () => figure.reveal?.() || goTo(number + 1);
  const back = () => goTo(number - 1);
  const leave = () => location.assign(stage.page.data.forStudents ? "#lesson=tokens" : "#teach");
  /** A clicker sends Page Up and Page Down. @type {Record<string, () => unknown>} */
  const actions = { ArrowDown: forward, PageDown: forward, ArrowUp: back, PageUp: back, Escape: leave };

  /** @param {KeyboardEvent} event */
  function press(event) {
    if (event.altKey || event.ctrlKey || event.metaKey || document.querySelector("dialog[open]")) return;
    const direction = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    const isOnASlider = event.target instanceof HTMLInputElement;
    if (direction && !isOnASlider && nudge(figure, direction)) event.preventDefault();
    if (!actions[event.key]) return;
    event.preventDefault();
    actions[event.key]();
  }
  document.addEventListener("keydown", press, { signal });
  fitToWindow();
  // The keys work while a figure loads, and a figure that cannot be loaded does not end the lecture.
  await status.attempt(async () => {
    figure = await slide.figure(stage);
  });
  return h(
    "section.slide",
    h("h2", slide.title),
    slide.point && h("p.point", slide.point),
    h("div.slide-figure", figure),
    h(
      "div.tools.slide-bar",
      h("span.muted", `${number} of ${SLIDES.length} · ${slide.keys} · ↑ ↓ slides · Esc leaves`),
      button("Back", back, { disabled: number === 1 }),
      button("Next", forward, { disabled: number === SLIDES.length }),
      button("Leave", leave),
    ),
  );
}
