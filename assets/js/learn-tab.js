// The Learn tab: moves between the steps of the tour.
import { button, h, setChildren } from "./dom.js";
import { Status } from "./job.js";
import { LESSONS } from "./lessons.js";
import { copyLink, linked, openTab } from "./navigation.js";
import { disposePlotsIn } from "./plot.js";
import { RaceView } from "./race-view.js";
import { explained } from "./words.js";

export function start({ root, server, recording }) {
  const [words, stage, status] = [h("article.lesson"), h("div.lesson-figure"), new Status()];
  const steps = LESSONS.map(({ title }, i) => button(String(i + 1), () => go(i), { "aria-label": `Step ${i + 1}: ${title}`, title }));
  let [current, view] = [null, null];

  async function go(index) {
    const lesson = LESSONS[index];
    current = index;
    view?.dispose();
    disposePlotsIn(stage);
    stage.replaceChildren();
    status.say("");
    steps.forEach((step, i) => (step.ariaCurrent = i === index ? "step" : null));
    const last = index === LESSONS.length - 1;
    const hadFocus = words.contains(document.activeElement);
    setChildren(words,
      h("p.muted", {}, `Step ${index + 1} of ${LESSONS.length}`), h("h2", { tabindex: -1 }, lesson.title),
      lesson.text.map((paragraph) => h("p", {}, explained(paragraph))),
      h("p.task", {}, h("b", {}, "Try it. "), explained(lesson.task)),
      h("div.tools", {}, button("Back", () => go(index - 1), { disabled: !index }),
        button(last ? "Race your own prompt" : "Next", () => (last ? openTab("race") : go(index + 1)), { class: "primary" }),
        button("Copy link to this step", () => copyLink({ lesson: index + 1 }, status))),
      status.element);
    if (hadFocus) words.querySelector("h2").focus();

    async function race(name, parts, options) {
      const trace = await recording(name);
      if (current !== index) return h("div");
      view = new RaceView(parts);
      stage.replaceChildren(view.element);
      view.load(trace, { label: "Recording", ...options });
      return view.element;
    }
    try {
      const figure = await lesson.figure({ server, recording, race });
      if (current !== index) disposePlotsIn(figure);
      else if (!figure.isConnected) stage.replaceChildren(figure);
    } catch (error) {
      status.fail(error.message);
    }
  }

  const linkedStep = () => Number(linked().get("lesson")) - 1;
  root.append(h("div.learn", {}, h("div", {}, h("nav.steps", { "aria-label": "Steps of the tour" }, steps), words), stage));
  addEventListener("hashchange", () => linkedStep() in LESSONS && go(linkedStep()));
  go(linkedStep() in LESSONS ? linkedStep() : 0);
}
