// Between what is typed in the form and the settings of a race, which are also what a link holds. It needs no DOM.
import { listed, shorten } from "../lib/format.js";
import { sentTurns, threadOf } from "./thread.js";

/**
 * @typedef {{name: string, title: string, tagline: string, width: number | null, sharesWidth: boolean, paperWidth: number | null, maxWidth: number, maxRows: number | null}} ScheduleChoice
 *
 * @typedef {object} ModelChoice
 * @property {string} name
 * @property {string} about
 * @property {boolean} isBuiltIn Whether it is the model of that short name, with the drafter that comes with it.
 * @property {number} downloadBytes What its first race must fetch.
 * @property {number} memoryBytes
 * @property {string[]} dtypes The precisions on offer, the quickest first. Empty where there is no choice.
 * @property {string | null} usualDtype What a link means if it names none.
 * @property {number} sharedWidth The one W of the paper's schedules.
 * @property {boolean} anyOrder
 * @property {boolean} optionalAdapter
 * @property {boolean} classroom
 * @property {Record<string, string>} examples
 * @property {ScheduleChoice[]} schedules
 * @property {string[]} defaultLanes
 *
 * @typedef {object} Choices From app/page/choices.py.
 * @property {ModelChoice[]} models
 * @property {boolean} adapter
 * @property {number} newTokens
 * @property {number} fewestRows
 * @property {Record<"lanes" | "newTokens" | "rows" | "temperature" | "topK" | "seed", number>} most
 *
 * @typedef {object} Form Numbers are text, as typed. An empty one stands for its default.
 * @property {string} model
 * @property {string} prompt
 * @property {string} system
 * @property {Message[]} history
 * @property {boolean} conversing Whether each answer joins the thread.
 * @property {boolean} raw
 * @property {string} thinking "true", "false", or empty for the template's own choice.
 * @property {string} templateOptions A JSON object, or empty.
 * @property {string[]} lanes
 * @property {Record<string, string>} widths
 * @property {boolean} shareWidth Whether the paper's schedules share one W, where none is typed.
 * @property {string} dtype Empty for the quickest.
 * @property {boolean} byConfidence
 * @property {boolean} adapter
 * @property {Record<keyof typeof NUMBER_LABELS, string>} numbers
 */

export const NUMBER_LABELS = {
  max_new_tokens: "New tokens",
  temperature: "Temperature",
  top_k: "Top-k",
  top_p: "Top-p",
  seed: "Seed",
  max_rows: "Row budget",
};

/** @param {Choices} choices @param {unknown} name */
export const modelNamed = (choices, name) => choices.models.find((model) => model.name === name) ?? choices.models[0];

/** @param {string} label @param {string} typed @param {number} least @param {number} most */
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
  return typed.split(/[,;\s]+/).flatMap((width) => readNumber(`The width of ${title}`, width, 1, maxWidth) ?? []);
}

/** @param {Form} form */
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
 * The W that a lane gets if none is typed.
 * @param {Form} form @param {ModelChoice} model @param {ScheduleChoice} schedule
 */
export const untypedWidth = (form, model, schedule) =>
  form.shareWidth && schedule.sharesWidth ? model.sharedWidth : schedule.width;

/** @param {Form} form @param {ModelChoice} model @returns {string | undefined} */
export const dtypeOf = (form, model) => (model.dtypes.includes(form.dtype) ? form.dtype : model.dtypes[0]);

/** Which of the ticked lanes the form's model cannot run, in words. @param {Form} form @param {Choices} choices */
export function lanesLeftOut(form, choices) {
  const model = modelNamed(choices, form.model);
  const known = choices.models.flatMap(({ schedules }) => schedules);
  const titles = form.lanes
    .filter((lane) => !model.schedules.some(({ name }) => name === lane))
    .map((lane) => known.find(({ name }) => name === lane)?.title ?? shorten(lane, 30));
  return titles.length
    ? `${model.name} cannot run ${listed(titles)}, so a race on it leaves ${titles.length > 1 ? "those lanes" : "that lane"} out.`
    : "";
}

/** A lane for each width that is typed. Throws an error that names the field at fault. @param {Form} form @param {Choices} choices */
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

/** Throws an error that names the field at fault. @param {Form} form @param {Choices} choices */
export function settingsFrom(form, choices) {
  const model = modelNamed(choices, form.model);
  const { most } = choices;
  const schedules = lanesFrom(form, choices);
  /** @param {keyof typeof NUMBER_LABELS} key @param {number} least @param {number} highest */
  const number = (key, least, highest, whole = true) =>
    readNumber(NUMBER_LABELS[key], form.numbers[key], least, highest, whole);
  const before = sentTurns(form, model);
  return {
    model: model.name,
    prompt: before.length ? [...before, { role: "user", content: form.prompt }] : form.prompt,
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

/** The form for a link's settings, of this release or an earlier one. What they lack takes its default. @param {Json} settings @param {Choices} choices @returns {Form} */
export function formFrom(settings, choices) {
  const model = modelNamed(choices, settings.model);
  /** @type {string[][]} */
  const entries = (Array.isArray(settings.schedules) ? settings.schedules : model.defaultLanes).map(
    (/** @type {unknown} */ entry) => String(entry).split(":"),
  );
  const lanes = [...new Set(entries.map(([name]) => name))];
  /** @param {string} name */
  function widthsOf(name) {
    const shared = typeof settings.width === "object" ? settings.width?.[name] : settings.width;
    return entries.flatMap(([other, width]) => (other === name ? (width ?? shared ?? []) : [])).join(", ");
  }
  /** @type {Message[]} */
  const messages = Array.isArray(settings.prompt)
    ? settings.prompt.filter((/** @type {Json} */ message) => typeof message?.content === "string")
    : [];
  const last = messages.at(-1);
  // A tool's result is no question to type over, so it stays in the thread.
  const question = last?.role === "tool" ? "" : messages.pop()?.content;
  const typed = typeof settings.prompt === "string" ? settings.prompt : question;
  const widths = Object.fromEntries(lanes.map((name) => [name, widthsOf(name)]));
  const isFresh = !Object.keys(settings).length;
  const sharing = model.schedules.filter(({ name, sharesWidth }) => sharesWidth && name in widths);
  const shareWidth = isFresh || sharing.every(({ name }) => widths[name] === String(model.sharedWidth));
  for (const { name } of shareWidth ? sharing : []) widths[name] = "";
  const numbers = Object.keys(NUMBER_LABELS).map((key) => [key, String(settings[key] ?? "")]);
  return {
    model: model.name,
    prompt: typed ?? Object.values(model.examples)[0],
    ...threadOf(messages, settings.chat_template_kwargs, last?.tools),
    conversing: messages.some(({ role }) => role !== "system"),
    raw: Boolean(settings.raw),
    lanes,
    widths,
    shareWidth,
    dtype: isFresh ? "" : String(settings.dtype ?? model.usualDtype ?? ""),
    byConfidence: settings.order === "confidence",
    adapter: Boolean(settings.adapter ?? choices.adapter),
    numbers: Object.fromEntries(numbers),
  };
}

/**
 * The form that a browser kept, with defaults for whatever it lacks or holds in another shape.
 * @param {Json} kept
 * @param {Choices} choices
 * @returns {Form}
 */
export function restoredForm(kept, choices) {
  const fresh = formFrom({}, choices);
  const entries = Object.entries(fresh).map(([key, usual]) => [
    key,
    kept?.[key]?.constructor === usual.constructor ? kept[key] : usual,
  ]);
  const form = Object.fromEntries(entries);
  return { ...form, numbers: { ...fresh.numbers, ...form.numbers } };
}

/** The paper's W for each of its schedules, as far as the model can draft, and a sentence on what it cannot. @param {ModelChoice} model */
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

/** The settings with which a race was run, as a request. @param {Trace} trace */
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

/** Change the form's model, keeping all that still holds. Returns what had to change, in words. @param {Form} form @param {Choices} choices @param {string} name */
export function switchModel(form, choices, name) {
  const before = modelNamed(choices, form.model);
  const model = modelNamed(choices, name);
  const changes = [];
  form.model = model.name;
  if (form.lanes.join() === before.defaultLanes.join()) form.lanes = [...model.defaultLanes];
  const tooWide = model.schedules.filter(({ name, maxWidth }) =>
    form.widths[name]?.split(/[,;\s]+/).some((width) => Number(width) > maxWidth),
  );
  for (const schedule of tooWide) form.widths[schedule.name] = "";
  if (tooWide.length)
    changes.push(
      `${listed(tooWide.map(({ title }) => title))} went back to the default width, since this model cannot draft that far.`,
    );
  const examples = Object.values(model.examples);
  // A model with examples of its own knows only their kind of question.
  const isNarrow = model.classroom || model.anyOrder;
  if (isNarrow && Object.values(before.examples).includes(form.prompt) && !examples.includes(form.prompt)) {
    form.prompt = examples[0];
    changes.push("The example changed to one that this model knows.");
  }
  return [...changes, lanesLeftOut(form, choices)].filter(Boolean).join(" ");
}
