// Putting tiles on a canvas. `view` is the picture's { left, top, scale } and the canvas's `ratio`, all in device pixels.

import { paint } from "./colours.js";

const TRACE_COLOURS = { single: ["#7fb0ff"], colour: ["#ff7a70", "#5fd38d", "#7fb0ff"] };
const TRACE_ROOM = 0.16; // of the height, above white and below black

/** The coarsest level that still has about a value for each pixel of the screen. A trace keeps more, for its peaks. */
export function levelFor(layer, scale) {
  return Math.max(0, Math.floor(Math.log2(1 / scale) + 0.3) - (layer.isTrace ? 2 : 0));
}

export function drawTiles(context, layer, tiles, style, view) {
  if (layer.isTrace) drawTrace(context, tiles, style, view);
  else for (const tile of tiles) drawPicture(context, layer, tile, style, view);
}

function drawPicture(context, layer, tile, style, { left, top, scale }) {
  const look = JSON.stringify(style);
  if (tile.look !== look) Object.assign(tile, { look, canvas: paint(tile, style, tile.canvas) });
  const [, rows, columns] = tile.shape;
  // Edges fall on whole pixels, or seams would show between the tiles.
  const edges = (origin, start, count, size) =>
    [start, Math.min(start + count * tile.block, size)].map((pixel) => Math.round(origin + pixel * scale));
  const [[x0, x1], [y0, y1]] = [edges(left, tile.left, columns, layer.columns), edges(top, tile.top, rows, layer.rows)];
  context.imageSmoothingEnabled = scale * tile.block < 2; // enlarged, a pixel shows as the square that it is
  context.clearRect(x0, y0, x1 - x0, y1 - y0);
  context.drawImage(tile.canvas, x0, y0, x1 - x0, y1 - y0);
}

function drawTrace(context, tiles, { low, high }, { left, scale, ratio }) {
  const { height } = context.canvas;
  const up = (value) => height * (1 - TRACE_ROOM - ((1 - 2 * TRACE_ROOM) * (value - low)) / (high - low || 1));
  Object.assign(context, { lineWidth: 1.5 * ratio, lineJoin: "round", lineCap: "round" });
  TRACE_COLOURS[tiles[0]?.shape[0] === 3 ? "colour" : "single"].forEach((colour, channel) => {
    context.beginPath();
    let isDrawing = false;
    for (const { shape, values, block, left: start } of tiles) {
      values.subarray(channel * shape[2], (channel + 1) * shape[2]).forEach((value, index) => {
        const point = [left + (start + (index + 0.5) * block) * scale, up(value)];
        if (!isDrawing) context.moveTo(...point);
        isDrawing = !Number.isNaN(value);
        if (isDrawing) context.lineTo(...point);
      });
    }
    context.strokeStyle = colour;
    context.stroke();
  });
}

/** Each channel's value at a pixel, and whether they are the means of a block. */
export function valuesAt(tiles, x, y) {
  for (const {
    shape: [channels, rows, columns],
    values,
    block,
    left,
    top,
  } of tiles) {
    const [row, column] = [Math.floor((y - top) / block), Math.floor((x - left) / block)];
    if (row >= 0 && row < rows && column >= 0 && column < columns) {
      const found = Array.from({ length: channels }, (_, channel) => values[(channel * rows + row) * columns + column]);
      return { values: found, isMean: block > 1 };
    }
  }
  return null;
}
