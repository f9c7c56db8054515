// Film the picture and the track, for a slide. The browser's own recorder does the encoding, in real time.
import { ordinal, shorten } from "../lib/format.js";
import { range } from "../lib/tools.js";
import { Player } from "../state/player.js";
import { shownLanes, shownPicture, shownWords } from "../state/shown.js";
import { trackLength } from "../trace/lane-index.js";
import { climbers } from "../trace/stairs.js";
import { h, paletteOf } from "../ui/dom.js";
import { svgText } from "../ui/files.js";
import { drawPicture } from "./picture-drawing.js";
import { score } from "./track.js";
import { paintLane } from "./track-painting.js";

const WIDTH = 1280;
const HEIGHT = 720;
const MARGIN = 28;
const TOP = 112; // Three lines of text stand above the picture and the track.
const PICTURE = { width: 800, height: HEIGHT - TOP - MARGIN };
const TRACK = { left: PICTURE.width + 2 * MARGIN, width: WIDTH - PICTURE.width - 3 * MARGIN };
const BAND_HEIGHT = 180;
const LARGEST_SCALE = 0.7;
/** A lane of the track takes at most `pitch` pixels. Its name stands above its bar. */
const LANE = { pitch: 110, nameHeight: 26, barHeight: 44, gap: 6 };
const CAPTION_HEIGHT = 40;
/** The film has three parts: the lanes that draft race, then the rest finish, and then the last frame stays. */
const SECONDS = { racing: 6, rest: 1.5, still: 2 };
// Slide programs play H.264 in MP4, which not every browser can write.
const FORMATS = ["video/mp4;codecs=avc1", "video/webm;codecs=vp9", "video/webm", "video/mp4"];

/** Return the picture at the playhead as an image. The film shows one of these each second. @param {Player} player */
async function stillOf(player) {
  const text = svgText(drawPicture(shownPicture(player), { width: PICTURE.width, bandHeight: BAND_HEIGHT }));
  const image = h("img", { src: `data:image/svg+xml,${encodeURIComponent(text)}` });
  await image.decode();
  return image;
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {Palette} colour
 * @param {Player} player
 * @param {HTMLImageElement} still
 */
function paintFrame(pen, colour, player, still) {
  /** @param {string} text @param {number} x @param {number} y @param {string} font @param {string} shade */
  function write(text, x, y, font, shade = "ink", textAlign = "left") {
    Object.assign(pen, { font: `${font} system-ui, sans-serif`, fillStyle: colour(shade), textAlign });
    pen.fillText(text, x, y, WIDTH - 2 * MARGIN);
  }
  const { lanes, clock, moment } = player;
  const shown = shownLanes(player);
  const words = shownWords(player, shown);
  pen.textBaseline = "middle";
  pen.fillStyle = colour("card");
  pen.fillRect(0, 0, WIDTH, HEIGHT);
  write(words.headline, MARGIN, 30, "700 26px");
  write(words.reason, MARGIN, 60, "19px");
  write(`${shorten(words.prompt.replace(/\s+/g, " "), 100)} · ${words.badge}`, MARGIN, 88, "17px", "muted");
  const scale = Math.min(PICTURE.width / still.width, PICTURE.height / still.height, LARGEST_SCALE);
  pen.drawImage(still, MARGIN, TOP, scale * still.width, scale * still.height);
  write("A brick is one call, as long as the tokens it won.", TRACK.left, TOP + 10, "16px", "muted");
  const pitch = Math.min(LANE.pitch, (PICTURE.height - CAPTION_HEIGHT) / lanes.length);
  for (const [row, { standing, place }] of shown.entries()) {
    const { index } = standing;
    const top = TOP + CAPTION_HEIGHT + row * pitch;
    write(shorten(index.lane.label, 16), TRACK.left, top + 12, "700 19px", index.lane.colour);
    write(`${place ? `${ordinal(place)} · ` : ""}${score(standing)}`, WIDTH - MARGIN, top + 12, "15px", "ink", "right");
    pen.save();
    pen.translate(TRACK.left, top + LANE.nameHeight);
    const when = { clock, moment: Math.min(moment, index.timeAfter(clock)), length: trackLength(lanes, false) };
    const height = Math.min(LANE.barHeight, pitch - LANE.nameHeight - LANE.gap);
    paintLane(pen, { width: TRACK.width, height, colour }, index, when);
    pen.restore();
  }
}

/**
 * Film the race that a player shows. The film has a player of its own, so the page's playhead stays put.
 * @param {Player} shown
 * @param {(fraction: number) => void} onProgress
 * @returns {Promise<Blob>}
 */
export async function filmRace({ focus, clock, clockKey, projected, origin }, onProgress) {
  const canvas = h("canvas", { width: WIDTH, height: HEIGHT });
  const pen = canvas.getContext("2d");
  const mimeType = FORMATS.find((format) => globalThis.MediaRecorder?.isTypeSupported(format));
  if (!pen || !mimeType) throw new Error("This browser cannot record video. Try Chrome, Edge or Safari.");
  const player = new Player();
  const alike = { own: origin.own, focus: focus.lane.key, clock: clockKey, projected };
  player.load(focus.trace, { label: "Recording", ...alike, atCall: () => 0 });
  // Most of the film goes to the lanes that draft. Plain decoding then finishes in a hurry.
  const draftingEnds = Math.max(...climbers(player.lanes).map((lane) => lane.timeAfter(clock)));
  const total = SECONDS.racing + SECONDS.rest + SECONDS.still;
  // Each second of racing shows the picture as it is in the middle of that second. The last still shows the end.
  const stills = [];
  for (const second of range(SECONDS.racing + 1)) {
    if (second < SECONDS.racing) player.seek((draftingEnds * (second + 0.5)) / SECONDS.racing);
    else player.seekEnd();
    stills.push(await stillOf(player));
  }
  const light = document.body.appendChild(h("div.ps.light", { hidden: true }));
  const colour = paletteOf(light);
  const recorder = new MediaRecorder(canvas.captureStream(30), { mimeType });
  const film = new Promise((resolve) => recorder.addEventListener("dataavailable", ({ data }) => resolve(data)));
  recorder.start();
  const started = performance.now();
  for (let seconds = 0; seconds < total; seconds = (performance.now() - started) / 1000) {
    const shareOfRacing = Math.min(1, seconds / SECONDS.racing);
    const shareOfRest = Math.max(0, seconds - SECONDS.racing) / SECONDS.rest;
    const moment = draftingEnds * shareOfRacing + (player.horizon - draftingEnds) * shareOfRest;
    player.seek(shareOfRest >= 1 ? Infinity : moment);
    paintFrame(pen, colour, player, stills[Math.min(SECONDS.racing, Math.floor(seconds))]);
    onProgress(seconds / total);
    await new Promise((resolve) => setTimeout(resolve, 30));
  }
  recorder.stop();
  light.remove();
  return film;
}
