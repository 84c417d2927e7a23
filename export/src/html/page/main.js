// Shows each section that has anything to show.

import { repaint } from "./canvas.js";
import { followTheme } from "./colors.js";
import { report } from "./data.js";
import { hideSection } from "./dom.js";
import { showFlameGraphs } from "./flame.js";
import { showPlots } from "./plots.js";
import { startSearch } from "./search.js";
import { showSummary } from "./summary.js";
import { showTables } from "./tables.js";
import { showTimeline } from "./timeline.js";

/** @type {[string, number, () => void][]} */
const SECTIONS = [
  ["timeline", report.tracks.length + report.plots.length, showTimeline],
  ["metrics", report.plots.length, showPlots],
  ["flame", report.graphs.length, showFlameGraphs],
  ["tables", report.tables.length, showTables],
];

followTheme(repaint);
startSearch();
showSummary();
for (const [id, parts, showSection] of SECTIONS) {
  if (parts) showSection();
  else hideSection(id);
}
// After the first painting, for whoever waits for the page.
requestAnimationFrame(() => document.body.classList.add("ready"));
