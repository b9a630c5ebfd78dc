// The zoom and the centre that all panes share. They are of the whole picture, so grids of any size move together.
// A frame is a pane's { width, height }, in CSS pixels, with its picture's { columns, rows, isTrace }.

const LARGEST_PIXEL = 64;

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

const fitOf = ({ width, height, columns, rows, isTrace }) =>
  Math.min(width / columns, isTrace ? Infinity : height / rows);

/** Where a picture starts: centred if it fits, and else with no gap at either edge. */
const startOf = (room, length, centre) =>
  length <= room ? (room - length) / 2 : clamp(room / 2 - centre * length, room - length, 0);

export class Camera extends EventTarget {
  /** The picture's width on the screen, or null for as much as fits. */
  #width = null;
  #centre = [0.5, 0.5];

  /** The picture's corner in the frame, the size of one of its pixels, and whether some of it is out of sight. */
  place(frame) {
    const scale = this.#scaleIn(frame);
    const left = startOf(frame.width, frame.columns * scale, this.#centre[0]);
    const top = startOf(frame.height, frame.rows * scale, this.#centre[1]);
    return { scale, left, top, isCropped: scale > fitOf(frame) };
  }

  /** The point of the picture at (x, y) stays there. */
  zoomBy(factor, frame, x = frame.width / 2, y = frame.height / 2) {
    const [{ scale, left, top }, fit] = [this.place(frame), fitOf(frame)];
    const next = clamp(scale * factor, Math.min(fit, 1), Math.max(fit, LARGEST_PIXEL));
    this.#width = next === fit ? null : next * frame.columns;
    this.#moveTo(frame, x - ((x - left) * next) / scale, y - ((y - top) * next) / scale);
  }

  panBy(frame, across, down) {
    const { left, top } = this.place(frame);
    this.#moveTo(frame, left + across, top + down);
  }

  actualSize(frame) {
    this.zoomBy(1 / this.#scaleIn(frame), frame);
  }

  fit() {
    this.#width = null;
    this.dispatchEvent(new Event("change"));
  }

  #scaleIn(frame) {
    return this.#width === null ? fitOf(frame) : this.#width / frame.columns;
  }

  #moveTo(frame, left, top) {
    const scale = this.#scaleIn(frame);
    this.#centre = [
      (frame.width / 2 - left) / (frame.columns * scale),
      (frame.height / 2 - top) / (frame.rows * scale),
    ];
    this.dispatchEvent(new Event("change"));
  }
}
