// A form that sends itself once at a time, and keeps what was typed when it is refused.

import { h } from "../lib/dom.js";
import { errorSlot } from "../ui/blocks.js";
import { whileBusy } from "../ui/controls.js";

/** The server starts a message with the path of the field at fault, as in "operator.blur.sigma.0: …". */
function fieldAtFault(form, message) {
  const path = /^([\w.]+):/.exec(message)?.[1].split(".") ?? [];
  const named = [...form.elements].filter(({ name }) => name.split(".").every((part) => path.includes(part)));
  const nested = named.filter(({ name }) => name.includes("."));
  const found = nested.length ? nested : named;
  return found.length === 1 ? found[0] : null; // the steps of a chain share their names
}

/** `send` is given a function that shows how far it has come. */
export function actionForm(label, content, send) {
  const [problem, status] = [errorSlot(), h("span.hint", { role: "status" })];
  const submit = h("button.button.primary", label);
  const form = h("form.stack", { novalidate: true }, content, problem.element, h("div.row", submit, status));
  const refuse = (error) => {
    problem.show(error);
    const field = fieldAtFault(form, error.message);
    if (field) {
      field.ariaInvalid = true;
      field.closest("details")?.setAttribute("open", "");
      field.focus({ preventScroll: true });
    }
    problem.element.scrollIntoView({ block: "nearest" });
  };
  const attempt = async () => {
    problem.show(null);
    for (const field of form.querySelectorAll("[aria-invalid]")) field.ariaInvalid = null;
    await send((text) => (status.textContent = text)).finally(() => (status.textContent = ""));
  };
  form.onsubmit = (event) => {
    event.preventDefault();
    whileBusy(submit, attempt, refuse);
  };
  return form;
}
