// How the layers are shown: which plane, and with what contrast. All panes share it, so they can be compared.

import { PALETTES, SIGNED } from "./colours.js";

export const COLOUR = -1; // in place of an index: three channels together

// A residual may have an axis of the same letter and another length, such as coils for channels.
export const axisKey = ({ letter, size }) => letter + size;

export class Display extends EventTarget {
  component = "magnitude";
  palette = "grey";
  low = 0;
  high = 1;
  /** How much differences are amplified, beyond filling their palette. */
  gain = 1;
  #indices = new Map();
  #spans = new Map(); // of each kind of difference

  set(values) {
    Object.assign(this, values);
    this.dispatchEvent(new Event("change"));
  }

  indexOn(axis) {
    const first = axis.letter === "Z" ? axis.size >> 1 : axis.letter === "C" && axis.size === 3 ? COLOUR : 0;
    return this.#indices.get(axisKey(axis)) ?? first;
  }

  moveTo(axis, index) {
    this.#indices.set(axisKey(axis), index);
    this.set({});
  }

  planeOf(layer) {
    const chosen = layer.steps.filter((axis) => this.indexOn(axis) !== COLOUR);
    const at = chosen.map((axis) => axis.letter + this.indexOn(axis)).join(",");
    return { at, component: layer.isComplex ? this.component : null };
  }

  isColour(layer) {
    return layer.steps.some((axis) => this.indexOn(axis) === COLOUR);
  }

  styleOf(layer) {
    const palette = this.isColour(layer) ? PALETTES.grey : PALETTES[this.palette];
    if (!layer.isDifference) return { low: this.low, high: this.high, palette, marksHoles: true };
    const high = (this.#spans.get(layer.name) ?? 1) / this.gain;
    if (layer.isComplex && this.component === "magnitude") return { low: 0, high, palette };
    return { low: -high, high, palette: this.isColour(layer) ? palette : SIGNED };
  }

  /** Set black and white to suit the layer's current plane. */
  async suit(layer) {
    const plane = this.planeOf(layer);
    const { low, high } = await layer.plane(plane);
    const isCurrent = JSON.stringify(plane) === JSON.stringify(this.planeOf(layer));
    const room = high > low ? 0 : Math.abs(low) || 1;
    if (isCurrent) this.set({ low: low - room, high: high + room });
  }

  /** Differences of one name get one scale, which holds the largest of them. */
  async suitDifferences(layers) {
    const differences = layers.filter((layer) => layer.isDifference);
    const planes = await Promise.all(differences.map((layer) => layer.plane(this.planeOf(layer))));
    for (const { name } of differences) {
      const sizes = planes
        .filter((_, index) => differences[index].name === name)
        .flatMap(({ low, high }) => [-low, high]);
      this.#spans.set(name, Math.max(...sizes) || 1);
    }
    this.set({});
  }
}
