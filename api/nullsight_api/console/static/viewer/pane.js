// One picture: a layer, or two on either side of a divider.

import { fill, h } from "../lib/dom.js";
import { number, sentence } from "../lib/format.js";
import { button } from "../ui/controls.js";
import { divider } from "./divider.js";
import { drawTiles, levelFor, valuesAt } from "./draw.js";
import { steer } from "./gestures.js";

const KEYS = "Plus and minus zoom, the arrows move, and 0 fits.";

export const failedPane = (error, retry) =>
  h("div.pane-message", h("p", sentence(error.message)), button("Try again", retry));

export class Pane {
  #complete = new Map(); // each layer's last full set of tiles, which stands in while the next is on its way
  #isQueued = false;

  /** `onPoint` is told where the pointer is, in fractions of the picture, or null. */
  constructor(layers, { camera, display, signal, onPoint, retry }) {
    Object.assign(this, { layers, camera, display, signal, retry });
    const label = `${layers.map((layer) => layer.label).join(" and ")}. ${KEYS}`;
    this.canvas = h("canvas", { tabindex: 0, role: "application", "aria-label": label });
    this.divider = layers.length > 1 && divider(this.redraw);
    this.scale = h("div.scale", { hidden: true });
    this.problem = h("div");
    const captions = h(
      "figcaption",
      layers.map((layer) => h("span", layer.label)),
    );
    this.element = h(
      "figure.pane",
      { "aria-busy": "true" },
      this.canvas,
      this.divider.element,
      this.scale,
      this.problem,
      captions,
    );

    steer(this.canvas, camera, () => this.frame);
    this.canvas.onpointermove = (event) => onPoint(this.#pointAt(event.offsetX, event.offsetY));
    this.canvas.onpointerleave = () => onPoint(null);
    for (const source of [camera, display, ...layers]) source.addEventListener("change", this.redraw, { signal });
    const observer = new ResizeObserver(this.redraw);
    observer.observe(this.canvas);
    signal.addEventListener("abort", () => observer.disconnect());
  }

  get frame() {
    const [{ columns, rows, isTrace }] = this.layers;
    return { width: this.canvas.clientWidth, height: this.canvas.clientHeight, columns, rows, isTrace };
  }

  redraw = () => {
    this.element?.setAttribute("aria-busy", true);
    if (this.#isQueued) return;
    this.#isQueued = true;
    requestAnimationFrame(() => {
      this.#isQueued = false;
      if (!this.signal.aborted && this.canvas.clientWidth) this.#draw();
    });
  };

  /** [layer, its values] for each layer that has some at a point. */
  read([across, down]) {
    const found = [...this.#complete].map(([layer, tiles]) => [
      layer,
      valuesAt(tiles, across * layer.columns, down * layer.rows),
    ]);
    return found.filter(([, values]) => values);
  }

  #pointAt(x, y) {
    const { frame } = this;
    const { left, top, scale } = this.camera.place(frame);
    const point = [(x - left) / scale / frame.columns, frame.isTrace ? 0 : (y - top) / scale / frame.rows];
    return point.every((part) => part >= 0 && part < 1) ? point : null;
  }

  #draw() {
    const [{ frame }, ratio] = [this, devicePixelRatio];
    const [width, height] = [frame.width, frame.height].map((size) => Math.round(size * ratio));
    const context = Object.assign(this.canvas, { width, height }).getContext("2d");
    const place = this.camera.place(frame);
    const view = { left: place.left * ratio, top: place.top * ratio, scale: place.scale * ratio, ratio };
    const edges = this.divider ? [0, Math.round(this.divider.at * width), width] : [0, width];
    const drawn = this.layers.map((layer, index) => {
      context.save();
      context.beginPath();
      context.rect(edges[index], 0, edges[index + 1] - edges[index], height);
      context.clip();
      const isComplete = this.#drawLayer(context, layer, view);
      context.restore();
      return isComplete;
    });
    const error = this.layers.find((layer) => layer.error)?.error;
    if (Boolean(error) !== this.problem.hasChildNodes()) fill(this.problem, error && failedPane(error, this.retry));
    this.element.setAttribute("aria-busy", !error && drawn.includes(false));
    this.element.classList.toggle("zoomed", place.isCropped);
    this.#drawScale();
  }

  #drawLayer(context, layer, view) {
    const { left, top, scale } = view;
    const { width, height } = context.canvas;
    const region = {
      left: -left / scale,
      top: -top / scale,
      right: (width - left) / scale,
      bottom: (height - top) / scale,
    };
    const tiles = layer.cover(this.display.planeOf(layer), levelFor(layer, scale), region);
    const isComplete = !tiles.includes(null);
    if (isComplete) this.#complete.set(layer, tiles);
    const fresh = isComplete || layer.isTrace ? [] : tiles.filter(Boolean);
    drawTiles(context, layer, [...(this.#complete.get(layer) ?? []), ...fresh], this.display.styleOf(layer), view);
    return isComplete;
  }

  /** A difference is stretched to fill its palette, so it must say by how much. */
  #drawScale() {
    const [layer] = this.layers;
    const { low, high, palette } = this.display.styleOf(layer);
    const ramp = layer.isTrace ? "to" : h("i");
    if (!layer.isTrace) ramp.style.background = `linear-gradient(to right, ${palette})`;
    fill(this.scale, h("span", number(low, 2)), ramp, h("span", number(high, 2))).hidden = !layer.isDifference;
  }
}
