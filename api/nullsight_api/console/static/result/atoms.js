// The atoms that a dictionary method learned.

import { v1 } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { getArray } from "../lib/npy.js";
import { card, notice } from "../ui/blocks.js";
import { thumbnail } from "../ui/thumbnail.js";

const MOST = 256;

function pictures({ shape: [atoms, ...shape], values }) {
  const size = values.length / atoms;
  const picture = (_, atom) =>
    thumbnail(shape, values.subarray(atom * size, (atom + 1) * size), `Atom ${atom + 1}`, { signed: true });
  return Array.from({ length: Math.min(atoms, MOST) }, picture);
}

export function atomsCard(job, atoms) {
  const sheet = h("div.atoms");
  getArray(v1`jobs/${job.id}/atoms`).then(
    (array) =>
      array ? fill(sheet, pictures(array)) : sheet.replaceWith(notice("info", "Download these atoms to see them.")),
    (error) => sheet.replaceWith(notice("alert", error.message)),
  );
  const which = atoms > MOST ? `The first ${MOST} of ${count(atoms)}` : `The ${atoms}`;
  return card("Learned atoms", h("p.hint", `${which} patterns that were learned, each at its own contrast.`), sheet);
}
