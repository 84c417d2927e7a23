// The stretch of time that the timeline and the plots show.

import { repaint } from "./canvas.js";
import { report } from "./data.js";

const LEAST_SPAN = 50;
export const runLength = Math.max(report.length_ns, LEAST_SPAN);

export const view = {
  begin: 0,
  span: runLength,
  /**
   * The stretch that the reader is dragging over.
   * @type {[number, number] | undefined}
   */
  brush: undefined,
};

/**
 * Comes as near to that stretch as the run allows.
 * @param {number} begin
 * @param {number} span
 */
export function show(begin, span) {
  view.span = Math.min(Math.max(span, LEAST_SPAN), runLength);
  view.begin = Math.min(Math.max(begin, 0), runLength - view.span);
  repaint();
}

export const showAll = () => show(0, runLength);

/**
 * Shows an event, with `margin` times its length on either side.
 * @param {number} begin
 * @param {number} end
 * @param {number} margin
 */
export function fit(begin, end, margin) {
  const span = Math.max((end - begin) * (1 + 2 * margin), LEAST_SPAN);
  show((begin + end - span) / 2, span);
}

/**
 * @param {number} factor Below 1 it zooms in.
 * @param {number} anchor The place that stays, from 0 at the left to 1.
 */
export function zoom(factor, anchor = 0.5) {
  const span = Math.max(view.span * factor, LEAST_SPAN);
  show(view.begin + (view.span - span) * anchor, span);
}

/** @param {number} widths */
export const pan = (widths) => show(view.begin + view.span * widths, view.span);

/**
 * @param {number} time
 * @param {number} width
 */
export const xOf = (time, width) => ((time - view.begin) / view.span) * width;

/**
 * @param {number} x
 * @param {number} width
 */
export const timeAt = (x, width) => view.begin + (x / width) * view.span;
