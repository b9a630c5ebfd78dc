// One of a job's arrays, fetched a tile at a time at the detail that the screen can show.

import { get, v1, withQuery } from "../lib/api.js";
import { getArray } from "../lib/npy.js";

const DIFFERENCES = ["kernel", "residual", "error"];
const IN_FLIGHT = 4; // for each layer; more would queue up planes that a moving slider has already passed
const MOST_VALUES = 2 ** 25; // of all layers; with their pictures, about 270 MB

const tiles = new Map(); // by address, the last used last
let held = 0;

function keep(address, tile) {
  tiles.set(address, tile);
  held += tile.values.length;
  for (const [oldest, { values }] of tiles) {
    if (held <= MOST_VALUES) break;
    tiles.delete(oldest);
    held -= values.length;
  }
}

/** It sends "change" when a tile has come, or has failed to. */
export class Layer extends EventTarget {
  error = null;
  #loading = new Set();
  #planes = new Map();

  constructor(jobId, name, label) {
    super();
    Object.assign(this, { jobId, name, label, isDifference: DIFFERENCES.includes(name) });
  }

  /** Learn the shape. A failure is kept in `error`, until the next call. */
  async load() {
    this.error = null;
    try {
      const { axes, shape, picture_axes: picture, is_complex: isComplex, tile: side } = await this.plane({});
      const sizes = [...axes].map((letter, index) => ({ letter, size: shape[index] }));
      const [columns, rows = 1] = [...picture].reverse().map((letter) => shape[axes.indexOf(letter)]);
      const steps = sizes.filter(({ letter, size }) => size > 1 && !picture.includes(letter));
      Object.assign(this, { columns, rows, isTrace: picture.length === 1, isComplex, side, steps });
    } catch (error) {
      this.error = error;
    }
  }

  /** `plane` is { at, component }. The answer has the `low` and `high` that suit it. */
  plane(plane) {
    const address = withQuery(v1`jobs/${this.jobId}/plane`, { layer: this.name, ...plane });
    if (!this.#planes.has(address)) {
      this.#planes.set(address, get(address));
      this.#planes.get(address).catch(() => this.#planes.delete(address));
    }
    return this.#planes.get(address);
  }

  /** The tiles that cover a region of pixels, with null for each that is on its way. */
  cover(plane, level, { left, top, right, bottom }) {
    const span = this.side * 2 ** level;
    const range = (from, to, size) => {
      const first = Math.floor(Math.max(from, 0) / span);
      return Array.from({ length: Math.ceil(Math.min(to, size) / span) - first }, (_, index) => first + index);
    };
    const rows = this.isTrace ? [0] : range(top, bottom, this.rows);
    return rows.flatMap((row) =>
      range(left, right, this.columns).map((column) => this.#tile(plane, level, row, column)),
    );
  }

  #tile(plane, level, row, column) {
    const address = withQuery(v1`jobs/${this.jobId}/tile`, { layer: this.name, ...plane, level, row, column });
    const tile = tiles.get(address);
    if (tile) {
      tiles.delete(address);
      return tiles.set(address, tile).get(address);
    }
    if (!this.error && !this.#loading.has(address) && this.#loading.size < IN_FLIGHT) {
      const block = 2 ** level;
      this.#fetch(address, { block, left: column * this.side * block, top: row * this.side * block });
    }
    return null;
  }

  async #fetch(address, place) {
    this.#loading.add(address);
    try {
      const array = await getArray(address);
      if (!tiles.has(address)) keep(address, { ...array, ...place });
    } catch (error) {
      this.error = error;
    }
    this.#loading.delete(address);
    this.dispatchEvent(new Event("change"));
  }
}
