// Building elements. Text is always set as text, never parsed as markup.

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  return setChildren(element, ...children);
}

export function setChildren(element, ...children) {
  element.replaceChildren(...children.flat(3).filter((child) => child != null && child !== false));
  return element;
}

/** `h("p.note", {title: "…"}, "text")` */
export function h(selector, attributes, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = fill(document.createElement(tag), attributes, children);
  element.classList.add(...classes);
  return element;
}

export const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

export const button = (label, onclick, attributes) => h("button", { type: "button", onclick, ...attributes }, label);

/** A labelled drop-down; `choices` maps values to what is shown. */
export function choice(label, choices, value, onChange) {
  const pairs = Array.isArray(choices) ? choices : Object.entries(choices);
  const options = pairs.map(([key, text]) => h("option", { value: key, selected: key === value }, text));
  const input = h("select", { "aria-label": label, onchange: () => onChange(input.value) }, options);
  return Object.assign(h("label.field", {}, h("span", {}, label), input), { input });
}

/** A labelled slider that shows its value through `format`. */
export function slider(label, { min, max, step = 1, value, format = String }, onChange) {
  const output = h("output");
  const input = h("input", { type: "range", min, max, step, value, "aria-label": label });
  const set = (number) => {
    input.value = number;
    output.textContent = format(Number(number));
    input.setAttribute("aria-valuetext", output.textContent);
  };
  input.addEventListener("input", () => (set(input.value), onChange(Number(input.value))));
  set(value);
  return Object.assign(h("label.field", {}, h("span", {}, label), input, output), { input, set });
}

export function table(headings, rows, caption) {
  const head = h("tr", {}, headings.map((text) => h("th", { scope: "col" }, text)));
  const body = rows.map((cells) => h("tr", {}, cells.map((cell) => h("td", {}, cell))));
  const element = h("table", {}, caption && h("caption", {}, caption), h("thead", {}, head), h("tbody", {}, body));
  return h("div.table-scroll", { tabindex: 0, role: "region", "aria-label": caption ?? "Table" }, element);
}

/** Runs `action` soon after the first request, and then at most once in `milliseconds`. */
export function throttled(action, milliseconds) {
  let timer = null;
  let last = -Infinity;
  return () => {
    timer ??= setTimeout(() => {
      [timer, last] = [null, performance.now()];
      action();
    }, Math.max(0, last + milliseconds - performance.now()));
  };
}

export const reducedMotion = () => matchMedia("(prefers-reduced-motion: reduce)").matches;

const tip = h("div.ps-tip", { role: "tooltip", hidden: true });
function showTip({ target }) {
  const holder = target.closest?.("[data-tip]");
  tip.hidden = !holder;
  if (!holder) return;
  if (!tip.isConnected) document.body.append(tip);
  tip.textContent = holder.dataset.tip;
  const box = holder.getBoundingClientRect();
  const above = box.top - tip.offsetHeight - 8;
  tip.style.left = `${Math.max(6, Math.min(box.left, innerWidth - tip.offsetWidth - 12))}px`;
  tip.style.top = `${above > 4 ? above : box.bottom + 8}px`;
}
for (const event of ["pointerover", "focusin"]) document.addEventListener(event, showTip);
document.addEventListener("scroll", ({ target }) => target === document && (tip.hidden = true), true);
document.addEventListener("keydown", ({ key }) => key === "Escape" && (tip.hidden = true));
