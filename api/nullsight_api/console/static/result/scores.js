// A report's scores. `value` is null for one that it lacks, and `ranks` says that more is better.

import { decibels, NONE, number, percent } from "../lib/format.js";

export function scoresOf({ psnr, ssim, heldout_psnr: heldout, measured_fraction: measured, noise }) {
  const score = (label, value, format, note, ranks = true) => ({
    label,
    value,
    text: value == null ? NONE : format(value),
    note,
    ranks,
  });
  const origin = (noise.estimated ? "estimated" : "given") + (noise.gain ? `, gain ${number(noise.gain)}` : "");
  return [
    score("PSNR", psnr?.full, decibels, "against the reference"),
    score("SSIM", ssim, (value) => value.toFixed(3), "against the reference"),
    score("PSNR, measured", psnr?.range, decibels, "in the range"),
    score("PSNR, guessed", psnr?.kernel, decibels, "in the kernel"),
    score("Held-out fit", heldout, decibels, "of unseen samples"),
    score("Measured", measured, (value) => percent(value, 1), "of the signal", false),
    score("Noise σ", noise.sigma, number, origin, false),
  ];
}
