// The stored models, and one of them.

import { download, get, getAll, SERVER, v1 } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { bytes, count, duration, moment, number, plain, title } from "../lib/format.js";
import { methodName, modelName } from "../lib/names.js";
import { card, empty, facts, findingList, pageHead, table } from "../ui/blocks.js";
import { button, codeBlock, deleteButton } from "../ui/controls.js";
import { trainingCurves } from "../ui/curves.js";

export function modelTable(models) {
  const row = (model) => [
    h("a", { href: `#/models/${model.id}` }, modelName(model)),
    methodName(model.method),
    h("span.hint", moment(model.created_at)),
    count(model.card.steps),
    bytes(model.size),
  ];
  return table(
    "Models",
    ["Name", "Method", ["Stored", "wide"], ["Steps", "wide number"], ["Size", "number"]],
    models.map(row),
  );
}

export async function modelsPage() {
  const models = await getAll(v1`models`);
  const command = codeBlock(`nullsight train collection.json --server ${SERVER}`);
  const text = "A model learns from many measurements, with no clean images. Train one, and its curves show here";
  const content = models.length ? modelTable(models) : empty("curve", h("h2", "No models yet"), text, command);
  return h("div.page", pageHead("Models"), h("div.card.flush", content));
}

export async function modelPage({ id }) {
  const model = await get(v1`models/${id}`);
  const { architecture, recipe, measurements, operators, sigma, steps, seconds, curve, findings, versions } =
    model.card;
  const curves = trainingCurves();
  curves.draw(curve);
  const save = () => download(v1`models/${model.id}/weights`, `${modelName(model)}.safetensors`);
  const actions = [
    button("Download", save, { kind: "primary", icon: "download" }),
    deleteButton(
      "Delete this model?",
      "Only this version goes. Results that were made with it stay.",
      v1`models/${model.id}`,
      "#/models",
    ),
  ];
  const training = facts([
    [
      "Data",
      `${count(measurements)} measurements, through ${operators.length} operator${operators.length === 1 ? "" : "s"}`,
    ],
    ["Noise σ", number(sigma)],
    ["Steps", `${count(steps)} in ${duration(seconds)}`],
    ["Options", plain(recipe.options)],
    ["Versions", plain(versions)],
    ["Job", model.job && h("a", { href: `#/jobs/${model.job}` }, model.job)],
  ]);
  const network = Object.entries(architecture).filter(([, value]) => value && value.length !== 0);
  return h(
    "div.page",
    pageHead(modelName(model), {
      back: ["#/models", "Models"],
      about: [methodName(model.method), bytes(model.size), moment(model.created_at)],
      actions,
    }),
    findings.length > 0 && findingList(findings),
    curves.element,
    h(
      "div.halves",
      card("Training", training),
      card("Architecture", facts(network.map(([name, value]) => [title(name), plain(value)]))),
    ),
  );
}
