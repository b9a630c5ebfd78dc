// Panes that zoom together, with the controls that they share.

import { fill, h } from "../lib/dom.js";
import { number } from "../lib/format.js";
import { Camera } from "./camera.js";
import { Display } from "./display.js";
import { failedPane, Pane } from "./pane.js";
import { contrastTools, planeTools, zoomTools } from "./tools.js";

export class Viewer {
  #camera = new Camera();
  #display = new Display();
  #zoom = zoomTools(this.#camera, () => this.#panes[0]?.frame);
  #stage = h("div.stage", { "aria-busy": "true" });
  #tools = h("div.tools");
  #caption = h("p.hint");
  #readout = h("p.readout");
  #panes = [];
  #showing = new AbortController();
  #anchor = null;

  /** `chooser` is the page's own control of what is shown. */
  constructor(chooser, signal) {
    const top = h("div.viewer-top", chooser, this.#zoom.element);
    const foot = h("div.viewer-foot", this.#caption, this.#readout);
    this.element = h("section.card.viewer", { "aria-label": "Images" }, top, this.#stage, this.#tools, foot);
    this.#camera.addEventListener("change", this.#zoom.update);
    new ResizeObserver(this.#zoom.update).observe(this.#stage);
    signal.addEventListener("abort", () => this.#showing.abort());
  }

  /** `groups` has a list of one or two layers for each pane. A new `anchor` sets black and white. */
  async show(groups, anchor, caption) {
    this.#showing.abort();
    const { signal } = (this.#showing = new AbortController());
    const retry = () => this.show(groups, anchor, caption);
    this.#stage.setAttribute("aria-busy", true);
    await Promise.all([anchor, ...groups.flat()].map((layer) => layer.load()));
    const layers = groups.filter((group) => !group.some((layer) => layer.error)).flat();
    const rescale = () => Promise.all([this.#display.suit(anchor), this.#display.suitDifferences(layers)]);
    let failure = anchor.error;
    try {
      if (!failure) await (anchor === this.#anchor ? this.#display.suitDifferences(layers) : rescale());
    } catch (error) {
      failure = error;
    }
    if (signal.aborted) return;
    if (!failure) this.#anchor = anchor;

    const shared = {
      camera: this.#camera,
      display: this.#display,
      signal,
      retry,
      onPoint: (point) => this.#read(point),
    };
    this.#panes = [];
    const elements = groups.map((group) => {
      const error = failure ?? group.find((layer) => layer.error)?.error;
      if (error) return h("div.pane", failedPane(error, retry));
      this.#panes.push(new Pane(group, shared));
      return this.#panes.at(-1).element;
    });
    fill(this.#stage, elements).removeAttribute("aria-busy");
    this.#stage.dataset.panes = groups.length;
    this.#stage.style.setProperty(
      "--aspect",
      anchor.isTrace ? 1.6 : Math.max(0.8, Math.min(anchor.columns / anchor.rows || 1, 1.8)),
    );
    fill(
      this.#tools,
      planeTools(this.#display, layers, rescale),
      contrastTools(this.#display, layers, rescale, signal),
    );
    fill(this.#caption, caption);
    this.#zoom.update();
  }

  #read(point) {
    const found = point ? this.#panes.flatMap((pane) => pane.read(point)) : [];
    if (!found.length) return void fill(this.#readout);
    const [[{ columns, rows, isTrace }]] = found;
    const place = `x ${Math.floor(point[0] * columns)}${isTrace ? "" : `, y ${Math.floor(point[1] * rows)}`}`;
    const describe = ([layer, { values, isMean }]) =>
      h("span", `${layer.label} `, h("b", (isMean ? "≈ " : "") + values.map((value) => number(value, 4)).join(", ")));
    fill(this.#readout, h("span", place), found.map(describe));
  }
}
