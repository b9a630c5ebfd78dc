// What several pages ask of a job.

import { get, post, v1 } from "./api.js";
import { duration } from "./format.js";

const files = new Map();

/** A file's record never changes, so it is asked for once. */
export function fileOf(id) {
  if (!files.has(id)) {
    files.set(id, get(v1`files/${id}`));
    files.get(id).catch(() => files.delete(id));
  }
  return files.get(id);
}

export const isTraining = (job) => job.kind === "training";

export const hasEnded = (job) => !["queued", "running"].includes(job.status);

/** A reconstruction is known by its measurement's file, and a training by its model. */
export async function nameOf(job) {
  if (isTraining(job)) return job.request.name;
  return (await fileOf(job.request.measurement).catch(() => null))?.name ?? job.id;
}

export function timeTaken({ started_at, finished_at }) {
  if (!started_at) return "";
  return duration(Math.max(0, (finished_at ? new Date(finished_at) : new Date()) - new Date(started_at)) / 1000);
}

export const cancel = (job) => post(v1`jobs/${job.id}/cancel`);

/** Another method on the same data. The options and the model belonged to the first method, so they stay behind. */
export function runWith(job, method) {
  const { options, model, force, ...shared } = job.request;
  return post(v1`reconstructions`, { ...shared, method });
}

/** The request that repeats a job exactly: without "none", a model trained since could be chosen. */
export const exactRequest = (job) => ({ ...job.request, model: job.request.model ?? "none" });
