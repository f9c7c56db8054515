// These count how a lane's drafts fared over a whole race, and turn a race into a table.
import { range, sum } from "../lib/tools.js";

/** A guess is tested only if all those before it passed. @param {Step} step @param {number} place */
const wasTested = ({ draft, accepted }, place) => draft.length > place && accepted >= place;

/**
 * Count, for each place in a draft, how often verification reached it and how often it passed.
 * @param {LaneTrace} lane
 */
export function acceptanceByPosition({ steps }) {
  const longest = Math.max(0, ...steps.map((step) => Math.min(step.draft.length, step.accepted + 1)));
  return {
    reached: range(longest).map((place) => steps.filter((step) => wasTested(step, place)).length),
    passed: range(longest).map((place) => steps.filter((step) => step.accepted > place).length),
  };
}

export const RANK_BINS = [
  { name: "1st", upTo: 1 },
  { name: "2nd", upTo: 2 },
  { name: "3rd", upTo: 3 },
  { name: "4th–5th", upTo: 5 },
  { name: "6th–10th", upTo: 10 },
  { name: "lower", upTo: Infinity },
];

/**
 * Count, for each of `RANK_BINS`, the rejections at which the drafter had ranked the right token there.
 * @param {LaneTrace} lane
 */
export function rankCounts({ steps }) {
  const ranks = steps.flatMap((step) => step.emitted.flatMap((token) => token.rank ?? []));
  const bins = ranks.map((rank) => RANK_BINS.findIndex(({ upTo }) => rank <= upTo));
  return RANK_BINS.map((_, bin) => bins.filter((found) => found === bin).length);
}

/**
 * Return a record for each iteration of each lane. Its tokens are in the order of the text.
 * @param {LaneIndex[]} lanes
 */
export const iterationTable = (lanes) =>
  lanes.flatMap(({ lane, tokens, stepEnds }) =>
    lane.steps.map((step, number) => {
      const positions = step.emitted.map(({ position }) => position).sort((a, b) => a - b);
      return {
        schedule: lane.schedule,
        width: lane.width,
        step: number,
        nfe: stepEnds[number],
        seconds: step.calls[step.calls.length - 1].seconds,
        rows: sum(step.calls.map((call) => call.rows)),
        drafted: step.draft.length,
        accepted: step.accepted,
        tokens: step.emitted.length,
        text: positions.map((position) => tokens[position]?.text).join(""),
        positions: positions.map((position) => position + 1).join(" "),
        lane: lane.label,
      };
    }),
  );
