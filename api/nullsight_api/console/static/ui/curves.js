// A training's curves, as it runs and on its model's page.

import { h } from "../lib/dom.js";
import { card } from "./blocks.js";
import { chart } from "./chart.js";

// The two are in different units, so each has its own axes.
const CURVES = [
  ["loss", "Training loss", "blue", "The mean since the point before."],
  ["validation", "Validation error", "green", "On measurements that training does not see, over their variance."],
];

export function trainingCurves() {
  const charts = CURVES.map(() => chart("No points to show."));
  const cards = CURVES.map(([, label, , hint], index) => card(label, h("p.hint", hint), charts[index].element));
  const draw = (curve) =>
    CURVES.forEach(([key, label, tone], index) => {
      const points = (curve ?? []).map((point) => [point.step, point[key]]);
      charts[index].draw({ series: [{ label, tone, points }], xLabel: "step", yLabel: key });
    });
  return { element: h("div.halves", cards), draw };
}
