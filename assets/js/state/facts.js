// What every view needs beside its own data. It comes from app/exports/standalone.py.
import { costs } from "../trace/cost-model.js";

/** @typedef {import("../trace/cost-model.js").Machine} Machine */

export const facts = {
  /** The schedule whose lane is selected when a race opens. */
  featured: "",
  /** The schedules that it claims to beat in calls, and in rows. */
  rivals: { calls: "", rows: "" },
  /** The glossary's words and symbols. @type {Record<string, string>} */
  meanings: {},
  planning: { ms: 0, source: "" },
  /** @type {Record<string, {source: string, machines: Machine[]}>} */
  hardware: {},
  /** @type {Record<string, import("../trace/cost-model.js").Size>} */
  sizes: {},
};

/** Where a projection starts: the paper's larger model on a tuned engine. @returns {import("../trace/cost-model.js").Setup} */
export function usualSetup() {
  const [model, [machine]] = ["nemotron-8b", facts.hardware.h100.machines];
  return { machine, model, size: facts.sizes[model], batch: 1, context: 512, planningMs: facts.planning.ms };
}

/** Each tab gives them as it starts. @param {typeof facts & {paperPoints: [number, number][]}} given */
export function useFacts({ paperPoints, ...given }) {
  if (facts.featured) return;
  Object.assign(facts, given);
  const about = "Each call costs what the paper's authors measured for its rows, with Nemotron 8B on an eager engine.";
  costs.paper = { ...costs.paper, about, points: paperPoints };
  costs.forDrafts = { ...usualSetup(), machine: facts.hardware.a100.machines[0] };
}
