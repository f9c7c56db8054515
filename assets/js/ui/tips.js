// One tooltip for the whole page. An element asks for it with `data-tip`, and the glossary's words do so too.
import { facts } from "../state/facts.js";
import { h, quoted } from "./dom.js";

const tip = h("div.ps-tip", { role: "tooltip", popover: "manual" });
/** One of our own sentences, in which `{rows}` marks a word of the glossary. Never give it a model's text. @param {string} sentence */
export function explained(sentence) {
  return sentence.split(/\{([^{}]+)\}/).map((part, index) => {
    if (index % 2 === 0) return quoted(part, /(“(?:[a-z]+|sat on a warm|Tea)”)/);
    const meaning = facts.meanings[part] ?? facts.meanings[part.replace(/s$/, "")];
    return h("abbr", { "data-tip": meaning, tabindex: 0, "aria-description": meaning }, part);
  });
}

/** @param {string} text @param {{left: number, top: number, bottom: number}} beside */
export function showTip(text, beside) {
  if (!tip.isConnected) document.body.append(tip);
  tip.textContent = text;
  tip.togglePopover(true); // a popover, so that it also shows above a dialog
  const above = beside.top - tip.offsetHeight - 8;
  tip.style.left = `${Math.max(6, Math.min(beside.left, innerWidth - tip.offsetWidth - 12))}px`;
  tip.style.top = `${above > 4 ? above : beside.bottom + 8}px`;
}

export function hideTip() {
  if (tip.isConnected) tip.togglePopover(false);
}

/** @param {Event} event */
function follow({ target }) {
  const holder = target instanceof Element ? target.closest("[data-tip]") : null;
  if (holder) showTip(holder.getAttribute("data-tip") ?? "", holder.getBoundingClientRect());
  else hideTip();
}

document.addEventListener("pointerover", follow);
document.addEventListener("focusin", follow);
document.addEventListener("scroll", hideTip);
document.addEventListener("keydown", ({ key }) => key === "Escape" && hideTip());
