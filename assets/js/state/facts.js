// These are the facts that every view needs beside its own data. They come from app/exports/standalone.py.
import { costs } from "../trace/cost-model.js";

/**
 * @typedef {import("../trace/cost-model.js").Machine} Machine
 * @typedef {typeof facts & {paperPoints: [rows: number, milliseconds: number][]}} GivenFacts
 */

export const facts = {
  /** This schedule's lane is selected when a race opens. */
  featured: "",
  /** The paper claims that the featured schedule beats one of these in calls, and the other in rows. */
  rivals: { calls: "", rows: "" },
  /** This gives the meaning of each word and symbol of the glossary. @type {Record<string, string>} */
  meanings: {},
  /** A projection assumes that a lane plans for this long between two calls. */
  planning: { ms: 0, source: "" },
  /** @type {Record<string, {source: string, machines: Machine[]}>} */
  hardware: {},
  /** @type {Record<string, import("../trace/cost-model.js").Size>} */
  sizes: {},
};

/**
 * Return the setup that a projection starts from: the paper's larger model on a tuned engine.
 * @returns {import("../trace/cost-model.js").Setup}
 */
export function usualSetup() {
  const model = "nemotron-8b";
  const [machine] = facts.hardware.h100.machines;
  return { machine, model, size: facts.sizes[model], batch: 1, context: 512, planningMs: facts.planning.ms };
}

/** Fill in `facts`. Every tab calls this as it starts, and only the first call counts. @param {GivenFacts} given */
export function useFacts({ paperPoints, ...given }) {
  if (facts.featured) return;
  Object.assign(facts, given);
  const about = "Each call costs what the paper's authors measured for its rows, with Nemotron 8B on an eager engine.";
  costs.paper = { ...costs.paper, about, points: paperPoints };
  costs.forDrafts = { ...usualSetup(), machine: facts.hardware.a100.machines[0] };
}
