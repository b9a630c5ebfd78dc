// Submitting a reconstruction.

import { fieldsFor } from "../forms/fields.js";
import { filePicker } from "../forms/files.js";
import { actionForm } from "../forms/form.js";
import { operatorForm } from "../forms/operator.js";
import { recipeForm } from "../forms/recipe.js";
import { loadSchema } from "../forms/schema.js";
import { getAll, post, v1 } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { percent, sentence } from "../lib/format.js";
import { runWith } from "../lib/jobs.js";
import { methodName, operatorSummary } from "../lib/names.js";
import { card, pageHead } from "../ui/blocks.js";
import { labelled, segmented, select, toast } from "../ui/controls.js";

const FORMATS = "TIFF, PNG, NumPy, HDF5, MATLAB, FITS, MRC, NIfTI, DICOM, CZI, ND2 or CSV";

/** `read` gives the request's `operator`: a stored one's id, or a spec as JSON. */
function operatorChoice(schema, operators, wanted) {
  const described = operatorForm(schema.kinds);
  const list = select(
    operators.map(({ id, name, spec }) => [id, `${name} (${operatorSummary(spec)})`]),
    { name: "operator" },
  );
  const stored = labelled("Stored operator", list);
  const body = h("div");
  const show = (source) => fill(body, source === "stored" ? stored : described.element);
  const isWanted = operators.some(({ id }) => id === wanted);
  const source = segmented(
    "Operator",
    [
      ["describe", "Describe it"],
      ["stored", "Choose a stored one"],
    ],
    isWanted ? "stored" : "describe",
    show,
  );
  if (isWanted) list.value = wanted;
  show(source.values()[0]);
  return {
    element: [operators.length > 0 && source.element, body],
    read: (form) => (stored.isConnected ? list.value : JSON.stringify(described.read(form))),
  };
}

export async function newPage({ query, signal }) {
  const [schema, operators, models] = await Promise.all([loadSchema(), getAll(v1`operators`), getAll(v1`models`)]);
  const prompt = [h("strong", "Drop files here, or choose them"), h("span.hint", FORMATS)];
  const measurements = filePicker("Measurement", prompt, { name: "measurement", multiple: true, large: true });
  const reference = filePicker("Reference", "Choose a file", { name: "reference" });
  const { axes } = fieldsFor(schema.request, ["axes"]);
  const operator = operatorChoice(schema, operators, query.get("operator"));
  const recipe = recipeForm(schema, models);

  async function submit(entry, say) {
    const form = new FormData();
    const fields = { operator: operator.read(form), axes: axes.read()?.toUpperCase(), ...recipe.read() };
    for (const [name, value] of Object.entries(fields)) if (value !== undefined) form.append(name, value);
    entry.appendTo(form, "measurement");
    reference.entries[0]?.appendTo(form, "reference");
    const onProgress = (share) =>
      say(share < 1 ? `Uploading ${entry.file.name}: ${percent(share)}` : `Checking ${entry.file.name}`);
    const jobs = [await post(v1`reconstructions`, form, onProgress)];
    measurements.remove(entry); // so that a later file's refusal does not get this one sent twice
    for (const method of recipe.others()) {
      const refuse = (error) => toast(new Error(`${methodName(method)} was not run. ${sentence(error.message)}`));
      await runWith(jobs[0], method).then((job) => jobs.push(job), refuse);
    }
    return jobs.map((job) => job.id);
  }

  async function submitAll(say) {
    const { entries } = measurements;
    if (!entries.length) throw new Error("measurement: choose a file first");
    if (entries.length > 1 && reference.entries.length)
      throw new Error("reference: goes with one measurement, and there are several");
    let ids;
    for (const [index, entry] of entries.entries()) {
      ids = await submit(entry, say).catch((error) => {
        if (entries.length > 1) error.message += ` (in ${entry.file.name}; the ${index} before it are queued)`;
        throw error;
      });
    }
    if (!signal.aborted)
      location.hash = entries.length > 1 ? "#/jobs" : `#/${ids.length > 1 ? "compare" : "jobs"}/${ids}`;
  }

  const extras = h(
    "div.fields",
    labelled("Reference", reference.element, "A clean image, if you have one. It is used for scores alone."),
    axes.element,
  );
  const steps = [
    card("Measurement", measurements.element, h("details", h("summary", "Reference and axes"), extras)),
    card("Operator", h("p.hint", "What the instrument did to the signal."), operator.element),
    card("Method", recipe.element),
  ];
  const about = ["Give a measurement and say how it was made. There is nothing to tune."];
  return h(
    "div.page.slim",
    pageHead("Reconstruct", { about }),
    actionForm("Run", h("div.stack.numbered", steps), submitAll),
  );
}
