// The entry point of an exported race or benchmark report. Its data is inside the file.
import { costModel } from "./cost-model.js";
import { h } from "./dom.js";
import { RaceView } from "./race-view.js";
import { resultsView } from "./results-view.js";

export function open(kind, paperPoints) {
  const data = JSON.parse(document.getElementById("data").textContent);
  const root = document.getElementById("root");
  const dark = matchMedia("(prefers-color-scheme: dark)");
  (dark.onchange = () => document.body.classList.toggle("dark", dark.matches))();
  costModel.usePaper(paperPoints);
  root.append(h("h1", {}, "Packed-SS ", h("span", {}, `Explorer: ${kind === "race" ? "a race" : "benchmark report"}`)));
  if (kind === "report") {
    root.append(resultsView(data));
    return;
  }
  const view = (root.view = new RaceView());
  root.append(h("div.tools", {}, view.saveButtons()), view.element);
  view.load(data, { label: `Recorded ${data.recorded.slice(0, 10)}` });
}
