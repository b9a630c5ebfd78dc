// The form of everything in a request but the data and the operator.

import { fill, h } from "../lib/dom.js";
import { title } from "../lib/format.js";
import { methodHint, methodName, modelName } from "../lib/names.js";
import { chips, labelled, segmented, select } from "../ui/controls.js";
import { elementsOf, fieldsFor, readAll } from "./fields.js";

export const methodChoices = (schema) =>
  schema.request.properties.method.enum.map((method) => [method, methodName(method)]);

/** `read` gives the request's fields, and `others` the methods to run beside it. */
export function recipeForm(schema, models) {
  const { effort: efforts } = schema.request.properties;
  const method = select(methodChoices(schema), { name: "method", onchange: show });
  const effort = segmented(
    "Effort",
    efforts.enum.map((level) => [level, title(level)]),
    efforts.default,
  );
  const others = chips("Compare with", methodChoices(schema));
  const stored = models.map((model) => [model.id, `${modelName(model)} (${model.method})`]);
  const model = select([["", "The method's own choice"], ["none", "None"], ...stored], { name: "model" });
  const common = fieldsFor(schema.request, ["seed", "peak", "force"]);
  const modelField = labelled(
    "Model",
    model,
    "Automatic, plug-and-play and the trained network take the newest that fits.",
  );
  const [hint, more, options] = [h("span"), h("div.fields"), {}];

  function show() {
    fill(hint, methodHint(method.value));
    options[method.value] ??= fieldsFor(schema.options[method.value]);
    fill(more, elementsOf(options[method.value]), modelField, elementsOf(common));
    for (const input of others.inputs) input.parentElement.hidden = input.value === method.value;
  }
  show();
  const element = [
    h("div.fields", labelled("Method", method, hint), labelled("Effort", effort.element, "More effort takes longer.")),
    labelled("Compare with", others.element, "Each runs as a job of its own, and the results show side by side."),
    h(
      "details",
      h("summary", "Options"),
      h("p.hint", "Whatever you leave empty is chosen from the measurement."),
      more,
    ),
  ];
  const read = () => ({
    method: method.value,
    effort: effort.values()[0],
    options: JSON.stringify(readAll(options[method.value])),
    model: model.value || undefined,
    ...readAll(common),
  });
  return { element, read, others: () => others.values().filter((other) => other !== method.value) };
}
