// How far a job has come: its status, its bar, and a picture of its current iterate.

import { request, v1 } from "../lib/api.js";
import { arrange, h } from "../lib/dom.js";
import { percent, title } from "../lib/format.js";
import { fileOf, isTraining } from "../lib/jobs.js";
import { getArray } from "../lib/npy.js";
import { icon } from "./icons.js";
import { thumbnail } from "./thumbnail.js";

const LARGEST_SHOWN = 2 ** 21; // samples
const THUMBNAIL_SIDE = 64;

export const badge = (status) => h(`span.badge.${status}`, title(status));

/** Each of these is { element, update(job) }. */
export function progressBar() {
  const [bar, caption] = [h("progress", { max: 1, "aria-label": "Progress" }), h("span.hint")];
  const update = ({ status, progress }) => {
    const known = status === "running" && progress;
    bar.value = known ? progress.fraction : 0;
    caption.textContent = known
      ? `${percent(progress.fraction)} · ${progress.stage}`
      : status === "running"
        ? "Starting"
        : "Waiting for a worker";
  };
  return { element: h("div.progress", bar, caption), update };
}

/** The server reads a whole result to shrink it, so a list does that only for small ones. */
async function finalPicture(job) {
  const { shape } = await fileOf(job.request.measurement);
  if (shape.reduce((a, b) => a * b) > LARGEST_SHOWN) return null;
  const level = Math.max(0, Math.floor(Math.log2(Math.max(...shape) / THUMBNAIL_SIDE)));
  const tile = await getArray(v1`jobs/${job.id}/tile`, { query: { level } });
  return thumbnail(tile.shape, tile.values, "The result");
}

export function preview(job) {
  const image = h("img", { alt: "The current iterate", onload: () => URL.revokeObjectURL(image.src) });
  const element = h("div.preview", icon(isTraining(job) ? "curve" : "image"));
  let [isLoading, isFinal] = [false, isTraining(job)];
  const load = async (status) => {
    isFinal = status === "succeeded";
    if (isFinal) return finalPicture(job);
    image.src = URL.createObjectURL(await (await request(v1`jobs/${job.id}/preview.png`)).blob());
    return image;
  };
  const update = async ({ status }) => {
    if (!["running", "succeeded"].includes(status) || isLoading || isFinal) return;
    isLoading = true;
    const picture = await load(status).catch(() => null); // there is none yet, or the job has just ended
    if (picture) arrange(element, [picture]);
    isLoading = false;
  };
  return { element, update };
}
