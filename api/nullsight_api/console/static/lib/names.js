// What the console calls methods and operators. One that is not listed here shows under its own name.

import { plain, title } from "./format.js";

const METHODS = {
  auto: ["Automatic", "Picks and blends the other methods by held-out error, stored models included."],
  pseudoinverse: ["Pseudoinverse", "Inverts what was measured, and guesses nothing."],
  tv: ["Total variation", "Prefers flat regions with sharp edges."],
  wavelet: ["Wavelet", "Prefers images with few wavelet coefficients."],
  cdl: ["Convolutional dictionary", "Learns small filters from the measurement itself."],
  dictionary: ["Patch dictionary", "Learns patches from the measurement, or takes them from a model."],
  dip: ["Deep image prior", "Fits an untrained network to the measurement. Slow without a GPU."],
  pnp: ["Plug-and-play", "Uses a stored denoiser, or learns one from this measurement."],
  moi: ["Trained network", "Applies a network that was trained on measurements alone. Needs a model."],
};
const KINDS = {
  identity: "Noise only",
  mask: "Missing samples",
  blur: "Blur",
  downsample: "Downsampling",
  matrix: "Matrix",
  mri: "MRI",
  radon: "Tomography",
  chain: "Chain",
};

export const methodName = (method) => METHODS[method]?.[0] ?? method;

export const methodHint = (method) => METHODS[method]?.[1] ?? "";

export const kindName = (kind) => KINDS[kind] ?? title(kind);

export const stepsOf = (spec) => spec.steps ?? [spec];

export function operatorSummary(spec) {
  const describe = ({ kind, sigma, factor }) =>
    kindName(kind) + (factor ? ` ×${plain(factor)}` : "") + (sigma ? ` σ ${plain(sigma)}` : "");
  return stepsOf(spec).map(describe).join(" → ");
}

export const modelName = (model) => `${model.name}@${model.version}`;
