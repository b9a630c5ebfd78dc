// Buttons, choices and questions.

import { remove } from "../lib/api.js";
import { h, uniqueId } from "../lib/dom.js";
import { notice } from "./blocks.js";
import { icon } from "./icons.js";

const TOAST_MILLISECONDS = 12_000;

export function toast(error) {
  document.querySelector(".toast")?.remove();
  const close = button("Dismiss", () => element.remove(), { kind: "quiet", icon: "close", bare: true });
  const element = h("div.toast", { role: "alert" }, notice("alert", error.message), close);
  document.body.append(element);
  setTimeout(() => element.remove(), TOAST_MILLISECONDS);
}

/** Run `task` unless the element's last one is still running. `disabled` would take the keyboard's focus away. */
export async function whileBusy(element, task, report = toast) {
  if (element.ariaDisabled) return;
  try {
    const work = task();
    if (work instanceof Promise) {
      element.ariaDisabled = true;
      await work;
    }
  } catch (error) {
    report(error);
  } finally {
    element.ariaDisabled = null;
  }
}

/** With `bare`, only the icon shows. An error of `task` is shown to the user. */
export function button(label, task, { kind = "plain", icon: picture, bare } = {}) {
  const naming = bare && { "aria-label": label, title: label };
  const element = h(
    `button.button.${kind}`,
    { type: "button", ...naming },
    picture && icon(picture),
    !bare && h("span", label),
  );
  element.classList.toggle("bare", Boolean(bare));
  element.onclick = () => whileBusy(element, task);
  return element;
}

/** Ask first, then delete `path` and go to the page `onward`. */
export function deleteButton(question, consequence, path, onward) {
  const ask = () =>
    new Promise((resolve) => {
      const answer = (label, kind) => button(label, () => dialog.close(label), { kind });
      const answers = h("div.row.end", answer("Keep", "plain"), answer("Delete", "danger"));
      const dialog = h("dialog", { "aria-label": question }, h("h2", question), h("p", consequence), answers);
      dialog.onclose = () => {
        dialog.remove();
        resolve(dialog.returnValue === "Delete");
      };
      document.querySelector("main").append(dialog);
      dialog.showModal();
    });
  const erase = async () => {
    if (!(await ask())) return;
    await remove(path);
    location.hash = onward;
  };
  return button("Delete", erase, { icon: "trash" });
}

/** `options` are pairs of value and text. */
export function select(options, attributes = {}) {
  return h(
    "select",
    attributes,
    options.map(([value, text]) => h("option", { value }, text)),
  );
}

function choices(kind, type, label, options, chosen, onChange) {
  const name = uniqueId();
  const inputs = options.map(([value]) => h("input", { type, name, value, checked: value === chosen }));
  const attributes = { role: type === "radio" ? "radiogroup" : "group", "aria-label": label };
  const element = h(
    `div.${kind}`,
    attributes,
    inputs.map((input, index) => h("label", input, h("span", options[index][1]))),
  );
  element.onchange = (event) => onChange?.(event.target.value);
  return { element, inputs, values: () => inputs.filter((input) => input.checked).map((input) => input.value) };
}

/** One of a few. They are radio buttons, so the arrow keys work. */
export const segmented = (label, options, chosen, onChange) =>
  choices("segmented", "radio", label, options, chosen, onChange);

/** Any of a few. */
export const chips = (label, options) => choices("chips", "checkbox", label, options);

/** A control under its label, with a hint that a screen reader reads with it. */
export function labelled(label, control, hint) {
  const input = control.matches("input, select")
    ? control
    : control.matches("[role]")
      ? null
      : control.querySelector("input");
  const note = hint && h("p.hint", { id: uniqueId() }, hint);
  if (input) input.id = uniqueId();
  if (note) (input ?? control).setAttribute("aria-describedby", note.id);
  return h("div.field", input ? h("label", { for: input.id }, label) : h("span.label", label), control, note);
}

export function codeBlock(text) {
  const code = h("code", text);
  const copy = async () => {
    getSelection().selectAllChildren(code);
    // The clipboard's own interface is missing on a plain http:// address.
    await (navigator.clipboard?.writeText(text) ?? document.execCommand("copy"));
  };
  return h("div.code", h("pre", { tabindex: 0 }, code), button("Copy", copy, { icon: "copy", bare: true }));
}
