// Choosing files, by dropping them or from the keyboard.

import { arrange, h } from "../lib/dom.js";
import { bytes } from "../lib/format.js";
import { button } from "../ui/controls.js";
import { icon } from "../ui/icons.js";

const CONTAINER = /\.(npz|h5|hdf5?|nxs|nx5|he5|emd|ims|mat|fits?|fts|czi|csv|tsv)$/i;

/** A chosen file, with a place to name one of its arrays if it may hold several. */
function entryOf(file, onRemove) {
  const key =
    CONTAINER.test(file.name) &&
    h("input", { placeholder: "Array, if several", "aria-label": `Array in ${file.name}` });
  const remove = button(`Remove ${file.name}`, onRemove, { kind: "quiet", icon: "close", bare: true });
  return {
    file,
    element: h("li", h("span.name", file.name), h("span.hint", bytes(file.size)), key, remove),
    /** Add it to a form. The server reads the array's key from the file's name. */
    appendTo: (form, field) =>
      form.append(field, file, key && key.value.trim() ? `${file.name}:${key.value.trim()}` : file.name),
  };
}

/** `prompt` is what the target shows. `entries` are the files chosen so far. */
export function filePicker(label, prompt, { name, multiple, large, onChange } = {}) {
  const input = h("input", { type: "file", name, multiple, "aria-label": label });
  const target = h(large ? "label.drop.large" : "label.drop", input, icon("upload"), prompt);
  const list = h("ul.files");
  const picker = { element: h("div.picker", target, list), entries: [], remove };

  function set(entries) {
    picker.entries = entries;
    arrange(
      list,
      entries.map((entry) => entry.element),
    );
    onChange?.();
  }
  function remove(entry) {
    set(picker.entries.filter((other) => other !== entry));
  }
  function add(files) {
    const added = [...files].map((file) => {
      const entry = entryOf(file, () => {
        remove(entry);
        input.focus();
      });
      return entry;
    });
    if (added.length) set(multiple ? [...picker.entries, ...added] : added.slice(0, 1));
  }

  input.onchange = () => {
    add(input.files);
    input.value = ""; // or choosing the same file again would go unnoticed
  };
  target.ondragover = target.ondragleave = (event) => target.classList.toggle("over", event.type === "dragover");
  target.ondrop = (event) => {
    event.preventDefault();
    target.classList.remove("over");
    add(event.dataTransfer.files);
  };
  return picker;
}
