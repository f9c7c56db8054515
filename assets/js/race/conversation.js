// The thread above the prompt shows what the model will get. A dialog shows what it did get, in the race on show.
import { count } from "../lib/format.js";
import { exchanges, sentTurns, setAside } from "../state/thread.js";
import { promptText } from "../trace/lane-index.js";
import { button } from "../ui/controls.js";
import { h, setChildren } from "../ui/dom.js";

const SPEAKERS = { system: "System", user: "You", assistant: "Model", tool: "Tool" };

export class Thread {
  element = h("section.thread", { "aria-label": "The conversation so far", hidden: true });
  #shown = "";

  /** @param {Session} session */
  constructor(session) {
    this.session = session;
  }

  draw() {
    const { session } = this;
    const { conversing, history } = session.form;
    const turns = sentTurns(session.form, session.model);
    const aside = setAside(session.form, session.model);
    const state = JSON.stringify([turns, aside, conversing, Boolean(session.editor.undoable)]);
    if (state === this.#shown) return;
    this.#shown = state;
    const system = session.form.system.trim() ? turns.slice(0, 1) : [];
    const said = exchanges(turns.slice(system.length));
    const list = h(
      "ol.turns",
      { tabindex: 0, "aria-label": "Earlier turns" },
      system.length > 0 && entry(system, "Remove the system prompt", () => session.editor.removeSystemPrompt()),
      said.map((exchange, index) =>
        entry(exchange, `Remove exchange ${index + 1}`, () => session.editor.removeExchange(index)),
      ),
    );
    this.element.hidden = !turns.length && !aside && !conversing && !session.editor.undoable;
    setChildren(
      this.element,
      turns.length > 0 && list,
      h(
        "p.context",
        aside || usualNote(turns, conversing),
        history.length > 0 && button("Start a new conversation", () => session.editor.startAfresh()),
        conversing && !history.length && button("Ask single questions", () => session.editor.endConversation()),
        session.editor.undoable &&
          button("Undo", () => session.editor.undo(), { title: "Bring back what was replaced or removed" }),
      ),
    );
    list.scrollTop = list.scrollHeight;
  }
}

/**
 * Return the sentence under a thread of which nothing is set aside.
 * @param {Message[]} turns
 * @param {boolean} conversing
 */
function usualNote(turns, conversing) {
  if (turns.length) return "The model gets all of this before your prompt.";
  return conversing ? "A new conversation: each answer joins it." : "What you had typed was replaced.";
}

/**
 * Make one item of the thread, with the button that removes it.
 * @param {Message[]} turns
 * @param {string} label A screen reader gives this as the button's name.
 * @param {() => void} remove
 */
function entry(turns, label, remove) {
  const lines = turns.map(({ role, content, tool_calls: calls = [] }) => {
    const called = calls.map((call) => `Calls ${JSON.stringify(call.function ?? call)}`);
    const said = [content, ...called].filter(Boolean).join("\n");
    return h("p.turn", { "data-role": role }, h("b", SPEAKERS[role]), h("span", { translate: "no" }, said));
  });
  return h("li", h("div", lines), button("Remove", remove, { "aria-label": label }));
}

/**
 * Open a dialog, inside `holder`, with the text that a race's model was given.
 * @param {Trace} trace
 * @param {HTMLElement} holder
 */
export function showModelInput(trace, holder) {
  const note = trace.model_input
    ? "with its chat template's markers"
    : "as typed; this race was saved without its template";
  const title = "What the model was given";
  const close = button("Close", () => dialog.close());
  const body = h(
    "div.stack",
    h("header", h("h2", title), close),
    h("p.muted", `${count(trace.prompt_length, "token")}, ${trace.raw ? "as raw text" : note}.`),
    trace.left_out?.map((sentence) => h("p.muted", sentence)),
    h("pre", { translate: "no" }, trace.model_input ?? promptText(trace)),
  );
  const dialog = h("dialog", { closedby: "any", "aria-label": title }, body);
  dialog.addEventListener("close", () => dialog.remove());
  holder.append(dialog);
  dialog.showModal();
}
