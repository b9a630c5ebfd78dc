// A control for each property of a JSON schema.
// A field is { element, read(form) }. `read` gives undefined for a field left empty, and adds its files to the form.

import { h, uniqueId } from "../lib/dom.js";
import { title } from "../lib/format.js";
import { labelled, select } from "../ui/controls.js";
import { filePicker } from "./files.js";
import { parseValue } from "./parse.js";
import { variantsOf } from "./schema.js";

export const hintOf = (schema) => schema.description?.replaceAll("`", "");

function fieldFor(name, schema, required) {
  const variants = variantsOf(schema);
  const object = variants.find((variant) => variant.properties);
  if (object) return objectField(name, object);
  const make = variants.every((variant) => variant.enum)
    ? choiceControl
    : variants.some(({ items }) => items && !items.type)
      ? arrayControl
      : textControl;
  const { element, read } = make(name, schema, variants, required);
  return { element: labelled(title(name.replace(".", " ")), element, hintOf(schema)), read };
}

/** Fields by name as one. `read` gives an object of those that are filled in. */
export function readAll(fields, form) {
  const values = Object.entries(fields).map(([name, field]) => [name, field.read(form)]);
  return Object.fromEntries(values.filter(([, value]) => value !== undefined));
}

export const elementsOf = (fields) => Object.values(fields).map((field) => field.element);

export function fieldsFor(schema, names = Object.keys(schema.properties ?? {})) {
  const make = (name) => fieldFor(name, schema.properties[name], schema.required?.includes(name));
  return Object.fromEntries(names.map((name) => [name, make(name)]));
}

function objectField(path, schema) {
  const make = ([name, property]) => [name, fieldFor(`${path}.${name}`, property)];
  const fields = Object.fromEntries(Object.entries(schema.properties).map(make));
  const read = (form) => {
    const value = readAll(fields, form);
    return Object.keys(value).length ? value : undefined;
  };
  return { element: elementsOf(fields), read };
}

function choiceControl(name, schema, variants) {
  const words = variants.flatMap((variant) => variant.enum).map((word) => [word, title(word)]);
  const element = select(schema.default == null ? [["", "Automatic"], ...words] : words, { name });
  element.value = schema.default ?? "";
  return { element, read: () => (element.value === (schema.default ?? "") ? undefined : element.value) };
}

function textControl(name, schema, variants, required) {
  if (schema.type === "boolean") {
    const element = h("input", { type: "checkbox", name });
    return { element, read: () => element.checked || undefined };
  }
  const words = variants.flatMap((variant) => variant.enum ?? variant.const ?? []);
  const types = variants.map((variant) => variant.items?.type ?? variant.type);
  const manner = { list: variants.some((variant) => variant.items), whole: types.includes("integer") };
  const isText = types.every((type) => type === "string");
  const suggestions =
    words.length > 0 &&
    h(
      "datalist",
      { id: uniqueId() },
      words.map((value) => h("option", { value })),
    );
  const placeholder = required ? "Required" : (schema.default ?? "Optional");
  const input = h("input", { name, placeholder, list: suggestions.id, autocomplete: "off", spellcheck: "false" });
  const read = () => {
    const text = input.value.trim();
    return !text ? undefined : isText ? text : parseValue(name, text, manner);
  };
  return { element: h("div", input, suggestions), input, read };
}

function arrayControl(name, schema, variants, required) {
  const typed = textControl(name, schema, variants, required);
  typed.input.placeholder = "Numbers, or a file";
  const onChange = () => (typed.input.disabled = picker.entries.length > 0);
  const picker = filePicker(`${title(name)} file`, "File", { onChange });
  const read = (form) => {
    if (!picker.entries.length) {
      const value = typed.read();
      return typeof value === "number" ? [value] : value;
    }
    const part = `${name}-${uniqueId()}`; // two files may share a name
    picker.entries[0].appendTo(form, part);
    return part;
  };
  return { element: h("div.array", typed.element, picker.element), read };
}
