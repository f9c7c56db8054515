// Building elements. Text is always set as text, never parsed as markup.

/** @typedef {Record<string, string | number | boolean | null | undefined | ((event: Json) => unknown)>} Attributes */

/** @param {Child[]} children @returns {(Node | string)[]} */
const flattened = (children) => children.flatMap((child) => (Array.isArray(child) ? flattened(child) : child || []));

/** @param {Element} element @param {Child[]} children */
export function setChildren(element, ...children) {
  element.replaceChildren(...flattened(children));
}

/** @template {Element} Made @param {Made} element @param {Json[]} content Its attributes, if any, and then children. */
function filled(element, content) {
  const attributes = content[0]?.constructor === Object ? content.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.slice("on".length), value);
    else if (value === true) element.setAttribute(name, "");
    else if (value !== false && value !== null && value !== undefined) element.setAttribute(name, String(value));
  }
  setChildren(element, content);
  return element;
}

/**
 * `h("p.note", "text")`, or with attributes, `h("p.note", {title: "…", onclick: …}, "text")`.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag | `${Tag}.${string}`} selector
 * @param {(Attributes | Child)[]} content
 */
export function h(selector, ...content) {
  const [tag, ...classes] = selector.split(".");
  const element = filled(document.createElement(/** @type {Tag} */ (tag)), content);
  element.classList.add(...classes);
  return element;
}

/** @param {string} tag @param {(Attributes | Child)[]} content */
export const svg = (tag, ...content) => filled(document.createElementNS("http://www.w3.org/2000/svg", tag), content);

/** Part of a drawing, moved. @param {number} x @param {number} y @param {Child} content */
export const at = (x, y, content, scale = 1) =>
  svg("g", { transform: `translate(${x} ${y}) scale(${scale})` }, content);

/** Writing equal text again would still cost a layout. @param {Element} element @param {string} text */
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/** A sentence that a browser may translate, apart from the model's or the user's text that it quotes. @param {string} sentence */
export const quoted = (sentence, quotes = /(“.*?”(?=[\s.,;:]|$))/s) =>
  sentence.split(quotes).map((part, index) => (index % 2 ? h("span", { translate: "no" }, part) : part));

/** @param {HTMLElement} element @param {string} sentence */
export function setQuoted(element, sentence) {
  if (element.textContent !== sentence) setChildren(element, quoted(sentence));
}

export const reducedMotion = () => matchMedia("(prefers-reduced-motion: reduce)").matches;

/** The theme's colours where `element` stands, for what CSS cannot style. @param {Element} element @returns {Palette} */
export function paletteOf(element) {
  const style = getComputedStyle(element);
  /** @type {Record<string, string>} */
  const known = {};
  return (name) => {
    known[name] ??= style.getPropertyValue(`--${name}`).trim();
    return known[name];
  };
}

/**
 * Runs `action` with an unseen element in the light theme, which is what every export uses.
 * @template T
 * @param {(holder: HTMLElement) => T} action
 */
export function inLightTheme(action) {
  const holder = document.body.appendChild(
    h("div.ps.light", { style: "position:fixed;visibility:hidden;font-size:20px" }),
  );
  try {
    return action(holder);
  } finally {
    holder.remove();
  }
}

/** For a page outside Gradio, which would otherwise do this. */
export function followSystemTheme() {
  const dark = matchMedia("(prefers-color-scheme: dark)");
  const follow = () => document.body.classList.toggle("dark", dark.matches);
  dark.addEventListener("change", follow);
  follow();
}

/** Calls `listener` whenever the page turns dark or light, or enters a lecture. @param {() => void} listener */
export function onThemeChange(listener) {
  new MutationObserver(listener).observe(document.body, { attributeFilter: ["class"] });
}
