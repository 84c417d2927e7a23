// Where each track lies, and the labels beside the canvas.

import { repaint } from "./canvas.js";
import { report, tracks } from "./data.js";
import { button, byId, element } from "./dom.js";

export const ROW_HEIGHT = 18;
/** Above a track's rows. Twice as much is below them, where the critical path runs. */
export const TRACK_MARGIN = 3;
const HEADING_HEIGHT = 26;

/**
 * @typedef {object} Strip A track, or else the heading of a process.
 * @property {import("./data.js").Track} [track]
 * @property {number | null} process
 * @property {HTMLElement} label
 * @property {number} top
 * @property {number} height It is 0 while the strip is folded away.
 */

/** @type {Strip[]} */
export const strips = [];
/** @type {Set<number | null>} */
const folded = new Set();

function layOut() {
  let top = 0;
  for (const strip of strips) {
    const { track, process, label } = strip;
    const height = track
      ? Math.max(track.rows.length, 1) * ROW_HEIGHT + 3 * TRACK_MARGIN
      : HEADING_HEIGHT;
    label.hidden = Boolean(track) && folded.has(process);
    label.style.height = `${height}px`;
    if (!track) label.ariaExpanded = String(!folded.has(process));
    Object.assign(strip, { top, height: label.hidden ? 0 : height });
    top += strip.height;
  }
  // The canvas covers only what is in sight.
  byId("tracks").style.height = `min(${top}px, 62vh - 1px)`;
  repaint();
}

/** @param {number | null} process */
export function unfold(process) {
  if (folded.delete(process)) layOut();
}

/** @param {number} process */
function headingLabel(process) {
  const label = button(report.processes[process].split(" · ")[0], () => {
    if (!folded.delete(process)) folded.add(process);
    layOut();
  });
  label.className = "label process";
  return label;
}

export function showLabels() {
  for (const track of tracks) {
    const { name, process } = track.head;
    if (process !== null && process !== strips.at(-1)?.process) {
      strips.push({ process, label: headingLabel(process), top: 0, height: 0 });
    }
    if (!track.rows.length && !track.onPath.ends.length) continue;
    const label = element(
      "div",
      process === null ? "label track on-path" : "label track",
      name,
    );
    label.title = name;
    strips.push({ track, process, label, top: 0, height: 0 });
  }
  byId("labels").append(...strips.map((strip) => strip.label));
  layOut();
}
