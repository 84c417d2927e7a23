// The timeline's canvas, its selection and its notes.

import { paintGrid, showAxis } from "./axis.js";
import { keepPainted, repaint } from "./canvas.js";
import { fillOf, ink } from "./colors.js";
import { FLAG, grain, KINDS, report, tracks } from "./data.js";
import { boxAt, countMatches, describeBox, nextMatch } from "./details.js";
import { byId, keyed } from "./dom.js";
import { duration, grouped } from "./format.js";
import { followControls, followPointer } from "./gestures.js";
import { paintPath } from "./path.js";
import { BOX_HEIGHT, paintRow } from "./rows.js";
import { search } from "./search.js";
import { noteItems } from "./summary.js";
import { detailNodes, offerTooltip } from "./tooltip.js";
import {
  ROW_HEIGHT,
  showLabels,
  strips,
  TRACK_MARGIN,
  unfold,
} from "./tracks.js";
import { fit, xOf } from "./view.js";

const scroller = byId("scroller");
const pathSwitch = /** @type {HTMLInputElement} */ (byId("shows-path"));
const pathSteps = tracks.find((track) => track.head.process === null)?.rows[0];

/** @type {import("./details.js").Box | undefined} */
let selected;

/** @param {import("./details.js").Box | undefined} box */
function select(box) {
  selected = box;
  byId("selection").hidden = !box;
  byId("selection").replaceChildren(
    ...(box ? detailNodes(describeBox(box)) : []),
  );
  repaint();
}

/** @param {import("./details.js").Box} box */
const topOf = ({ strip, row }) =>
  strip.top + TRACK_MARGIN + ROW_HEIGHT * (strip.track?.rows.indexOf(row) ?? 0);

/**
 * @param {import("./canvas.js").Pen} pen
 * @param {number} width
 * @param {number} height
 */
function paintTracks(pen, width, height) {
  const { scrollTop } = scroller;
  paintGrid(pen, width, height);
  pen.translate(0, -scrollTop);
  /** @type {(top: number, length: number) => boolean} */
  const isInSight = (top, length) =>
    length > 0 && top + length > scrollTop && top < scrollTop + height;
  for (const { track, process, top, height: length } of strips) {
    if (!isInSight(top, length)) continue;
    if (!track) {
      pen.fillStyle = ink.raised;
      pen.fillRect(0, top, width, length);
      pen.fillStyle = ink.muted;
      pen.fillText(
        report.processes[process ?? 0].split(" · ").slice(1).join(" · "),
        8,
        top + length / 2,
      );
      continue;
    }
    pen.fillStyle = ink.grid;
    pen.fillRect(0, top + length - 1, width, 1);
    for (const [depth, row] of track.rows.entries()) {
      const y = top + TRACK_MARGIN + depth * ROW_HEIGHT;
      if (isInSight(y, ROW_HEIGHT))
        paintRow(pen, row, y, width, pathSwitch.checked);
    }
  }
  if (pathSteps && pathSwitch.checked) paintPath(pen, width, pathSteps);
  if (selected?.strip.height) {
    const { row, at } = selected;
    const [left, right] = [row.begins[at], row.ends[at]].map((time) =>
      Math.min(Math.max(xOf(time, width), -4), width + 4),
    );
    Object.assign(pen, { strokeStyle: ink.text, lineWidth: 2 });
    pen.strokeRect(
      left - 1,
      topOf(selected) - 1,
      right - left + 1,
      BOX_HEIGHT + 2,
    );
  }
}

/** @param {boolean} isBackward */
function goToMatch(isBackward) {
  const { matches } = search;
  if (!matches) return;
  const start = isBackward ? Infinity : -1;
  const from =
    selected && matches[selected.row.names[selected.at]]
      ? selected.row.begins[selected.at]
      : start;
  const box =
    nextMatch(matches, from, isBackward) ??
    nextMatch(matches, start, isBackward);
  if (!box) return;
  unfold(box.strip.process);
  select(box);
  fit(box.row.begins[box.at], box.row.ends[box.at], 1);
  scroller.scrollTop = topOf(box) - scroller.clientHeight / 2;
  scroller.scrollIntoView({ block: "nearest" });
}

function showLegend() {
  const isUsed = new Uint8Array(KINDS.length);
  for (const { flags } of tracks.flatMap((track) => track.rows)) {
    for (let i = 0; i < flags.length; i++) isUsed[flags[i] & FLAG.kind] = 1;
  }
  for (const [kind, name] of KINDS.entries()) {
    if (isUsed[kind]) byId("legend").append(keyed(fillOf(kind), name));
  }
}

export function showTimeline() {
  const canvas = byId("tracks");
  /** @param {MouseEvent} event */
  const boxUnder = ({ offsetX, offsetY }) =>
    boxAt(offsetX, offsetY + scroller.scrollTop, canvas.clientWidth);
  showLabels();
  showLegend();
  showAxis();
  keepPainted(canvas, paintTracks);
  scroller.addEventListener("scroll", repaint);
  pathSwitch.addEventListener("change", repaint);
  byId("path-choice").hidden = !pathSteps;

  followControls();
  followPointer(canvas, (event) => select(boxUnder(event)));
  canvas.addEventListener("dblclick", () => {
    if (selected)
      fit(
        selected.row.begins[selected.at],
        selected.row.ends[selected.at],
        0.02,
      );
  });
  document.addEventListener(
    "keydown",
    ({ key }) => key === "Escape" && select(undefined),
  );
  offerTooltip(canvas, (event) => {
    const box = boxUnder(event);
    return box && describeBox(box);
  });
  search.onNext.push(goToMatch);
  search.onChange.push(() => {
    const count =
      search.matches &&
      `${grain ? "at least " : ""}${grouped(countMatches(search.matches))}`;
    byId("matches").textContent = count ? `${count} on the timeline` : "";
  });

  const blocks = `to keep this page small, neighbouring events shorter than ${duration(grain)} are drawn as blocks, of which a search sees only the leading name. The tables count every event, and \`roctap export --format perfetto\` draws them all`;
  byId("timeline-notes").append(
    ...noteItems([...(grain ? [blocks] : []), ...report.timeline_notes]),
  );
}
