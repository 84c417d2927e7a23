// The tables, which sort by any column and follow the search.

import { report, shortName, wholeName } from "./data.js";
import { button, byId, element, sentence, tabs } from "./dom.js";
import { grouped, quantity } from "./format.js";
import { search, searchForName } from "./search.js";
import { hideTooltip, offerTooltip } from "./tooltip.js";

const FIRST_ROWS = 25;
const MORE_ROWS = 500;

/** @typedef {{table: import("./data.js").Table, column: number, isAscending: boolean, rows: number}} Listing */

/** @param {import("./data.js").Unit} unit */
const isWords = (unit) => unit === "name" || unit === "text";

/** @param {import("./data.js").Cell} cell */
const numberIn = (cell) =>
  typeof cell === "number" ? cell : (cell?.about ?? -1);

/**
 * @param {import("./data.js").Cell} cell
 * @param {import("./data.js").Unit} unit
 */
function cellNode(cell, unit) {
  const value = numberIn(cell);
  const node = element("td", unit);
  if (cell === null) {
    node.append("–");
  } else if (isWords(unit)) {
    const choose = () => {
      hideTooltip();
      searchForName(value);
    };
    node.append(
      unit === "name" ? button(shortName(value), choose) : shortName(value),
    );
    if (shortName(value) !== wholeName(value))
      node.dataset.whole = wholeName(value);
  } else {
    node.append((typeof cell === "number" ? "" : "~") + quantity(unit, value));
    if (unit === "percent") node.style.setProperty("--share", `${value}%`);
    if (unit === "ns" || unit === "bytes")
      node.title = `${grouped(value)} ${unit}`;
  }
  return node;
}

/** @param {Listing} listing */
function orderedRows({ table: { columns, rows }, column, isAscending }) {
  const { matches } = search;
  /** @param {import("./data.js").Cell[]} row */
  const isWanted = (row) =>
    !matches ||
    row.some((cell, at) => isWords(columns[at][1]) && matches[numberIn(cell)]);
  const wanted = rows.filter(isWanted);
  if (column < 0) return wanted;
  const alphabet = new Intl.Collator("en", { numeric: true });
  /** @type {(a: number, b: number) => number} */
  const compare = isWords(columns[column][1])
    ? (a, b) => alphabet.compare(shortName(a) ?? "", shortName(b) ?? "")
    : (a, b) => a - b;
  return wanted.sort(
    (a, b) =>
      (isAscending ? 1 : -1) *
      compare(numberIn(a[column]), numberIn(b[column])),
  );
}

/** @param {Listing} listing */
function headingRow(listing) {
  const headings = listing.table.columns.map(([title, unit], column) => {
    const sort = () => {
      listing.isAscending =
        column === listing.column
          ? !listing.isAscending
          : isWords(unit) || unit === "id";
      listing.column = column;
      list(listing);
      /** @type {HTMLElement} */ (
        byId("table").querySelector("[aria-sort] button")
      ).focus();
    };
    const heading = element(
      "th",
      isWords(unit) ? unit : "",
      button(title, sort),
    );
    if (column === listing.column)
      heading.ariaSort = listing.isAscending ? "ascending" : "descending";
    return heading;
  });
  return element("tr", "", ...headings);
}

/** @param {Listing} listing */
function list(listing) {
  const { columns, rows: all, left_out } = listing.table;
  const rows = orderedRows(listing);
  const shown = rows.slice(0, listing.rows);
  const body = shown.map((row) =>
    element("tr", "", ...row.map((cell, at) => cellNode(cell, columns[at][1]))),
  );
  const parts = [
    element("thead", "", headingRow(listing)),
    element("tbody", "", ...body),
  ];
  byId("table").replaceChildren(element("table", "", ...parts));

  const remarks = [`Rows: ${grouped(shown.length)} of ${grouped(all.length)}`];
  if (search.matches) remarks.push(`The search leaves ${grouped(rows.length)}`);
  if (left_out)
    remarks.push(`\`roctap report --json\` has ${grouped(left_out)} more`);
  if (shown.flat().some((cell) => cell && typeof cell === "object"))
    remarks.push("A ~ marks an estimate");
  const showMore = () =>
    list(Object.assign(listing, { rows: listing.rows + MORE_ROWS }));
  const more =
    shown.length < rows.length ? [button("Show more", showMore)] : [];
  byId("table-caption").replaceChildren(
    ...sentence(remarks.join(". ")),
    ...more,
  );
}

export function showTables() {
  const listings = report.tables.map((table) => ({
    table,
    column: -1,
    isAscending: false,
    rows: FIRST_ROWS,
  }));
  let current = listings[0];
  tabs(
    byId("table-tabs"),
    report.tables.map((table) => table.title),
    (position) => {
      current = listings[position];
      list(current);
    },
  );
  search.onChange.push(() => list(current));
  offerTooltip(byId("table"), ({ target }) => {
    const title = /** @type {HTMLElement} */ (target).closest("td")?.dataset
      .whole;
    return title ? { title, facts: [] } : undefined;
  });
}
