// Paint one lane of the track, for the page and for the clip. Each call is a block, which the page calls a brick, as
// long as the tokens that it won. An arrowhead, the runner, marks how far the lane has got.

/**
 * @typedef {object} LaneCanvas This is where one lane is painted. Its sizes are in pixels.
 * @property {CanvasRenderingContext2D} pen
 * @property {number} width
 * @property {number} height
 * @property {number} depth This is the height of a brick.
 * @property {number} unit This is the length of one token.
 * @property {Palette} colour
 * @property {string} ink This is the lane's own colour.
 */

/** A runner that has finished stands in this many pixels past the finish line. */
const RUNNER = 13;
/** This is the gap above the bricks, and below them. */
const TOP = 3;

/** Return the pixels for each token, on a track of this width. @param {number} width @param {number} tokens */
export const tokenWidth = (width, tokens) => (width - RUNNER - 4) / tokens;

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {number} x
 * @param {number} height
 * @param {Palette} colour
 */
function paintFinishLine(pen, x, height, colour) {
  for (let y = 0, square = 0; y < height; y += 4, square++) {
    pen.fillStyle = colour("ink");
    pen.fillRect(x + (square % 2) * 3, y, 3, 4);
  }
}

/**
 * Paint a draft model's calls, as `count` small bricks that share one strip.
 * @param {CanvasRenderingContext2D} pen
 * @param {number} count
 * @param {{left: number, length: number, top: number, height: number}} strip
 */
function paintSmallBricks(pen, count, { left, length, top, height }) {
  const gap = Math.min(1.5, length / count / 3);
  const each = (length + gap) / count;
  pen.globalAlpha = 0.6;
  for (let brick = 0; brick < count; brick++) pen.fillRect(left + brick * each, top + 2, each - gap, height - 2);
}

/**
 * Paint a brick for each of these calls that won tokens.
 * @param {LaneCanvas} canvas
 * @param {LaneIndex["calls"]} calls
 * @param {boolean} hasDraftModel
 */
function paintBricks({ pen, height, depth, unit, colour, ink }, calls, hasDraftModel) {
  const smallest = Number.parseFloat(colour("smallest"));
  pen.font = `600 ${Math.max(smallest, Math.min(0.52 * depth, 20))}px system-ui, sans-serif`;
  pen.textAlign = "center";
  pen.textBaseline = "middle";
  // A draft model's calls lie along the foot of the brick that they guessed for.
  const foot = hasDraftModel ? Math.round(0.3 * depth) : 0;
  for (const [index, { tokens, gain, made }] of calls.entries()) {
    if (gain <= 0) continue;
    const left = (tokens - gain) * unit;
    const length = gain * unit;
    // Bricks that are too short for a gap between them take turns in shade instead.
    const gap = length >= 4 ? Math.min(2, length / 4) : 0;
    pen.globalAlpha = gap > 0 || index % 2 === 1 ? 1 : 0.62;
    pen.fillStyle = ink;
    pen.beginPath();
    pen.roundRect(left, TOP, length - gap, depth - foot, gap > 0 ? 3 : 0);
    pen.fill();
    const strip = { left, length: length - gap, top: TOP + depth - foot, height: foot };
    paintSmallBricks(pen, made.draft_calls?.length ?? 0, strip);
    pen.globalAlpha = 1;
    pen.fillStyle = colour("card");
    const fitsItsGain = length > Math.max(1.15 * depth, 2.3 * smallest) && depth - foot > smallest;
    if (gain > 1 && fitsItsGain) pen.fillText(`+${gain}`, left + length / 2, (height - foot) / 2 + 1);
  }
}

/**
 * Paint the runner, behind which the call in flight grows as its time passes.
 * @param {LaneCanvas} canvas
 * @param {LaneIndex} lane
 * @param {{clock: Clock, moment: number, calls: number}} when By then, `calls` calls have ended.
 */
function paintRunner({ pen, height, depth, unit, ink }, lane, { clock, moment, calls }) {
  const next = lane.calls[calls];
  const started = lane.timeAfter(clock, calls);
  const progress = next ? (moment - started) / (lane.timeAfter(clock, calls + 1) - started) : 0;
  const reached = lane.tokensAfter(calls) * unit;
  const runner = reached + progress * Math.max(0, next?.gain ?? 0) * unit;
  pen.fillStyle = ink;
  pen.globalAlpha = 0.3;
  pen.fillRect(reached, TOP, runner - reached, depth);
  pen.globalAlpha = 1;
  const left = runner + (next || !lane.finished ? 2 : 8);
  pen.fill(new Path2D(`M${left} ${TOP + 2}l${RUNNER - 4} ${depth / 2 - 2}L${left} ${height - TOP - 2}z`));
}

/**
 * Paint a ring for each of these calls that only drafted, and so won no token.
 * @param {LaneCanvas} canvas
 * @param {LaneIndex["calls"]} calls
 */
function paintRings({ pen, width, height, depth, unit, colour, ink }, calls) {
  const drafting = calls.filter((call) => call.made.kind === "draft" && !call.gain);
  const reached = (calls.at(-1)?.tokens ?? 0) * unit;
  const spacing = (reached || width) / Math.max(drafting.length, 1);
  pen.fillStyle = colour("card");
  pen.strokeStyle = ink;
  pen.lineWidth = spacing > 10 ? 1.5 : 0.01;
  for (const { tokens } of drafting) {
    const radius = Math.max(0.8, Math.min(0.2 * depth, spacing / 5));
    pen.beginPath();
    pen.arc(Math.max(radius, tokens * unit - 1), height / 2, radius, 0, 2 * Math.PI);
    pen.fill();
    pen.stroke();
  }
}

/**
 * Paint the line at the word where the lanes are being compared.
 * @param {LaneCanvas} canvas
 * @param {number} word
 */
function paintComparedWord({ pen, height, unit, colour }, word) {
  const x = (word + 0.5) * unit;
  pen.fillStyle = colour("card");
  pen.fillRect(x - 2, 0, 4, height);
  pen.fillStyle = colour("ink");
  pen.fillRect(x - 1, 0, 2, height);
}

/**
 * Paint a lane as it stands at one moment.
 * @param {CanvasRenderingContext2D} pen
 * @param {{width: number, height: number, colour: Palette}} look
 * @param {LaneIndex} lane
 * @param {{clock: Clock, moment: number, length: {tokens: number, known: boolean}, word?: number | null}} when
 */
export function paintLane(pen, { width, height, colour }, lane, { clock, moment, length, word = null }) {
  const unit = tokenWidth(width, length.tokens);
  const depth = height - 2 * TOP;
  const canvas = { pen, width, height, depth, unit, colour, ink: colour(lane.lane.colour) };
  const finish = lane.finished ? lane.lane.tokens.length : length.tokens;
  pen.fillStyle = colour("wash");
  pen.fillRect(0, TOP, finish * unit, depth);
  if (lane.finished || length.known) paintFinishLine(pen, finish * unit, height, colour);

  const calls = lane.callsAt(clock, moment);
  const ended = lane.calls.slice(0, calls);
  paintBricks(canvas, ended, Boolean(lane.calls.at(-1)?.draftCalls));
  paintRunner(canvas, lane, { clock, moment, calls });
  paintRings(canvas, ended);
  if (word !== null) paintComparedWord(canvas, word);
}
