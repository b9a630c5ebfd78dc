// A small array as a picture: a kernel, a mask, an atom or a shrunken result.

import { paint, PALETTES } from "../viewer/colours.js";

/** `values` are (channel, *spatial). It shows the middle slice, and the first channel unless there are three. */
export function thumbnail([channels, ...spatial], values, label, { signed } = {}) {
  const [columns, rows = 1, depth = 1] = [...spatial].reverse();
  const [size, shown] = [rows * columns, channels === 3 ? 3 : 1];
  const plane = new Float32Array(shown * size);
  for (let channel = 0; channel < shown; channel++) {
    const start = (channel * depth + (depth >> 1)) * size;
    plane.set(values.subarray(start, start + size), channel * size);
  }
  const sorted = plane.filter(Number.isFinite).sort();
  const [least, most] = [sorted.at(0), sorted.at(-1)];
  const high = signed ? Math.max(-least, most) : most;
  const low = signed ? -high : least < most ? least : 0;
  const canvas = paint({ shape: [shown, rows, columns], values: plane }, { low, high, palette: PALETTES.grey });
  return Object.assign(canvas, {
    className: rows > 1 ? "thumbnail" : "thumbnail strip",
    role: "img",
    ariaLabel: label,
  });
}
