// The frame around every page, and which page an address shows.

import { h } from "./lib/dom.js";
import { sentence } from "./lib/format.js";
import { session } from "./lib/session.js";
import { comparePage } from "./pages/compare.js";
import { jobPage } from "./pages/job.js";
import { jobsPage } from "./pages/jobs.js";
import { modelPage, modelsPage } from "./pages/models.js";
import { newPage } from "./pages/new.js";
import { operatorPage } from "./pages/operator.js";
import { newOperatorPage, operatorsPage } from "./pages/operators.js";
import { signIn, signInPage } from "./pages/sign-in.js";
import { brand, empty } from "./ui/blocks.js";
import { button, toast } from "./ui/controls.js";

const SECTIONS = { new: "Reconstruct", jobs: "Jobs", operators: "Operators", models: "Models" };
const ROUTES = [
  [/^(?:new)?$/, "new", newPage],
  [/^jobs$/, "jobs", jobsPage],
  [/^jobs\/(\w+)$/, "jobs", jobPage],
  [/^compare\/(\w+(?:,\w+)*)$/, "jobs", comparePage],
  [/^operators$/, "operators", operatorsPage],
  [/^operators\/new$/, "operators", newOperatorPage],
  [/^operator\/(.+)$/, "operators", operatorPage],
  [/^models$/, "models", modelsPage],
  [/^models\/(\w+)$/, "models", modelPage],
];

const main = h("main", { tabindex: -1 });
const links = Object.entries(SECTIONS).map(([section, label]) => h("a", { href: `#/${section}` }, label));
const bar = h(
  "header.bar",
  h("button.skip", { onclick: () => main.focus() }, "Skip to the page"),
  h("a.home", { href: "#/" }, brand()),
  h("nav", { "aria-label": "Sections" }, links),
  button("Sign out", () => session.end(), { kind: "quiet", icon: "leave" }),
);
let visit = new AbortController();

async function show() {
  if (location.hash.startsWith("#key=")) return followSignInLink();
  visit.abort();
  const { signal } = (visit = new AbortController());
  main.setAttribute("aria-busy", true);
  const content = session.key ? await open(signal) : signInPage();
  if (signal.aborted) return;
  bar.hidden = !session.key;
  main.replaceChildren(content);
  main.removeAttribute("aria-busy");
  const heading = main.querySelector("h1");
  document.title = `${heading.textContent} · nullsight`;
  scrollTo(0, 0);
  (main.querySelector("[autofocus]") ?? heading).focus({ preventScroll: true });
}

async function open(signal) {
  const [path, query] = location.hash.replace(/^#\/?/, "").split("?");
  const [pattern, section, page] = ROUTES.find(([pattern]) => pattern.test(path)) ?? [];
  for (const link of links) link.ariaCurrent = link.hash === `#/${section}` ? "page" : null;
  if (!page) return deadEnd("Not found", "The console has no page at this address.");
  try {
    const id = decodeURIComponent(pattern.exec(path)[1] ?? "");
    return await page({ id, query: new URLSearchParams(query), signal, reload: () => signal.aborted || show() });
  } catch (error) {
    if (error.status === 404) return deadEnd("Not found", error.message);
    return deadEnd("This page could not be loaded", error.message, button("Try again", show));
  }
}

function deadEnd(title, text, way = h("a.button", { href: "#/jobs" }, "Go to the jobs")) {
  return empty("alert", h("h1", { tabindex: -1 }, title), text, way);
}

async function followSignInLink() {
  const key = location.hash.slice("#key=".length);
  history.replaceState(null, "", "#/"); // out of the address bar and the back button before anything else
  try {
    await signIn(decodeURIComponent(key), false);
  } catch (error) {
    await show();
    toast(new Error(`That link did not sign you in. ${sentence(error.message)}`));
  }
}

// A file dropped beside its target would otherwise replace the page, and the form with it.
for (const name of ["dragover", "drop"]) {
  addEventListener(name, (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
}
addEventListener("hashchange", show);
session.addEventListener("change", show);
bar.hidden = true;
document.body.append(bar, main);
show();
