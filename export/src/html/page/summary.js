// The top of the page: what ran, the leading figures, the findings and the notes.

import { report } from "./data.js";
import { byId, element, sentence } from "./dom.js";
import { quantity } from "./format.js";

/** @param {string[]} notes */
export const noteItems = (notes) =>
  notes.map((note) => element("li", "", ...sentence(note)));

/** @param {import("./data.js").Card} card */
function cardNode({ label, value, unit, detail }) {
  const figure = element("strong", "", quantity(unit, value));
  return element(
    "div",
    "panel card",
    element("small", "", label),
    figure,
    element("small", "", detail.replace(/ us\b/, " µs")),
  );
}

/** @param {import("./data.js").Finding} finding */
function findingNode({ title, evidence, suggestion }) {
  return element(
    "div",
    "finding",
    element("h3", "", title),
    element("p", "evidence", evidence),
    element("p", "", ...sentence(suggestion)),
  );
}

export function showSummary() {
  const { title, facts, warnings, cards, verdict, findings, notes } = report;
  document.title = `${title} · roctap`;
  const answer = [
    ...(verdict ? [element("p", "verdict", verdict)] : []),
    ...findings.map(findingNode),
    ...(notes.length ? [element("ul", "notes", ...noteItems(notes))] : []),
  ];
  byId("summary").append(
    element(
      "div",
      "title",
      element("h1", "", title),
      element("span", "facts", facts.join(" · ")),
    ),
    ...warnings.map((warning) => element("p", "warning", ...sentence(warning))),
    element("div", "cards", ...cards.map(cardNode)),
    ...(answer.length ? [element("div", "panel answer", ...answer)] : []),
  );
  byId("footer").append(`Written by roctap ${report.version}`);
}
