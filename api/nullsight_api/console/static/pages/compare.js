// Several methods on one measurement, side by side.

import { methodChoices } from "../forms/recipe.js";
import { loadSchema } from "../forms/schema.js";
import { get, v1 } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { duration, sentence } from "../lib/format.js";
import { fileOf, hasEnded, isTraining, runWith } from "../lib/jobs.js";
import { methodName, operatorSummary } from "../lib/names.js";
import { poll } from "../lib/poll.js";
import { scoresOf } from "../result/scores.js";
import { CAPTIONS, labelOf } from "../result/views.js";
import { empty, errorSlot, notice, pageHead, table } from "../ui/blocks.js";
import { button, segmented, select } from "../ui/controls.js";
import { badge, progressBar } from "../ui/progress.js";
import { Layer } from "../viewer/layer.js";
import { Viewer } from "../viewer/viewer.js";

/** Two runs of one method are told apart by a number. */
function labelFor(job, jobs) {
  const same = jobs.filter((other) => other.request.method === job.request.method);
  return methodName(job.request.method) + (same.length > 1 ? ` (${same.indexOf(job) + 1})` : "");
}

function scoreTable(runs) {
  const scores = runs.map(({ report }) => (report ? scoresOf(report).filter(({ ranks }) => ranks) : []));
  const labels = [
    ...new Set(
      scores
        .flat()
        .filter(({ value }) => value != null)
        .map(({ label }) => label),
    ),
  ];
  const best = (label) =>
    Math.max(
      ...scores
        .flat()
        .filter((score) => score.label === label)
        .map(({ value }) => value ?? -Infinity),
    );
  const rows = runs.map(({ job, label, report, progress }, index) => [
    h("a", { href: `#/jobs/${job.id}` }, label),
    h(
      "div.status",
      badge(job.status),
      job.error ? h("p.hint.clipped", sentence(job.error.message)) : job.status === "running" && progress.element,
    ),
    ...labels.map((name) => {
      const score = scores[index].find((other) => other.label === name);
      return score && h(score.value === best(name) && runs.length > 1 ? "strong.best" : "span", score.text);
    }),
    report && duration(report.seconds),
  ]);
  return table("Scores", ["Method", "Status", ...[...labels, "Time"].map((label) => [label, "number"])], rows);
}

function comparisonViewer(runs, signal) {
  const hasReference = runs.every(({ job }) => job.request.reference);
  const names = ["result", "range", "kernel", "residual", ...(hasReference ? ["error"] : [])];
  const chooser = segmented(
    "View",
    names.map((name) => [name, labelOf(runs[0].job, name)]),
    "result",
    show,
  );
  const viewer = new Viewer(chooser.element, signal);
  const layers = {};
  const layer = ({ job }, name, label = labelOf(job, name)) =>
    (layers[job.id + name] ??= new Layer(job.id, name, label));
  function show() {
    const [[name], done] = [chooser.values(), runs.filter(({ report }) => report)];
    viewer.element.hidden = !done.length;
    if (!done.length) return;
    const given = name === "result" ? ["measurement", ...(hasReference ? ["reference"] : [])] : [];
    const panes = [...given.map((other) => layer(done[0], other)), ...done.map((run) => layer(run, name, run.label))];
    // A plain inverse can be amplified noise, which would leave the others no contrast.
    const anchor = done.find(({ job }) => job.request.method !== "pseudoinverse") ?? done[0];
    viewer.show(
      panes.map((pane) => [pane]),
      layer(anchor, "result", anchor.label),
      CAPTIONS[name],
    );
  }
  return { element: viewer.element, show };
}

export async function comparePage({ id, signal }) {
  const ids = [...new Set(id.split(","))];
  const [schema, ...jobs] = await Promise.all([loadSchema(), ...ids.map((one) => get(v1`jobs/${one}`))]);
  if (jobs.some(isTraining))
    return empty("alert", h("h1", { tabindex: -1 }, "Nothing to compare"), "A training has no image");
  const files = await Promise.all(jobs.map((job) => fileOf(job.request.measurement)));
  const runs = jobs.map((job) => ({ job, label: labelFor(job, jobs), progress: progressBar() }));
  const [viewer, scores, problem] = [comparisonViewer(runs, signal), h("div.card.flush"), errorSlot()];
  let shown = "";

  async function refresh() {
    for (const run of runs) {
      if (!hasEnded(run.job)) run.job = await get(v1`jobs/${run.job.id}`, { signal });
      if (run.job.status === "succeeded") run.report ??= await get(v1`jobs/${run.job.id}/report`, { signal });
      run.progress.update(run.job);
    }
    const state = runs.map(({ job }) => job.status).join();
    if (state !== shown) {
      fill(scores, scoreTable(runs));
      viewer.show();
    }
    shown = state;
    return runs.every(({ job }) => hasEnded(job)) ? null : 500;
  }
  viewer.show();
  poll(signal, refresh, problem.show);

  const method = select(methodChoices(schema), { "aria-label": "Method to add" });
  method.value =
    ["tv", "wavelet", "pnp", "cdl"].find((name) => !jobs.some((job) => job.request.method === name)) ?? "auto";
  const add = async () => (location.hash = `#/compare/${[...ids, (await runWith(jobs[0], method.value)).id]}`);
  const isOneMeasurement = files.every(({ digest }) => digest === files[0].digest);
  return h(
    "div.page",
    pageHead("Comparison", {
      back: ["#/jobs", "Jobs"],
      about: [files[0].name, operatorSummary(jobs[0].request.operator)],
      actions: [method, button("Add this method", add, { icon: "plus" })],
    }),
    !isOneMeasurement &&
      notice("alert", "These jobs are of different measurements, so their scores say little about the methods."),
    problem.element,
    viewer.element,
    scores,
  );
}
