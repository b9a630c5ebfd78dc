import { actionForm } from "../forms/form.js";
import { request, v1 } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { session } from "../lib/session.js";
import { brand, notice } from "../ui/blocks.js";
import { labelled } from "../ui/controls.js";

export async function signIn(key, remember) {
  if (!/^[ -~]+$/.test(key)) throw new Error(key ? "That is not a key: it holds unusual characters." : "Enter a key.");
  await request(v1`jobs`, { key, query: { limit: 1 } });
  session.start(key, remember);
}

export function signInPage() {
  const key = h("input", { type: "password", name: "key", autocomplete: "current-password", autofocus: true });
  const remember = h("input", { type: "checkbox" });
  const hint = [
    "Or open the link that ",
    h("code", "nullsight serve"),
    " prints. ",
    h("code", "nullsight keys create"),
    " makes a key.",
  ];
  const fields = [labelled("Key", key, hint), h("label.tick", remember, "Stay signed in on this computer")];
  return h(
    "div.sign-in",
    brand(),
    h(
      "div.card",
      h("h1", { tabindex: -1 }, "Sign in"),
      session.reason && notice("alert", session.reason),
      actionForm("Sign in", fields, () => signIn(key.value.trim(), remember.checked)),
    ),
    h("p.hint", "See what was measured, and what was guessed."),
  );
}
