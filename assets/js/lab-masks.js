// Attention masks side by side at one scale, from the server's real layout code.
import { choice, h, setChildren, slider } from "./dom.js";
import { Heatmap, squareThatFits } from "./heatmap.js";
import { Status } from "./job.js";
import { disposePlotsIn } from "./plot.js";
import { count, explained, TITLES } from "./words.js";

const LAYOUTS = { block: "Block (Nemotron)", aligned: "Aligned (SetDLM)", adapted: "Adapted (SmolLM2 + drafter)" };
const [LARGEST_SQUARE, WIDEST_MASK] = [20, 490]; // pixels
const SCHEDULES = ["ar", "linear", "quadratic", "packed", "branched"];

/** With `fixedSchedules`, only the width and the layout can be changed. */
export function masksLab(server, fixedSchedules) {
  const state = { layout: "block", width: 4, draft: 3, schedules: new Set(fixedSchedules ?? ["linear", "quadratic", "packed"]) };
  const [panels, status] = [h("div.mask-panels"), new Status()];
  const heatmaps = new Map();
  let [asked, timer] = [0, null];

  async function refresh() {
    const mine = ++asked;
    const chosen = SCHEDULES.filter((name) => state.schedules.has(name));
    const { layout, width, draft } = state;
    const answers = await Promise.all(chosen.map((schedule) => server.masks({ layout, schedule, width, draft })));
    if (mine !== asked) return;
    const shown = chosen.flatMap((schedule, i) => answers[i].map((call, k) =>
      ({ call, name: TITLES[schedule] + (answers[i].length > 1 ? ` ${k ? "verify" : "draft"}` : "") })));
    for (const [name, heatmap] of heatmaps) {
      if (!shown.some((panel) => panel.name === name)) (disposePlotsIn(heatmap.element), heatmaps.delete(name));
    }
    for (const { name } of shown) if (!heatmaps.has(name)) heatmaps.set(name, new Heatmap(name));
    setChildren(panels, shown.map(({ name }) => heatmaps.get(name).element));
    const room = Math.min(WIDEST_MASK, (panels.clientWidth || Infinity) - 22);
    const square = Math.min(LARGEST_SQUARE, ...shown.map(({ call }) => squareThatFits(call.rows, room)));
    for (const { call, name } of shown) {
      heatmaps.get(name).plot.title.textContent = `${name} · ${count(call.rows, "row")}`;
      heatmaps.get(name).show(call, null, square);
    }
    status.say("");
  }

  const change = (values) => {
    Object.assign(state, values);
    clearTimeout(timer);
    timer = setTimeout(() => refresh().catch((error) => status.fail(error.message)), 80);
  };
  const draft = slider("Draft length", { min: 0, max: 4, value: 3 }, (value) => change({ draft: value }));
  const width = slider("Width W", { min: 1, max: fixedSchedules ? 12 : 31, value: 4 }, (value) => {
    draft.input.max = value;
    draft.set(Math.min(state.draft, value));
    change({ width: value, draft: Math.min(state.draft, value) });
  });
  const boxes = SCHEDULES.map((name) => h("label.field", {}, h("input", {
    type: "checkbox", checked: state.schedules.has(name),
    onchange: ({ target }) => (state.schedules[target.checked ? "add" : "delete"](name), change({})),
  }), TITLES[name]));
  change({});
  return h("div.stack", {},
    h("div.tools", {}, choice("Layout", LAYOUTS, state.layout, (layout) => change({ layout })), width, draft, !fixedSchedules && boxes),
    status.element, panels,
    !fixedSchedules && h("p.muted", {}, explained(
      "Linear-SS always verifies {W} tokens, and so does Quadratic-SS outside the aligned layout. Branched-SS is shown with 64 {rows} and a draft in which every fourth token is doubtful.")));
}
