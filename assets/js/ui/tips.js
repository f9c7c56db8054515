// The whole page has one tooltip. An element asks for it with `data-tip`, as the glossary's words do.
import { facts } from "../state/facts.js";
import { h, quoted } from "./dom.js";

const tip = h("div.ps-tip", { role: "tooltip", popover: "manual" });
/** Our own sentences quote these tokens as examples, and a browser must not translate them. */
const QUOTED_TOKENS = /(“(?:[a-z]+|sat on a warm|Tea)”)/;

/**
 * Return one of our own sentences as children, with a tooltip on each glossary word that is marked as `{rows}` is.
 * Never give it a model's text.
 * @param {string} sentence
 */
export function explained(sentence) {
  return sentence.split(/\{([^{}]+)\}/).map((part, index) => {
    const isMarkedWord = index % 2 === 1;
    if (!isMarkedWord) return quoted(part, QUOTED_TOKENS);
    const meaning = facts.meanings[part] ?? facts.meanings[part.replace(/s$/, "")];
    return h("abbr", { "data-tip": meaning, tabindex: 0, "aria-description": meaning }, part);
  });
}

/**
 * Show the tooltip above a box on the screen, or below it if it does not fit above.
 * @param {string} text
 * @param {{left: number, top: number, bottom: number}} beside
 */
export function showTip(text, beside) {
  if (!tip.isConnected) document.body.append(tip);
  tip.textContent = text;
  tip.togglePopover(true); // As a popover, it also shows above a dialog.
  const above = beside.top - tip.offsetHeight - 8;
  tip.style.left = `${Math.max(6, Math.min(beside.left, innerWidth - tip.offsetWidth - 12))}px`;
  tip.style.top = `${above > 4 ? above : beside.bottom + 8}px`;
}

export function hideTip() {
  if (tip.isConnected) tip.togglePopover(false);
}

/** Show the tip of the element that was pointed at or focused, or hide the tip if it has none. @param {Event} event */
function follow({ target }) {
  const holder = target instanceof Element ? target.closest("[data-tip]") : null;
  if (holder) showTip(holder.getAttribute("data-tip") ?? "", holder.getBoundingClientRect());
  else hideTip();
}

document.addEventListener("pointerover", follow);
document.addEventListener("focusin", follow);
document.addEventListener("scroll", hideTip);
document.addEventListener("keydown", ({ key }) => {
  if (key === "Escape") hideTip();
});
