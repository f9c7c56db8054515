// These functions make buttons, fields, menus and tables.
import { Notice } from "../state/notice.js";
import { h, setText } from "./dom.js";

/**
 * A control's options are a list of values, or each value's text by that value, or a list of [value, text] pairs.
 * @template {string} [Value=string]
 * @typedef {Value[] | Record<Value, string> | string[][]} Options
 */

/**
 * @param {Child} label
 * @param {(event: MouseEvent) => unknown} onclick
 * @param {import("./dom.js").Attributes} attributes
 */
export const button = (label, onclick, attributes = {}) =>
  h("button", { type: "button", onclick, ...attributes }, label);

/**
 * Return a click handler that takes a double click as one press. It is for a button that a press turns into another,
 * such as Race into Stop.
 * @param {() => unknown} action
 */
export const once = (action) => (/** @type {MouseEvent} */ event) => {
  const isRepeatedClick = event.detail > 1;
  if (!isRepeatedClick) action();
};

/**
 * Wrap a control in its label. The result has the control as `input`.
 * @template {HTMLElement} Input
 * @param {string} label
 * @param {Input} input
 * @param {Child} [after]
 */
export const field = (label, input, after) =>
  Object.assign(h("label.field", h("span", label), input, after), { input });

/**
 * Make a labelled drop-down.
 * @param {string} label
 * @param {Options} options
 * @param {string} value
 * @param {(value: string) => unknown} onChange
 */
export function choice(label, options, value, onChange = () => {}) {
  const entries = pairs(options).map(([key, text]) => h("option", { value: key }, text));
  const input = h("select", { "aria-label": label }, entries);
  input.value = value;
  input.addEventListener("change", () => onChange(input.value));
  return field(label, input);
}

/** Return options of any form as [value, text] pairs. @param {Options} options */
function pairs(options) {
  if (!Array.isArray(options)) return Object.entries(options);
  return options.map((each) => (Array.isArray(each) ? each : [each, each]));
}

/**
 * Make a labelled slider that shows its value through `format`.
 * @param {string} label
 * @param {{min: number, max: number, step?: number, value: number, format?: (value: number) => string}} scale
 * @param {(value: number) => unknown} onChange
 */
export function slider(label, { min, max, step = 1, value, format = String }, onChange) {
  const output = h("output");
  const input = h("input", { type: "range", min, max, step, "aria-label": label });
  /** @param {number} number */
  function set(number) {
    input.valueAsNumber = number;
    output.textContent = format(input.valueAsNumber); // The input may have rounded the number.
    input.ariaValueText = output.textContent;
  }
  input.addEventListener("input", () => {
    set(input.valueAsNumber);
    onChange(input.valueAsNumber);
  });
  set(value);
  return Object.assign(field(label, input, output), { set });
}

/** @param {string} label @param {boolean} checked @param {(checked: boolean) => unknown} onChange */
export function checkbox(label, checked, onChange) {
  const input = h("input", { type: "checkbox", checked });
  input.addEventListener("change", () => onChange(input.checked));
  return Object.assign(h("label.field", input, label), { input });
}

/**
 * Make a row of buttons, of which one is pressed. The result's `show` chooses that one.
 * @template {string} Value
 * @param {string} label
 * @param {Options<Value>} options
 * @param {(value: Value) => unknown} onChoose
 */
export function segmented(label, options, onChoose) {
  const buttons = pairs(options).map(([value, text]) =>
    button(text, () => onChoose(/** @type {Value} */ (value)), { value }),
  );
  /** @param {string} chosen */
  function show(chosen) {
    for (const each of buttons) each.ariaPressed = String(each.value === chosen);
  }
  return Object.assign(h("div.segmented", { role: "group", "aria-label": label }, buttons), { buttons, show });
}

/**
 * Make a button that opens a panel. Pressing one of the panel's `.item` buttons closes it.
 * @param {string} label
 * @param {Child[]} content
 */
export function menu(label, ...content) {
  const panel = h("div.menu-panel", { hidden: true }, content);
  const opener = button(label, () => setOpen(Boolean(panel.hidden)), { "aria-expanded": "false", class: "opener" });
  const element = h("div.menu", opener, panel);
  /** @param {boolean} open */
  function setOpen(open) {
    panel.hidden = !open;
    opener.ariaExpanded = String(open);
    if (!open) return;
    // The panel hangs from its button's right edge, which on a phone may be near the left of the screen.
    panel.style.translate = "";
    panel.style.translate = `${Math.max(0, 6 - panel.getBoundingClientRect().left)}px`;
  }
  /** @param {Event} event */
  const isOutside = (event) => !event.composedPath().includes(element);
  panel.addEventListener("click", ({ target }) => {
    if (target instanceof Element && target.closest(".item")) setOpen(false);
  });
  for (const kind of ["pointerdown", "focusin"]) {
    document.addEventListener(kind, (event) => isOutside(event) && setOpen(false));
  }
  element.addEventListener("keydown", (event) => {
    if (event.key !== "Escape" || panel.hidden) return;
    event.stopPropagation();
    setOpen(false);
    opener.focus();
  });
  return Object.assign(element, { panel, setOpen });
}

/**
 * Make an entry of a menu, with a line of explanation if `about` is given.
 * @param {string} label
 * @param {() => unknown} action
 */
export function item(label, action, about = "") {
  return button([label, about && h("small", about)], action, { class: "item" });
}

/** @param {Child[]} headings @param {Child[][]} rows */
export function table(headings, rows, caption = "") {
  const head = h("tr", ...headings.map((text) => h("th", { scope: "col" }, text)));
  const body = rows.map((cells) => h("tr", ...cells.map((cell) => h("td", cell))));
  const element = h("table", caption && h("caption", caption), h("thead", head), h("tbody", body));
  return h("div.table-scroll", { tabindex: 0, role: "region", "aria-label": caption || "Table" }, element);
}

/** Make a paragraph that a screen reader reads out when it changes. */
export const narration = () => h("p.narration", { "aria-live": "polite" });

/** A status is a notice that has its own line on the page. */
export class Status extends Notice {
  #text = h("span");
  #bar = h("progress", { max: 1, hidden: true, "aria-label": "Progress" });
  element = h("p.status", { role: "status", hidden: true }, this.#text, this.#bar);

  constructor() {
    super(() => this.show(this));
  }

  /** @param {Notice} notice This is the status itself, or a notice that a session holds. */
  show({ text, fraction, isError }) {
    setText(this.#text, text);
    this.element.hidden = !text;
    this.element.classList.toggle("error", isError);
    this.#bar.hidden = fraction === undefined;
    if (typeof fraction === "number") this.#bar.value = fraction;
    else this.#bar.removeAttribute("value");
  }
}
