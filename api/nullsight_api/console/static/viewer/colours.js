// From values to colours.

import { h } from "../lib/dom.js";

export const PALETTES = {
  grey: ["#000000", "#ffffff"],
  inverted: ["#ffffff", "#000000"],
  heat: ["#000004", "#3b0f70", "#8c2981", "#de4968", "#fe9f6d", "#fcfdbf"],
  green: ["#000000", "#30ff50"],
};
export const SIGNED = ["#12407f", "#4f97cf", "#f5f5f5", "#e0795a", "#8f1223"];
const HOLE = [92, 46, 145, 255]; // purple, as in the server's figure
const tables = new Map();

function tableOf(palette) {
  if (!tables.has(palette)) {
    const stops = palette.map((colour) => colour.match(/\w\w/g).map((pair) => parseInt(pair, 16)));
    const table = new Uint8ClampedArray(3 * 256).map((_, index) => {
      const place = (Math.floor(index / 3) / 255) * (stops.length - 1);
      const below = Math.min(Math.floor(place), stops.length - 2);
      const [from, to] = [stops[below][index % 3], stops[below + 1][index % 3]];
      return from + (to - from) * (place - below);
    });
    tables.set(palette, table);
  }
  return tables.get(palette);
}

/** A canvas of an array of (channel, row, column). Three channels are red, green and blue; one goes through the palette. */
export function paint(
  { shape: [channels, height, width], values },
  { low, high, palette, marksHoles },
  canvas = h("canvas"),
) {
  const image = new ImageData(width, height);
  const { data } = image;
  const [table, size, gain] = [tableOf(palette), width * height, 255 / (high - low || 1)];
  for (let index = 0, byte = 0; index < size; index++, byte += 4) {
    const value = values[index];
    if (Number.isNaN(value)) {
      if (marksHoles) data.set(HOLE, byte);
      continue;
    }
    data[byte + 3] = 255;
    if (channels === 3) {
      for (let channel = 0; channel < 3; channel++)
        data[byte + channel] = (values[index + channel * size] - low) * gain;
    } else {
      const entry = 3 * Math.max(0, Math.min(255, Math.round((value - low) * gain)));
      for (let channel = 0; channel < 3; channel++) data[byte + channel] = table[entry + channel];
    }
  }
  Object.assign(canvas, { width, height }).getContext("2d").putImageData(image, 0, 0);
  return canvas;
}
