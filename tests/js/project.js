// Prints the browser's projections of the cases on its input, for tests/costs/test_projection.py to compare.
import { readFileSync } from "node:fs";
import { whyItLoses, workloadsFrom } from "../../assets/js/trace/diagnosis.js";
import { project, workloadsOf } from "../../assets/js/trace/projection.js";

const { trace, cases } = JSON.parse(readFileSync(0, "utf8"));
const found = cases.map(({ setup, rates, draftCost, loss }) => ({
  points: project([...workloadsOf(trace), ...workloadsFrom(rates, draftCost)], setup).map((point) => [
    point.tokensPerSecond,
    point.overPlain,
    point.fits,
  ]),
  why: whyItLoses(...loss),
}));
console.log(JSON.stringify(found));
