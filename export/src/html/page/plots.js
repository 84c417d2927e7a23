// Values over time, under the timeline and on its axis.

import { paintGrid } from "./axis.js";
import { keepPainted } from "./canvas.js";
import { strokeOf } from "./colors.js";
import { firstWhere, report } from "./data.js";
import { byId, element, keyed } from "./dom.js";
import { duration, quantity } from "./format.js";
import { followPointer } from "./gestures.js";
import { offerTooltip } from "./tooltip.js";
import { timeAt, view, xOf } from "./view.js";

/**
 * The point whose value holds at a time, or -1.
 * @param {import("./data.js").Line} line
 * @param {number} time
 */
const pointAt = ({ points }, time) =>
  firstWhere(points.length, (i) => points[i][0] > time) - 1;

/**
 * @param {import("./canvas.js").Pen} pen
 * @param {import("./data.js").Line} line
 * @param {(time: number) => number} x
 * @param {(value: number) => number} y
 */
function paintLine(pen, line, x, y) {
  const first = Math.max(pointAt(line, view.begin), 0);
  const shown = line.points.slice(
    first,
    pointAt(line, view.begin + view.span) + 2,
  );
  if (!shown.length) return;
  // The last value has no length, and must still show.
  const right = x(shown[shown.length - 1][0]) + 3;
  pen.beginPath();
  for (const [at, [time, value]] of shown.entries()) {
    pen.lineTo(x(time), y(value));
    pen.lineTo(at + 1 < shown.length ? x(shown[at + 1][0]) : right, y(value));
  }
  pen.stroke();
  pen.lineTo(right, y(0));
  pen.lineTo(x(shown[0][0]), y(0));
  pen.globalAlpha = 0.14;
  pen.fill();
  pen.globalAlpha = 1;
}

/**
 * @param {import("./data.js").Line} line
 * @param {number} position
 */
function keyOf({ gpu, process }, position) {
  const parts = [
    gpu === null ? "" : `GPU ${gpu}`,
    report.processes.length > 1 || gpu === null ? process : "",
  ];
  return keyed(strokeOf(position), parts.filter(Boolean).join(" of "));
}

/**
 * @param {import("./data.js").Plot} plot
 * @param {number} time
 * @returns {import("./tooltip.js").Details}
 */
function describePlot({ title, unit, lines, left_out }, time) {
  /** @type {[Node | string, string][]} */
  const facts = lines.map((line, position) => {
    const point = line.points[pointAt(line, time)];
    return [keyOf(line, position), point ? quantity(unit, point[1]) : "–"];
  });
  const thinned = Math.max(...lines.map((line) => line.grain_ns));
  if (thinned)
    facts.push([
      "Thinned",
      `to the lowest, highest and last of each ${duration(thinned)}`,
    ]);
  if (left_out) facts.push(["Not drawn", `${left_out} more`]);
  return { title, facts };
}

/** @param {import("./data.js").Plot} plot */
function plotNode(plot) {
  const { title, unit, lines, left_out } = plot;
  const peak = Math.max(
    ...lines.flatMap((line) => line.points.map((point) => point[1])),
  );
  const ceiling = Math.max(peak, unit === "percent" ? 100 : 1);
  const canvas = element("canvas", "");
  canvas.ariaLabel = `${title} over time`;
  keepPainted(canvas, (pen, width, height) => {
    paintGrid(pen, width, height);
    /** @param {number} time */
    const x = (time) => Math.min(Math.max(xOf(time, width), -5), width + 5);
    /** @param {number} value */
    const y = (value) => height - 3 - (value / ceiling) * (height - 9);
    for (const [position, line] of [...lines.entries()].reverse()) {
      Object.assign(pen, {
        strokeStyle: strokeOf(position),
        fillStyle: strokeOf(position),
        lineWidth: 1.5,
      });
      paintLine(pen, line, x, y);
    }
  });
  followPointer(canvas);
  offerTooltip(canvas, ({ offsetX }) =>
    describePlot(plot, timeAt(offsetX, canvas.clientWidth)),
  );
  const some = left_out
    ? `, ${lines.length} of ${lines.length + left_out} lines`
    : "";
  const label = element(
    "div",
    "label",
    title,
    element("small", "", `peak ${quantity(unit, peak)}${some}`),
  );
  if (lines.length > 1)
    label.append(element("small", "keys", ...lines.map(keyOf)));
  return element("div", "lane plot", label, canvas);
}

export function showPlots() {
  byId("metrics").append(...report.plots.map(plotNode));
}
