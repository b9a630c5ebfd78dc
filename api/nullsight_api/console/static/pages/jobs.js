// The live list of jobs.

import { get, v1, withQuery } from "../lib/api.js";
import { arrange, fill, h } from "../lib/dom.js";
import { moment, sentence, title } from "../lib/format.js";
import { cancel, hasEnded, isTraining, nameOf, timeTaken } from "../lib/jobs.js";
import { methodName, operatorSummary } from "../lib/names.js";
import { poll } from "../lib/poll.js";
import { empty, errorSlot, pageHead, table } from "../ui/blocks.js";
import { button, segmented } from "../ui/controls.js";
import { badge, preview, progressBar } from "../ui/progress.js";

const PAGE = 25;
const STATUSES = ["queued", "running", "succeeded", "failed", "cancelled"];
const HEADS = [["", "pick"], "Name", "Status", ["Submitted", "wide"], ["Time", "wide number"], ["", "number"]];

function jobRow(job, name, onPick) {
  const [picture, progress, status, time] = [preview(job), progressBar(), h("td.status"), h("td.wide.number")];
  const link = h("a", { href: `#/jobs/${job.id}` }, name);
  const what = `${methodName(job.request.method)} · ${isTraining(job) ? "Training" : operatorSummary(job.request.operator)}`;
  const pick = h("input", { type: "checkbox", "aria-label": `Compare ${name}, ${what}`, onchange: onPick });
  const stop = button("Cancel", async () => update(await cancel(job)));
  const element = h(
    "tr",
    h("td.pick", pick),
    h("td", h("div.job", picture.element, h("div", link, h("p.hint", what)))),
    status,
    h("td.wide.hint", moment(job.created_at)),
    time,
    h("td.number", stop),
  );
  function update(now) {
    if (status.dataset.status !== now.status) {
      const detail = now.error
        ? h("p.hint.clipped", sentence(now.error.message))
        : now.status === "running" && progress.element;
      fill(status, badge(now.status), detail).dataset.status = now.status;
    }
    if (hasEnded(now) && document.activeElement === stop) link.focus();
    stop.hidden = hasEnded(now);
    pick.hidden = isTraining(now) || ["failed", "cancelled"].includes(now.status);
    time.textContent = timeTaken(now);
    progress.update(now);
    picture.update(now);
  }
  return { element, update, isPicked: () => pick.checked && !pick.hidden };
}

export function jobsPage({ query, signal }) {
  const cursor = query.get("cursor");
  const status = query.get("status") ?? "";
  const address = (place) => withQuery("#/jobs", { status, ...place });
  const choices = [["", "All"], ...STATUSES.map((name) => [name, title(name)])];
  const filter = segmented("Status", choices, status, (chosen) => (location.hash = address({ status: chosen })));
  // The page is made anew for each filter, and the arrow keys must be able to go on.
  if (document.activeElement.closest("[aria-label=Status]"))
    filter.inputs.find((input) => input.checked).autofocus = true;

  const start = () => h("a.button.primary", { href: "#/new" }, "New reconstruction");
  const nothing =
    status || cursor
      ? empty("image", h("h2", "Nothing here"), `There are no ${cursor ? "older " : ""}${status} jobs`)
      : empty(
          "image",
          h("h2", "No jobs yet"),
          "Jobs show here as they run, whether they come from this console, a script or a watched folder",
          start(),
        );
  const [list, body, problem] = [table("Jobs", HEADS, []), h("div.card.flush", { hidden: true }), errorSlot()];
  const older = h("a.button", { hidden: true }, "Older");
  const compare = h("a.button", { hidden: true });
  let rows = new Map();

  function offerComparison() {
    const picked = [...rows].filter(([, row]) => row.isPicked()).map(([id]) => id);
    Object.assign(compare, {
      hidden: !picked.length,
      href: `#/compare/${picked.reverse()}`,
      textContent: `Compare ${picked.length}`,
    });
  }
  async function refresh() {
    const { items, next } = await get(v1`jobs`, { query: { limit: PAGE, status, cursor }, signal });
    const rowOf = async (job) => [job.id, rows.get(job.id) ?? jobRow(job, await nameOf(job), offerComparison)];
    rows = new Map(await Promise.all(items.map(rowOf)));
    for (const job of items) rows.get(job.id).update(job);
    arrange(
      list.querySelector("tbody"),
      [...rows.values()].map((row) => row.element),
    );
    arrange(body, [items.length ? list : nothing]);
    body.hidden = false;
    Object.assign(older, { hidden: next == null, href: address({ cursor: next }) });
    offerComparison();
    return items.every(hasEnded) ? 2000 : 700;
  }
  poll(signal, refresh, problem.show);
  const paging = h("div.row.end", cursor && h("a.button", { href: address({}) }, "Newest"), older);
  return h(
    "div.page",
    pageHead("Jobs", { actions: [compare, start()] }),
    filter.element,
    problem.element,
    body,
    paging,
  );
}
