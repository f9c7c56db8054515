// These functions work out all that the views say about a race, from the player alone. No view keeps a copy of it.
import { count, duration, shorten, word as spoken } from "../lib/format.js";
import { clockName } from "../trace/cost-model.js";
import { agree, promptText, trackLength } from "../trace/lane-index.js";
import { isHome, isRankable, standings, whoLeads, whoWon, whyItWon } from "../trace/ranking.js";
import { pictureOf } from "../trace/stairs.js";

const WAYS = ["One way", "Two ways", "Three ways", "Four ways", "Five ways", "Six ways", "Seven ways", "Eight ways"];

/**
 * @typedef {object} ShownLane
 * @property {import("../trace/ranking.js").Standing} standing This has its calls, tokens and time at the playhead.
 * @property {number} place This is 0 until the lane has finished.
 */

/** @param {Player} player @returns {ShownLane[]} */
export function shownLanes({ lanes, clock, moment }) {
  const table = standings(lanes, clock, moment);
  const ranked = lanes.length > 1 && isRankable(lanes[0].trace, clock);
  // Sampled lanes differ in length, so one that finishes first may still be overtaken in tokens a second.
  const final = lanes.every((lane) => lane.finished) ? standings(lanes, clock) : table;
  return table.map((standing, row) => ({
    standing,
    place: ranked && isHome(standing) ? final[row].place : 0,
  }));
}

/** @param {Player} player */
export const shownPicture = (player) => ({
  ...pictureOf(player.pictured, (lane) => player.shownCalls(lane), player.word),
  focus: player.focus,
});

/**
 * Say which calls the picture shows: `state` names the moment or the word, and `caption` explains it.
 * @param {Player} player
 */
export function shownCaption({ word, focus, lanes, moment, clock }) {
  if (word === null) {
    const state = `At ${clock === "calls" ? `call ${Math.floor(moment)}` : duration(moment)}.`;
    return { state, caption: "Each lane's latest calls go down the page, under the words that it has written." };
  }
  const token = focus.tokens[word];
  const named = token ? `“${spoken(focus.trace.vocabulary[token.id])}”` : "it";
  return {
    state: `Comparing at token ${word + 1}.`,
    caption: `Each lane ends with the call in which it wrote ${agree(lanes) ? named : "its own"}.`,
  };
}

/**
 * Return who leads or has won, and why.
 * @param {import("../trace/ranking.js").Standing[]} table
 * @param {Clock} clock
 */
function headlineAndReason(table, clock) {
  const { trace } = table[0].index;
  if (!isRankable(trace, clock)) return [trace.verdict?.headline ?? "", trace.verdict?.reasons.join(" ") ?? ""];
  return table.every(isHome) ? [whoWon(table, clock), whyItWon(table, clock)] : whoLeads(table, clock);
}

/** @param {Trace["model"]} model */
function modelInWords({ name, dtype, mode }) {
  if (dtype === "int8") return `${name} in int8`;
  return mode.startsWith("transformers") ? `${name} on transformers` : name;
}

/**
 * Return the lines of text above the track.
 * @param {Player} player
 * @param {ShownLane[]} shown
 */
export function shownWords({ lanes, clock, live, origin }, shown) {
  const { trace } = lanes[0];
  const table = shown.map(({ standing }) => standing);
  const { tokens, known } = trackLength(lanes, live);
  const same = `${lanes.length > 1 ? "the same " : ""}${known ? count(tokens, "token") : "answer"}`;
  const written = !trace.settings.temperature && agree(lanes) ? same : "an answer";
  const model = modelInWords(trace.model);
  // A recording's prompt is not the one in the box above it.
  const who = origin.own || live ? `${model},` : `Earlier, ${model} was`;
  const [headline, reason] = headlineAndReason(table, clock);
  return {
    badge: `${origin.label}${trace.cut_short ? ", cut short" : ""} · ${clockName(clock)}`,
    prompt: `${who} asked “${shorten(promptText(trace), 240)}”`,
    title: `${WAYS[lanes.length - 1]} to write ${written}`,
    headline,
    reason,
  };
}

/**
 * Return the tokens of a lane's answer after `calls` calls, by position. Any-order text has holes.
 * @param {LaneIndex} index
 * @param {number} calls
 */
export function shownAnswer({ tokens, lane, calls: made }, calls) {
  const end = lane.steps[made[calls - 1]?.step]?.end ?? 0;
  const known = Array.from(tokens.slice(0, end), (token) => (token && token.call <= calls ? token : undefined));
  return known.slice(0, known.findLastIndex(Boolean) + 1);
}
