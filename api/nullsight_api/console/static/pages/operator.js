// One stored operator: its spec, what it can teach, and its models.

import { actionForm } from "../forms/form.js";
import { get, getAll, v1 } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { count, moment, plain, shape, title } from "../lib/format.js";
import { fileOf } from "../lib/jobs.js";
import { kindName, operatorSummary } from "../lib/names.js";
import { getArray } from "../lib/npy.js";
import { card, facts, figures, findingList, notice, pageHead } from "../ui/blocks.js";
import { chips, deleteButton, labelled } from "../ui/controls.js";
import { thumbnail } from "../ui/thumbnail.js";
import { modelTable } from "./models.js";

const LARGEST_PICTURE = 2 ** 21; // values; the whole array is fetched to draw it

async function arrayFact(id) {
  const file = await fileOf(id);
  const isDrawn = [2, 3].includes(file.shape.length) && file.shape.reduce((a, b) => a * b) <= LARGEST_PICTURE;
  const array = isDrawn && (await getArray(v1`files/${id}/content`));
  return h(
    "div.stack.close",
    `${file.name} (${shape(file.shape)})`,
    array && thumbnail([1, ...array.shape], array.values, file.name),
  );
}

async function specFacts({ kind, steps = [], ...fields }, heading = "Kind") {
  const given = Object.entries(fields).filter(
    ([name, value]) => value != null && (value !== 0 || !name.endsWith("background")),
  );
  const show = async ([name, value]) => [title(name), /^file_/.test(value) ? await arrayFact(value) : plain(value)];
  const ofSteps = steps.map(({ noise, ...step }, index) => specFacts(step, `Step ${index + 1}`));
  return [
    [heading, h("strong", kindName(kind))],
    ...(await Promise.all(given.map(show))),
    ...(await Promise.all(ofSteps)).flat(),
  ];
}

function analysisView(analysis) {
  const { n, m, rank, unseen, operators, verdict, findings } = analysis;
  return [
    notice(analysis.learnable ? "check" : "alert", verdict),
    figures(
      [
        ["Signal", count(n), `values, as ${shape(analysis.shape)}`],
        ["Measurements", count(m), operators > 1 ? `by each of ${operators} operators` : "by this operator"],
        ["Rank", (analysis.rank_is_exact ? "" : "≤ ") + count(rank), "directions seen"],
        ["Unseen", count(unseen.count), unseen.space],
        ["Needed", count(analysis.necessary_m), "measurements each"],
        analysis.sufficient_m != null && ["Enough", count(analysis.sufficient_m), "measurements each"],
        ["Sparsity", count(analysis.max_sparsity), "atoms can be recovered"],
      ].filter(Boolean),
    ),
    findingList(findings.filter(({ message }) => message !== verdict)),
  ];
}

function analysisCard(operator, others) {
  const size = h("input", { name: "shape", placeholder: "Optional" });
  const dimension = h("input", { name: "dimension", placeholder: "Optional" });
  const partners = chips(
    "Together with",
    others.map(({ id, name }) => [id, name]),
  );
  const answer = h("div.stack.close");
  const analyse = async () => {
    const sizes = size.value
      .split(/[\s,x×]+/)
      .filter(Boolean)
      .join();
    const query = { shape: sizes, dimension: dimension.value.trim(), with: partners.values() };
    fill(answer);
    fill(answer, analysisView(await get(v1`operators/${operator.id}/analysis`, { query })));
  };
  analyse().catch((error) => fill(answer, notice("alert", error.message)));
  const fields = [
    h(
      "div.fields",
      labelled("Signal's shape", size, "Without channels, as in 256, 256."),
      labelled("Dimension", dimension, "Of the set of signals, if you know it."),
    ),
    others.length > 0 &&
      labelled("Together with", partners.element, "Operators that see different parts can teach what none can alone."),
  ];
  return card(
    "Analysis",
    h("p.hint", "Can a prior be learned from this operator's measurements alone?"),
    answer,
    h("hr"),
    actionForm("Analyse", fields, analyse),
  );
}

export async function operatorPage({ id: name }) {
  const [operator, operators] = await Promise.all([get(v1`operators/${name}`), getAll(v1`operators`)]);
  const [models, spec] = await Promise.all([getAll(v1`operators/${operator.id}/models`), specFacts(operator.spec)]);
  const actions = [
    h("a.button.primary", { href: `#/new?operator=${operator.id}` }, "Reconstruct with it"),
    deleteButton(
      "Delete this operator?",
      "Its jobs and models stay. Scripts and watched folders that name it will be refused.",
      v1`operators/${operator.name}`,
      "#/operators",
    ),
  ];
  return h(
    "div.page",
    pageHead(operator.name, {
      back: ["#/operators", "Operators"],
      about: [operatorSummary(operator.spec), moment(operator.created_at)],
      actions,
    }),
    h(
      "div.with-side",
      analysisCard(
        operator,
        operators.filter(({ id }) => id !== operator.id),
      ),
      card("Spec", facts(spec)),
    ),
    card(
      "Models",
      models.length ? modelTable(models) : h("p.hint", "No model has been trained through this operator."),
    ),
  );
}
