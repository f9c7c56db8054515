// A thread is the turns of a conversation that go to the model before the prompt. The page draws the very list that is
// sent.
import { count } from "../lib/format.js";
import { promptText } from "../trace/lane-index.js";

/** @typedef {import("./settings.js").Form} Form @typedef {import("./settings.js").ModelChoice} ModelChoice */

/**
 * Return whether a model takes earlier turns. The classroom models were trained on single questions, and their template
 * has no place for more.
 * @param {ModelChoice} model
 */
export const holdsConversations = (model) => !model.classroom;

/** @param {Form} form @returns {Message[]} */
const typedTurns = ({ system, history }) =>
  system.trim() ? [{ role: "system", content: system }, ...history] : [...history];

/**
 * Return the turns that the model gets before the prompt.
 * @param {Form} form
 * @param {ModelChoice} model
 */
export const sentTurns = (form, model) => (form.raw || !holdsConversations(model) ? [] : typedTurns(form));

/**
 * Return a sentence on why some of what is typed will not be sent, or "" if all will.
 * @param {Form} form
 * @param {ModelChoice} model
 */
export function setAside(form, model) {
  const turns = typedTurns(form).length;
  const aside = turns ? `${count(turns, "earlier turn is", "earlier turns are")} set aside, and not sent.` : "";
  if (form.raw) return `Raw text: the model continues the prompt, with no chat template. ${aside}`.trim();
  return aside && !holdsConversations(model) ? `${model.name} reads one question at a time. ${aside}` : "";
}

/**
 * Group each question with the replies to it. A template may insist that turns alternate, so they are removed together.
 * @param {Message[]} history
 */
export function exchanges(history) {
  /** @type {Message[][]} */
  const groups = [];
  for (const turn of history) {
    if (turn.role === "user" || !groups.length) groups.push([]);
    groups[groups.length - 1].push(turn);
  }
  return groups;
}

/**
 * Return the form's values for earlier turns, and for the template's options that go with them.
 * @param {Message[]} turns
 * @param {TemplateOptions | null | undefined} options
 * @param {Message["tools"]} [tools]
 */
export function threadOf(turns, options, tools) {
  const hasSystem = turns[0]?.role === "system";
  const history = hasSystem ? turns.slice(1) : turns;
  /** @type {TemplateOptions} */
  const allOptions = tools ? { ...options, tools } : { ...options };
  const { enable_thinking: thinking, ...others } = allOptions;
  return {
    system: hasSystem ? turns[0].content : "",
    history: history.map(({ tools, ...turn }) => turn),
    thinking: typeof thinking === "boolean" ? String(thinking) : "",
    templateOptions: Object.keys(others).length ? JSON.stringify(others) : "",
  };
}

/**
 * Return the question that a lane was asked last, and its answer.
 * @param {LaneIndex} index
 * @returns {Message[]}
 */
export const lastExchange = ({ trace, lane }) => [
  { role: "user", ...trace.messages?.at(-1), content: promptText(trace) },
  { role: "assistant", content: lane.text },
];

/**
 * Return the form's values for going on from a lane's answer. What the visitor has typed, chosen or removed since stays
 * so.
 * @param {LaneIndex} index
 * @param {Form} form
 * @param {boolean} askedHere This is true if the race was run from this form, whose thread is then the one to go on
 *   with.
 */
export function followUp(index, form, askedHere) {
  const { trace, lane } = index;
  if (trace.raw) return { raw: true, prompt: promptText(trace) + lane.text };
  const continued = { raw: false, conversing: true, prompt: form.prompt === promptText(trace) ? "" : form.prompt };
  if (askedHere) return { ...continued, history: [...form.history, ...lastExchange(index)] };
  const turns = [...(trace.messages?.slice(0, -1) ?? []), ...lastExchange(index)];
  const thread = threadOf(turns, trace.chat_template_kwargs, trace.messages?.at(-1)?.tools);
  return {
    ...continued,
    history: thread.history,
    system: form.system || thread.system,
    thinking: form.thinking || thread.thinking,
    templateOptions: form.templateOptions || thread.templateOptions,
  };
}
