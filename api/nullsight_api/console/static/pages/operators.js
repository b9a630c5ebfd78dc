// The stored operators, and storing another.

import { actionForm } from "../forms/form.js";
import { operatorForm } from "../forms/operator.js";
import { loadSchema } from "../forms/schema.js";
import { getAll, post, v1 } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { moment, percent } from "../lib/format.js";
import { operatorSummary } from "../lib/names.js";
import { card, empty, pageHead, table } from "../ui/blocks.js";
import { labelled } from "../ui/controls.js";

const addressOf = ({ name }) => `#/operator/${encodeURIComponent(name)}`;

export async function operatorsPage() {
  const operators = await getAll(v1`operators`);
  const add = () => h("a.button.primary", { href: "#/operators/new" }, "New operator");
  const row = (operator) => [
    h("a", { href: addressOf(operator) }, operator.name),
    operatorSummary(operator.spec),
    h("span.hint", moment(operator.created_at)),
    h("a.button", { href: `#/new?operator=${operator.id}`, "aria-label": `Use ${operator.name}` }, "Use"),
  ];
  const content = operators.length
    ? table("Operators", ["Name", "Kind", ["Stored", "wide"], ["", "number"]], operators.map(row))
    : empty(
        "lens",
        h("h2", "No operators yet"),
        "Describe an instrument once, and every job and watched folder can name it",
        add(),
      );
  return h("div.page", pageHead("Operators", { actions: add() }), h("div.card.flush", content));
}

export async function newOperatorPage({ signal }) {
  const spec = operatorForm((await loadSchema()).kinds, { kind: "blur" });
  const name = h("input", { name: "name", placeholder: "scope-60x", autocomplete: "off" });
  const store = async (say) => {
    if (!name.value.trim()) throw new Error("name: give the operator one");
    const form = new FormData();
    form.append("name", name.value.trim());
    form.append("spec", JSON.stringify(spec.read(form)));
    const operator = await post(v1`operators`, form, (share) => say(`Uploading: ${percent(share)}`));
    if (!signal.aborted) location.hash = addressOf(operator);
  };
  const fields = card(
    "Instrument",
    labelled("Name", name, "What jobs and watched folders will call it."),
    spec.element,
  );
  return h(
    "div.page.slim",
    pageHead("New operator", { back: ["#/operators", "Operators"] }),
    actionForm("Store", fields, store),
  );
}
