// SPDX-License-Identifier: GPL-2.0-only
// The intervals, sums and rows of a range of time. An interval that it touches is taken whole.

/** @typedef {{from: number, to: number}} Span */

/**
 * @param {Track} track
 * @param {Span} span
 * @param {(bin: Interval) => boolean} suffices whether a bin of the overview may stand for its intervals
 * @returns {Generator<Interval>}
 */
function* intervalsIn(track, { from, to }, suffices) {
  for (const [number, bin] of track.overview.entries()) {
    if (bin.end <= from || bin.start >= to) continue;
    if (bin.start >= from && bin.end <= to && suffices(bin)) yield bin;
    else yield* track.detail(number).filter((it) => it.end > from && it.start < to);
  }
}

/** Sums intervals by series. It knows who is there without a row, and at what level. */
class Fold {
  /** @param {Track} track @param {number} from */
  constructor(track, from) {
    const { shape, info } = track;
    this.info = info;
    this.shape = shape;
    /** A row for each series. Only those of the `members` mean anything. */
    this.cells = new Float64Array(info.series.length * shape.width);
    /** @type {Set<number>} */
    this.members = new Set();
    /** @type {Map<number, Float64Array>} for each living series, its row when it sleeps */
    this.resting = new Map();
    this.zeros = this.rest(shape.blank(new Float64Array(shape.width), 0), 0);
    this.start = this.end = NaN;
    this.flags = this.count = this.ns = 0;
    for (const interval of intervalsIn(track, { from: -Infinity, to: from }, () => true)) {
      for (let at = 0; interval.end <= from && at < interval.cells.length; at += shape.width)
        this.learn(interval.cells, at);
    }
  }

  /**
   * Zeros, with the levels of this row.
   * @param {Float64Array} cells @param {number} at
   */
  rest(cells, at) {
    const { shape } = this;
    const row = shape.blank(new Float64Array(shape.width), 0).fill(0, TERMS, shape.peaks);
    for (const cell of shape.levels) row[cell] = cells[at + cell];
    for (const cell of shape.extremes.keys()) row[cell] = NaN;
    row[FLAGS] = SHOWN;
    shape.complete(row, 0, this.info.every);
    row[ROWS] = 0;
    return row;
  }

  /** @param {Float64Array} cells @param {number} at */
  learn(cells, at) {
    const series = cells[at + SERIES], before = this.resting.get(series) ?? this.zeros;
    let moved = false;
    for (const cell of this.shape.levels)
      moved ||= this.shape.setsLevel(cells, at, cell) && !Object.is(cells[at + cell], before[cell]);
    if (cells[at + FLAGS] & GONE) this.resting.delete(series);
    else this.resting.set(series, moved ? this.rest(cells, at) : before);
  }

  /**
   * Where its row is.
   * @param {number} series
   */
  admit(series) {
    const at = series * this.shape.width;
    if (this.members.has(series)) return at;
    this.members.add(series);
    this.shape.blank(this.cells, at)[at + SERIES] = series;
    return at;
  }

  /** @param {Interval} interval */
  add({ start, end, flags, count, ns, cells }) {
    this.start = this.count ? this.start : start;
    this.end = end;
    this.flags |= flags;
    this.count += count;
    this.ns += ns;
    for (let at = 0; at < cells.length; at += this.shape.width)
      this.shape.merge(this.cells, this.admit(cells[at + SERIES]), cells, at);
  }

  /** Once all is added: an interval without a row is a zero, unless records were lost. */
  settle() {
    const { shape, cells } = this, changed = [...this.members];
    for (const series of this.resting.keys()) this.admit(series);
    for (const series of this.members) {
      const at = series * shape.width, rest = this.resting.get(series) ?? this.zeros;
      if (cells[at + ROWS] >= this.count || (cells[at + FLAGS] & GONE && !cells[at + ROWS])) continue;
      const unknown = this.flags & LOST && !(cells[at + FLAGS] & RAN);
      for (let i = TERMS; i < shape.peaks && !cells[at + ROWS]; i++) {
        if (Number.isNaN(cells[at + i]) && (!unknown || shape.isLevel[i])) cells[at + i] = rest[i];
      }
      shape.columns.forEach((column, i) => {
        const cell = shape.peaks + 2 * i;
        // Nor does sleep give a value to what is unknown whenever the process runs.
        const isZero = !unknown && !(cells[at + ROWS] && Number.isNaN(cells[at + cell]));
        if (!isZero && column.kind !== "level") return;
        cells[at + cell] = lower(cells[at + cell], rest[cell]);
        cells[at + cell + 1] = higher(cells[at + cell + 1], rest[cell]);
      });
    }
    for (const series of changed) this.learn(cells, series * shape.width);
    return this;
  }

  /** Begins the next fold. */
  reset() {
    this.members.clear();
    this.flags = this.count = this.ns = 0;
  }

  /** @param {number} series @param {number} column */
  value(series, column) {
    const single = this.count === 1 && this.info.fold === 1;
    return this.shape.value(this.cells, series * this.shape.width, column, this.ns, single);
  }

  /** @param {number} series @param {number} cell */
  cell(series, cell) {
    return this.cells[series * this.shape.width + cell];
  }

  /** @param {number} series @param {number} column */
  low(series, column) {
    return this.cell(series, this.shape.peaks + 2 * column);
  }

  /** @param {number} series @param {number} column */
  high(series, column) {
    return this.cell(series, this.shape.peaks + 2 * column + 1);
  }

  /**
   * One row for all of these. The levels of those that are still there add up.
   * @param {number[]} members
   */
  sum(members) {
    const { shape } = this, row = shape.blank(new Float64Array(shape.width), 0);
    for (const series of members) shape.merge(row, 0, this.cells, series * shape.width);
    for (const cell of shape.levels) {
      const known = members.filter((series) => !Number.isNaN(this.cell(series, cell)));
      const living = known.filter((series) => this.resting.has(series));
      row[cell] = known.length ? living.reduce((sum, series) => sum + this.cell(series, cell), 0) : NaN;
    }
    return row;
  }
}

/** @param {Track} track @param {Span} span */
function totalsOf(track, span) {
  const fold = new Fold(track, span.from);
  for (const interval of intervalsIn(track, span, () => true)) fold.add(interval);
  return fold.count ? fold.settle() : fold;
}

/** @typedef {{interval: Interval, at: number}} Row */

/**
 * Where the rows are that outputs would write.
 * @param {Track} track @param {Interval} interval @param {boolean[]} wanted
 */
function placesIn({ shape }, { cells }, wanted) {
  const places = [];
  for (let at = 0; at < cells.length; at += shape.width) {
    if (cells[at + ROWS] && wanted[cells[at + SERIES]]) places.push(at);
  }
  return places;
}

/**
 * The finest rows, but for the first `skipped`, whose chunks are left alone.
 * @param {Track} track @param {Span} span @param {boolean[]} wanted @param {number} skipped
 * @returns {Generator<Row, number>} and at the end, how many there were in all
 */
function* rowsIn(track, span, wanted, skipped = 0) {
  let seen = 0;
  /** @param {Interval} bin */
  const rowsOf = (bin) => placesIn(track, bin, wanted).reduce((sum, at) => sum + bin.cells[at + LINES], 0);
  let passed = false;
  for (const interval of intervalsIn(track, span, (bin) => (passed = seen + rowsOf(bin) <= skipped))) {
    if (passed) {
      seen += rowsOf(interval);
      passed = false;
      continue;
    }
    for (const at of placesIn(track, interval, wanted)) {
      if (seen++ >= skipped) yield { interval, at };
    }
  }
  return seen;
}

/** @param {Track} track @param {Span} span @param {boolean[]} wanted */
function countRows(track, span, wanted) {
  const end = rowsIn(track, span, wanted, Infinity).next();
  return end.done ? end.value : 0;
}
