// SPDX-License-Identifier: GPL-2.0-only
// From a row's terms to its values, as the library has it. A fold adds terms, so that its metrics
// come from its counts and are never averaged.

const LOST = 2, RAN = 16, GONE = 32, BACKLOG = 128, SHOWN = 256;
// The cells of a row. Its terms follow, and then each column's low and high, in its chart's unit.
// ROWS counts the recording's rows in a fold, and LINES the page's finest.
const SERIES = 0, FLAGS = 1, ROWS = 2, COVERAGE = 3, LINES = 4, TERMS = 5;
// The least time between two readings from /proc.
const OS_PERIOD = 1e7;

/** @type {Record<string, (a: number, b: number) => number>} */
const OPERATIONS = {
  "|": (a, b) => Number(a !== 0 || b !== 0),
  "^": (a, b) => Number((a !== 0) !== (b !== 0)),
  "&": (a, b) => Number(a !== 0 && b !== 0),
  "<": (a, b) => Number(a < b),
  ">": (a, b) => Number(a > b),
  "+": (a, b) => a + b,
  "-": (a, b) => a - b,
  "*": (a, b) => a * b,
  "/": (a, b) => (b === 0 ? NaN : a / b),
  "%": (a, b) => Math.trunc(a) % Math.trunc(b),
  min: Math.min,
  max: Math.max,
  d_ratio: (a, b) => (b === 0 ? 0 : a / b),
};
const stepValues = new Float64Array(2048);

/**
 * These two pass over what is unknown.
 * @param {number} a @param {number} b
 */
function lower(a, b) {
  return a <= b || Number.isNaN(b) ? a : b;
}

/** @param {number} a @param {number} b */
function higher(a, b) {
  return a >= b || Number.isNaN(b) ? a : b;
}

/** @param {Column} column */
function isEvent(column) {
  return column.kind !== "metric" && column.kind !== "script";
}

/**
 * An event by the second, a clock in percent of a CPU.
 * @param {Column} column @param {number} value @param {number} ns
 */
function charted(column, value, ns) {
  if (!isEvent(column) || column.kind === "level") return value;
  if (column.reading) ns = Math.max(ns, OS_PERIOD);
  return ns > 0 ? (value * (column.kind === "clock" ? 100 : 1e9)) / ns : NaN;
}

/** @param {Column} column */
function plainUnit(column) {
  return column.unit === "bytes" ? "B" : legible(column.unit);
}

/** @param {Column} column */
function chartUnit(column) {
  return column.kind === "clock" ? "%" : plainUnit(column) + (column.kind === "count" ? "/s" : "");
}

/** The rows of one watch. Each is `width` cells of an array, from some place `at`. */
class Shape {
  /** @param {TrackInfo} info */
  constructor(info) {
    this.columns = info.columns;
    this.readings = info.readings;
    this.peaks = TERMS + info.terms;
    this.width = this.peaks + 2 * info.columns.length;
    this.levels = info.columns.filter((it) => it.kind === "level" && !it.extreme).map((it) => this.cellOf(it.first));
    /** How the cells fold that hold the least or the most of a region's calls. */
    this.extremes = new Map(info.columns.filter((it) => it.extreme)
      .map((it) => [this.cellOf(it.first), it.extreme === "least" ? lower : higher]));
    this.isLevel = Uint8Array.from({ length: this.peaks }, (_, cell) => Number(this.levels.includes(cell)));
    /** What bears on coverage: the events, and their second counts in metrics' groups. */
    this.multiplexed = info.columns
      .flatMap((it, column) => (isEvent(it) ? [{ column, first: it.first }] : it.inputs))
      .filter(({ column }) => info.columns[column].countable)
      .map(({ column, first }) => info.readings.slice(first, first + info.columns[column].parts))
      .filter((parts) => parts.some((it) => it.multiplexed));
  }

  /** @param {number} reading */
  cellOf(reading) {
    return TERMS + this.readings[reading].term;
  }

  /**
   * Unscaled.
   * @param {Float64Array} cells @param {number} at @param {Column} event @param {number} first
   */
  estimate(cells, at, event, first) {
    let sum = event.countable ? 0 : NaN;
    for (let i = first; i < first + event.parts; i++) {
      const cell = at + this.cellOf(i);
      if (!this.readings[i].multiplexed || !(cells[cell + 2] < cells[cell + 1])) {
        sum += cells[cell];
        continue;
      }
      const [count, enabled, running, inferred, inferredNs] = cells.subarray(cell, cell + 5);
      sum += running ? Math.round((count + inferred) * (enabled / (running + inferredNs))) : NaN;
    }
    return sum;
  }

  /** @param {Float64Array} cells @param {number} at @param {Column} metric @param {number} ns */
  compute(cells, at, metric, ns) {
    let value = NaN;
    for (let i = 0; i < metric.steps.length; i++) {
      const { op, a, b, c, number } = metric.steps[i];
      if (op === "number") value = number ?? NaN;
      else if (op === "duration_ns") value = ns;
      else if (op === "input")
        value = this.estimate(cells, at, this.columns[metric.inputs[a].column], metric.inputs[a].first);
      else if (op === "if") value = Number.isFinite(stepValues[c]) ? stepValues[stepValues[c] ? a : b] : NaN;
      else if (Number.isFinite(stepValues[a]) && Number.isFinite(stepValues[b]))
        value = OPERATIONS[op](stepValues[a], stepValues[b]);
      else value = NaN;
      stepValues[i] = value;
    }
    value *= metric.scale;
    return Number.isFinite(value) ? value : NaN;
  }

  /**
   * A script's metric has no formula, so only a single row has a value.
   * @param {Float64Array} cells @param {number} at @param {number} index @param {number} ns @param {boolean} single
   */
  value(cells, at, index, ns, single) {
    const column = this.columns[index];
    if (column.kind === "script") return single ? cells[at + this.peaks + 2 * index] : NaN;
    if (column.kind === "metric") return this.compute(cells, at, column, ns);
    return this.estimate(cells, at, column, column.first) * column.scale;
  }

  /** @param {Float64Array} cells @param {number} at */
  coverage(cells, at) {
    let least = (cells[at + FLAGS] & (LOST | RAN)) === LOST ? 0 : 1;
    for (const parts of this.multiplexed) {
      let enabled = 0, running = 0;
      for (const { term, multiplexed } of parts) {
        const cell = at + TERMS + term;
        enabled += multiplexed ? cells[cell + 1] : 0;
        running += multiplexed ? Math.min(cells[cell + 1], cells[cell + 2]) : 0;
      }
      if (running < enabled) least = Math.min(least, running / enabled);
    }
    return least;
  }

  /**
   * Works out what a single row does not bring.
   * @param {Float64Array} cells @param {number} at @param {number} ns
   */
  complete(cells, at, ns) {
    const flags = cells[at + FLAGS];
    cells[at + ROWS] = flags & SHOWN ? 1 : 0;
    cells[at + COVERAGE] = flags & SHOWN ? this.coverage(cells, at) : 1;
    for (let i = 0, cell = at + this.peaks; i < this.columns.length; i++, cell += 2) {
      const column = this.columns[i];
      const drawn = flags & SHOWN && (!(flags & BACKLOG) || column.kind === "level" || column.kind === "script");
      cells[cell] = cells[cell + 1] = drawn ? charted(column, this.value(cells, at, i, ns, true), ns) : NaN;
    }
  }

  /**
   * Whether a row replaces the level before it.
   * @param {Float64Array} cells @param {number} at @param {number} cell
   */
  setsLevel(cells, at, cell) {
    return cells[at + ROWS] > 0 || !Number.isNaN(cells[at + cell]);
  }

  /**
   * Folds in a later row.
   * @param {Float64Array} sum @param {number} to @param {Float64Array} cells @param {number} at
   */
  merge(sum, to, cells, at) {
    sum[to + FLAGS] = (sum[to + FLAGS] & ~GONE) | cells[at + FLAGS];
    sum[to + ROWS] += cells[at + ROWS];
    sum[to + COVERAGE] = Math.min(sum[to + COVERAGE], cells[at + COVERAGE]);
    for (let i = TERMS; i < this.peaks; i++) {
      const term = cells[at + i], extreme = this.extremes.size ? this.extremes.get(i) : undefined;
      if (extreme) sum[to + i] = extreme(sum[to + i], term);
      else if (Number.isNaN(sum[to + i]) || (this.isLevel[i] && this.setsLevel(cells, at, i))) sum[to + i] = term;
      else if (!Number.isNaN(term)) sum[to + i] += term;
    }
    for (let i = this.peaks; i < this.width; i += 2) {
      sum[to + i] = lower(sum[to + i], cells[at + i]);
      sum[to + i + 1] = higher(sum[to + i + 1], cells[at + i + 1]);
    }
  }

  /**
   * Makes a row that holds nothing yet.
   * @param {Float64Array} cells @param {number} at
   */
  blank(cells, at) {
    cells.fill(NaN, at + TERMS, at + this.width);
    cells[at + FLAGS] = cells[at + ROWS] = 0;
    cells[at + COVERAGE] = 1;
    return cells;
  }
}
