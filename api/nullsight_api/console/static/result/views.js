// The ways to look at one result.

import { stepsOf } from "../lib/names.js";
import { segmented } from "../ui/controls.js";
import { Layer } from "../viewer/layer.js";
import { Viewer } from "../viewer/viewer.js";

const LABELS = {
  result: "Reconstruction",
  range: "Measured",
  kernel: "Guessed",
  residual: "Residual",
  reference: "Reference",
  error: "Error",
};
const NOT_IMAGES = ["matrix", "mri", "radon"]; // their measurements are shown through a plain inverse

export const CAPTIONS = {
  result: "Click a picture, then scroll to zoom and drag to move. Purple marks samples that are missing.",
  range: "What the operator sees above the noise. The data vouch for this part.",
  kernel: "What the operator does not see. This part comes from the prior alone.",
  residual:
    "The measurement less what the result predicts. It should look like noise: structure here is signal that was lost. Dark parts have no value.",
  error: "The result less the reference.",
};
const VIEWS = {
  before: ["Before and after", [["measurement", "result"]], CAPTIONS.result],
  parts: [
    "Measured and guessed",
    [["range"], ["kernel"]],
    "The two add up to the reconstruction. The data vouch for the measured part; the guessed part comes from the prior alone.",
  ],
  residual: ["Residual", [["result"], ["residual"]], CAPTIONS.residual],
  reference: ["Reference", [["reference", "result"], ["error"]], `The error is ${CAPTIONS.error.toLowerCase()}`],
};

export function labelOf(job, name) {
  const isImage = !stepsOf(job.request.operator).some(({ kind }) => NOT_IMAGES.includes(kind));
  return LABELS[name] ?? (isImage ? "Measurement" : "Plain inverse");
}

export function resultViewer(job, signal) {
  const layers = {};
  const layer = (name) => (layers[name] ??= new Layer(job.id, name, labelOf(job, name)));
  const show = (view) => {
    const [, groups, caption] = VIEWS[view];
    viewer.show(
      groups.map((names) => names.map(layer)),
      layer("result"),
      caption,
    );
  };
  const offered = Object.entries(VIEWS).filter(([view]) => view !== "reference" || job.request.reference);
  const viewer = new Viewer(
    segmented(
      "View",
      offered.map(([view, [label]]) => [view, label]),
      "before",
      show,
    ).element,
    signal,
  );
  show("before");
  return viewer.element;
}
