// One job: as it waits and runs, and after it has ended without an image.

import { get, post, v1 } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { duration, moment } from "../lib/format.js";
import { cancel, exactRequest, hasEnded, isTraining, nameOf, timeTaken } from "../lib/jobs.js";
import { methodName, operatorSummary } from "../lib/names.js";
import { poll } from "../lib/poll.js";
import { resultView } from "../result/result.js";
import { empty, errorSlot, notice, pageHead } from "../ui/blocks.js";
import { button, deleteButton } from "../ui/controls.js";
import { trainingCurves } from "../ui/curves.js";
import { icon } from "../ui/icons.js";
import { badge, preview, progressBar } from "../ui/progress.js";

function unfinished(job, curves, { signal, reload }) {
  const [picture, progress, problem] = [preview(job), progressBar(), errorSlot()];
  const refresh = async () => {
    const now = await get(v1`jobs/${job.id}`, { headers: { Prefer: "wait=0.5" }, signal });
    if (now.status !== job.status) return void reload();
    progress.update(now);
    picture.update(now);
    curves?.draw(now.progress?.curve);
    return 0;
  };
  progress.update(job);
  poll(signal, refresh, problem.show);
  const note = h("p.hint", "You can leave this page. The job goes on without it.");
  return [problem.element, h("div.card.waiting", !isTraining(job) && picture.element, progress.element, note)];
}

function outcome({ status, error }) {
  if (status === "succeeded")
    return notice("check", "The model is stored. Jobs with a fitting operator can now use it.");
  const [picture, heading, text] = error
    ? ["alert", "The job failed", error.message]
    : ["close", "The job was cancelled", "It stopped before it had a result"];
  return h("div.card.flush", empty(picture, h("h2", heading), text));
}

function actionsFor(job, reload) {
  if (!hasEnded(job)) return button("Cancel", () => cancel(job).then(reload));
  const again = async () => (location.hash = `#/jobs/${(await post(v1`reconstructions`, exactRequest(job))).id}`);
  const consequence = isTraining(job)
    ? "Its model stays."
    : "Its result goes with it, and so do the files that only it uses.";
  const onward = isTraining(job)
    ? job.model && h("a.button.primary", { href: `#/models/${job.model}` }, "Open the model")
    : job.status === "succeeded"
      ? h("a.button", { href: `#/compare/${job.id}` }, icon("columns"), "Compare methods")
      : button("Run again", again, { icon: "play" });
  return [onward, deleteButton("Delete this job?", consequence, v1`jobs/${job.id}`, "#/jobs")];
}

export async function jobPage(visit) {
  const job = await get(v1`jobs/${visit.id}`);
  const hasImage = job.status === "succeeded" && !isTraining(job);
  // A job whose result cannot be read still gets its page, from which it can be deleted.
  const viewing = hasImage && resultView(job, visit.signal).catch((error) => notice("alert", error.message));
  const [name, result] = await Promise.all([nameOf(job), viewing]);
  const { method, operator, seconds } = job.request;
  const about = [
    badge(job.status),
    methodName(method),
    isTraining(job) ? `Training for up to ${duration(seconds)}` : operatorSummary(operator),
    moment(job.created_at),
    hasEnded(job) && timeTaken(job),
  ];
  const curves = isTraining(job) ? trainingCurves() : null;
  curves?.draw(job.progress?.curve);
  return h(
    "div.page",
    pageHead(name, { back: ["#/jobs", "Jobs"], about, actions: actionsFor(job, visit.reload) }),
    result || (hasEnded(job) ? outcome(job) : unfinished(job, curves, visit)),
    curves?.element,
  );
}
