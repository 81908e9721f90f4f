// SPDX-License-Identifier: GPL-2.0-only
// A profile's samples, summed over a range. hot_share.c and hot_table.c do the same for the terminal.

const Z_95 = 1.959964;
const SAMPLE_FIELDS = 5;
const LONGEST_NAME = 60;

/** @typedef {{value: number, low: number, high: number}} Share */
/** @typedef {{code: Code, own: Sum, withCallees: number, lines: Map<number, number>, share: Share}} Tally */

class Sum {
  samples = 0;
  weight = 0;
  squares = 0;

  /** @param {number} weight @param {number} samples @param {number} squares */
  add(weight, samples = 1, squares = weight * weight) {
    this.samples += samples;
    this.weight += weight;
    this.squares += squares;
  }

  /** How many samples of equal weight would tell as much. */
  get effective() {
    return this.squares > 0 ? this.weight ** 2 / this.squares : 0;
  }
}

/**
 * With Wilson's interval.
 * @param {Sum} part @param {Sum} whole @returns {Share}
 */
function shareOf(part, whole) {
  if (whole.weight <= 0) return { value: 0, low: 0, high: 1 };
  const p = part.weight / whole.weight;
  const variance = (part.squares * (1 - p) ** 2 + (whole.squares - part.squares) * p * p) / whole.weight ** 2;
  const n = Math.min(whole.effective, variance > 0 && p > 0 && p < 1 ? (p * (1 - p)) / variance : Infinity);
  const pull = Z_95 ** 2 / n, middle = (p + pull / 2) / (1 + pull);
  const half = Math.sqrt(pull * p * (1 - p) + (pull * pull) / 4) / (1 + pull);
  return { value: p, low: Math.max(0, middle - half), high: Math.min(1, middle + half) };
}

/** @param {number} share */
function percentText(share) {
  return `${(Math.round(1000 * share) / 10).toFixed(1)}%`;
}

/**
 * Rounded outwards.
 * @param {Share} share
 */
function intervalText({ low, high }) {
  const tenths = [Math.floor(1000 * low + 1e-9), Math.max(0, Math.ceil(1000 * high - 1e-9))];
  return `${tenths.map((it) => (it / 10).toFixed(1)).join("–")}%`;
}

/** The samples that a choice takes. */
class Harvest {
  /** @param {Profile} profile @param {Choice} choice */
  constructor(profile, choice) {
    const { samples, nodes, functions } = profile, { from, to } = choice.span, all = !choice.isZoomed;
    const wanted = profile.processes.map((who) =>
      choice.matches(who) || (who.rowName !== "" && choice.matches({ ...who, name: who.rowName })));
    this.whole = new Sum();
    // For each node of the tree of calls, with all that it calls.
    /** @type {(Sum | undefined)[]} */
    this.nodes = new Array(nodes.length / 2);
    /** @type {Map<number, Tally>} */
    const tallies = new Map();
    for (let i = 0, time = 0; i < samples.length; i += SAMPLE_FIELDS) {
      time += samples[i];
      if (!wanted[samples[i + 2]] || !(all || (time >= from && time <= to))) continue;
      const weight = samples[i + 1], node = samples[i + 3], line = samples[i + 4], code = nodes[2 * node + 1];
      const tally = tallies.get(code) ?? {
        code: functions[code], own: new Sum(), withCallees: 0, lines: new Map(), share: { value: 0, low: 0, high: 1 },
      };
      tallies.set(code, tally);
      tally.own.add(weight);
      tally.lines.set(line, (tally.lines.get(line) ?? 0) + weight);
      (this.nodes[node] ??= new Sum()).add(weight);
      this.whole.add(weight);
    }
    for (let node = this.nodes.length - 1; node >= 0; node--) {
      const sum = this.nodes[node], parent = nodes[2 * node], code = nodes[2 * node + 1], tally = tallies.get(code);
      if (!sum) continue;
      if (parent >= 0) (this.nodes[parent] ??= new Sum()).add(sum.weight, sum.samples, sum.squares);
      // Recursion counts once, at its outermost call.
      let outer = tally ? parent : -1;
      while (outer >= 0 && nodes[2 * outer + 1] !== code) outer = nodes[2 * outer];
      if (tally && outer < 0) tally.withCallees += sum.weight;
    }
    for (const tally of tallies.values()) tally.share = shareOf(tally.own, this.whole);
    this.ranks = [...tallies.values()].sort((a, b) => b.own.weight - a.own.weight || byText(a.code.name, b.code.name));
    this.highest = this.ranks.reduce((most, it) => Math.max(most, it.share.high), 0);
    this.losses = profile.losses.filter((it) => all || (it.to >= from && it.from <= to));
  }

  /** @param {number} rank */
  isTied(rank) {
    const { low, high } = this.ranks[rank].share;
    return [this.ranks[rank - 1], this.ranks[rank + 1]]
      .some((it) => it && it.share.low <= high && low <= it.share.high);
  }
}

/** @param {string} a @param {string} b */
function byText(a, b) {
  return a < b ? -1 : Number(a > b);
}

/**
 * A long C++ name without its arguments.
 * @param {string} name
 */
function briefName(name) {
  if (name.length <= LONGEST_NAME || !name.includes("::") || /operator[<>-]/.test(name)) return legible(name);
  let brief = "", depth = 0;
  for (const character of name) {
    if (depth && ">)".includes(character)) depth--;
    if (!depth) brief += character;
    if ("<(".includes(character)) depth++;
  }
  return legible(brief);
}

/** @param {string} path */
function lastPartOf(path) {
  return legible(path.slice(path.lastIndexOf("/") + 1));
}

/**
 * The name of its colour.
 * @param {Code} code
 */
function toneOfCode({ known, module }) {
  if (!known) return "others";
  if (module.startsWith("[")) return module === "[jit]" ? "series-2" : "series-1";
  return /\.so(\.|$)/.test(module) ? "series-3" : "series-0";
}
