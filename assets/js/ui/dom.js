// These functions build elements. Text is always set as text, and never parsed as markup.

/**
 * A handler is typed as a method, so that it may ask for a narrower event, such as a `KeyboardEvent`.
 * @typedef {{handle(event: Event): unknown}["handle"]} Handler
 */

/**
 * A function listens to the event that its key names, as `onclick` does. False, null and undefined set nothing.
 * @typedef {Record<string, string | number | boolean | null | undefined | Handler>} Attributes
 */

/** @param {Child[]} children @returns {(Node | string)[]} */
const flattened = (children) => children.flatMap((child) => (Array.isArray(child) ? flattened(child) : child || []));

/** @param {Element} element @param {Child[]} children */
export function setChildren(element, ...children) {
  element.replaceChildren(...flattened(children));
}

/**
 * Give an element its attributes and children.
 * @template {Element} Made
 * @param {Made} element
 * @param {(Attributes | Child)[]} content It has the attributes, if any, and then the children.
 */
function filled(element, content) {
  const attributes = /** @type {Attributes} */ (content[0]?.constructor === Object ? content.shift() : {});
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.slice("on".length), value);
    else if (value === true) element.setAttribute(name, "");
    else if (value !== false && value !== null && value !== undefined) element.setAttribute(name, String(value));
  }
  setChildren(element, /** @type {Child[]} */ (content));
  return element;
}

/**
 * Make an HTML element, as in `h("p.note", "text")`, or with attributes, `h("p.note", {title: "…"}, "text")`.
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

/**
 * Make an SVG element. Its content is given as for `h`.
 * @param {string} tag
 * @param {(Attributes | Child)[]} content
 */
export const svg = (tag, ...content) => filled(document.createElementNS("http://www.w3.org/2000/svg", tag), content);

/**
 * Make an SVG group that moves `content` to (x, y), and scales it.
 * @param {number} x
 * @param {number} y
 * @param {Child} content
 */
export const at = (x, y, content, scale = 1) =>
  svg("g", { transform: `translate(${x} ${y}) scale(${scale})` }, content);

/**
 * Set an element's text only if it differs, since writing equal text again would still cost a layout.
 * @param {Element} element
 * @param {string} text
 */
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/**
 * Return a sentence as children, with its quotations marked so that a browser that translates the page leaves them
 * alone. They are the model's or the user's own text. `quotes` must have one group, which makes them the odd parts of
 * the split.
 * @param {string} sentence
 */
export const quoted = (sentence, quotes = /(“.*?”(?=[\s.,;:]|$))/s) =>
  sentence.split(quotes).map((part, index) => (index % 2 === 1 ? h("span", { translate: "no" }, part) : part));

/**
 * Do as `setText` does, for a sentence with quotations that must not be translated.
 * @param {HTMLElement} element
 * @param {string} sentence
 */
export function setQuoted(element, sentence) {
  if (element.textContent !== sentence) setChildren(element, quoted(sentence));
}

export const reducedMotion = () => matchMedia("(prefers-reduced-motion: reduce)").matches;

/**
 * Return the theme's colours where `element` stands, for what CSS cannot style.
 * @param {Element} element
 * @returns {Palette}
 */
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
 * Run `action` with an unseen element in the light theme, which is what every export uses.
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

/** Make the page dark or light as the system is. Only a page outside Gradio needs this. */
export function followSystemTheme() {
  const dark = matchMedia("(prefers-color-scheme: dark)");
  const follow = () => document.body.classList.toggle("dark", dark.matches);
  dark.addEventListener("change", follow);
  follow();
}

/**
 * Call `listener` whenever the page turns dark or light, or enters a lecture.
 * @param {() => void} listener
 * @param {AbortSignal} [signal] Aborting it ends the calls. Without one, they go on for as long as the page lives.
 */
export function onThemeChange(listener, signal) {
  const observer = new MutationObserver(listener);
  observer.observe(document.body, { attributeFilter: ["class"] });
  signal?.addEventListener("abort", () => observer.disconnect());
}
