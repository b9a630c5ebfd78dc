// The viewer's controls.

import { h } from "../lib/dom.js";
import { percent, title } from "../lib/format.js";
import { button, select } from "../ui/controls.js";
import { PALETTES } from "./colours.js";
import { axisKey, COLOUR } from "./display.js";
import { ZOOM_STEP } from "./gestures.js";

const AXES = { Z: "Slice", T: "Frame", N: "Item", C: "Channel", Y: "Row", A: "Angle" };

const tool = (label, ...controls) => h("div.tool", h("span.label", { "aria-hidden": "true" }, label), controls);

const slider = (label, attributes) => h("input", { type: "range", "aria-label": label, ...attributes });

/** `frameOf` gives the first pane's frame, if there is a pane. */
export function zoomTools(camera, frameOf) {
  const level = h("output.zoom", { "aria-label": "Zoom" });
  const withFrame = (task) => () => frameOf() && task(frameOf());
  const zoom = (label, picture, factor) =>
    button(
      label,
      withFrame((frame) => camera.zoomBy(factor, frame)),
      { kind: "quiet", icon: picture, bare: true },
    );
  const element = h(
    "div.row.tight",
    zoom("Zoom out", "minus", 1 / ZOOM_STEP),
    level,
    zoom("Zoom in", "plus", ZOOM_STEP),
    button("Fit", () => camera.fit(), { kind: "quiet" }),
    button(
      "1:1",
      withFrame((frame) => camera.actualSize(frame)),
      { kind: "quiet" },
    ),
  );
  return { element, update: withFrame((frame) => (level.textContent = percent(camera.place(frame).scale))) };
}

/** Slices and frames keep their contrast, so that they can be compared. Channels and items each get their own. */
export function planeTools(display, layers, rescale) {
  const axes = new Map(layers.flatMap((layer) => layer.steps).map((axis) => [axisKey(axis), axis]));
  const tools = [...axes.values()].map((axis) => {
    const label = AXES[axis.letter] ?? axis.letter;
    const place = h("output", { "aria-live": "off" });
    const showPlace = () => (place.textContent = `${display.indexOn(axis) + 1} of ${axis.size}`);
    const numbers = () => Array.from({ length: axis.size }, (_, index) => [index, String(index + 1)]);
    const isList = axis.letter === "C" && axis.size <= 16;
    const control = isList
      ? select([...(axis.size === 3 ? [[COLOUR, "Colour"]] : []), ...numbers()], { "aria-label": label })
      : slider(label, { min: 0, max: axis.size - 1 });
    control.value = display.indexOn(axis);
    control.oninput = () => {
      display.moveTo(axis, Number(control.value));
      showPlace();
    };
    if ("CN".includes(axis.letter)) control.onchange = rescale;
    showPlace();
    const element = tool(label, control, !isList && place);
    element.classList.toggle("long", !isList);
    return element;
  });
  if (layers.some((layer) => layer.isComplex)) {
    const part = select(
      [
        ["magnitude", "Magnitude"],
        ["phase", "Phase"],
      ],
      { "aria-label": "Part" },
    );
    part.value = display.component;
    part.onchange = () => {
      display.set({ component: part.value });
      rescale();
    };
    tools.push(tool("Part", part));
  }
  return tools;
}

function levelTool(display, key, label, signal) {
  const coarse = slider(label);
  const exact = h("input.exact", { type: "number", step: "any", "aria-label": `${label} value` });
  let isSliding = false;
  coarse.oninput = () => {
    isSliding = true;
    display.set({ [key]: coarse.valueAsNumber });
    isSliding = false;
  };
  exact.onchange = () => display.set(Number.isFinite(exact.valueAsNumber) ? { [key]: exact.valueAsNumber } : {});
  const update = () => {
    const [value, span] = [display[key], Math.abs(display.high - display.low) || 1];
    // Enough digits to tell black from white, also on a large offset.
    exact.value = Number(
      value.toPrecision(Math.min(9, 3 + Math.max(0, Math.ceil(Math.log10(Math.abs(value) / span))))),
    );
    if (isSliding || coarse.dataset.value === String(value)) return void (coarse.dataset.value = value);
    Object.assign(coarse, { min: value - span, max: value + span, step: span / 50, value }).dataset.value = value;
  };
  display.addEventListener("change", update, { signal });
  update();
  return tool(label, coarse, exact);
}

export function contrastTools(display, layers, rescale, signal) {
  const palettes = select(
    Object.keys(PALETTES).map((name) => [name, title(name)]),
    { "aria-label": "Palette" },
  );
  palettes.value = display.palette;
  palettes.onchange = () => display.set({ palette: palettes.value });
  const offerPalettes = () => (palettes.hidden = layers.every((layer) => layer.isTrace || display.isColour(layer)));
  display.addEventListener("change", offerPalettes, { signal });
  offerPalettes();

  const gain = slider("Gain", { min: -4, max: 4, step: 0.25, value: Math.log2(display.gain) });
  gain.oninput = () => display.set({ gain: 2 ** gain.valueAsNumber });
  const reset = () => {
    gain.value = 0;
    display.set({ gain: 1 });
    return rescale();
  };
  const [low, high] = layers[0]?.isTrace ? ["Bottom", "Top"] : ["Black", "White"];
  return [
    layers.some((layer) => !layer.isDifference) && [
      levelTool(display, "low", low, signal),
      levelTool(display, "high", high, signal),
    ],
    layers.some((layer) => layer.isDifference) && tool("Gain", gain),
    h("div.tool", palettes, button("Auto contrast", reset)),
  ];
}
