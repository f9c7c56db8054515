// One lane: its figures, its growing text and its grid.
import { button, h, setText } from "./dom.js";
import { gridAt, gridView } from "./grid.js";
import { explained, fixed, ORIGINS, TITLES } from "./words.js";

const TAGLINES = {
  ar: "one token a call",
  linear: "draft, then verify",
  quadratic: "a draft for every outcome",
  packed: "drafts one call ahead",
  branched: "our extension",
  native: "not lossless",
};
const FIGURES = ["tokens", "{NFE}", "tokens/{NFE}", "tokens/s", "{rows}/call"];
const PLACES = ["1st", "2nd", "3rd", "4th", "5th", "6th"];
const HOLE = " ▢";

/** The gist of a grid, which at large widths has to be scrolled. */
function outcome({ step, callsDone }) {
  if (callsDone < step.calls.length) return ["drafted, not yet verified"];
  return [step.draft.length && `${step.accepted} of ${step.draft.length} accepted`, step.kept.length && `${step.kept.length} kept`].filter(Boolean);
}

export class LaneCard {
  #spans = [];
  #shown = "";

  constructor(lane, { withGrid, onSelect, onToken }) {
    this.lane = lane;
    const { schedule, width } = lane.lane;
    this.place = h("span.place");
    this.values = FIGURES.map(() => h("dd"));
    this.text = h("div.text", {
      tabindex: 0, role: "group", "aria-label": `${TITLES[schedule]} output`,
      onclick: ({ target }) => target.token && onToken(lane, target.token.call),
    });
    this.name = button(TITLES[schedule], () => onSelect(lane), { class: "name", title: "Inspect this lane below" });
    this.grid = withGrid && schedule !== "ar" ? gridView(`${TITLES[schedule]} grid`) : null;
    this.iteration = h("p.iteration");
    this.element = h(`section.lane.${schedule}`, { "aria-label": TITLES[schedule] },
      h("header", {}, this.name, width && h("span.width", {}, explained(`{W} = ${width}`)),
        h("span.tagline", {}, TAGLINES[schedule]), this.place),
      h("dl.figures", {}, FIGURES.map((label, i) => h("div", {}, h("dt", {}, explained(label)), this.values[i]))),
      this.text, this.grid && [this.iteration, this.grid.element]);
  }

  /** Returns whether anything moved, in which case `settle` should follow once every lane is drawn. */
  draw({ calls, clock, place, selected, divergence }) {
    const { lane } = this;
    const key = [calls, clock, place, selected, divergence, lane.stamps("projected")[0]].join();
    if (key === this.#shown) return false;
    this.#shown = key;
    const call = lane.calls[calls - 1];
    const tokens = call?.tokens ?? 0;
    const seconds = lane.stamps(clock === "projected" ? clock : "time")[calls - 1];
    [tokens, calls, fixed(tokens / calls, 2), fixed(tokens / seconds, 0), call?.rows ?? "–"]
      .forEach((value, i) => setText(this.values[i], String(value)));
    setText(this.place, place ? PLACES[place - 1] : "");
    this.place.classList.toggle("first", place === 1);
    this.element.classList.toggle("selected", selected);
    this.name.setAttribute("aria-pressed", selected);
    this.#drawText(calls, divergence);
    if (this.grid) {
      const source = call && gridAt(lane, calls);
      setText(this.iteration, source ? [lane.iterationName(call.step), ...outcome(source)].join(" · ") : "");
      this.grid.show(source);
    }
    return true;
  }

  settle() {
    this.text.scrollTop = this.text.scrollHeight;
    this.grid?.revealDecision();
  }

  /** Spans are made once and touched only when they change, so scrubbing a long race stays quick. */
  #drawText(calls, divergence) {
    const { tokens, lane } = this.lane;
    const current = this.lane.calls[calls - 1]?.step;
    const known = (position) => tokens[position]?.call <= calls;
    let length = Math.min(tokens.length, lane.steps[current]?.end ?? 0);
    while (length && !known(length - 1)) length--;
    while (this.#spans.length > length) this.#spans.pop().remove();
    for (let position = 0; position < length; position++) {
      const token = known(position) ? tokens[position] : null;
      const marks = token ? `${token.origin}${token.step === current ? " fresh" : ""}${position === divergence ? " diverges" : ""}` : "hole";
      const span = (this.#spans[position] ??= this.text.appendChild(h("span")));
      if (span.marks === marks && span.shown === token?.text) continue;
      Object.assign(span, { marks, token, shown: token?.text, className: marks, textContent: token ? token.text : HOLE });
      span.dataset.tip = !token ? "Not yet resolved"
        : `Token ${position + 1}: ${ORIGINS[token.origin]}, in call ${token.call}${position === divergence ? "\nThe first token that differs from the reference lane" : ""}`;
    }
  }
}
