// The curl and Python lines that repeat a job. They name its files by id, and take the key from the environment.

import { SERVER } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { exactRequest } from "../lib/jobs.js";
import { card } from "../ui/blocks.js";
import { codeBlock, segmented } from "../ui/controls.js";

const isEmpty = (value) => value == null || value === false || JSON.stringify(value) === "{}";

const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;

/** JSON with spaces. With empty fields left out it is Python too, but for `true`. */
function literal(value, truth) {
  if (Array.isArray(value)) return `[${value.map((item) => literal(item, truth)).join(", ")}]`;
  if (typeof value === "object")
    return `{${pairsOf(value, truth)
      .map(([name, text]) => `${literal(name)}: ${text}`)
      .join(", ")}}`;
  return value === true ? truth : JSON.stringify(value);
}

function pairsOf(object, truth) {
  const given = Object.entries(object).filter(([, value]) => !isEmpty(value));
  return given.map(([name, value]) => [name, name === "seed" ? String(value) : literal(value, truth)]);
}

function curlLines(request) {
  const fields = pairsOf(request, "true").map(([name, text]) => `  "${name}": ${text}`);
  return [
    `curl ${quoted(`${SERVER}/v1/reconstructions`)} \\`,
    '  -H "Authorization: Bearer $NULLSIGHT_KEY" \\',
    `  -H 'Prefer: wait=600' -H 'Content-Type: application/json' -d ${quoted(`{\n${fields.join(",\n")}\n}`)}`,
  ];
}

function pythonLines(request) {
  return [
    "from nullsight import Client",
    "",
    `result = Client(${literal(SERVER)}).reconstruct(`,
    ...pairsOf(request, "True").map(([name, text]) => `    ${name}=${text},`),
    ")",
  ];
}

export function repeatCard(job) {
  // What a reader looks for comes first.
  const { measurement, operator, ...rest } = exactRequest(job);
  const request = { measurement, operator: { kind: operator.kind, ...operator }, ...rest };
  const [writers, body] = [{ Python: pythonLines, curl: curlLines }, h("div")];
  const show = (language) => fill(body, codeBlock(writers[language](request).join("\n")));
  show("Python");
  return card(
    "Repeat this job",
    h("p.hint", "Set ", h("code", "NULLSIGHT_KEY"), " first. The files are on the server for as long as this job is."),
    segmented(
      "Language",
      Object.keys(writers).map((name) => [name, name]),
      "Python",
      show,
    ).element,
    body,
  );
}
