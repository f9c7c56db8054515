// This prints the browser's projections of the cases on its input, for tests/costs/test_projection.py to compare.
import { readFileSync } from "node:fs";
import { depthsOf, explain, workloadAt } from "../../assets/js/trace/depths.js";
import { whyItLoses } from "../../assets/js/trace/diagnosis.js";
import { project, workloadsOf } from "../../assets/js/trace/projection.js";

/** Return what the Lab says of the figures, or why it refuses them. */
function diagnosed(figures, draftCost, setup) {
  try {
    const { depths, assumed } = depthsOf(figures);
    const lanes = depths.map((depth) => workloadAt(depth, figures.share, draftCost));
    return { lanes, said: [explain(depths, lanes, setup), ...assumed] };
  } catch (error) {
    return { lanes: [], said: [error.message] };
  }
}

const { trace, cases } = JSON.parse(readFileSync(0, "utf8"));
const found = cases.map(({ setup, figures, draftCost, loss }) => {
  const { lanes, said } = diagnosed(figures, draftCost, setup);
  const points = project([...workloadsOf(trace), ...lanes], setup);
  return {
    points: points.map(({ tokensPerSecond, overPlain, fits }) => [tokensPerSecond, overPlain, fits]),
    said,
    why: whyItLoses(...loss),
  };
});
console.log(JSON.stringify(found));
