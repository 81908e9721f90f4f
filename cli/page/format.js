// SPDX-License-Identifier: GPL-2.0-only
// Numbers, times and identities, for people.

const UNKNOWN = "–";
const TOTAL = 1, IDLE = 2;
const GROUPED = new Intl.NumberFormat("en-US", { maximumFractionDigits: 3 });
const ALIGNED = new Intl.NumberFormat("en-US", { minimumFractionDigits: 3 });

/** @param {number} value @param {number} digits */
function rounded(value, digits = 3) {
  return String(Number(value.toPrecision(digits)));
}

/**
 * With every digit before the point.
 * @param {number} value
 */
function inFull(value) {
  if (Number.isNaN(value)) return UNKNOWN;
  return Math.abs(value) < 1 ? rounded(value, 4) : GROUPED.format(value);
}

/**
 * As in 1.25M/s or 3 kB.
 * @param {number} value @param {string} unit
 */
function inShort(value, unit = "") {
  if (Number.isNaN(value)) return UNKNOWN;
  let power = 0;
  for (; unit !== "%" && Math.abs(value) >= 999.5 && power < 6; power++) value /= 1000;
  const prefix = power ? "kMGTPE"[power - 1] : "";
  if (/^B(\/s)?$/.test(unit)) return `${rounded(value)} ${prefix}${unit}`;
  return rounded(value) + prefix + (/^($|[%/])/.test(unit) ? unit : ` ${unit}`);
}

/** @param {number} ns */
function inMilliseconds(ns) {
  return Number.isNaN(ns) ? UNKNOWN : ALIGNED.format(ns / 1e6);
}

/** @param {number} ns */
function lengthText(ns) {
  /** @type {[number, number, string][]} */
  const units = [[7200e9, 3600e9, "h"], [120e9, 60e9, "min"], [1e9, 1e9, "s"], [1e6, 1e6, "ms"]];
  const [, size, name] = units.find(([least]) => ns >= least) ?? [0, 1e3, "µs"];
  return `${rounded(ns / size)} ${name}`;
}

/**
 * In seconds, with enough places to show a difference of `step`.
 * @param {number} ns @param {number} step
 */
function secondsText(ns, step = 1e3) {
  return (ns / 1e9).toFixed(Math.max(0, Math.min(9, Math.ceil(9 - Math.log10(step) - 1e-6))));
}

/** @param {number} count @param {string} noun */
function counted(count, noun) {
  return `${inFull(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** @param {number} flags */
function flagsText(flags) {
  return ["late", "lost", "partial", "exit"].filter((_, bit) => flags & (1 << bit)).join("|");
}

/**
 * Control characters and changes of direction are spelt out.
 * @param {string} text
 */
function legible(text) {
  return text.replace(/[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]/g, (character) => {
    const code = character.charCodeAt(0);
    return (code < 256 ? "\\x" : "\\u") + code.toString(16).padStart(2, "0");
  });
}

/** @param {Identity} who */
function nameOf(who) {
  return who.cpu >= 0 ? `cpu ${who.cpu}` : who.special === TOTAL ? "total" : legible(who.name);
}

/** @param {Identity} who */
function idOf(who) {
  return who.pid <= 0 ? "" : who.tid > 0 && who.tid !== who.pid ? `${who.pid}/${who.tid}` : String(who.pid);
}

/** @param {Identity} who */
function labelOf(who) {
  return `${nameOf(who)} ${idOf(who)}`.trim();
}
