// The guided tour: its row of steps, and the words of the step that is open.
import { copyLink, linked, openTab } from "../bridge/navigation.js";
import { button, Status } from "../ui/controls.js";
import { h, setChildren } from "../ui/dom.js";
import { explained } from "../ui/tips.js";
import { LESSONS } from "./lessons.js";
import { currentStepName } from "./migrations.js";

/** The address is the one record of the step, so reloading and Back both work. @param {number} step */
function goTo(step) {
  location.hash = `lesson=${LESSONS[step].name}`;
}

export class Tour {
  figure = h("div.lesson-figure");
  #words = h("article.lesson");
  #status = new Status();
  #steps = LESSONS.map(({ title, optional }, step) =>
    button(String(step + 1), () => goTo(step), {
      "aria-label": `Step ${step + 1}: ${title}`,
      title,
      class: optional ? "optional" : "",
    }),
  );

  /** @param {Page} page */
  constructor(page) {
    this.page = page;
    const forLecturers =
      !page.data.forStudents && h("a.for-lecturers", { href: "#teach" }, "For lecturers: a lecture and homework");
    const steps = h("nav.steps", { "aria-label": "Steps of the tour" }, this.#steps, forLecturers);
    this.element = h("div.learn", steps, this.#words, this.figure);
  }

  /** Return the step that the address names, or else the first. */
  linkedStep() {
    const wanted = currentStepName(linked().get("lesson") ?? "");
    return Math.max(
      0,
      LESSONS.findIndex(({ name }) => name === wanted),
    );
  }

  /** Show a step's words, and returns what makes its figure. @param {number} step */
  show(step) {
    const { name, title, optional, text, task, figure } = LESSONS[step];
    const isLast = step === LESSONS.length - 1;
    const finish = this.page.data.noModelNotice ? "Watch the races" : "Race your own prompt";
    const hadFocus = this.#words.contains(document.activeElement);
    const heading = h("h2", { tabindex: -1 }, title);
    setChildren(
      this.#words,
      h("p.muted", `Step ${step + 1} of ${LESSONS.length}${optional ? " · optional" : ""}`),
      heading,
      text.map((paragraph) => h("p", explained(paragraph))),
      h("p.task", h("b", "Try it. "), explained(task)),
      h(
        "div.tools",
        button("Back", () => goTo(step - 1), { disabled: !step }),
        button(isLast ? finish : "Next", () => (isLast ? openTab("race") : goTo(step + 1)), { class: "primary" }),
        button("Copy link to this step", () => copyLink({ lesson: name }, this.#status, "this step")),
      ),
      this.#status.element,
    );
    if (hadFocus) heading.focus();
    for (const [other, each] of this.#steps.entries()) each.ariaCurrent = other === step ? "step" : null;
    this.#status.say("");
    this.figure.replaceChildren();
    return figure;
  }
}
