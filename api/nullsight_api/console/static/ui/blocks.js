// The pieces that pages are laid out with.

import { fill, h } from "../lib/dom.js";
import { sentence } from "../lib/format.js";
import { icon } from "./icons.js";

export const brand = () => h("span.brand", h("img", { src: "console/icon.svg", alt: "" }), "nullsight");

/** `back` is [address, label], and `about` a list of short facts. */
export function pageHead(title, { back, about = [], actions = [] } = {}) {
  return h(
    "div.page-head",
    h(
      "div",
      back && h("a.back", { href: back[0] }, icon("back"), back[1]),
      h("h1", { tabindex: -1 }, title),
      h(
        "p.about",
        about.filter(Boolean).map((fact) => h("span", fact)),
      ),
    ),
    h("div.row", actions),
  );
}

export const card = (title, ...content) => h("section.card", { "aria-label": title }, h("h2", title), content);

export const empty = (picture, heading, text, ...more) =>
  h(`div.empty.${picture}`, icon(picture), heading, h("p", sentence(text)), more);

/** `tone` is "info", "check" or "alert". */
export const notice = (tone, text) => h(`div.notice.${tone}`, icon(tone), h("p", sentence(text)));

export const findingList = (findings) =>
  h(
    "div.stack.close",
    findings.map(({ message }) => notice("info", message)),
  );

/** A place for an error, which a screen reader announces. `show(null)` clears it. */
export function errorSlot() {
  const element = h("div.error-slot", { role: "alert" });
  let shown;
  const show = (error) => {
    if (error?.message !== shown) fill(element, error && notice("alert", error.message));
    shown = error?.message;
  };
  return { element, show };
}

/** Pairs of label and value. A pair that is false, or has no value, is left out. */
export function facts(pairs) {
  const given = pairs.filter((pair) => pair && pair[1] != null && pair[1] !== "");
  return h(
    "dl.facts",
    given.map(([label, value]) => h("div", h("dt", label), h("dd", value))),
  );
}

/** Triples of label, value and a note. */
export const figures = (rows) =>
  h(
    "dl.figures",
    rows.map(([label, value, note]) => h("div", h("dt", label), h("dd", value), note && h("dd.hint", note))),
  );

/** A head is its text, or [text, class]. The class "wide" marks a column that a narrow screen does without. */
export function table(label, heads, rows) {
  const columns = heads.map((head) => [head].flat());
  const line = (tag, cells) =>
    h(
      "tr",
      cells.map((cell, index) => h(tag, { class: columns[index][1] }, cell)),
    );
  const head = h(
    "thead",
    line(
      "th",
      columns.map(([text]) => text),
    ),
  );
  return h(
    "div.table",
    h(
      "table",
      { "aria-label": label },
      head,
      h(
        "tbody",
        rows.map((row) => line("td", row)),
      ),
    ),
  );
}
