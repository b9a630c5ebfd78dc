// Line icons on a grid of 24.

import { svg } from "../lib/dom.js";

const RING = "M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18z";
const PATHS = {
  alert: `${RING}M12 7.5v5.5M12 16.4v.1`,
  info: `${RING}M12 11v5.5M12 7.6v.1`,
  check: `${RING}M8 12.5l2.8 2.8L16 9.5`,
  upload: "M12 16V4M7 9l5-5 5 5M4 16v4h16v-4",
  download: "M12 4v12M7 11l5 5 5-5M4 17v3h16v-3",
  plus: "M12 5v14M5 12h14",
  minus: "M5 12h14",
  close: "M6 6l12 12M18 6L6 18",
  trash: "M4 7h16M9 7V4h6v3M6.5 7l1 13h9l1-13",
  copy: "M9 9h11v11H9zM5 15H4V4h11v1",
  leave: "M10 4H5v16h5M15 8l4 4-4 4M19 12H9",
  back: "M14 6l-6 6 6 6",
  sides: "M9 8l-4 4 4 4M15 8l4 4-4 4",
  columns: "M4 5h16v14H4zM12 5v14",
  image: "M4 5h16v14H4zM4 16l5-5 4 4 2-2 5 5M15.5 9v.1",
  curve: "M4 4v16h16M8 7c1 6 4 9 12 9",
  lens: "M12 3c4 5 4 13 0 18-4-5-4-13 0-18zM2 8h7M2 16h7M15 9l7 3-7 3",
  play: "M8 5l11 7-11 7z",
};

export const icon = (name) =>
  svg("svg.icon", { viewBox: "0 0 24 24", "aria-hidden": "true" }, svg("path", { d: PATHS[name] }));
