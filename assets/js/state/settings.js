// These functions convert between what is typed in the form and the settings of a race, which are also what a link
// holds. They need no DOM.
import { listed, shorten } from "../lib/format.js";
import { sentTurns, threadOf } from "./thread.js";

/**
 * @typedef {object} ScheduleChoice This is a schedule that one model can run.
 * @property {string} name
 * @property {string} title
 * @property {string} tagline
 * @property {number | null} width This is its own default W, or null if it has no width.
 * @property {boolean} sharesWidth This is true if it can take the model's `sharedWidth` instead.
 * @property {number | null} paperWidth The paper ran it at this W.
 * @property {number} maxWidth
 * @property {number | null} maxRows This is its default limit on the rows of a call, if it has one.
 *
 * @typedef {object} ModelChoice This is a model that the host offers.
 * @property {string} name
 * @property {string} about
 * @property {boolean} isBuiltIn This is true if it is the model of that short name, with the drafter that comes with
 *   it.
 * @property {number} downloadBytes Its first race must fetch this much.
 * @property {number} memoryBytes
 * @property {string[]} dtypes These precisions are on offer, the quickest first. It is empty where there is no choice.
 * @property {string | null} usualDtype A link that names no precision means this one.
 * @property {number} sharedWidth The paper's schedules share this W.
 * @property {boolean} anyOrder This is true if it can decode in an order other than left to right.
 * @property {boolean} optionalAdapter This is true if it has a LoRA that the visitor may turn on.
 * @property {boolean} classroom This is true for our tiny models, which know only word problems.
 * @property {Record<string, string>} examples This gives each example's prompt by its title.
 * @property {ScheduleChoice[]} schedules
 * @property {string[]} defaultLanes
 *
 * @typedef {object} Choices These are the host's models, defaults and limits, from app/page/choices.py.
 * @property {ModelChoice[]} models The first is the default.
 * @property {boolean} adapter This is true if the optional LoRA is on by default.
 * @property {number} newTokens
 * @property {number} fewestRows
 * @property {Record<"lanes" | "newTokens" | "rows" | "temperature" | "topK" | "seed", number>} most
 *
 * @typedef {object} Form Its numbers are text, as typed. An empty one stands for its default.
 * @property {string} model
 * @property {string} prompt
 * @property {string} system
 * @property {Message[]} history These are the thread's earlier turns, without the system prompt.
 * @property {boolean} conversing If this is true, each answer joins the thread.
 * @property {boolean} raw
 * @property {string} thinking It is "true", "false", or empty for the template's own choice.
 * @property {string} templateOptions It is a JSON object, or empty.
 * @property {string[]} lanes These are the names of the ticked schedules.
 * @property {Record<string, string>} widths Each schedule's entry may list several widths, such as "2, 4, 8".
 * @property {boolean} shareWidth If this is true, the paper's schedules share one W where none is typed.
 * @property {string} dtype It is empty for the quickest precision.
 * @property {boolean} byConfidence
 * @property {boolean} adapter
 * @property {Record<keyof typeof NUMBER_LABELS, string>} numbers
 */

/**
 * A link may lack any setting, and a person may have edited it. The first release gave widths under `width`, as one
 * number or by schedule.
 * @typedef {Partial<RaceSettings> & {width?: number | Record<string, number>}} LinkedSettings
 */

/** @typedef {Record<string, unknown> | null} StoredForm Another release may have stored it, in another shape. */

const BETWEEN_WIDTHS = /[,;\s]+/;

export const NUMBER_LABELS = {
  max_new_tokens: "New tokens",
  temperature: "Temperature",
  top_k: "Top-k",
  top_p: "Top-p",
  seed: "Seed",
  max_rows: "Row budget",
};

/**
 * Return the model of that name, or else the host's default.
 * @param {Choices} choices
 * @param {unknown} name
 */
export const modelNamed = (choices, name) => choices.models.find((model) => model.name === name) ?? choices.models[0];

/**
 * Return the number that is typed, or null if none is. Throw an error if it is out of range.
 * @param {string} label
 * @param {string} typed
 * @param {number} least
 * @param {number} most
 */
function readNumber(label, typed, least, most, whole = true) {
  if (!typed.trim()) return null;
  const value = Number(whole ? typed : typed.replace(",", "."));
  if (value >= least && value <= most && (!whole || Number.isInteger(value))) return value;
  const range = `from ${least.toLocaleString("en", { maximumFractionDigits: 6 })} to ${most.toLocaleString("en")}`;
  throw new Error(
    `${label} must be a ${whole ? "whole " : ""}number ${range}, not “${typed.slice(0, 20)}”. Change it under Settings.`,
  );
}

/** @param {ScheduleChoice} schedule @param {string} typed */
function readWidths({ title, maxWidth }, typed = "") {
  return typed.split(BETWEEN_WIDTHS).flatMap((width) => readNumber(`The width of ${title}`, width, 1, maxWidth) ?? []);
}

/**
 * Return the part of the settings that holds the chat template's options, which is empty if there are none.
 * @param {Form} form
 */
function readTemplateOptions({ templateOptions, thinking }) {
  let options;
  try {
    options = JSON.parse(templateOptions.trim() || "{}");
  } catch {
    options = null;
  }
  if (options?.constructor !== Object)
    throw new Error(
      'Template options must be a JSON object, such as {"today": "2026-01-31"}. Change them under Settings.',
    );
  if (thinking) options.enable_thinking = thinking === "true";
  return Object.keys(options).length ? { chat_template_kwargs: options } : {};
}

/**
 * Return the W that a lane gets if none is typed.
 * @param {Form} form
 * @param {ModelChoice} model
 * @param {ScheduleChoice} schedule
 */
export const untypedWidth = (form, model, schedule) =>
  form.shareWidth && schedule.sharesWidth ? model.sharedWidth : schedule.width;

/**
 * Return the form's precision if the model offers it, and else the model's quickest.
 * @param {Form} form
 * @param {ModelChoice} model
 * @returns {string | undefined}
 */
export const dtypeOf = (form, model) => (model.dtypes.includes(form.dtype) ? form.dtype : model.dtypes[0]);

/**
 * Return a sentence on the ticked lanes that the form's model cannot run, or "" if it can run all.
 * @param {Form} form
 * @param {Choices} choices
 */
export function lanesLeftOut(form, choices) {
  const model = modelNamed(choices, form.model);
  const known = choices.models.flatMap(({ schedules }) => schedules);
  const titles = form.lanes
    .filter((lane) => !model.schedules.some(({ name }) => name === lane))
    .map((lane) => known.find(({ name }) => name === lane)?.title ?? shorten(lane, 30));
  if (!titles.length) return "";
  const them = titles.length > 1 ? "those lanes" : "that lane";
  return `${model.name} cannot run ${listed(titles)}, so a race on it leaves ${them} out.`;
}

/**
 * Return a lane, as NAME or NAME:WIDTH, for each width that is typed. Throw an error that names the field at fault.
 * @param {Form} form
 * @param {Choices} choices
 */
export function lanesFrom(form, choices) {
  const model = modelNamed(choices, form.model);
  const lanes = model.schedules
    .filter(({ name }) => form.lanes.includes(name))
    .flatMap((schedule) => {
      const widths = schedule.width === null ? [] : readWidths(schedule, form.widths[schedule.name]);
      if (!widths.length && form.shareWidth && schedule.sharesWidth) widths.push(model.sharedWidth);
      return widths.length ? [...new Set(widths)].map((width) => `${schedule.name}:${width}`) : [schedule.name];
    });
  if (!lanes.length) throw new Error(`${lanesLeftOut(form, choices)} Choose at least one lane under Settings.`.trim());
  const excess = lanes.length - choices.most.lanes;
  if (excess > 0)
    throw new Error(
      `That makes ${lanes.length} lanes, since each width is one, and a race holds ${choices.most.lanes}. ` +
        `Under Settings, take away ${excess}: untick a lane, or delete a width.`,
    );
  return lanes;
}

/**
 * Return the settings that a form asks for, or throw an error that names the field at fault.
 * @param {Form} form
 * @param {Choices} choices
 * @returns {RaceSettings}
 */
export function settingsFrom(form, choices) {
  const model = modelNamed(choices, form.model);
  const { most } = choices;
  const schedules = lanesFrom(form, choices);
  /** @param {keyof typeof NUMBER_LABELS} key @param {number} least @param {number} highest */
  const number = (key, least, highest, whole = true) =>
    readNumber(NUMBER_LABELS[key], form.numbers[key], least, highest, whole);
  const earlierTurns = sentTurns(form, model);
  return {
    model: model.name,
    prompt: earlierTurns.length ? [...earlierTurns, { role: "user", content: form.prompt }] : form.prompt,
    raw: form.raw,
    ...(form.raw ? {} : readTemplateOptions(form)),
    schedules,
    ...(model.dtypes.length > 0 && { dtype: dtypeOf(form, model) }),
    adapter: form.adapter && model.optionalAdapter,
    order: form.byConfidence && model.anyOrder ? "confidence" : "ltr",
    max_new_tokens: number("max_new_tokens", 1, most.newTokens),
    temperature: number("temperature", 0, most.temperature, false),
    top_k: number("top_k", 0, most.topK) || null,
    top_p: number("top_p", 0.001, 1, false),
    seed: number("seed", 0, most.seed),
    max_rows: number("max_rows", choices.fewestRows, most.rows),
  };
}

/**
 * Return the form's lanes and widths for a link's settings.
 * @param {LinkedSettings} settings
 * @param {ModelChoice} model
 * @param {boolean} isFresh This is true if there is no link, so that everything takes its default.
 */
function linkedLanes(settings, model, isFresh) {
  const named = Array.isArray(settings.schedules) ? settings.schedules : model.defaultLanes;
  const entries = named.map((entry) => String(entry).split(":"));
  const lanes = [...new Set(entries.map(([name]) => name))];
  /** @param {string} name */
  function widthsOf(name) {
    const firstReleaseWidth = typeof settings.width === "object" ? settings.width?.[name] : settings.width;
    const own = entries.filter(([other]) => other === name);
    return own.flatMap(([, width]) => width ?? firstReleaseWidth ?? []).join(", ");
  }
  const widths = Object.fromEntries(lanes.map((name) => [name, widthsOf(name)]));
  const sharing = model.schedules.filter(({ name, sharesWidth }) => sharesWidth && name in widths);
  const shareWidth = isFresh || sharing.every(({ name }) => widths[name] === String(model.sharedWidth));
  if (shareWidth) for (const { name } of sharing) widths[name] = "";
  return { lanes, widths, shareWidth };
}

/**
 * Return the form's prompt and thread for a link's settings.
 * @param {LinkedSettings} settings
 * @param {ModelChoice} model
 */
function linkedConversation({ prompt, chat_template_kwargs: options }, model) {
  const entries = /** @type {Message[]} */ (Array.isArray(prompt) ? prompt : []);
  const messages = entries.filter((message) => typeof message?.content === "string");
  const last = messages.at(-1);
  // A tool's result is no question to type over, so it stays in the thread.
  const question = last?.role === "tool" ? "" : messages.pop()?.content;
  const typed = typeof prompt === "string" ? prompt : question;
  return {
    prompt: typed ?? Object.values(model.examples)[0],
    ...threadOf(messages, options, last?.tools),
    conversing: messages.some(({ role }) => role !== "system"),
  };
}

/**
 * Return the form for a link's settings, of this release or an earlier one. What they lack takes its default.
 * @param {LinkedSettings} settings
 * @param {Choices} choices
 * @returns {Form}
 */
export function formFrom(settings, choices) {
  const model = modelNamed(choices, settings.model);
  const isFresh = !Object.keys(settings).length;
  const numberKeys = /** @type {(keyof typeof NUMBER_LABELS)[]} */ (Object.keys(NUMBER_LABELS));
  return {
    model: model.name,
    ...linkedConversation(settings, model),
    raw: Boolean(settings.raw),
    ...linkedLanes(settings, model, isFresh),
    dtype: isFresh ? "" : String(settings.dtype ?? model.usualDtype ?? ""),
    byConfidence: settings.order === "confidence",
    adapter: Boolean(settings.adapter ?? choices.adapter),
    numbers: /** @type {Form["numbers"]} */ (
      Object.fromEntries(numberKeys.map((key) => [key, String(settings[key] ?? "")]))
    ),
  };
}

/**
 * Return the form that a browser stored, with defaults for whatever it lacks or holds in another shape.
 * @param {StoredForm} stored
 * @param {Choices} choices
 * @returns {Form}
 */
export function restoredForm(stored, choices) {
  const fresh = formFrom({}, choices);
  const entries = Object.entries(fresh).map(([key, usual]) => {
    const value = stored?.[key];
    return [key, value?.constructor === usual.constructor ? value : usual];
  });
  const form = Object.fromEntries(entries);
  return { ...form, numbers: { ...fresh.numbers, ...form.numbers } };
}

/**
 * Return the paper's W for each of its schedules, as far as the model can draft, with a sentence on any shortfall.
 * @param {ModelChoice} model
 */
export function papersWidths({ name, schedules }) {
  const papers = schedules.flatMap(({ paperWidth, ...rest }) => (paperWidth ? [{ ...rest, paperWidth }] : []));
  const widths = papers.map((each) => [each.name, String(Math.min(each.paperWidth, each.maxWidth))]);
  const short = papers.filter(({ paperWidth, maxWidth }) => maxWidth < paperWidth);
  const got = short.map(({ title, maxWidth, paperWidth }) => `${title} gets ${maxWidth} for the paper's ${paperWidth}`);
  return {
    widths: Object.fromEntries(widths),
    note: short.length ? `${name} cannot draft that far, so ${listed(got)}.` : "",
  };
}

/**
 * Return the settings that would run a race again.
 * @param {Trace} trace
 * @returns {RaceSettings}
 */
export function settingsOf(trace) {
  return {
    ...trace.settings,
    model: trace.model.name,
    prompt: trace.messages ?? trace.prompt,
    raw: Boolean(trace.raw),
    schedules: trace.lanes.map(({ schedule, width }) => (width ? `${schedule}:${width}` : schedule)),
    dtype: trace.model.dtype,
    adapter: trace.model.adapter,
  };
}

/**
 * Change the form's model in place, keeping all that still holds. Return sentences on what had to change.
 * @param {Form} form
 * @param {Choices} choices
 * @param {string} name
 */
export function switchModel(form, choices, name) {
  const before = modelNamed(choices, form.model);
  const model = modelNamed(choices, name);
  const changes = [];
  form.model = model.name;
  if (form.lanes.join() === before.defaultLanes.join()) form.lanes = [...model.defaultLanes];
  const tooWide = model.schedules.filter(({ name, maxWidth }) =>
    form.widths[name]?.split(BETWEEN_WIDTHS).some((width) => Number(width) > maxWidth),
  );
  for (const schedule of tooWide) form.widths[schedule.name] = "";
  if (tooWide.length)
    changes.push(
      `${listed(tooWide.map(({ title }) => title))} went back to the default width, since this model cannot draft that far.`,
    );
  const examples = Object.values(model.examples);
  // A model with examples of its own knows only their kind of question.
  const isSpecialised = model.classroom || model.anyOrder;
  if (isSpecialised && Object.values(before.examples).includes(form.prompt) && !examples.includes(form.prompt)) {
    form.prompt = examples[0];
    changes.push("The example changed to one that this model knows.");
  }
  return [...changes, lanesLeftOut(form, choices)].filter(Boolean).join(" ");
}
