// Numbers as a person reads them.

/** @type {[number, string][]} */
const TIME_UNITS = [
  [1e9, "s"],
  [1e6, "ms"],
  [1e3, "µs"],
  [1, "ns"],
];
/** @type {[number, string][]} */
const SIZE_UNITS = [
  [2 ** 40, "TiB"],
  [2 ** 30, "GiB"],
  [2 ** 20, "MiB"],
  [2 ** 10, "KiB"],
  [1, "B"],
];

const grouping = new Intl.NumberFormat("en-US", { maximumFractionDigits: 3 });

/**
 * @param {[number, string][]} units
 * @param {number} value
 */
const unitFor = (units, value) =>
  units.find(([size]) => value >= size) ?? units[units.length - 1];

/**
 * @param {[number, string][]} units
 * @param {number} value
 */
function scaled(units, value) {
  const [size, name] = unitFor(units, value);
  return `${(value / size).toFixed(size === 1 ? 0 : 2)} ${name}`;
}

/** @param {number} ns */
export const duration = (ns) => scaled(TIME_UNITS, ns);

/** @param {number} count */
export const grouped = (count) => grouping.format(count);

/**
 * @param {number} part
 * @param {number} whole
 */
export const share = (part, whole) =>
  quantity("percent", (100 * part) / (whole || 1));

/**
 * A time of the run, with the digits that tell it from one a step later.
 * @param {number} ns
 * @param {number} step
 * @param {number} scale A time that chooses the unit.
 */
export function moment(ns, step, scale = ns) {
  const [size, name] = unitFor(TIME_UNITS, scale);
  const digits = Math.ceil(Math.log10(size / Math.max(step, 1)) - 1e-9);
  return `${(ns / size).toFixed(Math.max(digits, 0))} ${name}`;
}

/**
 * @param {import("./data.js").Unit} unit
 * @param {number} value
 */
export function quantity(unit, value) {
  switch (unit) {
    case "ns":
      return duration(value);
    case "bytes":
      return scaled(SIZE_UNITS, value);
    case "percent":
      return `${value.toFixed(1)}%`;
    case "watts":
      return `${value.toFixed(0)} W`;
    case "celsius":
      return `${value.toFixed(0)} °C`;
    case "id":
      return String(value);
    default:
      return grouped(value);
  }
}
