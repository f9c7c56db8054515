// The menu entries that save the race shown. None needs the server, so an exported page has them too.
import { csv } from "../lib/csv.js";
import { iterationTable } from "../trace/statistics.js";
import { item } from "../ui/controls.js";
import { h } from "../ui/dom.js";
import { download, downloadDrawing } from "../ui/files.js";
import { filmRace } from "./clip.js";
import { figure1, figure2, masksFigure, pictureFigure } from "./figures.js";

/** @param {Player} player @param {import("../state/notice.js").Notice} status */
export function exportItems(player, status) {
  async function saveClip() {
    const film = await filmRace(player, (fraction) => status.say("Filming the race…", fraction));
    download(film.type.includes("mp4") ? "race.mp4" : "race.webm", film, film.type);
    status.say("");
  }

  /** @param {string} label @param {() => unknown} save */
  const entry = (label, save) => item(label, () => player.trace && status.attempt(save));
  return [
    entry("Save JSON", () => download("race.json", JSON.stringify(player.trace), "application/json")),
    entry("Save CSV", () => download("iterations.csv", csv(iterationTable(player.lanes)), "text/csv")),
    h("h4", "For a class"),
    entry("The picture (SVG)", () => downloadDrawing("picture.svg", pictureFigure(player))),
    entry("Figure 1: the calls (SVG)", () => downloadDrawing("figure-1.svg", figure1(player))),
    entry("Figure 2: the selected grid or tree (SVG)", () => downloadDrawing("figure-2.svg", figure2(player))),
    entry("The masks, side by side (SVG)", () => downloadDrawing("masks.svg", masksFigure(player))),
    entry("A clip of the race (video)", saveClip),
  ];
}
