// What the page is given: the report as JSON, and the timeline's boxes as
// packed numbers. Times are nanoseconds from the first of them.

/**
 * @typedef {"name" | "text" | "id" | "count" | "ns" | "bytes" | "percent" | "watts" | "celsius"} Unit
 * @typedef {number | null | {about: number}} Cell A name or a text is its id.
 * @typedef {{title: string, columns: [string, Unit][], rows: Cell[][], left_out: number}} Table
 * @typedef {{label: string, value: number, unit: Unit, detail: string}} Card
 * @typedef {{title: string, evidence: string, suggestion: string}} Finding
 * @typedef {{gpu: number | null, process: string, points: [number, number][], grain_ns: number}} Line
 * @typedef {{title: string, unit: Unit, lines: Line[], left_out: number}} Plot
 * @typedef {{name: string, process: number | null, is_gpu: boolean, rows: number}} TrackHead
 *
 * @typedef {object} Graph
 * @property {string} title
 * @property {string} caption
 * @property {Unit} unit
 * @property {number} total
 * @property {[number, number, number, number][]} boxes Depth, name, kind and weight, parents first.
 * @property {number} left_out
 *
 * @typedef {object} Report
 * @property {string} version
 * @property {string} title
 * @property {string[]} facts
 * @property {string[]} warnings
 * @property {Card[]} cards
 * @property {string | null} verdict
 * @property {Finding[]} findings
 * @property {string[]} notes
 * @property {string[]} timeline_notes
 * @property {{whole: string[], short: string[]}} names
 * @property {Table[]} tables
 * @property {Graph[]} graphs
 * @property {Plot[]} plots
 * @property {number} length_ns
 * @property {string[]} processes
 * @property {TrackHead[]} tracks The critical path's own has no process.
 *
 * @typedef {object} Row Boxes in order, of which none overlap.
 * @property {Uint8Array} flags With the kind in the lowest bits.
 * @property {Uint32Array} names
 * @property {Float64Array} begins
 * @property {Float64Array} ends
 * @property {Float64Array} counts How many events each stands for.
 * @property {Float64Array} busy Their time.
 * @property {Float64Array} named How much of that is sure to be the name's.
 *
 * @typedef {{head: TrackHead, rows: Row[], onPath: Row}} Track
 */

export const KINDS = [
  "Kernel",
  "Copy",
  "API call",
  "Communication",
  "Range",
  "Function",
  "Sampled",
  "CPU work",
  "Gap",
];
export const FLAG = {
  kind: 0x0f,
  block: 0x10,
  unfinished: 0x20,
  critical: 0x40,
};

/** @param {string} id */
const embedded = (id) => document.getElementById(id)?.textContent ?? "";

/** @type {Report} */
export const report = JSON.parse(embedded("report"));

/** @param {number} id */
export const wholeName = (id) => report.names.whole[id];

/** @param {number} id */
export const shortName = (id) => report.names.short[id] || wholeName(id);

/**
 * Gives a function that reads the next number: seven bits a byte, lowest first.
 * @param {string} bytes
 */
function numberReader(bytes) {
  let at = 0;
  return () => {
    let byte = bytes.charCodeAt(at++);
    let number = byte & 0x7f;
    for (let scale = 0x80; byte >= 0x80; scale *= 0x80) {
      byte = bytes.charCodeAt(at++);
      number += (byte & 0x7f) * scale;
    }
    return number;
  };
}

/**
 * @param {() => number} next
 * @returns {Row}
 */
function readRow(next) {
  const length = next();
  const [flags, names] = [new Uint8Array(length), new Uint32Array(length)];
  const [begins, ends, counts, busy, named] = Array.from(
    { length: 5 },
    () => new Float64Array(length),
  );
  for (let i = 0, time = 0; i < length; i++) {
    flags[i] = next();
    names[i] = next();
    begins[i] = time + next();
    time = begins[i] + next();
    ends[i] = time;
    const isBlock = flags[i] & FLAG.block;
    counts[i] = isBlock ? next() : 1;
    busy[i] = isBlock ? next() : time - begins[i];
    named[i] = isBlock ? next() : busy[i];
  }
  return { flags, names, begins, ends, counts, busy, named };
}

const nextNumber = numberReader(atob(embedded("events")));

/** Shorter events may be in blocks. With 0, every event has its own box. */
export const grain = nextNumber();

/** @type {Track[]} */
export const tracks = report.tracks.map((head) => ({
  head,
  rows: Array.from({ length: head.rows }, () => readRow(nextNumber)),
  onPath: readRow(nextNumber),
}));

/**
 * The first position in an ordered list for which `isPast` holds.
 * @param {number} length
 * @param {(at: number) => boolean} isPast
 */
export function firstWhere(length, isPast) {
  let [low, high] = [0, length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (isPast(middle)) high = middle;
    else low = middle + 1;
  }
  return low;
}

/**
 * The first of a row's boxes that touch a stretch of time, and the one after the last.
 * @param {Row} row
 * @param {number} begin
 * @param {number} end
 */
export function boxesIn({ begins, ends }, begin, end) {
  return [
    firstWhere(ends.length, (i) => ends[i] >= begin),
    firstWhere(ends.length, (i) => begins[i] > end),
  ];
}
