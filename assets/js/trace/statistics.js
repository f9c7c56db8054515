// How a lane's drafts fared over a whole race, and the race as a table.
import { range, sum } from "../lib/tools.js";

/** For each place in a draft: how often verification reached it, and how often it passed. @param {LaneTrace} lane */
export function acceptanceByPosition({ steps }) {
  const longest = Math.max(0, ...steps.map((step) => Math.min(step.draft.length, step.accepted + 1)));
  return range(longest).map((place) => ({
    reached: steps.filter((step) => step.draft.length > place && step.accepted >= place).length,
    passed: steps.filter((step) => step.accepted > place).length,
  }));
}

/** Entry n is the number of iterations that added n + 1 tokens. @param {LaneTrace} lane */
export function advanceCounts({ steps }) {
  const advances = steps.map((step) => step.emitted.length);
  return range(Math.max(0, ...advances)).map((index) => advances.filter((advance) => advance === index + 1).length);
}

export const RANK_BINS = [
  { name: "1st", upTo: 1 },
  { name: "2nd", upTo: 2 },
  { name: "3rd", upTo: 3 },
  { name: "4th–5th", upTo: 5 },
  { name: "6th–10th", upTo: 10 },
  { name: "lower", upTo: Infinity },
];

/** For each of `RANK_BINS`, the rejections at which the drafter had ranked the right token there. @param {LaneTrace} lane */
export function rankCounts({ steps }) {
  const ranks = steps.flatMap((step) => step.emitted.flatMap((token) => token.rank ?? []));
  const bins = ranks.map((rank) => RANK_BINS.findIndex(({ upTo }) => rank <= upTo));
  return RANK_BINS.map((_, bin) => bins.filter((found) => found === bin).length);
}

/** A heading, and a row for each iteration. Tokens are in the order of the text. @param {LaneIndex[]} lanes */
export function iterationTable(lanes) {
  const heading = [
    "schedule",
    "width",
    "step",
    "nfe",
    "seconds",
    "rows",
    "drafted",
    "accepted",
    "tokens",
    "text",
    "positions",
    "lane",
  ];
  const rows = lanes.flatMap(({ lane, tokens }) => {
    let nfe = 0;
    return lane.steps.map((step, number) => {
      nfe += step.calls.length;
      const positions = step.emitted.map(({ position }) => position).sort((a, b) => a - b);
      return [
        lane.schedule,
        lane.width,
        number,
        nfe,
        step.calls[step.calls.length - 1].seconds,
        sum(step.calls.map((call) => call.rows)),
        step.draft.length,
        step.accepted,
        step.emitted.length,
        positions.map((position) => tokens[position]?.text).join(""),
        positions.map((position) => position + 1).join(" "),
        lane.label,
      ];
    });
  });
  return [heading, ...rows];
}
