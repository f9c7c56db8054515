// The Lab tab: masks, the cost model and Theorem 3.2.
import { h } from "./dom.js";
import { followJobs, Status } from "./job.js";
import { costLab } from "./lab-cost.js";
import { masksLab } from "./lab-masks.js";
import { theoremLab } from "./lab-theorem.js";
import { explained } from "./words.js";

const bench = (title, introduction, ...content) => h("section.card", {}, h("h2", {}, title), h("p.prose", {}, explained(introduction)), content);

export async function start(page) {
  const { root, server, emit, recording } = page;
  const status = new Status();
  const [simulation, example] = await Promise.all([recording("simulation"), recording("theorem")]);
  const measuring = (event, beside) => () => (beside().before(status.element), emit[event]());
  const cost = costLab(simulation, measuring("measure_cost", () => cost.element));
  const theorem = theoremLab(measuring("measure_theorem", () => theorem.element), () => emit.halt());
  root.append(h("div.stack", {},
    bench("Masks", "One iteration of each schedule, at one scale. Hover a {row} to see what it may read.", masksLab(server)),
    bench("Cost", "Suppose that a call costs {τ} + {δ} × {rows}. The real schedules ran on a simulated drafter; choose the costs, and see who wins.", cost.element),
    bench("Theorem 3.2 on your prompt",
      "The paper proves that Packed-SS needs no more calls than Linear-SS, assuming that more context never turns a right guess into a wrong one. " +
      "Each line below is one draft. Under that assumption, a column that has turned blue stays blue all the way down; a cross marks where it does not.",
      theorem.element)));
  theorem.show(example, true);
  followJobs(page, status, {
    onEvents(events) {
      for (const event of events) {
        if (event.event === "cost") cost.useMeasurement(event);
        if (event.event === "result") theorem.show(event.result, false);
      }
    },
  });
}
