// The form of an operator's spec.

import { arrange, fill, h } from "../lib/dom.js";
import { kindName } from "../lib/names.js";
import { button, labelled, select } from "../ui/controls.js";
import { elementsOf, fieldsFor, hintOf, readAll } from "./fields.js";
import { kindsOf } from "./schema.js";

const OF_THE_WHOLE = ["noise", "background"]; // a chain has them, and its steps do not
const SELDOM = /^(noise|background|kernel_.*|pixel_size|coil_axis)$/;

function kindForm(schema, isStep) {
  const names = Object.keys(schema.properties).filter(
    (name) => !["kind", "steps"].includes(name) && !(isStep && OF_THE_WHOLE.includes(name)),
  );
  const isRequired = (name) => Number(schema.required?.includes(name) ?? false);
  const usual = fieldsFor(
    schema,
    names.filter((name) => !SELDOM.test(name)).sort((a, b) => isRequired(b) - isRequired(a)),
  );
  const seldom = fieldsFor(
    schema,
    names.filter((name) => SELDOM.test(name)),
  );
  const steps = schema.properties.steps && { steps: stepsField(schema.properties.steps) };
  const element = [
    steps?.steps.element,
    h("div.fields", elementsOf(usual)),
    elementsOf(seldom).length > 0 &&
      h(
        "details",
        h("summary", isStep ? "Calibration" : "Noise and calibration"),
        !isStep && h("p.hint", "The noise level is estimated from the measurement, unless you give it here."),
        h("div.fields", elementsOf(seldom)),
      ),
  ];
  return { element, read: (form) => readAll({ ...steps, ...usual, ...seldom }, form) };
}

function stepsField(schema) {
  const list = h("ol.steps");
  let steps = [];
  const set = (next) => {
    steps = next;
    arrange(
      list,
      steps.map((step) => step.element),
    );
    adder.hidden = steps.length >= schema.maxItems;
  };
  const add = (kind) => {
    const { element, read } = operatorForm(kindsOf(schema.items), { isStep: true, kind });
    const drop = () => {
      set(steps.filter((other) => other !== step));
      adder.focus();
    };
    const step = {
      element: h("li", element, button("Remove this step", drop, { kind: "quiet", icon: "close", bare: true })),
      read,
    };
    set([...steps, step]);
    return element.querySelector("select");
  };
  const adder = button("Add a step", () => add().focus(), { icon: "plus" });
  ["blur", "mask"].forEach(add);
  return { element: h("div.stack.close", list, h("div", adder)), read: (form) => steps.map((step) => step.read(form)) };
}

/** A field whose value is a spec. What was typed for one kind is kept while another is looked at. */
export function operatorForm(kinds, { isStep, kind = "identity" } = {}) {
  const chooser = select(
    Object.keys(kinds).map((name) => [name, kindName(name)]),
    { onchange: show },
  );
  const [hint, body, forms] = [h("span"), h("div.stack.close"), {}];
  function show() {
    const schema = kinds[chooser.value];
    fill(hint, hintOf(schema));
    fill(body, (forms[chooser.value] ??= kindForm(schema, isStep)).element);
  }
  chooser.value = kind;
  show();
  return {
    element: h("div.stack.close", labelled(isStep ? "Step" : "Kind", chooser, hint), body),
    read: (form) => ({ kind: chooser.value, ...forms[chooser.value].read(form) }),
  };
}
