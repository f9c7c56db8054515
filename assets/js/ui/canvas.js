// A canvas that stays sharp at any size and in either theme.
import { h, onThemeChange, paletteOf } from "./dom.js";

/** @typedef {(pen: CanvasRenderingContext2D, width: number, height: number, colour: Palette) => void} Paint */

/** @type {Set<Canvas>} */
const canvases = new Set();

export class Canvas {
  width = 0;
  height = 0;
  /** @type {Paint | null} */
  #paint = null;
  /** @type {Palette | null} */
  #colour = null;

  /** Its size is left to CSS. @param {string} label */
  constructor(label) {
    this.element = h("canvas", { role: "img", "aria-label": label });
    this.observer = new ResizeObserver(([{ contentRect }]) => {
      this.width = contentRect.width;
      this.height = contentRect.height;
      this.element.width = Math.round(this.width * devicePixelRatio);
      this.element.height = Math.round(this.height * devicePixelRatio);
      this.refresh();
    });
    this.observer.observe(this.element);
    canvases.add(this);
  }

  /** `paint` runs again when the size or the theme changes. */
  draw(paint = this.#paint) {
    this.#paint = paint;
    const pen = this.element.getContext("2d");
    if (!paint || !pen || !this.width) return;
    this.#colour ??= paletteOf(this.element);
    pen.reset();
    pen.scale(devicePixelRatio, devicePixelRatio);
    paint(pen, this.width, this.height, this.#colour);
  }

  refresh() {
    this.#colour = null;
    this.draw();
  }
}

/** @param {Element} element */
export function disposeCanvasesIn(element) {
  for (const canvas of canvases) {
    if (!element.contains(canvas.element)) continue;
    canvas.observer.disconnect();
    canvases.delete(canvas);
  }
}

onThemeChange(() => {
  for (const canvas of canvases) canvas.refresh();
});
