import { download, v1 } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { card } from "../ui/blocks.js";
import { button, labelled, select } from "../ui/controls.js";

// Each part's label, and the word that its file's name ends in.
const PARTS = {
  full: ["Reconstruction", "reconstructed"],
  range: ["Measured part", "measured"],
  kernel: ["Guessed part", "guessed"],
};

const stemOf = (name) =>
  name
    .replace(/(\.ome)?\.\w+(\.gz)?(:.*)?$/, "")
    .replace(/[^\p{L}\p{N}._+ -]/gu, "_")
    .slice(0, 100) || "result";

export function downloadsCard(job, { formats, atoms }, file) {
  const part = select(Object.entries(PARTS).map(([name, [label]]) => [name, label]));
  const format = select(formats.map((name) => [name, `.${name}`]));
  if (formats.includes("tiff") && !/\.np[yz]/i.test(file.name)) format.value = "tiff";
  const save = (route, ending, query) => download(v1`jobs/${job.id}/${route}`, `${stemOf(file.name)}-${ending}`, query);
  const saveImage = () =>
    save("result", `${PARTS[part.value][1]}.${format.value}`, { format: format.value, part: part.value });
  const extra = (label, route, ending) => button(label, () => save(route, ending), { kind: "quiet", icon: "download" });
  return card(
    "Download",
    h("div.pair", labelled("Image", part), labelled("Format", format)),
    button("Download", saveImage, { kind: "primary", icon: "download" }),
    h(
      "div.row.tight",
      extra("Report", "report", "report.json"),
      extra("Figure", "figure.png", "figure.png"),
      atoms > 0 && extra("Atoms", "atoms", "atoms.npy"),
    ),
  );
}
