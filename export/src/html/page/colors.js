// The theme, and the colours of boxes and lines.

import { byId } from "./dom.js";

/** The theme's colours, for the canvases. */
export const ink = {
  panel: "",
  raised: "",
  line: "",
  grid: "",
  text: "",
  muted: "",
  accent: "",
  critical: "",
};

/** Every box is light enough for it, in either theme. */
export const BOX_TEXT = "#11161f";

/** By kind: the hue, how far names spread from it, the saturation and the lightness. */
const HUES = [
  [182, 40, 62, 66],
  [42, 6, 92, 64],
  [262, 16, 62, 80],
  [312, 8, 58, 76],
  [218, 10, 26, 79],
  [105, 26, 44, 70],
  [28, 9, 86, 74],
  [78, 8, 44, 68],
  [220, 0, 6, 66],
];
const SHADES = 11;

/** Neighbouring names get shades that are far apart. */
const FILLS = HUES.map(([hue, spread, saturation, lightness]) =>
  Array.from({ length: SHADES }, (_, shade) => {
    const place = (((shade * 4 + 5) % SHADES) / (SHADES - 1)) * 2 - 1;
    return `hsl(${hue + spread * place} ${saturation}% ${lightness + ((shade + 1) % 3) * 3 - 3}%)`;
  }),
);

/**
 * @param {number} kind
 * @param {number} name
 */
export const fillOf = (kind, name = 0) => FILLS[kind][name % SHADES];

/** None is near the critical path's red. */
const LINE_HUES = [215, 32, 150, 275, 185, 55, 310, 95];

/** @param {number} position Among the lines of a plot. */
export const strokeOf = (position) => `hsl(${LINE_HUES[position]} 68% 48%)`;

/**
 * Follows the system's theme, until the reader chooses one.
 * @param {() => void} onChange
 */
export function followTheme(onChange) {
  const root = document.documentElement;
  /** @param {boolean} isDark */
  const apply = (isDark) => {
    root.dataset.theme = isDark ? "dark" : "light";
    const style = getComputedStyle(root);
    for (const name of /** @type {(keyof ink)[]} */ (Object.keys(ink))) {
      ink[name] = style.getPropertyValue(`--${name}`);
    }
    onChange();
  };
  const system = matchMedia("(prefers-color-scheme: dark)");
  system.addEventListener("change", () => apply(system.matches));
  byId("theme").addEventListener("click", () =>
    apply(root.dataset.theme !== "dark"),
  );
  apply(system.matches);
}
