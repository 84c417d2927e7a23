// Paints the way of the critical path: a line under each track while the path
// is there, and a thinner one from track to track.

import { ink } from "./colors.js";
import { boxesIn, FLAG, KINDS } from "./data.js";
import { strips, TRACK_MARGIN } from "./tracks.js";
import { view, xOf } from "./view.js";

/** More would hide the events. */
const MAX_HOPS = 80;

/** @typedef {{begin: number, end: number, y: number, isBlock: boolean}} Stay */

/**
 * @param {import("./canvas.js").Pen} pen
 * @param {number} width
 * @param {import("./data.js").Row} steps The path's own row.
 */
export function paintPath(pen, width, steps) {
  /** @param {number} time */
  const place = (time) => Math.min(Math.max(xOf(time, width), -1e6), 1e6);
  /** @type {Stay[]} */
  const stays = [];
  let inSight = 0;
  pen.fillStyle = ink.critical;
  for (const { track, top, height } of strips) {
    if (!track) continue;
    const { begins, ends, flags } = track.onPath;
    const y = top + height - TRACK_MARGIN - 0.5;
    const [first, last] = boxesIn(
      track.onPath,
      view.begin,
      view.begin + view.span,
    );
    if (height && first < last)
      paintStays(pen, coverOf(track.onPath, first, last, width), y);
    inSight += last - first;
    // A hop may come from, or go to, a stay that is out of sight.
    const reach = inSight > MAX_HOPS ? 0 : Math.min(last + 1, ends.length);
    for (let i = Math.max(first - 1, 0); i < reach; i++) {
      stays.push({
        begin: begins[i],
        end: ends[i],
        y: height ? y : NaN,
        isBlock: Boolean(flags[i] & FLAG.block),
      });
    }
  }
  pen.globalAlpha = 1;
  if (inSight <= MAX_HOPS) paintHops(pen, place, stays, steps);
}

/**
 * By column of pixels, the share of its time for which the path is in a row.
 * @param {import("./data.js").Row} row
 * @param {number} first
 * @param {number} last
 * @param {number} width
 */
function coverOf({ begins, ends, busy }, first, last, width) {
  const cover = new Float32Array(width);
  for (let i = first; i < last; i++) {
    const left = Math.max(xOf(begins[i], width), 0);
    const right = Math.min(xOf(ends[i], width), width);
    const density = busy[i] / (ends[i] - begins[i] || 1);
    for (let x = Math.floor(left); x < right; x++) {
      cover[x] += density * (Math.min(right, x + 1) - Math.max(left, x));
    }
  }
  return cover;
}

/**
 * @param {import("./canvas.js").Pen} pen
 * @param {Float32Array} cover
 * @param {number} y
 */
function paintStays(pen, cover, y) {
  for (const [x, part] of cover.entries()) {
    pen.globalAlpha = 0.15 + 0.85 * Math.min(part, 1);
    if (part) pen.fillRect(x, y - 1.5, 1, 3);
  }
}

/**
 * @param {import("./canvas.js").Pen} pen
 * @param {(time: number) => number} place
 * @param {Stay[]} stays
 * @param {import("./data.js").Row} steps
 */
function paintHops(pen, place, stays, steps) {
  stays.sort((a, b) => a.begin - b.begin);
  pen.strokeStyle = ink.critical;
  pen.beginPath();
  for (let i = 1; i < stays.length; i++) {
    const [from, to] = [stays[i - 1], stays[i]];
    if (from.isBlock || to.isBlock || !onlyGaps(steps, from.end, to.begin))
      continue;
    if (Number.isNaN(from.y + to.y)) continue;
    pen.moveTo(place(from.end), from.y);
    pen.lineTo(place(to.begin), to.y);
  }
  pen.stroke();
}

/**
 * If not, the path was meanwhile somewhere that the timeline does not show.
 * @param {import("./data.js").Row} steps
 * @param {number} begin
 * @param {number} end
 */
function onlyGaps(steps, begin, end) {
  const [first, last] = boxesIn(steps, begin + 0.5, end - 0.5);
  return steps.flags
    .subarray(first, last)
    .every((flags) => KINDS[flags] === "Gap");
}
