// Everything about a finished reconstruction.

import { get, v1 } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, plain, shape, title } from "../lib/format.js";
import { fileOf } from "../lib/jobs.js";
import { card, facts, figures, findingList, notice } from "../ui/blocks.js";
import { atomsCard } from "./atoms.js";
import { downloadsCard } from "./downloads.js";
import { repeatCard } from "./repeat.js";
import { scoresOf } from "./scores.js";
import { spectraCard } from "./spectra.js";
import { resultViewer } from "./views.js";

const STOPS = { converged: "converged", iterations: "the effort was spent", deadline: "the time limit was reached" };

function detailsCard(job, report, file) {
  const chosen = Object.entries({ ...report.parameters, ...report.calibration });
  return card(
    "How it was made",
    facts([
      ["Measurement", `${shape(file.shape)}, ${file.dtype}`],
      ["Result's axes", report.axes],
      ["Effort", job.request.effort],
      ...chosen.slice(0, 20).map(([name, value]) => [title(name), h("span.clipped", plain(value))]),
      ["Model", job.model && h("a", { href: `#/models/${job.model}` }, job.model)],
      [
        "Iterations",
        `${count(report.iterations)} on ${report.device}; ${STOPS[report.stop_reason] ?? report.stop_reason}`,
      ],
      ["Seed", String(report.provenance.seed)],
      ["Job", h("code", job.id)],
    ]),
  );
}

export async function resultView(job, signal) {
  const viewer = resultViewer(job, signal); // its tiles need not wait for the rest
  const asked = [get(v1`jobs/${job.id}/report`), get(v1`jobs/${job.id}/layers`), fileOf(job.request.measurement)];
  const [report, contents, file] = await Promise.all(asked);
  const scores = scoresOf(report).filter(({ value }) => value != null);
  const side = [
    card("Scores", figures(scores.map(({ label, text, note }) => [label, text, note]))),
    card(
      "Findings",
      report.findings.length ? findingList(report.findings) : notice("check", "Nothing calls for your attention."),
    ),
    downloadsCard(job, contents, file),
    detailsCard(job, report, file),
  ];
  const below = [spectraCard(report), contents.atoms > 0 && atomsCard(job, contents.atoms), repeatCard(job)];
  return h("div.with-side.result", viewer, h("div.stack.side", side), h("div.stack", below));
}
