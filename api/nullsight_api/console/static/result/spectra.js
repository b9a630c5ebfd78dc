// Radial power spectra, with the operator's transfer curve.

import { h } from "../lib/dom.js";
import { card } from "../ui/blocks.js";
import { chart } from "../ui/chart.js";

const FLOOR = 1e-10;

export function spectraCard({ spectra }) {
  const { frequency, measurement, reconstruction, reference, transfer } = spectra;
  // The first ring holds only the mean, which was taken out.
  const peak = Math.max(...reconstruction.slice(1), ...measurement.slice(1), 0) || 1;
  const line = (label, tone, power, unit) => {
    const points = (power ?? []).map((value, ring) => [
      frequency[ring],
      10 * Math.log10(Math.max(value / unit, FLOOR)),
    ]);
    return { label, tone, points: points.slice(1) };
  };
  const series = [
    line("Measurement", "orange", measurement, peak),
    line("Reference", "green", reference, peak),
    line("Reconstruction", "blue", reconstruction, peak),
    line("Operator's transfer", "dashed", transfer, 1),
  ];
  const plot = chart("The signal is too short to have a spectrum.");
  plot.draw({ series, xLabel: "cycles per pixel", yLabel: "power, dB" });
  return card(
    "Spectra",
    h("p.hint", "Where the operator's transfer is low, detail comes from the prior."),
    plot.element,
  );
}
