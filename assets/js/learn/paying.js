// One recorded race on the model of cost, with the batch and the context to move.
import { advice, caveat } from "../lab/helping.js";
import { PayingChart } from "../lab/paying.js";
import { BATCH, CONTEXT, doublingSlider } from "../lab/setup.js";
import { usualSetup } from "../state/facts.js";
import { costOfSetup } from "../trace/cost-model.js";
import { assumption, workloadsOf } from "../trace/projection.js";
import { narration } from "../ui/controls.js";
import { h, setText } from "../ui/dom.js";
import { PAYING } from "./moments.js";

/** @param {import("./tab.js").Stage} stage @param {string[]} [only] The keys of the lanes to show. */
export async function whenItStopsPaying({ page }, only) {
  /** @type {Trace} */
  const whole = await page.recording(PAYING.recording);
  const trace = { ...whole, lanes: whole.lanes.filter(({ key }) => !only || only.includes(key)) };
  const workloads = workloadsOf(trace);
  const chart = new PayingChart("batch");
  const verdict = narration();
  let setup = { ...usualSetup(), context: PAYING.context };
  /** @param {Partial<typeof setup>} changes */
  function show(changes) {
    setup = { ...setup, ...changes };
    setText(verdict, advice(workloads, setup));
    chart.show(workloads, setup);
  }
  show({});
  return h(
    "section.card",
    h("p", h("span.badge", "Projection"), ` A recorded race, priced for an ${costOfSetup(setup).name}`),
    h(
      "div.tools",
      doublingSlider("Batch", BATCH, setup.batch, (batch) => show({ batch })),
      doublingSlider("Context", CONTEXT, setup.context, (context) => show({ context })),
    ),
    verdict,
    chart.element,
    h("p.muted", caveat(assumption(trace), setup)),
  );
}
