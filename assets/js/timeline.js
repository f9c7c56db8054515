// The paper's Figure 1, from a real race: each box is one call, and its parts are its verifier and drafting rows.
import { h } from "./dom.js";
import { count, TITLES } from "./words.js";

const CALLS_SHOWN = 9;
const DRAFTING = new Set(["proposal", "R"]);

function callBox(lane, index) {
  const { step, within, tokens } = lane.calls[index];
  const { segments, rows } = lane.lane.steps[step].calls[within];
  const drafts = segments.filter((segment) => DRAFTING.has(segment.role));
  const gained = tokens - (lane.calls[index - 1]?.tokens ?? 0);
  return h("div.call", { "data-tip": `Call ${index + 1}: ${count(rows, "row")}, ${count(gained, "new token")}` },
    h("div.parts", {},
      drafts.length < segments.length && h("div.verify", {}, index ? "verify" : "prompt"),
      drafts.map((_, branch) => h("div.propose", {}, drafts.length > 1 ? `draft if ${branch}` : "draft"))),
    h("span", {}, `+${gained}`));
}

export class Timeline {
  element = h("div.timeline.card");
  #shown = "";

  constructor(player) {
    this.player = player;
  }

  draw() {
    const made = this.player.lanes.map((lane) => this.player.callsOf(lane));
    if (made.join() === this.#shown) return;
    this.#shown = made.join();
    const first = Math.max(0, Math.max(...made) - CALLS_SHOWN);
    this.element.replaceChildren(...this.player.lanes.map((lane, i) => h(`div.strip.${lane.schedule}`, {},
      h("p", {}, h("b", {}, TITLES[lane.schedule]), `${count(lane.calls[made[i] - 1]?.tokens ?? 0, "token")} in ${count(made[i], "call")}`),
      h("div.calls", {}, Array.from({ length: Math.max(0, made[i] - first) }, (_, k) => callBox(lane, first + k))))));
    for (const calls of this.element.querySelectorAll(".calls")) calls.scrollLeft = calls.scrollWidth;
  }
}
