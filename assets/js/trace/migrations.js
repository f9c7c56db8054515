// This brings a race that an earlier release saved up to today's schema, as decoding/traces/migrations.py does.
import { isObject } from "../lib/json.js";

/**
 * Return a saved race with the keys that its release did not write. Anything malformed is left for the schema to refuse.
 * @param {Record<string, unknown> & {lanes: unknown[]}} saved
 * @param {Record<string, LaneDescription>} firstLanes These describe the lanes of format 1, by their schedule.
 */
export function upgradeTrace(saved, firstLanes) {
  /** The first release stored only the name of a lane's schedule. @param {unknown} lane */
  const withDescription = (lane) => (isObject(lane) ? { ...firstLanes[String(lane.schedule)], ...lane } : lane);
  const lanes = saved.format === 1 ? saved.lanes.map(withDescription) : saved.lanes;
  // The first release also stored a shorter verdict. Python works a verdict out again, so it has no such step.
  const verdict = saved.verdict ? { fair: true, ending: "", ...saved.verdict } : null;
  return { ...saved, lanes, verdict };
}
