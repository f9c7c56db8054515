// This is the entry point of an exported race or benchmark report. The data is inside the same HTML file.
import { resultsView } from "./benchmark/results.js";
import { showModelInput } from "./race/conversation.js";
import { exportItems } from "./race/exports.js";
import { RaceView } from "./race/view.js";
import { useFacts } from "./state/facts.js";
import { Player } from "./state/player.js";
import { linkedCost } from "./trace/cost-model.js";
import { item, menu, Status } from "./ui/controls.js";
import { followSystemTheme, h } from "./ui/dom.js";

/** @param {"race" | "report"} kind @param {import("./state/facts.js").GivenFacts} facts */
export function open(kind, facts) {
  const data = JSON.parse(document.getElementById("data")?.textContent ?? "");
  const root = /** @type {HTMLElement} */ (document.getElementById("root"));
  followSystemTheme();
  useFacts(facts);
  root.append(h("h1", "Packed-SS ", h("span", `Explorer: ${kind === "race" ? "a race" : "benchmark report"}`)));
  if (kind === "report") {
    root.append(resultsView(data));
    return;
  }
  const { opens_on: opensOn, ...trace } = data;
  const projected = linkedCost(JSON.stringify(opensOn?.custom));
  const player = new Player();
  const view = new RaceView(player);
  const status = new Status();
  view.transport.element.append(menu("Save", exportItems(player, status)));
  view.transport.options.panel.append(item("Model input", () => showModelInput(trace, root)));
  root.append(status.element, view.element);
  Object.assign(root, { view });
  player.load(trace, { label: `Recorded ${trace.recorded.slice(0, 10)}`, own: true, clock: opensOn?.clock, projected });
}
