// Paints one row of the timeline.

import { writeInBox } from "./canvas.js";
import { fillOf, ink } from "./colors.js";
import { boxesIn, FLAG, shortName } from "./data.js";
import { grouped } from "./format.js";
import { DIMMED, search } from "./search.js";
import { ROW_HEIGHT } from "./tracks.js";
import { view } from "./view.js";

export const BOX_HEIGHT = ROW_HEIGHT - 1;

/**
 * Boxes narrower than a pixel share its column, which is as opaque as they are busy.
 * @param {import("./canvas.js").Pen} pen
 * @param {import("./data.js").Row} row
 * @param {number} top
 * @param {number} width
 * @param {boolean} marksPath
 */
export function paintRow(pen, row, top, width, marksPath) {
  const { flags, names, begins, ends, busy, counts } = row;
  const { matches } = search;
  const scale = width / view.span;
  const column = { x: 0, leader: -1, busy: 0, count: 0, isWanted: false };

  /** @param {number} cover */
  const opacity = (cover) => 0.5 + 0.5 * Math.min(cover, 1);
  const paintColumn = () => {
    const { x, leader, count, isWanted } = column;
    // The shades of many names would only be noise.
    pen.fillStyle =
      matches && isWanted
        ? ink.accent
        : fillOf(flags[leader] & FLAG.kind, count > 2 ? 0 : names[leader]);
    const found = isWanted ? 1 : DIMMED;
    pen.globalAlpha = matches ? found : opacity(column.busy * scale);
    pen.fillRect(x, top, 1, BOX_HEIGHT);
    column.leader = -1;
  };

  const [first, last] = boxesIn(row, view.begin, view.begin + view.span);
  for (let i = first; i < last; i++) {
    const left = Math.max((begins[i] - view.begin) * scale, -2);
    const length = Math.min((ends[i] - view.begin) * scale, width + 2) - left;
    const isWanted = !matches || matches[names[i]] === 1;
    const x = Math.min(Math.floor(left), width - 1);
    if (column.leader >= 0 && (length >= 1 || x !== column.x)) paintColumn();
    if (length < 1) {
      if (column.leader < 0)
        Object.assign(column, { x, leader: i, busy: 0, count: 0, isWanted });
      if (busy[i] > busy[column.leader]) column.leader = i;
      column.busy += busy[i];
      column.count += counts[i];
      column.isWanted ||= isWanted;
      continue;
    }
    const isBlock = flags[i] & FLAG.block;
    const drawn = length > 4 ? length - 1 : length;
    pen.globalAlpha = isWanted
      ? opacity(busy[i] / (ends[i] - begins[i]))
      : DIMMED;
    pen.fillStyle = fillOf(flags[i] & FLAG.kind, isBlock ? 0 : names[i]);
    pen.fillRect(left, top, drawn, BOX_HEIGHT);
    if (drawn < 4) continue;
    pen.globalAlpha = isWanted ? 1 : 2 * DIMMED;
    if (marksPath && flags[i] & FLAG.critical) {
      pen.strokeStyle = ink.critical;
      pen.strokeRect(left + 0.5, top + 0.5, drawn - 1, BOX_HEIGHT - 1);
    }
    if (drawn < 27) continue;
    const text = isBlock ? `${grouped(counts[i])} events` : shortName(names[i]);
    const suffix = flags[i] & FLAG.unfinished ? " (unfinished)" : "";
    writeInBox(
      pen,
      text + suffix,
      Math.max(left, 0),
      top + BOX_HEIGHT / 2,
      drawn,
    );
  }
  if (column.leader >= 0) paintColumn();
  pen.globalAlpha = 1;
}
