// Everything about a finished reconstruction.

import { get, v1 } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, percent, plain, shape, title } from "../lib/format.js";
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
  const { candidates, ...parameters } = report.parameters;
  const chosen = Object.entries({ ...parameters, ...report.calibration });
  const blend = Object.entries(candidates ?? {}).filter(([, { share }]) => share > 0);
  return card(
    "How it was made",
    facts([
      ["Measurement", `${shape(file.shape)}, ${file.dtype}`],
      ["Result's axes", report.axes],
      ["Effort", job.request.effort],
      ...chosen.slice(0, 20).map(([name, value]) => [title(name), h("span.clipped", plain(value))]),
      ["Blend", blend.map(([method, { share }]) => `${method} ${percent(share)}`).join(", ")],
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
  const [report, file] = await Promise.all([get(v1`jobs/${job.id}/report`), fileOf(job.request.measurement)]);
  const scores = scoresOf(report).filter(({ value }) => value != null);
  const findings = report.findings.length
    ? findingList(report.findings)
    : notice("check", "Nothing calls for your attention.");
  const [spectra, downloads] = [spectraCard(report), card("Download", h("p.hint", "Loading…"))];
  // The server's first answer loads the writer of every format, which must not hold up the picture.
  get(v1`jobs/${job.id}/layers`).then(
    (contents) => {
      downloads.replaceWith(downloadsCard(job, contents, file));
      if (contents.atoms) spectra.after(atomsCard(job, contents.atoms));
    },
    (error) => downloads.lastChild.replaceWith(notice("alert", error.message)),
  );
  const rows = scores.map(({ label, text, note }) => [label, text, note]);
  const side = [card("Scores", figures(rows)), card("Findings", findings), downloads, detailsCard(job, report, file)];
  return h("div.with-side.result", viewer, h("div.stack.side", side), h("div.stack", spectra, repeatCard(job)));
}
