// The conversation behind the race shown: exactly what the model was given, and how to go on from its answer.
import { count, listed, shorten } from "../lib/format.js";
import { button } from "../ui/controls.js";
import { h } from "../ui/dom.js";
import { promptText } from "./view.js";

const MOST_UNKNOWN_WORDS = 8;

/** @param {string[]} words */
export function unknownWordsNotice(words) {
  const shown = words.slice(0, MOST_UNKNOWN_WORDS).map((word) => `“${shorten(word, 20)}”`);
  const all = listed(words.length > shown.length ? [...shown, "more"] : shown);
  return `This model does not know ${all}, so its answer may be nonsense. Try “New problem” under Examples.`;
}

/** The form's values for a follow-up to `lane`'s answer. @param {LaneIndex} lane */
export function followUp({ trace, lane }) {
  if (!lane.stop_reason) throw new Error("This answer is not finished, so there is nothing to follow up yet.");
  if (trace.raw) return { raw: true, prompt: promptText(trace) + lane.text };
  /** @type {Message[]} */
  const said = trace.messages ?? [{ role: "user", content: promptText(trace) }];
  /** @type {Message[]} */
  const history = [...said.filter(({ role }) => role !== "system"), { role: "assistant", content: lane.text }];
  return { raw: false, prompt: "", system: said.find(({ role }) => role === "system")?.content ?? "", history };
}

/** @param {Trace} trace @param {HTMLElement} holder */
export function showModelInput(trace, holder) {
  const note = trace.model_input
    ? "with its chat template's markers"
    : "as typed; this race was saved without its template";
  const dialog = h("dialog", {
    closedby: "any",
    "aria-label": "What the model was given",
  });
  dialog.append(
    h(
      "div.stack",
      {},
      h(
        "header",
        {},
        h("h2", {}, "What the model was given"),
        button("Close", () => dialog.close()),
      ),
      h("p.muted", {}, `${count(trace.prompt_length, "token")}, ${trace.raw ? "as raw text" : note}.`),
      h("pre", {}, trace.model_input ?? promptText(trace)),
    ),
  );
  dialog.addEventListener("close", () => dialog.remove());
  holder.append(dialog);
  dialog.showModal();
}
