// Paints one lane of the track, for the page and for the clip. Each call is a brick as long as the tokens that it won.

const RUNNER = 13; // pixels past the finish, where a runner that has arrived stands

/** Pixels for each token. @param {number} width @param {number} tokens */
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

/** @param {CanvasRenderingContext2D} pen @param {number} count @param {{left: number, long: number, top: number, foot: number}} room */
function paintSmallBricks(pen, count, { left, long, top, foot }) {
  const gap = Math.min(1.5, long / count / 3);
  const each = (long + gap) / count;
  pen.globalAlpha = 0.6;
  for (let brick = 0; brick < count; brick++) pen.fillRect(left + brick * each, top + 2, each - gap, foot - 2);
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {{width: number, height: number, colour: Palette}} canvas
 * @param {LaneIndex} lane
 * @param {{clock: Clock, moment: number, length: {tokens: number, known: boolean}, word?: number | null}} when
 */
export function paintLane(pen, { width, height, colour }, lane, { clock, moment, length, word = null }) {
  const unit = tokenWidth(width, length.tokens);
  const calls = lane.callsAt(clock, moment);
  const ink = colour(lane.lane.colour);
  const top = 3;
  const depth = height - 2 * top;
  const finish = lane.finished ? lane.lane.tokens.length : length.tokens;
  pen.fillStyle = colour("wash");
  pen.fillRect(0, top, finish * unit, depth);
  if (lane.finished || length.known) paintFinishLine(pen, finish * unit, height, colour);

  const smallest = Number.parseFloat(colour("smallest"));
  pen.font = `600 ${Math.max(smallest, Math.min(0.52 * depth, 20))}px system-ui, sans-serif`;
  pen.textAlign = "center";
  pen.textBaseline = "middle";
  const made = lane.calls.slice(0, calls);
  // A draft model's calls lie along the foot of the brick that they guessed for.
  const foot = lane.calls.at(-1)?.draftCalls ? Math.round(0.3 * depth) : 0;
  for (const [index, { tokens, gain, made: call }] of made.entries()) {
    if (gain <= 0) continue;
    const left = (tokens - gain) * unit;
    const long = gain * unit;
    // Bricks too short for mortar take turns in shade instead.
    const mortar = long >= 4 ? Math.min(2, long / 4) : 0;
    pen.globalAlpha = mortar || index % 2 ? 1 : 0.62;
    pen.fillStyle = ink;
    pen.beginPath();
    pen.roundRect(left, top, long - mortar, depth - foot, mortar && 3);
    pen.fill();
    paintSmallBricks(pen, call.draft_calls?.length ?? 0, { left, long: long - mortar, top: top + depth - foot, foot });
    pen.globalAlpha = 1;
    pen.fillStyle = colour("card");
    if (gain > 1 && long > Math.max(1.15 * depth, 2.3 * smallest) && depth - foot > smallest)
      pen.fillText(`+${gain}`, left + long / 2, (height - foot) / 2 + 1);
  }

  // The call in flight grows as its time passes.
  const next = lane.calls[calls];
  const started = lane.timeAfter(clock, calls);
  const progress = next ? (moment - started) / (lane.timeAfter(clock, calls + 1) - started) : 0;
  const reached = lane.tokensAfter(calls) * unit;
  const runner = reached + progress * Math.max(0, next?.gain ?? 0) * unit;
  pen.fillStyle = ink;
  pen.globalAlpha = 0.3;
  pen.fillRect(reached, top, runner - reached, depth);
  pen.globalAlpha = 1;
  const nose = runner + (next || !lane.finished ? 2 : 8);
  pen.fill(new Path2D(`M${nose} ${top + 2}l${RUNNER - 4} ${depth / 2 - 2}L${nose} ${height - top - 2}z`));

  const stalls = made.filter((call) => call.made.kind === "draft" && !call.gain);
  const spacing = (reached || width) / Math.max(stalls.length, 1);
  pen.fillStyle = colour("card");
  pen.strokeStyle = ink;
  pen.lineWidth = spacing > 10 ? 1.5 : 0.01;
  for (const { tokens } of stalls) {
    const radius = Math.max(0.8, Math.min(0.2 * depth, spacing / 5));
    pen.beginPath();
    pen.arc(Math.max(radius, tokens * unit - 1), height / 2, radius, 0, 2 * Math.PI);
    pen.fill();
    pen.stroke();
  }
  if (word === null) return;
  pen.fillRect((word + 0.5) * unit - 2, 0, 4, height);
  pen.fillStyle = colour("ink");
  pen.fillRect((word + 0.5) * unit - 1, 0, 2, height);
}
