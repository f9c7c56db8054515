// The kinds of speculative decoding side by side: those that we have in a race, and the others by their quoted figures.
import { fixed } from "../lib/format.js";
import { standings } from "../trace/ranking.js";
import { segmented } from "../ui/controls.js";
import { h, setChildren } from "../ui/dom.js";
import { METHODS } from "./moments.js";

/** @param {import("./tab.js").Stage} stage */
export async function otherMethods({ race }) {
  const only = ["ar", ...METHODS.flatMap(({ lane }) => lane ?? [])];
  const { player, element } = await race("methods", ["track"], { only });
  const details = h("dl.card", { "aria-live": "polite" });
  const names = METHODS.map(({ name }) => name);
  const chooser = segmented("Method", names, show);
  player.seekEnd();

  /** @param {string} wanted */
  function show(wanted) {
    const { name, lane, guesser, cost, training, quoted } =
      METHODS.find((method) => method.name === wanted) ?? METHODS[0];
    const raced = standings(player.lanes, "calls").find(({ index }) => index.lane.key === lane);
    const entries = {
      "Who guesses": guesser,
      "What it costs": cost,
      "What must be trained": training,
      "Raced here": raced
        ? `${fixed(raced.rate, 1)} tokens a call on one easy problem${lane === "draft" ? ", counting each small call by its size" : ""}`
        : "No: this project does not have it",
      "Quoted, not measured here": quoted
        ? `${quoted}× plain decoding's speed in Spec-Bench, on another model and a GPU`
        : "None: the paper measures it against Linear-SS, and not against plain decoding",
    };
    chooser.show(name);
    player.select(raced?.index ?? player.lanes[0]);
    setChildren(details, ...Object.entries(entries).map(([term, text]) => [h("dt", term), h("dd", text)]));
  }
  show(METHODS[0].name);
  return h("div.stack", chooser, details, element);
}
