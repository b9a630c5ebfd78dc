// The line between before and after.

import { h } from "../lib/dom.js";
import { icon } from "../ui/icons.js";

const KEY_STEPS = { ArrowLeft: -0.05, ArrowDown: -0.05, ArrowRight: 0.05, ArrowUp: 0.05, Home: -1, End: 1 };

/** `at` is its place across its parent, from 0 to 1. */
export function divider(onMove) {
  const range = { "aria-valuemin": 0, "aria-valuemax": 100 };
  const element = h(
    "div.divider",
    { role: "slider", tabindex: 0, "aria-label": "Divider", ...range },
    h("span", icon("sides")),
  );
  const state = { element, at: 0.5 };
  const moveTo = (at) => {
    state.at = Math.max(0, Math.min(1, at));
    element.style.left = `${100 * state.at}%`;
    element.ariaValueNow = Math.round(100 * state.at);
    onMove();
  };
  element.onpointerdown = (event) => element.setPointerCapture(event.pointerId);
  element.onpointermove = (event) => {
    const { left, width } = element.parentElement.getBoundingClientRect();
    if (element.hasPointerCapture(event.pointerId)) moveTo((event.clientX - left) / width);
  };
  element.onkeydown = (event) => {
    if (!KEY_STEPS[event.key]) return;
    event.preventDefault();
    moveTo(state.at + KEY_STEPS[event.key]);
  };
  moveTo(0.5);
  return state;
}
