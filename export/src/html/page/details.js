// Finds boxes of the timeline, by place or by name, and says what they are.

import {
  boxesIn,
  FLAG,
  firstWhere,
  KINDS,
  report,
  tracks,
  wholeName,
} from "./data.js";
import { duration, grouped, moment, share } from "./format.js";
import { ROW_HEIGHT, strips, TRACK_MARGIN } from "./tracks.js";
import { timeAt } from "./view.js";

/** How far from a narrow box the pointer may be. */
const REACH_PIXELS = 3;

/** @typedef {{strip: import("./tracks.js").Strip, row: import("./data.js").Row, at: number}} Box */

/**
 * @param {number} x
 * @param {number} y From the top of the first track.
 * @param {number} width
 * @returns {Box | undefined}
 */
export function boxAt(x, y, width) {
  const strip = strips.find(({ top, height }) => y >= top && y < top + height);
  const row =
    strip?.track?.rows[Math.floor((y - strip.top - TRACK_MARGIN) / ROW_HEIGHT)];
  if (!strip || !row) return undefined;
  const time = timeAt(x, width);
  const [first, last] = boxesIn(
    row,
    timeAt(x - REACH_PIXELS, width),
    timeAt(x + REACH_PIXELS, width),
  );
  /** @param {number} i */
  const distance = (i) => Math.max(row.begins[i] - time, time - row.ends[i]);
  let at = first;
  for (let i = first; i < last; i++) if (distance(i) < distance(at)) at = i;
  return first < last ? { strip, row, at } : undefined;
}

/** The critical path's own track only repeats the others. */
const isSearched = (/** @type {import("./data.js").Track} */ track) =>
  track.head.process !== null;

/**
 * How many events are sure to have these names.
 * @param {Uint8Array} matches
 */
export function countMatches(matches) {
  let count = 0;
  for (const { names } of tracks
    .filter(isSearched)
    .flatMap((track) => track.rows)) {
    for (const name of names) count += matches[name];
  }
  return count;
}

/**
 * The first with one of these names to begin after a time, or the last before it.
 * @param {Uint8Array} matches
 * @param {number} time
 * @param {boolean} isBackward
 */
export function nextMatch(matches, time, isBackward) {
  const step = isBackward ? -1 : 1;
  /** @type {Box | undefined} */
  let best;
  for (const strip of strips) {
    for (const row of strip.track && isSearched(strip.track)
      ? strip.track.rows
      : []) {
      const { begins, names } = row;
      let at = firstWhere(begins.length, (i) =>
        isBackward ? begins[i] >= time : begins[i] > time,
      );
      if (isBackward) at--;
      while (at in names && !matches[names[at]]) at += step;
      const isNearer =
        !best || step * begins[at] < step * best.row.begins[best.at];
      if (at in names && isNearer) best = { strip, row, at };
    }
  }
  return best;
}

/**
 * @param {Box} box
 * @returns {import("./tooltip.js").Details}
 */
export function describeBox({ strip, row, at }) {
  const [flags, name, begin] = [
    row.flags[at],
    wholeName(row.names[at]),
    row.begins[at],
  ];
  const length = row.ends[at] - begin;
  const isBlock = flags & FLAG.block;
  const process =
    strip.process !== null && report.processes.length > 1
      ? `, ${report.processes[strip.process]}`
      : "";
  /** @type {[string, string][]} */
  const facts = isBlock
    ? [
        [
          "Led by",
          `${name}, with at least ${share(row.named[at], row.busy[at])}`,
        ],
        [
          "Busy",
          `${duration(row.busy[at])}, ${share(row.busy[at], length)} of ${duration(length)}`,
        ],
      ]
    : [
        ["Kind", KINDS[flags & FLAG.kind]],
        ["Duration", duration(length)],
      ];
  facts.push(
    ["Begins", moment(begin, Math.min(length, begin) / 100)],
    ["Track", `${strip.track?.head.name}${process}`],
  );
  if (flags & FLAG.critical) facts.push(["Critical path", "on it"]);
  if (flags & FLAG.unfinished)
    facts.push(["Unfinished", "no end was recorded"]);
  return {
    title: isBlock ? `${grouped(row.counts[at])} short events` : name,
    facts,
  };
}
