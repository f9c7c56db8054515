// This starts the Lab tab, which has projections, attention masks, a simulation and Theorem 3.2.

import { raceTab } from "../bridge/navigation.js";
import { liveAppLink } from "../race/recordings.js";
import { Jobs } from "../state/jobs.js";
import { button, Status } from "../ui/controls.js";
import { h } from "../ui/dom.js";
import { explained } from "../ui/tips.js";
import { CostLab } from "./cost.js";
import { HelpLab } from "./helping.js";
import { masksLab } from "./masks.js";
import { theoremLab } from "./theorem.js";

const ABOUT_HELP =
  "Choose a race, and what you would run it on. Each {call} is priced by the weights and the {cache} that it must " +
  "read, and by its arithmetic. The {batch} is how many answers are written at once, and the {context} is the text " +
  "before each.";
const ABOUT_MASKS =
  "These are the attention masks of one {iteration} of each {schedule}. Point at a {row} to see what it may read.";
const ABOUT_COST =
  "Suppose that a {call} costs {τ} + {δ} × {rows}. The real schedules ran on a simulated {drafter}; choose the " +
  "costs, and see who wins.";
const ABOUT_THEOREM =
  "The paper proves that Packed-SS needs no more calls than Linear-SS, assuming that more context never turns a " +
  "right guess into a wrong one. Each line below is one {draft}. Under that assumption, a column that has turned " +
  "dark stays dark all the way down; a cross marks where it does not.";

/** @param {string} title @param {string} about @param {Child} content */
const card = (title, about, content) => h("section.card", h("h2", title), h("p.prose", explained(about)), content);

/** @param {Page} page */
export function start(page) {
  const status = new Status();
  const retry = button("Try again", () => start(page), { hidden: true });
  page.root.replaceChildren(status.element, retry);
  status.attempt(async () => {
    const loading = Promise.all([page.recording("simulation"), page.recording("theorem")]);
    loading.catch(() => retry.removeAttribute("hidden"));
    const [simulation, example] = await loading;
    const jobs = new Jobs(page, "measurement", status, {
      onEvents(events) {
        for (const event of events) {
          if (event.event === "cost") cost.useMeasurement(event);
          if (event.event === "result") theorem.show(event.result, "Measured just now");
        }
      },
    });
    /**
     * Start a measurement, and move the status line to the card that asked for it.
     * @param {string} measure
     * @param {HTMLElement} beside
     */
    function run(measure, beside) {
      beside.before(status.element);
      status.attempt(() => jobs.start({ measure, settings: raceTab.settings() }));
    }
    /** @type {CostLab} */
    const cost = new CostLab(simulation, () => run("cost", cost.element));
    /** @type {ReturnType<typeof theoremLab>} */
    const theorem = theoremLab(
      () => run("theorem", theorem.element),
      () => jobs.stop(),
    );
    page.root.append(
      h(
        "div.stack",
        page.data.liveUrl && h("p.muted", "Measuring needs a live model. ", liveAppLink(page)),
        card("Would it help me?", ABOUT_HELP, new HelpLab(page).element),
        card("Masks", ABOUT_MASKS, masksLab(page)),
        card("Any drafter, any cost", ABOUT_COST, cost.element),
        card("Theorem 3.2 on your prompt", ABOUT_THEOREM, theorem.element),
      ),
    );
    theorem.show(example, "Recorded example");
  });
}
