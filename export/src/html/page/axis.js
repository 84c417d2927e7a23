// The time axis, and what every canvas that follows it shares.

import { keepPainted } from "./canvas.js";
import { ink } from "./colors.js";
import { byId } from "./dom.js";
import { duration, moment } from "./format.js";
import { runLength, view, xOf } from "./view.js";

const TICK_PIXELS = 110;

/**
 * Round times across the view, and the step between them.
 * @param {number} width
 */
function ticks(width) {
  const least = Math.max((view.span * TICK_PIXELS) / width, 1);
  const power = 10 ** Math.floor(Math.log10(least));
  const step = power * ([1, 2, 5].find((it) => it * power >= least) ?? 10);
  const first = Math.ceil(view.begin / step);
  const length = Math.floor((view.begin + view.span) / step) - first + 1;
  return { step, times: Array.from({ length }, (_, i) => (first + i) * step) };
}

/**
 * The lines under the ticks, and the stretch that is being chosen.
 * @param {import("./canvas.js").Pen} pen
 * @param {number} width
 * @param {number} height
 */
export function paintGrid(pen, width, height) {
  pen.fillStyle = ink.grid;
  for (const time of ticks(width).times)
    pen.fillRect(Math.round(xOf(time, width)), 0, 1, height);
  if (!view.brush) return;
  const [from, to] = view.brush.map((time) => xOf(time, width));
  Object.assign(pen, { fillStyle: ink.accent, globalAlpha: 0.25 });
  pen.fillRect(from, 0, to - from, height);
  pen.globalAlpha = 1;
}

export function showAxis() {
  keepPainted(byId("axis"), (pen, width, height) => {
    const { begin, span, brush } = view;
    const readout = byId("window");
    readout.textContent = brush
      ? `${duration(Math.abs(brush[1] - brush[0]))} chosen`
      : `${duration(span)} of ${duration(runLength)}`;
    Object.assign(readout.dataset, { begin, span });

    // Which part of the run this is.
    pen.fillStyle = ink.raised;
    pen.fillRect(0, 0, width, 5);
    pen.fillStyle = span < runLength ? ink.accent : ink.line;
    pen.fillRect(
      Math.min((begin / runLength) * width, width - 3),
      0,
      Math.max((span / runLength) * width, 3),
      5,
    );

    const { step, times } = ticks(width);
    for (const time of times) {
      const x = Math.round(xOf(time, width));
      pen.fillStyle = ink.line;
      pen.fillRect(x, height - 18, 1, 18);
      pen.fillStyle = ink.muted;
      const text = moment(time, step, begin + span);
      if (x + 5 + pen.measureText(text).width < width)
        pen.fillText(text, x + 5, height - 11);
    }
  });
}
